//! Knowing that this process is a fork of the one that made a value, and choosing a fork's moment.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{LockResult, Once, OnceLock, RwLock, RwLockWriteGuard};

/// How many forks lie between the first process and this one.
static FORKS: AtomicU64 = AtomicU64::new(0);

/// Written for as long as a fork takes.
static FORKING: RwLock<()> = RwLock::new(());

/// Runs before each fork, once nothing holds it off.
pub(crate) static BEFORE_FORK: OnceLock<fn()> = OnceLock::new();

// With nothing to drop, this still works for a thread that forks as it exits.
type Pass = ManuallyDrop<LockResult<RwLockWriteGuard<'static, ()>>>;
thread_local!(static PASS: Cell<Option<Pass>> = const { Cell::new(None) });

/// No fork happens until the value is dropped. So a child never finds a mutex locked that is only
/// taken meanwhile. A thread must not hold two.
pub(crate) fn hold_off() -> impl Sized {
    FORKING.read()
}

extern "C" fn before() {
    PASS.set(Some(ManuallyDrop::new(FORKING.write())));
    BEFORE_FORK.get().inspect(|prepare| prepare());
}

extern "C" fn after() {
    drop(PASS.take().map(ManuallyDrop::into_inner));
}

extern "C" fn in_child() {
    FORKS.fetch_add(1, Relaxed);
    after();
}

/// The process in which a value was made.
#[derive(Clone, Copy)]
pub(crate) struct Origin(u64);

impl Origin {
    pub fn here() -> Origin {
        static WATCH: Once = Once::new();
        #[cfg(unix)]
        #[expect(unsafe_code)]
        // SAFETY: the hooks are safe functions, which live as long as the program.
        WATCH.call_once(|| unsafe {
            libc::pthread_atfork(Some(before), Some(after), Some(in_child));
        });
        Origin(FORKS.load(Relaxed))
    }

    #[inline]
    pub fn is_here(self) -> bool {
        self.0 == FORKS.load(Relaxed)
    }
}
