//! Once means once: where loops, rechecks, transient steps, Jobs, approvals and resumes meet.

mod approvals;
mod edits;
mod jobs;
mod loops;
mod resumes;
mod transient;

use anyhow::Result;
use pawl_sandbox::PodSpec;
use pawl_sandbox::kinds::CONFIG_MAP;
use serde_json::{Value, json};

use crate::harness::exits;
use crate::harness::trial::{APP, Trial, assert_says};

/// A run that soon gives up on a wait.
fn hasty(trial: &Trial) -> PodSpec<'_> {
    trial.run(&["--max-wait=300ms"])
}

/// Runs until the closed gate stops it, and gives the log.
async fn stop_at_the_gate(trial: &Trial) -> Result<String> {
    let log = exits(1, hasty(trial)).await?.stderr;
    assert_says(&log, &["[open]"]);
    Ok(log)
}

async fn data(trial: &Trial) -> Result<Value> {
    Ok(trial.api.get(CONFIG_MAP, APP).await?["data"].take())
}

async fn set_data(trial: &Trial, key: &str, data: Value) -> Result<()> {
    trial.api.patch(CONFIG_MAP, key, json!({"data": data})).await.map(drop)
}
