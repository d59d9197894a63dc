//! What the upgrade will need from the cluster and from the target's image.

use std::fs;

use anyhow::Result;
use pawl_sandbox::Seed;
use pawl_sandbox::kinds::*;
use serde_json::json;

use super::cluster::*;
use super::report::{CHECK, Report};
use crate::harness::exits;

#[tokio::test]
async fn what_a_later_phase_would_wait_for_in_vain_is_refused_before_any_change() -> Result<()> {
    let cluster = Cluster::start(Seed::minor()).await?;
    for stopped in ["cattle-system/harvester-cluster-repo", "cattle-system/system-upgrade-controller"] {
        cluster.api.patch(DEPLOYMENT, stopped, json!({"spec": {"replicas": 0}})).await?;
    }
    cluster.api.delete(MANAGED_CHART, "fleet-local/rancher-logging-crd").await?;
    cluster.world.settled().await?;

    let report = Report::of(3, cluster.pod(CHECK)).await?;
    report.assert_check("chart-server", "blocked", &["harvester-cluster-repo serves no charts"]);
    report.assert_check("controllers-running", "blocked", &["system-upgrade-controller, which runs the Plan"]);
    report.assert_check("objects-present", "blocked", &["fleet-local/rancher-logging-crd does not exist"]);
    assert_eq!(report.checks(&["blocked"]).len(), 3);
    exits(3, cluster.pod("run harvester")).await?;
    cluster.assert_untouched().await
}

#[tokio::test]
async fn a_migration_hook_that_pawl_does_not_know_is_refused_unless_overridden() -> Result<()> {
    let cluster = Cluster::start(Seed::minor()).await?;
    let hooks = cluster.repository.share.join("migrations/managed_charts");
    fs::create_dir_all(&hooks)?;
    for hook in ["v1.3.0.sh", "v1.8.1.sh"] {
        fs::write(hooks.join(hook), "#!/bin/sh\n")?;
    }
    let refused = exits(3, cluster.pod("run harvester")).await?.stderr;
    assert_says(&refused, &["migrations/managed_charts/v1.8.1.sh", "--skip-check migration-hooks"]);
    assert!(!refused.contains("v1.3.0.sh"), "{refused}");
    cluster.assert_untouched().await?;
    exits(0, cluster.pod("check harvester --skip-check migration-hooks")).await.map(drop)
}
