//! What an operator has set stays, and what a cluster lacks does not matter.

use std::fs;

use anyhow::Result;
use pawl_sandbox::kinds::*;
use pawl_sandbox::{LOCAL, Object, Release, Seed};
use serde_json::{Value, json};

use super::cluster::*;

const PCI: &str = "harvester-system/pcidevices-controller";
const SEEDER: &str = "harvester-system/harvester-seeder";
const MONITORING: &str = "cattle-monitoring-system/rancher-monitoring";
const LOGGING: &str = "cattle-logging-system/rancher-logging";

fn content(text: &str) -> Value {
    json!({"spec": {"valuesContent": text}})
}

/// Add-ons were reset in harvester/harvester#6521 and #9481. In #7375 the chart fought another default StorageClass.
#[tokio::test]
async fn what_the_operator_has_set_survives_the_upgrade() -> Result<()> {
    let features = "multi-cluster-management=false, ui-sql-cache=false,no-such-feature=true,legacy";
    let cluster = Cluster::start(Seed { rancher_values: json!({"features": features}), ..Seed::minor() }).await?;
    let api = &cluster.api;
    api.patch(ADDON, PCI, content("image: {tag: mine, repository: mirror/pci}\nfullnameOverride: pci\n")).await?;
    let monitoring = "# Ours.\nrancherMonitoring: {enabled: true}\nkube-state-metrics: {metricLabelsAllowlist: []}\n";
    api.patch(ADDON, MONITORING, content(monitoring)).await?;
    api.create(HELM_CHART_CONFIG, "kube-system/rke2-multus", content("rke2-whereabouts: {enabled: true}")).await?;
    api.create(HELM_CHART_CONFIG, "kube-system/rke2-traefik", content("logs: {}")).await?;
    let default = |key: &str| json!({"annotations": {format!("{key}.kubernetes.io/is-default-class"): "true"}});
    api.create(STORAGE_CLASS, "fast", json!({"metadata": default("storageclass"), "provisioner": "lvm"})).await?;
    api.patch(INGRESS, "cattle-system/rancher-expose", json!({"spec": {"ingressClassName": "ours"}})).await?;
    api.patch(LONGHORN_SETTING, "longhorn-system/node-drain-policy", json!({"value": "always-allow"})).await?;
    let registries = json!({"mirrors": {"docker.io": {"endpoint": ["https://mirror.example.com"]}}});
    api.patch(PROVISIONING_CLUSTER, LOCAL, json!({"spec": {"rkeConfig": {"registries": registries}}})).await?;
    let longhorn =
        json!({"concurrentAutomaticEngineUpgradePerNodeLimit": 2, "detachManuallyAttachedVolumesWhenCordoned": false});
    let values = json!({"kubevirt": update_methods(json!(["Evict"])), "longhorn": {"defaultSettings": longhorn}});
    cluster.edit_chart("harvester", json!({"values": values, "timeoutSeconds": 900})).await?;
    let extra = cluster.repository.share.join("extra_manifests/v1.8.1");
    fs::create_dir(&extra)?;
    fs::write(extra.join("fix.yaml"), "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: fix}}")?;

    let summary = cluster.finish().await?.stdout;
    assert_says(
        &summary,
        &["pcidevices-controller keeps its own fullnameOverride", "`no-such-feature=true`", "`legacy`"],
    );
    let features = api.helm_history(RANCHER).await?[1].values()["features"].clone();
    assert!(features.text("").ends_with("crt-token-ttl-rotation=false,ui-sql-cache=false"), "{features}");
    let pci = json!({"image": {"tag": "v1.9.0", "repository": "mirror/pci"}, "fullnameOverride": "pci"});
    assert_eq!(cluster.values_content(ADDON, PCI).await?, pci);
    assert_eq!(api.get(ADDON, MONITORING).await?["spec"]["valuesContent"], monitoring);
    let multus = json!({"failurePolicy": "abort", "valuesContent": "rke2-whereabouts: {enabled: true}"});
    assert_eq!(api.get(HELM_CHART_CONFIG, "kube-system/rke2-multus").await?["spec"], multus);
    let chart = cluster.chart("harvester").await?;
    let longhorn = json!({
        "taintToleration": "kubevirt.io/drain:NoSchedule", "concurrentAutomaticEngineUpgradePerNodeLimit": "2",
        "detachManuallyAttachedVolumesWhenCordoned": false,
    });
    assert_eq!(chart["values"]["longhorn"]["defaultSettings"], longhorn);
    assert_eq!(chart["values"]["storageClass"], json!({"defaultStorageClass": false}));
    assert_eq!(chart["timeoutSeconds"], 900);
    assert_eq!(api.get(UPGRADE, &cluster.world.seed.upgrade_key()).await?.annotation(SAVED_METHODS), r#"["Evict"]"#);
    assert!(api.find(CONFIG_MAP, "default/fix").await?.is_some());
    let changed = cluster.proxy.changes();
    for key in ["kube-system/rke2-traefik", "cattle-system/rancher-expose", "containerd-registry"] {
        assert!(!changed.iter().any(|change| change.key == key), "{key} was changed");
    }
    Ok(())
}

/// One node of a release with a two-digit patch, with none of the objects and fields that a cluster can do without.
#[tokio::test]
async fn a_sparse_cluster_is_upgraded_and_given_only_what_it_needs() -> Result<()> {
    let image =
        json!({"rancherImage": null, "rancherImageTag": null, "rancherImagePullPolicy": null, "features": null});
    let seed = Seed::harvester(Release::v1_7_1().named("v1.7.10"), Release::v1_8_1());
    let cluster = Cluster::start(Seed { nodes: 1, rancher_values: image, ..seed }).await?;
    let api = &cluster.api;
    let absent = [
        (ADDON, LOGGING),
        (ADDON, "kube-system/kubeovn-operator"),
        (MANAGED_CHART, "fleet-local/kubeovn-operator-crd"),
        (INGRESS_CLASS, "nginx"),
        (LONGHORN_SETTING, "longhorn-system/node-drain-policy"),
        (HARVESTER_SETTING, "longhorn-v2-data-engine-enabled"),
        (CLUSTER_REPO, "rancher-partner-charts"),
    ];
    for (kind, key) in absent {
        api.delete(kind, key).await?;
    }
    for addon in [SEEDER, MONITORING] {
        api.patch(ADDON, addon, json!({"spec": {"valuesContent": null}})).await?;
    }
    api.patch(CONFIG_MAP, "cattle-fleet-system/fleet-controller", json!({"data": {"config": "{}"}})).await?;
    api.patch(PROVISIONING_CLUSTER, LOCAL, json!({"spec": {"rkeConfig": null}})).await?;
    api.patch(UPGRADE, &cluster.world.seed.upgrade_key(), json!({"metadata": {"labels": null}, "status": null}))
        .await?;
    cluster.edit_chart("harvester", json!({"values": null, "timeoutSeconds": null})).await?;

    let outcome = cluster.finish().await?;
    assert!(!outcome.stdout.contains("Warnings"), "{outcome}");
    let chart = cluster.chart("harvester").await?;
    let longhorn = json!({"defaultSettings": {"detachManuallyAttachedVolumesWhenCordoned": true}});
    assert_eq!(chart["values"], json!({"kubevirt": update_methods(json!([])), "longhorn": longhorn}));
    assert_eq!(chart["timeoutSeconds"], 600);
    assert_eq!(cluster.chart("kubeovn-operator-crd").await?["targets"], chart["targets"]);
    let seeder = json!({"image": {"tag": "v1.8.1"}, "fullnameOverride": "harvester-seeder"});
    assert_eq!(cluster.values_content(ADDON, SEEDER).await?, seeder);
    assert_eq!(cluster.values_content(ADDON, MONITORING).await?["rancherMonitoring"]["enabled"], false);
    assert_eq!(api.find(ADDON, LOGGING).await?, None);
    assert_eq!(api.get(ADDON, "kube-system/kubeovn-operator").await?["spec"]["enabled"], false);
    assert_eq!(api.get(INGRESS, "cattle-system/rancher-expose").await?["spec"]["ingressClassName"], "nginx");
    assert_ne!(api.get(HARVESTER_SETTING, "overcommit-config").await?["value"], Value::Null);
    Ok(())
}

#[tokio::test]
async fn an_addon_that_is_busy_is_waited_for_and_one_that_fails_is_listed_at_the_end() -> Result<()> {
    let cluster = Cluster::start(Seed::patch()).await?;
    cluster.api.patch(ADDON, SEEDER, content("image: [unclosed")).await?;
    cluster.world.set(|levers| {
        levers.busy_addons.insert("vm-import-controller".into());
        levers.failing_addons.insert("pcidevices-controller".into());
    });
    let pod = cluster.spawn().await?;
    pod.wait_for_output("an existing operation is in progress on addon vm-import-controller").await?;
    cluster.world.set(|levers| levers.busy_addons.clear());

    let summary = cluster.see_through(pod).await?.stdout;
    let failed = "add-on harvester-system/pcidevices-controller failed";
    assert_says(&summary, &[failed, "backoff limit", "harvester-seeder will not be upgraded"]);
    assert_eq!(cluster.api.get(ADDON, "harvester-system/vm-import-controller").await?["spec"]["version"], "1.8.1");
    assert_eq!(cluster.api.get(ADDON, SEEDER).await?["spec"]["valuesContent"], "image: [unclosed");
    Ok(())
}
