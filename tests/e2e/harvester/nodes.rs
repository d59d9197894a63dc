//! The Plan that keeps the new Rancher from restarting RKE2.

use anyhow::Result;
use pawl_sandbox::kinds::*;
use pawl_sandbox::{Effect, Object, PodFailure, Seed};
use serde_json::json;

use super::cluster::*;
use crate::harness::journal::Journal;

fn plan_runs(cluster: &Cluster, node: &str) -> u32 {
    cluster.world.effects().count(&Effect::PlanRan(node.into()))
}

async fn plan_step(cluster: &Cluster) -> Result<String> {
    let journal = Journal::of(cluster).await?.content();
    let mut steps = journal["steps"].as_object().into_iter().flatten().map(|(key, _)| key.clone());
    Ok(steps.find(|key| key.starts_with("hold-rke2[")).unwrap_or_default())
}

/// harvester/harvester#5690, #9605.
#[tokio::test]
async fn a_plan_whose_image_cannot_be_pulled_names_it_and_is_adopted_by_the_next_pod() -> Result<()> {
    let cluster = Cluster::start(Seed::patch()).await?;
    // The Plan does not select this node, so it must not be waited for.
    cluster.api.patch(NODE, "node-2", json!({"metadata": {"labels": {"harvesterhci.io/managed": null}}})).await?;
    cluster.world.set(|levers| levers.broken_images.insert("bci-base".into(), PodFailure::ImagePull));
    cluster.run_into("ImagePullBackOff").await?;
    let words = cluster.give_up().await?;
    assert_says(&words, &["0 of 2 nodes are done", "node-0", "ImagePullBackOff", "bci/bci-base:16.0"]);
    assert_eq!(cluster.repairs_of(&plan_step(&cluster).await?).await?, [""; 0], "its jobs are active");

    cluster.world.set(|levers| levers.broken_images.clear());
    cluster.run_until("quiesce").await?;
    assert_eq!(["node-0", "node-1", "node-2"].map(|node| plan_runs(&cluster, node)), [1, 1, 0]);
    let plan_writes = cluster.proxy.changes().into_iter().filter(|change| change.resource == PLAN.resource());
    assert_eq!(plan_writes.map(|change| change.method.to_string()).collect::<Vec<_>>(), ["POST", "DELETE"]);
    Ok(())
}

#[tokio::test]
async fn a_node_that_is_down_is_the_plans_cause_and_finished_pods_are_not() -> Result<()> {
    let cluster = Cluster::start(Seed::patch()).await?;
    cluster.world.set_node_ready("node-2", false).await?;
    let pod = cluster.pod("run harvester --skip-check nodes-ready").spawn().await?;
    pod.wait_for_output("2 of 3 nodes are done").await?;
    cluster.evict(pod).await?;
    // What the kubelet reports of a pod that has ended.
    let completed = json!({"conditions": [{"type": "Ready", "status": "False", "reason": "PodCompleted"}]});
    for pod in cluster.api.list(POD).await?.iter().filter(|pod| pod["status"]["phase"] == "Succeeded") {
        cluster.api.patch_status(POD, &pod.key(), completed.clone()).await?;
    }
    let words = cluster.give_up().await?;
    assert_says(&words, &["left: node-2", "Kubelet stopped posting node status"]);
    assert!(!words.contains("PodCompleted"), "{words}");
    Ok(())
}

/// harvester/harvester#9880.
#[tokio::test]
async fn an_upgrade_controller_that_ignores_the_plan_is_restarted_once() -> Result<()> {
    let cluster = Cluster::start(Seed::patch()).await?;
    cluster.world.set(|levers| levers.upgrade_controller_wedged = true);
    cluster.run_into("has not taken it up").await?;
    // Any earlier, and preflight would refuse.
    cluster
        .world
        .set(|levers| drop(levers.broken_images.insert("system-upgrade-controller".into(), PodFailure::CrashLoop)));
    for _ in 0..2 {
        assert_says(&cluster.give_up().await?, &["system-upgrade-controller has not taken it up"]);
        assert_eq!(cluster.repairs_of(&plan_step(&cluster).await?).await?, ["restart-upgrade-controller"]);
    }
    assert_eq!(cluster.proxy.change_counts()["deployments.apps cattle-system/system-upgrade-controller"], 1);

    cluster.world.set(|levers| levers.broken_images.clear());
    assert_says(&cluster.run_until("quiesce").await?.stdout, &["Repairs:", "restart-upgrade-controller"]);
    assert_eq!(plan_runs(&cluster, "node-0"), 1);
    Ok(())
}

/// rancher/rancher#41965. The drop-in lies under /run.
#[tokio::test]
async fn helm_does_not_run_until_a_rebooted_node_and_an_unpaused_chart_are_quiet_again() -> Result<()> {
    let cluster = Cluster::start(Seed::patch()).await?;
    cluster.run_until("quiesce").await?;
    cluster.world.reboot_node("node-1").await?;
    cluster.edit_chart("harvester-crd", json!({"paused": null})).await?;

    let pod = cluster.pod("run harvester --until rancher-bump").spawn().await?;
    pod.wait_for_output("ManagedChart fleet-local/harvester-crd is not paused").await?;
    assert_eq!(cluster.api.helm_history(RANCHER).await?.len(), 1);
    cluster.edit_chart("harvester-crd", json!({"paused": true})).await?;
    assert_eq!(pod.wait().await?.code, 0, "{}", pod.stderr());

    assert_eq!(plan_runs(&cluster, "node-1"), 2);
    let effects = cluster.world.effects();
    assert_eq!((effects.count(&Effect::RancherStarted), effects.harms), (1, vec![]));
    Ok(())
}
