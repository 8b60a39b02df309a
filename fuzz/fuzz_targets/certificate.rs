//! A server's certificate is accepted or refused, and never on the word of a stranger.
#![no_main]

use tollgate::fuzzing::accepts_certificate;

/// It has signed only itself, and its key is gone.
const AUTHORITY: &[u8] = include_bytes!("../seeds/certificate/authority");

libfuzzer_sys::fuzz_target!(|certificate: &[u8]| {
    // Only a certificate that is trusted has its dates and names read.
    accepts_certificate(certificate, certificate);
    assert_eq!(
        accepts_certificate(certificate, AUTHORITY),
        certificate == AUTHORITY
    );
});
