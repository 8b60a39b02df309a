//! Whatever a store holds as an `Idempotency-Key`'s response, a repeat is answered and never run.
#![no_main]

use std::sync::LazyLock;
use std::time::Duration;

use tollgate::Gate;
use tollgate_http::adapter::Idempotency;

/// One for all inputs, since gates would start their threads faster than those end.
static GATE: LazyLock<Gate> = LazyLock::new(Gate::memory);

libfuzzer_sys::fuzz_target!(|stored: &[u8]| {
    let idempotency = Idempotency::new(&GATE, Duration::from_secs(3_600)).unwrap();
    let (mut request, ()) = http::Request::post("/").body(()).unwrap().into_parts();
    pollster::block_on(async {
        let admit = || idempotency.admit("caller", "key", &request, b"");
        let permit = admit().await.unwrap();
        permit.set_result(stored);
        assert!(permit.succeed().await.is_recorded());
        assert!(admit().await.is_err());
        let key = &GATE.status("").await.unwrap().keys[0];
        assert!(GATE.reset(key.rule, &key.key).await.unwrap());
    });

    if let Ok(key) = http::HeaderValue::from_bytes(stored) {
        request.headers.insert("idempotency-key", key);
        assert!(!matches!(idempotency.key_of(&request), Ok(None)));
    }
});
