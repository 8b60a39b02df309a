//! URLs as people type them. None of these gates connects.

use tollgate::Gate;

#[test]
fn a_gate_shows_its_url_without_login_or_options() {
    for (url, shown) in [
        ("redis://localhost", "redis://localhost"),
        (
            " REDIS://:secret@localhost:6380/2\n",
            "redis://localhost:6380/2",
        ),
        (
            "rediss://ann:se/c?r#et@x@[::1]:1?ca=/a@b.pem",
            "rediss://[::1]:1",
        ),
        (
            "rediss+sentinel://a,b:1/main/3?sentinel_password=secret&replicas=1",
            "rediss+sentinel://a,b:1/main/3",
        ),
        (
            "redis+cluster://ann:secret@a:1,b:2/",
            "redis+cluster://a:1,b:2/",
        ),
    ] {
        let gate = format!("{:?}", Gate::builder(url).build().unwrap());
        assert!(gate.contains(&format!("{shown:?}")), "{gate}");
    }
}

#[test]
fn a_bad_url_is_an_error_that_names_the_cause_and_no_password() {
    for (url, cause) in [
        ("redis:secret", "it must be redis[s]://"),
        ("redis+unix://:secret@a", "it must be redis[s]://"),
        ("redisx://:secret@a", "it must be redis[s]://"),
        ("redis://", "HOST:PORT"),
        ("redis://ann:secret", "HOST:PORT"),
        ("redis://:secret@a:0", "HOST:PORT"),
        ("redis://:secret@a:99999", "HOST:PORT"),
        ("redis://:secret@::1", "[IPV6]:PORT"),
        ("redis://:x?secret=y@a", "%3F"),
        ("redis://:secret@a,b", "+sentinel or +cluster"),
        ("redis://:secret@a/one", "must be a number"),
        ("redis://:secret%ff@a", "%25"),
        ("redis://a?password=secret", "the only options"),
        ("redis://a?replicas=secret", "small number"),
        ("redis://a?replicas=", "no value"),
        ("redis://a?ca=ca.pem", "rediss"),
        ("rediss://a?cert=me.pem", "together"),
        ("redis://a?sentinel_password=secret", "+sentinel"),
        ("redis+sentinel://:secret@a:1", "/SERVICE"),
        ("redis+cluster://:secret@a:1/1", "database 0"),
    ] {
        let error = Gate::builder(url).build().unwrap_err().to_string();
        assert!(
            error.contains(cause) && !error.contains("secret"),
            "{url}: {error}"
        );
    }
}
