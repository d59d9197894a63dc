//! `eval`: one expression, with the sources and the variables of a pipeline.

use pawl_phases::jq::Data;
use pawl_phases::model::Expr;
use serde_json::Value;

use super::Runner;
use super::phases::{self, Extent};
use super::preview::recall_secrets;
use crate::effects::{Driver, Plan};
use crate::journal::{JournalMap, Ledger, StepPath};
use crate::secret::{MASK, Masker};
use crate::sources::{Scope, Sources, Vantage};
use crate::steps::Mode;
use crate::stop::{Reason, Result};
use crate::view::{Shape, View};

/// Preflight is gone through only if the expression turns out to need what that captures.
pub(super) async fn evaluate(runner: &Runner<'_>, expr: &Expr) -> Result<Vec<Value>> {
    match attempt(runner, expr, false).await {
        Err(stop) if stop.reason == Reason::Unknown => attempt(runner, expr, true).await,
        outcome => outcome,
    }
}

async fn attempt(runner: &Runner<'_>, expr: &Expr, with_preflight: bool) -> Result<Vec<Value>> {
    let Runner { connection, pipeline, inputs, .. } = *runner;
    let ledger = Ledger::new(&connection.reporter);
    let (sources, plan) =
        (Sources::new(connection, pipeline, inputs, &ledger, Vantage::Preview, runner.patience), Plan::new(&ledger));
    let not_run = pipeline.phases.iter().filter(|phase| !(with_preflight && phase.preflight));
    for step in not_run.flat_map(|phase| &phase.steps) {
        for name in step.action().variables() {
            let reason = format!("${name} has a value only in a run, once step {} has set it", &*step.id);
            sources.mark_unknown(StepPath::default().child(name), &reason);
        }
    }
    if with_preflight {
        match phases::pass(runner, &sources, Mode { driver: Driver::Preview(&plan) }, Extent::Preflight).await {
            Err(stop) if !matches!(stop.reason, Reason::Refused | Reason::Unjudged) => return Err(stop),
            _ => {}
        }
    }
    let mut view = View::new(connection);
    let mut scope = Scope::of_pipeline(&sources, &mut view, "eval");
    let mut bound = scope.bind(expr).await?;
    if scope.view.selections().next().is_some() {
        recall_secrets_of_runs(&mut scope).await;
        scope.refresh();
        bound = scope.bind(expr).await?;
    }
    if let Some(resource) = scope.unserved.take() {
        scope.pass_over_unserved(&resource).await?;
    }
    let outputs = bound.shown(&Data::default())?;
    Ok(outputs.into_iter().map(|output| masked(output, connection.masker())).collect())
}

/// A run of the pipeline may have written a secret to the objects that the expression reads.
async fn recall_secrets_of_runs(scope: &mut Scope<'_, '_>) {
    let definition = &scope.sources.pipeline.definition;
    let journals = JournalMap::of_pipeline(&definition.journal.namespace, &definition.name);
    let maps = scope.view.glance(&journals, Shape::Whole).await.cloned().unwrap_or_default();
    for map in maps.into_values() {
        recall_secrets(&JournalMap(map), &scope.retry).await;
    }
}

/// Masks the known secrets that have no mark, as in an object that one was once written to.
fn masked(value: Value, masker: &Masker) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(|item| masked(item, masker)).collect(),
        Value::Object(entries) => {
            entries.into_iter().map(|(key, entry)| (masker.text(&key), masked(entry, masker))).collect()
        }
        Value::String(text) => masker.text(&text).into(),
        Value::Number(number) if masker.finds_any(&number.to_string()) => MASK.into(),
        other => other,
    }
}
