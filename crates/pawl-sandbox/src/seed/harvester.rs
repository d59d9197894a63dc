//! Harvester's own objects.

use anyhow::Result;
use serde_json::{Value, json};

use super::rancher::{add_service, webhooks};
use super::*;
use crate::api::kinds::*;
use crate::object::{condition, merged};
use crate::repository::share::{addon, shipped_addons};
use crate::stand_ins::World;
use crate::stand_ins::pods::workload;

pub(super) fn describe(seed: &Seed, batch: &mut Batch) -> Result<()> {
    batch.add_namespaces("harvester-system longhorn-system cattle-monitoring-system cattle-logging-system");
    add_upgrade(seed, batch, &seed.upgrade, &seed.from.harvester)?;
    for index in 0..seed.nodes {
        let node = format!("node-{index}");
        let machine = downstream::machine(seed.first_capi(), "local", &node);
        batch.add(seed.first_capi().machine(), format!("fleet-local/custom-{index}"), machine);
        if !(seed.witness && index + 1 == seed.nodes) {
            batch.add(
                LONGHORN_NODE,
                format!("longhorn-system/{node}"),
                json!({"spec": {"name": node, "allowScheduling": true}}),
            );
        }
    }
    let name = "system-upgrade-controller";
    batch.add(
        DEPLOYMENT,
        format!("cattle-system/{name}"),
        workload(name, name, "rancher/system-upgrade-controller:v0.17.0"),
    );
    add_charts(seed, batch);
    add_settings(batch);
    add_addons(seed, batch)?;

    let default = |key: &str| json!({"annotations": {key: "true"}});
    let class = json!({
        "metadata": default("storageclass.kubernetes.io/is-default-class"), "provisioner": "driver.longhorn.io",
    });
    batch.add(STORAGE_CLASS, "harvester-longhorn", class);
    let class = json!({
        "metadata": default("ingressclass.kubernetes.io/is-default-class"),
        "spec": {"controller": "k8s.io/ingress-nginx"},
    });
    batch.add(INGRESS_CLASS, "nginx", class);

    add_service(batch, "harvester-system/harvester-webhook");
    batch.add(
        MUTATING_WEBHOOKS,
        "harvester-mutator",
        webhooks("mutator.harvesterhci.io", "harvester-system/harvester-webhook", ADDON),
    );
    if seed.from.rancher_minor() < 14 {
        batch.add_namespaces("cattle-provisioning-capi-system");
        add_service(batch, LEGACY_CAPI_SERVICE);
        for (kind, role, hook) in
            [(MUTATING_WEBHOOKS, "mutating", "default"), (VALIDATING_WEBHOOKS, "validating", "validation")]
        {
            let hooks =
                webhooks(&format!("{hook}.cluster.cluster.x-k8s.io"), LEGACY_CAPI_SERVICE, Capi::V1beta1.cluster());
            batch.add(kind, format!("{role}-webhook-configuration"), hooks);
        }
    }
    Ok(())
}

/// Creates the Ingress, and takes away the class that admission gives it, as on a cluster older than its IngressClass.
pub(super) async fn expose(api: &Api) -> Result<()> {
    let key = "cattle-system/rancher-expose";
    api.create(
        INGRESS,
        key,
        json!({"spec": {"defaultBackend": {"service": {"name": "rancher", "port": {"number": 80}}}}}),
    )
    .await?;
    api.patch(INGRESS, key, json!({"spec": {"ingressClassName": null}})).await.map(drop)
}

fn add_upgrade(seed: &Seed, batch: &mut Batch, name: &str, previous: &str) -> Result<()> {
    let labels =
        json!({"harvesterhci.io/latestUpgrade": "true", "harvesterhci.io/upgradeState": "UpgradingSystemServices"});
    let running = |kind| json!({"type": kind, "status": "Unknown"});
    let status = json!({
        "previousVersion": previous,
        "repoInfo": serde_saphyr::to_string(&json!({"release": crate::repository::release_file(&seed.to)}))?,
        "conditions": [
            running("Completed"), condition("RepoReady", true), condition("NodesPrepared", true),
            running("SystemServicesUpgraded"),
        ],
    });
    let upgrade = json!({"metadata": {"labels": labels}, "spec": {"version": seed.to.harvester}, "status": status});
    batch.add(UPGRADE, format!("harvester-system/{name}"), upgrade);
    let server = workload(
        &format!("repo-{}", &crate::object::sha256(name)[..8]),
        "nginx",
        &format!("rancher/harvester-cluster-repo:{}", seed.from.os),
    );
    batch.add(DEPLOYMENT, format!("harvester-system/upgrade-repo-{name}"), server);
    Ok(())
}

