//! A Rancher server with many downstream clusters.

use std::time::Duration;

use anyhow::Result;
use pawl_sandbox::{Downstream, MachineHealth, Release, Sandbox, Seed, Signal, Usage};
use tokio::time::sleep;

use super::trace::Trace;
use super::{millis, row, seconds};

const CLUSTERS: usize = 2000;
/// How many Machines fall ill and recover, one after the other.
const AILING: u32 = 10;
/// Long enough for pawl to judge each change by itself.
const BETWEEN_CHANGES: Duration = Duration::from_millis(500);

pub(super) async fn management_server() -> Result<()> {
    let releases = Seed::rancher(Release::rancher(14, 2), Release::rancher(15, 0));
    let sandbox = Sandbox::start(Seed { clusters: CLUSTERS, machines: 10, ..releases }).await?;
    let trace = Trace::of(&sandbox, &["run", "rancher"]).await?;
    row(&format!("Rancher, {CLUSTERS} clusters of 10 Machines, 1 s window"), seconds(trace.elapsed), "");
    row("  CPU", seconds(trace.cpu), "under 15 s");
    row("  peak memory", trace.memory(), "under 150 MiB");
    row("  requests", trace.requests.len().to_string(), "");
    row("  CPU when one Machine changes during the watch", millis(cost_of_a_change(&sandbox).await?), "under 20 ms");
    Ok(())
}

async fn cost_of_a_change(sandbox: &Sandbox) -> Result<Duration> {
    let pod =
        sandbox.pawl(["run", "rancher", "--new", "--set=settle=1h"]).without_env("PAWL_TAKEOVER_AFTER").spawn().await?;
    pod.wait_for_output("must go on holding for 1h").await?;
    let before = Usage::of(pod.id()).own_cpu;
    for cluster in 0..AILING {
        for health in [MachineHealth::NodeDown("the kubelet has stopped".into()), MachineHealth::Running] {
            sandbox.world.set_machine(&Downstream(cluster as usize).machine(5), health).await?;
            sleep(BETWEEN_CHANGES).await;
        }
        pod.wait_for_output(&Downstream(cluster as usize).machine(5)).await?;
    }
    let spent = Usage::of(pod.id()).own_cpu - before;
    pod.signal_all(Signal::KILL);
    Ok(spent / (2 * AILING))
}
