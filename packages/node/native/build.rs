//! Node unloads a module with the last worker that loaded it, while a gate's thread may still run.

fn main() {
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
}
