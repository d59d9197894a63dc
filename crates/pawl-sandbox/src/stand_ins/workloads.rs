//! Deployments and DaemonSets. A rollout has three steps: new pods appear, they start, and the old ones go.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use super::{World, pods};
use crate::api::kinds::*;
use crate::object::{Object, explained, sha256};
use crate::seed::WITNESS;

pub(super) const HASH: &str = "pod-template-hash";
const SLOT: &str = "sandbox.pawl/slot";

pub(super) fn is_rolled_out(workload: &Value) -> bool {
    let status = &workload["status"];
    let (wanted, counts) = match status.get("desiredNumberScheduled") {
        Some(wanted) => (wanted, ["currentNumberScheduled", "updatedNumberScheduled", "numberReady"]),
        None => (&workload["spec"]["replicas"], ["replicas", "updatedReplicas", "availableReplicas"]),
    };
    status["observedGeneration"] == workload["metadata"]["generation"]
        && counts.iter().all(|count| status[count] == *wanted)
}

pub(super) fn template_hash(workload: &Value) -> String {
    sha256(workload["spec"]["template"].to_string())[..10].to_owned()
}

pub(super) async fn reconcile(world: &World) -> Result<()> {
    let nodes: Vec<_> = world.all(NODE).into_iter().filter(|node| node.label(WITNESS) != "true").collect();
    for deployment in world.all(DEPLOYMENT) {
        let replicas = deployment["spec"]["replicas"].as_u64().unwrap_or_default();
        let hosts = nodes.iter().filter(|node| node.is("Ready")).cycle();
        let slots: Vec<_> = (0..replicas).zip(hosts).map(|(slot, node)| (slot.to_string(), node.name())).collect();
        let counts = roll(world, DEPLOYMENT, &deployment, &slots).await?;
        world.api.report(DEPLOYMENT, &deployment, deployment_status(&deployment, replicas as usize, &counts)).await?;
    }
    for set in world.all(DAEMON_SET) {
        let slots: Vec<_> = nodes.iter().map(|node| (node.name().to_owned(), node.name())).collect();
        let counts = roll(world, DAEMON_SET, &set, &slots).await?;
        // A real DaemonSet replaces its pods in place, so it never counts more than one for a node.
        let ready = counts.ready.min(slots.len());
        let status = json!({
            "observedGeneration": set["metadata"]["generation"], "desiredNumberScheduled": slots.len(),
            "currentNumberScheduled": counts.all.min(slots.len()), "updatedNumberScheduled": counts.updated_and_ready,
            "numberReady": ready, "numberAvailable": ready, "numberUnavailable": slots.len() - ready,
            "numberMisscheduled": 0,
        });
        world.api.report(DAEMON_SET, &set, status).await?;
    }
    collect_orphans(world).await
}

struct Counts {
    all: usize,
    ready: usize,
    updated: usize,
    updated_and_ready: usize,
}

/// Takes one step towards one ready pod of the current template in each slot. A slot is a name and a node.
async fn roll(world: &World, kind: Kind, owner: &Value, slots: &[(String, &str)]) -> Result<Counts> {
    let hash = template_hash(owner);
    let names: BTreeSet<_> = slots.iter().map(|(slot, _)| slot.as_str()).collect();
    let is_current = |pod: &Arc<Value>| pod.label(HASH) == hash && names.contains(pod.label(SLOT));
    let (current, old): (Vec<_>, Vec<_>) = pods::of(world, owner).into_iter().partition(is_current);
    let filled: BTreeSet<_> = current.iter().map(|pod| pod.label(SLOT)).collect();
    for (slot, node) in slots.iter().filter(|(slot, _)| !filled.contains(slot.as_str())) {
        pods::create(world, kind, owner, node, json!({HASH: hash, SLOT: slot})).await?;
    }
    for pod in &current {
        pods::run(world, pod).await?;
    }
    if current.iter().filter(|pod| pod.is("Ready")).count() == slots.len() {
        for pod in &old {
            world.api.delete(POD, &pod.key()).await?;
        }
    }
    let all = pods::of(world, owner);
    Ok(Counts {
        all: all.len(),
        ready: all.iter().filter(|pod| pod.is("Ready")).count(),
        updated: all.iter().filter(|pod| is_current(pod)).count(),
        updated_and_ready: all.iter().filter(|pod| is_current(pod) && pod.is("Ready")).count(),
    })
}

fn deployment_status(deployment: &Value, wanted: usize, counts: &Counts) -> Value {
    let available = match counts.ready >= wanted {
        true => explained("Available", true, "MinimumReplicasAvailable", "Deployment has minimum availability."),
        false => explained(
            "Available",
            false,
            "MinimumReplicasUnavailable",
            "Deployment does not have minimum availability.",
        ),
    };
    let set = format!("ReplicaSet \"{}-{}\"", deployment.name(), template_hash(deployment));
    let progressing = match counts.all == wanted && counts.updated_and_ready == wanted {
        true => {
            explained("Progressing", true, "NewReplicaSetAvailable", &format!("{set} has successfully progressed."))
        }
        false => explained("Progressing", true, "ReplicaSetUpdated", &format!("{set} is progressing.")),
    };
    json!({
        "observedGeneration": deployment["metadata"]["generation"], "replicas": counts.all,
        "updatedReplicas": counts.updated, "readyReplicas": counts.ready, "availableReplicas": counts.ready,
        "unavailableReplicas": counts.all - counts.ready, "conditions": [available, progressing],
    })
}

async fn collect_orphans(world: &World) -> Result<()> {
    let candidates = world.all(POD);
    let owners: Vec<_> = [DEPLOYMENT, DAEMON_SET, JOB].into_iter().flat_map(|kind| world.all(kind)).collect();
    let uids: HashSet<_> = owners.iter().map(|owner| owner.uid()).collect();
    for orphan in candidates.iter().filter(|pod| !uids.contains(pod.label(pods::OWNER))) {
        world.api.delete(POD, &orphan.key()).await?;
    }
    Ok(())
}
