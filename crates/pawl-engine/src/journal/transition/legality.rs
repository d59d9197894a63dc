//! Which moves a journal may make from where it stands.

use super::Transition;
use crate::journal::{Journal, State, StepState};

impl Journal {
    /// Why a move is illegal, if it is.
    pub(super) fn objection(&self, transition: &Transition) -> Option<String> {
        let unless = |legal: bool, why: &dyn Fn() -> String| (!legal).then(why);
        let is_working = self.state == State::Unfinished;
        match transition {
            Transition::Rewound => {
                unless(!self.committed, &|| "a run that has changed something cannot start over".into())
            }
            Transition::StepBegan { path, .. } | Transition::StepEnded { path, .. } if !is_working => {
                Some(format!("step {path} cannot run once the run has ended or is being aborted"))
            }
            Transition::StepBegan { path, .. } | Transition::StepEnded { path, .. }
                if self.step_state(path).has_ended() =>
            {
                Some(format!("step {path} has already ended"))
            }
            Transition::StepEnded { path, state, .. } => {
                let is_settled = *state == StepState::Skipped || !self.has_intent_within(path);
                unless(state.has_ended() && is_settled, &|| format!("step {path} cannot end with a write in doubt"))
            }
            Transition::StepStopped { path, .. } => {
                unless(self.step_state(path) == StepState::Running, &|| format!("step {path} is not running"))
            }
            Transition::StepReopened { path } => {
                unless(is_working && self.step_state(path).has_ended(), &|| format!("step {path} has not ended"))
            }
            Transition::ChecksPassed { path } => {
                unless(self.steps.recent.contains_key(path), &|| format!("step {path} has not just ended"))
            }
            Transition::RepairBegan { key, .. } => {
                unless(!self.repairs.contains_key(key), &|| format!("{key} has run"))
            }
            Transition::RepairEnded { key } => {
                unless(self.repairs.contains_key(key), &|| format!("{key} has not begun"))
            }
            Transition::Intended { key, .. } | Transition::Made { key, .. } => {
                let is_open = !self.state.has_ended()
                    && self.writes.get(key).is_none_or(|written| written.lapsed && !written.restorable);
                unless(is_open, &|| format!("{key} has been made, or the run has ended"))
            }
            Transition::IntentLeftToOperator { key } | Transition::IntentAbandoned { key } => {
                unless(self.intents.contains_key(key), &|| format!("{key} is not in doubt"))
            }
            Transition::UndoChanged { key, .. } => {
                unless(self.writes.get(key).is_some_and(|written| written.undo.is_some()), &|| {
                    format!("{key} has no undo")
                })
            }
            Transition::Finished { .. } => unless(is_working, &|| "only a run that is under way can finish".into()),
            Transition::Aborted { .. } => {
                let is_through = self.state == State::Aborting && self.index.undos.is_empty();
                unless(is_through, &|| "an abort ends only once it was ordered, and nothing is left to restore".into())
            }
            _ => None,
        }
    }
}
