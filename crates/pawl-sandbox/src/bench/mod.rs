//! The benchmark. `docs/performance.md` gives its method and its latest figures.

mod dumps;
mod rancher;
mod trace;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use futures::{StreamExt, TryStreamExt, stream};
use pawl_sandbox::kinds::{CONFIG_MAP, POD, SECRET};
use pawl_sandbox::{Sandbox, Seed, cargo, pawl_binary};
use serde_json::json;

use self::trace::Trace;

const WINDOW: Duration = Duration::from_secs(30);
/// How long a stand-in takes over each of its steps.
const LAG: Duration = Duration::from_millis(50);
const CLUTTER: usize = 10_000;

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Part {
    /// Harvester's manifests stage
    Harvester,
    /// A loop of 1,000 edits, and one of 10,000
    Loop,
    /// Plans from files, and a dump at the limit of its size
    Dumps,
    /// A Rancher server with 2,000 clusters
    Rancher,
    /// A node's Jobs. It needs root
    Node,
    /// Loading 4 GiB of images. It needs root
    Preload,
}

/// No parts means all.
pub(crate) async fn run(parts: &[Part]) -> Result<()> {
    println!("{:<58} {:>12}  Target", "Measure", "Result");
    for part in if parts.is_empty() { Part::value_variants() } else { parts } {
        match part {
            Part::Harvester => {
                whole_upgrade().await?;
                requests().await?;
                plan_and_resume().await?;
                large_cluster().await?;
            }
            Part::Loop => long_loop().await?,
            Part::Dumps => dumps::from_files().await?,
            Part::Rancher => rancher::management_server().await?,
            Part::Node => as_root("jobs_of_a_node")?,
            Part::Preload => as_root("preload_against_a_pipe")?,
        }
    }
    Ok(())
}

/// These benchmarks need the namespaces, the fake host and the containerd of `tests/root`, and so live there.
fn as_root(benchmark: &str) -> Result<()> {
    if !rustix::process::geteuid().is_root() {
        row(benchmark, "not measured".into(), "it needs root");
        return Ok(());
    }
    let mut cargo = cargo();
    cargo.args(["test", "--quiet", "--workspace", "--test=root", "--", "--ignored", "--nocapture", benchmark]);
    ensure!(cargo.env("PAWL_BIN", pawl_binary()?).status()?.success(), "{benchmark} failed");
    Ok(())
}

fn row(measure: &str, result: String, target: &str) {
    println!("{measure:<58} {result:>12}  {target}");
}

fn seconds(time: Duration) -> String {
    format!("{:.2} s", time.as_secs_f64())
}

fn millis(time: Duration) -> String {
    format!("{} ms", time.as_millis())
}

async fn harvester(nodes: usize) -> Result<Sandbox> {
    let sandbox = Sandbox::start(Seed { nodes, ..Seed::minor() }).await?;
    sandbox.world.set(|levers| levers.lag = LAG);
    Ok(sandbox)
}

async fn whole_upgrade() -> Result<()> {
    let sandbox = harvester(3).await?;
    let trace = Trace::of(&sandbox, &["run", "harvester", &format!("--set=settle={WINDOW:?}")]).await?;
    let floor = 2 * WINDOW + trace.controllers_time();
    row("Whole upgrade, 30 s window", seconds(trace.elapsed), "");
    row("  the floor: two windows and the controllers' own time", seconds(floor), "");
    row("  ratio", format!("{:.3}", trace.elapsed.div_duration_f64(floor)), "at most 1.04");
    let mut reactions = trace.reactions();
    reactions.sort();
    let median = *reactions.get(reactions.len() / 2).context("no wait was followed by a write")?;
    row(&format!("From a condition to the next write, median of {}", reactions.len()), millis(median), "under 100 ms");
    row("CPU, Helm included", seconds(trace.cpu), "at most 1.3 s");
    let (renewals, watches, others) = trace.idle_requests();
    row(
        "Requests while idle: renewals, reopened watches, others",
        format!("{renewals}, {watches}, {others}"),
        "only renewals",
    );
    row("Peak memory, 3 nodes", trace.memory(), "at most 32 MiB");
    row("Journal, 3 nodes", trace.journal(), "under 100 KiB");
    Ok(())
}

