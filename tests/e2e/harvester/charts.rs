//! ManagedCharts that Fleet does not bring to readiness, and what runs on them.

use anyhow::Result;
use pawl_sandbox::kinds::*;
use pawl_sandbox::{ChartFailure, Effect, Harm, LOCAL, Object, PodFailure, Seed, StandIn};
use serde_json::{Value, json};

use super::cluster::*;

const CRDS: &str = "deploy-crds[harvester-crd]";

fn fail_chart(cluster: &Cluster, chart: &str, failure: ChartFailure) {
    cluster.world.set(|levers| levers.chart_failures = [(chart.into(), failure)].into());
}

fn mend_charts(cluster: &Cluster) {
    cluster.world.set(|levers| levers.chart_failures.clear());
}

/// harvester/harvester#10693, #5923. In #6851 the agent was replaced in the middle of the Helm run.
#[tokio::test]
async fn a_chart_that_still_shows_the_old_ready_does_not_pass_until_helm_has_deployed_it() -> Result<()> {
    let cluster = Cluster::start(Seed::patch()).await?;
    cluster.world.set(|levers| (levers.stale_ready, levers.harvester_refills_fleet_config) = (true, true));
    fail_chart(&cluster, "harvester-crd", ChartFailure::Hang);
    cluster.run_into("harvester-crd: revision 2 is pending-upgrade").await?;
    let shown = cluster.api.get(MANAGED_CHART, "fleet-local/harvester-crd").await?;
    assert!(shown.is("Ready") && shown["status"]["summary"]["ready"] == 1 && shown["spec"]["version"] == "1.8.1");
    assert_says(&cluster.give_up().await?, &[CRDS, "has not applied the new spec", "revision 2 is pending-upgrade"]);
    assert_eq!(cluster.chart("harvester").await?["paused"], true);

    cluster.api.patch_status(FLEET_CLUSTER, LOCAL, json!({"agentConfigChanged": true})).await?;
    cluster.world.settled().await?;
    mend_charts(&cluster);
    assert_eq!(cluster.spawn().await?.wait().await?.code, 0);
    cluster.assert_upgraded().await?;
    assert_eq!(cluster.world.effects().harms, [Harm::HelmRunKilled("harvester-system/harvester-crd".into())]);
    Ok(())
}

/// harvester/harvester#10677, #10899. Fleet reports nothing; only Helm's failed revision holds the conflict.
#[tokio::test]
async fn a_foreign_owner_of_a_kubevirt_field_is_named_and_left_alone() -> Result<()> {
    let cluster = Cluster::start(Seed::patch()).await?;
    cluster.api.patch_as("kubectl-patch", KUBEVIRT, KUBEVIRT_KEY, update_methods(json!(["Evict"]))).await?;
    cluster.run_into("conflict with").await?;
    let words = cluster.give_up().await?;
    assert_says(&words, &["WaitApplied", "\"kubectl-patch\"", "workloadUpdateMethods", KUBEVIRT_KEY]);
    assert!(!cluster.proxy.writes().iter().any(|write| write.resource == KUBEVIRT.resource()));

    cluster.api.patch_as("kubectl-patch", KUBEVIRT, KUBEVIRT_KEY, update_methods(Value::Null)).await?;
    assert_says(&cluster.run_until("quiesce").await?.stdout, &["kubevirt-unowned: kubectl-patch owns"]);
    assert_eq!(cluster.chart("harvester").await?["timeoutSeconds"], 600);
    Ok(())
}

#[tokio::test]
async fn the_new_harvester_chart_is_held_back_if_someone_has_turned_live_migration_on_again() -> Result<()> {
    let cluster = Cluster::start(Seed::patch()).await?;
    cluster.run_until("capi-settle").await?;
    cluster.edit_chart("harvester", json!({"values": {"kubevirt": update_methods(json!(["LiveMigrate"]))}})).await?;
    cluster.run_into("migration-still-off: waiting").await?;
    assert_says(&cluster.give_up().await?, &["expected [], observed [\"LiveMigrate\"]"]);
    assert_eq!(cluster.chart("harvester").await?["version"], "1.8.0");
    Ok(())
}

/// A locked release in harvester/harvester#3616, a hook that timed out in #7441, a Modified bundle in #8203.
#[tokio::test]
async fn fleets_errors_are_quoted_and_only_a_chart_it_has_given_up_on_is_forced_once() -> Result<()> {
    let cluster = Cluster::start(Seed::minor()).await?;
    let locked = "another operation (install/upgrade/rollback) is in progress";
    fail_chart(&cluster, "harvester-crd", ChartFailure::Error(locked.into()));
    cluster.run_into(locked).await?;
    assert_says(&cluster.give_up().await?, &["fleet-local/harvester-crd", locked]);
    assert_eq!(cluster.repairs_of(CRDS).await?, [""; 0], "the agent retries this by itself");

    fail_chart(&cluster, "harvester", ChartFailure::Modified);
    cluster.run_into("[unmodified]").await?;
    cluster.give_up().await?;
    assert_says(&cluster.give_up().await?, &["Deployment harvester differs from the chart", "minReadySeconds"]);
    assert_eq!(cluster.repairs_of("deploy-harvester").await?, ["force-helm-run"]);

    let timeout = ChartFailure::NotInstalled("timed out waiting for the condition".into());
    cluster.world.set(|levers| levers.chart_failures_once.insert("rancher-logging-crd".into(), timeout));
    mend_charts(&cluster);
    cluster.run_into("not installed: timed out waiting for the condition").await?;
    cluster.repair_until("managed-charts").await?;
    assert_says(&cluster.finish().await?.stdout, &["deploy-addon-crds[rancher-logging-crd]: force-helm-run"]);
    for (name, timeout) in FOUR_CHARTS.into_iter().zip([601, 600, 600, 601]) {
        assert_eq!(cluster.chart(name).await?["timeoutSeconds"], timeout, "{name}");
    }
    Ok(())
}

