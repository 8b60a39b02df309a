//! `tollgate run`

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use clap::ArgMatches;
use nix::unistd::{getpgrp, tcgetpgrp};
use tollgate::{Admission, Error, Gate, LeaseLost, Objection, Permit, Reason, parse};

use crate::output;
use crate::report::{Failure, Headline, Report, Reporting, exit};
use crate::rule_flags::{FlaggedCall, RuleFlags};
use crate::settings::Settings;
use crate::supervise::{CommandEnd, Supervisor};
use crate::warnings;

const EXAMPLES: &str = "\
Examples:
  tollgate run --lock backup --period backup=day -- tar czf backup.tgz data
  tollgate run --semaphore builds=4 --wait forever -- make
  tollgate run --rate api=10/s --algorithm paced --wait 1m -- ./fetch
  tollgate run --rate api=100/min --observe --label trial -- ./fetch
  tollgate run --once event:evt_1=30d -- ./handle evt_1
  tollgate run --latest deploy --stop-older -- ./deploy
  tollgate run --guard refund --input order_id=42 -- ./refund 42

The command gets TOLLGATE_FENCE, TOLLGATE_BUCKET and TOLLGATE_OWNER. Its exit 0 is a success, its
exit 75 or an interruption is a retry, and anything else is a failure.

Exit codes, if not the command's own:
  0   skipped: done or superseded  69  store error
  75  refused: not now             76  lease lost
  77  rejected: never              2   bad usage or policy
  126 cannot run the command       127 no such command";

const CLEAR_LINE: &str = "\r\x1b[K";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The command and its arguments
    #[arg(last = true, required = true, value_hint = clap::ValueHint::CommandName)]
    command: Vec<OsString>,

    /// Wait in line for this long, such as 30s, 1h 30m or forever [default: 0, or forever with --latest]
    #[arg(long, value_name = "DURATION", value_parser = parse::wait, allow_negative_numbers = true)]
    wait: Option<Duration>,

    #[command(flatten)]
    rules: RuleFlags,

    #[command(flatten)]
    reporting: Reporting,
}

struct Run {
    program: OsString,
    gate: Gate,
    flagged: FlaggedCall,
    reporting: Reporting,
    supervisor: Supervisor,
}

pub fn main(args: Args, settings: Settings, matches: &ArgMatches) -> Result<u8, Failure> {
    if args.reporting.json {
        warnings::hold_back();
    }
    let policy = settings.load()?;
    let program = args.command[0].clone();
    let flagged = args.rules.call(&guard_name(&program), &policy, matches)?;
    let supervisor = Supervisor::prepare(&args.command).map_err(no_process)?;
    let mut run = Run {
        program,
        gate: policy.gate()?,
        flagged,
        reporting: args.reporting,
        supervisor,
    };
    let code = run.admit_and_run(args.wait)?;
    run.supervisor.finish(code);
    // It has nothing left to send, and waking its threads to end them would only delay the exit.
    std::mem::forget(run.gate);
    Ok(code)
}

fn no_process(error: io::Error) -> Failure {
    Failure::new(exit::CANNOT_RUN, format!("cannot start a process: {error}"))
}

/// The program's name alone, since its arguments may hold secrets and `status` shows the name.
fn guard_name(program: &OsString) -> String {
    let name = Path::new(program).file_name().unwrap_or("run".as_ref());
    name.to_string_lossy().chars().take(64).collect()
}

impl Run {
    fn admit_and_run(&mut self, wait: Option<Duration>) -> Result<u8, Failure> {
        let mut call = self.flagged.call(&self.gate);
        if let Some(wait) = wait {
            call = call.wait(wait);
        }
        self.supervisor.await_helpers(&call).map_err(no_process)?;
        let is_watched =
            io::stderr().is_terminal() && !self.reporting.quiet && !self.reporting.json;
        let has_drawn = Arc::new(AtomicBool::new(false));
        if is_watched && std::env::var_os("TERM").is_some_and(|term| term != "dumb") {
            let has_drawn = has_drawn.clone();
            call = call.on_wait(move |objection| {
                has_drawn.fetch_or(draw_wait(objection), SeqCst);
            });
        }

        let admission = self.supervisor.unless_signalled(call.acquire());
        if has_drawn.load(SeqCst) {
            draw(CLEAR_LINE);
        }
        let code = match admission {
            Ok(Ok(Admission::Admitted(permit))) => return Ok(self.run(permit)),
            Ok(Ok(Admission::Skipped(why))) => self.reporting.say(&Report::skipped(&why)),
            // A store that does not answer is not waited for a second time.
            Ok(Err(error @ Error::Store(_))) => {
                return Ok(self.reporting.say(&Report::of_error(error)?));
            }
            Ok(Err(error)) => self.reporting.say(&Report::of_error(error)?),
            Err(signal) => exit::SIGNALLED + signal as u8,
        };
        // A place in line that the store has not heard of giving up lapses in a few seconds.
        let _ = pollster::block_on(self.gate.clone().close());
        Ok(code)
    }

