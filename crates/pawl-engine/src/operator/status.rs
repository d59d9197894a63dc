//! A journal, as an operator sees it. That takes no right to read Secrets.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::Serialize;

use crate::event::{Diagnosis, Summary};
use crate::journal::{Entry, Happening, Instruction, Journal, JournalMap, Order, State, StepPath, StepState};
use crate::secret::Masked;
use crate::stop::Stop;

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
    /// The process that is at work on it.
    pub holder: Option<String>,
    /// The process that held it and has fallen silent: it was killed, or cannot write to the journal.
    pub lost_holder: Option<String>,
    pub started: Timestamp,
    pub renewed: Timestamp,
    pub steps: Vec<StepStatus>,
    pub diagnosis: Option<Diagnosis>,
    pub failure: Option<Stop>,
    /// The objects that the failure is about, each of which can be accepted.
    pub at_fault: Vec<String>,
    /// What the run has changed for the time being, and an abort would restore.
    pub held: Vec<String>,
    /// Orders that no holder has taken in yet.
    pub orders: Vec<String>,
    pub warnings: Vec<String>,
    pub repairs: Vec<String>,
    /// The steps that an operator has left out, each with the reason.
    pub skips: Vec<String>,
    /// The objects that an operator has accepted, each with who did so and why.
    pub accepted: Vec<String>,
    /// What an abort has restored, and what it could not.
    pub remarks: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct StepStatus {
    pub phase: String,
    pub step: String,
    pub state: StepState,
    pub seconds: f64,
    pub note: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RunHistory {
    pub status: RunStatus,
    pub entries: Vec<Entry>,
}

impl RunStatus {
    pub(super) fn of(map: &JournalMap, history: &[Entry]) -> Self {
        let read = map.journal().and_then(|journal| Ok((journal, map.orders()?)));
        let unreadable = read.as_ref().err().map(|stop| stop.cause.clone());
        let (journal, orders) = read.unwrap_or_default();
        let Summary { warnings, repairs, .. } = journal.summary();
        Self {
            journal: map.address().reference(),
            unreadable,
            steps: steps(&journal, history),
            at_fault: journal.failure.as_ref().and_then(|stop| at_fault(stop, history)).unwrap_or_default(),
            held: journal.held(),
            orders: orders.iter().skip(journal.obeyed).map(|order| order.instruction.to_string()).collect(),
            skips: journal.skips.iter().map(|(step, reason)| format!("{step}: {reason}")).collect(),
            accepted: journal.standing_orders.iter().filter_map(|order| acceptance(order)).collect(),
            remarks: journal.remarks.into_inner(),
            pipeline: journal.identity.pipeline,
            subject: journal.identity.subject,
            state: journal.state,
            holder: journal.holder.map(|holder| holder.name),
            lost_holder: None,
            started: journal.started,
            renewed: journal.renewed,
            diagnosis: journal.diagnosis.map(Masked::into_inner),
            failure: journal.failure.map(Masked::into_inner),
            warnings,
            repairs,
        }
    }
}

/// What the last try at the step that failed has blamed.
fn at_fault(failure: &Stop, history: &[Entry]) -> Option<Vec<String>> {
    let failed = failure.step.as_ref()?;
    history.iter().rev().find_map(|entry| match &entry.what {
        Happening::AtFault { step, objects } if step == failed => Some(objects.clone()),
        Happening::StepBegan { step, .. } if step == failed => Some(Vec::new()),
        _ => None,
    })
}

fn acceptance(order: &Order) -> Option<String> {
    let Instruction::Accept { step, object, reason } = &order.instruction else { return None };
    Some(format!("{step}: {object}, by {}: {reason}", order.by.as_deref().unwrap_or("an operator")))
}

/// A row for each step of each phase, or for each of its items. The history has those that have left the checkpoint.
fn steps(journal: &Journal, history: &[Entry]) -> Vec<StepStatus> {
    let mut records: IndexMap<StepPath, (StepState, f64, Option<String>)> = IndexMap::new();
    for entry in history {
        match &entry.what {
            Happening::Attempt { resumed: false, .. } => records.clear(),
            // One that the checkpoint does not have, and that has no end here, was cut off by a skip around it.
            Happening::StepBegan { step, .. } => {
                _ = records.entry(StepPath::parse(step)).or_insert((StepState::Skipped, 0.0, None))
            }
            Happening::StepEnded { step, state, seconds, note, .. } => {
                records.insert(StepPath::parse(step), (*state, *seconds, note.clone()));
            }
            _ => {}
        }
    }
    records.retain(|path, _| journal.steps.get(&StepPath::parse(path.top())).is_some());
    for (path, record) in journal.steps.iter() {
        records.insert(path.clone(), (record.state, record.seconds, record.note.clone().map(Masked::into_inner)));
    }
    let loops: HashSet<StepPath> = records.keys().filter_map(StepPath::loop_of).collect();
    records
        .retain(|path, (state, ..)| !loops.contains(path) || matches!(state, StepState::Skipped | StepState::Failed));

    let mut by_step = HashMap::<String, Vec<_>>::new();
    records
        .into_iter()
        .for_each(|(path, record)| by_step.entry(path.top().into()).or_default().push((path.to_string(), record)));
    let mut rows = Vec::new();
    for (phase, id) in journal.outline.iter().flat_map(|(phase, ids)| ids.iter().map(move |id| (phase, id))) {
        let records = by_step.remove(id).unwrap_or_else(|| vec![(id.clone(), (StepState::Pending, 0.0, None))]);
        let row = |(step, (state, seconds, note))| StepStatus { phase: phase.clone(), step, state, seconds, note };
        rows.extend(records.into_iter().map(row));
    }
    rows
}
