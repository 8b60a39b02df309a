//! A due job that the poller moves goes to its own queue, and only its `enqueued_at` changes.
#![no_main]

use std::collections::BTreeMap;

use serde_json::value::RawValue;

/// The very text of each field but `enqueued_at`.
fn kept_fields(job: &str) -> BTreeMap<String, &str> {
    let mut fields: BTreeMap<String, &RawValue> = serde_json::from_str(job).unwrap();
    fields.remove("enqueued_at");
    fields
        .into_iter()
        .map(|(name, value)| (name, value.get()))
        .collect()
}

libfuzzer_sys::fuzz_target!(|due: &str| {
    let Some((queue, moved)) = tollgate_sidekiq::stamp_for("Guarded", due) else {
        return;
    };
    let fields = kept_fields(due);
    assert_eq!(kept_fields(&moved), fields);
    assert_eq!(
        serde_json::from_str::<String>(fields["queue"]).unwrap(),
        queue
    );
});
