//! A Redis store's URL.
//!
//! Any part of a mistyped URL may be a piece of its password, so no message repeats one.

use std::fmt;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;

use crate::base::{InvalidInput, Text};

const FORMS: &str = "redis[s]://HOST:PORT/DB, redis[s]+sentinel://HOST:PORT,…/SERVICE/DB \
                     or redis[s]+cluster://HOST:PORT,…";

const OPTIONS: &str = "ca, cert, key, replicas, sentinel_username and sentinel_password";

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Address {
    pub host: Text,
    pub port: u16,
}

#[derive(Debug, PartialEq)]
pub(super) enum Layout {
    Single,
    Sentinel { service: String },
    Cluster,
}

#[derive(Default)]
pub(super) struct Login {
    pub username: Option<String>,
    pub password: Option<String>,
}

#[derive(Default)]
pub(super) struct TlsFiles {
    pub ca: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

pub(super) struct Settings {
    pub layout: Layout,
    /// The server, the Sentinels, or some of the Cluster's nodes.
    pub addresses: Vec<Address>,
    pub database: u32,
    pub login: Login,
    pub sentinel_login: Login,
    pub tls: Option<TlsFiles>,
    /// How many replicas must have a grant before it counts.
    pub replicas: u16,
    /// The URL without its login and options.
    pub shown: String,
}

fn invalid(cause: &str) -> InvalidInput {
    InvalidInput::new(format!("not a valid Redis URL: {cause}"))
}

impl Settings {
    pub fn parse(url: &str) -> Result<Settings, InvalidInput> {
        let wrong_form = || invalid(&format!("it must be {FORMS}"));
        let (scheme, rest) = url.split_once("://").ok_or_else(wrong_form)?;
        let scheme = scheme.to_ascii_lowercase();
        let (rest, query) = split_query(rest);
        let (login, place) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (username, password) = login.split_once(':').unwrap_or((login, ""));
        let (hosts, path) = place.split_once('/').unwrap_or((place, ""));
        let path = path.trim_end_matches('/');

        let (transport, variant) = scheme.split_once('+').unwrap_or((&scheme, ""));
        let (layout, database, default_port) = match variant {
            "" if hosts.contains(',') => {
                return Err(invalid("several hosts need +sentinel or +cluster"));
            }
            "" => (Layout::Single, path, 6379),
            "cluster" if !matches!(path, "" | "0") => {
                return Err(invalid("Cluster has only database 0"));
            }
            "cluster" => (Layout::Cluster, path, 6379),
            "sentinel" => {
                let (service, database) = path.split_once('/').unwrap_or((path, ""));
                let service = decoded(service)?;
                let service = service.ok_or_else(|| invalid("Sentinel needs /SERVICE"))?;
                (Layout::Sentinel { service }, database, 26379)
            }
            _ => return Err(wrong_form()),
        };
        let addresses = hosts.split(',').map(|host| address(host, default_port));
        let mut settings = Settings {
            layout,
            addresses: addresses.collect::<Result<_, _>>()?,
            database: match database {
                "" => 0,
                number => number
                    .parse()
                    .map_err(|_| invalid("the database must be a number, as in /0"))?,
            },
            login: Login {
                username: decoded(username)?,
                password: decoded(password)?,
            },
            sentinel_login: Login::default(),
            tls: match transport {
                "redis" => None,
                "rediss" => Some(TlsFiles::default()),
                _ => return Err(wrong_form()),
            },
            replicas: 0,
            shown: format!("{scheme}://{place}"),
        };
        for option in query.split('&').filter(|option| !option.is_empty()) {
            settings.set(option)?;
        }
        settings.check()?;
        Ok(settings)
    }

    fn set(&mut self, option: &str) -> Result<(), InvalidInput> {
        let (name, value) = option.split_once('=').unwrap_or((option, ""));
        let value = decoded(value)?.ok_or_else(|| invalid("an option has no value"))?;
        let has_sentinels = matches!(self.layout, Layout::Sentinel { .. });
        match (name, &mut self.tls) {
            ("ca", Some(tls)) => tls.ca = Some(value.into()),
            ("cert", Some(tls)) => tls.cert = Some(value.into()),
            ("key", Some(tls)) => tls.key = Some(value.into()),
            ("ca" | "cert" | "key", None) => {
                return Err(invalid("ca, cert and key need TLS, which is rediss"));
            }
            ("sentinel_username" | "sentinel_password", _) if !has_sentinels => {
                return Err(invalid("a Sentinel's login needs +sentinel"));
            }
            ("sentinel_username", _) => self.sentinel_login.username = Some(value),
            ("sentinel_password", _) => self.sentinel_login.password = Some(value),
            ("replicas", _) => {
                let count = value.parse();
                self.replicas = count.map_err(|_| invalid("replicas must be a small number"))?;
            }
            _ => return Err(invalid(&format!("the only options are {OPTIONS}"))),
        }
        Ok(())
    }

    fn check(&self) -> Result<(), InvalidInput> {
        let is_half_a_pair = |tls: &TlsFiles| tls.cert.is_some() != tls.key.is_some();
        if self.tls.as_ref().is_some_and(is_half_a_pair) {
            return Err(invalid("cert and key must be given together"));
        }
        Ok(())
    }
}

/// The query starts at `?name=`, so that a password may hold a bare `?`, `/` or `@`.
fn split_query(text: &str) -> (&str, &str) {
    let starts_query = |(at, _): &(usize, &str)| {
        let is_in_name =
            |character: char| character.is_ascii_alphabetic() || "_-".contains(character);
        let after_name = text[at + 1..].trim_start_matches(is_in_name);
        after_name.is_empty() || after_name.starts_with('=')
    };
    match text.match_indices('?').find(starts_query) {
        Some((at, _)) => (&text[..at], &text[at + 1..]),
        None => (text, ""),
    }
}

/// `None` for nothing.
fn decoded(text: &str) -> Result<Option<String>, InvalidInput> {
    let text = percent_decode_str(text).decode_utf8();
    let text = text.map_err(|_| invalid("a %-escape is not UTF-8; write a % as %25"))?;
    Ok(Some(text.into_owned()).filter(|text| !text.is_empty()))
}

fn address(text: &str, default_port: u16) -> Result<Address, InvalidInput> {
    let text = text.trim();
    let (host, port) = match text.rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') => (host, port.parse().ok()),
        _ => (text, Some(default_port)),
    };
    let bracketed = host.strip_prefix('[').and_then(|ip| ip.strip_suffix(']'));
    let is_in_name = |character: char| character.is_alphanumeric() || "-_.".contains(character);
    let is_host = match bracketed {
        Some(ip) => ip.parse::<std::net::Ipv6Addr>().is_ok(),
        None => !host.is_empty() && host.chars().all(is_in_name),
    };
    match port {
        Some(port @ 1..) if is_host => Ok(Address {
            host: bracketed.unwrap_or(host).into(),
            port,
        }),
        _ => Err(invalid(
            "a server must be HOST, HOST:PORT or [IPV6]:PORT; in a password, write a ? as %3F",
        )),
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.contains(':') {
            true => write!(f, "[{}]:{}", self.host, self.port),
            false => write!(f, "{}:{}", self.host, self.port),
        }
    }
}
