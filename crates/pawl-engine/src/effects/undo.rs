//! An abort's effects: whatever is in doubt is settled, and then the restorable writes are taken back, newest first.
//!
//! It needs only the journal, so it works without the phase files and after the run's subject has gone.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::Value;

use super::helm::{Attempt, Outcome, Side};
use super::object::{ObjectIntent, undo_in};
use super::{Driver, ObjectWrite, Operation};
use crate::cluster::Address;
use crate::connection::Connection;
use crate::event::Verb;
use crate::helm::Release;
use crate::journal::{Journal, Ledger, Pending, StepPath, Transition, Written};
use crate::retry::RetryPolicy;
use crate::stop::{Reason, Result, Stop};

/// The key of an undo is the key of its write, under this.
const ABORT: &str = "abort";
/// For each write.
const LIMIT: Duration = Duration::from_mins(5);

/// Refuses a journal in which a write to an object cannot be read.
pub(crate) fn verify_journal(ledger: &Ledger) -> Result<()> {
    let journal = ledger.read();
    for (key, pending) in journal.intents.iter().filter(|(_, pending)| pending.target.is_object()) {
        ledger.typed::<ObjectIntent>(key, &pending.intent)?;
    }
    journal.undos().try_for_each(|key| undo_in(ledger, key).map(drop))
}

/// Takes back all that it can. An undo that is refused does not keep the others from being made, and is in the error.
pub(crate) async fn undo_all(driver: Driver<'_>, connection: &Connection) -> Result<()> {
    let ledger = driver.ledger();
    let in_doubt = ledger.read().intents.clone();
    for (key, pending) in in_doubt.iter().rev().filter(|(key, _)| !is_undo(&ledger.read(), key)) {
        settle(driver, connection, key, pending, false).await?;
    }
    let keys: Vec<_> = ledger.read().undos().rev().cloned().collect();
    let (mut refusals, mut stuck_objects) = (Vec::<Stop>::new(), BTreeSet::new());
    for key in keys {
        let (change, secret) = undo_in(ledger, &key)?;
        // An older change to the same object can be taken back only after the newer one.
        if stuck_objects.contains(&change.target.digest()) {
            continue;
        }
        match undo(driver, connection, &key, &change, secret).await {
            Err(stop) if stop.reason == Reason::Failed => {
                stuck_objects.insert(change.target.digest());
                refusals.push(stop.in_step(&key.under(ABORT)));
            }
            other => other?,
        }
    }
    let Some(first) = refusals.first() else { return Ok(()) };
    let cause = format!("the abort could not restore {} of the objects; the others are restored:", refusals.len());
    Err(Stop { step: first.step.clone(), ..Reason::Failed.because(cause) }
        .with(refusals.into_iter().map(|stop| stop.cause).collect()))
}

fn operation<'a>(connection: &'a Connection, key: StepPath, step: &StepPath, sensitive: bool) -> Operation<'a> {
    let retry = RetryPolicy::new(connection, &step.to_string(), LIMIT);
    Operation { key, restorable: false, transient: false, sensitive, retry }
}

/// Settles the writes to objects that a transient step has left in doubt, so that its next round can be computed afresh.
pub(crate) async fn settle_last_round(driver: Driver<'_>, connection: &Connection, step: &StepPath) -> Result<()> {
    let in_doubt = driver.ledger().read().intents.clone();
    for (key, pending) in in_doubt {
        if step.contains(&key) && !key.is_of_a_repair() && pending.target.is_object() && !pending.undecided {
            settle(driver, connection, &key, &pending, true).await?;
        }
    }
    Ok(())
}

/// Finds out what became of an intent. If that cannot be told, it is recorded as doubtful.
async fn settle(
    driver: Driver<'_>,
    connection: &Connection,
    key: &StepPath,
    pending: &Pending,
    transient: bool,
) -> Result<()> {
    let ledger = driver.ledger();
    let step = ledger.read().step_of(key);
    let operation = Operation {
        restorable: pending.restorable,
        transient,
        ..operation(connection, key.clone(), &step, pending.intent.is_secret())
    };
    let settled = match &*pending.target.resource {
        _ if pending.target.is_object() => settle_write(driver, &operation, ledger.typed(key, &pending.intent)?).await,
        Address::HELM => settle_helm(driver, &operation, pending).await,
        // A program's work and a host are out of an abort's sight.
        _ => Ok(()),
    };
    match settled {
        Err(stop) if !matches!(stop.reason, Reason::Failed | Reason::InDoubt) => Err(stop),
        _ if ledger.read().intents.contains_key(key) => ledger.apply(Transition::IntentAbandoned { key: key.clone() }),
        _ => Ok(()),
    }
}

