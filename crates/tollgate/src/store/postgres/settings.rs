//! A store's URL. No message here repeats a value from it, since any could be part of a password.

use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{SslMode, TargetSessionAttrs};

use super::connection::explain;
use super::schema::Schema;
use crate::base::InvalidInput;
use crate::store::tls::{Check, Roots, Tls};

const FORM: &str = "postgres://USER:PASSWORD@HOST:PORT/DATABASE?OPTION=VALUE";
const LARGEST_POOL: usize = 256;

pub(super) struct Settings {
    pub config: Config,
    pub tls: Tls,
    pub schema: Schema,
    pub pool_size: usize,
    pub listen: Listen,
    /// The URL without its password and options.
    pub description: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Listen {
    Always,
    UnlessPooled,
    Never,
}

fn invalid(problem: &str) -> InvalidInput {
    InvalidInput::new(format!("in the PostgreSQL URL, {problem}"))
}

impl Settings {
    /// `location` is what follows `postgres:`.
    pub fn parse(location: &str) -> Result<Settings, InvalidInput> {
        let Some(location) = location.strip_prefix("//") else {
            return Err(invalid(&format!("// is missing; the form is {FORM}")));
        };
        let (authority, rest) =
            location.split_at(location.find(['/', '?']).unwrap_or(location.len()));
        if rest.contains('@') {
            // Probably a password has one of those in it, and would be shown as a host or database.
            return Err(invalid(
                "an @ follows a / or ?; within a password or value, write them as %40, %2F and %3F",
            ));
        }
        let (credentials, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));

        let mut options = Options::split(query)?;
        let (ssl_mode, tls) = options.take_tls()?;
        let schema = options.take("schema")?.map(|name| Schema::new(&name));
        let schema = schema.transpose()?.unwrap_or_default();
        let pool_size = options.take_pool_size()?;
        let listen = options.take_listen()?;

        let user = credentials.split(':').next().unwrap_or_default();
        let at = |before: &str| if before.is_empty() { "" } else { "@" };
        let for_driver = format!(
            "postgres://{}{}{hosts}{path}?{}",
            credentials.replace('@', "%40"),
            at(credentials),
            options.rest()
        );
        let mut config: Config = for_driver.parse().map_err(|error| {
            invalid(&explain(&error).replace("invalid connection string: ", ""))
        })?;
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return Err(invalid(
                "the host is missing; for a Unix socket, add ?host=/var/run/postgresql",
            ));
        }
        config.ssl_mode(ssl_mode);
        add_defaults(&mut config, &options);

        let mut description = format!("postgres://{user}{}{hosts}{path}", at(user));
        if schema != Schema::default() {
            description += &format!("?schema={}", schema.to_string().trim_matches('"'));
        }
        Ok(Settings {
            config,
            tls,
            schema,
            pool_size,
            listen,
            description,
        })
    }
}

fn add_defaults(config: &mut Config, given: &Options) {
    if config.get_password().is_none()
        && let Ok(password) = std::env::var("PGPASSWORD")
    {
        config.password(password);
    }
    if config.get_application_name().is_none() {
        config.application_name("tollgate");
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(Duration::from_secs(2));
    }
    // Keeps idle connections open through firewalls, and finds a dead listener.
    if !given.has("keepalives_idle") {
        config.keepalives_idle(Duration::from_secs(30));
    }
    if !given.has("keepalives_interval") {
        config.keepalives_interval(Duration::from_secs(5));
    }
    if config.get_hosts().len() > 1 && !given.has("target_session_attrs") {
        config.target_session_attrs(TargetSessionAttrs::ReadWrite);
    }
}

/// A query's names and values, still percent-encoded.
struct Options<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Options<'a> {
    fn split(query: &'a str) -> Result<Options<'a>, InvalidInput> {
        let pairs = query.split('&').filter(|pair| !pair.is_empty());
        let pairs: Option<_> = pairs.map(|pair| pair.split_once('=')).collect();
        let pairs =
            pairs.ok_or_else(|| invalid(&format!("an option has no =; the form is {FORM}")));
        pairs.map(Options)
    }

    fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(given, _)| *given == name)
    }

    /// The last value counts.
    fn take(&mut self, name: &str) -> Result<Option<String>, InvalidInput> {
        let Some((_, value)) = self.0.extract_if(.., |(given, _)| *given == name).last() else {
            return Ok(None);
        };
        match percent_decode_str(value).decode_utf8() {
            Ok(value) => Ok(Some(value.into_owned())),
            Err(_) => Err(invalid(&format!("{name} is not UTF-8"))),
        }
    }

    fn rest(&self) -> String {
        let pairs = self.0.iter().map(|(name, value)| format!("{name}={value}"));
        pairs.collect::<Vec<_>>().join("&")
    }

    fn take_pool_size(&mut self) -> Result<usize, InvalidInput> {
        let Some(size) = self.take("pool_size")? else {
            return Ok(4);
        };
        let size = size.parse().ok();
        size.filter(|size| (1..=LARGEST_POOL).contains(size))
            .ok_or_else(|| invalid(&format!("pool_size must be from 1 to {LARGEST_POOL}")))
    }

    fn take_listen(&mut self) -> Result<Listen, InvalidInput> {
        match self.take("listen")?.as_deref() {
            None | Some("auto") => Ok(Listen::UnlessPooled),
            Some("on" | "true") => Ok(Listen::Always),
            Some("off" | "false") => Ok(Listen::Never),
            Some(_) => Err(invalid("listen must be auto, on or off")),
        }
    }

    /// These mean what they do to libpq, except that `verify-full` defaults to the system's roots.
    fn take_tls(&mut self) -> Result<(SslMode, Tls), InvalidInput> {
        let roots = self.take("sslrootcert")?.map(|path| match path.as_str() {
            "system" => Roots::System,
            _ => Roots::File(path.into()),
        });
        let (mode, check) = match (self.take("sslmode")?.as_deref(), roots) {
            (Some("disable"), _) => (SslMode::Disable, Check::Nothing),
            (Some("verify-full"), roots) | (None, roots @ Some(Roots::System)) => {
                let roots = roots.unwrap_or(Roots::System);
                (SslMode::Require, Check::IssuerAndName(roots))
            }
            (Some("verify-ca" | "require"), Some(roots @ Roots::File(_))) => {
                (SslMode::Require, Check::Issuer(roots))
            }
            (None | Some("allow" | "prefer"), Some(roots @ Roots::File(_))) => {
                (SslMode::Prefer, Check::Issuer(roots))
            }
            (Some("require"), None) => (SslMode::Require, Check::Nothing),
            (None | Some("allow" | "prefer"), None) => (SslMode::Prefer, Check::Nothing),
            // Anyone can get a certificate from a public authority.
            (Some("verify-ca"), None) => {
                return Err(invalid("sslmode=verify-ca needs sslrootcert=FILE"));
            }
            (Some("allow" | "prefer" | "require" | "verify-ca"), Some(Roots::System)) => {
                return Err(invalid("sslrootcert=system needs sslmode=verify-full"));
            }
            (Some(_), _) => {
                return Err(invalid(
                    "sslmode must be disable, prefer, require, verify-ca or verify-full",
                ));
            }
        };
        let identity = match (self.take("sslcert")?, self.take("sslkey")?) {
            (Some(certificate), Some(key)) => Some((certificate.into(), key.into())),
            (None, None) => None,
            _ => return Err(invalid("sslcert and sslkey must be given together")),
        };
        Ok((mode, Tls { check, identity }))
    }
}
