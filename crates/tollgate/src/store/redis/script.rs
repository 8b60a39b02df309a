//! The one script, put together from the files in `lua/`.

use std::fmt::Write;
use std::sync::LazyLock;

macro_rules! files {
    ($($name:literal => $path:literal,)*) => {
        [$(($name, include_str!(concat!("lua/", $path))),)*]
    };
}

/// What `require` finds, in the order in which it looks.
const FILES: &[(&str, &str)] = &files! {
    "batch" => "batch.lua",
    "fence" => "fence.lua",
    "fast.spill" => "fast/spill.lua",
    "rate.usage" => "rate/usage.lua",
    "denial" => "denial.lua",
    "declared" => "declared.lua",
    "steps" => "steps.lua",
    "state" => "state.lua",
    "cell" => "cell.lua",
    "rows" => "rows.lua",
    "admit" => "admit.lua",
    "finish" => "finish.lua",
    "holders" => "holders.lua",
    "lock" => "lock.lua",
    "semaphore" => "semaphore.lua",
    "rate" => "rate/init.lua",
    "rate.fixed" => "rate/fixed.lua",
    "rate.sliding" => "rate/sliding.lua",
    "rate.paced" => "rate/paced.lua",
    "claim" => "claim.lua",
    "period" => "period.lua",
    "record" => "record.lua",
    "spill" => "spill.lua",
    "deny" => "deny.lua",
    "places" => "places.lua",
    "line" => "line.lua",
    "ordered" => "ordered.lua",
    "latest" => "latest.lua",
    "once" => "once.lua",
    "pause" => "pause.lua",
    "operate" => "operate.lua",
    "controls" => "controls/init.lua",
    "controls.current" => "controls/current.lua",
    "marked_until" => "marked_until.lua",
    "split_key" => "split_key.lua",
    "unreadable" => "unreadable.lua",
    "suspension" => "suspension.lua",
    "history" => "history.lua",
};

/// The fast path's files, each after the kinds of rule that it is for.
const FAST_RULES: &[(&str, &str)] = &files! {
    "lock period" => "fast/lease.lua",
    "fixed" => "fast/fixed.lua",
    "semaphore" => "fast/semaphore.lua",
    "once" => "fast/once.lua",
    "metered" => "fast/metered.lua",
};

pub(super) static SCRIPTS: LazyLock<Scripts> =
    LazyLock::new(|| Scripts::with("", include_str!("lua/clock.lua")));

/// Takes the time as its last argument, and fails at any key that the call has not declared.
#[cfg(test)]
pub(super) static SCRIPTS_ON_MANUAL_CLOCK: LazyLock<Scripts> = LazyLock::new(|| {
    Scripts::with(
        include_str!("lua/test_host.lua"),
        include_str!("lua/test_clock.lua"),
    )
});

/// The same code twice, because only a script's first line says what a full memory means for it.
pub(super) struct Scripts {
    /// Refused while memory is full.
    pub growing: Script,
    /// Runs while memory is full.
    pub tending: Script,
}

pub(super) struct Script {
    pub source: String,
    pub hash: String,
}

impl Scripts {
    fn with(preamble: &str, clock: &str) -> Scripts {
        let body = bundle(clock);
        let script = |first_line| {
            let source = format!("{first_line}\n{preamble}{body}");
            let hash = sha1_smol::Sha1::from(&source).digest().to_string();
            Script { source, hash }
        };
        Scripts {
            growing: script("#!lua"),
            tending: script("#!lua flags=allow-oom"),
        }
    }
}

/// Each file is a branch of one function, so one that is not required costs a call nothing.
fn bundle(clock: &str) -> String {
    let fast = with_rules(include_str!("lua/fast/init.lua"));
    let save = with_rules(include_str!("lua/fast/save.lua"));
    let first = [("clock", clock), ("fast", &fast), ("fast.save", &save)];
    let mut script =
        "local require, meta\nlocal function load(file, group, first_step, unsaved)\n".to_owned();
    script += include_str!("lua/constants.lua");
    for (name, source) in first.iter().chain(FILES) {
        // Writing to a string cannot fail.
        let _ = writeln!(
            script,
            "if file == '{name}' then\ndo\n{source}end return end"
        );
    }
    script + "end\n" + include_str!("lua/main.lua")
}

/// Puts each rule's part in place of a line such as `--- judge`.
fn with_rules(frame: &str) -> String {
    let mut joined = String::new();
    for line in frame.lines() {
        let Some(name) = line.trim_start().strip_prefix("--- ") else {
            let _ = writeln!(joined, "{line}");
            continue;
        };
        let mut keyword = "if";
        for (kinds, file) in FAST_RULES {
            let mut parts = file
                .split("\n--- ")
                .filter_map(|part| part.split_once('\n'));
            if let Some((_, part)) = parts.find(|(heading, _)| *heading == name) {
                let kinds = kinds.replace(' ', "' or kind == '");
                let _ = writeln!(joined, "{keyword} kind == '{kinds}' then\n{part}");
                keyword = "elseif";
            }
        }
        joined += "end\n";
    }
    joined
}
