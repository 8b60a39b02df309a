//! A static that starts afresh in a forked child.
//!
//! The parent's value may have been locked at the fork, by a thread that the child does not have.

use std::iter::successors;
use std::sync::OnceLock;

pub(crate) struct PerProcess<T>(OnceLock<Box<Generation<T>>>);

struct Generation<T> {
    process: u32,
    value: T,
    child: PerProcess<T>,
}

impl<T: Default> PerProcess<T> {
    pub const fn new() -> PerProcess<T> {
        PerProcess(OnceLock::new())
    }

    /// This process's value.
    pub fn here(&self) -> &T {
        let process = std::process::id();
        let fresh = || {
            Box::new(Generation {
                process,
                value: T::default(),
                child: PerProcess::new(),
            })
        };
        let mut generation = self.0.get_or_init(fresh);
        // Only the last can be ours, since a dead ancestor's process id may have been used again.
        while generation.process != process || generation.child.0.get().is_some() {
            generation = generation.child.0.get_or_init(fresh);
        }
        &generation.value
    }

    /// The value of each process that this one was forked from, as it was at the fork.
    pub fn inherited(&self) -> impl Iterator<Item = &T> {
        // This makes ours the last.
        self.here();
        let generations = successors(self.0.get(), |generation| generation.child.0.get());
        let ancestors = generations.filter(|generation| generation.child.0.get().is_some());
        ancestors.map(|generation| &generation.value)
    }
}
