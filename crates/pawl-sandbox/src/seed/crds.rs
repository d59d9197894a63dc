//! Stand-in CRDs, with the real ones' scope and status subresource. Where a kind's spec is small, its fields are
//! listed, so that a misspelt one is refused; the other schemas accept anything.

use anyhow::Result;
use futures::future::try_join_all;
use http::Method;
use serde_json::{Value, json};

use super::Flavour;
use crate::api::Api;
use crate::api::kinds::*;
use crate::object::{Object, seconds_ago};
use crate::tasks::eventually;

const CLUSTER_SCOPED: &[Kind] =
    &[RANCHER_CLUSTER, RANCHER_SETTING, FLEET_WORKSPACE, CLUSTER_REPO, HARVESTER_SETTING, BACKUP, RESOURCE_SET];
const WITHOUT_STATUS: &[Kind] =
    &[RANCHER_CLUSTER, RANCHER_NODE, RANCHER_SETTING, HELM_CHART_CONFIG, HARVESTER_SETTING, UPGRADE, RESOURCE_SET];

fn spec_fields(kind: Kind) -> Option<&'static str> {
    Some(match kind {
        ADDON => "repo:string chart:string version:string enabled:boolean valuesContent:string",
        HELM_CHART_CONFIG => "valuesContent:string valuesSecrets:array failurePolicy:string",
        BACKUP => {
            "resourceSetName:string encryptionConfigSecretName:string storageLocation:object schedule:string \
             retentionCount:integer"
        }
        PLAN => {
            "concurrency:integer jobActiveDeadlineSecs:integer nodeSelector:object serviceAccountName:string \
             channel:string version:string secrets:array tolerations:array exclusive:boolean window:object \
             prepare:object upgrade:object cordon:boolean drain:object imagePullSecrets:array \
             postCompleteDelay:string priorityClassName:string"
        }
        MANAGED_CHART => {
            "paused:boolean chart:string repoName:string releaseName:string version:string timeoutSeconds:integer \
             values:object force:boolean takeOwnership:boolean maxHistory:integer defaultNamespace:string \
             namespace:string serviceAccount:string diff:object rolloutStrategy:object targets:array"
        }
        _ => return None,
    })
}

pub(crate) fn crd(kind: Kind) -> Value {
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let field = |field: &'static str| match field.split_once(':').unwrap_or_default() {
        (name, "object") => (name, open.clone()),
        (name, "array") => (name, json!({"type": "array", "items": open})),
        (name, scalar) => (name, json!({"type": scalar})),
    };
    let schema = spec_fields(kind).map_or(open.clone(), |fields| {
        let spec = json!({"type": "object", "properties": fields.split(' ').map(field).collect::<Value>()});
        json!({"type": "object", "properties": {"spec": spec, "status": open}})
    });
    let subresources = if WITHOUT_STATUS.contains(&kind) { json!({}) } else { json!({"status": {}}) };
    let version = json!({
        "name": kind.version, "served": true, "storage": true,
        "schema": {"openAPIV3Schema": schema}, "subresources": subresources,
    });
    let scope = if CLUSTER_SCOPED.contains(&kind) { "Cluster" } else { "Namespaced" };
    let names = json!({"kind": kind.kind, "plural": kind.plural});
    let spec = json!({"group": kind.group, "scope": scope, "names": names, "versions": [version]});
    json!({"metadata": {"name": kind.resource()}, "spec": spec})
}

/// The CRDs that every cluster of a flavour has, and that stay when its control plane is used again.
pub(crate) fn lasting(flavour: Flavour) -> Vec<Value> {
    let rancher = [
        RANCHER_CLUSTER,
        RANCHER_NODE,
        RANCHER_SETTING,
        FLEET_WORKSPACE,
        CLUSTER_REPO,
        PROVISIONING_CLUSTER,
        FLEET_CLUSTER,
    ];
    let more: &[Kind] = match flavour {
        Flavour::Bare => return Vec::new(),
        Flavour::Rancher => &[NODE_TEMPLATE, CLUSTER_TEMPLATE],
        Flavour::Harvester => &[
            MANAGED_CHART,
            BUNDLE,
            BUNDLE_DEPLOYMENT,
            PLAN,
            HELM_CHART,
            HELM_CHART_CONFIG,
            ADDON,
            HARVESTER_SETTING,
            UPGRADE,
            KUBEVIRT,
            INSTANCE_MANAGER,
            LONGHORN_NODE,
            LONGHORN_SETTING,
        ],
    };
    rancher.iter().chain(more).copied().map(crd).collect()
}

pub(crate) fn of_backups() -> Vec<Value> {
    vec![crd(BACKUP), crd(RESOURCE_SET)]
}

/// Cluster API's CRDs with one version served. The other stays listed, since objects may be stored in it.
pub(crate) fn of_capi(served: Capi) -> Vec<Value> {
    let with_other = |kind: Kind| {
        let mut crd = crd(kind);
        let version = crd["spec"]["versions"][0].take();
        let other = if served == Capi::V1beta1 { "v1beta2" } else { "v1beta1" };
        let unserved =
            crate::object::merged(version.clone(), &json!({"name": other, "served": false, "storage": false}));
        crd["spec"]["versions"] = json!([version, unserved]);
        crd
    };
    served.kinds().map(with_other).into()
}

/// Creates or updates CRDs, and waits until the first version of each can be listed and watched.
pub(crate) async fn install(api: &Api, crds: &[Value]) -> Result<()> {
    try_join_all(crds.iter().map(|crd| install_one(api, crd))).await.map(drop)
}

async fn install_one(api: &Api, crd: &Value) -> Result<()> {
    api.upsert(CRD, crd.name(), crd.clone()).await?;
    // The API server holds back each create for two seconds while the CRD is under five seconds old.
    eventually("a CRD to be established", || async {
        let stored = api.get(CRD, crd.name()).await?;
        if !stored.is("Established") {
            return Ok(None);
        }
        let backdate = |condition: &Value| {
            crate::object::merged(condition.clone(), &json!({"lastTransitionTime": seconds_ago(60)}))
        };
        let conditions: Vec<_> = stored.items("/status/conditions").iter().map(backdate).collect();
        api.patch_status(CRD, crd.name(), json!({"conditions": conditions})).await.map(Some)
    })
    .await?;
    let [group, version, plural] =
        ["group", "versions/0/name", "names/plural"].map(|at| crd.text(&format!("/spec/{at}")));
    let watch = format!("/apis/{group}/{version}/{plural}?watch=true&resourceVersion=0");
    eventually(&watch, || async {
        Ok(api.request(Method::GET, &watch).send().await?.status().is_success().then_some(()))
    })
    .await
}
