//! Everything that a plan has found, and its counts.

use pawl_engine::{CheckResult, Event, Stop, Tried, Verb};
use serde::Serialize;
use serde_json::{Value, json};

use crate::display::stop;

#[derive(Default)]
pub(super) struct Record {
    /// In their order. Events that came before any phase are under `None`.
    pub(super) phases: Vec<(Option<String>, Vec<Event>)>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Counts {
    pub(super) create: usize,
    pub(super) change: usize,
    pub(super) delete: usize,
    pub(super) run: usize,
    pub(super) unknown: usize,
    pub(super) not_tried: usize,
    pub(super) blocked: usize,
    pub(super) warned: usize,
    pub(super) already_done: bool,
}

impl Record {
    pub(super) fn add(&mut self, event: Event) {
        match (event, self.phases.last_mut()) {
            (Event::Phase { phase }, _) => self.phases.push((Some(phase), Vec::new())),
            (Event::Waiting(_) | Event::Progress { .. } | Event::Output { .. }, _) => {}
            (event, Some((_, events))) => events.push(event),
            (event, None) => self.phases.push((None, vec![event])),
        }
    }

    /// The phase that the plan has reached.
    pub(super) fn phase(&self) -> Option<&str> {
        self.phases.last()?.0.as_deref()
    }

    pub(super) fn events(&self) -> impl Iterator<Item = &Event> {
        self.phases.iter().flat_map(|(_, events)| events)
    }

    pub(super) fn as_json(&self, failure: Option<&Stop>, remarks: &[String]) -> Value {
        let (mut checks, mut steps, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
        for (phase, event) in self.phases.iter().flat_map(|(phase, events)| events.iter().map(move |e| (phase, e))) {
            let list = match event {
                Event::Checked { .. } => &mut checks,
                Event::Warning { .. } | Event::DataLoss { .. } => &mut warnings,
                Event::Planned { .. } | Event::Unchanged { .. } | Event::Skipped { .. } => &mut steps,
                Event::Awaits { .. } | Event::MayRepair { .. } | Event::Unknown { .. } => &mut steps,
                _ => continue,
            };
            let mut entry = json!(event);
            entry["phase"] = json!(phase);
            list.push(entry);
        }
        json!({
            "checks": checks, "steps": steps, "warnings": warnings, "summary": Counts::of(self.events()),
            "remarks": remarks, "error": failure.map(stop::as_json),
        })
    }
}

impl Counts {
    pub(super) fn of<'a>(events: impl IntoIterator<Item = &'a Event>) -> Self {
        let mut counts = Self::default();
        events.into_iter().for_each(|event| counts.add(event));
        counts
    }

    fn add(&mut self, event: &Event) {
        self.not_tried += usize::from(matches!(event, Event::Planned { tried: Tried::NotTried(_), .. }));
        self.already_done |= matches!(event, Event::Finished(_));
        let count = match event {
            Event::Planned { verb: Verb::Create, .. } => &mut self.create,
            Event::Planned { verb: Verb::Change, .. } => &mut self.change,
            Event::Planned { verb: Verb::Delete, .. } => &mut self.delete,
            Event::Planned { verb: Verb::Run, .. } => &mut self.run,
            Event::Unknown { .. } | Event::Checked { result: CheckResult::Unknown, .. } => &mut self.unknown,
            Event::Checked { result: CheckResult::Blocked, .. } => &mut self.blocked,
            Event::Checked { result: CheckResult::Warned, .. } => &mut self.warned,
            _ => return,
        };
        *count += 1;
    }
}
