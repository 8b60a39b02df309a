//! The command on PostgreSQL.

use tollgate_testkit::Postgres;

use crate::sandbox::Sandbox;

#[test]
fn the_printed_sql_lets_a_role_without_ddl_rights_run_commands() {
    let (server, home) = (Postgres::start_with(&["fsync=off"]), Sandbox::new());
    server.sql("CREATE ROLE shop LOGIN");
    let address = server.address();
    let store = format!("--store 'postgres://shop:hunter2@{address}/postgres?schema=gates'");
    let run = format!("tollgate run {store} --lock k --period k=year -- echo ran");
    home.sh(&run).exits(69).says("tollgate postgres-sql");

    let printed = home.sh("tollgate postgres-sql --schema gates --role shop");
    server.sql(&printed.exits(0).stdout);
    home.sh(&run).exits(0).prints("ran\n");
    home.sh(&run).exits(0).prints("");
    let status = home.sh(&format!("tollgate status {store}")).exits(0);
    assert!(!status.shows("postgres://shop@").stdout.contains("hunter2"));
}

#[test]
fn a_schema_that_is_not_a_plain_name_is_bad_usage() {
    let ran = Sandbox::new().sh("tollgate postgres-sql --schema 'a; DROP'");
    ran.exits(2).prints("").says("lower-case letters");
}
