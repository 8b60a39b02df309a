//! The rules, as pure functions of state, request and time: no I/O and no clock.
//!
//! Each rule's meaning is in the file of its name. A store supplies a [`State`], calls [`apply`]
//! and commits, all in one transaction.
//!
//! No step's cost depends on how many holders, waiters or tickets a key has. A key's record keeps
//! the totals, and a step reads only the caller's own rows and a page from the front of each set.

mod admit;
mod cell;
mod claim;
mod controls;
mod finish;
mod history;
mod holders;
mod latest;
mod line;
mod lock;
#[cfg(test)]
pub(crate) mod model;
mod once;
mod open;
mod operate;
mod ordered;
mod pause;
mod period;
mod places;
mod rate;
mod receipt;
mod semaphore;
mod state;
mod suspension;

pub(crate) use controls::CONTROL_ROWS;
pub(crate) use line::WATCH_INTERVAL;
pub(crate) use rate::{Readings, Unqueued};
pub(crate) use receipt::RECEIPT_LIFE;
pub(crate) use state::{PAGE, Record, Row, Set, State};
#[cfg(feature = "postgres")]
pub(crate) use {controls::EXPIRY_ROWS, history::RUN_ROWS};

use crate::base::{Micros, Text};
use crate::protocol::{Answer, Name, Reply, Request, Step};
use state::Txn;

/// A waiter who can go next.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Wake {
    pub gate: Text,
    pub call: Text,
}

pub(crate) struct Applied {
    pub reply: Reply,
    /// Other gates' waiters, for the store to tell once the step is committed.
    pub pushes: Vec<Wake>,
}

/// A record or row that the rules cannot read. The step's writes must be undone.
#[derive(Debug)]
pub(crate) struct Unreadable(pub Name);

pub(crate) fn apply(
    state: &mut dyn State,
    request: &Request,
    now: Micros,
) -> Result<Applied, Unreadable> {
    let mut txn = Txn::new(state, &request.gate, now);
    let answer = answer(&mut txn, &request.step);
    if let Some(name) = txn.unreadable {
        return Err(Unreadable(name));
    }
    let (own, pushes): (Vec<_>, _) = txn
        .wakes
        .into_iter()
        .partition(|wake| wake.gate == request.gate);
    let wakes = own.into_iter().map(|wake| wake.call).collect();
    Ok(Applied {
        reply: Reply { now, answer, wakes },
        pushes,
    })
}

fn answer(txn: &mut Txn, step: &Step) -> Answer {
    match step {
        Step::Admit(admit) => admit::admit(txn, admit),
        Step::Renew {
            call,
            rules,
            tenure,
        } => finish::renew(txn, call, rules, *tenure),
        Step::Finish(finish) => finish::finish(txn, finish),
        Step::Watch { line, probe } => operate::watch(txn, line, probe.as_deref()),
        Step::WatchControls => operate::watched(txn, true),
        Step::Settle {
            receipt,
            rule,
            charged_at,
            actual,
        } => {
            receipt::once(txn, receipt, |txn| {
                rate::settle(txn, rule, *charged_at, *actual)
            });
            Answer::Found(true)
        }
        Step::CoolDown { key, length } => {
            rate::cool_down(txn, key, *length);
            Answer::Found(true)
        }
        Step::EndCoolDown { receipt, key } => Answer::Found(receipt::once(txn, receipt, |txn| {
            rate::end_cool_down(txn, key)
        })),
        Step::Issue { receipt, blank } => {
            let (id, number) = match blank.latest {
                Some(terms) => latest::issue(txn, receipt, blank, terms),
                None => receipt::once(txn, receipt, |txn| {
                    ordered::issue(txn, &blank.key, blank.terms)
                }),
            };
            Answer::Issued { id, number }
        }
        Step::Recall { receipt, blank } => Answer::Found(latest::recall(txn, receipt, blank)),
        Step::Snooze { ticket, delay } => Answer::Found(match ticket.latest {
            Some(_) => latest::snooze(txn, ticket, *delay),
            None => ordered::snooze(txn, ticket, *delay),
        }),
        Step::Cancel {
            receipt,
            ticket,
            how,
        } => match ticket.latest {
            Some(_) => latest::cancel(txn, receipt, ticket, *how),
            None => ordered::cancel(txn, receipt, ticket, *how),
        },
        Step::Release {
            receipt,
            name,
            force,
            holder,
        } => operate::release(txn, receipt, name, holder.as_ref(), *force),
        Step::Reset {
            receipt,
            name,
            seen,
        } => Answer::Found(receipt::once(txn, receipt, |txn| {
            operate::reset(txn, name, seen.as_deref())
        })),
        Step::Inspect { name, rows } => operate::inspect(txn, name, *rows),
        Step::SetControl {
            receipt,
            id,
            terms,
            length,
            seen_at,
        } => controls::set(txn, receipt, id, terms, *length, *seen_at),
        Step::LiftControl {
            receipt,
            id,
            seen_at,
        } => Answer::Found(receipt::once(txn, receipt, |txn| {
            controls::lift(txn, id, *seen_at)
        })),
        Step::ReadControls { ids } => Answer::Controls(controls::current(txn, || ids.clone())),
        Step::NoteRun(run) => {
            history::note(txn, run);
            Answer::Found(true)
        }
        Step::ReadHistory { name, with_runs } => {
            Answer::History(history::read(txn, name, *with_runs))
        }
        Step::Ping => Answer::Found(true),
    }
}
