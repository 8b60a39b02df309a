//! URLs as people type them.

use tokio_postgres::config::{SslMode, TargetSessionAttrs};

use super::super::settings::Settings;
use crate::store::tls::{Check, Roots};

#[test]
fn a_password_is_read_whole_and_never_described() {
    for (location, password) in [
        ("//ann:hunter2@db:5433/shop", "hunter2"),
        ("//ann:hun@ter:2#@db:5433/shop", "hun@ter:2#"),
        ("//ann:hun%2Fter%3F@db:5433/shop?", "hun/ter?"),
        ("//ann@db:5433/shop?password=hunter2&pool_size=9", "hunter2"),
    ] {
        let settings = Settings::parse(location).unwrap();
        assert_eq!(settings.config.get_password(), Some(password.as_bytes()));
        assert_eq!(settings.description, "postgres://ann@db:5433/shop");
    }
}

#[test]
fn a_bad_url_is_refused_by_its_cause_and_without_its_password() {
    for (location, cause) in [
        ("ann:hunter2@db/shop", "// is missing"),
        ("//ann:1/hunter2@db/shop", "%2F"),
        ("//ann:1?hunter2@db/shop", "%3F"),
        ("//ann:hunter2/shop", "port"),
        ("//ann:hunter2@/shop", "host is missing"),
        ("//db?hunter2", "has no ="),
        ("//db?pasword=hunter2", "unknown option `pasword`"),
        ("//db?pool_size=0", "from 1 to 256"),
        ("//db?pool_size=many", "from 1 to 256"),
        ("//db?schema=a%22;DROP", "lower-case letters"),
        ("//db?schema=", "lower-case letters"),
        ("//db?listen=maybe", "auto, on or off"),
        ("//db?sslmode=verify_full", "verify-full"),
        ("//db?sslmode=verify-ca", "needs sslrootcert"),
        ("//db?sslmode=require&sslrootcert=system", "verify-full"),
        ("//db?sslcert=me.pem", "together"),
    ] {
        let message = Settings::parse(location).err().unwrap().to_string();
        assert!(message.contains(cause), "{location}: {message}");
        assert!(!message.contains("hunter2"), "{location}: {message}");
    }
}

#[test]
fn each_sslmode_checks_what_it_does_in_libpq() {
    use SslMode::{Disable, Prefer, Require};
    let file = || Roots::File("my ca.pem".into());
    for (query, mode, check) in [
        ("", Prefer, Check::Nothing),
        ("sslmode=disable", Disable, Check::Nothing),
        ("sslmode=require", Require, Check::Nothing),
        (
            "sslmode=require&sslrootcert=my%20ca.pem",
            Require,
            Check::Issuer(file()),
        ),
        (
            "sslmode=verify-full",
            Require,
            Check::IssuerAndName(Roots::System),
        ),
        (
            "sslrootcert=system",
            Require,
            Check::IssuerAndName(Roots::System),
        ),
    ] {
        let settings = Settings::parse(&format!("//db?{query}")).unwrap();
        assert_eq!(settings.config.get_ssl_mode(), mode, "{query}");
        assert_eq!(settings.tls.check, check, "{query}");
    }
}

#[test]
fn of_several_hosts_the_writable_one_is_chosen() {
    let config = Settings::parse("//a:1,b:2/shop").unwrap().config;
    let wanted = config.get_target_session_attrs();
    assert_eq!(wanted, TargetSessionAttrs::ReadWrite);
}
