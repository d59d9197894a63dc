//! What the tests share on top of the sandbox.

pub(crate) mod journal;
mod snapshot;
pub(crate) mod trial;

use anyhow::{Result, ensure};
use pawl_sandbox::{Outcome, PodSpec};
pub(crate) use snapshot::Snapshot;

/// Runs a pod to its end. Any exit code but `code` is an error that holds the pod's output.
pub(crate) async fn exits(code: i32, pod: PodSpec<'_>) -> Result<Outcome> {
    let outcome = pod.run().await?;
    ensure!(outcome.code == code, "expected exit {code}, got {outcome}");
    Ok(outcome)
}
