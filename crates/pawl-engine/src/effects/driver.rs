//! The protocol: a change is computed once, never compounded, and never replayed out of order.
//!
//! # Flow
//!
//! Observe the world, and compute an intent unless the journal has one. Then:
//!
//! - if the world is as the intent leaves it, the effect is done;
//! - if it is as the intent found it, checkpoint the intent, then send it in a way that fails if the world has moved;
//! - otherwise compute afresh if no send can have landed, and stop for an operator if one may have.
//!
//! # Why a stalled process is harmless
//!
//! Each send follows an observation and then a checkpoint, which is a compare-and-swap on the journal. A process that
//! has lost the journal fails its checkpoint, so the only request that it can still send is pinned to a version from
//! before the takeover. Its successor settles the same intent first, which moves the version on. A program cannot be
//! pinned, and is fenced by its lease instead.
//!
//! # Caveats
//!
//! A create cannot be pinned, so a late one can bring back a temporary object: pipelines sweep those at the end.
//! If someone restores the before values while a send is in doubt, the write is made again.

use std::cell::RefCell;
use std::time::Duration;

use serde_json::json;

use super::object::{ObjectIntent, undo_in};
use super::protocol::{Answer, Decision, Description, Effect, Failure, Fate, Intent, Next, Planned};
use crate::event::{Event, Tried, Verb};
use crate::journal::{Happening, Holder, Ledger, State, StepPath, Transition, Written};
use crate::retry::RetryPolicy;
use crate::stop::{Reason, Result};

/// A controller that updates a status is no trouble: there is nothing to wait for, unless it keeps happening.
const QUIET_CONFLICTS: u32 = 3;

/// One effect, as the journal knows it.
#[derive(Clone)]
pub(crate) struct Operation<'a> {
    pub(crate) key: StepPath,
    pub(crate) restorable: bool,
    /// Its step runs again on each resume.
    pub(crate) transient: bool,
    /// Its step has read something secret.
    pub(crate) sensitive: bool,
    pub(crate) retry: RetryPolicy<'a>,
}

/// Carries effects out, or shows what they would do.
#[derive(Clone, Copy)]
pub(crate) enum Driver<'a> {
    Live(&'a Holder<'a>),
    Preview(&'a Plan<'a>),
}

/// What a preview has found so far.
pub(crate) struct Plan<'a> {
    ledger: &'a Ledger<'a>,
    /// The writes that the server refused as a dry run.
    refused: RefCell<Vec<String>>,
}

impl<'a> Plan<'a> {
    pub(crate) fn new(ledger: &'a Ledger<'a>) -> Self {
        Self { ledger, refused: RefCell::default() }
    }

    /// Fails if the server has refused any write.
    pub(crate) fn verdict(&self) -> Result<()> {
        match self.refused.take() {
            refused if refused.is_empty() => Ok(()),
            refused => Err(Reason::Failed.because("the cluster would refuse these writes:").with(refused)),
        }
    }
}

impl<'a> Driver<'a> {
    pub(crate) fn ledger(self) -> &'a Ledger<'a> {
        match self {
            Self::Live(holder) => holder.ledger,
            Self::Preview(plan) => plan.ledger,
        }
    }

    /// Makes an effect, unless the journal shows that it has been made.
    pub(crate) async fn make(self, operation: &Operation<'_>, effect: &mut impl Effect) -> Result<()> {
        match self {
            _ if self.ledger().read().is_made(&operation.key) => Ok(()),
            Self::Live(holder) => carry_out(holder, operation, effect).await,
            Self::Preview(plan) => preview(plan, operation, effect).await,
        }
    }

    /// Whether an intent in doubt has yet to be sent, since the world is still as it found it.
    pub(crate) async fn is_unsent<E: Effect>(self, operation: &Operation<'_>, effect: &mut E) -> Result<bool> {
        let Some(intent) = self.ledger().intent::<E::Intent>(&operation.key)? else { return Ok(false) };
        let observed = effect.observe(Some(&intent)).await?;
        Ok(matches!(effect.decide(&intent, &observed, true), Decision::Send))
    }

    /// Finds out whether an intent in doubt was carried out, and sends nothing. If it was, it is recorded as made.
    pub(super) async fn look_into<E: Effect>(self, operation: &Operation<'_>, effect: &mut E) -> Result<()> {
        let Some(intent) = self.ledger().intent::<E::Intent>(&operation.key)? else { return Ok(()) };
        let observed = effect.observe(Some(&intent)).await?;
        if let Decision::Done(made) = effect.decide(&intent, &observed, true) {
            record(self.ledger(), operation, effect, Some((&made, &observed)), true)?;
        }
        Ok(())
    }
}

