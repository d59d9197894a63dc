//! The watch over downstream clusters, on both versions of Cluster API.

use anyhow::{Context, Result};
use pawl_sandbox::kinds::*;
use pawl_sandbox::{ClusterHealth, Downstream, MachineHealth, Object, Sandbox, Seed};
use serde_json::{Value, json};

use super::*;

const WINDOW: &str = "downstream-healthy: waiting for [stable]";
const PROBES: &str = "waiting for probes: etcd";

async fn hold_and_delete(sandbox: &Sandbox, kind: Kind, key: &str) -> Result<()> {
    sandbox.api.patch(kind, key, json!({"metadata": {"finalizers": ["example.com/hold"]}})).await?;
    sandbox.api.delete(kind, key).await
}

/// Everything that the last diagnosis of a run with `--output json` observed.
fn observed(outcome: &Outcome) -> Result<Vec<String>> {
    let mut events = outcome.stdout.lines().rev().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let last = events.find(|event| event["event"] == "waiting").context("no diagnosis")?;
    Ok(serde_json::from_value(last["observed"].clone())?)
}

async fn each_harm_fails_the_run(capi: Capi) -> Result<()> {
    let sandbox = Sandbox::start(Seed { capi: Some(capi), clusters: 6, backup_operator: true, ..seed(12, 13) }).await?;
    let (api, world, shop) = (&sandbox.api, &sandbox.world, Downstream);
    exits(0, pawl(&sandbox, "run", &["--until", "dependencies"])).await?;
    let backup = api.list(BACKUP).await?[0].text("/status/filename").to_owned();

    world.set_machine(&shop(0).machine(0), MachineHealth::Waiting(PROBES.into())).await?;
    world.set_machine(&shop(0).machine(1), MachineHealth::NodeDown("kubelet is silent".into())).await?;
    world.set_cluster(shop(1), ClusterHealth::Disconnected("agent is not connected".into())).await?;
    let stalled = exits(1, pawl(&sandbox, "run", &["--set", "watchLimit=0s"])).await?;
    let last_words = stalled.stderr.rsplit_once("error: ").context("no error")?.1;
    for part in [&shop(0).machine(0), PROBES, "kubelet is silent", "shop-1", "agent is not connected", &backup] {
        assert!(last_words.contains(part), "{part:?} is not in {last_words}");
    }

    // A loss ends the watch at once, also in the middle of its window.
    for number in 0..2 {
        world.set_machine(&shop(0).machine(number), MachineHealth::Running).await?;
    }
    world.set_cluster(shop(1), ClusterHealth::Active).await?;
    let pod = pawl(&sandbox, "run", &[]).env("RANCHER_SETTLE", "1h").spawn().await?;
    pod.wait_for_output(WINDOW).await?;
    api.delete(capi.machine(), &shop(0).machine(0)).await?;
    let lost = pod.wait().await?;
    assert_eq!(lost.code, 1, "{lost}");
    says(&lost, &["shop-0-pool-m0 (node shop-0-host-0) is gone", &backup]);

    hold_and_delete(&sandbox, capi.machine(), &shop(0).machine(1)).await?;
    world.set_machine(&shop(0).machine(2), MachineHealth::Failed("the VM is gone".into())).await?;
    api.delete(capi.machine(), &shop(1).machine(0)).await?;
    world.add_machine(shop(1), 7).await?;
    // One more leaves than the smaller pool explains.
    world.scale_down(shop(2), 2).await?;
    api.delete(capi.machine(), &shop(2).machine(0)).await?;
    let template = json!({"spec": {"template": {"spec": {"infrastructureRef": {"name": "template-2"}}}}});
    api.patch(capi.machine_deployment(), &shop(3).pool(), template).await?;
    api.delete(RANCHER_CLUSTER, &shop(3).id()).await?;
    hold_and_delete(&sandbox, RANCHER_CLUSTER, &shop(4).id()).await?;
    api.delete(RANCHER_CLUSTER, &shop(5).id()).await?;
    api.create(RANCHER_CLUSTER, &shop(5).id(), json!({"spec": {"displayName": "shop-5"}})).await?;
    let found = observed(&exits(1, pawl(&sandbox, "run", &["--output", "json"])).await?)?;
    let expected = [
        "shop-3 (c-m-00000003) is gone",
        "shop-4 (c-m-00000004) is newly deleting",
        "shop-5 (c-m-00000005) has been replaced",
        "shop-3-pool are being replaced: its template has changed from shop-3-template-1 to template-2",
        "(node shop-0-host-0) is gone",
        "(node shop-0-host-1) is newly deleting",
        "(node shop-1-host-0) is gone, and its pool has replaced it with fleet-shops/shop-1-pool-m7",
        "(node shop-2-host-0) is gone",
        "(node shop-2-host-2) is gone",
        "(node shop-0-host-2) has failed: its phase is Failed; the VM is gone",
    ];
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    found.iter().zip(expected).for_each(|(line, part)| assert!(line.contains(part), "{part:?} is not in {line:?}"));
    assert_eq!(api.helm_history(RELEASE).await?.len(), 2, "Rancher is never rolled back");
    Ok(())
}

