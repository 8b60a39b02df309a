//! The flags that `suspend`, `unsuspend` and `override` share.

use std::time::Duration;

use tollgate::parse;

use crate::rule_flags::values;

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct TargetFlags {
    /// The exact key, under any rule
    #[arg(value_parser = values::key)]
    key: Option<String>,

    /// A guard's name, in place of a key
    #[arg(long, value_name = "NAME")]
    guard: Option<String>,
}

pub enum Target {
    Key(String),
    Guard(String),
}

impl From<TargetFlags> for Target {
    fn from(TargetFlags { key, guard }: TargetFlags) -> Target {
        match guard {
            Some(name) => Target::Guard(name),
            None => Target::Key(key.unwrap_or_default()),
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
