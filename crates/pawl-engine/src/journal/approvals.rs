//! Which order lets the run pass which gate. One approval passes one gate.
//!
//! A pause and a step are different gates even if they have the same name, and each item of a loop has a gate of its
//! own. An approval that leaves the item open goes to the first of those that the run reaches.

use serde::{Deserialize, Serialize};

use super::{Instruction, Journal, StepPath, StepState};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum GateKind {
    /// Before a phase.
    Pause,
    /// An `approve` step.
    Step,
}

/// How an order lets the run pass a gate.
#[derive(Debug, PartialEq)]
pub(crate) enum Approval {
    /// It is for this gate alone.
    Exact,
    /// It leaves an item open, and no gate has used it. With its place among the standing orders.
    Open(usize),
}

impl Journal {
    pub(crate) fn approval(&self, kind: GateKind, gate: &StepPath) -> Option<Approval> {
        let mut open = None;
        for (index, order) in self.standing_orders.iter().enumerate() {
            let Instruction::Approve { step, gate: given, .. } = &order.instruction else { continue };
            if given.unwrap_or_else(|| self.kind_in_an_old_order(step)) != kind {
                continue;
            }
            let used_at = self.used_approvals.iter().find(|(used, _)| *used == index).map(|(_, path)| path);
            if used_at.unwrap_or(step) == gate {
                return Some(Approval::Exact);
            }
            if used_at.is_none() && step.names(gate) {
                open.get_or_insert(index);
            }
        }
        open.map(Approval::Open)
    }

    /// Earlier releases did not store the kind.
    fn kind_in_an_old_order(&self, name: &StepPath) -> GateKind {
        if self.pauses.contains(&name.to_string()) { GateKind::Pause } else { GateKind::Step }
    }

    /// A phase that has begun is past its pause.
    pub(crate) fn is_paused_before(&self, phase: &str) -> bool {
        let mut steps = self.outline.get(phase).into_iter().flatten();
        self.pauses.contains(phase) && !steps.any(|id| self.steps.get(&StepPath::parse(id)).is_some())
    }

    /// The step under way that an operator means by a path, which may leave items out.
    pub(crate) fn waiting_at(&self, typed: &StepPath) -> Option<&StepPath> {
        let mut records = self.steps.recent.iter();
        records.rfind(|(path, record)| record.state == StepState::Running && typed.names(path)).map(|(path, _)| path)
    }

    /// The approvals so far were given for another start of the run.
    pub(super) fn void_approvals(&mut self) {
        self.standing_orders.retain(|order| !matches!(order.instruction, Instruction::Approve { .. }));
        self.used_approvals.clear();
        self.approvals_from = self.obeyed;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::journal::{Ledger, Order, Transition};
    use crate::reporter::Reporter;

    fn approve(ledger: &Ledger, step: &str, gate: Option<GateKind>) {
        let instruction = Instruction::Approve { step: StepPath::parse(step), reason: None, gate };
        ledger.take_order(&Order { instruction, by: None, at: None }, true);
    }

    #[test]
    fn an_approval_without_an_item_passes_the_first_gate_and_no_other() {
        let reporter = Reporter::new(drop);
        let ledger = Ledger::new(&reporter);
        let [first, second] = ["each[a]/ask", "each[b]/ask"].map(StepPath::parse);
        approve(&ledger, "each/ask", Some(GateKind::Step));
        assert_eq!(ledger.read().approval(GateKind::Step, &first), Some(Approval::Open(0)));
        ledger.always(Transition::ApprovalUsed { order: 0, gate: first.clone() });
        assert_eq!(ledger.read().approval(GateKind::Step, &first), Some(Approval::Exact));
        assert_eq!(ledger.read().approval(GateKind::Step, &second), None);
    }

    #[test]
    fn an_earlier_release_s_approval_of_a_pause_does_not_pass_a_step_of_that_name() {
        let reporter = Reporter::new(drop);
        let ledger = Ledger::new(&reporter);
        ledger.always(Transition::PauseAsked { phase: "later".into() });
        approve(&ledger, "later", None);
        let found =
            [GateKind::Pause, GateKind::Step].map(|kind| ledger.read().approval(kind, &StepPath::parse("later")));
        assert_eq!(found, [Some(Approval::Exact), None]);
    }
}