async fn what_is_no_harm_passes(capi: Capi) -> Result<()> {
    let sandbox = Sandbox::start(Seed { capi: Some(capi), clusters: 4, ..seed(12, 13) }).await?;
    let (world, shop) = (&sandbox.world, Downstream);
    world.set_cluster(shop(3), ClusterHealth::Disconnected("agent is not connected".into())).await?;
    world.set_machine(&shop(3).machine(0), MachineHealth::Waiting(PROBES.into())).await?;
    world.set_machine(&shop(3).machine(1), MachineHealth::Provisioning).await?;
    world.on_rancher_start(async move |world| {
        world.set_cluster(shop(0), ClusterHealth::Updating("waiting for plan to be applied".into())).await?;
        world.add_machine(shop(0), 3).await?;
        world.api.patch(RANCHER_CLUSTER, &shop(0).id(), json!({"spec": {"fleetWorkspaceName": "other"}})).await?;
        world.scale_down(shop(1), 2).await?;
        world.scale_down(shop(2), 0).await?;
        world.api.delete(capi.machine_deployment(), &shop(2).pool()).await?;
        world.api.delete(capi.machine(), &shop(3).machine(1)).await
    });
    let pod = pawl(&sandbox, "run", &[]).env("RANCHER_SETTLE", "200ms").spawn().await?;
    pod.wait_for_output("waiting for plan to be applied").await?;
    world.set_cluster(shop(0), ClusterHealth::Active).await?;
    let outcome = pod.wait().await?;
    assert_eq!(outcome.code, 0, "{outcome}");
    let words = [
        WINDOW,
        "(node shop-1-host-2) left: its pool was scaled down from 3 to 2",
        "(node shop-2-host-0) left: its pool was scaled down from 3 to 0",
        "has moved from the Fleet workspace",
        "shop-3 (c-m-00000003) was unhealthy before the upgrade, and still is",
        "(node shop-3-host-0) was unhealthy before the upgrade, and still is",
        "shop-3-pool-m1 was unhealthy before the upgrade, and is gone",
    ];
    says(&outcome, &words);
    Ok(())
}

#[tokio::test]
async fn each_harm_fails_the_run_on_v1beta1() -> Result<()> {
    each_harm_fails_the_run(Capi::V1beta1).await
}

#[tokio::test]
async fn each_harm_fails_the_run_on_v1beta2() -> Result<()> {
    each_harm_fails_the_run(Capi::V1beta2).await
}

#[tokio::test]
async fn an_updating_spell_a_scale_down_and_old_trouble_pass_on_v1beta1() -> Result<()> {
    what_is_no_harm_passes(Capi::V1beta1).await
}

#[tokio::test]
async fn an_updating_spell_a_scale_down_and_old_trouble_pass_on_v1beta2() -> Result<()> {
    what_is_no_harm_passes(Capi::V1beta2).await
}

#[tokio::test]
async fn machines_are_not_taken_for_gone_while_cluster_api_changes_its_served_version() -> Result<()> {
    let sandbox = Sandbox::start(Seed { capi: Some(Capi::V1beta1), ..seed(12, 13) }).await?;
    let (world, machine) = (&sandbox.world, Downstream(1).machine(1));
    world.on_rancher_start(async move |world| {
        world.set_machine(&Downstream(1).machine(1), MachineHealth::Waiting(PROBES.into())).await
    });
    let pod = pawl(&sandbox, "run", &[]).spawn().await?;
    pod.wait_for_output(PROBES).await?;
    let name = Capi::V1beta1.machine().resource();
    let mut versions = sandbox.api.get(CRD, &name).await?["spec"]["versions"].take();
    versions[0]["served"] = false.into();
    sandbox.api.patch(CRD, &name, json!({"spec": {"versions": versions}})).await?;
    pod.wait_for_output("machines.cluster.x-k8s.io is not served").await?;

    world.serve_capi(Capi::V1beta2).await?;
    world.set_machine(&machine, MachineHealth::NodeDown("kubelet is silent".into())).await?;
    pod.wait_for_output("kubelet is silent").await?;
    world.set_machine(&machine, MachineHealth::Running).await?;
    let outcome = pod.wait().await?;
    assert_eq!(outcome.code, 0, "{outcome}");
    Ok(())
}

#[tokio::test]
async fn imported_clusters_are_watched_on_a_server_with_no_machines() -> Result<()> {
    let sandbox = Sandbox::start(Seed { machines: 0, ..seed(13, 14) }).await?;
    sandbox.world.on_rancher_start(async |world| {
        world.set_cluster(Downstream(0), ClusterHealth::Disconnected("agent is not connected".into())).await
    });
    let pod = pawl(&sandbox, "run", &[]).spawn().await?;
    pod.wait_for_output("agent is not connected").await?;
    sandbox.api.delete(RANCHER_CLUSTER, &Downstream(1).id()).await?;
    let outcome = pod.wait().await?;
    assert_eq!(outcome.code, 1, "{outcome}");
    says(&outcome, &["shop-1 (c-m-00000001) is gone", "this run took no backup"]);
    Ok(())
}
