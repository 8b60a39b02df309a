//! `tollgate postgres-sql`

use crate::output;
use crate::report::Failure;

const EXAMPLES: &str = "\
Example:
  tollgate postgres-sql --role shop | psql --username admin shop

It is needed only for a role that may not create tables. It reads neither the store nor its URL.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The schema, as in the store's URL
    #[arg(long, value_name = "NAME", default_value = "tollgate")]
    schema: String,

    /// Also grant this role all that a gate needs
    #[arg(long, value_name = "NAME")]
    role: Option<String>,
}

pub fn main(Args { schema, role }: Args) -> Result<u8, Failure> {
    output::print(tollgate::postgres::setup_sql(&schema, role.as_deref())?)?;
    Ok(0)
}
