//! The journal in memory. What is noted here is stored with the next checkpoint or renewal.
//!
//! That is early enough: nothing is sent to the cluster without a checkpoint, so whatever a kill takes from the
//! ledger has had no effect yet, or is an intent that is still in the stored journal.

use std::cell::{Ref, RefCell, RefMut};
use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::format::{Pending, Stored, Written};
use super::{Journal, Order, State, StepState, belongs_to};
use crate::cluster::Address;
use crate::stop::Result;
use crate::write::{Intent, Write};
use crate::{Reason, Verb};

/// A value longer than this goes to the Secret, compressed, so that the ConfigMap stays small.
const LARGE: usize = 4 << 10;

#[derive(Default)]
pub(crate) struct Ledger {
    journal: RefCell<Journal>,
    /// The values behind [`Stored::Secret`] and [`Stored::Large`].
    pub(super) sealed: RefCell<BTreeMap<String, Value>>,
}

impl Ledger {
    pub(crate) fn read(&self) -> Ref<'_, Journal> {
        self.journal.borrow()
    }

    pub(crate) fn edit(&self) -> RefMut<'_, Journal> {
        self.journal.borrow_mut()
    }

    fn store(&self, value: Value, secret: bool) -> Stored {
        if !secret && value.to_string().len() <= LARGE {
            return Stored::Plain(value);
        }
        if secret { Stored::Secret(self.seal(value)) } else { Stored::Large(self.seal(value)) }
    }

    /// A key is never used for another value, so a stalled process that writes to the Secret overwrites nothing.
    fn seal(&self, value: Value) -> String {
        let key = format!("{:016x}", fastrand::u64(..));
        self.sealed.borrow_mut().insert(key.clone(), value);
        key
    }

    fn value(&self, stored: &Stored) -> Value {
        match stored {
            Stored::Plain(value) => value.clone(),
            Stored::Secret(key) | Stored::Large(key) => self.sealed.borrow().get(key).cloned().unwrap_or_default(),
        }
    }

    fn typed<T: DeserializeOwned>(&self, key: &str, stored: &Stored) -> Result<T> {
        let damaged =
            |_| Reason::Unfit.because(format!("the journal's record of {key} is damaged, or of another kind of step"));
        serde_json::from_value(self.value(stored)).map_err(damaged)
    }

    pub(crate) fn capture(&self, name: &str, value: Value, secret: bool) {
        let stored = self.store(value, secret);
        self.edit().captured.insert(name.into(), stored);
    }

    /// Keeps a value out of the ConfigMap, without masking it everywhere.
    pub(crate) fn capture_aside(&self, name: &str, value: Value) {
        self.edit().captured.insert(name.into(), Stored::Large(self.seal(value)));
    }

    /// A captured value, and whether it is secret.
    pub(crate) fn captured(&self, name: &str) -> Option<(Value, bool)> {
        self.read().captured.get(name).map(|stored| (self.value(stored), matches!(stored, Stored::Secret(_))))
    }

    pub(crate) fn intent<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        self.read().intents.get(key).map(|pending| self.typed(key, &pending.intent)).transpose()
    }

    pub(super) fn note_intent(&self, key: &str, target: &Address, intent: Value, secret: bool, restorable: bool) {
        if self.read().intents.get(key).is_none_or(|pending| self.value(&pending.intent) != intent) {
            let pending =
                Pending { target: target.clone(), intent: self.store(intent, secret), restorable, undecided: false };
            self.edit().intents.insert(key.into(), pending);
        }
        self.edit().committed = true;
    }

    pub(crate) fn forget_intent(&self, key: &str) {
        self.edit().intents.shift_remove(key);
    }

    pub(crate) fn leave_to_operator(&self, key: &str) {
        self.edit().intents.entry(key.into()).and_modify(|pending| pending.undecided = true);
    }

    /// Whether the write with this key holds something secret.
    pub(crate) fn is_secret(&self, key: &str) -> bool {
        let journal = self.read();
        let stored =
            journal.intents.get(key).map(|pending| &pending.intent).or_else(|| journal.writes.get(key)?.undo.as_ref());
        matches!(stored, Some(Stored::Secret(_)))
    }

    pub(crate) fn is_written(&self, key: &str) -> bool {
        self.read().writes.contains_key(key)
    }

    /// Whether the step has changed anything, or may have.
    pub(crate) fn has_begun_writing(&self, step: &str) -> bool {
        let journal = self.read();
        journal.intents.keys().chain(journal.writes.keys()).any(|key| belongs_to(key, step))
    }

    pub(crate) fn finish(&self, key: &str, target: &Address, verb: Option<Verb>) {
        self.forget_intent(key);
        let written = Written { target: target.clone(), verb, undo: None, fields: Vec::new(), restorable: false };
        self.edit().writes.insert(key.into(), written);
    }

    pub(crate) fn finish_write(&self, write: &Write, made: Option<&Intent>) {
        let secret = self.is_secret(&write.key) || write.sensitive || made.is_some_and(Intent::is_confidential);
        // A later write that can itself be undone, and the undoing of one, lead back to the earlier one.
        let leads_back = write.restorable || self.read().state == State::Aborting;
        made.into_iter().filter(|_| !leads_back).for_each(|intent| self.supersede(intent));
        self.finish(&write.key, &write.target, made.map(Intent::verb));
        if let Some(intent) = made.filter(|intent| write.restorable && intent.verb() != Verb::Delete) {
            let undo = Some(self.store(json!(intent), secret));
            let written = &mut self.edit().writes[&write.key];
            (written.undo, written.fields, written.restorable) = (undo, intent.fields(), true);
        }
    }

    /// Takes what a later write has changed again out of what an abort would restore: a chart that was paused and
    /// then deployed is no longer held.
    fn supersede(&self, later: &Intent) {
        let mut journal = self.edit();
        for (key, written) in journal.writes.iter_mut().filter(|(_, written)| written.target == later.target) {
            let Some((stored, Ok(mut undo))) = written.undo.as_ref().map(|s| (s, self.typed::<Intent>(key, s))) else {
                continue;
            };
            let (secret, count) = (matches!(stored, Stored::Secret(_)), undo.changes.len());
            undo.changes
                .retain(|old| later.verb() != Verb::Delete && later.changes.iter().all(|new| new.path != old.path));
            if undo.changes.len() < count {
                written.fields = undo.fields();
                written.undo = (!undo.changes.is_empty()).then(|| self.store(json!(undo), secret));
            }
        }
    }

    /// Refuses a journal in which a write to an object cannot be read.
    pub(super) fn verify(&self) -> Result<()> {
        for (key, pending) in self.read().intents.iter().filter(|(_, pending)| pending.target.is_object()) {
            self.typed::<Intent>(key, &pending.intent)?;
        }
        self.undos().map(drop)
    }

    /// The restorable writes that still stand, newest first.
    pub(crate) fn undos(&self) -> Result<Vec<(String, Intent)>> {
        let journal = self.read();
        let standing = journal.writes.iter().rev().filter_map(|(key, written)| Some((key, written.undo.as_ref()?)));
        standing.map(|(key, stored)| Ok((key.clone(), self.typed(key, stored)?))).collect()
    }

    /// Until the first intent nothing depends on what the steps found, so they all run again.
    pub(crate) fn rewind_unless_committed(&self) {
        let journal = &mut *self.edit();
        if !journal.committed {
            (journal.steps, journal.captured, journal.writes, journal.warnings) = Default::default();
        }
    }

    pub(crate) fn step_state(&self, key: &str) -> StepState {
        self.read().steps.get(key).map_or(StepState::Pending, |record| record.state)
    }

    pub(crate) fn warn(&self, warning: String) {
        let warnings = &mut self.edit().warnings;
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    /// Takes in the orders that are new, and tells whether one of them concerns what is running.
    pub(crate) fn obey(&self, orders: &[Order]) -> bool {
        let journal = &mut *self.edit();
        let mut urgent = false;
        for order in orders.iter().skip(journal.obeyed) {
            let (Order::Retry { step } | Order::Skip { step, .. }) = order else {
                journal.state = if journal.state == State::Unfinished { State::Aborting } else { journal.state };
                urgent = true;
                continue;
            };
            let concerns = |key: &str| belongs_to(key, step);
            for (_, record) in
                journal.steps.iter_mut().filter(|(key, r)| concerns(key) && r.state == StepState::Running)
            {
                record.digest = None;
                urgent = true;
            }
            urgent |= journal.failure.is_some() || !journal.committed;
            match order {
                Order::Skip { reason, .. } => drop(journal.skips.insert(step.clone(), reason.clone())),
                _ => journal.intents.retain(|key, pending| !(concerns(key) && pending.undecided)),
            }
        }
        journal.obeyed = orders.len();
        urgent
    }
}