async fn requests() -> Result<()> {
    let trace = Trace::of(&harvester(3).await?, &["run", "harvester"]).await?;
    row("Requests, 1 s window, checkpoints and Helm included", trace.requests.len().to_string(), "at most 380");
    row("  of which Helm's", trace.requests.iter().filter(|request| request.by_helm).count().to_string(), "");
    Ok(())
}

async fn plan_and_resume() -> Result<()> {
    let sandbox = harvester(3).await?;
    row("pawl plan", seconds(Trace::of(&sandbox, &["plan", "harvester"]).await?.elapsed), "under 3 s");
    Trace::of(&sandbox, &["run", "harvester", "--until=capi-settle"]).await?;
    let resumed = Trace::of(&sandbox, &["run", "harvester"]).await?;
    let write =
        resumed.requests.iter().find(|request| request.is_cluster_write()).context("the resumed run wrote nothing")?;
    row("Resume, from process start to its first write", millis(write.received - resumed.started), "under 300 ms");
    Ok(())
}

async fn large_cluster() -> Result<()> {
    let sandbox = harvester(300).await?;
    let api = &sandbox.api;
    let clutter = stream::iter(0..CLUTTER).map(|number| async move {
        // In the namespaces that pawl reads, where a careless list would meet them.
        let key =
            format!("{}/unrelated-{number}", ["cattle-system", "harvester-system", "cattle-fleet-system"][number % 3]);
        api.create(POD, &key, json!({"spec": {"containers": [{"name": "app", "image": "app"}]}})).await?;
        api.create(SECRET, &key, json!({"stringData": {"token": "x".repeat(1000)}})).await
    });
    clutter.buffer_unordered(16).try_for_each(async |_| Ok(())).await?;
    let trace = Trace::of(&sandbox, &["run", "harvester"]).await?;
    row("Peak memory, 300 nodes, 10,000 other pods and Secrets each", trace.memory(), "under 64 MiB");
    row("CPU, 300 nodes", seconds(trace.cpu), "");
    row("Journal, 300 nodes", trace.journal(), "under 100 KiB");
    Ok(())
}

const LOOP_PIPELINE: &str = "
name: loop
inputs: {items: {type: integer, required: true}}
journal: {namespace: default, subject: loop}
phases: [count.yaml]
";
const LOOP_PHASE: &str = "
phase: count
steps:
  - id: add
    forEach: ${ [range($inputs.items)] }
    edit:
      target: {resource: configmaps, namespace: default, name: counter}
      jq: .data.count |= (tonumber + 1 | tostring)
";

async fn long_loop() -> Result<()> {
    let (short, long) = (loop_of(1_000).await?, loop_of(10_000).await?);
    let target = "at most 13";
    row(
        "Ten times the items: time, as a ratio",
        format!("{:.1}", long.elapsed.div_duration_f64(short.elapsed)),
        target,
    );
    row("  bytes sent", format!("{:.1}", long.bytes_sent() as f64 / short.bytes_sent() as f64), target);
    Ok(())
}

async fn loop_of(items: usize) -> Result<Trace> {
    let sandbox = Sandbox::start(Seed::bare()).await?;
    sandbox.api.create(CONFIG_MAP, "default/counter", json!({"data": {"count": "0"}})).await?;
    let folder = sandbox.folder.path();
    std::fs::write(folder.join("pipeline.yaml"), LOOP_PIPELINE)?;
    std::fs::write(folder.join("count.yaml"), LOOP_PHASE)?;
    let trace = Trace::of(&sandbox, &["run", &folder.to_string_lossy(), &format!("--set=items={items}")]).await?;
    row(&format!("A loop of {items} edits"), seconds(trace.elapsed), "");
    row("  bytes sent", format!("{} MiB", trace.bytes_sent() >> 20), "");
    row("  peak memory", trace.memory(), "");
    Ok(trace)
}
