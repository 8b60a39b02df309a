//! Where the static binary looks up the names of hosts and users.
//!
//! glibc loads a library for each source in `/etc/nsswitch.conf` that it does not have built in,
//! such as `myhostname` or `sss`. Those are made for the host's own glibc, and can crash another.

/// Uses only `/etc/hosts`, DNS and `/etc/passwd`, if glibc is linked statically.
pub fn keep_to_built_in_sources() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if cfg!(target_feature = "crt-static") {
        glibc::set_sources(c"hosts", c"files dns");
        glibc::set_sources(c"passwd", c"files");
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
mod glibc {
    use std::ffi::{CStr, c_char, c_int};

    unsafe extern "C" {
        /// Declared in `<nss.h>`.
        fn __nss_configure_lookup(database: *const c_char, sources: *const c_char) -> c_int;
    }

    pub fn set_sources(database: &CStr, sources: &CStr) {
        // SAFETY: both are C strings, which it only reads. It fails only for an unknown database.
        unsafe { __nss_configure_lookup(database.as_ptr(), sources.as_ptr()) };
    }
}