async fn carry_out<E: Effect>(holder: &Holder<'_>, operation: &Operation<'_>, effect: &mut E) -> Result<()> {
    let (ledger, key) = (holder.ledger, &operation.key);
    let mut pending: Option<E::Intent> = ledger.intent(key)?;
    let mut in_doubt = pending.is_some();
    let (mut retries, mut conflicts) = (operation.retry.begin(effect.target()), 0);
    loop {
        let observed = effect.observe(pending.as_ref().filter(|_| in_doubt)).await?;
        if pending.is_none() {
            pending = effect.intend(&observed).await?;
        }
        let Some(intent) = &mut pending else { return record(ledger, operation, effect, None, false) };
        let Failure { fate, next } = match effect.decide(intent, &observed, in_doubt) {
            Decision::Done(made) => return record(ledger, operation, effect, Some((&made, &observed)), true),
            Decision::Doubt(stop) => Failure::stop(Fate::Partial, stop),
            Decision::Wait(trouble) => {
                // What the other leaves behind is what a change that was never sent must build on.
                pending.take_if(|_| !in_doubt);
                retries.pause(&trouble, Duration::from_secs(1)).await?;
                continue;
            }
            Decision::Replan => {
                (pending, in_doubt) = (None, false);
                ledger.apply(Transition::IntentDropped { key: key.clone() })?;
                continue;
            }
            Decision::Send => match attempt(holder, operation, effect, intent, &observed).await? {
                Ok(made) => {
                    record(ledger, operation, effect, made.as_ref().map(|made| (made, &observed)), false)?;
                    return if E::LEAVES_EVIDENCE { Ok(()) } else { holder.checkpoint().await };
                }
                Err(failure) => failure,
            },
        };
        match fate {
            Fate::Refused if in_doubt => {}
            Fate::Refused | Fate::Void => {
                in_doubt = false;
                ledger.apply(Transition::IntentDropped { key: key.clone() })?;
            }
            Fate::Unknown => in_doubt = true,
            Fate::Partial if !ledger.read().intents.contains_key(key) => {}
            Fate::Partial => ledger.apply(Transition::IntentLeftToOperator { key: key.clone() })?,
            Fate::Spent => record(ledger, operation, effect, Some((intent, &observed)), false)?,
        }
        match next {
            Next::Stop(stop) => return Err(stop),
            Next::Conflict(_) if conflicts < QUIET_CONFLICTS => conflicts += 1,
            Next::Conflict(trouble) => retries.pause(&trouble, Duration::ZERO).await?,
            Next::Retry { trouble, at_least } => retries.pause(&trouble, at_least).await?,
        }
    }
}

/// Prepares, checkpoints and sends. `intent` becomes the one that was journalled.
async fn attempt<E: Effect>(
    holder: &Holder<'_>,
    operation: &Operation<'_>,
    effect: &mut E,
    intent: &mut E::Intent,
    observed: &E::Observed,
) -> Result<Answer<E::Intent>> {
    *intent = match effect.prepare(intent.clone(), observed).await? {
        Ok(Some(prepared)) => prepared,
        other => return Ok(other),
    };
    let (secret, restorable) = (operation.sensitive || intent.is_confidential(), undo_of(operation, intent).is_some());
    holder.ledger.intend(&operation.key, effect.target(), json!(intent), secret, restorable)?;
    effect.send(holder.permit().await?, intent, observed).await
}

/// What an abort would need in order to take the change back, if it is to.
fn undo_of<'i>(operation: &Operation, intent: &'i impl Intent) -> Option<&'i ObjectIntent> {
    intent.as_object_change().filter(|change| operation.restorable && change.verb() != Verb::Delete)
}

