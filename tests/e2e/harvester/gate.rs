//! How blocking findings bear on `pawl run`: grace, overrides, and the point after which they no longer count.

use anyhow::Result;
use pawl_sandbox::kinds::*;
use pawl_sandbox::{Fault, MachineHealth, Seed, StandIn};
use serde_json::json;

use super::cluster::*;
use super::report::{CHECK, Report};
use crate::harness::exits;
use crate::harness::journal::Journal;

#[tokio::test]
async fn a_finding_blocks_after_its_grace_and_lets_the_run_go_on_if_it_clears_within_it() -> Result<()> {
    let cluster = Cluster::start(Seed::patch()).await?;
    cluster.world.set_node_ready("node-1", false).await?;
    let refused = exits(3, cluster.pod("run harvester").env("PAWL_MAX_WAIT", "1s")).await?.stderr;
    assert_says(
        &refused,
        &["waiting for", "node node-1 is not Ready", "nothing was changed", "--accept 'nodes-ready=node-1'"],
    );
    let last_phase = refused.lines().rev().find_map(|line| line.split_once("INFO phase "));
    assert_eq!(last_phase.unzip().1, Some("image-prep"), "nothing after preflight has begun: {refused}");
    cluster.assert_untouched().await?;

    let pod = cluster.pod("run harvester --until quiesce").spawn().await?;
    pod.wait_for_output("waiting for [checks]").await?;
    assert_eq!(cluster.proxy.change_counts(), [].into());
    cluster.world.set_node_ready("node-1", true).await?;
    assert_eq!(pod.wait().await?.code, 0, "{}", pod.stderr());
    assert_eq!(cluster.paused_charts().await?.len(), 4);
    Ok(())
}

#[tokio::test]
async fn what_cannot_heal_blocks_with_no_grace() -> Result<()> {
    let cluster = Cluster::start(Seed::patch()).await?;
    let records = json!({"apiGroups": [""], "resources": ["configmaps", "secrets", "events"], "verbs": ["*"]});
    let reads = json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]});
    cluster.add_user("clerk", json!([reads, records])).await?;
    cluster.repository.unlist("rancher/rancher:")?;
    // By itself this one would be given five minutes.
    cluster.world.set_node_ready("node-1", false).await?;

    let refused = exits(3, cluster.pod("run harvester").user("clerk")).await?.stderr;
    assert_says(&refused, &["blocked by permissions, nodes-ready, bundle-images", "rancher/rancher:v2.14.2"]);
    assert!(!refused.contains("waiting for [checks]"), "{refused}");
    cluster.assert_untouched().await
}

#[tokio::test]
async fn overrides_by_flag_and_by_annotation_are_journalled() -> Result<()> {
    let cluster = Cluster::start(Seed::patch()).await?;
    cluster.world.set_machine("fleet-local/custom-0", MachineHealth::Provisioning).await?;
    cluster.pause_capi(true).await?;
    cluster.api.add_helm_revision("harvester-system/harvester-crd", "pending-upgrade", "Preparing", 600).await?;
    let annotations =
        json!({"pawl/skip-checks": "machines-running, release-unlocked", "harvesterhci.io/skip-version-check": "true"});
    let patch = json!({"metadata": {"annotations": annotations}, "status": {"previousVersion": "v1.8.2"}});
    cluster.api.patch(UPGRADE, &cluster.world.seed.upgrade_key(), patch).await?;

    let typo = exits(2, cluster.pod("run harvester --skip-check capi-provisoned")).await?.stderr;
    assert_says(&typo, &["capi-provisioned"]);
    let summary = exits(0, cluster.pod("run harvester --skip-check capi-provisioned --until quiesce")).await?.stdout;
    let skips = Journal::of(&cluster).await?.content()["skips"].take();
    for check in ["capi-provisioned", "machines-running", "release-unlocked", "supported-path"] {
        assert!(skips[check].is_string(), "{check} is not in {skips}");
        assert_says(&summary, &[check]);
    }
    Ok(())
}

#[tokio::test]
async fn checks_run_at_every_start_until_the_first_change_and_a_live_run_blocks_another() -> Result<()> {
    let cluster = Cluster::start(Seed::patch()).await?;
    let machine = async |health| cluster.world.set_machine("fleet-local/custom-0", health).await;
    cluster.run_until("image-prep").await?;
    machine(MachineHealth::Provisioning).await?;
    exits(3, cluster.pod("run harvester").env("PAWL_MAX_WAIT", "1s")).await?;

    let break_a_machine_after = async |kill: Fault| {
        machine(MachineHealth::Running).await?;
        cluster.proxy.inject(kill.on(pawl_sandbox::Request::is_cluster_write));
        exits(137, cluster.pod("run harvester")).await?;
        Journal::forget_holder(&cluster).await?;
        machine(MachineHealth::Provisioning).await
    };
    break_a_machine_after(Fault::KillBefore).await?;
    let blocked = exits(1, cluster.pod("run harvester").env("PAWL_MAX_WAIT", "1s")).await?;
    assert!(blocked.stderr.contains("blocked by machines-running"), "{blocked}");

    break_a_machine_after(Fault::KillAfter).await?;
    cluster.world.pause(StandIn::Plans);
    let pod = cluster.spawn().await?;
    pod.wait_for_output("has not taken it up").await?;
    assert!(!pod.stderr().contains("machines-running"), "{}", pod.stderr());

    cluster.world.add_upgrade("hvst-upgrade-rival").await?;
    let rival = Report::of(3, cluster.pod(CHECK).env("HARVESTER_UPGRADE_NAME", "hvst-upgrade-rival")).await?;
    rival.assert_check("no-other-run", "blocked", &[&cluster.world.seed.upgrade, &pod.name]);
    Ok(())
}
