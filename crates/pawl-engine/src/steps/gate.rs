//! The gate at the end of preflight, where the checks that block meet, so that all of them are reported.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::Instant;

use crate::event::{Diagnosis, Finding};
use crate::journal::StepPath;
use crate::sources::Sources;
use crate::stop::{Reason, Result, Stop};
use crate::view::{Pace, TICK, View};

/// A check with findings that block.
pub(super) struct Blocked {
    pub(super) path: StepPath,
    pub(super) findings: Vec<Finding>,
    /// The objects that they name, each of which an operator may accept.
    pub(super) objects: Vec<String>,
    /// The shortest of their graces.
    pub(super) grace: Duration,
}

#[derive(Default)]
pub(super) struct Gate {
    /// Those of `blocked`, in the order in which what lies inside a path comes directly after it.
    paths: RefCell<BTreeSet<StepPath>>,
    is_closed: Cell<bool>,
    is_rejudging: Cell<bool>,
    blocked: RefCell<Vec<Blocked>>,
    /// In a preview: the checks that might block and could not be judged, each with the reason.
    unjudged: RefCell<Vec<(StepPath, String)>>,
}

impl Gate {
    /// Whether preflight is still going on.
    pub(super) fn is_gathering(&self) -> bool {
        !self.is_closed.get()
    }

    /// Whether the checks that run now have been reported as blocking before.
    pub(super) fn is_rejudging(&self) -> bool {
        self.is_gathering() && self.is_rejudging.get()
    }

    pub(super) fn add(&self, check: Blocked) {
        let blocked = &mut *self.blocked.borrow_mut();
        if !self.paths.borrow_mut().insert(check.path.clone()) {
            blocked.retain(|earlier| earlier.path != check.path);
        }
        blocked.push(check);
    }

    pub(super) fn add_unjudged(&self, path: StepPath, reason: &str) {
        self.unjudged.borrow_mut().push((path, reason.into()));
    }

    /// What keeps a preview from saying that a run would get through.
    pub(super) fn doubt(&self) -> Option<Stop> {
        let unjudged = self.unjudged.borrow();
        let lines: Vec<_> = unjudged.iter().map(|(path, reason)| format!("{path}: {reason}")).collect();
        let cause = "nothing blocks that could be judged, but these could not be, and might block a run:";
        (!lines.is_empty()).then(|| Reason::Unjudged.because(cause).with(lines))
    }

    pub(super) fn blocks_within(&self, path: &StepPath) -> bool {
        self.paths.borrow().range(path..).next().is_some_and(|blocked| path.contains(blocked))
    }

    /// Gives the checks that block, which are about to be judged again.
    pub(super) fn begin_again(&self) -> Vec<Blocked> {
        self.is_rejudging.set(true);
        self.paths.take();
        self.blocked.take()
    }

    pub(super) fn close(&self) {
        self.is_closed.set(true);
    }

    pub(super) fn refusal(&self, sources: &Sources) -> Option<Stop> {
        let blocked = self.blocked.borrow();
        (!blocked.is_empty()).then(|| refuse(&blocked, sources))
    }
}

fn lines(blocked: &[Blocked]) -> Vec<String> {
    let of_check = |check: &Blocked| {
        Finding::lines(&check.findings).iter().map(|line| format!("{}: {line}", check.path)).collect::<Vec<_>>()
    };
    blocked.iter().flat_map(of_check).collect()
}

/// The stop for some checks that block, of which there is at least one.
fn refuse(blocked: &[Blocked], sources: &Sources) -> Stop {
    blocked.iter().for_each(|check| sources.ledger.offer(check.path.to_string(), &check.objects));
    let names = blocked.iter().map(|check| check.path.to_string()).collect::<Vec<_>>().join(", ");
    let stop = match sources.ledger.read().committed {
        true => Reason::Failed.because(format!("blocked by {names}")),
        false => Reason::Refused.because(format!("blocked by {names}; nothing was changed")),
    };
    stop.in_step(&blocked[0].path).with(lines(blocked))
}

/// The time that blocking findings get to clear by themselves.
pub(super) struct Grace {
    started: Instant,
    pace: Pace,
}

impl Grace {
    pub(super) fn new() -> Self {
        Self { started: Instant::now(), pace: Pace::new() }
    }

    /// Ends when it is time to judge these checks again, and refuses if the grace of one of them is over.
    pub(super) async fn spend(
        &mut self,
        blocked: &[Blocked],
        sources: &Sources<'_>,
        view: &mut View<'_>,
    ) -> Result<()> {
        let Some(grace) = blocked.iter().map(|check| check.grace).min() else { return Ok(()) };
        let deadline = self.started + sources.connection.capped(grace);
        if Instant::now() >= deadline {
            return Err(refuse(blocked, sources));
        }
        let (step, clause) = (blocked[0].path.to_string(), "checks".into());
        sources.connection.reporter.explain(Diagnosis {
            step,
            clause,
            observed: lines(blocked),
            acceptable: blocked[0].objects.clone(),
            ..Diagnosis::default()
        });
        // A finding may depend on `$now`.
        self.pace.next(view, deadline.min(Instant::now() + TICK)).await;
        Ok(())
    }
}
