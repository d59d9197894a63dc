//! The `wait` and `probe` steps, and repairs: steps that a stuck wait may run, with the journal keeping count.

use std::time::Duration;

use indexmap::IndexSet;
use pawl_phases::model::{Probe, Repair, Step};
use serde_json::{Value, json};

use super::Mode;
use super::context::{OtherSteps, StepContext};
use super::outcome::leaves_nothing_after_an_abort;
use crate::cluster::Request;
use crate::event::Event;
use crate::journal::{Happening, StepPath, Transition};
use crate::sources::Scope;
use crate::stop::Result;
use crate::waits::{Condition, Repairs};

const DEFAULT_SOFT_LIMIT: Duration = Duration::from_mins(5);

pub(super) async fn wait<'a>(context: &mut StepContext<'a, '_>, condition: Condition<'a>) -> Result<()> {
    let StepContext { step, path, scope, mode, gate, others, .. } = context;
    if scope.connection().cluster.stand_ins().is_some() {
        condition.judge_once(scope).await?;
    }
    let description = condition.describe(scope).await?;
    if mode.only_says(scope, description) {
        name_repairs(step, scope);
        return Ok(());
    }
    let repairs = StepRepairs {
        repairs: &step.repair,
        path: path.clone(),
        mode: *mode,
        others: *others,
        may_write: !gate.is_gathering(),
    };
    repairs.resume(scope).await?;
    let soft_limit = soft_limit(step, scope).await?;
    condition.wait(scope, soft_limit, &repairs).await
}

/// A plan cannot know whether they will be needed, and so does not work them out.
fn name_repairs(step: &Step, scope: &Scope) {
    let ids: IndexSet<&str> = step.repair.iter().flat_map(|repair| &repair.run).map(|id| &**id).collect();
    for (repair, _) in ids.into_iter().filter_map(|id| scope.frame.repair(id)) {
        scope.connection().reporter.emit(Event::MayRepair {
            step: scope.retry.step.clone(),
            repair: repair.id.to_string(),
            undoable: leaves_nothing_after_an_abort(repair),
        });
    }
}

pub(super) async fn soft_limit<'a>(step: &'a Step, scope: &mut Scope<'a, '_>) -> Result<Duration> {
    Ok(scope.duration(step.soft_limit.as_ref()).await?.unwrap_or(DEFAULT_SOFT_LIMIT))
}

/// A dry run reaches an object's admission webhooks as a real write would.
pub(super) async fn probe<'a>(context: &mut StepContext<'a, '_>, probe: &'a Probe) -> Result<()> {
    let (target, scope) = (context.scope.address(&probe.target).await?, &context.scope);
    if context.mode.only_says(scope, format!("waits for the webhooks of {target}")) {
        return Ok(());
    }
    let attempt = async || match scope.connection().cluster.dry_run(&target, &Request::MergePatch(json!({}))).await {
        // A no is an answer too.
        Err(error) if error.denied() => Ok(Value::Null),
        other => other,
    };
    scope.retry.request(&target, attempt).await.map(drop)
}

struct StepRepairs<'a> {
    repairs: &'a [Repair],
    path: StepPath,
    mode: Mode<'a>,
    others: &'a dyn OtherSteps<'a>,
    /// Preflight changes nothing.
    may_write: bool,
}

impl<'a> StepRepairs<'a> {
    /// Finishes a repair that a kill cut short. Its first step may have removed the sign that called for it.
    async fn resume(&self, scope: &mut Scope<'a, '_>) -> Result<()> {
        let repairs = scope.ledger().read().repairs.clone();
        for (key, repair) in repairs.into_iter().filter(|(_, repair)| !repair.finished && repair.step == self.path) {
            self.carry_out(scope, key, repair.run).await?;
        }
        Ok(())
    }

    async fn is_due(
        &self,
        scope: &mut Scope<'a, '_>,
        repair: &'a Repair,
        clause: &str,
        stuck_for: Duration,
    ) -> Result<bool> {
        if scope.duration(Some(&repair.after)).await?.is_some_and(|after| stuck_for < after) {
            return Ok(false);
        }
        if let Some(when) = &repair.when
            && !scope.truth(when, &json!({"clause": clause})).await?
        {
            return Ok(false);
        }
        let writes = repair.run.iter().filter_map(|id| scope.frame.repair(id)).any(|(step, _)| step.action().writes());
        let (is_barred, warning) =
            (writes && !self.may_write, "its repair is not run, since preflight changes nothing");
        if is_barred && !scope.ledger().read().has_warning(&format!("{}: {warning}", self.path)) {
            scope.warn(warning.into());
        }
        Ok(!is_barred)
    }

    async fn carry_out(&self, scope: &mut Scope<'a, '_>, key: StepPath, run: Vec<String>) -> Result<()> {
        self.mode.note(Happening::Repair { step: self.path.to_string(), run: run.clone() });
        scope.connection().reporter.emit(Event::Repair { step: self.path.to_string(), run: run.clone() });
        self.others.repair(run, key.clone(), scope.frame.clone()).await?;
        scope.view.forget();
        scope.ledger().apply(Transition::RepairEnded { key })
    }
}

impl<'a> Repairs<'a> for StepRepairs<'a> {
    async fn attempt(&self, scope: &mut Scope<'a, '_>, clause: &str, stuck_for: Duration) -> Result<bool> {
        for (repair, number) in self.repairs.iter().zip(1..) {
            let mut rounds = (1..=repair.times.unwrap_or(1)).map(|round| self.path.repair(number, round));
            let Some(key) = rounds.find(|key| !scope.ledger().read().repairs.contains_key(key)) else { continue };
            if self.is_due(scope, repair, clause, stuck_for).await? {
                let run: Vec<String> = repair.run.iter().map(|id| id.to_string()).collect();
                scope.ledger().apply(Transition::RepairBegan {
                    key: key.clone(),
                    step: self.path.clone(),
                    run: run.clone(),
                })?;
                return self.carry_out(scope, key, run).await.map(|()| true);
            }
        }
        Ok(false)
    }
}
