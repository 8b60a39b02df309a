//! Heap in use as the allocator reports it, so with each allocation's header and padding.

use crate::compare::Result;

/// What `build` returns, and by how many bytes it grew the heap.
pub fn heap_growth<T>(build: impl FnOnce() -> T) -> Result<(T, f64)> {
    let before = heap_in_use()?;
    let built = build();
    Ok((built, heap_in_use()? - before))
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code, reason = "the standard library does not report the heap")]
pub fn heap_in_use() -> Result<f64> {
    // SAFETY: it takes no arguments, and locks the allocator while it reads.
    let heap = unsafe { libc::mallinfo2() };
    let (in_arenas, mapped) = (heap.uordblks, heap.hblkhd);
    Ok((in_arenas + mapped) as f64)
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn heap_in_use() -> Result<f64> {
    Err("memory is measured only with glibc".into())
}
