//! system-upgrade-controller: one job for each selected node that does not bear the Plan's hash yet.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::{Value, json};
use sha2::{Digest, Sha224};

use super::{Effect, World, pods};
use crate::api::kinds::*;
use crate::object::{Object, condition, explained, merged, now, sha256};

const PLAN_LABEL: &str = "upgrade.cattle.io/plan";
const VERSION_LABEL: &str = "upgrade.cattle.io/version";

#[derive(Default)]
pub(super) struct Memory {
    /// The boot during which each node got the drop-in that keeps RKE2 from restarting.
    drop_ins: BTreeMap<String, String>,
    controller_pods: BTreeSet<String>,
}

impl Memory {
    pub(super) fn has_drop_in(&self, node: &Value) -> bool {
        self.drop_ins.get(node.name()).is_some_and(|boot| boot == node.text("/status/nodeInfo/bootID"))
    }
}

pub(super) async fn reconcile(world: &World) -> Result<()> {
    notice_restart(world);
    if world.state(|state| state.levers.upgrade_controller_wedged) {
        return Ok(());
    }
    for job in world.all(JOB).iter().filter(|job| !job.label(PLAN_LABEL).is_empty()) {
        let plan = world.get(PLAN, &format!("{}/{}", job.namespace(), job.label(PLAN_LABEL)));
        if plan.is_none_or(|plan| version(&plan) != job.label(VERSION_LABEL)) {
            world.api.delete(JOB, &job.key()).await?;
        }
    }
    for plan in world.all(PLAN) {
        advance(world, &plan).await?;
    }
    Ok(())
}

fn notice_restart(world: &World) {
    let Some(controller) = world.get(DEPLOYMENT, "cattle-system/system-upgrade-controller") else { return };
    for pod in pods::of(world, &controller).iter().filter(|pod| pod.is("Ready")) {
        if world.state(|state| state.plans.controller_pods.insert(pod.uid().into())) {
            world.state(|state| state.levers.upgrade_controller_wedged = false);
            world.count(Effect::UpgradeControllerRestarted);
        }
    }
}

fn version(plan: &Value) -> String {
    plan.text("/spec/version").replace('+', "-")
}

async fn advance(world: &World, plan: &Value) -> Result<()> {
    let hash = hex::encode(Sha224::digest(version(plan) + plan.text("/spec/serviceAccountName")));
    let label = format!("plan.upgrade.cattle.io/{}", plan.name());
    let mut left = world.all(NODE);
    left.retain(|node| {
        selects(&plan["spec"]["nodeSelector"], node) && ![&hash, "disabled"].contains(&node.label(&label))
    });
    // A name that cannot be a label key selects no node, and never completes.
    let is_selectable = plan.name().len() <= 63;
    left.truncate(if is_selectable { plan["spec"]["concurrency"].as_u64().unwrap_or_default() as usize } else { 0 });
    let complete = match left.as_slice() {
        [] if is_selectable && plan["spec"]["concurrency"].as_u64() > Some(0) => {
            explained("Complete", true, "Complete", "")
        }
        [] => explained("Complete", false, "Resolved", ""),
        _ => explained("Complete", false, "SyncJob", ""),
    };
    let status = json!({
        "latestVersion": version(plan), "latestHash": hash,
        "applying": left.iter().map(|node| node.name()).collect::<Vec<_>>(),
        "conditions": [
            explained("Validated", true, "PlanIsValid", ""), explained("LatestResolved", true, "Version", ""), complete,
        ],
    });
    world.api.report(PLAN, plan, crate::object::omit_empty(status)).await?;
    for node in &left {
        if run_job(world, plan, node.name(), &hash).await? {
            world.api.patch(NODE, node.name(), json!({"metadata": {"labels": {&label: hash}}})).await?;
            world.count(Effect::PlanRan(node.name().into()));
            if plan["spec"]["upgrade"].to_string().contains("INSTALL_RKE2_SKIP_ENABLE=true") {
                world.state(|state| {
                    state.plans.drop_ins.insert(node.name().into(), node.text("/status/nodeInfo/bootID").into())
                });
            }
        }
    }
    Ok(())
}

fn selects(selector: &Value, node: &Value) -> bool {
    let labels = &node["metadata"]["labels"];
    let holds = |requirement: &Value| {
        let value = &labels[requirement.text("/key")];
        match requirement.text("/operator") {
            "In" => requirement.items("/values").contains(value),
            "NotIn" => !requirement.items("/values").contains(value),
            operator => value.is_null() == (operator == "DoesNotExist"),
        }
    };
    selector["matchLabels"].as_object().into_iter().flatten().all(|(key, value)| labels[key] == *value)
        && selector.items("/matchExpressions").iter().all(holds)
}

/// Takes the node's job one step further, and says whether it has ended.
async fn run_job(world: &World, plan: &Value, node: &str, hash: &str) -> Result<bool> {
    let name = format!("apply-{}-on-{node}-with-{hash}", plan.name());
    let key = format!("{}/{}-{}", plan.namespace(), name[..57].trim_end_matches(['-', '.']), &sha256(&name)[..5]);
    let Some(job) = world.get(JOB, &key) else {
        let ours = json!({PLAN_LABEL: plan.name(), "upgrade.cattle.io/node": node, VERSION_LABEL: version(plan)});
        let metadata = json!({"labels": merged(plan["metadata"]["labels"].clone(), &ours)});
        let container = json!({"name": "upgrade", "image": plan["spec"]["upgrade"]["image"]});
        let template = json!({"metadata": metadata, "spec": {"restartPolicy": "Never", "containers": [container]}});
        // `managedBy` keeps a real Job controller off it, where there is one.
        let spec = json!({"template": template, "managedBy": "sandbox.pawl/plans"});
        let job = json!({"metadata": metadata, "spec": spec, "status": {"active": 1, "startTime": now()}});
        return world.api.create(JOB, &key, job).await.map(|_| false);
    };
    match pods::of(world, &job).first() {
        None => pods::create(world, JOB, &job, node, json!({})).await.map(|()| false),
        Some(_) if job.is("Complete") => Ok(true),
        Some(pod) if pod.is("Ready") => {
            let conditions = [condition("SuccessCriteriaMet", true), condition("Complete", true)];
            let status = json!({"active": 0, "succeeded": 1, "completionTime": now(), "conditions": conditions});
            world.api.patch_status(JOB, &key, status).await?;
            let ended = json!({"phase": "Succeeded", "containerStatuses": null, "conditions": null});
            world.api.patch_status(POD, &pod.key(), ended).await.map(|_| true)
        }
        Some(pod) => pods::run(world, pod).await.map(|()| false),
    }
}