    fn run(&mut self, permit: Permit) -> u8 {
        if let Some(objection) = permit.would_refuse() {
            self.reporting.say(&Report::would_refuse(objection));
        }
        warnings::show_held_back();
        let env = [
            (
                "TOLLGATE_FENCE",
                permit.fence().map(|fence| fence.to_string()),
            ),
            ("TOLLGATE_BUCKET", permit.bucket().map(str::to_owned)),
            ("TOLLGATE_OWNER", Some(permit.owner().to_owned())),
        ];
        let (ttl, on_lost) = (self.flagged.shortest_ttl(), self.flagged.on_lost());
        let ending = self.supervisor.run(&env, &permit, ttl, on_lost);
        let code = match &ending {
            CommandEnd::Exited(status) | CommandEnd::Interrupted(status) => exit_code(*status),
            CommandEnd::Stopped(_) | CommandEnd::TooLate => exit::LEASE_LOST,
            CommandEnd::NotStarted(error) => {
                output::say(&format!("cannot run {:?}: {error}", self.program));
                match error.kind() {
                    io::ErrorKind::NotFound => exit::NOT_FOUND,
                    _ => exit::CANNOT_RUN,
                }
            }
        };

        match ending {
            CommandEnd::Stopped(status) => permit.set_exit_code(exit_code(status).into()),
            CommandEnd::TooLate => {}
            _ => permit.set_exit_code(code.into()),
        }

        let finish = self.supervisor.unless_signalled(async {
            match ending {
                CommandEnd::Exited(_) if code == 0 => permit.succeed().await,
                CommandEnd::Exited(_) if code != exit::REFUSED => permit.fail().await,
                _ => permit.retry().await,
            }
        });
        // A signal cuts a long wait for the store down to one timeout. The ending is on its way.
        let (loss, store_error) = match finish {
            Ok(finish) => (finish.lease_lost(), finish.store_error().cloned()),
            Err(_) => (None, pollster::block_on(self.gate.clone().close()).err()),
        };

        let was_cut_short = matches!(ending, CommandEnd::Stopped(_) | CommandEnd::TooLate);
        if let Some(loss) = loss.or(was_cut_short.then_some(LeaseLost::Expired)) {
            return self.report_loss(loss, &fate(&ending));
        }
        if let Some(error) = store_error {
            let message = format!("store error: the command's end was not recorded: {error}");
            self.reporting
                .say(&Report::new(Headline::StoreError, message));
        }
        code
    }

    fn report_loss(&self, loss: LeaseLost, fate: &str) -> u8 {
        let message = format!("lease lost: {loss}; the command {fate}");
        let reason = (loss == LeaseLost::Superseded).then_some(Reason::Superseded);
        let report = Report::new(Headline::LeaseLost, message).with_reason(reason);
        self.reporting
            .say(&report.with_key(self.flagged.leased_key()))
    }
}

/// What became of a command whose lease was lost.
fn fate(ending: &CommandEnd) -> String {
    match ending {
        CommandEnd::NotStarted(_) | CommandEnd::TooLate => "was not started".to_owned(),
        CommandEnd::Stopped(status) if status.success() => {
            "was told to stop, and ended with exit code 0".to_owned()
        }
        CommandEnd::Stopped(_) => "was stopped".to_owned(),
        CommandEnd::Exited(status) | CommandEnd::Interrupted(status) => {
            format!("ended with exit code {}", exit_code(*status))
        }
    }
}

/// The code that a shell would show.
fn exit_code(status: ExitStatus) -> u8 {
    match status.signal() {
        Some(signal) => exit::SIGNALLED + signal as u8,
        None => status.code().unwrap_or(1) as u8,
    }
}

fn draw_wait(objection: &Objection) -> bool {
    let place = objection
        .place()
        .map(|place| format!(", number {place} in line"));
    let text = format!(
        "tollgate: waiting{}: {objection}",
        place.unwrap_or_default()
    );
    // Wrapping is off meanwhile, since only one row is cleared.
    draw(&format!(
        "{CLEAR_LINE}\x1b[?7l{}\x1b[?7h",
        output::escape(&text)
    ))
}

/// Writes to the terminal, unless this is a background job. Says whether it did.
fn draw(text: &str) -> bool {
    let is_background = tcgetpgrp(io::stderr()).is_ok_and(|group| group != getpgrp());
    !is_background && io::stderr().write_all(text.as_bytes()).is_ok()
}