fn add_charts(seed: &Seed, batch: &mut Batch) {
    let server =
        workload("harvester-cluster-repo", "httpd", &format!("rancher/harvester-cluster-repo:{}", seed.from.os));
    batch.add(DEPLOYMENT, "cattle-system/harvester-cluster-repo", server);
    batch.add(
        CLUSTER_REPO,
        "harvester-charts",
        json!({"spec": {"url": "http://harvester-cluster-repo.cattle-system/charts"}}),
    );
    for (name, namespace, version) in seed.from.managed_charts() {
        let unmanaged = json!({"key": "provisioning.cattle.io/unmanaged-system-agent", "operator": "DoesNotExist"});
        let mut spec = json!({
            "chart": name, "releaseName": name, "version": version, "defaultNamespace": namespace,
            "repoName": "harvester-charts", "timeoutSeconds": 600,
            "targets": [{"clusterName": "local", "clusterSelector": {"matchExpressions": [unmanaged]}}],
        });
        if name == "harvester" {
            spec["values"] = json!({
                "kubevirt": {"spec": {"monitorAccount": "rancher-monitoring-operator"}},
                "longhorn": {"enabled": true, "defaultSettings": {"taintToleration": "kubevirt.io/drain:NoSchedule"}},
                "service": {"vip": {"enabled": true, "ip": "192.0.2.131", "mode": "static"}},
            });
        }
        batch.add(MANAGED_CHART, format!("fleet-local/{name}"), json!({"spec": spec}));
    }
}

fn add_settings(batch: &mut Batch) {
    let overcommit = r#"{"cpu":1600,"memory":150,"storage":200}"#;
    for (name, default) in
        [("overcommit-config", overcommit), ("containerd-registry", ""), ("longhorn-v2-data-engine-enabled", "false")]
    {
        batch.add(HARVESTER_SETTING, name, json!({"default": default}));
    }
    for (name, value) in [
        ("node-drain-policy", "block-if-contains-last-replica"),
        ("detach-manually-attached-volumes-when-cordoned", "false"),
    ] {
        batch.add(LONGHORN_SETTING, format!("longhorn-system/{name}"), json!({"value": value}));
    }
}

/// The descheduler is missing, two add-ons are enabled, and the operator has set NVIDIA's driver location.
fn add_addons(seed: &Seed, batch: &mut Batch) -> Result<()> {
    for (key, version, values) in shipped_addons(&seed.from) {
        let own = match key {
            "kube-system/descheduler" => continue,
            "harvester-system/nvidia-driver-toolkit" => {
                json!({"driverLocation": "https://files.example.com/vgpu.run?a=1&b=2"})
            }
            _ => json!({}),
        };
        batch.add(ADDON, key, addon(key, version, &merged(values, &own), key.ends_with("pcidevices-controller"))?);
    }
    let key = "cattle-monitoring-system/rancher-monitoring";
    batch.add(
        ADDON,
        key,
        addon(key, &seed.from.monitoring, &json!({"prometheus": {"prometheusSpec": {"retention": "5d"}}}), true)?,
    );
    let tailer = json!({"name": "event-tailer", "image": format!("rancher/harvester-eventrouter:{}", seed.from.os)});
    let (key, values): (_, Value) = (
        "cattle-logging-system/rancher-logging",
        json!({"eventTailer": {"workloadOverrides": {"containers": [tailer]}}}),
    );
    batch.add(ADDON, key, addon(key, &seed.from.logging, &values, false)?);
    Ok(())
}

impl World {
    /// Creates another Upgrade and its repository's Deployment. Like Harvester, it takes `previousVersion` from
    /// the version that runs now.
    pub async fn add_upgrade(&self, name: &str) -> Result<()> {
        let mut batch = Batch::default();
        let running = self.api.get(HARVESTER_SETTING, "server-version").await?;
        add_upgrade(&self.seed, &mut batch, name, crate::Object::text(&running, "/value"))?;
        batch.create(&self.api).await
    }

    /// Marks the seeded Upgrade as failed. The charts stay as they are.
    pub async fn fail_upgrade(&self) -> Result<()> {
        let labels = json!({"harvesterhci.io/upgradeState": "Failed", "harvesterhci.io/upgradeCleanup": "Pending"});
        let failed = |kind| {
            crate::object::explained(kind, false, "BackoffLimitExceeded", "Job has reached the specified backoff limit")
        };
        let patch = json!({
            "metadata": {"labels": labels},
            "status": {"conditions": [failed("Completed"), failed("SystemServicesUpgraded")]},
        });
        self.api.patch(UPGRADE, &self.seed.upgrade_key(), patch).await.map(drop)
    }
}
