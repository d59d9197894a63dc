//! The swap of the host's OS image. [`Swap`] is the protocol; it is safe to begin again at any point.
//!
//! One that failed after elemental had run is not tried again by the same process, unless an operator says so: each
//! attempt rewrites gigabytes, and has a moment in which the node would not boot.

use std::cell::RefCell;

use pawl_host::{Standing, Swap};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use super::planned;
use crate::cluster::Address;
use crate::effects::protocol::{Answer, Decision, Description, Effect, Failure, Fate, Intent, Planned};
use crate::event::{Event, Verb};
use crate::journal::Permit;
use crate::retry::RetryPolicy;
use crate::sources::on_the_host;
use crate::stop::{Reason, Result, Stop};

thread_local! {
    /// Why this process's last swap failed, if elemental had run in it.
    static COSTLY_FAILURE: RefCell<Option<Stop>> = const { RefCell::new(None) };
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Attempt {
    /// The system that the host ran.
    from: String,
}

impl Intent for Attempt {
    fn is_confidential(&self) -> bool {
        false
    }
}

pub(crate) struct OsSwap<'a> {
    pub(crate) swap: Swap,
    pub(crate) target: Address,
    pub(crate) retry: RetryPolicy<'a>,
}

impl Effect for OsSwap<'_> {
    type Intent = Attempt;
    type Observed = Standing;

    fn target(&self) -> &Address {
        &self.target
    }

    async fn observe(&mut self, _: Option<&Attempt>) -> Result<Standing> {
        self.swap.standing().map_err(on_the_host)
    }

    async fn intend(&mut self, standing: &Standing) -> Result<Option<Attempt>> {
        let Standing::Due(running) = standing else { return Ok(None) };
        Ok(Some(Attempt { from: running.clone() }))
    }

    fn decide(&self, attempt: &Attempt, standing: &Standing, in_doubt: bool) -> Decision<Attempt> {
        match (standing, COSTLY_FAILURE.with_borrow(Clone::clone)) {
            (Standing::Upgraded, _) => Decision::Done(attempt.clone()),
            (Standing::Due(_), Some(stop)) if in_doubt => Decision::Doubt(stop),
            (Standing::Due(_), _) => Decision::Send,
        }
    }

    async fn send(&mut self, _: Permit, attempt: &Attempt, _: &Standing) -> Result<Answer<Attempt>> {
        let RetryPolicy { connection, step, .. } = &self.retry;
        COSTLY_FAILURE.set(None);
        let (swap, (say, mut said)) = (self.swap.clone(), mpsc::unbounded_channel());
        let work = connection.programs.uninterrupted(move || swap.perform(&|line| _ = say.send(line)));
        let relay = async {
            while let Some(line) = said.recv().await {
                connection.reporter.emit(Event::Output { step: step.clone(), line });
            }
        };
        Ok(match tokio::join!(work, relay).0 {
            Ok(()) => Ok(Some(attempt.clone())),
            Err(failure) if failure.is_costly => {
                let stop = Reason::InDoubt.because(format!("{:#}", failure.cause));
                COSTLY_FAILURE.set(Some(stop.clone()));
                Err(Failure::stop(Fate::Partial, stop))
            }
            Err(failure) => Err(Failure::stop(Fate::Void, on_the_host(failure.cause))),
        })
    }

    async fn preview(&mut self, attempt: Attempt, standing: &Standing) -> Result<Vec<Planned>> {
        Ok(planned(&self.target, self.describe(&attempt, standing)))
    }

    fn describe(&self, attempt: &Attempt, _: &Standing) -> Description {
        Description {
            verb: Verb::Change,
            fields: Vec::new(),
            diff: format!("-{}\n+{}\n", attempt.from, self.swap.system),
        }
    }
}
