//! The supported paths on a healthy cluster: first planned, then run, then run again.

use std::collections::BTreeMap;

use anyhow::Result;
use pawl_sandbox::kinds::*;
use pawl_sandbox::{BOOTSTRAP_PASSWORD, Effect, LOCAL, Object, Release, Seed};
use serde_json::{Value, json};

use super::cluster::*;
use super::report::{PLAN_JSON, Report};
use crate::harness::exits;

const FEATURES: &str =
    "multi-cluster-management=false,multi-cluster-management-agent=false,managed-system-upgrade-controller=false";
const ALLOWED_SERVICES: &str = "tls-internal-cn-allowed-services";
const TRAEFIK: &str = "kube-system/rke2-traefik";

/// Upgrades a cluster, and asserts what holds on every path.
async fn upgrade(seed: Seed) -> Result<Cluster> {
    let cluster = Cluster::start(seed).await?;
    let plan = Report::of(0, cluster.pod(PLAN_JSON)).await?;
    assert_eq!(cluster.proxy.writes().len(), 0, "a plan stores nothing");
    assert_eq!(plan.checks(&["blocked", "warned", "unknown", "notApplicable"]), [""; 0], "{:#}", plan.0["checks"]);

    let outcome = cluster.finish().await?;
    assert!(!outcome.stdout.contains("Warnings") && !outcome.stdout.contains("Repairs"), "{outcome}");
    let (from, to) = (&cluster.world.seed.from, &cluster.world.seed.to);
    let versions = [format!("{} -> {}", from.harvester, to.harvester), format!("{} -> {}", from.rancher, to.rancher)];
    assert_says(&outcome.stdout, &[&versions[0], &versions[1]]);

    let named = plan.named_objects();
    for change in cluster.proxy.changes() {
        let object = if change.by_helm { format!("helm {RANCHER}") } else { change.object() };
        assert!(named.contains(object.as_str()), "the plan does not name {object}: {named:#?}");
    }
    let mut records = cluster.proxy.writes().into_iter().filter(|write| write.resource != "secrets");
    assert!(!records.any(|write| write.body_contains(BOOTSTRAP_PASSWORD)));
    assert!(!format!("{outcome}{}", plan.0).contains(BOOTSTRAP_PASSWORD));

    assert_each_effect_once(&cluster);
    assert_charts(&cluster).await?;
    assert_addons(&cluster).await?;
    assert_settings(&cluster).await?;

    let writes = cluster.proxy.writes().len();
    assert_says(&exits(0, cluster.pod("run harvester")).await?.stdout, &["Already done"]);
    assert_eq!(cluster.proxy.writes().len(), writes);
    Ok(cluster)
}

fn assert_each_effect_once(cluster: &Cluster) {
    let seed = &cluster.world.seed;
    let mut expected = BTreeMap::from([(Effect::RancherStarted, 1), (Effect::AgentRedeployed, 1)]);
    let mut once = |effect: fn(String) -> Effect, names: &str| {
        expected.extend(names.split(' ').map(|name| (effect(name.into()), 1)));
    };
    once(Effect::PlanRan, "node-0 node-1 node-2");
    once(Effect::RepoCreated, "rancher-charts rancher-partner-charts rancher-rke2-charts");
    once(Effect::SystemChartInstalled, "fleet fleet-crd rancher-webhook");
    once(Effect::ChartRun, "harvester-crd");
    once(Effect::AddonDeployed, "pcidevices-controller rancher-monitoring");
    if seed.from.monitoring != seed.to.monitoring {
        once(Effect::ChartRun, "rancher-monitoring-crd rancher-logging-crd kubeovn-operator-crd");
    }
    // Once to stop live migration, and once for the new version.
    expected.insert(Effect::ChartRun("harvester".into()), 2);
    let mut counts = cluster.world.effects().counts;
    counts.retain(|effect, _| !matches!(effect, Effect::RepoDownloaded(_)));
    assert_eq!(counts, expected);
}

