//! The flags that `suspend`, `unsuspend` and `override` share.

use std::time::Duration;

use tollgate::parse;

use crate::rule_flags::values;

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct SubjectFlags {
    /// The exact key, under any rule
    #[arg(value_parser = values::key)]
    key: Option<String>,

    /// A guard's name, in place of a key
    #[arg(long, value_name = "NAME")]
    guard: Option<String>,
}

/// What a suspension is of.
pub enum Subject {
    Key(String),
    Guard(String),
}

impl From<SubjectFlags> for Subject {
    fn from(SubjectFlags { key, guard }: SubjectFlags) -> Subject {
        match guard {
            Some(name) => Subject::Guard(name),
            None => Subject::Key(key.unwrap_or_default()),
        }
    }
}

#[derive(clap::Args)]
pub struct Terms {
    /// End it after this long, such as 30m [default: when it is lifted]
    #[arg(long = "for", value_name = "DURATION", value_parser = parse::duration)]
    #[arg(allow_hyphen_values = true)]
    pub length: Option<Duration>,

    /// The reason, which status and refused callers show
    #[arg(long, value_name = "TEXT")]
    pub why: Option<String>,
}
