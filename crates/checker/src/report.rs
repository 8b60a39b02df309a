//! What the checks found, and how much there was to check.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;

use crate::{Entry, Event, Time};

const FINDINGS_SHOWN: usize = 10;

/// Something that tollgate promises.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Guarantee {
    /// Valid leases on a lock, a bucket, a once, a line, a latest or a pause do not overlap.
    NoOverlap,
    /// The weights of a semaphore's valid leases are within its limit.
    SemaphoreLimit,
    /// The admitted costs are within a rate's limit.
    RateLimit,
    /// A window counts at least what its admitted calls cost, each settled once.
    NoUndercharge,
    /// A call that is not admitted spends no quota.
    FreeRefusal,
    /// A lock or semaphore refuses only for the sake of other calls, each of which counts once,
    /// and a call is suspended only by an operator.
    RefusalHasCause,
    /// A later grant has a higher fence.
    FencesRise,
    /// A resource that checks fences takes no write from a holder after one from its successor.
    NoStaleWrite,
    /// A bucket, a ticket or a pause that has ended does not run again, nor a once within `retain`.
    Once,
    /// A once's skips get the result of its first success, and only with that one's fingerprint.
    SameResult,
    /// A request starts only after its debounce, and not once it is superseded.
    LatestWins,
    /// Once the faults stop, a key's newest live request runs.
    NewestRuns,
    /// A run gets the bucket of the store's time.
    RightBucket,
    /// Work is skipped or rejected only for the reason that is given.
    SkipHasCause,
    /// A paused run keeps its bucket and its ticket.
    PauseKeepsPlace,
    /// A ticket runs only when all before it have ended, as its line's mode says.
    TicketOrder,
    /// An issue makes one ticket at most.
    IssuedOnce,
    /// A lease that is released, stopped, past `max_hold` or not renewable is never prolonged,
    /// and ends.
    LeaseEnds,
    /// An ending that follows a loss reports it.
    LossIsReported,
    /// A detached permit's admission or ending gets the first answer again when it is repeated.
    SameAnswer,
    /// A call gets a lock or slots ahead of an earlier waiter only if it leaves room for that one.
    WaiterOrder,
    /// No step that starts after a suspension or a ceiling was confirmed admits against it.
    ControlHolds,
    /// A flood alone costs no holder its lease.
    FloodSparesHolders,
    /// Calls are served again soon after a flood.
    FloodPasses,
    /// Once the faults stop, calls are served and every ticket ends or is loudly expired.
    Progress,
    /// Nothing is held or awaited at the end.
    NothingLeft,
}

/// A guarantee that did not hold.
#[derive(Debug, Clone)]
pub struct Finding {
    /// Which one.
    pub guarantee: Guarantee,
    /// The key and the calls.
    pub detail: String,
}

/// The judgement of one history, or of several together.
#[derive(Debug, Clone, Default)]
pub struct Report {
    /// What nothing excuses.
    pub violations: Vec<Finding>,
    /// What relied on a write from before a fault in which the store is allowed to lose it.
    pub losses: Vec<Finding>,
    /// How often each fault struck.
    pub faults: BTreeMap<String, u64>,
    /// How often each thing happened or was checked, which shows that a pass means something.
    pub counts: BTreeMap<String, u64>,
    lossy_faults: Vec<RangeInclusive<Time>>,
}

impl Report {
    pub(crate) fn new(history: &[Entry]) -> Report {
        let mut report = Report::default();
        for Entry { at, event } in history {
            match event {
                Event::Called { .. } => report.count("calls"),
                Event::Admitted { .. } => report.count("admitted"),
                Event::Denied { reason, .. } => report.count(reason),
                Event::GaveUp { .. } => report.count("without a verdict"),
                Event::Finished { was_lost: true, .. } => report.count("ended after a loss"),
                Event::Flood { .. } => add(&mut report.faults, "flood", 1),
                Event::Requesting { .. } => report.count("requests"),
                Event::Issued { .. } => report.count("tickets"),
                Event::Wrote { is_accepted, .. } if *is_accepted => report.count("writes accepted"),
                Event::Wrote { .. } => report.count("writes fenced off"),
                Event::Fault {
                    name,
                    until,
                    may_lose_writes,
                    ..
                } => {
                    add(&mut report.faults, name, 1);
                    if *may_lose_writes {
                        report.lossy_faults.push(*at..=*until);
                    }
                }
                _ => {}
            }
        }
        report
    }

    /// Adds another history's report to this one.
    pub fn merge(&mut self, other: Report) {
        self.violations.extend(other.violations);
        self.losses.extend(other.losses);
        for (name, count) in other.faults {
            add(&mut self.faults, &name, count);
        }
        for (name, count) in other.counts {
            add(&mut self.counts, &name, count);
        }
    }

    pub(crate) fn count(&mut self, name: &str) {
        add(&mut self.counts, name, 1);
    }

    /// For a guarantee that holds whatever the store loses.
    pub(crate) fn violated(&mut self, guarantee: Guarantee, detail: String) {
        self.violations.push(Finding { guarantee, detail });
    }

    /// For a guarantee that needed the store to keep its writes throughout `span`.
    pub(crate) fn violated_unless_lost(
        &mut self,
        guarantee: Guarantee,
        span: RangeInclusive<Time>,
        detail: String,
    ) {
        let mut faults = self.lossy_faults.iter();
        if faults.any(|fault| fault.start() <= span.end() && span.start() <= fault.end()) {
            self.losses.push(Finding { guarantee, detail });
        } else {
            self.violated(guarantee, detail);
        }
    }
}

fn add(counts: &mut BTreeMap<String, u64>, name: &str, amount: u64) {
    match counts.get_mut(name) {
        Some(count) => *count += amount,
        None => drop(counts.insert(name.to_owned(), amount)),
    }
}

fn listed(counts: &BTreeMap<String, u64>) -> String {
    let each = counts.iter().map(|(name, n)| format!("{name} {n}"));
    each.collect::<Vec<_>>().join(", ")
}

fn summary(findings: &[Finding]) -> String {
    if findings.is_empty() {
        return "0".to_owned();
    }
    let mut counts = BTreeMap::new();
    for finding in findings {
        add(&mut counts, &format!("{:?}", finding.guarantee), 1);
    }
    format!("{} ({})", findings.len(), listed(&counts))
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let faults: u64 = self.faults.values().sum();
        writeln!(f, "faults: {faults} ({})", listed(&self.faults))?;
        writeln!(f, "seen: {}", listed(&self.counts))?;
        writeln!(f, "lost with the store's writes: {}", summary(&self.losses))?;
        write!(f, "violations: {}", summary(&self.violations))?;
        for Finding { guarantee, detail } in self.violations.iter().take(FINDINGS_SHOWN) {
            write!(f, "\n  {guarantee:?}: {detail}")?;
        }
        Ok(())
    }
}
