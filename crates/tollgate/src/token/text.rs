//! The printable form of a token: `<prefix><format>_<payload>`.
//!
//! The payload is unpadded URL-safe base64, so it is one shell word and needs no escaping in JSON
//! or a URL. It ends in a checksum, so a garbled token is never taken for another.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::annex::Annex;
use super::format1::Format1;
use super::format2::Format2;
use crate::base::{InvalidInput, invalid};
use crate::protocol::{KeyedRule, TicketRef};

/// Room for the most rules with the longest keys.
const MAX_BYTES: usize = 64 * 1_024;

pub(crate) trait Format {
    const NUMBER: &str;
    type Ticket: Wire<TicketRef>;
    type Rule: Wire<KeyedRule>;
}

/// One format's own struct for the working type `T`.
pub(crate) trait Wire<T>: Serialize + DeserializeOwned {
    /// `None` if the format cannot hold the value.
    fn write(value: &T) -> Option<Self>;

    /// `None` if a value is outside the input limits.
    fn read(self) -> Option<T>;
}

/// A working type that travels as a token.
pub(crate) trait Token: Sized {
    const NOUN: &str;
    const PREFIX: &str;
    type Payload<F: Format>: Serialize + DeserializeOwned;

    /// As [`Wire::write`].
    fn write<F: Format>(&self) -> Option<Self::Payload<F>>;

    /// As [`Wire::read`].
    fn read<F: Format>(payload: Self::Payload<F>) -> Option<Self>;

    /// What follows the payload, if anything.
    fn annex(&self) -> Option<Annex> {
        None
    }

    /// `None` as for [`Token::read`].
    fn with_annex(self, _annex: Annex) -> Option<Self> {
        Some(self)
    }

    fn print(&self) -> String {
        let printed = print_in::<Self, Format1>(self).or_else(|| print_in::<Self, Format2>(self));
        printed.expect("the newest format holds every value")
    }

    fn parse(text: &str) -> Result<Self, InvalidInput> {
        let error = |cause: &str| invalid!("not a valid {}: {cause}", Self::NOUN);
        if text.len() > MAX_BYTES {
            return Err(error("it is longer than 64 KiB"));
        }
        let text = text.trim().trim_start_matches('\u{feff}');
        if text.is_empty() {
            return Err(error("it is empty"));
        }
        let (format, payload) = text
            .strip_prefix(Self::PREFIX)
            .and_then(|rest| rest.split_once('_'))
            .filter(|(format, _)| format.parse::<u32>().is_ok())
            .ok_or_else(|| error(&format!("it must begin with {0}1_ or {0}2_", Self::PREFIX)))?;
        let token = match format {
            Format1::NUMBER => parse_in::<Self, Format1>(payload),
            Format2::NUMBER => parse_in::<Self, Format2>(payload),
            _ => Err("it was made by a newer version of tollgate"),
        };
        token.map_err(error)
    }
}

fn print_in<T: Token, F: Format>(token: &T) -> Option<String> {
    let mut bytes = postcard::to_stdvec(&token.write::<F>()?).expect("payloads always serialize");
    if let Some(annex) = token.annex() {
        bytes = postcard::to_extend(&annex, bytes).expect("an annex always serializes");
    }
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    let payload = URL_SAFE_NO_PAD.encode(bytes);
    Some(format!("{}{}_{payload}", T::PREFIX, F::NUMBER))
}

fn parse_in<T: Token, F: Format>(payload: &str) -> Result<T, &'static str> {
    const GARBLED: &str = "it is cut short or garbled";
    let bytes = URL_SAFE_NO_PAD.decode(payload).map_err(|_| GARBLED)?;
    let (body, checksum) = bytes.split_last_chunk::<4>().ok_or(GARBLED)?;
    if crc32fast::hash(body).to_le_bytes() != *checksum {
        return Err(GARBLED);
    }
    let (payload, rest) = postcard::take_from_bytes(body).map_err(|_| GARBLED)?;
    let mut token = T::read::<F>(payload);
    if !rest.is_empty() {
        let annex = postcard::from_bytes(rest).map_err(|_| GARBLED)?;
        token = token.and_then(|token| token.with_annex(annex));
    }
    token.ok_or("it carries a value outside the limits")
}

/// Makes a public type print, parse and serialize as the [`Token`] that it wraps.
macro_rules! printed_as_token {
    ($type:ident($token:ty)) => {
        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&<$token as $crate::token::Token>::print(&self.0))
            }
        }

        impl std::str::FromStr for $type {
            type Err = $crate::base::InvalidInput;

            fn from_str(text: &str) -> Result<$type, $crate::base::InvalidInput> {
                <$token as $crate::token::Token>::parse(text).map(|token| $type(token.into()))
            }
        }

        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                let text = <String as serde::Deserialize>::deserialize(from)?;
                text.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use printed_as_token;
