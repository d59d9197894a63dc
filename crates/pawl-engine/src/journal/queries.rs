//! What the rest of the engine asks of a journal.

use std::collections::BTreeSet;

use super::format::{Held, Repaired};
use super::{Basis, Instruction, Journal, Order, StepPath, StepState, Stored};
use crate::cluster::Address;
use crate::event::Summary;
use crate::secret::Masked;

impl Journal {
    pub(crate) fn step_state(&self, path: &StepPath) -> StepState {
        self.steps.get(path).map_or(StepState::Pending, |record| record.state)
    }

    /// The innermost step that has begun and not ended.
    pub(crate) fn running_step(&self) -> Option<&StepPath> {
        self.steps.recent.iter().rfind(|(_, record)| record.state == StepState::Running).map(|(path, _)| path)
    }

    /// The step that an operation belongs to.
    pub(crate) fn step_of(&self, operation: &StepPath) -> StepPath {
        let mut above = std::iter::successors(operation.parent(), StepPath::parent);
        above.find(|path| self.steps.get(path).is_some()).unwrap_or_else(|| operation.clone())
    }

    pub(crate) fn has_intent_within(&self, step: &StepPath) -> bool {
        self.intents.keys().any(|key| step.contains(key))
    }

    /// Whether the step has changed anything, or may have.
    pub(crate) fn has_begun_writing(&self, step: &StepPath) -> bool {
        self.has_intent_within(step) || self.has_written(step)
    }

    pub(crate) fn has_written(&self, step: &StepPath) -> bool {
        self.writes.within(step).any(|(_, written)| !written.lapsed)
    }

    /// Whether this operation is in doubt, and is all that its step has begun.
    pub(crate) fn has_only_intended(&self, step: &StepPath, operation: &StepPath) -> bool {
        self.intents.keys().filter(|key| step.contains(key)).eq([operation]) && !self.has_written(step)
    }

    pub(crate) fn is_made(&self, operation: &StepPath) -> bool {
        self.writes.get(operation).is_some_and(|written| !written.lapsed)
    }

    /// The key of a step's operation. A transient step takes another each time that it has left something to restore.
    pub(crate) fn operation_key(&self, step: &StepPath, name: &str) -> StepPath {
        let is_held = |key: &StepPath| self.writes.get(key).is_some_and(|written| written.lapsed && written.restorable);
        let later = (2..).map(|round: u32| step.child(&format!("{name}~{round}")));
        let mut keys = std::iter::once(step.child(name)).chain(later);
        keys.find(|key| !is_held(key)).expect("the keys have no end")
    }

    /// What the phase files said of a running step when it last began. Earlier releases did not note that.
    pub(crate) fn basis_of(&self, step: &StepPath) -> Option<&Basis> {
        self.steps.get(step)?.basis.as_ref()
    }

    /// The labels of those items of a loop that have a record.
    pub(crate) fn labels_recorded_in(&self, step: &StepPath) -> Vec<String> {
        let items = self.steps.within(step).filter(|(path, _)| step.names(path));
        items.filter_map(|(path, _)| path.label().map(String::from)).collect()
    }

    /// The writes that have an undo, oldest first.
    pub(crate) fn undos(&self) -> impl DoubleEndedIterator<Item = &StepPath> {
        self.index.undos.values()
    }

    pub(crate) fn undos_of(&self, target: &Address) -> Vec<StepPath> {
        let numbers = self.index.undos_by_object.range((target.digest(), 0)..=(target.digest(), u64::MAX));
        numbers.map(|(_, number)| self.index.undos[number].clone()).collect()
    }

    /// Why an operator left this step out, if one did.
    pub(crate) fn skip_reason(&self, path: &StepPath) -> Option<&Masked<String>> {
        self.skips.iter().find(|(typed, _)| typed.names(path)).map(|(_, reason)| reason)
    }

    /// The order by which this step no longer counts this object.
    pub(crate) fn acceptance(&self, path: &StepPath, name: &str) -> Option<&Masked<Order>> {
        self.standing_orders.iter().find(
            |order| matches!(&order.instruction, Instruction::Accept { step, object, .. } if object == name && step.contains(path)),
        )
    }

    /// The names that have been accepted for this step.
    pub(crate) fn accepted_in(&self, path: &StepPath) -> impl Iterator<Item = &String> {
        self.standing_orders.iter().filter_map(move |order| match &order.instruction {
            Instruction::Accept { step, object, .. } if step.contains(path) => Some(object),
            _ => None,
        })
    }

    /// Whether a skip or an acceptance would add nothing.
    pub(crate) fn is_in_force(&self, instruction: &Instruction) -> bool {
        match instruction {
            Instruction::Skip { step, .. } => self.skips.contains_key(step),
            Instruction::Accept { step, object, .. } => self.acceptance(step, object).is_some(),
            _ => false,
        }
    }

    /// Whether a warning that begins so has been given, or there are too many to tell.
    pub(crate) fn has_warning(&self, start: &str) -> bool {
        self.warnings_left_out > 0 || self.warnings.iter().any(|warning| warning.starts_with(start))
    }

    /// Every value that the checkpoint holds or refers to.
    pub(super) fn values(&self) -> impl Iterator<Item = &Stored> {
        let intents = self.intents.values().map(|pending| &pending.intent);
        let undos = self.writes.recent.values().filter_map(|written| written.undo.as_ref());
        let lists = self.loops.recent.values().map(|list| &list.items);
        self.captured.values().chain(self.inputs.values()).chain(lists).chain(intents).chain(undos)
    }

    /// Every key of the vault that is still needed.
    pub(super) fn vault_keys(&self) -> BTreeSet<String> {
        self.keys_beside_the_archive().chain(&self.index.archive_keys).cloned().collect()
    }

    pub(super) fn keys_beside_the_archive(&self) -> impl Iterator<Item = &String> {
        let of_values = self.values().flat_map(|stored| [stored.key(), stored.key_of_marks()]).flatten();
        of_values.chain(&self.used_secrets)
    }

    /// What an abort would restore, as text.
    pub(crate) fn held(&self) -> Vec<String> {
        let describe = |held: &Held| match &held.fields[..] {
            [] => held.target.to_string(),
            fields => format!("{}: {}", held.target, fields.join(", ")),
        };
        with_count(self.held.iter().map(describe), self.held_count.saturating_sub(self.held.len()))
    }

    pub(crate) fn summary(&self) -> Summary {
        let seconds = |ids: &Vec<String>| {
            let records = ids.iter().filter_map(|id| self.steps.get(&StepPath::parse(id)));
            records.map(|record| record.seconds).reduce(|sum, seconds| sum + seconds)
        };
        let repair = |repair: &Repaired| format!("{}: {}", repair.step, repair.run.join(", "));
        Summary {
            already_done: false,
            until: None,
            versions: (*self.versions).clone(),
            phase_seconds: self
                .outline
                .iter()
                .filter_map(|(phase, ids)| Some((phase.clone(), seconds(ids)?)))
                .collect(),
            warnings: with_count(self.warnings.iter().map(ToString::to_string), self.warnings_left_out),
            repairs: self.repairs.values().map(repair).collect(),
        }
    }
}

fn with_count(lines: impl Iterator<Item = String>, left_out: usize) -> Vec<String> {
    lines.chain((left_out > 0).then(|| format!("and {left_out} more"))).collect()
}
