//! The rancher-backup operator.

use anyhow::Result;
use serde_json::json;

use super::{Effect, World};
use crate::api::kinds::{BACKUP, RESOURCE_SET};
use crate::object::{Object, explained, now};

pub(super) async fn reconcile(world: &World) -> Result<()> {
    for backup in world.all(BACKUP).iter().filter(|backup| !backup.is("Ready")) {
        let set = backup.text("/spec/resourceSetName");
        let has_set = !set.is_empty() && world.api.find(RESOURCE_SET, set).await?.is_some();
        let missing = (!has_set).then(|| format!("resourcesets.resources.cattle.io {set:?} not found"));
        if let Some(error) = missing.or(world.state(|state| state.levers.backup_error.clone())) {
            let conditions =
                [explained("Reconciling", true, "Error", &error), explained("Ready", false, "", "Retrying")];
            world.api.report(BACKUP, backup, json!({"conditions": conditions})).await?;
            continue;
        }
        let status = json!({
            "observedGeneration": backup["metadata"]["generation"], "backupType": "One-time", "lastSnapshotTs": now(),
            "storageLocation": if backup["spec"]["storageLocation"]["s3"].is_object() { "S3" } else { "PV" },
            "filename": format!("{}-{}-{}.tar.gz", backup.name(), backup.uid(), now().replace(':', "-")),
            "conditions": [explained("Ready", true, "", "Completed"), explained("Uploaded", true, "", "")],
        });
        world.api.report(BACKUP, backup, status).await?;
        world.count(Effect::BackupTaken);
    }
    Ok(())
}
