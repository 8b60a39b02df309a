//! Verdicts as the service's JSON has them, with durations in whole milliseconds.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::status::Control;
use super::{Objection, Verdict, Window};
use crate::base::{Reason, RuleKind};
use crate::token::Ticket;

/// Rounded up, so that whoever waits for that long is never early.
pub(super) fn millis_up(length: Duration) -> u64 {
    length.as_micros().div_ceil(1_000) as u64
}

impl Serialize for Window {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut fields = to.serialize_struct("Window", 6)?;
        fields.serialize_field("key", self.key())?;
        fields.serialize_field("every", &format_args!("{}", self.every()))?;
        fields.serialize_field("algorithm", &self.algorithm())?;
        fields.serialize_field("limit", &self.limit())?;
        fields.serialize_field("remaining", &self.remaining())?;
        fields.serialize_field("reset_after_ms", &millis_up(self.reset_after()))?;
        fields.end()
    }
}

#[derive(serde::Serialize)]
#[serde(rename = "Objection")]
struct ObjectionFields<'a> {
    reason: Reason,
    rule: RuleKind,
    key: &'a str,
    holder: Option<&'a str>,
    bucket: Option<&'a str>,
    retry_after_ms: Option<u64>,
    windows: &'a [Window],
    #[serde(skip_serializing_if = "Option::is_none")]
    control: Option<&'a Control>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ticket: Option<&'a Ticket>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<&'a str>,
    /// In place of a `result` that is not UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    result_base64: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    result_too_large: bool,
}

impl Serialize for Objection {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let text = self.result().and_then(|bytes| str::from_utf8(bytes).ok());
        let other_bytes = self.result().filter(|_| text.is_none());
        let fields = ObjectionFields {
            reason: self.reason(),
            rule: self.rule(),
            key: self.key(),
            holder: self.holder(),
            bucket: self.bucket(),
            retry_after_ms: self.retry_after().map(millis_up),
            windows: self.windows(),
            control: self.control(),
            ticket: self.ticket(),
            result: text,
            result_base64: other_bytes.map(|bytes| BASE64_STANDARD.encode(bytes)),
            result_too_large: self.is_result_too_large(),
        };
        fields.serialize(to)
    }
}

#[derive(serde::Serialize)]
#[serde(tag = "verdict", rename_all = "snake_case")]
enum TaggedVerdict<'a> {
    Admitted { windows: &'a [Window] },
    Skipped(&'a Objection),
    Refused(&'a Objection),
    Rejected(&'a Objection),
}

/// The field `verdict` names the variant, beside its `windows` or the fields of its objection.
impl Serialize for Verdict {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let tagged = match self {
            Verdict::Admitted(windows) => TaggedVerdict::Admitted { windows },
            Verdict::Skipped(objection) => TaggedVerdict::Skipped(objection),
            Verdict::Refused(objection) => TaggedVerdict::Refused(objection),
            Verdict::Rejected(objection) => TaggedVerdict::Rejected(objection),
        };
        tagged.serialize(to)
    }
}