async fn settle_write(driver: Driver<'_>, operation: &Operation<'_>, change: ObjectIntent) -> Result<()> {
    let mut write = ObjectWrite::new(change.target.clone(), operation.retry.clone(), |live| Ok(live.cloned()));
    write.sensitive = operation.sensitive;
    match driver {
        // A patch that is still on its way could land after its undo. Making it first moves the version that it is
        // pinned to.
        Driver::Live(_) if operation.restorable && change.verb() == Verb::Change => {
            driver.make(operation, &mut write).await
        }
        _ => driver.look_into(operation, &mut write).await,
    }
}

/// A revision that pawl's own Helm left pending would lock the release for whoever comes next.
async fn settle_helm(driver: Driver<'_>, operation: &Operation<'_>, pending: &Pending) -> Result<()> {
    let attempt: Attempt = driver.ledger().typed(&operation.key, &pending.intent)?;
    match attempt.outcome(&Release::read_afresh(&pending.target, &operation.retry).await?) {
        Outcome::LeftPending(revision) => Side { driver, helm: operation }.unlock(revision).await,
        Outcome::Deployed => {
            let written = Written::new(pending.target.clone(), pending.object.clone(), Some(Verb::Change));
            driver.ledger().apply(Transition::Made { key: operation.key.clone(), written })
        }
        _ => Ok(()),
    }
}

async fn undo(
    driver: Driver<'_>,
    connection: &Connection,
    key: &StepPath,
    change: &ObjectIntent,
    secret: bool,
) -> Result<()> {
    let (ledger, undo_key, left) = (driver.ledger(), key.under(ABORT), RefCell::new(Vec::new()));
    let is_waived = ledger.read().skips.keys().any(|typed| typed.top() == ABORT && typed.contains(&undo_key));
    if is_waived {
        left.replace(vec![WAIVED.into()]);
    } else {
        let operation = operation(connection, undo_key.clone(), &undo_key, secret);
        let undone = |live: Option<&Value>| {
            left.replace(change.left_by_undo(live));
            Ok(change.undone(live))
        };
        let mut write = ObjectWrite::new(change.target.clone(), operation.retry.clone(), undone);
        (write.status, write.repeatable, write.sensitive) = (change.is_of_status(), true, secret);
        driver.make(&operation, &mut write).await?;
    }
    let fields = connection.reporter.mask(connection.masker().first_few(&left.take()));
    ledger.apply(Transition::UndoChanged { key: key.clone(), undo: None, fields })
}

/// In place of the fields that an undo has left.
const WAIVED: &str = "(skipped)";

fn is_undo(journal: &Journal, key: &StepPath) -> bool {
    let of_write = key.to_string().strip_prefix(&format!("{ABORT}/")).map(StepPath::parse);
    of_write.is_some_and(|write| journal.writes.get(&write).is_some_and(|written| written.restorable))
}

/// What an abort has restored, what it has left and what it cannot undo, with what needs an operator first.
pub(crate) fn remarks(journal: &Journal) -> Vec<String> {
    const MOST: usize = 200;
    let mut writes: Vec<_> = journal.writes.iter().filter(|(key, _)| !is_undo(journal, key)).collect();
    writes.sort_by_key(|(_, written)| written.number);
    let (mut left, mut lasting, mut restored) = (Vec::new(), Vec::new(), Vec::new());
    for (key, written) in writes {
        let about = format!("{} ({})", written.target, journal.step_of(key));
        match (written.restorable, journal.writes.get(&key.under(ABORT)), written.verb) {
            (true, _, _) if written.fields[..] == [WAIVED] => {
                left.push(format!("left the change to {about}, as an operator ordered"))
            }
            (true, Some(undo), _) => {
                if !written.fields.is_empty() {
                    left.push(format!("left what someone else has changed in {about}: {}", written.fields.join(", ")));
                }
                match undo.verb {
                    Some(Verb::Delete) => restored.push(format!("removed {about}")),
                    Some(_) => restored.push(format!("restored {about}")),
                    None if written.fields.is_empty() => {
                        restored.push(format!("found pawl's change already gone from {about}"))
                    }
                    None => {}
                }
            }
            // A later write that stays has taken its place, or this is a preview.
            (true, None, _) => {}
            (false, _, None) if written.doubtful => {
                let (target, step) = (&written.target, journal.step_of(key));
                left.push(match target.resource.as_str() {
                    Address::PROGRAM => format!("cannot undo what {target} may have done ({step})"),
                    _ => format!("cannot undo a write to {target} that may have been stored ({step})"),
                });
            }
            (false, _, None) => {}
            (false, _, Some(Verb::Create)) => lasting.push(format!("cannot undo the creation of {about}")),
            (false, _, Some(Verb::Change)) => lasting.push(format!("cannot undo the change to {about}")),
            (false, _, Some(Verb::Delete)) => lasting.push(format!("cannot undo the deletion of {about}")),
            (false, _, Some(Verb::Run)) => lasting.push(format!("cannot undo running {about}")),
        }
    }
    let mut all = [left, lasting, restored].concat();
    if all.len() > MOST {
        let left_out = all.drain(MOST..).count();
        all.push(format!("and {left_out} more, which the run's history has"));
    }
    all
}