#[tokio::test]
async fn a_chart_catalog_that_fails_or_lacks_the_new_version_is_refreshed_a_bounded_number_of_times() -> Result<()> {
    let cluster = Cluster::start(Seed::patch()).await?;
    cluster.world.set(|levers| {
        levers.failing_downloads.insert("harvester-charts".into(), "connection reset by peer".into());
        levers.stale_downloads.insert("harvester-charts".into(), 1);
    });
    cluster.run_into("connection reset by peer").await?;
    cluster.give_up().await?;
    assert_says(&cluster.give_up().await?, &["charts-refreshed", "Downloaded=False", "connection reset by peer"]);
    assert_eq!(cluster.repairs_of("charts-refreshed").await?, ["refresh-charts-again"; 3]);

    cluster.world.set(|levers| levers.failing_downloads.clear());
    cluster.api.patch(CLUSTER_REPO, "harvester-charts", json!({"spec": {"forceUpdate": null}})).await?;
    cluster.run_into("no chart version found for harvester-crd-1.8.1").await?;
    let pod = cluster.pod("run harvester --set refreshAfter=1s").spawn().await?;
    cluster.see_through(pod).await?;
    assert_eq!(cluster.repairs_of(CRDS).await?[0], "refresh-charts-again");
    assert_eq!(cluster.world.effects().count(&Effect::ChartRun("harvester-crd".into())), 1);
    Ok(())
}

/// Nothing in the pipeline knows these faults. The first lies four objects below the ManagedChart.
#[tokio::test]
async fn stalls_that_no_one_has_reported_are_traced_to_a_pod_or_an_event() -> Result<()> {
    let cluster = Cluster::start(Seed::patch()).await?;
    cluster.run_until("quiesce").await?;
    let failure = PodFailure::Waiting("CreateContainerConfigError".into(), "secret \"serving-ca\" not found".into());
    cluster.world.set(|levers| levers.broken_images.insert("rancher/harvester:v1.8.1".into(), failure));
    fail_chart(&cluster, "harvester", ChartFailure::NotReady);
    cluster.run_into("CreateContainerConfigError").await?;

    let words = cluster.give_up().await?;
    let first_cause = words.lines().find(|line| line.contains("because")).unwrap_or_default();
    assert_says(first_cause, &["pods harvester-system/harvester-", "container apiserver", "\"serving-ca\" not found"]);

    cluster.world.pause(StandIn::Workloads);
    let key = "longhorn-system/longhorn-manager";
    let set = cluster.api.patch(DAEMON_SET, key, json!({"spec": {"minReadySeconds": 1}})).await?;
    let event = json!({
        "involvedObject": {"namespace": set.namespace(), "uid": set.uid()},
        "type": "Warning", "reason": "FailedCreate", "message": "exceeded quota: storage-pods",
    });
    cluster.api.create(EVENT, &format!("{key}.1"), event).await?;
    mend_charts(&cluster);
    cluster.world.settled().await?;
    assert_says(&cluster.give_up().await?, &["longhorn-upgraded", "FailedCreate: exceeded quota: storage-pods"]);
    Ok(())
}

/// The image lacked its registry in harvester/harvester#9946. The count of managers never came to 1 in #6972 and #7840.
#[tokio::test]
async fn longhorn_is_done_when_each_storage_node_has_a_new_manager_for_each_engine() -> Result<()> {
    let cluster = Cluster::start(Seed { witness: true, ..Seed::patch() }).await?;
    let api = &cluster.api;
    api.patch(HARVESTER_SETTING, "longhorn-v2-data-engine-enabled", json!({"value": "true"})).await?;
    api.create(LONGHORN_NODE, "longhorn-system/departed", json!({"spec": {}})).await?;
    // One image's name has no registry anywhere, and the other has it in its repository.
    let image = json!({"longhorn": {"manager": {"repository": "docker.io/longhornio/longhorn-manager"}}});
    let longhorn = json!({"global": {"imageRegistry": ""}, "image": image});
    cluster.edit_chart("harvester", json!({"values": {"longhorn": longhorn}})).await?;
    cluster.world.pause(StandIn::Longhorn);
    api.create(LONGHORN_NODE, "longhorn-system/node-2", json!({"spec": {}})).await?;

    cluster.run_into("[instance-managers]").await?;
    let words = cluster.give_up().await?;
    let lacking = ["v1", "v2"].map(|engine| format!("node-0 has no running {engine} instance manager on v1.11.2"));
    assert_says(&words, &[&lacking[0], &lacking[1], "instance-manager:v1.11.1 running", "not a Kubernetes node"]);
    assert!(!words.contains("node-2"), "a witness needs none: {words}");

    api.delete(LONGHORN_NODE, "longhorn-system/departed").await?;
    cluster.world.resume(StandIn::Longhorn);
    cluster.finish().await.map(drop)
}
