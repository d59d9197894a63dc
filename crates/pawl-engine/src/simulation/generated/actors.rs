//! Those who act beside a generated run: Kubernetes, which runs and clears away Jobs, and an operator.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::sleep;

use super::files::LAST_GATE;
use super::tree::FAILS_AT_FIRST;
use crate::cluster::laid_over;
use crate::event::Diagnosis;
use crate::journal::StepPath;
use crate::simulation::connect;
use crate::simulation::server::Server;
use crate::stop::Result;
use crate::{Operator, Order};

pub(super) struct JobRun {
    /// Without the suffix of the attempt.
    pub(super) name: String,
    pub(super) succeeded: bool,
}

pub(super) struct Actors<'s> {
    server: &'s Server,
    pub(super) job_runs: RefCell<Vec<JobRun>>,
    pub(super) approvals: Cell<usize>,
}

async fn a_while() {
    sleep(Duration::from_millis(fastrand::u64(100..2000))).await;
}

impl<'s> Actors<'s> {
    pub(super) fn new(server: &'s Server) -> Self {
        Self { server, job_runs: RefCell::default(), approvals: Cell::default() }
    }

    /// Ends each Job, and deletes it some time later.
    pub(super) async fn run_jobs(&self) -> Infallible {
        loop {
            a_while().await;
            let world = &mut *self.server.world();
            let jobs = world.objects.iter().filter(|((resource, _), _)| resource == "jobs");
            let jobs: Vec<_> = jobs.map(|((_, name), job)| (name.clone(), job.clone())).collect();
            for (name, job) in jobs {
                if job["status"].is_null() {
                    assert_eq!(job["spec"]["backoffLimit"], 0, "{name} may run its pod again");
                    let ending = if self.note_run(&name) { "Complete" } else { "Failed" };
                    let status = json!({"status": {"conditions": [{"type": ending, "status": "True"}]}});
                    world.store("jobs", &name, Some(laid_over(&job, &status)));
                } else if fastrand::bool() {
                    world.store("jobs", &name, None);
                }
            }
        }
    }

    /// Tells whether the run succeeds.
    fn note_run(&self, job: &str) -> bool {
        let runs = &mut *self.job_runs.borrow_mut();
        let name = job.rsplit_once('-').unwrap().0.to_owned();
        let succeeded = !name.starts_with(FAILS_AT_FIRST) || runs.iter().any(|run| run.name == name);
        runs.push(JobRun { name, succeeded });
        succeeded
    }

    /// The operator's own connection has no faults.
    pub(super) async fn order(&self, order: Order) -> Result<()> {
        let is_approval = matches!(order, Order::Approve { .. });
        Operator::new(&connect(&self.server.calm()), None, None).order(order).await?;
        self.approvals.set(self.approvals.get() + usize::from(is_approval));
        Ok(())
    }

    /// Answers each gate and each Job that is left to an operator, with one order. It ends at the last gate.
    pub(super) async fn operate(&self) {
        let mut answered_gates = BTreeSet::new();
        let mut answered_runs = 0;
        loop {
            a_while().await;
            let journal = self.journal();
            let diagnosis = &journal["diagnosis"];
            let gate = diagnosis["step"].as_str().filter(|_| diagnosis["clause"] == Diagnosis::APPROVAL);
            if gate == Some(LAST_GATE) {
                return;
            }
            if let Some(gate) = gate.filter(|gate| !answered_gates.contains(*gate))
                && self.approve(gate).await.is_ok()
            {
                answered_gates.insert(gate.to_owned());
            }
            let runs = self.job_runs.borrow().len();
            let mut intents = journal["intents"].as_object().into_iter().flatten();
            if let Some((key, _)) = intents.find(|(_, intent)| intent["undecided"] == true && runs > answered_runs) {
                self.settle_job(key).await;
                answered_runs = runs;
            }
        }
    }

    /// In any of the ways to name a gate. An order without a name is refused if the run has just been killed.
    async fn approve(&self, gate: &str) -> Result<()> {
        if fastrand::bool() {
            // It only interrupts the run, which then goes through its phases again.
            self.order(Order::Retry { step: gate.into() }).await?;
        }
        let every_item = StepPath::parse(gate).without_items().to_string();
        let step = fastrand::choice([None, Some(gate.into()), Some(every_item)]).unwrap();
        self.order(Order::Approve { step, reason: None }).await
    }

    /// Steps run one after another, so the Job in question is the last that has run.
    async fn settle_job(&self, key: &str) {
        let step = key.strip_suffix("/job").unwrap_or_else(|| panic!("{key} is left to an operator")).to_owned();
        let succeeded = self.job_runs.borrow().last().unwrap().succeeded;
        let order = if succeeded { Order::Skip { step, reason: "it has run".into() } } else { Order::Retry { step } };
        self.order(order).await.unwrap();
    }

    pub(super) fn journal(&self) -> Value {
        let world = self.server.world();
        let text = world.objects.values().find_map(|object| object["data"]["journal.json"].as_str());
        text.map_or(Value::Null, |text| serde_json::from_str(text).unwrap())
    }
}
