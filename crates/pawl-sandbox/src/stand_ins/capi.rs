//! Cluster API: it observes the local cluster's generations, and can change the version that it serves.

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;

use super::World;
use crate::api::kinds::*;
use crate::object::Object;
use crate::seed::{LEGACY_CAPI_SERVICE, LOCAL, capi_shapes, crds};

pub(super) async fn reconcile(world: &World) -> Result<()> {
    let kind = world.capi().cluster();
    let Some(cluster) = world.get(kind, LOCAL) else { return Ok(()) };
    let generation = &cluster["metadata"]["generation"];
    if cluster["status"]["observedGeneration"] == *generation || cluster["spec"]["paused"] == true {
        return Ok(());
    }
    // While a webhook points at the Service that went with the embedded controller, every write of CAPI's fails.
    let is_blocked = world.capi() == Capi::V1beta2
        && world.get(VALIDATING_WEBHOOKS, "validating-webhook-configuration").is_some_and(|hooks| {
            LEGACY_CAPI_SERVICE.split('/').next() == Some(hooks.text("/webhooks/0/clientConfig/service/namespace"))
        });
    if !is_blocked {
        world.api.patch_status(kind, LOCAL, json!({"observedGeneration": generation})).await?;
    }
    Ok(())
}

impl World {
    /// Stops serving the current version of Cluster API, which ends its watches, and serves this one.
    pub async fn serve_capi(&self, capi: Capi) -> Result<()> {
        if self.capi() == capi {
            return Ok(());
        }
        crds::install(&self.api, &crds::of_capi(capi)).await?;
        self.state(|state| state.capi = Some(capi));
        // There is no conversion webhook, so the stored objects are converted one by one.
        for kind in [capi.cluster(), capi.machine()] {
            let convert = |object| async move {
                self.api.replace(kind, &object, "status", capi_shapes::convert(capi, &object["status"])).await
            };
            stream::iter(self.api.list(kind).await?).map(convert).buffer_unordered(8).try_collect::<()>().await?;
        }
        Ok(())
    }
}
