//! The ways in which a step ends without stopping the run.

use pawl_phases::model::{Action, OnAbort, OnFailure, Step};
use serde_json::Value;

use super::check;
use super::context::StepContext;
use super::visit::Visit;
use crate::cluster::Address;
use crate::event::{CheckResult, Event};
use crate::journal::{Basis, Ledger, StepPath, StepState, Transition};
use crate::secret::Masker;
use crate::stop::{Reason, Result, Stop};

/// In characters. The checkpoint has a note for each step of a phase that was skipped.
pub(crate) const LONGEST_NOTE: usize = 200;

pub(super) enum Outcome {
    Done,
    /// With the reason.
    Skipped(String),
    /// It failed, and the pipeline said to go on.
    Failed,
}

impl Outcome {
    pub(super) fn state(&self) -> StepState {
        match self {
            Self::Done => StepState::Done,
            Self::Skipped(_) => StepState::Skipped,
            Self::Failed => StepState::Failed,
        }
    }

    pub(super) fn note(&self, masker: &Masker) -> Option<String> {
        let Self::Skipped(reason) = self else { return None };
        Some(masker.text(reason).chars().take(LONGEST_NOTE).collect())
    }
}

/// Why the step does not run, if it does not. The condition of a loop is judged for each of its items.
pub(super) async fn left_out(
    context: &mut StepContext<'_, '_>,
    visit: &Visit<'_>,
    basis: &Basis,
) -> Result<Option<Outcome>> {
    let (ledger, step) = (context.scope.ledger(), context.step);
    let is_check = matches!(step.action(), Action::Check(_));
    let by_operator =
        [&context.path].into_iter().chain(&visit.alias).find_map(|path| ledger.read().skip_reason(path).cloned());
    if let Some(reason) = by_operator {
        ledger.warn(&context.path, &format!("skipped by an operator: {reason}"));
        if is_check {
            check::announce_unjudged(context, CheckResult::Overridden, &reason);
        }
        return Ok(Some(Outcome::Skipped(format!("by an operator: {reason}"))));
    }
    let state = ledger.read().steps.get(&context.path).map(|record| record.state);
    // A newer pawl may ship more pre-checks, which would refuse a cluster for being in the middle of its upgrade.
    if is_check && step.shipped && state.is_none() && context.gate.is_gathering() && ledger.read().committed {
        return Ok(Some(Outcome::Skipped("the run had passed preflight before this check was added".into())));
    }
    let Some(when) = step.when.as_ref().filter(|_| !visit.is_loop()) else { return Ok(None) };
    // The answer that let a step begin stands, unless the question has been edited.
    if state == Some(StepState::Running) {
        if ledger.read().basis_of(&context.path).is_none_or(|old| old.when == basis.when) {
            return Ok(None);
        }
        if ledger.read().has_begun_writing(&context.path) {
            context
                .scope
                .warn("its `when` has changed, which does not count: the step has begun to make changes".into());
            return Ok(None);
        }
    }
    let holds = context.scope.truth(when, &Value::Null).await?;
    Ok((!holds).then(|| {
        Outcome::Skipped(format!("only when {}", when.text().split_whitespace().collect::<Vec<_>>().join(" ")))
    }))
}

/// Says so if a step has been edited after it made its change or started its Job, and now only waits for the outcome.
pub(super) fn warn_of_a_late_edit(context: &StepContext, visit: &Visit, basis: &Basis) {
    let is_late = {
        let journal = context.scope.ledger().read();
        let is_edited = visit.is_leaf() && journal.basis_of(&visit.path).is_some_and(|old| old.action != basis.action);
        let has_a_job = matches!(visit.step.action(), Action::Job(_)) && journal.has_intent_within(&visit.path);
        is_edited && (has_a_job || journal.has_written(&visit.path))
    };
    if is_late {
        context.scope.warn("the step has changed, which does not count for what it has already made or started".into());
    }
}

/// Turns a stop into the step's outcome, where the run is to go on regardless.
pub(super) fn excuse(context: &StepContext, stop: Stop) -> Result<Outcome> {
    if stop.reason == Reason::Unknown {
        mark_unknown(context, &stop.cause);
        return Ok(Outcome::Done);
    }
    // The failure of a loop's item has been judged already.
    let is_of_an_item = context.step.for_each.is_some() && !context.path.is_item() && stop.step.is_some();
    // So has that of an earlier step, which ran again for this one's sake.
    let is_of_another = stop.step.as_ref().is_some_and(|step| !context.path.contains(&StepPath::parse(step)));
    let in_doubt = context.scope.ledger().read().has_intent_within(&context.path);
    // A check that blocks before the first change refuses the run, and after it fails.
    let has_failed = matches!(stop.reason, Reason::Failed | Reason::Refused);
    let is_own_failure = has_failed && !is_of_an_item && !is_of_another;
    if context.step.on_failure == OnFailure::Stop || !is_own_failure || in_doubt {
        return Err(stop);
    }
    context.scope.warn([vec![stop.cause], stop.details].concat().join("; "));
    Ok(Outcome::Failed)
}

/// In a plan: says that the step's effect is unknown, and makes what depends on it unknown too.
fn mark_unknown(context: &StepContext, reason: &str) {
    let (scope, connection) = (&context.scope, context.scope.connection());
    if context.gate.is_gathering() && check::might_block(scope, context.step, &context.path) {
        context.gate.add_unjudged(context.path.clone(), reason);
    }
    if let Action::Check(_) = context.step.action() {
        return check::announce_unjudged(context, CheckResult::Unknown, reason);
    }
    for variable in context.step.action().variables().into_iter().map(|name| scope.frame.group_path().child(name)) {
        if !scope.ledger().read().captured.contains_key(&variable) {
            scope.sources.mark_unknown(variable, reason);
        }
    }
    context.aims_at.iter().for_each(|target| connection.overlay.doubt(target.clone(), reason));
    let object = context.aims_at.as_ref().map(Address::to_string);
    let undoable = leaves_nothing_after_an_abort(context.step);
    let step = context.path.to_string();
    connection.reporter.emit(Event::Unknown { step, object, reason: reason.into(), undoable });
}

/// For a step whose changes are not known. Only what is written into an object can be taken back.
pub(super) fn leaves_nothing_after_an_abort(step: &Step) -> bool {
    match step.action() {
        Action::Group(steps) => steps.iter().all(leaves_nothing_after_an_abort),
        Action::Edit(_) | Action::Apply(_) | Action::ManagedChart(_) => step.on_abort == OnAbort::Restore,
        action => !action.writes(),
    }
}

/// Gives up the intents that a step has ended without coming back to, such as the unlocking of a release that turned
/// out to be unlocked.
pub(super) fn abandon_leftovers(ledger: &Ledger, step: &StepPath) -> Result<()> {
    let keys: Vec<_> = ledger.read().intents.keys().filter(|key| step.contains(key)).cloned().collect();
    keys.into_iter().try_for_each(|key| ledger.apply(Transition::IntentAbandoned { key }))
}
