//! KubeVirt's operator.

use anyhow::Result;
use serde_json::json;

use super::{Harm, World};
use crate::api::kinds::KUBEVIRT;
use crate::object::{Object, condition};

pub(super) async fn reconcile(world: &World) -> Result<()> {
    for kubevirt in world.all(KUBEVIRT) {
        let (wanted, observed) = (kubevirt.text("/spec/imageTag"), kubevirt.text("/status/observedKubeVirtVersion"));
        let is_done = kubevirt.text("/status/targetKubeVirtVersion") == wanted;
        if is_done
            && observed != wanted
            && !kubevirt.items("/spec/workloadUpdateStrategy/workloadUpdateMethods").is_empty()
        {
            world.harm(Harm::VmsMigrated);
        }
        let status = json!({
            "phase": if is_done { "Deployed" } else { "Deploying" },
            "observedGeneration": kubevirt["metadata"]["generation"],
            "targetKubeVirtVersion": wanted, "observedKubeVirtVersion": if is_done { wanted } else { observed },
            "conditions": [condition("Available", true), condition("Progressing", !is_done)],
        });
        world.api.report(KUBEVIRT, &kubevirt, status).await?;
    }
    Ok(())
}
