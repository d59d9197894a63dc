use anyhow::Result;
use pawl_sandbox::kinds::*;
use pawl_sandbox::*;
use serde_json::{Value, json};

use super::upgrade_rancher;
use crate::harness::exits;

const CHART: &str = "fleet-local/harvester";

/// Patches an object, and reads it again once the stand-ins have answered.
async fn after(sandbox: &Sandbox, kind: Kind, key: &str, patch: Value) -> Result<Value> {
    sandbox.api.patch(kind, key, patch).await?;
    sandbox.world.settled().await?;
    sandbox.api.get(kind, key).await
}

#[tokio::test]
async fn an_unprepared_rancher_upgrade_is_recorded_as_harmful() -> Result<()> {
    let sandbox = Sandbox::start(Seed::legacy()).await?;
    for name in ["rancher-charts", "rancher-rke2-charts"] {
        sandbox.api.delete(CLUSTER_REPO, name).await?;
    }
    sandbox.world.on_rancher_start(|world| async move { world.reboot_node("node-1").await });
    sandbox.api.patch(MANAGED_CHART, CHART, json!({"spec": {"paused": true}})).await?;
    let chart = sandbox.repository.rancher_chart.display();
    let upgrade = format!("upgrade rancher {chart} -n cattle-system --reuse-values --set rancherImageTag=v2.14.2");
    exits(0, super::helm(&sandbox, &upgrade)).await?;
    sandbox.world.settled().await?;

    let effects = sandbox.world.effects();
    for harm in
        [Harm::Rke2Restarted("node-1".into()), Harm::MultusUnprotected, Harm::ChartNotPaused("harvester-crd".into())]
    {
        assert!(effects.harms.contains(&harm), "{effects:?}");
    }
    assert!(!effects.harms.contains(&Harm::ChartNotPaused("harvester".into())));
    assert!(effects.harms.iter().any(|harm| matches!(harm, Harm::MultiClusterManagementOn(_))));
    assert_eq!(effects.count(&Effect::RepoCreated("rancher-charts".into())), 1);
    assert_eq!(
        sandbox.api.helm_history("cattle-fleet-system/fleet").await?[1].chart_version(),
        Release::v1_8_1().fleet
    );
    let cluster = sandbox.api.get(Capi::V1beta2.cluster(), LOCAL).await?;
    assert_ne!(cluster["status"]["observedGeneration"], cluster["metadata"]["generation"], "the old webhooks block it");
    Ok(())
}

#[tokio::test]
async fn a_chart_shows_the_stale_ready_and_each_class_of_failure() -> Result<()> {
    let sandbox = Sandbox::start(Seed::patch()).await?;
    let (world, mut timeout) = (&sandbox.world, 600);
    let mut redeploy = || {
        timeout += 1;
        after(&sandbox, MANAGED_CHART, CHART, json!({"spec": {"timeoutSeconds": timeout}}))
    };
    world.pause(StandIn::FleetAgent);
    world.set(|levers| levers.stale_ready = true);
    let stale = &redeploy().await?["status"];
    assert_eq!([&stale["observedGeneration"], &stale["summary"]["ready"], &stale["unavailable"]], [2, 1, 1]);
    world.set(|levers| levers.stale_ready = false);
    world.resume(StandIn::FleetAgent);

    for (failure, state, message) in [
        (ChartFailure::Conflict("conflict".into()), "WaitApplied", ""),
        (ChartFailure::Error("boom".into()), "ErrApplied", "boom"),
        (ChartFailure::NotInstalled("unknown field".into()), "NotReady", "not installed: unknown field"),
        (ChartFailure::Modified, "Modified", ""),
    ] {
        world.set(|levers| levers.chart_failures.insert("harvester".into(), failure));
        let chart = redeploy().await?;
        assert_eq!(chart.text("/status/display/state"), state);
        assert_eq!(chart.text("/status/summary/nonReadyResources/0/message"), message);
    }
    world.set(|levers| levers.chart_failures.clear());
    assert!(redeploy().await?.is("Ready"));

    let strategy = |methods| json!({"spec": {"workloadUpdateStrategy": {"workloadUpdateMethods": methods}}});
    sandbox.api.patch_as("kubectl-patch", KUBEVIRT, "harvester-system/kubevirt", strategy(["Evict"])).await?;
    assert_eq!(redeploy().await?.text("/status/display/state"), "WaitApplied");
    let history = sandbox.api.helm_history("harvester-system/harvester").await?;
    assert!(history[history.len() - 1].0.text("/info/description").contains("conflict with \"kubectl-patch\""));

    let missing = after(&sandbox, MANAGED_CHART, CHART, json!({"spec": {"version": "1.8.1"}})).await?;
    assert_eq!(missing.condition("Defined").unwrap()["message"], "no chart version found for harvester-1.8.1");
    Ok(())
}

