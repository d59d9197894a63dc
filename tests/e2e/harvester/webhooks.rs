//! Admission webhooks that are down, that say no, or that only look like Cluster API's.

use anyhow::Result;
use pawl_sandbox::kinds::*;
use pawl_sandbox::{Fault, Request, Seed};
use serde_json::json;

use super::cluster::*;
use crate::harness::exits;

/// The outage is harvester/harvester#10529. The configuration's name is the generic one of #10094.
#[tokio::test]
async fn an_outage_is_ridden_out_a_denial_stops_the_run_and_a_namesake_configuration_stays() -> Result<()> {
    let cluster = Cluster::start(Seed::legacy()).await?;
    let namesake = "mutating-webhook-configuration";
    let mut hooks = cluster.api.get(MUTATING_WEBHOOKS, namesake).await?["webhooks"].take();
    hooks[0]["clientConfig"]["service"] = json!({"namespace": "harvester-system", "name": "harvester-webhook"});
    cluster.api.patch(MUTATING_WEBHOOKS, namesake, json!({"webhooks": hooks})).await?;
    // One that points at nothing points at no other Service either, and goes.
    cluster.api.patch(VALIDATING_WEBHOOKS, "validating-webhook-configuration", json!({"webhooks": null})).await?;

    let denial = Fault::denied("validator.harvesterhci.io", "the setting is locked");
    let denial = cluster.proxy.inject(denial.on(|write| write.writes(HARVESTER_SETTING, "overcommit-config")).always());
    let stopped = exits(1, cluster.pod("run harvester")).await?.stderr;
    assert_says(&stopped, &["keep-overcommit", "overcommit-config", "denied the request: the setting is locked"]);
    assert_eq!(denial.hits().len(), 1);
    denial.lift();

    let down = Fault::webhook_down("rancher.cattle.io.secrets", "rancher-webhook");
    let down = cluster
        .proxy
        .inject(down.on(|write| write.key == "cattle-system/stv-aggregation" && !write.method.is_safe()).always());
    let down_at_the_end = Fault::webhook_down("rancher.cattle.io.clusters.provisioning.cattle.io", "rancher-webhook");
    let is_probe = |request: &Request| {
        request.is_dry_run && request.resource == PROVISIONING_CLUSTER.resource() && request.body == "{}"
    };
    let down_at_the_end = cluster.proxy.inject(down_at_the_end.on(is_probe).always());
    let pod = cluster.spawn().await?;
    pod.wait_for_output("no endpoints available for service \"rancher-webhook\"").await?;
    down.lift();
    pod.wait_for_output("webhook-answers: waiting for clusters.provisioning.cattle.io fleet-local/local").await?;
    down_at_the_end.lift();
    cluster.see_through(pod).await?;

    assert!(cluster.api.find(MUTATING_WEBHOOKS, namesake).await?.is_some());
    assert!(cluster.api.find(MUTATING_WEBHOOKS, "rancher.cattle.io").await?.is_some());
    assert_eq!(cluster.api.find(VALIDATING_WEBHOOKS, "validating-webhook-configuration").await?, None);
    Ok(())
}
