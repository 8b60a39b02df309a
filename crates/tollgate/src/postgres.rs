//! Setting the PostgreSQL store up by hand.

use crate::InvalidInput;
use crate::store::postgres::Schema;

/// The SQL that makes the store's tables in `schema`, and lets `role` use them.
///
/// A gate makes them itself at its first step, so this is for teams whose application may not
/// create tables. The default schema is `tollgate`. Running the SQL again changes nothing.
///
/// ```
/// let sql = tollgate::postgres::setup_sql("tollgate", Some("shop"))?;
/// assert!(sql.contains(r#"GRANT USAGE ON SCHEMA "tollgate" TO "shop";"#));
/// # Ok::<(), tollgate::InvalidInput>(())
/// ```
pub fn setup_sql(schema: &str, role: Option<&str>) -> Result<String, InvalidInput> {
    let schema = Schema::new(schema)?;
    let mut sql = schema.setup();
    if let Some(role) = role {
        sql.push('\n');
        sql.push_str(&schema.grants(role)?);
    }
    Ok(sql)
}
