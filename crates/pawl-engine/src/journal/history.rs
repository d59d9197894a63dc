//! What happened in a run, for people. It is only ever appended to, and no decision depends on it.
//!
//! New entries ride in the checkpoint, so an entry is stored exactly when the state that it tells of is. Once they fill
//! a page they move to a ConfigMap of their own, numbered by its first entry. Where a page ends follows from stored
//! entries alone, so whoever writes it writes the same.

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Journal, JournalMap, StepState};
use crate::cluster::{Address, Request, Selection};
use crate::event::{CheckResult, Diagnosis, Verb, Versions};
use crate::retry::RetryPolicy;
use crate::secret::{Mask, Masked, Masker};
use crate::stop::{Result, Stop};
use crate::view::{Objects, Shape, View};

/// In bytes: a page, the entries that may wait for one, and a diff.
const PAGE: usize = 16 << 10;
const LONGEST_TAIL: usize = 192 << 10;
const LONGEST_DIFF: usize = 16 << 10;

/// Its value is the journal's name.
pub(super) const LABEL: &str = "pawl/history";
pub(super) const RUN_LABEL: &str = "pawl/run";
const ENTRIES: &str = "entries.json";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    /// Counted from 0. A gap means that entries were lost.
    pub number: u64,
    pub at: Timestamp,
    #[serde(flatten)]
    pub what: Happening,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "what", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Happening {
    /// A process has taken the journal. With `took_over`, the one before it had not let go.
    Attempt {
        holder: String,
        version: String,
        resumed: bool,
        took_over: bool,
        /// The last renewal by an earlier process.
        predecessor_seen: Option<Timestamp>,
    },
    /// What each step does, by its path without items.
    Described {
        steps: IndexMap<String, String>,
    },
    /// What the run is going from and to, once preflight has found out.
    Versions {
        versions: IndexMap<String, Versions>,
    },
    StepBegan {
        phase: String,
        step: String,
    },
    /// `seconds` is the time of this attempt at it.
    StepEnded {
        phase: String,
        step: String,
        state: StepState,
        seconds: f64,
        note: Option<String>,
    },
    /// With `found`, the change turned out to have been made by an earlier attempt, at about the time `sent`.
    Changed {
        step: String,
        verb: Verb,
        object: String,
        diff: String,
        found: bool,
        sent: Option<Timestamp>,
    },
    /// A wait or a retry loop has lasted from one renewal to the next.
    Stalled {
        diagnosis: Diagnosis,
    },
    Checked {
        step: String,
        result: CheckResult,
        findings: Vec<String>,
    },
    Repair {
        step: String,
        run: Vec<String>,
    },
    Warning {
        step: String,
        message: String,
    },
    /// `command` is such as `skip drain`. With `stored` false, it came from the options of `pawl run`.
    Order {
        command: String,
        reason: Option<String>,
        by: Option<String>,
        given: Option<Timestamp>,
        stored: bool,
    },
    /// The step is about to fail for these objects.
    AtFault {
        step: String,
        objects: Vec<String>,
    },
    /// With `holding`, the process stayed to try again.
    Stopped {
        stop: Stop,
        holding: bool,
    },
    /// By `--until`.
    Paused {
        after: String,
    },
    Finished {
        versions: IndexMap<String, Versions>,
    },
    Aborted {
        remarks: Vec<String>,
    },
    /// An entry from a newer pawl.
    #[serde(other)]
    Unknown,
}

impl Mask for Entry {
    fn mask(&mut self, masker: &Masker) {
        let Self { what, number: _, at: _ } = self;
        match what {
            Happening::Described { steps } => steps.mask(masker),
            Happening::Versions { versions } | Happening::Finished { versions } => versions.mask(masker),
            Happening::StepEnded { note, phase: _, step: _, state: _, seconds: _ } => note.mask(masker),
            Happening::Changed { object, diff, step: _, verb: _, found: _, sent: _ } => {
                object.mask(masker);
                *diff = masker.text(diff);
                if diff.len() > LONGEST_DIFF {
                    diff.replace_range(diff.floor_char_boundary(LONGEST_DIFF).., "\n… the rest is left out\n");
                }
            }
            Happening::Stalled { diagnosis } => diagnosis.mask(masker),
            Happening::Checked { findings: texts, step: _, result: _ }
            | Happening::AtFault { objects: texts, step: _ }
            | Happening::Aborted { remarks: texts } => {
                texts.mask(masker);
            }
            Happening::Warning { message, step: _ } => message.mask(masker),
            Happening::Order { command, reason, by: _, given: _, stored: _ } => {
                command.mask(masker);
                reason.mask(masker);
            }
            Happening::Stopped { stop, holding: _ } => stop.mask(masker),
            Happening::Attempt { holder: _, version: _, resumed: _, took_over: _, predecessor_seen: _ }
            | Happening::StepBegan { phase: _, step: _ }
            | Happening::Repair { step: _, run: _ }
            | Happening::Paused { after: _ }
            | Happening::Unknown => {}
        }
    }
}

