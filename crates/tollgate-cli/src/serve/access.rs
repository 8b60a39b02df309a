//! Who may do what, and the signature that keeps clients from writing their own permits.

use std::fmt::Display;
use std::io::Read;
use std::net::IpAddr;
use std::path::PathBuf;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hmac::{Hmac, KeyInit, Mac};
use hyper::header::{AUTHORIZATION, HOST, ORIGIN};
use hyper::http::uri::Authority;
use hyper::{HeaderMap, StatusCode};
use sha2::{Digest, Sha256};
use tollgate::InvalidInput;

use super::reply::Problem;
use crate::report::Failure;

const SECRET_LENGTHS: std::ops::RangeInclusive<usize> = 16..=1_024;
const SIGNATURE_BYTES: usize = 16;

// No flag takes a secret itself, since every user of the machine can read a command line.
#[derive(clap::Args)]
pub struct Secrets {
    /// Holds the bearer token that clients must send [env: TOLLGATE_TOKEN, the token itself]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,

    /// Holds the token for the operator's actions [env: TOLLGATE_OPERATOR_TOKEN, the token itself]
    #[arg(long, value_name = "FILE")]
    operator_token_file: Option<PathBuf>,

    /// Holds the key that signs permits [env: TOLLGATE_SIGNING_KEY, the key itself] [default: the
    /// operator token]
    #[arg(long, value_name = "FILE")]
    signing_key_file: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Anyone,
    Client,
    Operator,
}

/// Tokens are kept and compared as hashes, so the time that takes tells nothing about them.
type Hash = [u8; 32];

pub struct Access {
    client: Option<Hash>,
    operator: Option<Hash>,
    signer: Option<Hmac<Sha256>>,
}

fn hash(token: &str) -> Hash {
    Sha256::digest(token).into()
}

fn secret(what: &str, file: Option<&PathBuf>, name: &str) -> Result<Option<String>, Failure> {
    let mut text = String::new();
    if let Some(path) = file {
        std::fs::File::open(path)
            .and_then(|file| file.take(64 * 1_024).read_to_string(&mut text))
            .map_err(|error| Failure::usage(format!("cannot read {}: {error}", path.display())))?;
    } else if let Some(value) = tollgate::parse::variable(name)? {
        text = value;
    } else {
        return Ok(None);
    }
    let text = text.trim_start_matches('\u{feff}').trim();
    if SECRET_LENGTHS.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Ok(Some(text.to_owned()));
    }
    Err(Failure::usage(format!(
        "{what} must be 16 to 1,024 ASCII characters without spaces, \
         such as those of `openssl rand -hex 32`"
    )))
}

fn forbidden(reason: &'static str, detail: &str) -> Problem {
    Problem::new(StatusCode::FORBIDDEN, reason, detail)
}

impl Access {
    pub fn new(secrets: &Secrets, listen: IpAddr) -> Result<Access, Failure> {
        let client = secret("the token", secrets.token_file.as_ref(), "TOLLGATE_TOKEN")?;
        let file = secrets.operator_token_file.as_ref();
        let operator = secret("the operator token", file, "TOLLGATE_OPERATOR_TOKEN")?;
        let file = secrets.signing_key_file.as_ref();
        let key = secret("the signing key", file, "TOLLGATE_SIGNING_KEY")?;

        if !listen.to_canonical().is_loopback() && (client.is_none() || operator.is_none()) {
            return Err(Failure::usage(format!(
                "other machines can reach {listen}, so set both TOLLGATE_TOKEN and \
                 TOLLGATE_OPERATOR_TOKEN, or give --token-file and --operator-token-file"
            )));
        }
        if client.is_some() && (client == operator || client == key) {
            let message = "the token must differ from the operator token and the signing key";
            return Err(Failure::usage(message));
        }
        let signer = |key: &str| Hmac::new_from_slice(key.as_bytes()).expect("any length will do");
        Ok(Access {
            client: client.as_deref().map(hash),
            operator: operator.as_deref().map(hash),
            signer: key.or(operator).as_deref().map(signer),
        })
    }

