//! The only way in which a journal changes: one pure function, which rejects illegal moves.

mod legality;
mod transient;

use indexmap::IndexMap;
use jiff::Timestamp;
use serde_json::Value;

use super::format::{ArchivePart, Held, HolderRecord, Items, Repaired, StepRecord};
use super::{Basis, Instruction, Journal, Order, Outline, Pending, State, StepPath, StepState, Stored, Written};
use crate::cluster::Address;
use crate::event::{Diagnosis, Versions};
use crate::secret::Masked;
use crate::stop::Stop;

/// The checkpoint keeps this many of each. The history has them all.
const MOST_HELD: usize = 20;
const MOST_WARNINGS: usize = 100;
const MOST_REPAIRS: usize = 100;

#[derive(Debug)]
pub(crate) enum Transition {
    /// `None` lets go.
    HeldBy(Option<HolderRecord>),
    Renewed {
        at: Timestamp,
        diagnosis: Option<Masked<Diagnosis>>,
    },
    VaultBound {
        uid: Option<String>,
    },
    /// The vault's keys for all lists of them.
    SecretsUsed(Vec<String>),
    Outlined(Outline),
    InputsNoted(IndexMap<String, Stored>),
    /// Until the first intent nothing depends on what the steps found, so they all run again.
    Rewound,

    StepBegan {
        path: StepPath,
        id: String,
        digest: Option<String>,
        basis: Option<Basis>,
    },
    /// The step stays unfinished. Unless it has written, its definition may change before the next attempt.
    StepStopped {
        path: StepPath,
        seconds: f64,
    },
    StepEnded {
        path: StepPath,
        id: String,
        state: StepState,
        seconds: f64,
        note: Option<Masked<String>>,
    },
    /// The step that has just ended is a check, or holds some.
    ChecksPassed {
        path: StepPath,
    },
    /// A later step names it under `recheck`.
    StepReopened {
        path: StepPath,
    },
    /// A transient step is about to run, whatever became of it before.
    StepForgotten {
        path: StepPath,
    },
    ItemsListed {
        path: StepPath,
        items: Items,
    },
    Captured {
        name: StepPath,
        value: Stored,
    },
    /// The group has ended, and none of its steps will need them again.
    CapturesDropped {
        group: StepPath,
    },
    RepairBegan {
        key: StepPath,
        step: StepPath,
        run: Vec<String>,
    },
    RepairEnded {
        key: StepPath,
    },

    Intended {
        key: StepPath,
        pending: Pending,
    },
    /// It is known not to have been stored, or may be computed afresh.
    IntentDropped {
        key: StepPath,
    },
    IntentLeftToOperator {
        key: StepPath,
    },
    /// Nobody will find out what became of it.
    IntentAbandoned {
        key: StepPath,
    },
    Made {
        key: StepPath,
        written: Written,
    },
    /// A step that is not transient has set these paths of an object. `None` if it has created or deleted it.
    Overwritten {
        object: String,
        paths: Option<Vec<String>>,
    },
    /// Less of a write is left to take back, or nothing.
    UndoChanged {
        key: StepPath,
        undo: Option<Stored>,
        fields: Masked<Vec<String>>,
    },

    /// `stored` is false for an order from the command line of `pawl run`, which is not among the stored ones.
    Ordered {
        order: Masked<Order>,
        reason: Masked<String>,
        stored: bool,
    },
    /// The standing order at this place, which left an item open, has passed this gate.
    ApprovalUsed {
        order: usize,
        gate: StepPath,
    },
    /// The run starts over, and is no longer the one that was approved.
    ApprovalsVoided,
    PauseAsked {
        phase: String,
    },
    Warned(Masked<String>),
    /// `None` when the run goes on again.
    Stopped(Option<Masked<Stop>>),
    Finished {
        versions: Masked<IndexMap<String, Versions>>,
    },
    Aborted {
        remarks: Masked<Vec<String>>,
    },

