//! Prints the public items in a file of rustdoc's JSON, one to a line.

use std::process::ExitCode;

/// Auto traits that no user can name on stable Rust, or that follow from private details.
const UNPROMISED_TRAITS: [&str; 5] = [
    "core::marker::Freeze",
    "core::marker::StructuralPartialEq",
    "core::marker::UnsafeUnpin",
    "core::panic::unwind_safe::RefUnwindSafe",
    "core::panic::unwind_safe::UnwindSafe",
];

fn main() -> ExitCode {
    let Some(path) = std::env::args().nth(1) else {
        eprintln!("usage: tollgate-api-snapshot RUSTDOC.json");
        return ExitCode::FAILURE;
    };
    let builder = public_api::Builder::from_rustdoc_json(&path).omit_blanket_impls(true);
    let api = match builder.build() {
        Ok(api) => api,
        Err(error) => {
            eprintln!("cannot read {path}: {error}");
            eprintln!("If rustdoc's format has moved, pin the public-api release that reads it.");
            return ExitCode::FAILURE;
        }
    };
    for line in api.items().map(ToString::to_string) {
        if !UNPROMISED_TRAITS.iter().any(|name| line.contains(name)) {
            println!("{line}");
        }
    }
    ExitCode::SUCCESS
}
