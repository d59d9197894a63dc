//! Longhorn's managers: once rolled out, they start an instance manager for each node and data engine. The old
//! ones stay, as they do while volumes are attached.

use anyhow::Result;
use serde_json::json;
use sha2::{Digest, Sha512};

use super::workloads::is_rolled_out;
use super::{World, pods};
use crate::api::kinds::*;
use crate::object::{Object, sha256};

pub(super) async fn reconcile(world: &World) -> Result<()> {
    let managers = world.get(DAEMON_SET, "longhorn-system/longhorn-manager").filter(|set| is_rolled_out(set));
    let Some(managers) = managers else { return Ok(()) };
    let image = pods::image(&managers).replace("longhorn-manager", "longhorn-instance-manager");
    let has_v2 =
        world.get(HARVESTER_SETTING, "longhorn-v2-data-engine-enabled").is_some_and(|on| on["value"] == "true");
    for node in world.all(LONGHORN_NODE).iter().filter(|node| world.get(NODE, node.name()).is_some()) {
        for engine in ["v1"].into_iter().chain(has_v2.then_some("v2")) {
            let key = format!(
                "longhorn-system/instance-manager-{}",
                &sha256(format!("{}{image}{engine}", node.name()))[..32]
            );
            if let Some(manager) = world.get(INSTANCE_MANAGER, &key) {
                world.api.report(INSTANCE_MANAGER, &manager, json!({"currentState": "running"})).await?;
                continue;
            }
            let labels = json!({
                "longhorn.io/node": node.name(), "longhorn.io/data-engine": engine,
                "longhorn.io/instance-manager-type": "aio",
                "longhorn.io/instance-manager-image": format!("imi-{}", &hex::encode(Sha512::digest(&image))[..8]),
            });
            let spec = json!({"image": image, "nodeID": node.name(), "type": "aio", "dataEngine": engine});
            world.api.create(INSTANCE_MANAGER, &key, json!({"metadata": {"labels": labels}, "spec": spec})).await?;
        }
    }
    Ok(())
}
