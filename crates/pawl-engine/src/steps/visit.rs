//! A step at its place in the walk.

use pawl_phases::model::{Action, Step};

use super::items::Item;
use crate::journal::{StepPath, StepState, Transition};
use crate::sources::{Frame, LoopItem};

/// Why a step is being run.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Turn {
    InOrder,
    /// A later step names it under `recheck`.
    Recheck,
    Repair,
    /// Preflight is over, but for the checks that block and may yet clear.
    Grace,
}

/// A step, or one item of it, and where it stands.
#[derive(Clone)]
pub(super) struct Visit<'a> {
    pub(super) step: &'a Step,
    pub(super) path: StepPath,
    /// The frame around the step.
    pub(super) outer: Frame<'a>,
    pub(super) item: Option<LoopItem>,
    /// Another path by which an operator may have named it.
    pub(super) alias: Option<StepPath>,
    pub(super) turn: Turn,
}

impl<'a> Visit<'a> {
    pub(super) fn of(step: &'a Step, outer: &Frame<'a>, turn: Turn) -> Self {
        Self { step, path: outer.group_path().child(&step.id), outer: outer.clone(), item: None, alias: None, turn }
    }

    /// The visit to one item of this loop.
    pub(super) fn of_item(&self, item: Item) -> Self {
        let path = self.path.item(&item.label);
        let alias = item.former_label.map(|label| self.path.item(&label));
        Self { path, alias, item: Some(item.value), ..self.clone() }
    }

    /// The frame in which the step's own expressions are evaluated.
    pub(super) fn frame(&self) -> Frame<'a> {
        self.outer.enter(self.step, self.item.clone())
    }

    pub(super) fn is_loop(&self) -> bool {
        self.step.for_each.is_some() && self.item.is_none()
    }

    /// Whether it does its own work, rather than hold items or steps.
    pub(super) fn is_leaf(&self) -> bool {
        !self.is_loop() && !matches!(self.step.action(), Action::Group(_))
    }

    /// Whether it is a transient step whose next round begins here. That of a loop covers its items.
    pub(super) fn begins_a_round(&self) -> bool {
        self.step.transient == Some(true) && self.turn == Turn::InOrder && self.item.is_none()
    }

    /// The move that drops what a group has captured, unless a resume will come back to some of its steps.
    pub(super) fn dropping_captures(&self) -> Option<Transition> {
        let is_over = !self.is_leaf() && self.step.steps_to_repeat().next().is_none();
        is_over.then(|| Transition::CapturesDropped { group: self.path.clone() })
    }

    /// Whether a step that has ended runs again. A recheck repeats what only looks, and does what was left undone.
    pub(super) fn reopens(&self, state: StepState) -> bool {
        self.turn == Turn::Recheck
            && match self.step.action() {
                Action::Check(_) | Action::Wait(_) | Action::Probe(_) | Action::Capture(_) if self.is_leaf() => true,
                _ if self.is_leaf() => state == StepState::Skipped,
                _ => state != StepState::Failed,
            }
    }
}
