//! A seeded simulation of the real decision code: two processes that are killed and that take the journal from each
//! other at any moment, over a network that loses, delays and duplicates requests and loses replies.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::intent::{Decision, Intent};
use crate::cluster::{Address, Request};

const SEEDS: u64 = 2000;
/// After this many moves the faults end, so that the run can finish.
const STORMY_MOVES: usize = 400;

type Wish = fn(Option<&Value>) -> Option<Value>;

fn edit(live: Option<&Value>, field: &str, change: fn(&Value) -> Value) -> Option<Value> {
    let mut object = live?.clone();
    object["spec"][field] = change(&object["spec"][field]);
    Some(object)
}

/// Each step, with what it stores. The chart returns to earlier states, which is what makes a late patch dangerous.
const STEPS: [(&str, Wish); 8] = [
    ("chart", |live| edit(live, "paused", |_| json!(true))),
    ("plan", |_| Some(json!({"spec": {"version": "a"}}))),
    ("chart", |live| edit(live, "timeout", |old| json!(old.as_i64().unwrap() + 1))),
    ("repo", |_| None),
    ("chart", |live| edit(live, "paused", |_| json!(false))),
    ("chart", |live| edit(live, "paused", |_| json!(true))),
    ("plan", |live| edit(live, "version", |_| json!("b"))),
    ("chart", |live| edit(live, "paused", |_| json!(false))),
];

#[derive(Default)]
struct Server {
    objects: BTreeMap<&'static str, Value>,
    version: u64,
    /// Each change to a spec, in order.
    history: Vec<(&'static str, Value)>,
}

impl Server {
    fn store(&mut self, name: &'static str, mut object: Value) {
        self.version += 1;
        object["metadata"]["resourceVersion"] = self.version.to_string().into();
        if object["metadata"]["uid"].is_null() {
            object["metadata"]["uid"] = self.version.into();
        }
        self.objects.insert(name, object);
    }

    /// Tells whether the request was accepted.
    fn handle(&mut self, name: &'static str, request: &Request) -> bool {
        let live = self.objects.get(name).cloned();
        let stored = match (request, live.clone()) {
            (Request::Create(body), None) => body.clone(),
            (Request::JsonPatch { operations, .. }, Some(mut object)) => {
                let version = object["metadata"]["resourceVersion"].clone();
                let patch: json_patch::Patch = serde_json::from_value(json!(operations)).unwrap();
                if json_patch::patch(&mut object, &patch).is_err() || object["metadata"]["resourceVersion"] != version {
                    return false;
                }
                object
            }
            // A controller makes a new one at once, which must stay.
            (Request::Delete { preconditions }, Some(object)) if preconditions["uid"] == object["metadata"]["uid"] => {
                json!({"spec": {"remade": self.version}})
            }
            _ => return false,
        };
        if live.is_none_or(|live| live["spec"] != stored["spec"]) {
            self.history.push((name, if name == "repo" { Value::Null } else { stored["spec"].clone() }));
        }
        self.store(name, stored);
        true
    }
}

#[derive(Clone, Default)]
struct Journal {
    sequence: u64,
    done: usize,
    intent: Option<Intent>,
}

#[derive(Default)]
enum Next {
    #[default]
    TakeOver,
    Read,
    Checkpoint(Request),
    Send(Request),
}

#[derive(Default)]
struct Process {
    next: Next,
    ledger: Journal,
    in_doubt: bool,
}

struct World {
    dice: fastrand::Rng,
    pinned: bool,
    server: Server,
    journal: Journal,
    in_flight: Vec<(&'static str, Request)>,
}

impl World {
    /// One move of a process, in the order of `Write::make`.
    fn advance(&mut self, process: &mut Process, stormy: bool) -> Result<(), String> {
        let (name, wish) = STEPS[process.ledger.done.min(STEPS.len() - 1)];
        let finish = |process: &mut Process| {
            (process.ledger.done, process.ledger.intent, process.in_doubt) = (process.ledger.done + 1, None, false);
            Next::Read
        };
        process.next = match std::mem::take(&mut process.next) {
            Next::TakeOver => {
                self.journal.sequence += 1;
                (process.ledger, process.in_doubt) = (self.journal.clone(), self.journal.intent.is_some());
                Next::Read
            }
            Next::Read if process.ledger.done == STEPS.len() => {
                self.checkpoint(process);
                Next::TakeOver
            }
            Next::Read => {
                let live = self.server.objects.get(name);
                let planned = || Intent::between(&Address::new("things", None, name), live, wish(live), false);
                process.ledger.intent = process.ledger.intent.take().or_else(planned);
                match process.ledger.intent.as_ref().map(|intent| intent.decide(live, process.in_doubt)) {
                    None | Some(Decision::Done) => finish(process),
                    Some(Decision::Send(request)) => Next::Checkpoint(request),
                    // A process that has lost the journal sees its successor's work, and finds out at its next store.
                    Some(_) if process.ledger.sequence != self.journal.sequence => Next::TakeOver,
                    Some(decision) => return Err(format!("{decision:?} although nobody else writes these fields")),
                }
            }
            Next::Checkpoint(request) if self.checkpoint(process) => Next::Send(request),
            Next::Checkpoint(_) => Next::TakeOver,
            Next::Send(mut request) => {
                if let (Request::JsonPatch { operations, .. }, false) = (&mut request, self.pinned) {
                    operations.retain(|operation| operation["path"] != "/metadata/resourceVersion");
                }
                let fault = if stormy { self.dice.u8(..8) } else { u8::MAX };
                // 0: lost. 1: late. 2: duplicated. 3: stored, and the reply lost.
                self.in_flight.extend(matches!(fault, 1 | 2).then(|| (name, request.clone())));
                let accepted = fault >= 2 && self.server.handle(name, &request);
                process.in_doubt |= matches!(fault, 0 | 1 | 3);
                if accepted && fault != 3 { finish(process) } else { Next::Read }
            }
        };
        Ok(())
    }

