//! Verdicts and failures, as a line and an exit code.

use std::fmt::Display;
use std::io;

use serde::Serialize;
use tollgate::{Error, InvalidInput, Objection, Reason, RuleKind};

use crate::output;

pub mod exit {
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
pub enum Verdict {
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
    verdict: Verdict,
    reason: Option<Reason>,
    key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rule: Option<RuleKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    holder: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bucket: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    retry_after_ms: Option<u128>,
    message: String,
}

impl Report {
    pub fn new(verdict: Verdict, message: impl Into<String>) -> Self {
        Self {
            verdict,
            reason: None,
            key: None,
            rule: None,
            holder: None,
            bucket: None,
            retry_after_ms: None,
            message: message.into(),
        }
    }

    pub fn skipped(objection: &Objection) -> Self {
        Self::objection(Verdict::Skipped, "skipped", objection)
    }

    /// Bad input is no verdict, so it stays a failure.
    pub fn of_error(error: Error) -> Result<Self, Failure> {
        match &error {
            Error::Refused(why) => Ok(Self::objection(Verdict::Refused, "refused", why)),
            Error::Rejected(why) => Ok(Self::objection(Verdict::Rejected, "rejected", why)),
            Error::Store(_) => Ok(Self::new(Verdict::StoreError, error.to_string())),
            _ => Err(error.into()),
        }
    }

    fn objection(verdict: Verdict, word: &str, objection: &Objection) -> Self {
        let retry_after = objection.retry_after();
        Self {
            verdict,
            reason: Some(objection.reason()),
            key: Some(objection.key().to_owned()),
            rule: Some(objection.rule()),
            holder: objection.holder().map(str::to_owned),
            bucket: objection.bucket().map(str::to_owned),
            retry_after_ms: retry_after.map(|wait| wait.as_micros().div_ceil(1000)),
            message: format!("{word} ({}): {objection}", objection.reason()),
        }
    }

    pub fn with_key(self, key: Option<String>) -> Self {
        Self { key, ..self }
    }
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
            (true, true) => output::to_stderr(&output::json(report)),
            (true, false) => output::say(&report.message),
        }
        self.code(report)
    }

    /// Prints the verdict on stdout, and gives its exit code.
    pub fn print(&self, report: &Report) -> Result<u8, Failure> {
        match (self.shows(report), self.json) {
            (false, _) => {}
            (true, true) => output::print(output::json(report) + "\n")?,
            (true, false) => output::print_line(&report.message)?,
        }
        Ok(self.code(report))
    }

    fn shows(&self, report: &Report) -> bool {
        let is_routine = match report.verdict {
            Verdict::Admitted | Verdict::Refused => true,
            Verdict::Skipped => report.reason != Some(Reason::OrderedLockChainFailed),
            Verdict::Rejected | Verdict::StoreError | Verdict::LeaseLost => false,
        };
        !(self.quiet && is_routine)
    }

    fn code(&self, report: &Report) -> u8 {
        match report.verdict {
            Verdict::Admitted => 0,
            Verdict::Skipped => self.skipped_exit_code,
            Verdict::Refused => self.refused_exit_code,
            Verdict::Rejected => exit::REJECTED,
            Verdict::StoreError => exit::STORE_ERROR,
            Verdict::LeaseLost => exit::LEASE_LOST,
        }
    }
}
