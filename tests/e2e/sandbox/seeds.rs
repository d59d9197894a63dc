use std::collections::BTreeMap;

use anyhow::{Result, bail};
use pawl_sandbox::kinds::*;
use pawl_sandbox::*;
use serde_json::json;

use crate::harness::Snapshot;

#[tokio::test]
async fn each_harvester_seed_settles_healthy_at_its_source_release() -> Result<()> {
    for seed in [Seed::legacy(), Seed { witness: true, ..Seed::patch() }, Seed { nodes: 1, ..Seed::minor() }] {
        let sandbox = Sandbox::start(seed.clone()).await?;
        let (api, from) = (&sandbox.api, &seed.from);
        let charts = api.list(MANAGED_CHART).await?;
        assert_eq!(charts.iter().filter(|chart| chart.is("Ready") && chart.is("Defined")).count(), 5, "{charts:?}");
        assert!(api.list(DEPLOYMENT).await?.iter().all(|deployment| deployment.is("Available")));
        assert_eq!(api.get(RANCHER_SETTING, "server-version").await?["value"], from.rancher);
        assert_eq!(api.helm_history("cattle-fleet-system/fleet").await?[0].chart_version(), from.fleet);
        assert_eq!(
            api.helm_history("cattle-system/rancher").await?[0].values()["bootstrapPassword"],
            BOOTSTRAP_PASSWORD
        );
        assert_eq!(api.list(KUBEVIRT).await?[0]["status"]["observedKubeVirtVersion"], from.kubevirt);
        assert_eq!(api.list(INSTANCE_MANAGER).await?.len(), seed.nodes - usize::from(seed.witness));
        assert_eq!(sandbox.world.effects(), Effects::default());
        let cdi = std::fs::metadata(sandbox.repository.share.join("extra_manifests/cdi/cdi.kubevirt.io_cdis.yaml"))?;
        assert_eq!(cdi.len() / 10_000, 34);
    }
    Ok(())
}

/// Other tests borrow from the same pool, so this soils one API server after another until it meets one again.
#[tokio::test]
async fn a_sandbox_holds_nothing_of_an_earlier_one_on_the_same_api_server() -> Result<()> {
    let mut soiled = BTreeMap::new();
    for _ in 0..20 {
        let sandbox = Sandbox::start(Seed::legacy()).await?;
        let (server, fresh) = (sandbox.api.endpoint().url.clone(), Snapshot::take(&sandbox).await?);
        assert_eq!(sandbox.api.find(CONFIG_MAP, "default/held").await?, None);
        if let Some(first) = soiled.get(&server) {
            fresh.assert_same_as(first);
            return Ok(());
        }
        let held = json!({"metadata": {"finalizers": ["example.com/hold"]}});
        sandbox.api.create(CONFIG_MAP, "default/held", held).await?;
        sandbox.api.patch(HARVESTER_SETTING, "overcommit-config", json!({"value": "{}"})).await?;
        let changed = Snapshot::take(&sandbox).await?.differing(&fresh);
        assert_eq!(changed, ["configmaps default/held", "settings.harvesterhci.io overcommit-config"]);
        sandbox.world.serve_capi(Capi::V1beta2).await?;
        soiled.insert(server, fresh);
    }
    bail!("no API server was used twice")
}

#[tokio::test]
async fn a_management_server_changes_its_capi_version_and_keeps_each_machine_s_state() -> Result<()> {
    let sandbox = Sandbox::start(Seed::rancher(Release::rancher(13, 1), Release::rancher(13, 2))).await?;
    let machine = Downstream(1).machine(2);
    sandbox.world.set_machine(&machine, MachineHealth::Waiting("waiting for probes: etcd".into())).await?;
    sandbox.world.serve_capi(Capi::V1beta2).await?;
    sandbox.world.settled().await?;
    assert!(sandbox.api.list(Capi::V1beta1.machine()).await?.is_empty());
    assert_eq!(sandbox.api.list(Capi::V1beta2.machine()).await?.len(), 6);
    let converted = sandbox.api.get(Capi::V1beta2.machine(), &machine).await?;
    assert_eq!(converted.text("/status/deprecated/v1beta1/conditions/2/message"), "waiting for probes: etcd");
    Ok(())
}

#[tokio::test]
async fn another_s_api_server_can_be_seeded() -> Result<()> {
    let owner = Sandbox::start(Seed::bare()).await?;
    let attached = Sandbox::attach(owner.api.endpoint().clone(), Seed::minor()).await?;
    assert!(owner.api.get(MANAGED_CHART, "fleet-local/harvester").await?.is("Ready"));
    assert!(attached.restart_apiserver().await.is_err());
    Ok(())
}