#[tokio::test]
async fn a_plan_waits_for_its_image_and_runs_once_on_each_node() -> Result<()> {
    let sandbox = Sandbox::start(Seed::minor()).await?;
    sandbox.world.set(|levers| levers.broken_images.insert("bci-base".into(), PodFailure::ImagePull));
    let spec = json!({
        "concurrency": 2, "version": "hvst-upgrade-r5nk6", "serviceAccountName": "system-upgrade-controller",
        "nodeSelector": {"matchLabels": {"harvesterhci.io/managed": "true"}}, "upgrade": {"image": "bci-base:16.0"},
    });
    sandbox.api.create(PLAN, "cattle-system/prepare", json!({"spec": spec})).await?;
    sandbox.world.settled().await?;
    let pods = sandbox.api.select(POD, "", "upgrade.cattle.io/plan=prepare").await?;
    let reasons: Vec<_> = pods.iter().map(|pod| pod.text("/status/containerStatuses/0/state/waiting/reason")).collect();
    assert_eq!(reasons, ["ImagePullBackOff"; 2]);

    sandbox.world.set(|levers| levers.broken_images.clear());
    let plan = sandbox.api.until(PLAN, "cattle-system/prepare", |plan| plan.is("Complete")).await?;
    assert_eq!(plan["status"]["latestHash"], "cb25898bb762030723094d6da446c7e3a4994d7a3f5399bf8979fee0");
    let runs: Vec<_> = sandbox.world.effects().counts.into_iter().collect();
    assert_eq!(runs, [0, 1, 2].map(|node| (Effect::PlanRan(format!("node-{node}")), 1)));
    Ok(())
}

#[tokio::test]
async fn a_busy_addon_refuses_updates_and_the_agent_is_redeployed_once() -> Result<()> {
    let sandbox = Sandbox::start(Seed::minor()).await?;
    let (addon, update) = ("harvester-system/pcidevices-controller", json!({"spec": {"version": "1.9.0"}}));
    sandbox.world.set(|levers| levers.busy_addons.insert("pcidevices-controller".into()));
    sandbox.world.settled().await?;
    let refusal = sandbox.api.patch(ADDON, addon, update.clone()).await.unwrap_err();
    assert!(format!("{refusal:#}").contains("denied the request: cannot perform operation"), "{refusal:#}");
    sandbox.world.set(|levers| levers.busy_addons.clear());
    sandbox.world.settled().await?;
    assert_eq!(after(&sandbox, ADDON, addon, update).await?["status"]["status"], "AddonDeploySuccessful");
    assert_eq!(sandbox.api.get(HELM_CHART, addon).await?["spec"]["version"], "1.9.0");

    let cluster = after(&sandbox, FLEET_CLUSTER, LOCAL, json!({"spec": {"redeployAgentGeneration": 1}})).await?;
    assert!(cluster["status"]["agentDeployedGeneration"] == 1 && cluster.is("Ready"));
    assert_eq!(sandbox.world.effects().count(&Effect::AgentRedeployed), 1);
    Ok(())
}

#[tokio::test]
async fn a_stale_record_costs_a_live_node_when_rancher_starts_and_backups_complete() -> Result<()> {
    let seed = Seed { backup_operator: true, ..Seed::rancher(Release::rancher(8, 0), Release::rancher(8, 1)) };
    let sandbox = Sandbox::start(seed).await?;
    sandbox.api.create(BACKUP, "before", json!({"spec": {"resourceSetName": "rancher-resource-set"}})).await?;
    sandbox.world.strand_record(Downstream(0), 1).await?;
    exits(0, upgrade_rancher(&sandbox)).await?;
    sandbox.world.settled().await?;
    assert_eq!(sandbox.world.effects().harms, [Harm::NodeDeleted(Downstream(0).node(1))]);
    assert_eq!(sandbox.world.effects().count(&Effect::BackupTaken), 1);
    Ok(())
}

#[tokio::test]
async fn ranchers_chart_runs_its_hook_and_names_its_deployment_after_itself() -> Result<()> {
    let prime = Release { rancher_chart_name: "rancher-prime".into(), ..Release::rancher(13, 1) };
    let seed =
        Seed { rancher_values: json!({"preUpgradeHook": true}), ..Seed::rancher(Release::rancher(13, 0), prime) };
    let sandbox = Sandbox::start(seed).await?;
    sandbox.world.set(|levers| levers.broken_images.insert("rancher/shell".into(), PodFailure::CrashLoop));
    assert!(exits(1, upgrade_rancher(&sandbox)).await?.stderr.contains("pre-upgrade hooks failed"));

    sandbox.world.set(|levers| levers.broken_images.clear());
    exits(0, upgrade_rancher(&sandbox)).await?;
    sandbox.world.settled().await?;
    assert!(sandbox.api.get(DEPLOYMENT, "cattle-system/rancher-rancher-prime").await?.is("Available"));
    assert_eq!(sandbox.api.find(DEPLOYMENT, "cattle-system/rancher").await?, None);
    assert_eq!(sandbox.api.get(RANCHER_SETTING, "server-version").await?["value"], "v2.13.1");
    Ok(())
}
