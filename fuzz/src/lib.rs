//! What the fuzz targets share.

use std::fmt::{Debug, Display};
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use tollgate::InvalidInput;

pub const MAX_KEY_BYTES: usize = 1_024;
pub const MAX_POLICY_BYTES: usize = 1_024 * 1_024;
const MAX_TOKEN_BYTES: usize = 64 * 1_024;

/// Reads `data` as a token's text, and as each format's payload under a right checksum, which
/// fuzzing alone would never hit upon. What is accepted must read back as itself.
pub fn tokens<T>(prefix: &str, data: &[u8]) -> Vec<T>
where
    T: FromStr<Err = InvalidInput> + Display + Debug,
{
    // More than this would only time the sealing.
    let payload = &data[..data.len().min(MAX_TOKEN_BYTES)];
    let sealed = [payload, &crc32fast::hash(payload).to_le_bytes()].concat();
    let sealed = URL_SAFE_NO_PAD.encode(sealed);
    let texts = [
        String::from_utf8_lossy(data).into_owned(),
        format!("{prefix}1_{sealed}"),
        format!("{prefix}2_{sealed}"),
    ];
    let read = |text: &String| {
        let token: T = text.parse().ok()?;
        assert!(text.len() <= MAX_TOKEN_BYTES);
        let printed = token.to_string();
        assert_eq!(printed.parse::<T>().unwrap().to_string(), printed);
        Some(token)
    };
    texts.iter().filter_map(read).collect()
}
