//! The scheduler's and the kubelet's part: pods that start, or say why they cannot.

use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use super::{PodFailure, World};
use crate::api::kinds::{Kind, NODE, POD};
use crate::object::{Object, condition, explained, merged, now};

/// Holds the UID of the workload that a pod belongs to.
pub(super) const OWNER: &str = "sandbox.pawl/owner";

/// The body of a Deployment or DaemonSet whose pods have one container and the label `app`.
pub(crate) fn workload(app: &str, container: &str, image: &str) -> Value {
    let labels = json!({"app": app});
    let template =
        json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": container, "image": image}]}});
    json!({"spec": {"selector": {"matchLabels": labels}, "template": template}})
}

/// The first container's image in a workload's template.
pub(super) fn image(workload: &Value) -> &str {
    workload.text("/spec/template/spec/containers/0/image")
}

pub(super) fn tag(image: &str) -> &str {
    image.rsplit_once(':').map_or("", |(_, tag)| tag)
}

pub(super) fn of(world: &World, owner: &Value) -> Vec<Arc<Value>> {
    world.all(POD).into_iter().filter(|pod| pod.label(OWNER) == owner.uid()).collect()
}

fn failure(world: &World, image: &str) -> Option<PodFailure> {
    world.state(|state| {
        state.levers.broken_images.iter().find(|(part, _)| image.contains(*part)).map(|(_, failure)| failure.clone())
    })
}

/// Creates a pending pod from the owner's template.
pub(super) async fn create(world: &World, kind: Kind, owner: &Value, node: &str, labels: Value) -> Result<()> {
    let reference = json!({
        "apiVersion": kind.api_version(), "kind": kind.kind, "name": owner.name(), "uid": owner.uid(),
        "controller": true,
    });
    let is_scheduled = !matches!(failure(world, image(owner)), Some(PodFailure::Unschedulable(_)));
    let particulars = json!({
        "metadata": {"labels": merged(labels, &json!({OWNER: owner.uid()})), "ownerReferences": [reference]},
        "spec": {"nodeName": is_scheduled.then_some(node)},
    });
    let suffix: String = std::iter::repeat_with(fastrand::lowercase).take(5).collect();
    let key = format!("{}-{suffix}", owner.key());
    world.api.create(POD, &key, merged(owner["spec"]["template"].clone(), &particulars)).await.map(drop)
}

/// Starts the pod if nothing stands in its way. On a node that is not ready, nothing happens to it at all.
pub(super) async fn run(world: &World, pod: &Value) -> Result<()> {
    if world.get(NODE, pod.text("/spec/nodeName")).is_some_and(|node| !node.is("Ready")) {
        return Ok(());
    }
    let image = pod.text("/spec/containers/0/image");
    let started = pod["status"].get("startTime").cloned().unwrap_or_else(|| now().into());
    let waiting = |reason: &str, message: &str| json!({"waiting": {"reason": reason, "message": message}});
    let (phase, state) = match failure(world, image) {
        None if pod.is("Ready") => return Ok(()),
        None => ("Running", json!({"running": {"startedAt": started}})),
        Some(PodFailure::ImagePull) => {
            ("Pending", waiting("ImagePullBackOff", &format!("Back-off pulling image {image:?}")))
        }
        Some(PodFailure::CrashLoop) => {
            ("Running", waiting("CrashLoopBackOff", "back-off 5m0s restarting failed container"))
        }
        Some(PodFailure::Waiting(reason, message)) => ("Pending", waiting(&reason, &message)),
        Some(PodFailure::Unschedulable(message)) => {
            let conditions = [explained("PodScheduled", false, "Unschedulable", &message)];
            let status = json!({"phase": "Pending", "qosClass": pod["status"]["qosClass"], "conditions": conditions});
            return world.api.report(POD, pod, status).await;
        }
    };
    let ready = state.get("running").is_some();
    let container = json!({
        "name": pod.text("/spec/containers/0/name"), "image": image, "imageID": "", "ready": ready,
        "restartCount": 0, "state": state, "lastState": {},
    });
    let status = json!({
        "phase": phase, "startTime": started, "qosClass": pod["status"]["qosClass"], "containerStatuses": [container],
        "conditions": [condition("PodScheduled", true), condition("ContainersReady", ready), condition("Ready", ready)],
    });
    world.api.report(POD, pod, status).await
}
