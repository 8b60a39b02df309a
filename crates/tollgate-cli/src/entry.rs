//! The process's first and last steps, in place of Rust's own.
//!
//! Rust's also get ready to report a stack overflow, by reading `/proc` and mapping a second stack
//! for each thread. That would be about 3% of a short `tollgate run`.
#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr, c_char, c_int};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::panic::catch_unwind;

use nix::libc;

/// As in any Rust program.
const PANICKED: u8 = 101;

#[cfg_attr(not(test), unsafe(no_mangle))]
#[cfg_attr(test, expect(dead_code))]
extern "C" fn main(count: c_int, words: *const *const c_char) -> c_int {
    // SAFETY: C's `main` is given `count` strings, which last as long as the process.
    let word = |index| unsafe { CStr::from_ptr(*words.add(index)) };
    let words = (0..count as usize).map(|index| OsStr::from_bytes(word(index).to_bytes()));
    let words: Vec<&OsStr> = words.collect();

    fill_closed_streams();
    // SAFETY: it sets no handler. Writing to a closed pipe or socket is now an error.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };

    let code = catch_unwind(|| crate::run(&words)).unwrap_or(PANICKED);
    let _ = io::stdout().flush();
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(code.into()) }
}

/// Or the next file to be opened would take a stream's number, and get its output.
fn fill_closed_streams() {
    for stream in [libc::STDIN_FILENO, libc::STDOUT_FILENO, libc::STDERR_FILENO] {
        // SAFETY: the path is a C string, and a new descriptor gets the lowest free number.
        unsafe {
            let is_closed = libc::fcntl(stream, libc::F_GETFD) == -1;
            if is_closed && libc::open(c"/dev/null".as_ptr(), libc::O_RDWR) != stream {
                libc::abort();
            }
        }
    }
}