async fn assert_charts(cluster: &Cluster) -> Result<()> {
    let seed = &cluster.world.seed;
    for name in FOUR_CHARTS {
        let chart = cluster.api.get(MANAGED_CHART, &format!("fleet-local/{name}")).await?;
        assert_eq!(chart["spec"]["timeoutSeconds"], 600, "{name}");
        assert_eq!(chart.annotation("upgrade.harvesterhci.io/last-upgrade-name"), seed.upgrade);
        assert_eq!(chart.annotation("upgrade.harvesterhci.io/last-upgrade-target-version"), chart["spec"]["version"]);
    }
    let values = cluster.chart("harvester").await?["values"].take();
    assert_eq!(values["kubevirt"]["spec"]["workloadUpdateStrategy"], json!({"workloadUpdateMethods": []}));
    assert_eq!(values["storageClass"], Value::Null);
    // The engine-upgrade limit was absent, and stays so.
    let longhorn = json!({
        "taintToleration": "kubevirt.io/drain:NoSchedule", "nodeDrainPolicy": "allow-if-replica-is-stopped",
        "detachManuallyAttachedVolumesWhenCordoned": true,
    });
    assert_eq!(values["longhorn"]["defaultSettings"], longhorn);
    assert_eq!(cluster.api.get(UPGRADE, &seed.upgrade_key()).await?.annotation(SAVED_METHODS), "null");
    let server = cluster.api.get(DEPLOYMENT, "cattle-system/harvester-cluster-repo").await?;
    let image = format!("rancher/harvester-cluster-repo:{}", seed.to.os);
    assert_eq!(server.text("/spec/template/spec/containers/0/image"), image);
    Ok(())
}

async fn assert_addons(cluster: &Cluster) -> Result<()> {
    let to = &cluster.world.seed.to;
    let addons = cluster.api.list(ADDON).await?;
    assert_eq!(addons.len(), 8, "the descheduler is added");
    for addon in addons {
        let (version, enabled) = match addon.name() {
            "rancher-monitoring" => (&to.monitoring, true),
            "rancher-logging" => (&to.logging, false),
            "kubeovn-operator" => (&to.kubeovn, false),
            name => (&to.chart, name == "pcidevices-controller"),
        };
        assert_eq!((addon.text("/spec/version"), &addon["spec"]["enabled"]), (version.as_str(), &json!(enabled)));
    }
    let nvidia = json!({"image": {"tag": to.os}, "driverLocation": "https://files.example.com/vgpu.run?a=1&b=2"});
    assert_eq!(cluster.values_content(ADDON, "harvester-system/nvidia-driver-toolkit").await?, nvidia);
    let monitoring = json!({
        "prometheus": {"prometheusSpec": {"retention": "5d"}}, "rancherMonitoring": {"enabled": false},
        "kube-state-metrics": {"metricLabelsAllowlist": ["nodes=[*]"]},
    });
    assert_eq!(cluster.values_content(ADDON, "cattle-monitoring-system/rancher-monitoring").await?, monitoring);
    let logging = cluster.values_content(ADDON, "cattle-logging-system/rancher-logging").await?;
    let router = format!("rancher/harvester-eventrouter:{}", to.os);
    assert_eq!(logging.text("/eventTailer/workloadOverrides/containers/0/image"), router);
    Ok(())
}

async fn assert_settings(cluster: &Cluster) -> Result<()> {
    let (api, to) = (&cluster.api, &cluster.world.seed.to);
    assert_eq!(api.get(HELM_CHART_CONFIG, "kube-system/rke2-multus").await?["spec"], json!({"failurePolicy": "abort"}));
    assert_eq!(api.get(FLEET_CLUSTER, LOCAL).await?["spec"]["redeployAgentGeneration"], 1);
    let config = api.get(CONFIG_MAP, "cattle-fleet-system/fleet-controller").await?;
    assert_eq!(pawl_phases::yaml::parse::<Value>(config.text("/data/config"))?["apiServerURL"], "https://10.53.0.80");
    let local = api.get(PROVISIONING_CLUSTER, LOCAL).await?;
    assert_eq!(local.label("provisioning.cattle.io/management-cluster-name"), "local");
    assert_eq!(local["status"]["fleetWorkspaceName"], "fleet-local");
    assert_eq!(api.get(INGRESS, "cattle-system/rancher-expose").await?["spec"]["ingressClassName"], "nginx");
    let registry = api.get(HARVESTER_SETTING, "containerd-registry").await?;
    assert_eq!(registry.annotation("harvesterhci.io/upgrade-patched"), to.harvester);
    assert!(api.find(SECRET, "cattle-system/stv-aggregation").await?.is_some());
    assert!(api.find(CRD, "cdis.cdi.kubevirt.io").await?.is_some());
    Ok(())
}

