//! A child that outlives its parent, as a daemon does.

use std::fs;
use std::os::unix::fs::MetadataExt;

use crate::cases::{Case, SHARED, SQLITE_FILE, Store, before_and_after_first_use};
use crate::process::{Channel, fork};
use crate::*;

/// A child inherits no file locks. If it takes none of its own, the next process to open the file
/// believes that it is alone, and rebuilds the log's index under the child.
#[track_caller]
fn assert_locks_the_sqlite_files() {
    let pid = std::process::id().to_string();
    for file in [SQLITE_FILE.to_owned(), format!("{SQLITE_FILE}-shm")] {
        let inode = format!(":{}", fs::metadata(&file).unwrap().ino());
        // Such as `1: POSIX ADVISORY READ PID MAJOR:MINOR:INODE 128 128`.
        let is_ours = |line: &str| {
            let fields: Vec<_> = line.split_whitespace().collect();
            fields[4] == pid && fields[5].ends_with(&inode)
        };
        // The list is read in pieces, so one reading can miss a line while others change.
        let is_listed = |_| {
            let locks = fs::read_to_string("/proc/locks").unwrap();
            locks.lines().any(is_ours)
        };
        assert!((0..20).any(is_listed), "the child has no lock on {file}");
    }
}

/// The orphan's side of [`take_turns_with_orphan`].
fn take_turns_with_test(case: &Case, gate: &Gate, permit: Permit, test: &mut Channel) {
    if case.store == Store::Sqlite {
        assert_locks_the_sqlite_files();
    }
    test.send("the orphan holds it");
    test.expect("the newcomer was refused");
    succeed(permit);
    test.send("it is free");
    test.expect("the newcomer holds it");
    assert_held(gate, "k");
    test.send("the orphan was refused");
}

/// Opens the store in this process, once the parent has exited.
fn take_turns_with_orphan(case: &Case, mut orphan: Channel) {
    orphan.send("the parent has exited");
    orphan.expect("the orphan holds it");
    let newcomer = case.unused_gate();
    assert_held(&newcomer, "k");
    orphan.send("the newcomer was refused");
    orphan.expect("it is free");
    let permit = hold(&newcomer, "k");
    orphan.send("the newcomer holds it");
    orphan.expect("the orphan was refused");
    succeed(permit);
}

#[test]
fn a_child_keeps_its_lock_when_its_parent_exits() {
    before_and_after_first_use(SHARED, |case| {
        let parent = fork(|test| {
            let gate = case.gate();
            let mut child = fork(|parent| {
                let permit = hold(&gate, "k");
                parent.send("exit");
                test.expect("the parent has exited");
                take_turns_with_test(case, &gate, permit, test);
            });
            child.channel.expect("exit");
        });
        take_turns_with_orphan(case, parent.join());
    });
}

#[test]
fn a_child_makes_its_first_call_after_its_parent_has_exited() {
    before_and_after_first_use(SHARED, |case| {
        let parent = fork(|test| {
            let gate = case.gate();
            let _orphan = fork(|_| {
                test.expect("the parent has exited");
                take_turns_with_test(case, &gate, hold(&gate, "k"), test);
            });
        });
        take_turns_with_orphan(case, parent.join());
    });
}

/// Closing any descriptor of a file gives up all of a process's locks on it.
#[test]
fn a_child_opens_a_gate_of_its_own_and_drops_the_inherited_one() {
    before_and_after_first_use(SHARED, |case| {
        let parent = fork(|test| {
            let mut inherited = Some(case.gate());
            let _orphan = fork(|_| {
                let gate = case.unused_gate();
                let permit = hold(&gate, "k");
                drop(inherited.take());
                test.expect("the parent has exited");
                take_turns_with_test(case, &gate, permit, test);
            });
        });
        take_turns_with_orphan(case, parent.join());
    });
}