/// The entries that are still in the checkpoint.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tail {
    /// The number of the first of them.
    pub(crate) first: u64,
    pub(super) entries: Vec<Masked<Value>>,
}

impl Tail {
    pub(crate) fn is_empty(&self) -> bool {
        self.next_number() == 0
    }

    pub(super) fn next_number(&self) -> u64 {
        self.first + self.entries.len() as u64
    }

    pub(super) fn drop_oldest(&mut self, count: usize) {
        self.first += self.entries.drain(..count.min(self.entries.len())).count() as u64;
    }

    /// The fewest entries from the start that take this many bytes.
    fn filling(&self, bytes: usize) -> Option<&[Masked<Value>]> {
        let mut size = 0;
        let last = self.entries.iter().position(|entry| {
            size += entry.to_string().len();
            size >= bytes
        });
        last.map(|last| &self.entries[..=last])
    }

    pub(super) fn full_page(&self) -> Option<&[Masked<Value>]> {
        self.filling(PAGE)
    }

    /// How many entries to give up, if their pages have been refused for so long that they crowd the checkpoint.
    pub(super) fn overflow(&self) -> Option<usize> {
        self.filling(LONGEST_TAIL).and(self.full_page()).map(<[_]>::len)
    }
}

/// The request that stores the first page of the tail.
pub(super) fn page(map: &JournalMap, journal: &Journal, entries: &[Masked<Value>]) -> (Address, Request) {
    let own = map.address();
    let address =
        Address { name: format!("{}-{}-history-{}", own.name, journal.id, journal.history.first), ..own.clone() };
    let metadata = map.dependent(&address.name, json!({LABEL: own.name, RUN_LABEL: journal.id}));
    let data = json!({ENTRIES: json!(entries).to_string()});
    (address, Request::Create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})))
}

/// The pages of every run that has had this journal.
pub(super) fn pages(journal: &Address) -> Selection {
    Selection::all("configmaps", journal.namespace.as_deref()).labelled(format!("{LABEL}={}", journal.name))
}

/// Every entry that can still be read, in order.
pub(crate) async fn read_history(
    address: &Address,
    journal: &Journal,
    view: &mut View<'_>,
    retry: &RetryPolicy<'_>,
) -> Result<Vec<Entry>> {
    let mut values: Vec<Value> = journal.history.entries.iter().map(|entry| (**entry).clone()).collect();
    if journal.history.first > 0 {
        let pages = view.list(&pages(address), Shape::Whole, retry).await?.into_iter().flat_map(Objects::values);
        for page in pages.filter(|page| page["metadata"]["labels"][RUN_LABEL] == journal.id) {
            let text = page["data"][ENTRIES].as_str().unwrap_or_default();
            values.extend(serde_json::from_str::<Vec<Value>>(text).unwrap_or_default());
        }
    }
    let mut entries: Vec<Entry> = values.into_iter().filter_map(|value| serde_json::from_value(value).ok()).collect();
    entries.sort_by_key(|entry| entry.number);
    entries.dedup_by_key(|entry| entry.number);
    Ok(entries)
}

/// Deletes the pages of the run with this id.
pub(super) async fn delete_history(journal: &Address, run: &str, retry: &RetryPolicy<'_>) -> Result<()> {
    let mut selection = pages(journal);
    selection.labels = selection.labels.map(|labels| format!("{labels},{RUN_LABEL}={run}"));
    super::config_map::delete_all(&selection, retry).await
}
