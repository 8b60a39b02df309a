//! A permit of the service, within its signature. A store that never granted it keeps nothing alive.
#![no_main]

use tollgate::{Gate, PermitToken};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    for permit in tollgate_fuzz::tokens::<PermitToken>("tgd", data) {
        let gate = Gate::memory();
        let _ = pollster::block_on(permit.renew(&gate));
        let _ = pollster::block_on(permit.succeed(&gate));
        let status = pollster::block_on(gate.status("")).unwrap();
        assert!(status.keys.iter().all(|key| key.holder_count == 0));
    }
});
