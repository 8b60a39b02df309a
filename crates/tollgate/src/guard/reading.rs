//! Reading a rule from a text, or through serde with a policy file's fields and values.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserialize, Deserializer, Error, MapAccess, Visitor};

use super::RateLimit;
use crate::base::{Algorithm, Every, InvalidInput, invalid, parse};

/// Reads fixed windows as the command does: `5/min`, `5 per 30s` or `3/s,100/min`.
impl FromStr for RateLimit {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<RateLimit, InvalidInput> {
        let limit = RateLimit::of(parse::rates(text)?);
        limit.check().map(|_| limit)
    }
}

/// Reads a text as [`FromStr`] does, or a table whose `limits` are written as in a policy file.
impl<'de> Deserialize<'de> for RateLimit {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<RateLimit, D::Error> {
        from.deserialize_any(TextOrTable)
    }
}

struct TextOrTable;

impl<'de> Visitor<'de> for TextOrTable {
    type Value = RateLimit;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a rate such as \"3/s,100/min\", or a table with that as its limits")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<RateLimit, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_map<M: MapAccess<'de>>(self, table: M) -> Result<RateLimit, M::Error> {
        RateTable::deserialize(MapAccessDeserializer::new(table))
    }
}

#[derive(serde::Deserialize)]
#[serde(remote = "RateLimit", deny_unknown_fields)]
struct RateTable {
    #[serde(rename = "limits", deserialize_with = "limits")]
    windows: Vec<(u64, Every)>,
    #[serde(default, deserialize_with = "algorithm")]
    algorithm: Algorithm,
    #[serde(default = "one", deserialize_with = "count")]
    burst: u64,
    #[serde(default = "one", deserialize_with = "count")]
    cost: u64,
    zone: Option<String>,
    #[serde(default, deserialize_with = "wait")]
    wait: Duration,
    #[serde(default)]
    observe: bool,
}

/// A text or a number, which is then read as it is in a policy file.
#[derive(serde::Deserialize)]
#[serde(untagged, expecting = "expected a text or a number")]
enum Scalar {
    Text(String),
    Whole(i64),
    Fraction(f64),
}

impl Scalar {
    fn into_text(self) -> String {
        match self {
            Scalar::Text(text) => text,
            Scalar::Whole(number) => number.to_string(),
            Scalar::Fraction(number) => number.to_string(),
        }
    }
}

#[derive(serde::Deserialize)]
#[serde(
    untagged,
    expecting = "expected a rate such as 3/s, or a table such as { second = 3 }"
)]
enum Limits {
    Text(String),
    Table(BTreeMap<String, Scalar>),
}

fn limits<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<(u64, Every)>, D::Error> {
    let window =
        |(every, limit): (String, Scalar)| Ok((parse::count(&limit.into_text())?, every.parse()?));
    let windows = match Limits::deserialize(from)? {
        Limits::Text(text) => parse::rates(&text),
        Limits::Table(table) if table.is_empty() => Err(invalid!("a rate limit needs a window")),
        Limits::Table(table) => table.into_iter().map(window).collect(),
    };
    windows.map_err(Error::custom)
}

type Parse<T> = fn(&str) -> Result<T, InvalidInput>;

fn read<'de, D: Deserializer<'de>, T>(from: D, parse: Parse<T>) -> Result<T, D::Error> {
    parse(&Scalar::deserialize(from)?.into_text()).map_err(Error::custom)
}

/// Defines functions for `deserialize_with`. Each also fills an `Option`.
macro_rules! readers {
    ($($name:ident: $type:ty = $parse:expr;)*) => {$(
        pub(super) fn $name<'de, D: Deserializer<'de>, T: From<$type>>(from: D) -> Result<T, D::Error> {
            read(from, $parse).map(|value: $type| value.into())
        }
    )*};
}

readers! {
    algorithm: Algorithm = str::parse;
    count: u64 = parse::count;
    duration: Duration = parse::duration;
    every: Every = str::parse;
    wait: Duration = parse::wait;
}

pub(super) fn one() -> u64 {
    1
}

pub(super) fn yes() -> bool {
    true
}

pub(super) fn default_ttl() -> Duration {
    super::rule::DEFAULT_TTL
}
