//! A store that never paused a run rejects it, whatever the run carries.
#![no_main]

use tollgate::{Error, Paused, Reason, blocking::Gate};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    for paused in tollgate_fuzz::tokens::<Paused>("tgp", data) {
        let resumed = Gate::memory().resume(&paused).acquire();
        assert!(
            matches!(resumed, Err(Error::Rejected(why)) if why.reason() == Reason::PauseExpired)
        );
    }
});
