//! The shipped Harvester pipeline, killed wherever it has stored something. A new step is covered with no new test.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use pawl_sandbox::kinds::FLEET_CLUSTER;
use pawl_sandbox::{Effect, Fault, LOCAL, Method, PodSpec, Request, Sandbox, Seed};
use serde_json::{Value, json};

use crate::harness::journal::Journal;
use crate::harness::trial::{PATIENT, assert_says};
use crate::harness::{Snapshot, exits};

/// Several times the number of kill points. A run that needs more pods is going round in circles.
const MAX_PODS: usize = 400;
const RELEASE_SECRET: &str = "/sh.helm.release.";

fn upgrade(sandbox: &Sandbox) -> PodSpec<'_> {
    sandbox.pawl(["run", "harvester", "--set", "settle=0s", PATIENT])
}

/// Says after which stored writes a pod dies. Each point kills once, so that the chain of pods advances.
#[derive(Default)]
struct KillPoints {
    with_checkpoints: bool,
    passed: BTreeSet<String>,
    /// What the last checkpoint said about the writes.
    progress: String,
}

impl KillPoints {
    fn strikes(&mut self, request: &Request) -> bool {
        let point = if request.is_checkpoint() {
            let journal = Journal::sent_by(request);
            let keys = |field: &str| json!(journal[field].as_object().map(|map| map.keys().collect::<Vec<_>>()));
            self.progress = json!([keys("intents"), keys("writes"), journal["state"]]).to_string();
            self.progress.clone()
        } else if request.is_bookkeeping() {
            format!("{} after {}", request.resource, self.progress)
        } else if request.by_helm && request.key.contains(RELEASE_SECRET) {
            // Each attempt has a revision of its own, and gets one write further than the last.
            format!("{} {:?}", request.method, ["superseded", "deployed"].map(|label| request.body_contains(label)))
        } else {
            return true;
        };
        (self.with_checkpoints || !request.is_bookkeeping()) && self.passed.insert(point)
    }
}

/// How often each object was changed. Recovering from a kill inside Helm takes further revisions.
fn change_counts(sandbox: &Sandbox) -> BTreeMap<String, usize> {
    sandbox.proxy.change_counts().into_iter().filter(|(object, _)| !object.contains(RELEASE_SECRET)).collect()
}

async fn redeploy_generation(sandbox: &Sandbox) -> Result<i64> {
    Ok(sandbox.api.get(FLEET_CLUSTER, LOCAL).await?["spec"]["redeployAgentGeneration"].as_i64().unwrap_or_default())
}

/// Starts one pod after another until one ends well.
async fn until_done(sandbox: &Sandbox) -> Result<()> {
    for _ in 0..MAX_PODS {
        let outcome = upgrade(sandbox).run().await?;
        if outcome.code == 0 {
            return Ok(());
        }
        ensure!(outcome.code == 137, "after {:?}: {outcome}", sandbox.proxy.changes().last().map(Request::to_string));
        Journal::forget_holder(sandbox).await?;
    }
    bail!("{MAX_PODS} pods did not finish the run")
}

/// Upgrades one cluster undisturbed and one with kills, compares them, and gives the writes that a kill followed.
async fn compare_with_undisturbed(seed: Seed, with_checkpoints: bool) -> Result<Vec<Request>> {
    let control = Sandbox::start(seed.clone()).await?;
    exits(0, upgrade(&control)).await?;
    let (state, counts, effects) = (Snapshot::take(&control).await?, change_counts(&control), control.world.effects());
    drop(control);

    let sandbox = Sandbox::start(seed).await?;
    let generation = redeploy_generation(&sandbox).await?;
    let mut points = KillPoints { with_checkpoints, ..KillPoints::default() };
    let kills = sandbox.proxy.inject(Fault::KillAfter.on(move |request| points.strikes(request)).always());
    until_done(&sandbox).await?;

    Snapshot::take(&sandbox).await?.assert_same_as(&state);
    assert_eq!(change_counts(&sandbox), counts);
    assert_eq!(redeploy_generation(&sandbox).await?, generation + 1);
    let found = sandbox.world.effects();
    assert_eq!((&found.harms, &effects.harms), (&Vec::new(), &Vec::new()));
    let per_node = (0..sandbox.world.seed.nodes).map(|node| Effect::PlanRan(format!("node-{node}")));
    for once in per_node.chain([Effect::RancherStarted, Effect::RepoCreated("rancher-charts".into())]) {
        assert_eq!(found.count(&once), 1, "{once:?}");
    }
    assert_eq!(found.count(&Effect::AgentRedeployed), effects.count(&Effect::AgentRedeployed));
    let history = sandbox.api.helm_history("cattle-system/rancher").await?;
    assert!(history.iter().all(|revision| !revision.status().starts_with("pending")));
    assert_eq!(history.iter().filter(|revision| revision.status() == "deployed").count(), 1);

    let writes = sandbox.proxy.writes().len();
    assert_says(&exits(0, upgrade(&sandbox)).await?.stdout, &["Already done"]);
    assert_eq!(sandbox.proxy.writes().len(), writes, "a finished run wrote again");

    let kills = kills.hits();
    let own = |writes: &[Request]| writes.iter().filter(|write| write.is_cluster_write() && !write.by_helm).count();
    assert_eq!(own(&kills), own(&sandbox.proxy.changes()), "a change was not followed by a kill");
    Ok(kills)
}

fn assert_covers_every_kind_of_write(kills: &[Request]) {
    let own = || kills.iter().filter(|kill| kill.is_cluster_write() && !kill.by_helm);
    for (method, subresource) in
        [(Method::PATCH, ""), (Method::PATCH, "status"), (Method::POST, ""), (Method::DELETE, "")]
    {
        assert!(own().any(|kill| kill.method == method && kill.subresource == subresource), "{method} {subresource}");
    }
    assert!(own().any(|kill| kill.key.contains(RELEASE_SECRET)), "no pending revision was recovered");
    // The new revision, the Deployment, the superseded revision and the deployed one.
    assert!(kills.iter().filter(|kill| kill.by_helm).count() >= 4);
}

#[tokio::test]
async fn a_kill_after_every_change_and_every_checkpoint_leaves_no_trace_with_helm_4() -> Result<()> {
    let kills = compare_with_undisturbed(Seed::minor(), true).await?;
    assert_covers_every_kind_of_write(&kills);
    let has_intent = |journal: &Value| journal["intents"].as_object().is_some_and(|intents| !intents.is_empty());
    let checkpoints = kills.iter().map(Journal::sent_by).filter(has_intent).count();
    assert!(checkpoints >= kills.iter().filter(|kill| kill.is_cluster_write() && !kill.by_helm).count());
    Ok(())
}

#[tokio::test]
async fn a_kill_after_every_change_from_v1_7_leaves_no_trace_with_helm_3() -> Result<()> {
    assert_covers_every_kind_of_write(&compare_with_undisturbed(Seed::legacy(), false).await?);
    Ok(())
}