    /// The part is in the vault under this key, or will be before the next checkpoint.
    Archived {
        key: String,
        part: ArchivePart,
    },
    Noted(Masked<Value>),
    /// The oldest entries have a page of their own now, or have been given up.
    HistoryPaged {
        entries: usize,
    },
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub(crate) struct IllegalMove(String);

impl Journal {
    /// Makes a move, or changes nothing.
    pub(super) fn apply(&mut self, transition: Transition) -> Result<(), IllegalMove> {
        if let Some(why) = self.objection(&transition) {
            return Err(IllegalMove(why));
        }
        match transition {
            Transition::HeldBy(holder) => self.holder = holder,
            Transition::Renewed { at, diagnosis } => {
                (self.sequence, self.renewed) = (self.sequence + 1, at);
                self.diagnosis = diagnosis.filter(|_| self.holder.is_some());
            }
            Transition::VaultBound { uid } => self.secret_uid = uid,
            Transition::SecretsUsed(keys) => self.used_secrets = keys,
            Transition::Outlined(outline) => (self.outline, self.inner_steps) = (outline.phases, outline.inner_steps),
            Transition::InputsNoted(inputs) => self.inputs = inputs,
            Transition::Rewound => {
                (self.steps, self.captured, self.writes, self.repairs) = Default::default();
                self.loops.iter_mut().for_each(|(_, list)| list.lapsed = true);
                (self.warnings, self.warnings_left_out, self.archive, self.index) = Default::default();
                self.list_held();
            }

            Transition::StepBegan { path, id, digest, basis } => {
                let record = self.step_record(path, id);
                (record.state, record.digest, record.note) = (StepState::Running, digest, None);
                record.basis = basis;
                record.passed_at = None;
            }
            Transition::StepStopped { path, seconds } => {
                let has_written = self.has_begun_writing(&path);
                let record = &mut self.steps.recent[&path];
                record.seconds += seconds;
                record.digest.take_if(|_| !has_written);
            }
            Transition::StepEnded { path, id, state, seconds, note } => {
                self.leave(&path);
                let record = self.step_record(path, id);
                (record.state, record.digest, record.note) = (state, None, note);
                record.basis = None;
                record.passed_at = None;
                record.seconds += seconds;
            }
            Transition::ChecksPassed { path } => self.steps.recent[&path].passed_at = Some(self.write_count),
            Transition::StepReopened { path } => self.step_record(path, String::new()).state = StepState::Pending,
            Transition::StepForgotten { path } => self.forget(&path),
            Transition::ItemsListed { path, items } => drop(self.loops.recent.insert(path, items)),
            Transition::Captured { name, value } => drop(self.captured.insert(name, value)),
            Transition::CapturesDropped { group } => self.captured.retain(|name, _| !group.encloses(name)),
            Transition::RepairBegan { key, step, run } => {
                self.begin_repair(key, Repaired { step, run, finished: false })
            }
            Transition::RepairEnded { key } => self.repairs[&key].finished = true,

            Transition::Intended { key, pending } => {
                if pending.target.resource == Address::HELM {
                    self.last_helm_attempt = self.write_count + 1;
                }
                // The archive would give the record of a transient step's earlier round back as made.
                if let Some(lapsed) = self.writes.get(&key).cloned() {
                    self.writes.recent.insert(key.clone(), lapsed);
                }
                self.intents.insert(key, pending);
                self.committed = true;
            }
            Transition::IntentDropped { key } => drop(self.intents.shift_remove(&key)),
            Transition::IntentLeftToOperator { key } => self.intents[&key].undecided = true,
            Transition::IntentAbandoned { key } => self.abandon(|other| *other == key),
            Transition::Made { key, written } => self.add_write(key, written),
            Transition::Overwritten { object, paths } => self.overwrite(&object, paths),
            Transition::UndoChanged { key, undo, fields } => {
                let written = self.writes.get(&key).cloned().map(|old| Written { undo, fields, ..old });
                written.into_iter().for_each(|written| self.put_write(key.clone(), written));
            }

            Transition::Ordered { order, reason, stored } => {
                self.obeyed += usize::from(stored);
                self.obey(order, reason);
            }
            Transition::ApprovalUsed { order, gate } => self.used_approvals.push((order, gate)),
            Transition::ApprovalsVoided => self.void_approvals(),
            Transition::PauseAsked { phase } => drop(self.pauses.insert(phase)),
            Transition::Warned(warning) if self.warnings.contains(&warning) => {}
            Transition::Warned(_) if self.warnings.len() >= MOST_WARNINGS => self.warnings_left_out += 1,
            Transition::Warned(warning) => self.warnings.push(warning),
            Transition::Stopped(failure) => self.failure = failure.filter(|_| self.state != State::Finished),
            Transition::Finished { versions } => {
                self.versions = versions;
                self.end(State::Finished);
            }
            Transition::Aborted { remarks } => {
                self.remarks = remarks;
                self.end(State::Aborted);
            }

            Transition::Archived { key, part } => {
                self.steps.archive(part.steps);
                self.writes.archive(part.writes);
                self.loops.archive(part.loops);
                self.index.archive_keys.push(key.clone());
                self.archive = Some(key);
            }
            Transition::Noted(entry) => self.history.entries.push(entry),
            Transition::HistoryPaged { entries } => self.history.drop_oldest(entries),
        }
        Ok(())
    }

