//! What an operator reads and types: the exits, the connection, the hints, the plan and the notifications.

mod connection;
mod exits;
mod following;
mod hints;
mod plan;
mod signals;

use anyhow::Result;
use pawl_sandbox::{PodSpec, pawl_binary};

use crate::harness::trial::Trial;

/// A pod that runs a script, in which `pawl` is the program under test and `$PIPELINE` the trial's folder.
async fn shell<'a>(trial: &'a Trial, script: &str) -> Result<PodSpec<'a>> {
    let program = tokio::task::spawn_blocking(pawl_binary).await??;
    let script = format!("set -o pipefail; pawl() {{ \"$PROGRAM\" \"$@\"; }}; {script}");
    let pod = trial.pawl(["-c", &script]).program("/bin/bash");
    Ok(pod.env("PROGRAM", program).env("PIPELINE", trial.file("")))
}
