//! Objections that name an object, which an operator may accept so that the rest are still judged.

use pawl_phases::nearest;
use serde_json::Value;

use crate::journal::{Instruction, StepPath};
use crate::secret::MASK;
use crate::sources::{Scope, line};

/// One reason why a wait does not hold.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Objection {
    pub(super) message: String,
    pub(super) object: Option<String>,
}

/// Of an expression's outputs, each a text or `{message, object}`, those that no operator has accepted.
pub(super) fn objections(scope: &Scope, outputs: &[Value]) -> Vec<Objection> {
    let objection =
        |output: &Value| match (output["message"].as_str(), output["object"].as_str().filter(|it| can_be_accepted(it)))
        {
            (Some(message), object) => Objection { message: message.into(), object: object.map(Into::into) },
            (None, _) => Objection { message: line(output), object: None },
        };
    let stands = |it: &Objection| !it.object.as_ref().is_some_and(|object| is_accepted(scope, object, &it.message));
    outputs.iter().map(objection).filter(stands).collect()
}

/// A masked name would stand for every object whose name is secret.
pub(crate) fn can_be_accepted(object: &str) -> bool {
    !object.contains(MASK)
}

/// Whether an operator has accepted this object in the scope's step. If so, the summary will say what was let pass.
pub(crate) fn is_accepted(scope: &Scope, object: &str, trouble: &str) -> bool {
    let (ledger, step) = (scope.ledger(), StepPath::parse(&scope.retry.step));
    let Some(order) = ledger.read().acceptance(&step, object).cloned() else { return false };
    let (by, reason) =
        (order.by.as_deref().unwrap_or("an operator"), Instruction::reason(&order.instruction).unwrap_or_default());
    let headline = format!("{object} was accepted by {by} ({reason})");
    if !ledger.read().has_warning(&format!("{step}: {headline}")) {
        scope.warn(format!("{headline}: {trouble}"));
    }
    true
}

/// Says once of each acceptance for the scope's step that it has let nothing pass, since its name may be mistyped.
pub(crate) fn warn_of_idle_acceptances(scope: &Scope, at_fault: &[String]) {
    let step = StepPath::parse(&scope.retry.step);
    let accepted: Vec<String> = scope.ledger().read().accepted_in(&step).cloned().collect();
    for object in accepted {
        let headline = format!("the accepted name {object} matches no object that is at fault here");
        let has_said = |start: &str| scope.ledger().read().has_warning(&format!("{step}: {start}"));
        if !has_said(&format!("{object} was accepted by")) && !has_said(&headline) {
            let hint = nearest(&object, at_fault).map(|near| format!("; did you mean `{near}`?"));
            scope.warn(headline + &hint.unwrap_or_default());
        }
    }
}

/// Tells the caller which objects the step is about to fail for.
pub(super) fn offer(scope: &Scope, objects: Vec<String>) {
    scope.ledger().offer(scope.retry.step.clone(), &objects);
}