    /// Whether an order means that the work in progress must be dropped and begun again.
    pub(crate) fn is_interrupted_by(&self, instruction: &Instruction) -> bool {
        let is_running = |step: &StepPath| self.running_steps().any(|path| step.contains(path));
        match instruction {
            _ if self.state.has_ended() => false,
            Instruction::Abort { .. } => self.state == State::Unfinished,
            // A run that holds on a failure tries again at once, and one that has changed nothing checks everything anew.
            _ if self.failure.is_some() || !self.committed => true,
            Instruction::Retry { step } | Instruction::Skip { step, .. } => is_running(step),
            Instruction::Unskip { .. } | Instruction::Accept { .. } | Instruction::Approve { .. } => false,
        }
    }

    fn running_steps(&self) -> impl Iterator<Item = &StepPath> {
        self.steps.recent.iter().filter(|(_, record)| record.state == StepState::Running).map(|(path, _)| path)
    }

    fn obey(&mut self, order: Masked<Order>, reason: Masked<String>) {
        if let Instruction::Retry { step } | Instruction::Skip { step, .. } = &order.instruction {
            // Either accepts a change to the step's definition.
            self.steps
                .recent
                .iter_mut()
                .filter(|(path, _)| step.contains(path))
                .for_each(|(_, record)| record.digest = None);
        }
        match &order.instruction {
            Instruction::Retry { step } => {
                self.intents.retain(|key, pending| !(step.contains(key) && pending.undecided))
            }
            Instruction::Skip { step, .. } => drop(self.skips.insert(step.clone(), reason)),
            Instruction::Unskip { step } => self.skips.retain(|skipped, _| !step.names(skipped)),
            Instruction::Approve { .. } if self.obeyed <= self.approvals_from => {}
            Instruction::Accept { .. } | Instruction::Approve { .. } => self.standing_orders.push(order),
            Instruction::Abort { .. } if self.state == State::Unfinished => self.state = State::Aborting,
            Instruction::Abort { .. } => {}
        }
    }

    /// The step's record in the checkpoint. An archived one comes back.
    fn step_record(&mut self, path: StepPath, id: String) -> &mut StepRecord {
        let known = self.steps.get(&path).cloned();
        self.steps.recent.entry(path).or_insert(known.unwrap_or_else(|| StepRecord::new(id, StepState::Pending)))
    }

