//! The run as a whole: its plan, its values, its dependencies, and kills.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use pawl_sandbox::kinds::*;
use pawl_sandbox::{
    BOOTSTRAP_PASSWORD, Downstream, Effect, Fault, Object, PodFailure, Release, Revision, Sandbox, Seed, Signal,
    StandIn, rancher_chart,
};
use serde_json::json;

use super::*;
use crate::harness::journal::Journal;

#[tokio::test]
async fn a_plan_stores_nothing_and_names_every_change_of_the_run() -> Result<()> {
    let rancher_values = json!({"rancherImageTag": "v2.8.0"});
    let sandbox = Sandbox::start(Seed { backup_operator: true, rancher_values, ..seed(8, 9) }).await?;
    sandbox.world.strand_record(Downstream(1), 2).await?;
    let remove = ["--set", "removeStaleFinalizers=true"];
    let plan = exits(0, pawl(&sandbox, "plan", &remove)).await?;
    assert!(sandbox.proxy.writes().is_empty());
    let counts = "1 to create, 3 to change, 0 to delete";
    says(&plan, &[&BACKUP.resource(), &Downstream(1).record(2), "rancherImageTag: v2.9.1", counts]);

    let mut values = sandbox.api.helm_history(RELEASE).await?[0].values().clone();
    let run = exits(0, pawl(&sandbox, "run", &remove)).await?;
    values["rancherImageTag"] = "v2.9.1".into();
    assert_eq!(sandbox.api.helm_history(RELEASE).await?[1].values(), &values);
    let own = sandbox.proxy.changes().into_iter().filter(|request| !request.by_helm).map(|request| request.resource);
    assert_eq!(Vec::from_iter(own), [BACKUP.resource(), RANCHER_NODE.resource()]);
    assert_eq!(sandbox.world.effects().harms, []);
    let stored = json!(sandbox.api.list(CONFIG_MAP).await?);
    assert!(!format!("{plan}{run}{stored}").contains(BOOTSTRAP_PASSWORD));
    Ok(())
}

#[tokio::test]
async fn a_finished_run_stays_done_only_while_the_release_is_as_it_left_it() -> Result<()> {
    let rancher_values = json!({"image": {"tag": "v2.14.0"}});
    let sandbox = Sandbox::start(Seed { backup_operator: true, rancher_values, ..seed(14, 15) }).await?;
    exits(0, pawl(&sandbox, "run", &[])).await?;
    assert_eq!(sandbox.api.helm_history(RELEASE).await?[1].values()["image"]["tag"], "v2.15.1");
    let writes = sandbox.proxy.writes().len();
    exits(0, pawl(&sandbox, "run", &[])).await?;
    assert_eq!(sandbox.proxy.writes().len(), writes);

    sandbox.api.add_helm_revision(RELEASE, "failed", "someone's upgrade failed", 0).await?;
    exits(0, pawl(&sandbox, "run", &[])).await?;
    let history = sandbox.api.helm_history(RELEASE).await?;
    assert_eq!((history.len(), history[3].status()), (4, "deployed"));
    assert_eq!(sandbox.world.effects().count(&Effect::BackupTaken), 2);
    Ok(())
}

#[tokio::test]
async fn a_chart_from_a_repository_is_taken_at_the_version_that_is_asked_for() -> Result<()> {
    let sandbox = Sandbox::start(seed(12, 13)).await?;
    let (served, url) = (&sandbox.repository.folder, &sandbox.repository.url);
    std::fs::create_dir_all(served)?;
    for patch in [1, 2] {
        std::fs::write(served.join(format!("rancher-2.13.{patch}.tgz")), rancher_chart(&Release::rancher(13, patch))?)?;
    }
    let home = sandbox.folder.path();
    for words in [["index", &served.to_string_lossy(), &format!("--url={url}")], ["add", "stable", url]] {
        let helm = sandbox.pawl(["helm", "repo"].into_iter().chain(words)).program("/usr/bin/env");
        exits(0, helm.env("HOME", home)).await?;
    }
    let run = pawl(&sandbox, "run", &["--set", "chartVersion=2.13.1"]).env("RANCHER_CHART", "stable/rancher");
    exits(0, run.env("HOME", home)).await?;
    let history = sandbox.api.helm_history(RELEASE).await?;
    assert_eq!((history.len(), history[1].status(), history[1].chart_version()), (2, "deployed", "2.13.1"));
    Ok(())
}

