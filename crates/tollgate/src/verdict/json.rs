//! Verdicts as the service's JSON has them, with durations in whole milliseconds.

use std::time::Duration;

use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::{Objection, Verdict, Window};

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

impl Serialize for Objection {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut fields =
            to.serialize_struct("Objection", 7 + usize::from(self.control().is_some()))?;
        fields.serialize_field("reason", &self.reason())?;
        fields.serialize_field("rule", &self.rule())?;
        fields.serialize_field("key", self.key())?;
        fields.serialize_field("holder", &self.holder())?;
        fields.serialize_field("bucket", &self.bucket())?;
        fields.serialize_field("retry_after_ms", &self.retry_after().map(millis_up))?;
        fields.serialize_field("windows", self.windows())?;
        match self.control() {
            Some(control) => fields.serialize_field("control", control)?,
            None => fields.skip_field("control")?,
        }
        fields.end()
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