    fn checkpoint(&mut self, process: &mut Process) -> bool {
        let held = process.ledger.sequence == self.journal.sequence;
        if held {
            process.ledger.sequence += 1;
            self.journal = process.ledger.clone();
        }
        held
    }
}

/// The changes that the server stored, or why the run went wrong.
fn simulate(seed: u64, stormy_moves: usize, pinned: bool) -> Result<Vec<(&'static str, Value)>, String> {
    let (dice, server, journal) = (fastrand::Rng::with_seed(seed), Server::default(), Journal::default());
    let mut world = World { dice, pinned, server, journal, in_flight: Vec::new() };
    world.server.store("chart", json!({"spec": {"paused": false, "timeout": 599}}));
    world.server.store("repo", json!({"spec": {}}));
    let mut processes = [Process::default(), Process::default()];
    let mut active = 0;
    for _ in 0..stormy_moves {
        match world.dice.u8(..24) {
            // A kill, which may also have cut off the reply to a checkpoint.
            0 => processes[active] = Process::default(),
            // A stall: the other process takes over, or wakes up where it was.
            1 | 2 => active = 1 - active,
            3 if !world.in_flight.is_empty() => {
                let (name, request) = world.in_flight.swap_remove(world.dice.usize(..world.in_flight.len()));
                world.server.handle(name, &request);
            }
            // A controller writes the status, which moves the version.
            4 => world.server.store("chart", world.server.objects["chart"].clone()),
            _ => world.advance(&mut processes[active], true)?,
        }
    }
    for _ in 0..100 {
        world.advance(&mut processes[active], false)?;
    }
    for (name, request) in std::mem::take(&mut world.in_flight) {
        world.server.handle(name, &request);
    }
    if world.journal.done == STEPS.len() { Ok(world.server.history) } else { Err("it never finished".into()) }
}

#[test]
fn every_change_is_stored_once_and_in_order_whatever_is_killed_or_lost() {
    let undisturbed = simulate(0, 0, true).unwrap();
    assert_eq!(undisturbed.len(), STEPS.len());
    for seed in 0..SEEDS {
        assert_eq!(simulate(seed, STORMY_MOVES, true).as_ref(), Ok(&undisturbed), "seed {seed}");
    }
}

#[test]
fn without_the_version_pin_a_late_patch_is_replayed() {
    let undisturbed = simulate(0, 0, false).unwrap();
    let replayed = |seed| simulate(seed, STORMY_MOVES, false).is_ok_and(|history| history.len() > undisturbed.len());
    assert!((0..SEEDS).any(replayed));
}
