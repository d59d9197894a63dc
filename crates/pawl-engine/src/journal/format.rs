//! The journal as it is stored. Every later release must open it: add fields with defaults, and rename none.

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::cluster::Address;
use crate::{Diagnosis, Stop, Summary, Verb, Versions};

pub(crate) const FORMAT: u64 = 1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Journal {
    pub(crate) format: u64,
    pub(crate) identity: Identity,
    /// Tells this run from an earlier one that had the same identity.
    pub(crate) id: String,
    pub(crate) state: State,
    pub(crate) holder: Option<Tenant>,
    /// Rises with every checkpoint and renewal.
    pub(crate) sequence: u64,
    pub(crate) started: Timestamp,
    pub(crate) renewed: Timestamp,
    /// An intent has been journalled. Until then, every start begins at the top.
    pub(crate) committed: bool,
    pub(crate) secret_uid: Option<String>,
    /// The ids of each phase's steps, for commands that run without the phase files.
    pub(crate) outline: IndexMap<String, Vec<String>>,
    /// By key: the step's id, with its item in brackets.
    pub(crate) steps: IndexMap<String, StepRecord>,
    pub(crate) captured: IndexMap<String, Stored>,
    /// Writes that may have been sent, by key: the step's key, a slash, and the operation.
    pub(crate) intents: IndexMap<String, Pending>,
    /// Finished writes, oldest first.
    pub(crate) writes: IndexMap<String, Written>,
    /// The steps that each repair runs, and whether they have all finished.
    pub(crate) repairs: IndexMap<String, Repaired>,
    /// Reasons by the step or check that an operator chose to leave out.
    pub(crate) skips: IndexMap<String, String>,
    /// How many of the orders have been taken in.
    pub(crate) obeyed: usize,
    /// How many of the orders were meant for an earlier run of the same identity.
    pub(crate) first_order: usize,
    pub(crate) warnings: Vec<String>,
    pub(crate) versions: IndexMap<String, Versions>,
    pub(crate) diagnosis: Option<Diagnosis>,
    pub(crate) failure: Option<Stop>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub(crate) pipeline: String,
    pub(crate) subject: String,
    pub(crate) instance: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum State {
    #[default]
    Unfinished,
    Finished,
    /// An abort has begun, and has more to restore.
    Aborting,
    Aborted,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Tenant {
    /// If it has not renewed for this long, it is dead or cut off.
    pub(crate) takeover_seconds: u64,
    pub(crate) name: String,
    /// Unique to one process, which a pod's name is not.
    pub(crate) id: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StepRecord {
    pub(crate) id: String,
    pub(crate) state: StepState,
    /// Of the step's definition. Absent where a change to it does no harm.
    pub(crate) digest: Option<String>,
    pub(crate) seconds: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) note: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StepState {
    Pending,
    Running,
    Done,
    Skipped,
    /// It failed, and the pipeline said to go on.
    Failed,
}

/// A value in the ConfigMap, or the key under which the Secret holds it because it is secret or large.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Stored {
    Plain(Value),
    Secret(String),
    Large(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Pending {
    pub(crate) target: Address,
    pub(crate) intent: Stored,
    pub(crate) restorable: bool,
    /// The run stopped for it. `pawl retry` drops such an intent, and no other.
    pub(crate) undecided: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Written {
    pub(crate) target: Address,
    /// Absent if there was nothing to change.
    pub(crate) verb: Option<Verb>,
    /// The intent, less the paths that later writes have changed again. Only a restorable write keeps it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) undo: Option<Stored>,
    /// What `undo` would put back, for `status`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) fields: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) restorable: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Repaired {
    pub(crate) step: String,
    pub(crate) run: Vec<String>,
    pub(crate) finished: bool,
}

/// What an operator asks of a run. Orders are kept beside the journal, so that anyone may add one while it is held.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "order", rename_all = "camelCase")]
pub(crate) enum Order {
    Retry { step: String },
    Skip { step: String, reason: String },
    Abort,
}

impl std::fmt::Display for Order {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Retry { step } => write!(f, "retry {step}"),
            Self::Skip { step, reason } => write!(f, "skip {step}: {reason}"),
            Self::Abort => f.write_str("abort"),
        }
    }
}

/// Whether `key` names the step `step`, one of its items, or an operation or repair of it.
pub(crate) fn belongs_to(key: &str, step: &str) -> bool {
    key.strip_prefix(step).is_some_and(|rest| rest.is_empty() || rest.starts_with(['[', '/']))
}

impl Journal {
    pub(crate) fn new(identity: Identity) -> Self {
        let id = format!("{:08x}", fastrand::u32(..));
        Self { format: FORMAT, identity, id, started: Timestamp::now(), ..Self::default() }
    }

    /// Reads a stored journal, or says why it cannot be used.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let value: Value = serde_json::from_str(text).map_err(|error| format!("it is not JSON: {error}"))?;
        match value["format"].as_u64() {
            // From the text again, since a `Value` has sorted the maps, and their order counts.
            Some(FORMAT) => serde_json::from_str(text).map_err(|error| format!("it is damaged: {error}")),
            Some(newer @ FORMAT..) => {
                Err(format!("it has format {newer}, and this pawl reads up to {FORMAT}: use a newer pawl"))
            }
            _ => Err("it has no format number".into()),
        }
    }

    /// Every key of the Secret that is still referred to.
    pub(crate) fn sealed_keys(&self) -> impl Iterator<Item = &String> {
        let intents = self.intents.values().map(|pending| &pending.intent);
        let all = self.captured.values().chain(intents).chain(self.writes.values().filter_map(|w| w.undo.as_ref()));
        all.filter_map(|stored| match stored {
            Stored::Plain(_) => None,
            Stored::Secret(key) | Stored::Large(key) => Some(key),
        })
    }

    /// What an abort would restore, as text.
    pub(crate) fn held(&self) -> Vec<String> {
        let describe = |written: &Written| match &written.fields[..] {
            [] => written.target.to_string(),
            fields => format!("{}: {}", written.target, fields.join(", ")),
        };
        self.writes.values().filter(|written| written.undo.is_some()).map(describe).collect()
    }

    pub(crate) fn summary(&self) -> Summary {
        let seconds = |ids: &Vec<String>| {
            let own = self.steps.iter().filter(|(key, record)| ids.contains(&record.id) && belongs_to(key, &record.id));
            own.map(|(_, record)| record.seconds).reduce(|sum, seconds| sum + seconds)
        };
        Summary {
            already_done: false,
            until: None,
            versions: self.versions.clone(),
            phase_seconds: self
                .outline
                .iter()
                .filter_map(|(phase, ids)| Some((phase.clone(), seconds(ids)?)))
                .collect(),
            warnings: self.warnings.clone(),
            repairs: self
                .repairs
                .values()
                .map(|repair| format!("{}: {}", repair.step, repair.run.join(", ")))
                .collect(),
        }
    }
}
