//! Harvester's add-on controller. Its status has no `observedGeneration`, so only the HelmChart shows what it has seen.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Effect, Harm, World};
use crate::api::kinds::*;
use crate::object::{Object, condition, explained};

pub(super) async fn reconcile(world: &World) -> Result<()> {
    for addon in world.all(ADDON) {
        let status = step(world, &addon).await?;
        world.api.report(ADDON, &addon, status).await?;
    }
    Ok(())
}

async fn step(world: &World, addon: &Value) -> Result<Value> {
    let (name, key, spec, phase) = (addon.name(), addon.key(), &addon["spec"], addon.text("/status/status"));
    let status = |phase: &str, holding: &str| {
        let conditions = ["InProgress", "Completed", "OperationFailed"].map(|kind| match kind == holding {
            true if kind == "OperationFailed" => {
                explained(kind, true, "Error", "the Helm job has reached its backoff limit")
            }
            holds => condition(kind, holds),
        });
        json!({"status": phase, "conditions": conditions})
    };
    if world.state(|state| state.levers.busy_addons.contains(name)) {
        return Ok(status(phase, "InProgress"));
    }
    let chart = world.get(HELM_CHART, &key);
    if spec["enabled"] != true {
        if chart.is_some() {
            world.api.delete(HELM_CHART, &key).await?;
            world.harm(Harm::AddonDisabled(name.into()));
        }
        return Ok(status("AddonDisabled", "Completed"));
    }
    let wanted: Value = ["repo", "chart", "version", "valuesContent"]
        .into_iter()
        .map(|field| (field, spec[field].as_str().unwrap_or_default()))
        .collect();
    let is_current = chart.as_ref().is_some_and(|chart| chart["spec"] == wanted);
    Ok(match (is_current, addon.is("InProgress")) {
        // After a failure, edits are ignored until the add-on is disabled.
        _ if addon.is("OperationFailed") => addon["status"].clone(),
        (false, false) => status(phase, "InProgress"),
        (false, true) => {
            world.api.upsert(HELM_CHART, &key, json!({"spec": wanted})).await?;
            world.count(Effect::AddonDeployed(name.into()));
            status(if chart.is_some() { "AddonUpdating" } else { "AddonEnabling" }, "InProgress")
        }
        (true, true) if world.state(|state| state.levers.failing_addons.contains(name)) => {
            status(phase, "OperationFailed")
        }
        (true, _) => status("AddonDeploySuccessful", "Completed"),
    })
}
