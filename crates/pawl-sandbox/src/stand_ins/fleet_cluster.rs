//! fleet-controller's deployment of the local agent, and Harvester's repair of Fleet's configuration.

use anyhow::Result;
use serde_json::{Value, json};

use super::pods::{image, tag, workload};
use super::workloads::is_rolled_out;
use super::{Effect, World};
use crate::api::kinds::*;
use crate::object::{Object, condition, merged, now};
use crate::seed::{FLEET_CONFIG, LOCAL, fleet_config};

pub(super) const AGENT: &str = "cattle-fleet-local-system/fleet-agent";

pub(super) async fn reconcile(world: &World) -> Result<()> {
    refill_config(world).await?;
    let controller = world.get(DEPLOYMENT, "cattle-fleet-system/fleet-controller").filter(|found| is_rolled_out(found));
    let Some((controller, cluster)) = controller.zip(world.get(FLEET_CLUSTER, LOCAL)) else { return Ok(()) };
    let wanted_image = format!("rancher/fleet-agent:{}", tag(image(&controller)));
    let deployment = workload("fleet-agent", "fleet-agent", &wanted_image);
    let generation = cluster["spec"]["redeployAgentGeneration"].as_i64().unwrap_or_default();
    let is_due =
        cluster["status"]["agentDeployedGeneration"] != generation || cluster["status"]["agentConfigChanged"] == true;

    let change = match world.get(DEPLOYMENT, AGENT) {
        Some(_) if is_due => return world.api.delete(DEPLOYMENT, AGENT).await,
        None if is_due => {
            world.api.create(DEPLOYMENT, AGENT, deployment).await?;
            world.count(Effect::AgentRedeployed);
            json!({
                "agentDeployedGeneration": generation, "agentConfigChanged": null, "display": {"state": "WaitCheckIn"},
                "agent": {"namespace": "cattle-fleet-local-system", "lastSeen": null},
                "conditions": [condition("Imported", true), condition("Ready", false)],
            })
        }
        Some(agent) if image(&agent) != wanted_image => {
            return world.api.patch(DEPLOYMENT, AGENT, deployment).await.map(drop);
        }
        Some(agent) if is_rolled_out(&agent) && cluster["status"]["agent"]["lastSeen"].is_null() => json!({
            "agent": {"lastSeen": now()}, "display": {"state": null},
            "conditions": [condition("Imported", true), condition("Ready", true)],
        }),
        _ => return Ok(()),
    };
    world.api.report(FLEET_CLUSTER, &cluster, merged(cluster["status"].clone(), &change)).await
}

async fn refill_config(world: &World) -> Result<()> {
    let is_on = world.state(|state| state.levers.harvester_refills_fleet_config);
    let Some(holder) = world.get(CONFIG_MAP, FLEET_CONFIG).filter(|_| is_on) else { return Ok(()) };
    let config: Value = serde_saphyr::from_str(holder.text("/data/config"))?;
    let refilled = merged(config.clone(), &fleet_config());
    if refilled != config {
        world
            .api
            .patch(CONFIG_MAP, FLEET_CONFIG, json!({"data": {"config": serde_saphyr::to_string(&refilled)?}}))
            .await?;
    }
    Ok(())
}