    /// Gives the request's role, if it is at least `needed`.
    pub fn check(&self, headers: &HeaderMap, needed: Role) -> Result<Role, Problem> {
        let proven = self.role_of_token(headers);
        // A name that someone else controls can be made to point at this machine, and their page
        // is then of the same origin. Where a token guards the API, the rest is not secret.
        if proven.is_none() && self.client.is_none() && !has_loopback_host(headers) {
            let detail = "without a token, the Host must be localhost or a loopback address";
            return Err(forbidden("foreign_host", detail));
        }
        if needed > Role::Anyone && is_from_another_origin(headers) {
            let detail = "a page from another origin may not use this service";
            return Err(forbidden("foreign_origin", detail));
        }
        let role = proven.unwrap_or(match (self.client, self.operator) {
            (Some(_), _) => Role::Anyone,
            (None, Some(_)) => Role::Client,
            (None, None) => Role::Operator,
        });
        if role >= needed {
            Ok(role)
        } else if role == Role::Anyone {
            let detail = "send the service's token as `Authorization: Bearer TOKEN`";
            Err(Problem::new(
                StatusCode::UNAUTHORIZED,
                "unauthorized",
                detail,
            ))
        } else if self.operator.is_some() {
            let detail = "this action needs the operator token";
            Err(forbidden("operator_only", detail))
        } else {
            let detail = "the service has no operator token, so operator actions are off";
            Err(forbidden("operator_actions_off", detail))
        }
    }

    fn role_of_token(&self, headers: &HeaderMap) -> Option<Role> {
        let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
        let sent = scheme
            .eq_ignore_ascii_case("bearer")
            .then(|| hash(token.trim()))?;
        [(self.operator, Role::Operator), (self.client, Role::Client)]
            .into_iter()
            .find_map(|(known, role)| (known == Some(sent)).then_some(role))
    }

    fn signature(&self, namespace: &str, text: &str) -> Option<Hmac<Sha256>> {
        let mac = self.signer.clone()?.chain_update(namespace);
        Some(mac.chain_update([0]).chain_update(text))
    }

    /// Prints a permit or a paused run as `TOKEN.SIGNATURE`, or bare if there is no key.
    pub fn sign(&self, namespace: &str, token: &impl Display) -> String {
        let mut text = token.to_string();
        if let Some(mac) = self.signature(namespace, &text) {
            text.push('.');
            let signature = &mac.finalize().into_bytes()[..SIGNATURE_BYTES];
            URL_SAFE_NO_PAD.encode_string(signature, &mut text);
        }
        text
    }

    /// Reads what [`Access::sign`] printed. An operator may do anything, so needs no signature.
    pub fn verify<T>(&self, namespace: &str, role: Role, signed: &str) -> Result<T, Problem>
    where
        T: FromStr<Err = InvalidInput>,
    {
        let signed = signed.trim();
        let (text, signature) = signed.split_once('.').unwrap_or((signed, ""));
        let token = text.parse()?;
        let is_genuine = |mac: Hmac<Sha256>| {
            let signature = URL_SAFE_NO_PAD.decode(signature).unwrap_or_default();
            signature.len() == SIGNATURE_BYTES && mac.verify_truncated_left(&signature).is_ok()
        };
        if role == Role::Operator || self.signature(namespace, text).is_none_or(is_genuine) {
            return Ok(token);
        }
        let detail = "the token is cut short, or was not signed with this service's key";
        Err(forbidden("bad_signature", detail))
    }
}

fn has_loopback_host(headers: &HeaderMap) -> bool {
    let host = headers.get(HOST).map(|host| host.as_bytes());
    let Some(Ok(authority)) = host.map(Authority::try_from) else {
        return false;
    };
    let name = authority.host().trim_matches(['[', ']']);
    let is_loopback = |address: IpAddr| address.to_canonical().is_loopback();
    name.parse().is_ok_and(is_loopback) || name.eq_ignore_ascii_case("localhost")
}

/// Only browsers send these headers, and no page can change them.
fn is_from_another_origin(headers: &HeaderMap) -> bool {
    // First, because it also holds behind a proxy that rewrites the Host.
    if let Some(site) = headers.get("sec-fetch-site") {
        return site != "same-origin" && site != "none";
    }
    headers.get(ORIGIN).is_some_and(|origin| {
        let origin = origin.to_str().ok().and_then(|it| it.split_once("://"));
        let host = headers.get(HOST).and_then(|host| host.to_str().ok());
        !matches!((origin, host), (Some((_, from)), Some(host)) if from.eq_ignore_ascii_case(host))
    })
}
