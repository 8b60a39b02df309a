//! A store's URL gives a gate or an error, and neither depends on its password.
//!
//! Building a gate does no I/O, and none is ever called, so nothing is connected to.
#![no_main]

use tollgate::Gate;

const MAX_URL_BYTES: usize = 16 * 1_024;
const SCHEMES: [&str; 4] = ["redis", "rediss+sentinel", "redis+cluster", "postgres"];

fn shown(url: &str) -> String {
    match Gate::builder(url).build() {
        Ok(gate) => {
            assert!(url.trim().len() <= MAX_URL_BYTES);
            format!("{gate:?}")
        }
        Err(error) => error.to_string(),
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    shown(text);
    for scheme in SCHEMES {
        // Searching for the password would also find it where the fuzzer has spelled it out.
        let shown_with = |password| shown(&format!("{scheme}://user:{password}@{text}"));
        assert_eq!(shown_with("sesame"), shown_with("BARLEY"));
    }
});
