//! The `delete` step. Like kubectl, it leaves dependents to the garbage collector, and waits until the object has gone.

use std::cell::RefCell;

use pawl_phases::model::Delete;
use serde_json::{Value, json};

use super::context::StepContext;
use super::edit::{aim, look_for_kind};
use super::wait::soft_limit;
use crate::cluster::Address;
use crate::effects::ObjectWrite;
use crate::event::{Diagnosis, Verb};
use crate::stop::Result;
use crate::view::Shape;
use crate::waits::Waiting;

pub(super) async fn delete<'a>(context: &mut StepContext<'a, '_>, delete: &'a Delete) -> Result<()> {
    let target = aim(context, &delete.target).await?;
    look_for_kind(context, &delete.target, &target).await?;
    let only_if = context.scope.maybe_bind(delete.only_if.as_ref()).await?;
    let is_meant = |object: &Value| only_if.as_ref().map_or(Ok(true), |only_if| only_if.holds_for(object));

    // `None` until this process has looked, which it does not if an earlier one has made the delete.
    let doomed = RefCell::new(None::<Option<Value>>);
    let write = ObjectWrite::new(target.clone(), context.scope.retry.clone(), |live| {
        let stays = live.map(&is_meant).transpose()? == Some(false);
        doomed.replace(Some(live.filter(|_| !stays).cloned()));
        Ok(live.filter(|_| stays).cloned())
    });
    let operation = context.operation("delete");
    if context.write(&operation, write).await?.is_some_and(|reply| !is_leaving(&reply)) {
        return Ok(());
    }
    let doomed = match doomed.take() {
        Some(doomed) => doomed,
        // A namesake that has been made since is not leaving.
        None => {
            let verb = context.scope.ledger().read().writes.get(&operation.key).and_then(|written| written.verb);
            match context.scope.retry.get(&target).await?.filter(is_leaving) {
                Some(live) if verb == Some(Verb::Delete) || is_meant(&live)? => Some(live),
                _ => None,
            }
        }
    };
    match doomed {
        Some(object) => await_end(context, &target, &object).await,
        None => Ok(()),
    }
}

fn is_leaving(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

/// What keeps an object that has been deleted. A namespace has finalizers in its `spec` too.
pub(super) fn finalizers_of(object: &Value) -> Option<String> {
    let lists = [&object["metadata"]["finalizers"], &object["spec"]["finalizers"]];
    let names: Vec<&str> = lists.into_iter().filter_map(Value::as_array).flatten().filter_map(Value::as_str).collect();
    match names[..] {
        [] => None,
        [name] => Some(format!("the finalizer {name}")),
        _ => Some(format!("the finalizers {}", names.join(", "))),
    }
}

/// Ends when no object has the UID of this one.
async fn await_end(context: &mut StepContext<'_, '_>, target: &Address, object: &Value) -> Result<()> {
    if !context.mode.is_live() {
        if let Some(finalizers) = finalizers_of(object) {
            context
                .mode
                .only_says(&context.scope, format!("waits until {target} has gone, which is held by {finalizers}"));
        }
        context.scope.connection().overlay.put(target, None, false);
        return Ok(());
    }
    let soft_limit = soft_limit(context.step, &mut context.scope).await?;
    let scope = &mut context.scope;
    let mut waiting = Waiting::begin(scope, soft_limit);
    loop {
        // The watch only ends the pause early, so the step needs no right to it.
        scope.view.glance(&target.selection(), Shape::Whole).await;
        let live = scope.retry.get(target).await?;
        let Some(live) = live.filter(|live| live["metadata"]["uid"] == object["metadata"]["uid"]) else {
            scope.view.forget();
            return Ok(());
        };
        let observed =
            finalizers_of(&live).map_or_else(|| "it is ending".into(), |names| format!("it is held by {names}"));
        let diagnosis = Diagnosis::new(&scope.retry.step, Some(target.to_string()), "deleted", observed);
        waiting.go_on(scope, diagnosis, vec![json!(target)]).await?;
    }
}
