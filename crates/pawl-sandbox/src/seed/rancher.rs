//! What every cluster that runs Rancher has: nodes, the local cluster's records, webhooks, and Rancher itself.

use std::fs::{self, File};
use std::process::Command;

use anyhow::{Result, ensure};
use base64::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::api::kinds::*;
use crate::object::{condition, explained, merged, seconds_ago, sha256, split_key};
use crate::process::{Process, scratch};
use crate::stand_ins::World;
use crate::stand_ins::pods::workload;
use crate::tasks::eventually;

/// The settings in Fleet's configuration that its chart's upgrade empties.
pub(crate) fn fleet_config() -> Value {
    json!({"apiServerURL": "https://10.53.0.80", "apiServerCA": BASE64_STANDARD.encode("the internal CA")})
}

pub(super) fn describe(seed: &Seed, batch: &mut Batch) -> Result<()> {
    batch.add_namespaces("cattle-system cattle-fleet-system cattle-fleet-local-system fleet-local fleet-default");
    batch.add_namespaces(FLEET_NAMESPACE);
    (0..seed.nodes).for_each(|index| batch.add(NODE, format!("node-{index}"), node(seed, index)));

    let ready = [condition("Ready", true), condition("Connected", true), condition("Updated", true)];
    let spec = json!({"displayName": "local", "internal": true, "fleetWorkspaceName": "fleet-local"});
    batch.add(RANCHER_CLUSTER, "local", json!({"spec": spec, "status": {"conditions": ready}}));
    let spec = json!({"kubernetesVersion": seed.from.kubernetes, "rkeConfig": {}});
    let status = json!({"clusterName": "local", "ready": true, "observedGeneration": 1, "conditions": ready});
    batch.add(PROVISIONING_CLUSTER, LOCAL, json!({"spec": spec, "status": status}));
    batch.add(seed.first_capi().cluster(), LOCAL, capi_shapes::cluster(seed.first_capi()));
    let spec = json!({"agentNamespace": "cattle-fleet-local-system", "kubeConfigSecret": "local-kubeconfig"});
    batch.add(FLEET_CLUSTER, LOCAL, json!({"spec": spec, "status": {"namespace": FLEET_NAMESPACE}}));
    ["fleet-local", "fleet-default"].into_iter().for_each(|name| batch.add(FLEET_WORKSPACE, name, json!({})));

    let config = merged(json!({"agentTLSMode": "system-store", "agentCheckinInterval": "15m"}), &fleet_config());
    batch.add(CONFIG_MAP, FLEET_CONFIG, json!({"data": {"config": serde_saphyr::to_string(&config)?}}));
    let ca = "-----BEGIN CERTIFICATE-----\nc3RhbmQtaW4=\n-----END CERTIFICATE-----";
    for (name, default, value) in
        [("agent-tls-mode", "strict", "system-store"), ("cacerts", "", ca), ("ignore-node-name", "", "")]
    {
        batch.add(
            RANCHER_SETTING,
            name,
            json!({"default": default, "value": value, "source": "", "customized": false}),
        );
    }

    add_service(batch, "cattle-system/rancher-webhook");
    for kind in [MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS] {
        let hooks = webhooks(
            "rancher.cattle.io.settings.management.cattle.io",
            "cattle-system/rancher-webhook",
            RANCHER_SETTING,
        );
        batch.add(kind, "rancher.cattle.io", hooks);
    }
    if seed.backup_operator {
        batch.add_namespaces("cattle-resources-system");
        let mut operator = workload("rancher-backup", "rancher-backup", "rancher/backup-restore-operator:v8.0.0");
        operator["metadata"]["labels"] =
            json!({"app.kubernetes.io/name": "rancher-backup", "resources.cattle.io/operator": "backup-restore"});
        operator["spec"]["template"]["spec"]["containers"][0]["env"] =
            json!([{"name": "DEFAULT_PERSISTENCE_ENABLED", "value": "persistence-enabled"}]);
        batch.add(DEPLOYMENT, "cattle-resources-system/rancher-backup", operator);
        for name in ["rancher-resource-set", "rancher-resource-set-basic", "rancher-resource-set-full"] {
            batch.add(RESOURCE_SET, name, json!({"resourceSelectors": []}));
        }
    }
    Ok(())
}

fn node(seed: &Seed, index: usize) -> Value {
    let mut labels = json!({"kubernetes.io/hostname": format!("node-{index}"), "kubernetes.io/os": "linux"});
    let mut taints = Vec::new();
    if seed.flavour == Flavour::Harvester {
        labels["harvesterhci.io/managed"] = "true".into();
    }
    if seed.witness && index + 1 == seed.nodes {
        labels[WITNESS] = "true".into();
        taints.push(json!({"key": "node-role.kubernetes.io/etcd", "value": "true", "effect": "NoExecute"}));
    } else if index < 3 {
        labels["node-role.kubernetes.io/control-plane"] = "true".into();
    }
    let ready = explained("Ready", true, "KubeletReady", "kubelet is posting ready status");
    let info = json!({
        "bootID": sha256(index.to_string())[..32], "kubeletVersion": seed.from.kubernetes, "architecture": "amd64",
    });
    json!({
        "metadata": {"labels": labels, "annotations": {"cluster.x-k8s.io/machine": format!("custom-{index}")}},
        "spec": {"taints": taints},
        "status": {"nodeInfo": info, "capacity": {"cpu": "8"}, "conditions": [merged(ready, &json!({"lastTransitionTime": seconds_ago(3600)}))]},
    })
}

