//! A store's URL gives a gate or an error, and neither shows its password.
//!
//! Building a gate does no I/O, and none is ever called, so nothing is connected to.
#![no_main]

use tollgate::Gate;

const PASSWORD: &str = "0pen5esame";
const SCHEMES: [&str; 4] = ["redis", "rediss+sentinel", "redis+cluster", "postgres"];

fn shown(url: String) -> String {
    match Gate::builder(url).build() {
        Ok(gate) => format!("{gate:?}"),
        Err(error) => error.to_string(),
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    // The fuzzer learns the password from the comparison below.
    let has_password = text.contains(PASSWORD);
    shown(text.to_owned());
    for scheme in SCHEMES {
        let shown = shown(format!("{scheme}://user:{PASSWORD}@{text}"));
        assert!(has_password || !shown.contains(PASSWORD), "{shown}");
    }
});
