//! What the cluster itself shows about the work that the runs are part of. A stall between two runs is in no journal.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use pawl_engine::{Event, Finding, Inputs, Link, Options, RunStatus, Runner};
use pawl_phases::Pipeline;
use serde::Serialize;

use crate::display::{lines, section};
use crate::output::Line;

/// The runs are worth showing without an explanation, so they do not wait long for one.
const PATIENCE: Duration = Duration::from_secs(3);

/// The outcome of one pipeline of `phases/explained.yaml`.
#[derive(Serialize)]
pub(super) struct Explanation {
    pipeline: &'static str,
    findings: Vec<Finding>,
    /// Why the findings are incomplete.
    error: Option<String>,
}

/// Listens to a link, and keeps the findings of the checks that it runs over it.
#[derive(Clone, Default)]
pub(super) struct Explainer(Rc<RefCell<Vec<Finding>>>);

impl Explainer {
    pub(super) fn listener(&self) -> impl Fn(Event) + use<> {
        let explainer = self.clone();
        move |event| match event {
            Event::Checked { findings, .. } => explainer.0.borrow_mut().extend(findings),
            Event::Waiting(_) | Event::Warning { .. } => lines::log(&event),
            _ => {}
        }
    }

    pub(super) async fn explain(&self, link: &Link, runs: &[RunStatus]) -> Vec<Explanation> {
        let listed: Vec<_> = runs.iter().map(|run| run.pipeline.as_str()).collect();
        let mut explanations = Vec::new();
        for pipeline in pawl_phases::explainers_of(&listed) {
            let error = check(link, pipeline).await.err().map(|error| crate::ending::stop_of(&error).cause);
            explanations.push(Explanation { pipeline, findings: self.0.take(), error });
        }
        explanations
    }
}

async fn check(link: &Link, name: &str) -> anyhow::Result<()> {
    let pipeline = Pipeline::load(name)?;
    let inputs = Inputs::resolve(&pipeline, &[], |name| std::env::var(name).ok(), true)?;
    Ok(Runner::new(link, &pipeline, &inputs, &Options::default()).patience(PATIENCE).check().await?)
}

impl Explanation {
    pub(super) fn lines(&self) -> Vec<Line> {
        let findings = self.findings.iter().flat_map(|finding| {
            let remedy = finding.remedy.iter().map(|remedy| format!("  remedy: {remedy}"));
            [finding.message.clone()].into_iter().chain(remedy)
        });
        let error = self.error.iter().map(|error| format!("cannot tell: {error}"));
        section(self.pipeline, findings.chain(error))
    }
}
