//! The `managedChart` and `nodePlan` steps: a write, and then a wait for the controller that acts on it.

use pawl_phases::model::{IfAbsent, ManagedChart, NodePlan, Template};
use serde_json::{Value, json};

use super::context::StepContext;
use super::edit::{edited, editing};
use super::wait::wait;
use crate::cluster::{Address, laid_over};
use crate::effects::{ObjectWrite, Operation};
use crate::stop::{Reason, Result};
use crate::waits::Condition;

/// What a ManagedChart gets if it has no timeout. Without one, Fleet does not wait for a chart's workloads.
const CHART_TIMEOUT_SECONDS: u64 = 600;
/// Rancher gives the Bundle of a ManagedChart with a longer name a shortened one, which the wait would not find.
const LONGEST_CHART_NAME: usize = 48;
/// system-upgrade-controller uses a Plan's name in a label's key, and does not shorten it.
const LONGEST_PLAN_NAME: usize = 63;

async fn aim<'a>(
    context: &mut StepContext<'a, '_>,
    resource: &str,
    [namespace, name]: [&'a Template; 2],
    longest: usize,
) -> Result<Address> {
    let target = Address::new(resource, Some(&context.scope.text(namespace).await?), &context.scope.text(name).await?);
    if target.name.len() > longest {
        return Err(context.scope.bad(format!("{target}: its name is longer than {longest} characters")));
    }
    Ok(context.aim(target))
}

pub(super) async fn managed_chart<'a>(context: &mut StepContext<'a, '_>, chart: &'a ManagedChart) -> Result<()> {
    let target =
        aim(context, "managedcharts.management.cattle.io", [&chart.namespace, &chart.name], LONGEST_CHART_NAME).await?;
    let version = context.scope.maybe_text(chart.version.as_ref()).await?;
    let jq = context.scope.maybe_bind(chart.jq.as_ref()).await?;
    let deployed = |live: &Value| {
        let mut wanted = jq.as_ref().map_or_else(|| Ok(live.clone()), |jq| edited(jq, live))?;
        let spec = &mut wanted["spec"];
        if !spec.is_object() {
            return Err(Reason::Failed.because(format!("{target}: its spec must be a map")));
        }
        version.iter().for_each(|version| spec["version"] = version.as_str().into());
        // Removed rather than set to false, which Rancher would drop the next time that it writes the object.
        spec.as_object_mut().and_then(|spec| spec.remove("paused"));
        if spec["timeoutSeconds"].as_u64().unwrap_or(0) == 0 {
            spec["timeoutSeconds"] = CHART_TIMEOUT_SECONDS.into();
        }
        Ok(wanted)
    };
    let write = editing(context, &target, chart.if_absent, deployed).await?;
    let stored = context.write(&context.operation("deploy"), write).await?;
    wait(context, Condition::ManagedChart { chart: target, version, stored }).await
}

pub(super) async fn node_plan<'a>(context: &mut StepContext<'a, '_>, plan: &'a NodePlan) -> Result<()> {
    let target = aim(context, "plans.upgrade.cattle.io", [&plan.namespace, &plan.name], LONGEST_PLAN_NAME).await?;
    let mut manifest = json!({"spec": context.scope.render(&plan.spec).await?});
    if let Some(labels) = &plan.labels {
        manifest["metadata"]["labels"] = context.scope.render(labels).await?;
    }
    let mut create = editing(context, &target, IfAbsent::Create, |object| Ok(laid_over(object, &manifest))).await?;
    create.repeatable = true;
    let stored = context.write(&Operation { restorable: true, ..context.operation("create") }, create).await?;

    let delete = Operation { restorable: false, ..context.operation("delete") };
    // Once the delete is journalled, the Plan had completed, and may be gone.
    if !context.scope.ledger().read().has_begun_writing(&delete.key) {
        wait(context, Condition::NodePlan { plan: target.clone(), stored }).await?;
    }
    context.write(&delete, ObjectWrite::new(target, delete.retry.clone(), |_| Ok(None))).await.map(drop)
}
