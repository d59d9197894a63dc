//! Generated pipelines, in which groups, loops, `recheck`, `transient`, `onAbort`, repairs, Jobs and orders meet.
//!
//! Each runs its first phase, is wiped as by a reboot, runs its second phase, and is then approved or aborted. All the
//! while it is killed and its requests are lost. [`expected`] says what must have been done by then, and how often, and
//! [`secrecy`] what must not have been shown.

mod actors;
mod expected;
mod files;
mod secrecy;
mod tree;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use pawl_phases::Pipeline;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use self::actors::Actors;
use self::expected::{Expected, FIRST_MEMBERS};
use self::tree::{Kind, Node};
use super::server::Server;
use super::{connect, in_simulated_time, load, network, seeds, tormented};
use crate::{Inputs, Operator, Options, Order, Reason, Stop};

const STORM: Duration = Duration::from_mins(8);
/// A recheck nests one walk in another, which takes more stack than a test's thread has.
const STACK_BYTES: usize = 32 << 20;

struct Scenario<'s> {
    server: &'s Server,
    pipeline: &'s Pipeline,
    actors: Actors<'s>,
    expected: Expected,
}

#[test]
fn a_generated_pipeline_does_each_piece_of_work_once_and_tells_no_secret() {
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(try_each_seed).unwrap();
    assert!(thread.join().is_ok());
}

fn try_each_seed() {
    for seed in seeds() {
        fastrand::seed(seed);
        let phases = tree::generate();
        let files = files::of(&phases);
        // The test harness shows this only after a failure.
        println!("seed {seed}:\n{}{}", files[2].1, files[3].1);
        let pipeline = load(&files);
        in_simulated_time(async {
            let server = Server::new(STORM);
            plant(&server);
            let actors = Actors::new(&server);
            let scenario = Scenario { server: &server, pipeline: &pipeline, actors, expected: Expected::of(&phases) };
            tokio::select! {
                biased;
                never = scenario.actors.run_jobs() => match never {},
                ended = timeout(STORM * 3, scenario.play(&phases[1])) => {
                    assert!(ended.is_ok(), "it hangs: {:#}", scenario.actors.journal());
                }
            }
        });
    }
}

fn plant(server: &Server) {
    let world = &mut *server.world();
    // A create cannot be pinned to a version, so a late one would run a Job again that has been cleared away.
    world.delays_creates = false;
    world.plant("counters", json!({}));
    world.plant("marks", json!({}));
    secrecy::plant(world);
    for name in FIRST_MEMBERS {
        world.store("configmaps", name, Some(files::member("ConfigMap", name)));
        world.store("secrets", name, Some(files::member("Secret", name)));
    }
}

impl Scenario<'_> {
    async fn play(&self, second_phase: &[Rc<Node>]) {
        let aborts = fastrand::bool();
        let run = async {
            self.run(Some("first")).await.unwrap();
            self.server.world().plant("marks", json!({}));
            secrecy::delete_original(&mut self.server.world());
            self.give_orders_in_advance(second_phase).await;
            self.run(None).await.map_err(|stop| stop.reason)
        };
        let operate = async {
            self.actors.operate().await;
            self.assert_marks();
            assert_eq!(self.actors.approvals.get(), self.expected.gates.len(), "approvals, and gates");
            if aborts {
                let connection = connect(&self.server.calm());
                Operator::new(&connection, None, None).abort(std::future::pending()).await.unwrap();
            } else {
                self.actors.order(Order::Approve { step: Some(files::LAST_GATE.into()), reason: None }).await.unwrap();
            }
        };
        let (outcome, ()) = tokio::join!(biased; run, operate);
        assert_eq!(outcome, if aborts { Err(Reason::Aborted) } else { Ok(()) });
        sleep(network::LONGEST_DELAY).await;

        self.assert_done_once();
        secrecy::assert_kept(&self.server.world());
        if aborts {
            let marks = self.data("marks");
            assert!(!marks.keys().any(|name| name.starts_with(tree::RESTORED)), "the abort has left {marks:?}");
        }
    }

    /// Starts the run again for as long as it stops for an operator.
    async fn run(&self, until: Option<&str>) -> Result<(), Stop> {
        let inputs = Inputs::resolve(self.pipeline, &[], |_| None, false)?;
        let options = Options { until: until.map(Into::into), hold: fastrand::bool(), ..Options::default() };
        loop {
            let outcome = tormented(self.server, async |connection| {
                crate::run(connection, self.pipeline, &inputs, &options, std::future::pending()).await
            });
            match outcome.await {
                Err(stop) if matches!(stop.reason, Reason::Failed | Reason::InDoubt) => {
                    sleep(Duration::from_secs(5)).await
                }
                outcome => return outcome,
            }
        }
    }

    /// Neither kind of order names an item. The skip is for all of them, and the approval for one.
    async fn give_orders_in_advance(&self, phase: &[Rc<Node>]) {
        for node in phase.iter().flat_map(|node| node.with_inner_steps()) {
            let step = node.path.clone();
            let order = match node.kind {
                Kind::SkippedCount => Order::Skip { step, reason: "it is not wanted".into() },
                Kind::Approve if fastrand::bool() => Order::Approve { step: Some(step), reason: None },
                _ => continue,
            };
            self.actors.order(order).await.unwrap();
        }
    }

    fn data(&self, name: &str) -> BTreeMap<String, Value> {
        serde_json::from_value(self.server.world().data(name)).unwrap_or_default()
    }

    fn assert_marks(&self) {
        let marks = self.data("marks");
        for name in &self.expected.marks {
            assert!(marks.contains_key(name), "the mark {name} has not been set since the reboot");
        }
        for name in &self.expected.removed_marks {
            assert!(!marks.contains_key(name), "the mark {name} was set again after its removal");
        }
    }

    fn assert_done_once(&self) {
        let once = self.expected.counters.iter().map(|name| (name.clone(), json!("1")));
        assert_eq!(self.data("counters"), once.collect(), "the counters");

        let runs = self.actors.job_runs.borrow();
        let mut successes: Vec<_> = runs.iter().filter(|run| run.succeeded).map(|run| &run.name).collect();
        successes.sort();
        assert_eq!(successes, Vec::from_iter(&self.expected.jobs), "the Jobs that have succeeded");
    }
}
