//! The tutorial: its commands as they are written, and its pipeline with a kill at every point.

use std::collections::BTreeSet;
use std::fs;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use pawl_sandbox::kinds::{DEPLOYMENT, NODE, POD};
use pawl_sandbox::{Fault, Nodes, Object, Request, Sandbox, Seed, pawl_binary};
use serde_json::json;

use crate::harness::exits;
use crate::harness::journal::Journal;
use crate::harness::trial::PATIENT;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/tutorial");
static PAGE: LazyLock<String> = LazyLock::new(|| fs::read_to_string(format!("{FOLDER}.md")).unwrap());

/// The text of each fenced block in this language.
fn blocks(language: &str) -> impl Iterator<Item = &'static str> {
    PAGE.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// Runs commands in a copy of the tutorial's folder, and gives all that they print.
async fn shell(sandbox: &Sandbox, commands: &str) -> Result<String> {
    let script =
        format!("exec 2>&1; PATH=$TOOLS:$PATH; cd \"$COPY\"; test -e shop || cp -R \"$FOLDER\"/. .\n{commands}\ntrue");
    let tools = tokio::task::spawn_blocking(pawl_binary).await??.with_file_name("");
    let pod = sandbox.pawl(["-c", &script]).program("/bin/sh").env("TOOLS", tools).env("FOLDER", FOLDER);
    Ok(exits(0, pod.env("COPY", sandbox.folder.path())).await?.stdout)
}

#[test]
fn what_the_page_quotes_is_in_the_files() -> Result<()> {
    let mut files = fs::read_to_string(format!("{FOLDER}/shop/tests/nodes.yaml"))?;
    for entry in fs::read_dir(format!("{FOLDER}/shop"))? {
        files += &fs::read_to_string(entry?.path()).unwrap_or_default();
    }
    assert!(blocks("yaml").count() > 0);
    blocks("yaml").for_each(|block| assert!(files.contains(block), "{block}"));
    Ok(())
}

#[tokio::test]
async fn each_command_prints_what_the_page_shows() -> Result<()> {
    let sandbox = Sandbox::start(Seed::bare()).await?;
    let _nodes = Nodes::start(&sandbox.api, 3).await?;
    for block in blocks("console") {
        let commands: Vec<_> = block.lines().filter_map(|line| line.strip_prefix("$ ")).collect();
        let printed = shell(&sandbox, &commands.join("\n")).await?;
        // An ellipsis stands for what is left out or varies.
        let mut rest = printed.as_str();
        for part in block.lines().filter(|line| !line.starts_with("$ ")).flat_map(|line| line.split('…')) {
            rest = rest
                .split_once(part.trim())
                .unwrap_or_else(|| panic!("{commands:?} printed no {part:?}:\n{printed}"))
                .1;
        }
    }
    Ok(())
}

#[tokio::test]
async fn killed_at_every_point_it_cordons_one_node_at_a_time_and_runs_each_job_once() -> Result<()> {
    let sandbox = Sandbox::start(Seed::bare()).await?;
    let (api, nodes) = (&sandbox.api, Nodes::start(&sandbox.api, 3).await?);
    shell(&sandbox, "helm install shop ./chart").await?;
    api.until(DEPLOYMENT, "default/shop", |shop| shop["status"]["availableReplicas"] == 3).await?;

    // After each of pawl's changes, and after each checkpoint that says something new about one. Helm has tests of its own.
    let (earlier, mut passed) = (sandbox.proxy.changes().len(), BTreeSet::new());
    let is_a_new_point = move |request: &Request| match Journal::sent_by(request) {
        journal if request.is_checkpoint() => {
            let intents = journal["intents"].as_object().into_iter().flatten();
            let intents: Vec<_> =
                intents.map(|(key, pending)| (key, pending["intent"].to_string().contains("\"uid\""))).collect();
            passed.insert(json!([intents, journal["writeCount"]]).to_string())
        }
        _ => request.is_cluster_write() && !request.by_helm,
    };
    let kills = sandbox.proxy.inject(Fault::KillAfter.on(is_a_new_point).always());
    let folder = format!("{FOLDER}/shop");
    loop {
        let outcome = sandbox.pawl(["run", &folder, "--set", "version=1.1.0", PATIENT]).run().await?;
        let cordoned = api.list(NODE).await?.iter().filter(|node| node["spec"]["unschedulable"] == true).count();
        let serving = |pod: &&serde_json::Value| pod.is("Ready") && pod["metadata"]["deletionTimestamp"].is_null();
        assert!(cordoned <= usize::from(outcome.code != 0), "{cordoned} nodes are cordoned: {outcome}");
        assert!(api.select(POD, "default", "app=shop").await?.iter().filter(serving).count() >= 2, "{outcome}");
        if outcome.code == 0 {
            break;
        }
        ensure!(outcome.code == 137 && kills.hits().len() < 200, "{outcome}");
        Journal::forget_holder(&sandbox).await?;
    }

    let jobs: Vec<_> = nodes.started().iter().filter_map(|pod| pod.split('-').next().map(String::from)).collect();
    assert_eq!(jobs, ["backup", "migrate", "patch", "patch", "patch"]);
    let own: Vec<_> = sandbox.proxy.changes().split_off(earlier).into_iter().filter(|change| !change.by_helm).collect();
    let of_nodes: Vec<_> = own.iter().filter(|change| change.resource == "nodes").map(|change| &change.key).collect();
    assert_eq!(of_nodes, ["node-1", "node-1", "node-2", "node-2", "node-3", "node-3"]);
    assert!(own.iter().filter(|change| change.subresource == "eviction").count() >= 3);
    assert_eq!(kills.hits().iter().filter(|kill| kill.is_cluster_write()).count(), own.len());
    Ok(())
}
