//! A job's envelope that is accepted reads back as itself.
#![no_main]

use tollgate_jobs::engine::Envelope;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(envelope) = serde_json::from_str::<Envelope>(text) else {
        return;
    };
    let carried = envelope.to_json();
    let read_back: Envelope = serde_json::from_str(&carried.to_string()).unwrap();
    assert_eq!(read_back.to_json(), carried);
    // This would show a field that is never written.
    assert_eq!(format!("{read_back:?}"), format!("{envelope:?}"));
});
