//! A cluster's state without what differs from run to run: identities, times, counters and pawl's own records.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use futures::future::try_join_all;
use pawl_sandbox::kinds::*;
use pawl_sandbox::{Object, Sandbox};
use serde_json::{Value, json};

#[rustfmt::skip]
const KINDS: &[Kind] = &[
    ADDON, BACKUP, CLUSTER_REPO, CONFIG_MAP, CRD, DAEMON_SET, DEPLOYMENT, FLEET_CLUSTER, HARVESTER_SETTING,
    HELM_CHART_CONFIG, INGRESS, KUBEVIRT, LONGHORN_SETTING, MANAGED_CHART, MUTATING_WEBHOOKS, PLAN,
    PROVISIONING_CLUSTER, RANCHER_CLUSTER, RANCHER_NODE, RANCHER_SETTING, SECRET, STORAGE_CLASS, UPGRADE,
    VALIDATING_WEBHOOKS,
];

/// Fields that hold a time or a port.
const VOLATILE: &[&str] =
    &["forceUpdate", "upgrade.harvesterhci.io/last-upgrade-time", "kubectl.kubernetes.io/restartedAt", "clientConfig"];

/// The fields of a status that say where an upgrade has got to.
const STATUS: &[&str] =
    &["agentDeployedGeneration", "fleetWorkspaceName", "observedKubeVirtVersion", "status", "summary"];

/// Objects by `resource key`, and the newest revision of each Helm release by `helm namespace/name`.
#[derive(Debug, PartialEq)]
pub(crate) struct Snapshot(pub(crate) BTreeMap<String, Value>);

impl Snapshot {
    /// Lets the stand-ins finish first.
    pub(crate) async fn take(sandbox: &Sandbox) -> Result<Self> {
        sandbox.world.settled().await?;
        let (mut objects, mut releases) = (BTreeMap::new(), BTreeSet::new());
        let lists = try_join_all(KINDS.iter().map(|kind| sandbox.api.list(*kind))).await?;
        for (kind, list) in KINDS.iter().zip(lists) {
            for object in list {
                if object.label("owner") == "helm" {
                    releases.insert(format!("{}/{}", object.namespace(), object.label("name")));
                } else if !is_incidental(*kind, &object) {
                    objects.insert(format!("{} {}", kind.resource(), object.key()), normalise(*kind, object));
                }
            }
        }
        for release in releases {
            if let Some(last) = sandbox.api.helm_history(&release).await?.last() {
                let summary = json!({"status": last.status(), "chart": last.chart_version(), "values": last.values()});
                objects.insert(format!("helm {release}"), summary);
            }
        }
        Ok(Self(objects))
    }

    /// The names of the objects that differ, or that only one side has.
    pub(crate) fn differing(&self, other: &Self) -> Vec<String> {
        let names: BTreeSet<_> = self.0.keys().chain(other.0.keys()).collect();
        names.into_iter().filter(|name| self.0.get(*name) != other.0.get(*name)).cloned().collect()
    }

    #[track_caller]
    pub(crate) fn assert_same_as(&self, expected: &Self) {
        let show = |side: &Self, name: &str| side.0.get(name).map_or("absent".into(), Value::to_string);
        let describe =
            |name: &String| format!("{name}\n  expected {}\n  found    {}\n", show(expected, name), show(self, name));
        let differences: String = self.differing(expected).iter().map(describe).collect();
        assert!(differences.is_empty(), "the clusters differ:\n{differences}");
    }
}

/// pawl's own records, the API server's, and the chart indexes, which are named after a UID.
fn is_incidental(kind: Kind, object: &Value) -> bool {
    [CONFIG_MAP, SECRET].contains(&kind)
        && (object.name().starts_with("pawl")
            || object.namespace() == "kube-system"
            || object["binaryData"].is_object())
}

fn normalise(kind: Kind, mut object: Value) -> Value {
    let [metadata, status] = ["metadata", "status"].map(|field| object[field].take());
    object["metadata"] =
        ["labels", "annotations", "finalizers"].into_iter().map(|at| (at, metadata[at].clone())).collect();
    object["status"] = STATUS.iter().map(|at| (*at, status[at].clone())).collect();
    if kind == CRD {
        object["spec"] = object["spec"].to_string().len().into();
    }
    prune(&mut object);
    object
}

fn prune(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|name, field| !field.is_null() && !VOLATILE.contains(&name.as_str()));
            fields.values_mut().for_each(prune);
        }
        Value::Array(items) => items.iter_mut().for_each(prune),
        _ => {}
    }
}
