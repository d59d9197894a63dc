//! A journal, as an operator sees it.

use jiff::Timestamp;
use serde::Serialize;

use crate::journal::{Order, Record, belongs_to};
use crate::{Diagnosis, State, StepState, Stop, Summary};

/// One run, as `pawl status --output json` shows it.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunStatus {
    /// `NAMESPACE/NAME` of its ConfigMap.
    pub journal: String,
    /// Why the journal cannot be read. If this is set, the fields below are empty.
    pub unreadable: Option<String>,
    pub pipeline: String,
    pub subject: String,
    pub state: State,
    pub holder: Option<String>,
    pub started: Timestamp,
    pub renewed: Timestamp,
    pub steps: Vec<StepStatus>,
    pub diagnosis: Option<Diagnosis>,
    pub failure: Option<Stop>,
    /// What the run has changed for the time being, and an abort would restore.
    pub held: Vec<String>,
    /// Orders that no holder has taken in yet.
    pub orders: Vec<String>,
    pub warnings: Vec<String>,
    pub repairs: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct StepStatus {
    pub phase: String,
    pub step: String,
    pub state: StepState,
    pub seconds: f64,
    pub note: Option<String>,
}

impl RunStatus {
    pub(crate) fn of(record: &Record) -> Self {
        let read = record.journal().and_then(|journal| Ok((journal, record.orders()?)));
        let unreadable = read.as_ref().err().map(|stop| stop.cause.clone());
        let (journal, orders) = read.unwrap_or_default();
        let mut steps = Vec::new();
        for (phase, id) in journal.outline.iter().flat_map(|(phase, ids)| ids.iter().map(move |id| (phase, id))) {
            let status = |step: &String, state, seconds, note| StepStatus {
                phase: phase.clone(),
                step: step.clone(),
                state,
                seconds,
                note,
            };
            let known = steps.len();
            let records = journal.steps.iter().filter(|(key, _)| belongs_to(key, id));
            steps.extend(records.map(|(key, record)| status(key, record.state, record.seconds, record.note.clone())));
            // A step whose list of items was empty has no record.
            let state = if journal.captured.contains_key(&format!("items of {id}")) {
                StepState::Done
            } else {
                StepState::Pending
            };
            steps.extend((steps.len() == known).then(|| status(id, state, 0.0, None)));
        }
        let Summary { warnings, repairs, .. } = journal.summary();
        Self {
            journal: record.address().reference(),
            unreadable,
            held: journal.held(),
            orders: orders.iter().skip(journal.obeyed).map(Order::to_string).collect(),
            pipeline: journal.identity.pipeline,
            subject: journal.identity.subject,
            state: journal.state,
            holder: journal.holder.map(|holder| holder.name),
            started: journal.started,
            renewed: journal.renewed,
            steps,
            diagnosis: journal.diagnosis,
            failure: journal.failure,
            warnings,
            repairs,
        }
    }
}
