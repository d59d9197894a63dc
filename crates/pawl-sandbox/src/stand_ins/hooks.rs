//! The Job controller's part in a Helm hook: one pod, whose fate is the Job's.

use anyhow::Result;
use serde_json::{Value, json};

use super::{World, pods};
use crate::api::kinds::*;
use crate::object::{Object, condition, explained, now};

pub(super) async fn reconcile(world: &World) -> Result<()> {
    let is_open =
        |job: &Value| job["spec"]["managedBy"] == "sandbox.pawl/hooks" && !job.is("Complete") && !job.is("Failed");
    for job in world.all(JOB).iter().filter(|job| is_open(job)) {
        advance(world, job).await?;
    }
    Ok(())
}

async fn advance(world: &World, job: &Value) -> Result<()> {
    let Some(pod) = pods::of(world, job).pop() else {
        return pods::create(world, JOB, job, "node-0", json!({})).await;
    };
    let status = if pod.is("Ready") {
        let conditions = ["SuccessCriteriaMet", "Complete"].map(|kind| condition(kind, true));
        json!({"startTime": now(), "completionTime": now(), "succeeded": 1, "conditions": conditions})
    } else if pod.text("/status/containerStatuses/0/state/waiting/reason") == "CrashLoopBackOff" {
        let message = "Job has reached the specified backoff limit";
        let conditions = ["FailureTarget", "Failed"].map(|kind| explained(kind, true, "BackoffLimitExceeded", message));
        json!({"startTime": now(), "failed": 1, "conditions": conditions})
    } else {
        return pods::run(world, &pod).await;
    };
    world.api.patch_status(JOB, &job.key(), status).await.map(drop)
}
