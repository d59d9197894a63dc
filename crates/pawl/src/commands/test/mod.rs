//! `pawl test`: each case is a plan against a cluster that the test describes, compared with what it expects.

mod expectation;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::{Context as _, bail, ensure};
use pawl_engine::{CheckResult, Connection, Event, Inputs, Options, Reason, Runner, Scene, Stop};
use pawl_phases::model::Action;
use pawl_phases::{Pipeline, unknown, yaml};
use serde::Deserialize;
use serde_json::json;

use self::expectation::Expectations;
use crate::context::Context;
use crate::output::{self, Line, Tone, print};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A folder with a pipeline.yaml and tests/, or the name of a shipped pipeline
    folder: String,
    /// Run only the cases whose file or name holds this text
    filter: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TestFile {
    /// What every case starts from.
    #[serde(default)]
    given: Scene,
    cases: Vec<Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    #[serde(default)]
    given: Scene,
    expect: Expectations,
}

/// What the cases have shown of the checks, by their ids.
#[derive(Default)]
struct Coverage {
    passing: BTreeSet<String>,
    finding: BTreeSet<String>,
}

pub(super) async fn run(arguments: &Arguments, context: &Context) -> anyhow::Result<()> {
    let pipeline = Pipeline::load(&arguments.folder)?;
    let (mut results, mut coverage) = (Vec::new(), Coverage::default());
    for (path, text) in Pipeline::tests(&arguments.folder)? {
        let file: TestFile = yaml::test_file(&text).with_context(|| path.clone())?;
        let is_wanted =
            |case: &&Case| arguments.filter.iter().all(|part| path.contains(part) || case.name.contains(part));
        for case in file.cases.iter().filter(is_wanted) {
            let played = play(&pipeline, &file.given, case).await;
            let (events, stop) = played.with_context(|| format!("{path}: {}", case.name))?;
            let differences = case.expect.differences(&events, stop.as_ref());
            coverage.add(&case.expect, &events);
            if !context.wants_json() {
                show(&path, case, &differences);
            }
            results
                .push(json!({"file": path, "name": case.name, "passed": differences.is_empty(), "diff": differences}));
        }
    }
    if let Some(filter) = &arguments.filter {
        ensure!(!results.is_empty(), "{} has no case whose name holds `{filter}`", arguments.folder);
    }
    ensure!(!results.is_empty(), "{} has no case to run; tests are the .yaml files under tests/", arguments.folder);

    let failed = results.iter().filter(|result| result["passed"] == false).count();
    let untested = if arguments.filter.is_none() { coverage.gaps(&pipeline) } else { Vec::new() };
    if context.wants_json() {
        output::print_json_document(&json!({"cases": results, "untestedChecks": untested}));
    } else {
        print(format!("{} passed, {failed} failed.", results.len() - failed));
        if !untested.is_empty() {
            print(format!("Checks that are not tested both with and without a finding: {}", untested.join(", ")));
        }
    }
    let cause = format!("{failed} of {} cases failed", results.len());
    ensure!(failed == 0, Stop { reason: Reason::Failed, step: None, cause, details: Vec::new() });
    Ok(())
}

/// The events of a case's plan, and the stop that it ended with. Checks that block or are unknown are no such stop.
async fn play(pipeline: &Pipeline, common: &Scene, case: &Case) -> anyhow::Result<(Vec<Event>, Option<Stop>)> {
    let scenes = [common, &case.given];
    ensure_sources_exist(pipeline, &scenes)?;
    case.expect.validate(pipeline)?;
    let inputs = Inputs::resolve(pipeline, &Scene::inputs(&scenes), |_| None, true)?;
    let events = Rc::<RefCell<Vec<Event>>>::default();
    let sink = Rc::clone(&events);
    let connection = Connection::of_files(Scene::cluster(&scenes)?, move |event| sink.borrow_mut().push(event));
    let options = Options::default();
    let runner = Runner::new(&connection, pipeline, &inputs, &options);
    let outcome = if case.expect.needs_a_plan() { runner.plan().await } else { runner.check().await };
    match outcome.err().filter(|stop| !matches!(stop.reason, Reason::Refused | Reason::Unjudged)) {
        Some(stop) if matches!(stop.reason, Reason::Interrupted | Reason::Terminated) => Err(stop.into()),
        stop => Ok((events.take(), stop)),
    }
}

fn ensure_sources_exist(pipeline: &Pipeline, scenes: &[&Scene]) -> anyhow::Result<()> {
    let of_phases = pipeline.phases.iter().map(|phase| &phase.read);
    let of_steps =
        pipeline.steps().flat_map(|step| step.includes.iter().map(|include| &include.read).chain([&step.read]));
    let mut known: Vec<&String> =
        of_phases.chain(of_steps).chain([&pipeline.definition.read]).flat_map(|read| read.keys()).collect();
    for step in pipeline.steps() {
        if let Action::Extract(extract) = step.action() {
            known.push(&extract.into);
        }
    }
    match scenes.iter().flat_map(|scene| scene.sources()).find(|name| !known.contains(name)) {
        Some(name) => bail!(unknown("source", name, known)),
        None => Ok(()),
    }
}

fn show(path: &str, case: &Case, differences: &[String]) {
    let (verdict, tone) = if differences.is_empty() { ("ok  ", Tone::Good) } else { ("FAIL", Tone::Bad) };
    print(Line::new(format!("{verdict} {path}: {}", case.name)).toned(tone));
    output::print_all(differences.iter().map(|line| Line::new(line).indented(5)));
}

impl Coverage {
    /// Only a result that the case has asked about counts.
    fn add(&mut self, expected: &Expectations, events: &[Event]) {
        for event in events {
            let Event::Checked { check, result, .. } = event else { continue };
            let seen = match result {
                _ if !expected.names_check(check) => continue,
                CheckResult::Passed => &mut self.passing,
                CheckResult::Noted | CheckResult::Warned | CheckResult::Blocked => &mut self.finding,
                _ => continue,
            };
            seen.extend(expectation::without_items(check).rsplit('/').next().map(String::from));
        }
    }

    /// A plan judges only the checks of preflight.
    fn gaps(&self, pipeline: &Pipeline) -> Vec<String> {
        let mut steps: Vec<_> =
            pipeline.phases.iter().filter(|phase| phase.preflight).flat_map(|phase| &phase.steps).collect();
        let mut gaps = BTreeSet::new();
        while let Some(step) = steps.pop() {
            match step.action() {
                Action::Group(inner) => steps.extend(inner),
                Action::Check(_) if !self.passing.contains(&*step.id) || !self.finding.contains(&*step.id) => {
                    gaps.insert(step.id.to_string());
                }
                _ => {}
            }
        }
        gaps.into_iter().collect()
    }
}
