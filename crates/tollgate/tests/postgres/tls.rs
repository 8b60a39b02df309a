//! Each `sslmode`, against a server whose certificate names `localhost` alone.

use std::os::unix::fs::{MetadataExt, chown};
use std::process::Command;

use super::*;

fn openssl(server: &Postgres, name: &str, arguments: &str) {
    let folder = server.folder().join("data");
    let output = Command::new("openssl")
        .args("req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256".split(' '))
        .args(["-subj", &format!("/CN={name}")])
        .args(["-keyout", &format!("{name}.key")])
        .args(["-out", &format!("{name}.crt")])
        .args(arguments.split_whitespace())
        .current_dir(&folder)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let owner = folder.metadata().unwrap().uid();
    chown(folder.join(format!("{name}.key")), Some(owner), None).unwrap();
}

/// It speaks TLS alone, and knows the role `ann` by her certificate.
fn server_with_tls() -> Postgres {
    let mut server = Postgres::start_with(&["fsync=off"]);
    let leaf = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE";
    openssl(&server, "ca", "");
    openssl(&server, "stranger", "");
    openssl(&server, "ann", leaf);
    let named = format!("{leaf} -addext subjectAltName=DNS:localhost");
    openssl(&server, "server", &named);
    server.sql("CREATE ROLE ann SUPERUSER LOGIN");
    server.sql("ALTER SYSTEM SET ssl = on");
    server.sql("ALTER SYSTEM SET ssl_ca_file = 'ca.crt'");
    let rules = "hostssl all ann 127.0.0.1/32 cert\nhostssl all postgres 127.0.0.1/32 trust";
    fs::write(server.folder().join("data/pg_hba.conf"), rules).unwrap();
    server.restart();
    server
}

#[tokio::test]
async fn each_sslmode_accepts_and_refuses_what_it_should() {
    let server = server_with_tls();
    let data = server.folder().join("data");
    let (named, unnamed) = ("postgres@localhost", "postgres@127.0.0.1");
    let full = "sslmode=verify-full&sslrootcert=DATA/ca.crt";
    for (host, options, cause) in [
        (unnamed, "", None),
        (unnamed, "sslmode=require", None),
        (unnamed, "sslmode=verify-ca&sslrootcert=DATA/ca.crt", None),
        (named, full, None),
        (
            "ann@localhost",
            "sslcert=DATA/ann.crt&sslkey=DATA/ann.key",
            None,
        ),
        ("ann@localhost", full, Some("client certificate")),
        (unnamed, "sslmode=disable", Some("no encryption")),
        (unnamed, full, Some("not valid for name")),
        (named, "sslmode=verify-full", Some("certificate")),
        (
            named,
            "sslmode=verify-ca&sslrootcert=DATA/stranger.crt",
            Some("UnknownIssuer"),
        ),
        (
            named,
            "sslmode=require&sslrootcert=DATA/absent.crt",
            Some("absent.crt"),
        ),
        (
            named,
            "sslmode=require&sslrootcert=DATA/ca.key",
            Some("no root certificate"),
        ),
    ] {
        let options = options.replace("DATA", data.to_str().unwrap());
        let port = server.address().port();
        let url = format!("postgres://{host}:{port}/postgres?hostaddr=127.0.0.1&{options}");
        match (gate_on(&url).ping().await, cause) {
            (Ok(()), None) => {}
            (Err(error), Some(cause)) if !error.is_transient() => assert_names(&error, cause),
            (result, _) => panic!("{url}: {result:?}"),
        }
    }
}

#[tokio::test]
async fn a_server_without_tls_is_refused_where_tls_is_required() {
    let error = store_error(&gate_on(&(url_of("plain") + "&sslmode=require"))).await;
    assert_names(&error, "does not support TLS");
}
