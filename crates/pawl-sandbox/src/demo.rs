//! `cargo demo`: one upgrade that is killed and resumed, compared with one that is left alone, and its report.

use std::{env, fs};

use anyhow::{Result, ensure};
use pawl_sandbox::kinds::FLEET_CLUSTER;
use pawl_sandbox::{Effect, Fault, LOCAL, Outcome, PodSpec, Sandbox, Seed, eventually, pawl_binary};

const RUN: [&str; 2] = ["run", "harvester"];
/// pawl's own default. With the sandbox's, a busy machine could miss a renewal, and pawl would then pause Helm.
const TAKEOVER: (&str, &str) = ("PAWL_TAKEOVER_AFTER", "15s");
/// Log lines with one of these are left out, so that the story fits a few screens.
const ROUTINE: [&str; 5] = [": skipped (", ": no change to ", ": waiting for ", ": note: ", ":   because "];

pub(crate) async fn run() -> Result<()> {
    tokio::task::spawn_blocking(pawl_binary).await??;
    let seed = Seed::minor();
    let (from, to) = (seed.from.harvester.clone(), seed.to.harvester.clone());
    println!("== Starting two Harvester {from} clusters: a real etcd and kube-apiserver, with stand-in controllers");
    let (killed, control) = tokio::try_join!(Sandbox::start(seed.clone()), Sandbox::start(seed))?;
    println!("== Upgrading both to {to}. One is left alone; these are the changes in the other's log\n");
    let undisturbed = control.pawl(RUN).env(TAKEOVER.0, TAKEOVER.1).run();
    let ((), undisturbed) = tokio::try_join!(kill_and_resume(&killed), undisturbed)?;
    ensure!(undisturbed.code == 0, "the undisturbed run failed: {undisturbed}");
    tokio::try_join!(killed.world.settled(), control.world.settled())?;
    compare(&killed, &control)?;
    write_report(&killed).await
}

async fn kill_and_resume(sandbox: &Sandbox) -> Result<()> {
    // Raising a counter is the write that a blind retry gets wrong.
    let kill = sandbox.proxy.inject(Fault::KillAfter.on(|request| request.writes(FLEET_CLUSTER, LOCAL)));
    let first = shown(sandbox.pawl(RUN).env(TAKEOVER.0, TAKEOVER.1)).await?;
    ensure!(first.code == 137, "the first pod ended before it could be killed: {first}");
    println!("\n== SIGKILL. {} was stored, but pawl never saw the reply", kill.hit().await?);
    println!("== Starting a new pod with an empty disk\n");
    let second = shown(sandbox.pawl(RUN)).await?;
    ensure!(second.code == 0, "the second pod failed: {second}");
    Ok(())
}

/// Runs a pod and passes its output on.
async fn shown(spec: PodSpec<'_>) -> Result<Outcome> {
    let (pod, mut printed) = (spec.spawn().await?, 0);
    eventually("the pod's end", || {
        let has_ended = !pod.is_running();
        for line in pod.stderr().split_inclusive('\n').filter(|line| line.ends_with('\n')).skip(printed) {
            if let Some(message) = abridged(line) {
                println!("{} | {message}", pod.name);
            }
            printed += 1;
        }
        async move { Ok(has_ended.then_some(())) }
    })
    .await?;
    pod.stdout().lines().for_each(|line| println!("{} | {line}", pod.name));
    pod.wait().await
}

/// A log line without its time, its level and its list of fields.
fn abridged(line: &str) -> Option<&str> {
    let message = line.split_once(" INFO ").map_or(line, |(_, message)| message).trim_end();
    let short = message.split_once(" (").filter(|_| message.contains(": changed ")).map_or(message, |(head, _)| head);
    ROUTINE.iter().all(|sign| !message.contains(sign)).then_some(short)
}

/// Writes the report beside this program, which is in the build folder.
async fn write_report(sandbox: &Sandbox) -> Result<()> {
    let report = sandbox.pawl(["report", "--output", "html"]).run().await?;
    ensure!(report.code == 0, "pawl report failed: {report}");
    let path = env::current_exe()?.with_file_name("demo-report.html");
    fs::write(&path, report.stdout)?;
    println!("== `pawl report --output html` for the run that was killed is in {}", path.display());
    Ok(())
}

fn compare(killed: &Sandbox, control: &Sandbox) -> Result<()> {
    let (changes, expected) = (killed.proxy.changes(), control.proxy.change_counts());
    println!("\n== Changes stored, from the proxy's record\n\npod-1  pod-2  left alone  object");
    for (object, count) in &expected {
        let by = |pod| changes.iter().filter(|change| change.client == pod && change.object() == *object).count();
        println!("{:>5}  {:>5}  {count:>10}  {object}", by("pod-1"), by("pod-2"));
    }
    let counts = killed.proxy.change_counts();
    ensure!(counts == expected, "the two runs stored different changes; the killed one stored {counts:#?}");
    let effects = killed.world.effects();
    ensure!(effects.harms.is_empty(), "the upgrade did harm: {:?}", effects.harms);
    let redeploys = effects.count(&Effect::AgentRedeployed);
    ensure!(redeploys == 1, "Fleet's agent was redeployed {redeploys} times");
    println!("\n== Each of the {} changes was stored once, and Fleet's agent was redeployed once", changes.len());
    Ok(())
}
