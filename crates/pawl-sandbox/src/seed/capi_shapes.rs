//! Cluster API's objects in both versions. In v1beta2 the older conditions are under `status.deprecated.v1beta1`.

use serde_json::{Value, json};

use crate::api::kinds::Capi;
use crate::object::{Object, explained, merged, seconds_ago};

/// The state of a Machine.
#[derive(Clone, Debug)]
pub enum MachineHealth {
    Running,
    /// It has no node yet.
    Provisioning,
    /// The phase stays `Running`; `NodeHealthy` is false with this message.
    NodeDown(String),
    /// `Reconciled` is unknown with this message, such as `waiting for probes: etcd`.
    Waiting(String),
    Failed(String),
}

fn dated(condition: Value) -> Value {
    let age = if condition["status"] == "True" { 3600 } else { 0 };
    merged(condition, &json!({"lastTransitionTime": seconds_ago(age)}))
}

pub(super) fn machine_status(capi: Capi, node: &str, health: &MachineHealth) -> Value {
    let fine = |kind| explained(kind, true, kind, "");
    let (mut ready, mut node_healthy, mut reconciled) = (fine("Ready"), fine("NodeHealthy"), fine("Reconciled"));
    let mut status = json!({"phase": "Running", "nodeRef": {"name": node}, "observedGeneration": 1});
    match health {
        MachineHealth::Running => {}
        MachineHealth::Provisioning => {
            status = json!({"phase": "Provisioning", "observedGeneration": 1});
            node_healthy = explained("NodeHealthy", false, "WaitingForNodeRef", "");
            ready = explained("Ready", false, "WaitingForInfrastructure", "");
        }
        MachineHealth::NodeDown(message) => {
            node_healthy = explained("NodeHealthy", false, "NodeConditionsFailed", message)
        }
        MachineHealth::Waiting(message) => {
            reconciled = json!({"type": "Reconciled", "status": "Unknown", "reason": "Waiting", "message": message});
        }
        MachineHealth::Failed(message) => {
            status =
                merged(status, &json!({"phase": "Failed", "failureReason": "UpdateError", "failureMessage": message}));
            ready = explained("Ready", false, "UpdateError", message);
        }
    }
    status["conditions"] = [ready, node_healthy, reconciled].map(dated).into_iter().collect();
    convert(capi, &status)
}

pub(super) fn cluster(capi: Capi) -> Value {
    let conditions =
        ["Ready", "ControlPlaneReady", "InfrastructureReady"].map(|kind| dated(explained(kind, true, kind, "")));
    let status = json!({"phase": "Provisioned", "observedGeneration": 1, "conditions": conditions});
    json!({"spec": {"controlPlaneEndpoint": {"host": "localhost", "port": 6443}}, "status": convert(capi, &status)})
}

/// A status of either version, in the shape of `capi`.
pub(crate) fn convert(capi: Capi, status: &Value) -> Value {
    let old = merged(status.clone(), status.pointer("/deprecated/v1beta1").unwrap_or(&json!({})));
    let old = merged(old, &json!({"deprecated": null}));
    if capi == Capi::V1beta1 {
        return old;
    }
    let find = |kind: &str| old.items("/conditions").iter().find(|condition| condition["type"] == kind);
    let node = find("NodeHealthy");
    let overall = node.filter(|node| node["status"] != "True").or(find("Ready"));
    let sources = [
        ("Available", overall),
        ("Ready", node.and(overall)),
        ("NodeHealthy", node),
        ("NodeReady", node),
        ("Reconciled", find("Reconciled")),
    ];
    let rename = |(kind, source): (&str, Option<&Value>)| Some(merged(source?.clone(), &json!({"type": kind})));
    let conditions: Vec<_> = sources.into_iter().filter_map(rename).collect();
    let moved: Value =
        ["conditions", "failureReason", "failureMessage"].into_iter().map(|at| (at, old[at].clone())).collect();
    let new = json!({
        "conditions": conditions, "failureReason": null, "failureMessage": null, "deprecated": {"v1beta1": moved},
    });
    merged(old, &new)
}
