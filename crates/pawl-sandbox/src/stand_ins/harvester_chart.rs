//! The parts of the `harvester` chart that an upgrade can see: its default values, and the objects it applies.

use anyhow::Result;
use serde_json::{Value, json};

use super::pods::workload;
use super::{ChartFailure, Harm, World};
use crate::api::Refusal;
use crate::api::kinds::*;
use crate::helm::Revision;
use crate::object::{Object, merged};
use crate::release::Release;

fn release<'a>(world: &'a World, version: &str) -> &'a Release {
    world.release(|release| release.chart == version).unwrap_or(&world.seed.from)
}

pub(super) fn defaults(world: &World, version: &str) -> Value {
    let tag = &release(world, version).longhorn;
    let image = |name| json!({"registry": "", "repository": format!("longhornio/longhorn-{name}"), "tag": tag});
    json!({
        "storageClass": {"defaultStorageClass": true},
        "kubevirt": {"spec": {"workloadUpdateStrategy": {"workloadUpdateMethods": ["LiveMigrate"]}}},
        "longhorn": {
            "global": {"imageRegistry": "docker.io"},
            "image": {"longhorn": {"manager": image("manager"), "instanceManager": image("instance-manager")}},
            "defaultSettings": {"concurrentAutomaticEngineUpgradePerNodeLimit": "3"},
        },
    })
}

/// Applies a revision's objects, or says why Helm would fail.
pub(super) async fn apply(world: &World, revision: &Revision) -> Result<Option<ChartFailure>> {
    let (api, release) = (&world.api, release(world, revision.chart_version()));
    let values = merged(revision.0["chart"]["values"].clone(), revision.values());
    let crds = api.helm_history("harvester-system/harvester-crd").await?;
    if !crds.iter().any(|crds| crds.status() == "deployed" && crds.chart_version() == release.chart) {
        world.harm(Harm::ChartBeforeCrds);
    }
    let is_default = |class: &Value| class.annotation("storageclass.kubernetes.io/is-default-class") == "true";
    let has_rival =
        world.all(STORAGE_CLASS).iter().any(|class| is_default(class) && class.name() != "harvester-longhorn");
    if has_rival && values["storageClass"]["defaultStorageClass"] != false && release.chart != world.seed.from.chart {
        let denial =
            "admission webhook \"validator.harvesterhci.io\" denied the request: default storage class already exists";
        return Ok(Some(ChartFailure::Error(format!(
            "cannot patch \"harvester-longhorn\" with kind StorageClass: {denial}"
        ))));
    }

    let kubevirt = merged(values["kubevirt"].clone(), &json!({"spec": {"imageTag": release.kubevirt}}));
    if let Err(error) = api.apply("fleetagent", KUBEVIRT, "harvester-system/kubevirt", kubevirt).await {
        let Some(Refusal { code: 409, message }) = error.downcast_ref() else { return Err(error) };
        let object = "harvester-system/kubevirt kubevirt.io/v1, Kind=KubeVirt";
        return Ok(Some(ChartFailure::Conflict(format!(
            "conflict occurred while applying object {object}: {message}"
        ))));
    }
    let manager = format!("docker.io/longhornio/longhorn-manager:{}", release.longhorn);
    api.upsert(
        DAEMON_SET,
        "longhorn-system/longhorn-manager",
        workload("longhorn-manager", "longhorn-manager", &manager),
    )
    .await?;
    let server = format!("rancher/harvester:{}", release.harvester);
    api.upsert(DEPLOYMENT, "harvester-system/harvester", workload("harvester", "apiserver", &server)).await?;
    api.upsert(HARVESTER_SETTING, "server-version", json!({"value": release.harvester})).await?;
    Ok(None)
}