    /// Drops what belonged to the inside of a step that ends. Only a skip leaves anything there unfinished.
    fn leave(&mut self, path: &StepPath) {
        self.abandon(|key| path.contains(key));
        self.loops.recent.retain(|inner, list| list.lasting || !path.encloses(inner));
        for (_, inner) in self.steps.recent.iter_mut().filter(|(inner, _)| path.contains(inner) && *inner != path) {
            if inner.state == StepState::Running {
                (inner.state, inner.digest) = (StepState::Skipped, None);
                inner.basis = None;
            }
        }
    }

    /// An intent that is given up still counts for an abort: undoing what never landed changes nothing.
    fn abandon(&mut self, is_meant: impl Fn(&StepPath) -> bool) {
        let abandoned: Vec<_> = self.intents.extract_if(.., |key, _| is_meant(key)).collect();
        for (key, Pending { target, object, intent, restorable, .. }) in abandoned {
            let (secret, undo) = (intent.is_secret(), restorable.then_some(intent));
            self.add_write(
                key,
                Written { undo, secret, restorable, doubtful: true, ..Written::new(target, object, None) },
            );
        }
    }

    fn begin_repair(&mut self, key: StepPath, repair: Repaired) {
        if self.repairs.len() >= MOST_REPAIRS {
            let spent = self.repairs.values().position(|old| self.step_state(&old.step).has_ended());
            spent.map(|index| self.repairs.shift_remove_index(index));
        }
        self.repairs.insert(key, repair);
    }

    fn add_write(&mut self, key: StepPath, written: Written) {
        self.intents.shift_remove(&key);
        self.write_count += 1;
        // That a transient step finds nothing to change does not take back what it changed before.
        if let Some(earlier) = self.writes.get(&key).filter(|_| !written.may_have_changed_anything()) {
            let transient_paths = earlier.transient_paths.clone().or(written.transient_paths);
            return self.put_write(key, Written { lapsed: false, transient_paths, ..earlier.clone() });
        }
        self.put_write(key, Written { number: self.write_count, ..written });
    }

    fn put_write(&mut self, key: StepPath, written: Written) {
        let (number, by_object) = (written.number, (written.object.clone(), written.number));
        if written.undo.is_some() {
            self.index.undos.insert(number, key.clone());
            self.index.undos_by_object.insert(by_object);
        } else {
            self.index.undos.remove(&number);
            self.index.undos_by_object.remove(&by_object);
        }
        self.index.note_if_transient(&key, &written);
        self.writes.recent.insert(key, written);
        self.list_held();
    }

    fn list_held(&mut self) {
        let writes = self.undos().take(MOST_HELD).filter_map(|key| self.writes.get(key));
        self.held =
            writes.map(|written| Held { target: written.target.clone(), fields: written.fields.clone() }).collect();
        self.held_count = self.index.undos.len();
    }

    /// Works out the index, for a journal whose records have just been read, its archived ones included.
    pub(super) fn reindex(&mut self) {
        let undos: Vec<_> = self.writes.iter().filter(|(_, written)| written.undo.is_some()).collect();
        let by_number = undos.iter().map(|(key, written)| (written.number, (*key).clone())).collect();
        let by_object = undos.iter().map(|(_, written)| (written.object.clone(), written.number)).collect();
        (self.index.undos, self.index.undos_by_object) = (by_number, by_object);
        self.writes.iter().for_each(|(key, written)| self.index.note_if_transient(key, written));
        self.list_held();
    }

    /// Nothing will be resumed or undone any more, so the vault may forget what it kept for that.
    fn end(&mut self, state: State) {
        self.abandon(|_| true);
        self.inputs.retain(|_, value| value.key().is_none());
        self.used_secrets.clear();
        self.writes.recent.values_mut().for_each(|written| written.undo = None);
        (self.state, self.archive, self.index, self.loops) = (state, None, Default::default(), Default::default());
        self.list_held();
    }
}

#[cfg(test)]
mod tests;
