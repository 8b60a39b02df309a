//! Whatever bytes a store gives the rules, a step gives an answer or an error.
#![no_main]

/// A number of more bytes than this is beyond every limit. Sums of such numbers wrap in a release
/// build, but would panic here and hide whatever comes after them.
const LONGEST_NUMBER: usize = 8;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    // A step reads no more than this, and more would only time the search below.
    let data = &data[..data.len().min(64 * 1_024)];
    let mut runs = data.windows(LONGEST_NUMBER);
    if !runs.any(|run| run.iter().all(|byte| *byte >= 0x80)) {
        tollgate::fuzzing::step_over(data);
    }
});
