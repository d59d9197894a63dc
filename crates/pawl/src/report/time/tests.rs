use serde_json::{Value, json};

use super::*;

fn second(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

/// The time of a run that began at second 0, from each entry's second and its stored form.
fn replay(history: &[(i64, Value)], last_seen: Option<i64>) -> Time {
    let entry = |(number, (at, what)): (u64, &(i64, Value))| Entry {
        number,
        at: second(*at),
        what: serde_json::from_value(what.clone()).unwrap(),
    };
    let time = Time::of(&(0..).zip(history).map(entry).collect::<Vec<_>>(), second(0), last_seen.map(second));
    let in_phases: f64 = time.phases.values().map(|phase| phase.seconds).sum();
    assert_eq!(in_phases + time.idle_seconds + time.holding_seconds + time.other_seconds, time.whole.seconds);
    time
}

fn attempt(predecessor_seen: Option<i64>) -> Value {
    let seen = predecessor_seen.map(second);
    json!({"what": "attempt", "holder": "pod", "version": "1", "resumed": true, "tookOver": true, "predecessorSeen": seen})
}

fn began(phase: &str, step: &str) -> Value {
    json!({"what": "stepBegan", "phase": phase, "step": step})
}

fn ended(phase: &str, step: &str) -> Value {
    json!({"what": "stepEnded", "phase": phase, "step": step, "state": "done", "seconds": 0})
}

fn stalled(step: &str, observed: &str, causes: &[&str]) -> Value {
    let causes = causes.iter().map(ToString::to_string).collect();
    let diagnosis = Diagnosis { step: step.into(), observed: vec![observed.into()], causes, ..Diagnosis::default() };
    json!({"what": "stalled", "diagnosis": diagnosis})
}

fn stopped(holding: bool) -> Value {
    json!({"what": "stopped", "holding": holding, "stop": {"reason": "failed", "cause": "", "details": []}})
}

#[test]
fn a_step_has_the_time_of_all_its_tries_and_none_of_the_time_between_them() {
    let gate = || began("work", "gate");
    let history = [
        (0, attempt(None)),
        (1, gate()),
        (11, stopped(false)),
        (1000, attempt(Some(11))),
        (1000, gate()),
        (2000, attempt(Some(1020))),
        (2000, gate()),
        (2030, stopped(true)),
        (2090, gate()),
        (2130, ended("work", "gate")),
        (2130, json!({"what": "finished", "versions": {}})),
    ];
    let time = replay(&history, None);
    assert_eq!((time.step_seconds["gate"], time.phases["work"].seconds), (100.0, 100.0));
    assert_eq!((time.idle_seconds, time.holding_seconds), (989.0 + 980.0, 60.0));
    let attempts: Vec<_> = time.attempts.iter().map(|attempt| (attempt.ending, attempt.span.seconds)).collect();
    assert_eq!(attempts, [(Ending::Stopped, 11.0), (Ending::Vanished, 20.0), (Ending::Finished, 130.0)]);
}

#[test]
fn a_stall_lasts_through_new_causes_and_a_repair_until_something_else_is_observed() {
    let history = [
        (0, attempt(None)),
        (0, began("work", "ready")),
        (5, stalled("ready", "0 of 2", &[])),
        (10, stalled("ready", "0 of 2", &["no image"])),
        (20, began("work", "restart")),
        (23, ended("work", "restart")),
        (30, stalled("ready", "1 of 2", &[])),
    ];
    let time = replay(&history, Some(50));
    let stalls: Vec<_> = time.stalls.iter().map(|stall| (stall.span.seconds, stall.diagnosis.causes.len())).collect();
    assert_eq!(stalls, [(25.0, 1), (20.0, 0)]);
    assert_eq!((time.step_seconds["ready"], time.step_seconds["restart"]), (47.0, 3.0));
    assert_eq!(time.attempts[0].ending, Ending::Open);
}

#[test]
fn a_clock_that_is_behind_gives_no_negative_time() {
    let history =
        [(0, attempt(None)), (9, began("a", "b")), (4, attempt(Some(12))), (5, began("a", "b")), (11, ended("a", "b"))];
    assert_eq!(replay(&history, None).step_seconds["b"], 2.0);
}
