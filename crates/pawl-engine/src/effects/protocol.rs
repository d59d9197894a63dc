//! The questions that every kind of effect answers, and the answers.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::object::ObjectIntent;
use crate::cluster::Address;
use crate::event::{Tried, Verb};
use crate::journal::Permit;
use crate::stop::{Result, Stop};

/// A change that was computed once. From the moment that it is journalled, only it counts.
pub(crate) trait Intent: Clone + Serialize + DeserializeOwned {
    /// Whether it must be kept out of the ConfigMap whatever the step says.
    fn is_confidential(&self) -> bool;

    /// The change to an object that it is. Only that can be taken back, or can take the place of an earlier one.
    fn as_object_change(&self) -> Option<&ObjectIntent> {
        None
    }
}

pub(crate) trait Effect {
    type Intent: Intent;
    type Observed;
    /// Whether the world shows that it was made. If not, the journal must, before anything else happens.
    const LEAVES_EVIDENCE: bool = true;

    fn target(&self) -> &Address;

    /// What is there now? `in_doubt` is an intent that may have been carried out.
    async fn observe(&mut self, in_doubt: Option<&Self::Intent>) -> Result<Self::Observed>;

    /// What is to be done about that? `None` if nothing.
    async fn intend(&mut self, observed: &Self::Observed) -> Result<Option<Self::Intent>>;

    /// What next? Pure. `in_doubt` says that an earlier send was not definitely refused.
    fn decide(&self, intent: &Self::Intent, observed: &Self::Observed, in_doubt: bool) -> Decision<Self::Intent>;

    /// Whatever must happen between the decision and the checkpoint. It gives the intent to journal.
    async fn prepare(&mut self, intent: Self::Intent, _: &Self::Observed) -> Result<Answer<Self::Intent>> {
        Ok(Ok(Some(intent)))
    }

    /// Makes the change, and gives it as it was stored.
    async fn send(
        &mut self,
        permit: Permit,
        intent: &Self::Intent,
        observed: &Self::Observed,
    ) -> Result<Answer<Self::Intent>>;

    /// What would change? It changes nothing but the plan's overlay.
    async fn preview(&mut self, intent: Self::Intent, observed: &Self::Observed) -> Result<Vec<Planned>>;

    /// What has changed, for the log and the history.
    fn describe(&self, intent: &Self::Intent, observed: &Self::Observed) -> Description;
}

#[derive(Debug, PartialEq)]
pub(crate) enum Decision<I> {
    /// The world is as the change leaves it. With the change as it was stored.
    Done(I),
    /// The world is as the change found it.
    Send,
    /// Someone else has changed it, and computing afresh repeats nothing.
    Replan,
    /// Someone else is at work on it.
    Wait(String),
    /// It may or may not have been made, and only an operator can tell.
    Doubt(Stop),
}

/// `None` if the change turned out to change nothing.
pub(crate) type Answer<I> = std::result::Result<Option<I>, Failure>;

pub(crate) struct Failure {
    pub(crate) fate: Fate,
    pub(crate) next: Next,
}

/// What became of a change that did not go well.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fate {
    /// This attempt changed nothing.
    Refused,
    /// Neither this attempt nor an earlier one stands.
    Void,
    /// It may have been made. Observing will tell.
    Unknown,
    /// Some of it was made, and an operator must say whether to try again.
    Partial,
    /// It is over, and is not tried again.
    Spent,
}

pub(crate) enum Next {
    /// The target has changed since it was observed. Look again at once.
    Conflict(String),
    Retry {
        trouble: String,
        at_least: Duration,
    },
    Stop(Stop),
}

impl Failure {
    pub(super) fn stop(fate: Fate, stop: Stop) -> Self {
        Self { fate, next: Next::Stop(stop) }
    }
}

pub(crate) struct Description {
    pub(crate) verb: Verb,
    pub(crate) fields: Vec<String>,
    pub(crate) diff: String,
}

/// One line of a plan.
pub(crate) struct Planned {
    pub(crate) verb: Verb,
    pub(crate) object: String,
    pub(crate) diff: String,
    pub(crate) tried: Tried,
    /// It replaces the pods of a workload.
    pub(crate) restarts: bool,
}
