//! What happened in a run, worked out from its history.
//!
//! [`Report`] is the facts, and is printed as it is for JSON. `sections` puts them into words for the three other
//! forms, and `page` adds the timeline for HTML.

mod clock;
mod page;
mod sections;
mod time;
mod timeline;

use indexmap::{IndexMap, IndexSet};
use jiff::Timestamp;
use pawl_engine::{CheckResult, Entry, Happening, RunHistory, RunStatus, State, StepState, Stop, Verb, Versions};
use serde::Serialize;

pub(crate) use self::page::page;
pub(crate) use self::sections::blocks;
use self::time::Time;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Report {
    journal: String,
    pipeline: String,
    subject: String,
    state: State,
    #[serde(flatten)]
    time: Time,
    #[serde(flatten)]
    facts: Facts,
    /// How many entries of the history can no longer be read.
    lost_entries: u64,
    /// The run was begun by a pawl that kept no history.
    began_without_history: bool,
    /// What an abort would still restore.
    held: Vec<String>,
    /// The orders that no holder has taken in yet, and that the history therefore lacks.
    pending_orders: Vec<String>,
}

/// The entries that need no clockwork, by kind. Each list is in the order of the history.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Facts {
    versions: IndexMap<String, Versions>,
    /// What each step does, in its author's words.
    #[serde(skip)]
    descriptions: IndexMap<String, String>,
    changes: Vec<Dated<Change>>,
    orders: Vec<Dated<Order>>,
    stops: Vec<Dated<Stopped>>,
    /// Those that did not simply pass.
    checks: Vec<Dated<Check>>,
    warnings: Vec<Dated<Note>>,
    repairs: Vec<Dated<Repair>>,
    skipped: Vec<Dated<Note>>,
    /// What an abort restored, and what it could not.
    remarks: Vec<String>,
}

#[derive(Serialize)]
struct Dated<T> {
    /// Of its entry in the history.
    number: u64,
    at: Timestamp,
    #[serde(flatten)]
    what: T,
}

#[derive(Serialize)]
struct Change {
    step: String,
    verb: Verb,
    object: String,
    diff: String,
    /// It had been stored already, by a request that was sent at about the time `sent` and never answered.
    found: bool,
    sent: Option<Timestamp>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Order {
    command: String,
    reason: Option<String>,
    by: Option<String>,
    /// `at` is when a holder took it in.
    given: Option<Timestamp>,
    as_option: bool,
}

#[derive(Serialize)]
struct Stopped {
    #[serde(flatten)]
    stop: Stop,
    holding: bool,
}

#[derive(PartialEq, Serialize)]
struct Check {
    step: String,
    result: CheckResult,
    findings: Vec<String>,
}

#[derive(PartialEq, Serialize)]
struct Note {
    step: String,
    message: String,
}

#[derive(Serialize)]
struct Repair {
    step: String,
    run: Vec<String>,
}

impl Report {
    pub(crate) fn of(history: RunHistory) -> Self {
        let RunHistory { status, entries, .. } = history;
        let last_seen = status.holder.as_ref().or(status.lost_holder.as_ref()).is_some().then_some(status.renewed);
        let time = Time::of(&entries, status.started, last_seen);
        let lost_entries = entries.last().map_or(0, |last| (last.number + 1).saturating_sub(entries.len() as u64));
        let began_without_history = entries
            .first()
            .is_none_or(|first| first.number == 0 && matches!(first.what, Happening::Attempt { resumed: true, .. }));
        let RunStatus { journal, pipeline, subject, state, held, orders: pending_orders, .. } = status;
        Self {
            journal,
            pipeline,
            subject,
            state,
            time,
            facts: Facts::of(entries),
            lost_entries,
            began_without_history,
            held,
            pending_orders,
        }
    }

    fn pawl_versions(&self) -> IndexSet<&str> {
        self.time.attempts.iter().map(|attempt| attempt.pawl_version.as_str()).collect()
    }
}

impl Facts {
    fn of(entries: Vec<Entry>) -> Self {
        let mut facts = Self::default();
        entries.into_iter().for_each(|entry| facts.add(entry));
        facts
    }

    fn add(&mut self, Entry { number, at, what }: Entry) {
        let date = Dated { number, at, what: () };
        match what {
            Happening::Described { steps } => self.descriptions.extend(steps),
            Happening::Versions { versions } | Happening::Finished { versions } => self.versions.extend(versions),
            Happening::Changed { step, verb, object, diff, found, sent } => {
                self.changes.push(date.of(Change { step, verb, object, diff, found, sent }));
            }
            Happening::Order { command, reason, by, given, stored } => {
                self.orders.push(date.of(Order { command, reason, by, given, as_option: !stored }));
            }
            Happening::Stopped { stop, holding } => self.stops.push(date.of(Stopped { stop, holding })),
            Happening::Checked { result: CheckResult::Passed | CheckResult::NotApplicable, .. } => {}
            Happening::Checked { step, result, findings } => {
                add_once(&mut self.checks, date.of(Check { step, result, findings }));
            }
            Happening::Warning { step, message } => add_once(&mut self.warnings, date.of(Note { step, message })),
            Happening::Repair { step, run } => self.repairs.push(date.of(Repair { step, run })),
            Happening::StepEnded { step, state: StepState::Skipped, note, .. } => {
                add_once(&mut self.skipped, date.of(Note { step, message: note.unwrap_or_default() }));
            }
            Happening::Aborted { remarks } => self.remarks = remarks,
            _ => {}
        }
    }
}

impl Dated<()> {
    fn of<T>(&self, what: T) -> Dated<T> {
        Dated { number: self.number, at: self.at, what }
    }
}

/// Until its first change, a run begins again from the top, and so finds the same again.
fn add_once<T: PartialEq>(list: &mut Vec<Dated<T>>, item: Dated<T>) {
    if list.iter().all(|known| known.what != item.what) {
        list.push(item);
    }
}
