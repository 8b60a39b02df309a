//! libpq's service file and password file. Building a gate connects to nothing.
#![no_main]

use std::sync::LazyLock;

use tempfile::NamedTempFile;
use tollgate::Gate;

static FILE: LazyLock<NamedTempFile> = LazyLock::new(|| {
    let file = NamedTempFile::new().unwrap();
    // SAFETY: no other thread reads the environment.
    unsafe { std::env::set_var("PGSERVICEFILE", file.path()) };
    file
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let shown_with = |password: &str| {
        let head = format!("[fuzz]\npassword={password}\n");
        std::fs::write(FILE.path(), [head.as_bytes(), data].concat()).unwrap();
        format!("{:?}", Gate::builder("postgres://?service=fuzz").build())
    };
    assert_eq!(shown_with("sesame"), shown_with("BARLEY"));
    tollgate::fuzzing::find_password(FILE.path());
});