fn endpoints(ready: bool) -> Value {
    let endpoint = json!({"addresses": ["192.0.2.10"], "conditions": {"ready": true, "serving": true}});
    json!({"endpoints": Vec::from_iter(ready.then_some(endpoint))})
}

/// A Service with one ready endpoint. Nothing listens at its address, and nothing calls it.
pub(super) fn add_service(batch: &mut Batch, key: &str) {
    let (name, ports) = (split_key(key).1, json!([{"name": "https", "port": 443}]));
    batch.add(SERVICE, key, json!({"spec": {"clusterIP": "None", "selector": {"app": name}, "ports": ports}}));
    let slice =
        json!({"metadata": {"labels": {"kubernetes.io/service-name": name}}, "addressType": "IPv4", "ports": ports});
    batch.add(ENDPOINT_SLICE, format!("{key}-0"), merged(slice, &endpoints(true)));
}

/// A webhook configuration to be read by pre-checks. Its object selector keeps the API server from calling it.
pub(super) fn webhooks(name: &str, service: &str, kind: Kind) -> Value {
    let (namespace, service) = split_key(service);
    json!({"webhooks": [{
        "name": name, "clientConfig": {"service": {"namespace": namespace, "name": service}},
        "rules": [{
            "apiGroups": [kind.group], "apiVersions": ["*"], "resources": [kind.plural],
            "operations": ["CREATE", "UPDATE"],
        }],
        "objectSelector": {"matchLabels": {"sandbox.pawl/never": "set"}},
        "failurePolicy": "Fail", "sideEffects": "None", "admissionReviewVersions": ["v1"],
    }]})
}

impl World {
    /// Gives a seeded Service, such as `cattle-system/rancher-webhook`, its endpoint or takes it away. For the
    /// writes to fail meanwhile, inject [`Fault::webhook_down`](crate::Fault::webhook_down).
    pub async fn set_endpoints(&self, service: &str, ready: bool) -> Result<()> {
        self.api.patch(ENDPOINT_SLICE, &format!("{service}-0"), endpoints(ready)).await.map(drop)
    }

    pub async fn set_node_ready(&self, node: &str, ready: bool) -> Result<()> {
        let (status, reason, message) = match ready {
            true => ("True", "KubeletReady", "kubelet is posting ready status"),
            false => ("Unknown", "NodeStatusUnknown", "Kubelet stopped posting node status."),
        };
        let condition = json!({
            "type": "Ready", "status": status, "reason": reason, "message": message,
            "lastTransitionTime": seconds_ago(0),
        });
        self.api.patch_status(NODE, node, json!({"conditions": [condition]})).await.map(drop)
    }

    /// Gives the node a new `bootID`, and so loses what a Plan put under its `/run`.
    pub async fn reboot_node(&self, node: &str) -> Result<()> {
        self.api
            .patch_status(NODE, node, json!({"nodeInfo": {"bootID": format!("{:032x}", fastrand::u128(..))}}))
            .await
            .map(drop)
    }
}

fn values(seed: &Seed) -> Value {
    let features =
        "multi-cluster-management=false,multi-cluster-management-agent=false,managed-system-upgrade-controller=false";
    let embedded = json!({"replicas": -3, "useBundledSystemChart": true, "tls": "external", "features": features});
    let particular = match seed.flavour {
        Flavour::Harvester if seed.from.rancher_minor() < 14 => merged(
            embedded,
            &json!({
                "rancherImage": "rancher/rancher", "rancherImageTag": seed.from.rancher,
                "rancherImagePullPolicy": "IfNotPresent",
                "features": format!("{features},turtles=false,embedded-cluster-api=true"),
            }),
        ),
        Flavour::Harvester => merged(
            embedded,
            &json!({
                "image": {"repository": "rancher/rancher", "tag": seed.from.rancher, "pullPolicy": "IfNotPresent"},
            }),
        ),
        _ => json!({"replicas": 2, "hostname": "rancher.example.com"}),
    };
    merged(merged(particular, &json!({"bootstrapPassword": BOOTSTRAP_PASSWORD})), &seed.rancher_values)
}

/// Installs the source's Rancher with the real Helm.
pub(super) async fn install(seed: &Seed, api: &Api) -> Result<()> {
    let folder = scratch()?;
    let path = |name: &str| folder.path().join(name);
    // Whatever its release says of `kubeVersion`, the source is installed already.
    let source = Release { rancher_kube_version: String::new(), ..seed.from.clone() };
    fs::write(path("rancher.tgz"), crate::repository::rancher_chart(&source)?)?;
    fs::write(path("values.json"), values(seed).to_string())?;
    api.endpoint().write_kubeconfig(&path("kubeconfig"))?;
    let mut helm = Command::new(seed.from.helm.path().await?);
    helm.args("install rancher ./rancher.tgz -n cattle-system -f values.json --disable-openapi-validation".split(' '));
    helm.current_dir(&folder)
        .env_clear()
        .env("HOME", folder.path())
        .env("KUBECONFIG", path("kubeconfig"))
        .env("GOGC", "off");
    helm.stdout(File::create(path("stdout"))?).stderr(File::create(path("stderr"))?);
    let helm = Process::spawn(helm)?;
    let code = eventually("helm install", || async { Ok(helm.exit_code()) }).await?;
    ensure!(code == 0, "helm could not install Rancher: {}", fs::read_to_string(path("stderr"))?);
    Ok(())
}
