//! Generated charts, planned and then run: the plan names exactly what the real Helm does, and no claim is lost by
//! default. `PAWL_CHART_SEEDS` sets how many are tried.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use futures::{StreamExt, TryStreamExt, stream};
use pawl_phases::yaml;
use pawl_sandbox::kinds::{CLUSTER_ROLE, CONFIG_MAP, DEPLOYMENT, NAMESPACE, SECRET};
use pawl_sandbox::{Kind, Object, Tool};
use serde_json::{Value, json};

use super::charts::*;
use crate::harness::exits;
use crate::harness::trial::Trial;

/// Each state of a release, with each Helm.
const SEEDS: u64 = 2 * STATES.len() as u64;
const KINDS: [Kind; 6] = [CLAIM, CONFIG_MAP, SECRET, DEPLOYMENT, CLUSTER_ROLE, WIDGET];
const POLICY: &str = "helm.sh/resource-policy";

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Deployed,
    OnlyFailed,
    FailedSince,
    FailedTwice,
    Superseded,
    Uninstalled,
    /// The pipeline rolls it back.
    Pending,
}

const STATES: [State; 7] = {
    use State::*;
    [Deployed, OnlyFailed, FailedSince, FailedTwice, Superseded, Uninstalled, Pending]
};

fn pick<T: Copy>(dice: &mut Rng, choices: &[T]) -> T {
    choices[dice.usize(..choices.len())]
}

/// Some of a fixed set of objects, each in one of two versions.
fn objects(dice: &mut Rng, namespace: &str) -> Vec<Value> {
    let mode = pick(dice, &["a", "b"]);
    let rule = json!({"apiGroups": [""], "resources": ["pods"], "verbs": [pick(dice, &["get", "list"])]});
    let widget_version = pick(dice, &["example.org/v1", "example.org/v2"]);
    let mut objects = vec![
        claim("data"),
        claim("logs"),
        settings("settings", mode),
        settings("flags", pick(dice, &["a", "b"])),
        workload("Deployment", "web", dice.u32(1..3)),
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": {"mode": mode}}),
        json!({"apiVersion": widget_version, "kind": "Widget", "metadata": {"name": "widget"}, "spec": {"mode": mode}}),
        json!({"apiVersion": CLUSTER_ROLE.api_version(), "kind": "ClusterRole", "metadata": {"name": namespace}, "rules": [rule]}),
    ];
    objects.retain(|_| dice.u8(..10) < 7);
    for object in &mut objects {
        let elsewhere = format!("{namespace}-b");
        let may_move = object["kind"] != CLAIM.kind;
        match dice.u8(..8) {
            0 | 1 => object["metadata"]["namespace"] = namespace.into(),
            2 => object["metadata"]["namespace"] = "".into(),
            3 if may_move => object["metadata"]["namespace"] = elsewhere.into(),
            _ => {}
        }
        if dice.u8(..8) == 0 {
            *object = annotated(object.take(), POLICY, pick(dice, &["keep", "Keep"]));
        }
    }
    objects
}

/// One document for the object.
fn spell(dice: &mut Rng, mut object: Value) -> String {
    let list = |item: &Value| json!({"apiVersion": "v1", "kind": "List", "items": [item]});
    match dice.u8(..7) {
        0 => yaml::print(&list(&object)),
        1 => format!("{}\n", list(&object)),
        2 if object["kind"] != "Widget" => {
            let kind = format!("{}List", object.text("/kind"));
            let api_version = object["apiVersion"].clone();
            object.as_object_mut().expect("a map").retain(|key, _| key != "kind" && key != "apiVersion");
            yaml::print(&json!({"apiVersion": api_version, "kind": kind, "items": [object]}))
        }
        3 => format!("{object:#}\n"),
        4 => yaml::print(&object).replacen("metadata:\n", "metadata:\n  name: overruled\n", 1),
        5 => yaml::print(&object).replace('\n', "\r\n"),
        _ => yaml::print(&object),
    }
}

fn template(dice: &mut Rng, namespace: &str, has_hooks: bool) -> String {
    let mut text = String::new();
    for object in objects(dice, namespace) {
        text += pick(dice, &["---\n", "--- # a comment\n", "---\n\n---\n", "---   \n# nothing\n---\n"]);
        text += &if has_hooks && dice.u8(..8) == 0 {
            yaml::print(&annotated(object, "helm.sh/hook", pick(dice, &["pre-install,pre-upgrade", "post-upgrade"])))
        } else {
            spell(dice, object)
        };
    }
    text
}

/// The objects that the charts may have, by the name that a plan gives them.
async fn snapshot(shop: &Shop<'_>) -> Result<BTreeMap<String, (Kind, Value)>> {
    let mut found = BTreeMap::new();
    let is_near = |object: &Value| {
        let home = object["metadata"]["namespace"].as_str().unwrap_or(object.text("/metadata/name"));
        home.strip_suffix("-b").unwrap_or(home) == shop.namespace
    };
    for kind in KINDS {
        for mut object in shop.trial.api.list(kind).await?.into_iter().filter(is_near) {
            let is_record = ["pawl", "sh.helm."].iter().any(|prefix| object.text("/metadata/name").starts_with(prefix));
            if !is_record && object["metadata"]["deletionTimestamp"].is_null() {
                let metadata = object["metadata"].as_object_mut().context("no metadata")?;
                metadata.retain(|key, _| !["managedFields", "resourceVersion", "generation"].contains(&key.as_str()));
                found.insert(format!("{} {}", kind.resource(), object.key()), (kind, object));
            }
        }
    }
    Ok(found)
}

