//! Rancher's upgrade, and the charts that it then installs by itself.

use anyhow::Result;
use pawl_sandbox::kinds::*;
use pawl_sandbox::{Effect, Fault, LOCAL, Method, Object, PodFailure, Seed, StandIn, seconds_ago};
use serde_json::json;

use super::cluster::*;
use crate::harness::exits;

const WEBHOOK: &str = "cattle-system/rancher-webhook";
const AGENT: &str = "cattle-fleet-local-system/fleet-agent";

async fn statuses(cluster: &Cluster, release: &str) -> Result<Vec<String>> {
    Ok(cluster.api.helm_history(release).await?.iter().map(|revision| revision.status().into()).collect())
}

/// harvester/harvester#8384, #8684.
#[tokio::test]
async fn rancher_counts_as_upgraded_only_when_release_pods_and_version_agree() -> Result<()> {
    let cluster = Cluster::start(Seed::patch()).await?;
    let mut failed = cluster.api.add_helm_revision(RANCHER, "failed", "pre-upgrade hooks failed", 600).await?;
    (failed.0["config"]["image"]["tag"], failed.0["chart"]["metadata"]["version"]) =
        (json!("v2.14.2"), json!("2.14.2"));
    cluster.api.store_helm_revision(&failed).await?;
    cluster.world.set(|levers| levers.broken_images.insert("rancher/rancher:v2.14.2".into(), PodFailure::CrashLoop));

    cluster.run_into("CrashLoopBackOff").await?;
    assert_says(&cluster.give_up().await?, &["rancher-rolled-out", "old pods are still there", "CrashLoopBackOff"]);
    cluster.world.set(|levers| levers.broken_images.clear());
    assert_says(&cluster.finish().await?.stdout, &["revision 2 is failed", "pre-upgrade hooks failed"]);
    assert_eq!(statuses(&cluster, RANCHER).await?, ["superseded", "failed", "deployed"]);
    assert_eq!(cluster.world.effects().count(&Effect::AgentRedeployed), 1);
    Ok(())
}

/// rancher/rancher#53134.
#[tokio::test]
async fn a_revision_whose_last_write_met_a_bad_gateway_is_finished_forward() -> Result<()> {
    let cluster = Cluster::start(Seed::patch()).await?;
    let last_write = |request: &pawl_sandbox::Request| {
        request.by_helm && request.method == Method::PUT && request.key.ends_with("rancher.v2")
    };
    let gateway = cluster.proxy.inject(Fault::Status(502, "Bad Gateway".into()).on(last_write));
    cluster.finish().await?;
    assert_eq!(gateway.hits().len(), 1);
    let history = cluster.api.helm_history(RANCHER).await?;
    assert!(history[1..].iter().all(|revision| revision.chart_version() == "2.14.2"), "it is never rolled back");
    assert!(history.iter().all(|revision| !revision.status().starts_with("pending")));
    assert_eq!(cluster.world.effects().count(&Effect::RancherStarted), 1);
    Ok(())
}

/// harvester/harvester#9738, #7246. In rancher/rancher#43237 the webhook's first install was the one left pending.
#[tokio::test]
async fn an_abandoned_dependency_is_unlocked_once_no_helm_is_working_on_it() -> Result<()> {
    let cluster = Cluster::start(Seed::patch()).await?;
    let operation = "cattle-system/helm-operation-x7k2p";
    let containers = json!([{"name": "helm", "image": "shell"}, {"name": "proxy", "image": "shell"}]);
    let body = json!({"spec": {"containers": containers}, "status": {"phase": "Running"}});
    cluster.api.create(POD, operation, body).await?;
    cluster.world.on_rancher_start(|world| async move {
        world.api.add_helm_revision(FLEET, "pending-upgrade", "Preparing upgrade", 400).await?;
        let mut first = world.api.helm_history(WEBHOOK).await?.remove(0);
        first.0["info"] = json!({"status": "pending-install", "last_deployed": seconds_ago(400)});
        world.api.store_helm_revision(&first).await
    });
    cluster.run_until("rancher-bump").await?;

    let stuck = exits(1, cluster.pod("run harvester").env("PAWL_MAX_WAIT", "3s")).await?.stderr;
    assert_says(&stuck, &["fleet revision 2 is pending-upgrade", "rancher-webhook revision 1 is pending-install"]);
    assert_eq!(cluster.repairs_of("dependencies-deployed").await?, [""; 0]);

    // Its proxy keeps the pod Running.
    let state = json!({"terminated": {"exitCode": 1, "reason": "Error"}});
    let helm =
        json!({"name": "helm", "image": "shell", "imageID": "", "ready": false, "restartCount": 0, "state": state});
    cluster.api.patch_status(POD, operation, json!({"containerStatuses": [helm]})).await?;
    cluster.finish().await?;
    assert_eq!(cluster.repairs_of("dependencies-deployed").await?, ["unlock-dependency refresh-catalog-again"]);
    let fleet = cluster.api.helm_history(FLEET).await?;
    assert_eq!((fleet[2].0.text("/info/description"), fleet[3].status()), ("Rollback to 1", "deployed"));
    assert_eq!(statuses(&cluster, WEBHOOK).await?, ["failed", "deployed"]);
    Ok(())
}

