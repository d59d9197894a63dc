//! A second pod, and a second Upgrade, on a cluster that the first left half done.

use anyhow::Result;
use pawl_sandbox::kinds::*;
use pawl_sandbox::{Effect, Fault, Object, Seed, StandIn};
use serde_json::{Value, json};

use super::cluster::*;
use super::report::{CHECK, Report};
use crate::harness::journal::Journal;
use crate::harness::{Snapshot, exits};

const SECOND: &str = "hvst-upgrade-again";

/// harvester/harvester#10312 died on a delete that had happened, and #10938 on its own backup of an absent value.
#[tokio::test]
async fn a_run_takes_over_from_a_script_that_died_half_way() -> Result<()> {
    let cluster = Cluster::start(Seed::patch()).await?;
    let (api, upgrade) = (&cluster.api, cluster.world.seed.upgrade_key());
    for name in FOUR_CHARTS {
        cluster.edit_chart(name, json!({"paused": true})).await?;
    }
    // The chart says [], but it is paused, so KubeVirt still migrates.
    cluster.edit_chart("harvester", json!({"values": {"kubevirt": update_methods(json!([]))}})).await?;
    api.patch(UPGRADE, &upgrade, json!({"metadata": {"annotations": {SAVED_METHODS: "null"}}})).await?;
    for name in ["rancher-charts", "rancher-rke2-charts", "rancher-partner-charts"] {
        api.delete(CLUSTER_REPO, name).await?;
    }
    api.delete(RANCHER_SETTING, "chart-default-branch").await?;
    let plan = format!("cattle-system/{}-skip-restart-rancher-system-agent", cluster.world.seed.upgrade);
    api.create(PLAN, &plan, json!({"spec": {"version": "5eed1e55", "upgrade": {"image": "old"}}})).await?;

    let summary = cluster.finish().await?.stdout;
    assert_says(&summary, &["fleet-local/harvester-crd is already paused", &format!("Plan {plan} is left")]);
    assert_eq!(api.get(UPGRADE, &upgrade).await?.annotation(SAVED_METHODS), "null");
    assert_eq!(cluster.world.effects().count(&Effect::ChartRun("harvester".into())), 2);
    Ok(())
}

/// harvester/harvester#10677, harvester/harvester-installer#1278.
#[tokio::test]
async fn a_second_pod_leaves_kubevirt_to_fleet_and_raises_no_timeout() -> Result<()> {
    let cluster = Cluster::start(Seed::patch()).await?;
    for change in ["workloadUpdateMethods", "last-upgrade-time"] {
        let kill =
            Fault::KillAfter.on(move |write| write.writes(MANAGED_CHART, HARVESTER) && write.body_contains(change));
        cluster.proxy.inject(kill);
        exits(137, cluster.pod("run harvester")).await?;
        Journal::forget_holder(&cluster).await?;
    }
    cluster.finish().await?;

    let kubevirt = cluster.api.get(KUBEVIRT, KUBEVIRT_KEY).await?;
    let owners = kubevirt.items("/metadata/managedFields").iter().filter(|entry| entry["subresource"] != "status");
    assert_eq!(owners.map(|entry| entry.text("/manager")).collect::<Vec<_>>(), ["fleetagent"]);
    for name in FOUR_CHARTS {
        assert_eq!(cluster.chart(name).await?["timeoutSeconds"], 600, "{name}");
    }
    assert_eq!(cluster.world.effects().count(&Effect::ChartRun("harvester".into())), 2);
    assert_eq!(cluster.api.get(UPGRADE, &cluster.world.seed.upgrade_key()).await?.annotation(SAVED_METHODS), "null");
    Ok(())
}

/// harvester/harvester#8195, #7560.
#[tokio::test]
async fn an_abort_after_the_upgrade_is_deleted_leaves_nothing_in_the_next_ones_way() -> Result<()> {
    let cluster = Cluster::start(Seed::patch()).await?;
    let before = Snapshot::take(&cluster).await?;
    cluster.run_until("quiesce").await?;
    cluster.api.delete(UPGRADE, &cluster.world.seed.upgrade_key()).await?;
    assert_says(&exits(4, cluster.pod("run harvester")).await?.stderr, &["does not exist", "pawl abort"]);
    assert_says(&exits(0, cluster.pod("status")).await?.stdout, &["fleet-local/rancher-logging-crd", "paused"]);

    cluster.world.add_upgrade(SECOND).await?;
    let check = async || Report::of(0, cluster.pod(CHECK).env("HARVESTER_UPGRADE_NAME", SECOND)).await;
    let report = check().await?;
    report.assert_check("charts-healthy", "warned", &["fleet-local/harvester is already paused"]);
    report.assert_check("no-leftovers", "warned", &[&cluster.world.seed.upgrade, "did not finish"]);

    exits(0, cluster.pod("abort")).await?;
    let after = Snapshot::take(&cluster).await?;
    for name in FOUR_CHARTS {
        let chart = format!("{} fleet-local/{name}", MANAGED_CHART.resource());
        assert_eq!(after.0[&chart], before.0[&chart]);
    }
    assert_eq!(check().await?.checks(&["blocked", "warned"]), [""; 0]);
    Ok(())
}

async fn finish_under_a_new_upgrade(cluster: &Cluster) -> Result<Value> {
    cluster.world.fail_upgrade().await?;
    assert_says(&exits(4, cluster.pod("run harvester")).await?.stderr, &["has failed; create a new one"]);
    cluster.world.add_upgrade(SECOND).await?;
    let pod = cluster.pod("run harvester").env("HARVESTER_UPGRADE_NAME", SECOND).spawn().await?;
    assert_says(&cluster.see_through(pod).await?.stdout, &["did not finish"]);

    assert!(cluster.api.find(HELM_CHART_CONFIG, "kube-system/rke2-traefik").await?.is_some());
    assert_eq!(cluster.world.effects().count(&Effect::RancherStarted), 1);
    let upgrade = cluster.api.get(UPGRADE, &format!("harvester-system/{SECOND}")).await?;
    assert_eq!(upgrade.annotation(SAVED_METHODS), "null", "the first attempt's [] is not the original");
    Ok(upgrade)
}

/// harvester/harvester#4965, #3098.
#[tokio::test]
async fn a_new_upgrade_whose_source_is_already_the_target_still_takes_the_steps_of_the_old_line() -> Result<()> {
    let cluster = Cluster::start(Seed::minor()).await?;
    cluster.run_until("managed-charts").await?;
    assert_eq!(finish_under_a_new_upgrade(&cluster).await?["status"]["previousVersion"], "v1.9.0");
    assert_eq!(cluster.world.effects().count(&Effect::ChartRun("harvester".into())), 2);
    Ok(())
}

/// The script waits for ever here, for a chart that has left the repository.
#[tokio::test]
async fn a_new_upgrade_does_not_need_the_old_chart_once_the_repository_has_dropped_it() -> Result<()> {
    let cluster = Cluster::start(Seed::minor()).await?;
    cluster.run_until("capi-settle").await?;
    cluster.world.pause(StandIn::FleetAgent);
    cluster.run_into("has not applied the new spec").await?;
    // What Harvester's controller does when an Upgrade fails.
    cluster.edit_chart("harvester", json!({"values": {"kubevirt": update_methods(Value::Null)}})).await?;
    for name in FOUR_CHARTS {
        cluster.edit_chart(name, json!({"paused": null})).await?;
    }
    cluster.world.resume(StandIn::FleetAgent);
    assert_eq!(finish_under_a_new_upgrade(&cluster).await?["status"]["previousVersion"], "v1.8.1");
    Ok(())
}
