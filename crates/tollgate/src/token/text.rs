//! The printable form of a token: `<prefix><format>_<payload>`.
//!
//! The payload is unpadded URL-safe base64, so it is one shell word and needs no escaping in JSON
//! or a URL. It ends in a checksum, so a garbled token is never taken for another.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::annex::Annex;
use crate::base::{InvalidInput, invalid};

const FORMAT: &str = "1";

/// Room for the most rules with the longest keys.
const MAX_BYTES: usize = 64 * 1_024;

/// A working type that travels as a token.
pub(crate) trait Token: Sized {
    const NOUN: &str;
    const PREFIX: &str;
    type V1: Serialize + DeserializeOwned;

    fn write(&self) -> Self::V1;

    /// `None` if a value is outside the input limits.
    fn read(payload: Self::V1) -> Option<Self>;

    /// What follows the payload, if anything.
    fn annex(&self) -> Option<Annex> {
        None
    }

    /// `None` as for [`Token::read`].
    fn with_annex(self, _annex: Annex) -> Option<Self> {
        Some(self)
    }

    fn print(&self) -> String {
        let mut bytes = postcard::to_stdvec(&self.write()).expect("payloads always serialize");
        if let Some(annex) = self.annex() {
            bytes = postcard::to_extend(&annex, bytes).expect("an annex always serializes");
        }
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        format!("{}{FORMAT}_{}", Self::PREFIX, URL_SAFE_NO_PAD.encode(bytes))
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
            .ok_or_else(|| error(&format!("it must begin with {}{FORMAT}_", Self::PREFIX)))?;
        if format != FORMAT {
            return Err(error("it was made by a newer version of tollgate"));
        }
        let garbled = || error("it is cut short or garbled");
        let bytes = URL_SAFE_NO_PAD.decode(payload).map_err(|_| garbled())?;
        let (body, checksum) = bytes.split_last_chunk::<4>().ok_or_else(garbled)?;
        if crc32fast::hash(body).to_le_bytes() != *checksum {
            return Err(garbled());
        }
        let (payload, rest) = postcard::take_from_bytes(body).map_err(|_| garbled())?;
        let mut token = Self::read(payload);
        if !rest.is_empty() {
            let annex = postcard::from_bytes(rest).map_err(|_| garbled())?;
            token = token.and_then(|token| token.with_annex(annex));
        }
        token.ok_or_else(|| error("it carries a value outside the limits"))
    }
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
