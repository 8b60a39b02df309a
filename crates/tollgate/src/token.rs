//! The printable form of tickets and paused runs: `<prefix><format>_<payload>`.
//!
//! The payload is unpadded URL-safe base64, so it is one shell word and needs no escaping in JSON
//! or a URL. It ends in a checksum, so a garbled token is never taken for another.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::InvalidInput;

const FORMAT: &str = "1";

/// Room for the most rules with the longest keys.
const MAX_BYTES: usize = 64 * 1_024;

pub(crate) struct Token {
    pub noun: &'static str,
    pub prefix: &'static str,
}

impl Token {
    pub fn print(&self, value: &impl Serialize) -> String {
        let mut bytes = postcard::to_stdvec(value).expect("token payloads always serialize");
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        format!("{}{FORMAT}_{}", self.prefix, URL_SAFE_NO_PAD.encode(bytes))
    }

    pub fn parse<T: DeserializeOwned>(&self, text: &str) -> Result<T, InvalidInput> {
        if text.len() > MAX_BYTES {
            return Err(self.error("it is longer than 64 KiB"));
        }
        let text = text.trim().trim_start_matches('\u{feff}');
        if text.is_empty() {
            return Err(self.error("it is empty"));
        }
        let (format, payload) = text
            .strip_prefix(self.prefix)
            .and_then(|rest| rest.split_once('_'))
            .filter(|(format, _)| format.parse::<u32>().is_ok())
            .ok_or_else(|| self.error(&format!("it must begin with {}{FORMAT}_", self.prefix)))?;
        if format != FORMAT {
            return Err(self.error("it was made by a newer version of tollgate"));
        }
        let garbled = || self.error("it is cut short or garbled");
        let bytes = URL_SAFE_NO_PAD.decode(payload).map_err(|_| garbled())?;
        let (body, checksum) = bytes.split_last_chunk::<4>().ok_or_else(garbled)?;
        if crc32fast::hash(body).to_le_bytes() != *checksum {
            return Err(garbled());
        }
        postcard::from_bytes(body).map_err(|_| garbled())
    }

    /// Anyone can compute a checksum, so what a token carries is held to the input limits too.
    pub fn require(&self, is_within_limits: bool) -> Result<(), InvalidInput> {
        if is_within_limits {
            return Ok(());
        }
        Err(self.error("it carries a value outside the limits"))
    }

    fn error(&self, cause: &str) -> InvalidInput {
        InvalidInput::new(format!("not a valid {}: {cause}", self.noun))
    }
}

/// Serializes a type as its `Display` form, and reads it back with `FromStr`.
macro_rules! serde_as_text {
    ($type:ty) => {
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
pub(crate) use serde_as_text;