/// Brings the release into a state, and then lets somebody tamper with its objects.
async fn arrange(shop: &Shop<'_>, state: State, dice: &mut Rng) -> Result<()> {
    let api = &shop.trial.api;
    api.create(NAMESPACE, &format!("{}-b", shop.namespace), json!({})).await?;
    for name in ["old", "next", "new"] {
        shop.chart_of_text(name, &template(dice, &shop.namespace, name == "new"))?;
    }
    shop.deploy("old").await?;
    if matches!(state, State::FailedSince | State::FailedTwice | State::Pending) {
        shop.deploy("next").await?;
    }
    match state {
        State::Deployed => {}
        State::OnlyFailed => shop.mark(&["failed"]).await?,
        State::FailedSince => shop.mark(&["deployed", "failed"]).await?,
        State::FailedTwice => shop.mark(&["failed", "failed"]).await?,
        State::Superseded => shop.mark(&["superseded"]).await?,
        State::Uninstalled => shop.by_hand(&["uninstall", "shop", "--keep-history"]).await?,
        State::Pending => shop.mark(&["deployed", "pending-upgrade"]).await?,
    }
    for (kind, object) in snapshot(shop).await?.into_values() {
        let patch = match dice.u8(..12) {
            0 => {
                api.delete(kind, &object.key()).await?;
                continue;
            }
            1 if object["metadata"]["annotations"][POLICY].is_null() => {
                json!({"metadata": {"annotations": {POLICY: "keep"}}})
            }
            2 => json!({"metadata": {"annotations": {POLICY: null}}}),
            // Under Helm 4 it would be a conflict.
            3..6 if kind == CONFIG_MAP && shop.helm == Tool::Helm3 => json!({"data": {"mode": "tuned"}}),
            _ => continue,
        };
        api.patch_as("pawl", kind, &object.key(), patch).await?;
    }
    Ok(())
}

async fn compare(trial: &Trial, seed: u64) -> Result<()> {
    let helm = [Tool::Helm3, Tool::Helm4][seed as usize % 2];
    let state = STATES[seed as usize / 2 % STATES.len()];
    let shop = Shop::open(trial, &format!("seed-{seed}"), helm).await?;
    arrange(&shop, state, &mut Rng::with_seed(seed)).await?;
    let step = |fields| if state == State::Pending { shop.rollback(fields) } else { shop.upgrade(fields) };
    shop.steps(&[step(json!({}))])?;

    let before = snapshot(&shop).await?;
    let plan = shop.plan(&["--output", "json"]).run().await?;
    let run = shop.run(&[]).run().await?;
    ensure!(plan.code == run.code, "the plan and the run disagree:\n{plan}\n{run}");
    if run.code != 0 {
        ensure!(run.stderr.contains("data would be lost"), "{run}");
        ensure!(snapshot(&shop).await? == before, "a run that refused has changed something");
        shop.steps(&[step(json!({"ifDataLost": "warn"}))])?;
        exits(0, shop.run(&[])).await?;
    }
    let after = snapshot(&shop).await?;

    let mut happened = BTreeSet::new();
    for name in before.keys().chain(after.keys()) {
        match (before.get(name), after.get(name)) {
            (None, _) => happened.insert(("create", name.as_str())),
            (Some(old), new) if new.is_none_or(|new| new.1.uid() != old.1.uid()) => {
                happened.insert(("delete", name.as_str()))
            }
            (old, new) => old != new && happened.insert(("change", name.as_str())),
        };
    }
    let is_lost_claim = |(verb, name): &(&str, &str)| *verb == "delete" && name.starts_with(CLAIM.plural);
    ensure!(happened.iter().any(is_lost_claim) == (run.code != 0), "it did {happened:?}, and by default {run}");

    let document: Value = serde_json::from_str(&plan.stdout)?;
    let lines = document.items("/steps").iter().map(|line| (line.text("/verb"), line.text("/object")));
    let mut planned: BTreeSet<_> = lines.filter(|(_, object)| !object.starts_with("helm ")).collect();
    // `run` stands for all that happens to a hook's object, unless that is a loss.
    let hooks: Vec<_> = planned.iter().filter(|line| line.0 == "run").map(|line| line.1).collect();
    for lines in [&mut planned, &mut happened] {
        lines.retain(|line| !hooks.contains(&line.1) || is_lost_claim(line));
    }
    ensure!(planned == happened, "{state:?}: the plan said\n{planned:#?}\nand Helm did\n{happened:#?}");
    Ok(())
}

#[tokio::test]
async fn a_plan_names_exactly_what_helm_does_and_no_claim_is_lost_by_default() -> Result<()> {
    let trial = Trial::start(&[]).await?;
    serve_widgets(&trial).await?;
    let seeds = std::env::var("PAWL_CHART_SEEDS").map_or(Ok(SEEDS), |count| count.parse())?;
    let one = async |seed| anyhow::Ok(compare(&trial, seed).await.err().map(|error| format!("seed {seed}: {error:#}")));
    let outcomes: Vec<_> = stream::iter(0..seeds).map(one).buffered(2).try_collect().await?;
    let failures: Vec<_> = outcomes.into_iter().flatten().collect();
    ensure!(failures.is_empty(), "{}", failures.join("\n\n"));
    Ok(())
}