/// harvester/harvester#9680, #8750.
#[tokio::test]
async fn a_dependency_deployed_at_another_version_shows_both_and_can_be_accepted() -> Result<()> {
    let cluster = Cluster::start(Seed::patch()).await?;
    let other = "109.0.3+up0.10.7";
    cluster.world.set(|levers| levers.system_chart_versions.insert("rancher-webhook".into(), other.into()));
    cluster.run_until("rancher-bump").await?;
    let words = cluster.give_up().await?;
    assert_says(&words, &["expected 109.0.2+up0.10.6", &format!("is deployed at {other}"), "pawl skip"]);
    assert!(!words.contains("no attempt"), "{words}");

    exits(0, cluster.pod("skip dependencies-deployed --reason newer")).await?;
    assert_says(&cluster.finish().await?.stdout, &["dependencies-deployed: skipped by an operator: newer"]);
    Ok(())
}

/// harvester/harvester#2011, #10720, rancher/rancher#36914.
#[tokio::test]
async fn a_catalog_that_is_missing_and_then_stale_gets_one_restart_and_two_refreshes() -> Result<()> {
    let cluster = Cluster::start(Seed::patch()).await?;
    let mut fleet = cluster.api.helm_history(FLEET).await?.remove(0);
    fleet.0["info"]["last_deployed"] = seconds_ago(86400).into();
    cluster.api.store_helm_revision(&fleet).await?;
    cluster.world.set(|levers| {
        levers.leader_forgets_repos = true;
        levers.stale_downloads.insert("rancher-charts".into(), u32::MAX);
    });
    cluster.run_into("rancher-charts [exists]").await?;
    cluster.repair_until("rancher-bump").await?;
    assert_eq!(cluster.repairs_of("catalog-recreated").await?, ["restart-rancher"]);

    for _ in 0..2 {
        let words = cluster.give_up().await?;
        assert_says(
            &words,
            &["expected 109.0.2+up0.15.2", "deployed at 109.0.0+up0.15.0", "Rancher has made no attempt"],
        );
        assert_eq!(cluster.repairs_of("dependencies-deployed").await?, ["refresh-catalog-again"; 2]);
    }
    cluster.world.set(|levers| levers.stale_downloads.clear());
    cluster.api.patch(CLUSTER_REPO, "rancher-charts", json!({"spec": {"forceUpdate": seconds_ago(3600)}})).await?;
    cluster.finish().await.map(drop)
}

#[tokio::test]
async fn an_agent_that_stays_on_the_old_fleet_is_redeployed_once() -> Result<()> {
    let cluster = Cluster::start(Seed::patch()).await?;
    cluster.world.pause(StandIn::FleetCluster);
    cluster.run_until("rancher-bump").await?;
    for _ in 0..2 {
        assert_says(&cluster.give_up().await?, &["[fleet-agent-image]: expected \"v0.15.2\", observed \"v0.15.0\""]);
        assert_eq!(cluster.repairs_of("dependencies-rolled-out").await?, ["redeploy-agent-again"]);
    }
    cluster.world.resume(StandIn::FleetCluster);
    cluster.run_until("dependency-waits").await?;
    assert_eq!(cluster.world.effects().count(&Effect::AgentRedeployed), 1);
    Ok(())
}

/// The agent vanished in harvester/harvester#5712. In #6851 Fleet's address came back late, and a restart lost it.
#[tokio::test]
async fn no_chart_is_unpaused_until_fleet_has_its_address_and_its_agent_and_capi_is_at_rest() -> Result<()> {
    let cluster = Cluster::start(Seed::minor()).await?;
    let (api, config) = (&cluster.api, "cattle-fleet-system/fleet-controller");
    cluster.run_until("rancher-bump").await?;
    assert!(!api.get(CONFIG_MAP, config).await?.text("/data/config").contains("10.53.0.80"));
    api.delete(DEPLOYMENT, AGENT).await?;
    cluster.pause_capi(true).await?;
    // An old Rancher pod that restarts deletes the Setting that it does not know.
    api.delete(RANCHER_SETTING, "tls-internal-cn-allowed-services").await?;

    let pod = cluster.pod("run harvester --set settle=500ms").spawn().await?;
    pod.wait_for_output("[fleet-agent]: it does not exist").await?;
    api.patch_status(FLEET_CLUSTER, LOCAL, json!({"agentConfigChanged": true})).await?;
    pod.wait_for_output("[settled]: it is paused").await?;
    cluster.world.pause(StandIn::Capi);
    cluster.world.pause(StandIn::FleetCluster);
    cluster.pause_capi(false).await?;
    pod.wait_for_output("has not been reconciled").await?;
    cluster.world.resume(StandIn::Capi);
    pod.wait_for_output("[redeployed]: expected 1, observed 0").await?;
    assert_says(api.get(CONFIG_MAP, config).await?.text("/data/config"), &["10.53.0.80", "agentCheckinInterval"]);
    assert_eq!(cluster.paused_charts().await?.len(), 4);

    cluster.world.resume(StandIn::FleetCluster);
    cluster.see_through(pod).await?;
    assert_eq!(api.get(FLEET_CLUSTER, LOCAL).await?["spec"]["redeployAgentGeneration"], 1);
    assert_says(api.get(RANCHER_SETTING, "tls-internal-cn-allowed-services").await?.text("/value"), &["rke2-traefik"]);
    Ok(())
}