async fn assert_rancher_values(cluster: &Cluster, features: &str, replicas: i32) -> Result<()> {
    let image =
        json!({"repository": "rancher/rancher", "tag": cluster.world.seed.to.rancher, "pullPolicy": "IfNotPresent"});
    let values = json!({
        "image": image, "features": features, "replicas": replicas, "tls": "external", "useBundledSystemChart": true,
        "bootstrapPassword": BOOTSTRAP_PASSWORD,
    });
    let history = cluster.api.helm_history(RANCHER).await?;
    assert_eq!((history.len(), history[1].values()), (2, &values));
    Ok(())
}

async fn assert_no_step_of_another_line(cluster: &Cluster) -> Result<()> {
    assert_eq!(cluster.api.get(HARVESTER_SETTING, "overcommit-config").await?["value"], Value::Null);
    assert_eq!(cluster.api.find(HELM_CHART_CONFIG, TRAEFIK).await?, None);
    assert!(!cluster.proxy.writes().iter().any(|write| write.writes(RANCHER_SETTING, ALLOWED_SERVICES)));
    Ok(())
}

/// Cluster API's old webhooks outlived their Service in harvester/harvester#10094.
#[tokio::test]
async fn v1_7_goes_to_v1_8_as_planned_and_loses_the_old_capi_webhooks() -> Result<()> {
    let cluster = upgrade(Seed::legacy()).await?;
    assert_rancher_values(&cluster, FEATURES, -3).await?;
    let overcommit = cluster.api.get(HARVESTER_SETTING, "overcommit-config").await?;
    assert_eq!(overcommit["value"], r#"{"cpu":1600,"memory":150,"storage":200}"#);
    assert_eq!(cluster.api.find(MUTATING_WEBHOOKS, "mutating-webhook-configuration").await?, None);
    assert_eq!(cluster.api.find(VALIDATING_WEBHOOKS, "validating-webhook-configuration").await?, None);
    assert_eq!(cluster.api.find(HELM_CHART_CONFIG, TRAEFIK).await?, None);
    Ok(())
}

/// harvester/harvester#10719, harvester/harvester-installer#1278.
#[tokio::test]
async fn a_patch_upgrade_goes_as_planned_though_the_capi_generation_never_moves() -> Result<()> {
    let cluster = upgrade(Seed::patch()).await?;
    assert_eq!(cluster.api.get(cluster.world.capi().cluster(), LOCAL).await?["metadata"]["generation"], 1);
    assert_rancher_values(&cluster, FEATURES, -3).await?;
    assert_no_step_of_another_line(&cluster).await
}

#[tokio::test]
async fn v1_8_goes_to_v1_9_as_planned_and_is_made_ready_for_traefik() -> Result<()> {
    let cluster = upgrade(Seed::minor()).await?;
    assert_rancher_values(&cluster, &format!("{FEATURES},crt-token-ttl-rotation=false"), -3).await?;
    let allowed = cluster.api.get(RANCHER_SETTING, ALLOWED_SERVICES).await?;
    assert_eq!(allowed["value"], "kube-system/ingress-expose,kube-system/rke2-traefik");
    let local = cluster.api.get(RANCHER_CLUSTER, "local").await?;
    assert_eq!(local.annotation("provisioning.cattle.io/administrated"), "true");
    let timeouts =
        ["read", "write"].map(|way| format!("--entryPoints.websecure.transport.respondingTimeouts.{way}Timeout=30m"));
    let traefik = json!({
        "additionalArguments": timeouts, "logs": {"access": {"enabled": "true"}},
        "service": {"spec": {"type": "LoadBalancer"}},
    });
    assert_eq!(cluster.values_content(HELM_CHART_CONFIG, TRAEFIK).await?, traefik);
    Ok(())
}

/// The build of harvester/harvester-installer#1278, on three nodes with a witness, under a name too long for a Plan.
#[tokio::test]
async fn a_development_build_counts_as_the_line_of_its_rancher() -> Result<()> {
    let seed = Seed::harvester(Release::v1_8_0(), Release::v1_8_dev());
    let cluster =
        upgrade(Seed { witness: true, upgrade: "hvst-upgrade-to-the-nightly-build-of-sunday".into(), ..seed }).await?;
    assert_rancher_values(&cluster, FEATURES, -2).await?;
    assert_no_step_of_another_line(&cluster).await
}