#[tokio::test]
async fn a_kill_after_each_change_repeats_none_and_keeps_the_inventory() -> Result<()> {
    let sandbox = Sandbox::start(Seed { backup_operator: true, ..seed(10, 11) }).await?;
    let (shop, machines) = (Downstream(0), sandbox.world.capi().machine());
    sandbox.world.strand_record(shop, 0).await?;
    sandbox.world.on_rancher_start(async move |world| world.api.delete(machines, &shop.machine(2)).await);
    // Each attempt of Helm's makes a new revision, so its writes are told apart by what they do.
    let mut seen = BTreeSet::new();
    let kills = Fault::KillAfter.on(move |request| {
        let what =
            (request.by_helm, request.method.to_string(), request.resource.clone(), request.key.ends_with(".v1"));
        request.is_cluster_write() && seen.insert(what)
    });
    let kills = sandbox.proxy.inject(kills.always());
    let outcome = loop {
        let pod = pawl(&sandbox, "run", &["--set", "removeStaleFinalizers=true"]);
        let outcome = pod.run().await?;
        if outcome.code != 137 {
            break outcome;
        }
        Journal::forget_holder(&sandbox).await?;
    };
    ensure!(outcome.code == 1, "{outcome}");
    says(&outcome, &[&format!("{} (node {}) is gone", shop.machine(2), shop.node(2))]);
    let killed = BTreeSet::from_iter(kills.hits().into_iter().map(|request| request.resource));
    assert!(killed.is_superset(&[BACKUP, RANCHER_NODE, SECRET, DEPLOYMENT].map(Kind::resource).into()), "{killed:?}");
    let effects = sandbox.world.effects();
    assert_eq!([Effect::BackupTaken, Effect::RancherStarted].map(|effect| effects.count(&effect)), [1, 1]);
    assert_eq!(effects.harms, []);
    let history = sandbox.api.helm_history(RELEASE).await?;
    assert_eq!(history.last().map(|last| (last.status(), last.chart_version())), Some(("deployed", "2.11.1")));
    Ok(())
}

#[tokio::test]
async fn the_run_waits_for_the_fleet_that_rancher_asks_for_and_for_the_webhooks_pods() -> Result<()> {
    let sandbox = Sandbox::start(seed(12, 13)).await?;
    let world = &sandbox.world;
    world.pause(StandIn::SystemCharts);
    world.set(|levers| levers.broken_images.insert("rancher-webhook:v0.9.1".into(), PodFailure::ImagePull));
    let pod = pawl(&sandbox, "run", &[]).spawn().await?;
    pod.wait_for_output(&format!("Rancher asks for {}", world.seed.to.fleet)).await?;
    world.resume(StandIn::SystemCharts);
    pod.wait_for_output("ImagePullBackOff").await?;
    pod.signal(Signal::TERM);
    pod.wait().await?;

    // A Fleet above the minimum will do, and Rancher leaves it as it is.
    let minimum = json!({"value": world.seed.from.fleet, "default": ""});
    sandbox.api.create(RANCHER_SETTING, "fleet-min-version", minimum).await?;
    world.set(|levers| levers.broken_images.clear());
    exits(0, pawl(&sandbox, "run", &[])).await?;
    let webhook = sandbox.api.get(DEPLOYMENT, "cattle-system/rancher-webhook").await?;
    assert_eq!(webhook["status"]["updatedReplicas"], webhook["status"]["availableReplicas"]);
    assert!(webhook.text("/spec/template/spec/containers/0/image").ends_with("v0.9.1"));
    Ok(())
}

#[tokio::test]
async fn a_rancher_that_does_not_start_fails_the_run_with_the_backup_s_name() -> Result<()> {
    let sandbox = Sandbox::start(Seed { backup_operator: true, ..seed(12, 13) }).await?;
    sandbox.world.set(|levers| levers.broken_images.insert("rancher:v2.13.1".into(), PodFailure::CrashLoop));
    let pod = pawl(&sandbox, "run", &[]).spawn().await?;
    pod.wait_for_output("CrashLoopBackOff").await?;
    pod.signal(Signal::TERM);
    pod.wait().await?;
    let stopped = exits(1, pawl(&sandbox, "run", &[]).env("PAWL_MAX_WAIT", "1s")).await?;
    let backup = sandbox.api.list(BACKUP).await?[0].text("/status/filename").to_owned();
    says(&stopped, &["error: step rancher-rolled-out", &format!("the way back is to restore {backup}")]);
    Ok(())
}

#[tokio::test]
async fn a_patch_upgrade_refreshes_a_catalog_that_lacks_the_new_charts() -> Result<()> {
    let sandbox = Sandbox::start(seed(8, 8)).await?;
    exits(0, pawl(&sandbox, "run", &["--set", "repairAfter=0s"])).await?;
    let fleet = sandbox.api.helm_history("cattle-fleet-system/fleet").await?;
    assert_eq!(fleet.last().map(Revision::chart_version), Some(&*sandbox.world.seed.to.fleet));
    assert!(sandbox.proxy.changes().iter().any(|request| request.writes(CLUSTER_REPO, "rancher-charts")));
    Ok(())
}

#[tokio::test]
async fn an_inventory_that_is_larger_than_one_secret_is_stored_and_read_again() -> Result<()> {
    let sandbox = Sandbox::start(Seed { backup_operator: true, ..seed(12, 13) }).await?;
    // A few long names that do not compress stand in for very many Machines.
    let mut random = fastrand::Rng::with_seed(6);
    for number in 0..3 {
        let name: String = std::iter::repeat_with(|| random.alphanumeric()).take(400_000).collect();
        let (kind, key) = (sandbox.world.capi().machine(), Downstream(0).machine(number));
        sandbox.api.patch_status(kind, &key, json!({"nodeRef": {"name": name}})).await?;
    }
    exits(0, pawl(&sandbox, "run", &["--until=bump"])).await?;
    assert!(sandbox.api.select(SECRET, "", "pawl/vault").await?.len() > 1);
    says(&exits(0, pawl(&sandbox, "run", &[])).await?, &["resuming", "Done."]);
    Ok(())
}
