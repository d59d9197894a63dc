//! A seeded simulation of whole runs and aborts: the real walker, driver and holder, in simulated time.
//!
//! Two processes are killed, stall and take the journal from each other at any moment, over a network that loses and
//! delays requests and loses replies. It reaches interleavings that tests against a real API server cannot stage, and
//! those tests hold what this server only imitates.

mod generated;
mod network;
mod programs;
mod server;

use std::convert::Infallible;
use std::ops::Range;
use std::pin::pin;
use std::time::Duration;

use pawl_phases::Pipeline;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use self::programs::SimulatedPrograms;
use self::server::Server;
use crate::cluster::Cluster;
use crate::programs::Programs;
use crate::{Connection, Inputs, Operator, Options, Reason, Settings, Stop};

const SEEDS: u64 = 60;
/// The faults end after this long, so that the run can finish.
const STORM: Duration = Duration::from_mins(4);

const PIPELINE: &str = "
name: simulated
read:
  app: {resource: configmaps, namespace: default, name: app}
  database: {resource: configmaps, namespace: default, name: database}
journal: {namespace: default, subject: app}
publicValues: [replicas, hotfix]
phases: [steps.yaml]
";

/// `app` returns to earlier states, which is what makes a late patch dangerous.
const STEPS: &str = r#"
phase: work
steps:
  - id: each
    forEach: [a, b]
    steps:
      - {id: pause, edit: {target: app, jq: '.data.paused = "yes"'}, onAbort: restore}
      - {id: count, edit: {target: app, jq: '.data.count |= (tonumber + 1 | tostring)'}}
      - {id: unpause, edit: {target: app, jq: 'del(.data.paused)'}}
  - {id: hold, edit: {target: app, jq: '.data.held = "yes"'}, onAbort: restore}
  - id: create
    apply: {objects: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: made}, data: {by: pawl}}}
    onAbort: restore
  - {id: delete, delete: {target: {resource: configmaps, namespace: default, name: remade}}}
  - {id: helm, helm: {release: shop, namespace: default, chart: {reference: shop}, values: '.replicas += 1'}}
  - {id: migrate, exec: {command: [migrate], rerunIsSafe: true, doneWhen: '$database.data.migrations != "0"'}}
  - {id: gate, wait: {target: app, until: {open: '.metadata.labels.gate == "open"'}}}
"#;

/// Every change that an undisturbed run makes to a ConfigMap, in order.
fn expected_changes() -> Vec<(String, Value)> {
    let changes = [
        ("app", json!({"count": "0", "paused": "yes"})),
        ("app", json!({"count": "1", "paused": "yes"})),
        ("app", json!({"count": "1"})),
        ("app", json!({"count": "1", "paused": "yes"})),
        ("app", json!({"count": "2", "paused": "yes"})),
        ("app", json!({"count": "2"})),
        ("app", json!({"count": "2", "held": "yes"})),
        ("made", json!({"by": "pawl"})),
        ("remade", Value::Null),
        ("database", json!({"migrations": "1"})),
    ];
    changes.into_iter().map(|(name, data)| (name.into(), data)).collect()
}

fn connect(server: &Server) -> Connection {
    let takeover_after = Duration::from_secs(10);
    let settings = Settings { holder: "pod".into(), takeover_after, max_wait: None, kubeconfig: None, context: None };
    let cluster = Cluster::with_client(network::client(server.clone()), "simulated".into());
    let programs = Programs::new(SimulatedPrograms(server.clone()));
    let server = server.clone();
    Connection::of(cluster, programs, settings, move |event| server.world().events.push(json!(event)))
}

/// Starts a process again and again, as a Job would, and kills or stalls it while the storm lasts.
async fn tormented(server: &Server, process: impl AsyncFn(&Connection) -> Result<(), Stop>) -> Result<(), Stop> {
    loop {
        let connection = connect(server);
        let mut process = pin!(process(&connection));
        loop {
            let moment = Duration::from_millis(fastrand::u64(..if fastrand::bool() { 400 } else { 8000 }));
            match timeout(moment, &mut process).await {
                Ok(Err(stop)) if stop.reason == Reason::Failed && server.is_stormy() => break,
                Ok(outcome) => return outcome,
                Err(_) if !server.is_stormy() => {}
                Err(_) => match fastrand::u8(..4) {
                    0 => break,
                    1 => sleep(Duration::from_secs(fastrand::u64(..40))).await,
                    _ => {}
                },
            }
        }
    }
}