/// Notes that the effect is over. With `found`, it was not sent just now.
fn record<E: Effect>(
    ledger: &Ledger,
    operation: &Operation,
    effect: &E,
    made: Option<(&E::Intent, &E::Observed)>,
    found: bool,
) -> Result<()> {
    let (reporter, key, target) = (&operation.retry.connection.reporter, operation.key.clone(), effect.target());
    let (step, object) = (operation.retry.step.clone(), target.to_string());
    let mut written = Written::new(reporter.mask(target.clone()), target.digest(), None);
    let change = made.and_then(|(intent, _)| intent.as_object_change());
    if operation.transient && target.is_object() {
        written.transient_paths = Some(change.map(ObjectIntent::path_digests).unwrap_or_default());
    } else if let Some(change) = change {
        let paths = (change.verb() == Verb::Change).then(|| change.path_digests());
        ledger.apply(Transition::Overwritten { object: target.digest(), paths })?;
    }
    let Some((intent, observed)) = made else {
        reporter.emit(Event::Unchanged { step, object });
        return ledger.apply(Transition::Made { key, written });
    };
    let Description { verb, fields, diff } = effect.describe(intent, observed);
    let journalled = ledger.read().intents.get(&key).cloned();
    written.verb = Some(verb);
    if let Some(undo) = undo_of(operation, intent) {
        let secret = operation.sensitive
            || intent.is_confidential()
            || journalled.as_ref().is_some_and(|it| it.intent.is_secret());
        // Unless the server has surprised the dry run, the vault has this very value already.
        let same = journalled.as_ref().map(|it| it.intent.clone()).filter(|stored| ledger.value(stored) == json!(undo));
        let stored = same.map_or_else(|| ledger.store(&format!("the undo of {target}"), json!(undo), secret), Ok)?;
        (written.restorable, written.secret, written.undo) = (true, stored.is_secret(), Some(stored));
        written.fields = reporter.mask(reporter.masker.first_few(&fields));
    } else if let Some(change) = intent.as_object_change() {
        supersede(ledger, operation, change)?;
    }
    ledger.apply(Transition::Made { key, written })?;
    let sent = journalled.and_then(|pending| pending.since).filter(|_| found);
    ledger.note(Happening::Changed { step: step.clone(), verb, object: object.clone(), diff, found, sent });
    reporter.emit(Event::Changed { step, verb, object, fields, found });
    Ok(())
}

/// Takes what a write that stays has changed again out of what an abort would restore: a chart that was paused and then
/// deployed is no longer held. An abort's own writes lead back to the earlier ones, and supersede nothing.
fn supersede(ledger: &Ledger, operation: &Operation, later: &ObjectIntent) -> Result<()> {
    if ledger.read().state == State::Aborting {
        return Ok(());
    }
    let (reporter, keys) = (&operation.retry.connection.reporter, ledger.read().undos_of(&later.target));
    for key in keys {
        let (earlier, secret) = undo_in(ledger, &key)?;
        let Some(rest) = earlier.without(later) else { continue };
        let fields = reporter.mask(reporter.masker.first_few(&rest.fields()));
        let undo = (!rest.changes.is_empty()).then(|| ledger.store("an undo", json!(rest), secret)).transpose()?;
        ledger.apply(Transition::UndoChanged { key, undo, fields })?;
    }
    Ok(())
}

async fn preview<E: Effect>(plan: &Plan<'_>, operation: &Operation<'_>, effect: &mut E) -> Result<()> {
    let (reporter, step) = (&operation.retry.connection.reporter, &operation.retry.step);
    let pending: Option<E::Intent> = plan.ledger.intent(&operation.key)?;
    let observed = effect.observe(pending.as_ref()).await?;
    // A write that is in flight is never computed again, in a plan as in a run.
    let (intent, doubt) = match pending.as_ref().map(|intent| effect.decide(intent, &observed, true)) {
        None | Some(Decision::Replan) => (effect.intend(&observed).await?, None),
        Some(Decision::Done(_)) => (None, None),
        Some(Decision::Send | Decision::Wait(_)) => (pending, None),
        Some(Decision::Doubt(stop)) => (pending, Some(stop)),
    };
    plan.ledger.apply(Transition::IntentDropped { key: operation.key.clone() })?;
    if let Some(stop) = doubt {
        let message = format!("a run would stop here for an operator: {}", stop.cause);
        reporter.emit(Event::Warning { step: step.clone(), message });
    }
    let has_undo = intent.as_ref().is_some_and(|intent| undo_of(operation, intent).is_some());
    let is_workload = effect.target().is_workload();
    let mut lines = Vec::new();
    if let Some(intent) = intent {
        // What a run could not journal, it would refuse.
        plan.ledger.store(&format!("the change to {}", effect.target()), json!(intent), false)?;
        plan.ledger.compact();
        lines = effect.preview(intent, &observed).await?;
    }
    if lines.is_empty() {
        reporter.emit(Event::Unchanged { step: step.clone(), object: effect.target().to_string() });
    }
    for Planned { verb, object, diff, tried, restarts } in lines {
        if let Tried::Refused(why) = &tried {
            plan.refused.borrow_mut().push(reporter.masker.text(&format!("{step}: {object}: {why}")));
        }
        // An abort can delete a Job, but not what that has done.
        let undoable = has_undo && verb != Verb::Run && !(is_workload && verb == Verb::Create);
        reporter.emit(Event::Planned { step: step.clone(), verb, object, diff, tried, undoable, restarts });
    }
    Ok(())
}
