//! `--semaphore NAME`, and guards that name a semaphore.

use nix::sys::signal::Signal;

use crate::sandbox::{Sandbox, UNTIL_GO, eventually, is_alive};

fn with_policy() -> Sandbox {
    let sandbox = Sandbox::new();
    let policy = "
        semaphores.cpu = { limit = 4, ttl = '1h' }
        semaphores.brief = { limit = 1, ttl = '2s' }
        guards.build = { semaphore = { name = 'cpu', weight = 2 } }
        guards.brief = { semaphore = { name = 'brief' } }";
    sandbox.write(".config/tollgate/config.toml", policy);
    sandbox
}

#[test]
fn flags_and_guards_share_its_slots_and_may_change_its_weight_and_ttl() {
    let sandbox = with_policy();
    let _holder = sandbox.hold("--semaphore cpu --weight 3 --ttl 5h");
    let status = sandbox.sh("tollgate status");
    status.shows("3 of 4 in use").shows("expires in 4h 59m");
    sandbox.sh("tollgate check --semaphore cpu").exits(0);
    sandbox.sh("tollgate check --guard build").exits(75);
    sandbox
        .sh("tollgate check --guard build --weight 1")
        .exits(0);
    let misspelt = sandbox.sh("tollgate check --semaphore cpus");
    misspelt.exits(2).says("\"cpu\"");
}

#[test]
fn the_command_of_a_frozen_wrapper_is_ended_by_its_ttl() {
    let sandbox = with_policy();
    let wrapper = sandbox.start("--guard brief", &format!("echo $$ > pid; {UNTIL_GO}"));
    let command = sandbox.await_pid("pid");
    wrapper.signal(Signal::SIGSTOP);
    eventually("the command's end", || !is_alive(command));
}
