//! Reading the JSON that a host passes in. Every error names its field.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::prelude::{BASE64_STANDARD, Engine};
use indexmap::IndexMap;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Number, Value};
use tollgate::{InvalidInput, parse};

use crate::Failure;

/// The start of the year 2200, past which no period can be named.
const LATEST_SECOND: f64 = 7_258_118_400.0;

pub(crate) fn read<T: DeserializeOwned>(json: &str) -> Result<T, Failure> {
    // In two steps, or each error would end in a line and column of text that no user has seen.
    let value: Value = serde_json::from_str(json).map_err(Failure::invalid)?;
    serde_path_to_error::deserialize(value).map_err(Failure::invalid)
}

/// The fields of a guard or a named limit. They keep their order, and a null one is left out.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum PolicyFields {
    Flag(bool),
    Number(Number),
    Text(String),
    List(Vec<Option<PolicyFields>>),
    Table(IndexMap<String, Option<PolicyFields>>),
}

impl PolicyFields {
    pub fn read(json: &str) -> Result<PolicyFields, Failure> {
        let mut fields: PolicyFields = serde_json::from_str(json).map_err(Failure::invalid)?;
        fields.drop_null_items();
        Ok(fields)
    }

    fn drop_null_items(&mut self) {
        match self {
            PolicyFields::List(items) => {
                items.retain(Option::is_some);
                items
                    .iter_mut()
                    .flatten()
                    .for_each(PolicyFields::drop_null_items);
            }
            PolicyFields::Table(table) => table
                .values_mut()
                .flatten()
                .for_each(PolicyFields::drop_null_items),
            _ => {}
        }
    }
}

/// A number of seconds, or text such as `"5m"`.
#[derive(Clone, Copy)]
pub(crate) struct Length(pub Duration);

/// As [`Length`], or `"forever"`.
#[derive(Clone, Copy)]
pub(crate) struct Wait(pub Duration);

/// Seconds since 1970.
#[derive(Clone, Copy)]
pub(crate) struct Instant(pub SystemTime);

fn duration<'de, D: Deserializer<'de>>(
    from: D,
    parse: fn(&str) -> Result<Duration, InvalidInput>,
) -> Result<Duration, D::Error> {
    let text = match Value::deserialize(from)? {
        Value::String(text) => text,
        // Through a float, whose text never has an exponent.
        Value::Number(seconds) => seconds.as_f64().unwrap_or(f64::MAX).to_string(),
        _ => return Err(Error::custom("expected seconds, or text such as \"5m\"")),
    };
    parse(&text).map_err(Error::custom)
}

impl<'de> Deserialize<'de> for Length {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Length, D::Error> {
        duration(from, parse::duration).map(Length)
    }
}

impl<'de> Deserialize<'de> for Wait {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Wait, D::Error> {
        duration(from, parse::wait).map(Wait)
    }
}

impl Instant {
    pub fn at(seconds: f64) -> Result<Instant, &'static str> {
        if !(0.0..LATEST_SECOND).contains(&seconds) {
            return Err("the time must be from 1970 to 2199");
        }
        let micros = (seconds * 1e6).round() as u64;
        Ok(Instant(UNIX_EPOCH + Duration::from_micros(micros)))
    }
}

impl<'de> Deserialize<'de> for Instant {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Instant, D::Error> {
        Instant::at(f64::deserialize(from)?).map_err(Error::custom)
    }
}

/// Bytes, as their text or as `{"base64": "…"}`.
#[derive(Deserialize)]
#[serde(try_from = "BinaryForm")]
pub(crate) struct Binary(pub Vec<u8>);

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string or bytes")]
enum BinaryForm {
    Text(String),
    Encoded { base64: String },
}

impl TryFrom<BinaryForm> for Binary {
    type Error = base64::DecodeError;

    fn try_from(form: BinaryForm) -> Result<Binary, Self::Error> {
        match form {
            BinaryForm::Text(text) => Ok(Binary(text.into_bytes())),
            BinaryForm::Encoded { base64 } => BASE64_STANDARD.decode(base64).map(Binary),
        }
    }
}