async fn run(server: &Server, pipeline: &Pipeline) -> Result<(), Stop> {
    let (inputs, options) = (Inputs::resolve(pipeline, &[], |_| None, false)?, Options::default());
    tormented(server, async |connection| {
        crate::run(connection, pipeline, &inputs, &options, std::future::pending()).await
    })
    .await
}

fn seeds() -> Range<u64> {
    0..std::env::var("PAWL_SIMULATION_SEEDS").map_or(SEEDS, |count| count.parse().unwrap())
}

/// From each file's name and text.
fn load(files: &[(&str, String)]) -> Pipeline {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    Pipeline::load(folder.path().to_str().unwrap()).unwrap_or_else(|problems| panic!("{problems}"))
}

fn in_simulated_time(work: impl Future<Output = ()>) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(Box::pin(work));
}

/// Runs a scenario for each seed, with a controller that keeps moving the version of `app`.
fn for_each_seed(scenario: impl AsyncFn(&Server, &Pipeline, u64)) {
    let pipeline = load(&[("pipeline.yaml", PIPELINE.into()), ("steps.yaml", STEPS.into())]);
    for seed in seeds() {
        fastrand::seed(seed);
        in_simulated_time(async {
            let server = Server::new(STORM);
            let controller = async || -> Infallible {
                loop {
                    sleep(Duration::from_millis(fastrand::u64(..5000))).await;
                    server.label("app", "seen", &fastrand::u32(..).to_string());
                }
            };
            tokio::select! {
                biased;
                never = controller() => match never {},
                ended = timeout(STORM * 4, scenario(&server, &pipeline, seed)) => assert!(ended.is_ok(), "seed {seed} hangs"),
            }
        });
    }
}

#[test]
fn every_change_is_made_once_and_in_order_whatever_is_killed_stalled_or_lost() {
    for_each_seed(async |server, pipeline, seed| {
        server.label("app", "gate", "open");
        let outcomes = tokio::join!(run(server, pipeline), run(server, pipeline));
        assert_eq!(outcomes, (Ok(()), Ok(())), "seed {seed}");
        sleep(network::LONGEST_DELAY).await;

        let world = server.world();
        assert_eq!(world.changes, expected_changes(), "seed {seed}");
        assert_eq!(world.overlaps, 0, "seed {seed}: two programs worked at once");
        let deployed: Vec<_> = world.revisions().into_iter().filter(|revision| revision.status == "deployed").collect();
        assert_eq!(deployed.len(), 1, "seed {seed}");
        assert_eq!(deployed[0].values, json!({"replicas": 2, "hotfix": true}), "seed {seed}");
    });
}

#[test]
fn an_abort_at_any_moment_restores_what_was_held_and_repeats_nothing() {
    for_each_seed(async |server, pipeline, seed| {
        // A create cannot be pinned to a version, so one that arrives after the abort would stand.
        server.world().delays_creates = false;
        let abort = async {
            let changes = 1 + fastrand::usize(..expected_changes().len());
            while server.world().changes.len() < changes {
                sleep(Duration::from_millis(20)).await;
            }
            tormented(server, async |connection| {
                match Operator::new(connection, None, None).abort(std::future::pending()).await {
                    Err(stop) if stop.cause == "there is no unfinished run" => Ok(()),
                    outcome => outcome.map(drop),
                }
            })
            .await
        };
        let (ran, aborted) = tokio::join!(run(server, pipeline), abort);
        assert_eq!((ran.map_err(|stop| stop.reason), aborted), (Err(Reason::Aborted), Ok(())), "seed {seed}");
        sleep(network::LONGEST_DELAY).await;

        let (world, expected) = (server.world(), expected_changes());
        let forwards = world.changes.iter().zip(&expected).take_while(|(made, expected)| made == expected).count();
        assert!(world.changes.len() - forwards <= 2, "seed {seed}: {:?}", world.changes);
        assert_eq!(world.data("app").as_object().map(|data| data.len()), Some(1), "seed {seed}: {:?}", world.changes);
        assert_eq!(world.data("made"), Value::Null, "seed {seed}");
        assert!(world.revisions().iter().all(|revision| !revision.status.starts_with("pending")), "seed {seed}");
    });
}
