//! Verdicts and failures, as a line and an exit code.

use std::fmt::Display;
use std::io;

use serde::Serialize;
use serde_json::{Map, Value, json};
use tollgate::{Error, InvalidInput, Objection, Reason};

use crate::{output, warnings};

pub mod exit {
    pub const OVERDUE: u8 = 1;
    pub const USAGE: u8 = 2;
    pub const STORE_ERROR: u8 = 69;
    pub const IO_ERROR: u8 = 74;
    /// Also the code with which a command asks for a retry.
    pub const REFUSED: u8 = 75;
    pub const LEASE_LOST: u8 = 76;
    pub const REJECTED: u8 = 77;
    pub const CANNOT_RUN: u8 = 126;
    pub const NOT_FOUND: u8 = 127;
    /// Plus the signal's number.
    pub const SIGNALLED: u8 = 128;
}

/// What ends a command early.
#[derive(Debug)]
pub struct Failure {
    code: u8,
    message: String,
}

impl Failure {
    pub fn new(code: u8, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { code, message }
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(exit::USAGE, message)
    }

    pub fn io(what: impl Display, error: &io::Error) -> Self {
        Self::new(exit::IO_ERROR, format!("{what}: {error}"))
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    /// Says it on stderr, and gives the exit code.
    pub fn report(self) -> u8 {
        output::say(&self.message);
        self.code
    }
}

impl From<InvalidInput> for Failure {
    fn from(error: InvalidInput) -> Self {
        Self::usage(error.to_string())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::Refused(_) => exit::REFUSED,
            Error::Rejected(_) => exit::REJECTED,
            Error::LeaseLost(_) => exit::LEASE_LOST,
            Error::Invalid(_) => exit::USAGE,
            _ => exit::STORE_ERROR,
        };
        Self::new(code, error.to_string())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Headline {
    Admitted,
    Skipped,
    Refused,
    Rejected,
    StoreError,
    LeaseLost,
}

/// The one line that `run` or `check` says about a call.
#[derive(Serialize)]
pub struct Report {
    verdict: Headline,
    /// An objection's fields that have a value. `reason` and `key` are there in any case.
    #[serde(flatten)]
    why: Map<String, Value>,
    message: String,
}

impl Report {
    pub fn new(verdict: Headline, message: impl Into<String>) -> Self {
        let why = ["reason", "key"].map(|field| (field.to_owned(), Value::Null));
        Self {
            verdict,
            why: why.into_iter().collect(),
            message: message.into(),
        }
    }

    pub fn skipped(objection: &Objection) -> Self {
        Self::objection(Headline::Skipped, "skipped", objection)
    }

    /// For a call that was admitted although an observed rule objects.
    pub fn would_refuse(objection: &Objection) -> Self {
        let reason = objection.reason();
        let message = format!("an observed rule would have refused ({reason}): {objection}");
        let mut report = Self::new(Headline::Admitted, message);
        let fields = known_fields(objection);
        report.why.insert("would_refuse".to_owned(), fields.into());
        report
    }

    /// Bad input is no verdict, so it stays a failure.
    pub fn of_error(error: Error) -> Result<Self, Failure> {
        match &error {
            Error::Refused(why) => Ok(Self::objection(Headline::Refused, "refused", why)),
            Error::Rejected(why) => Ok(Self::objection(Headline::Rejected, "rejected", why)),
            Error::Store(_) => Ok(Self::new(Headline::StoreError, error.to_string())),
            _ => Err(error.into()),
        }
    }

    fn objection(verdict: Headline, word: &str, objection: &Objection) -> Self {
        let mut report = Self::new(
            verdict,
            format!("{word} ({}): {objection}", objection.reason()),
        );
        report.why.extend(known_fields(objection));
        if let Some(ticket) = objection.ticket() {
            report.message += &format!("; to take it up again, give --ticket {ticket}");
        }
        report
    }

    pub fn with_reason(mut self, reason: Option<Reason>) -> Self {
        self.why["reason"] = json!(reason);
        self
    }

    pub fn with_key(mut self, key: Option<String>) -> Self {
        self.why["key"] = key.into();
        self
    }
}

fn known_fields(objection: &Objection) -> Map<String, Value> {
    let Value::Object(mut fields) = json!(objection) else {
        unreachable!("an objection is a JSON object");
    };
    fields.retain(|_, value| !value.is_null() && *value != json!([]));
    // A verdict often ends up in a log, where another program's result does not belong.
    fields.retain(|name, _| !name.starts_with("result"));
    fields
}

#[derive(Serialize)]
struct WithWarnings<'a> {
    #[serde(flatten)]
    report: &'a Report,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Reporting")]
pub struct Reporting {
    /// Say nothing of refusals and skips, except for a failed chain
    #[arg(long, short)]
    pub quiet: bool,

    /// Give the verdict as one JSON object
    #[arg(long)]
    pub json: bool,

    /// The exit code when refused
    #[arg(long, value_name = "N", default_value_t = exit::REFUSED)]
    refused_exit_code: u8,

    /// The exit code when skipped
    #[arg(long, value_name = "N", default_value_t = 0)]
    skipped_exit_code: u8,
}

impl Reporting {
    /// Says the verdict on stderr, and gives its exit code.
    pub fn say(&self, report: &Report) -> u8 {
        match (self.shows(report), self.json) {
            (false, _) => {}
            (true, true) => {
                let warnings = warnings::take_held_back();
                output::to_stderr(&output::json(&WithWarnings { report, warnings }));
            }
            (true, false) => output::say(&report.message),
        }
        self.code(report)
    }

    /// Prints the verdict on stdout, and gives its exit code.
    pub fn print(&self, report: &Report) -> Result<u8, Failure> {
        match (self.shows(report), self.json) {
            (false, _) => {}
            (true, true) => output::print_json(report)?,
            (true, false) => output::print_line(&report.message)?,
        }
        Ok(self.code(report))
    }

    fn shows(&self, report: &Report) -> bool {
        let is_routine = match report.verdict {
            Headline::Admitted | Headline::Refused => true,
            Headline::Skipped => report.why["reason"] != Reason::OrderedLockChainFailed.as_str(),
            Headline::Rejected | Headline::StoreError | Headline::LeaseLost => false,
        };
        !(self.quiet && is_routine)
    }

    fn code(&self, report: &Report) -> u8 {
        match report.verdict {
            Headline::Admitted => 0,
            Headline::Skipped => self.skipped_exit_code,
            Headline::Refused => self.refused_exit_code,
            Headline::Rejected => exit::REJECTED,
            Headline::StoreError => exit::STORE_ERROR,
            Headline::LeaseLost => exit::LEASE_LOST,
        }
    }
}
