//! The checkpoint as it is stored. Every later release must open it: add fields with defaults, and rename none.
//!
//! Fields that this release does not know are kept. Every text that can come from a cluster, a program or a person is
//! [`Masked`], and every value is [`Stored`].

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::history::Tail;
use super::records::Records;
use super::{Order, StepPath, Stored};
use crate::cluster::Address;
use crate::event::{Diagnosis, Verb, Versions};
use crate::secret::Masked;
use crate::stop::Stop;

pub const FORMAT: u64 = 2;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Journal {
    pub(crate) format: u64,
    pub(crate) identity: Identity,
    /// Tells this run from an earlier one that had the same identity.
    pub(crate) id: String,
    pub(crate) state: State,
    pub(crate) holder: Option<HolderRecord>,
    /// Rises with every checkpoint and renewal.
    pub(crate) sequence: u64,
    pub(crate) started: Timestamp,
    pub(crate) renewed: Timestamp,
    /// An intent has been journalled. Until then, every start begins at the top.
    pub(crate) committed: bool,
    pub(crate) secret_uid: Option<String>,
    /// The vault's keys for the lists of the secrets that the run has put to use.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) used_secrets: Vec<String>,
    /// The inputs that a resume must be given again.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub(crate) inputs: IndexMap<String, Stored>,

    /// The ids of each phase's steps, for commands that run without the phase files.
    pub(crate) outline: IndexMap<String, Vec<String>>,
    /// The steps inside groups, and the repairs, as paths without items.
    #[serde(default)]
    pub(crate) inner_steps: Vec<StepPath>,
    pub(crate) steps: Records<StepRecord>,
    /// The items of each `forEach`.
    #[serde(default)]
    pub(crate) loops: Records<Items>,
    /// By the variable's name, under the path of the group's item that it belongs to.
    pub(crate) captured: IndexMap<StepPath, Stored>,
    /// Effects that may have been sent, by the step's path and the operation.
    pub(crate) intents: IndexMap<StepPath, Pending>,
    /// Finished effects, by the same keys.
    pub(crate) writes: Records<Written>,
    #[serde(default)]
    pub(crate) write_count: u64,
    /// The number that the next write had when Helm was last started. An attempt that fails changes things too.
    #[serde(default)]
    pub(crate) last_helm_attempt: u64,
    /// The vault's key for the newest part of the archive, which names the one before it.
    pub(crate) archive: Option<String>,
    pub(crate) repairs: IndexMap<StepPath, Repaired>,

    /// Reasons by the step or check that an operator chose to leave out.
    pub(crate) skips: IndexMap<StepPath, Masked<String>>,
    /// The orders that stay in force: acceptances and approvals.
    #[serde(default)]
    pub(crate) standing_orders: Vec<Masked<Order>>,
    /// For each approval that left an item open: its place among the standing orders, and the gate that it passed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) used_approvals: Vec<(usize, StepPath)>,
    /// The approvals among so many of the first orders were given for another start of the run.
    #[serde(default)]
    pub(super) approvals_from: usize,
    /// The phases before which the run waits for approval.
    #[serde(default)]
    pub(crate) pauses: BTreeSet<String>,
    /// How many of the orders have been taken in.
    pub(crate) obeyed: usize,
    /// How many of the orders were meant for an earlier run of the same identity.
    pub(crate) first_order: usize,

    /// The first few things that an abort would restore, for those who may not read the vault.
    #[serde(default)]
    pub(crate) held: Vec<Held>,
    #[serde(default)]
    pub(crate) held_count: usize,
    pub(crate) warnings: Vec<Masked<String>>,
    /// How many more there were than the checkpoint keeps.
    #[serde(default)]
    pub(crate) warnings_left_out: usize,
    pub(crate) versions: Masked<IndexMap<String, Versions>>,
    pub(crate) diagnosis: Option<Masked<Diagnosis>>,
    pub(crate) failure: Option<Masked<Stop>>,
    /// What an abort has restored, and what it could not.
    #[serde(default)]
    pub(crate) remarks: Masked<Vec<String>>,
    #[serde(default)]
    pub(crate) history: Tail,
    #[serde(flatten)]
    pub(super) unknown: Map<String, Value>,

    #[serde(skip)]
    pub(super) index: Index,
}

/// What follows from the stored fields and the archive.
#[derive(Clone, Debug, Default)]
pub(super) struct Index {
    /// So many of the stored orders have an entry already, though they are taken in again.
    pub(super) orders_in_history: usize,
    /// The vault's keys for all parts of the archive.
    pub(super) archive_keys: Vec<String>,
    /// The writes that have an undo, by their number.
    pub(super) undos: BTreeMap<u64, StepPath>,
    /// The same numbers, by the digest of the written object.
    pub(super) undos_by_object: BTreeSet<(String, u64)>,
    /// The writes of transient steps, by the digest of the written object.
    pub(super) transient_writes: BTreeMap<String, BTreeSet<StepPath>>,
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

impl State {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Finished | Self::Aborted)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct HolderRecord {
    /// If it has not renewed for this long, it is dead or cut off.
    pub(crate) takeover_seconds: f64,
    pub(crate) name: String,
    /// Unique to one process, which a pod's name is not.
    pub(crate) id: String,
}

impl HolderRecord {
    pub(super) fn takeover_after(&self) -> Duration {
        Duration::try_from_secs_f64(self.takeover_seconds).unwrap_or_default()
    }

    /// For how long its programs may work on after it last saw that the journal was its own.
    pub(super) fn lease(&self) -> Duration {
        self.takeover_after() / 2
    }
}

/// What the phase files say of the steps.
#[derive(Clone, Debug, Default)]
pub(crate) struct Outline {
    pub(crate) phases: IndexMap<String, Vec<String>>,
    pub(crate) inner_steps: Vec<StepPath>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StepRecord {
    pub(crate) id: String,
    pub(crate) state: StepState,
    /// Of the step's definition. Absent where a change to it does no harm.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) digest: Option<String>,
    /// While it is running.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) basis: Option<Basis>,
    /// For a check, or what holds one: how many writes the run had made when it last passed.
    #[serde(default, rename = "passedAt", skip_serializing_if = "Option::is_none")]
    pub(crate) passed_at: Option<u64>,
    pub(crate) seconds: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) note: Option<Masked<String>>,
    #[serde(flatten)]
    pub(super) unknown: Map<String, Value>,
}

impl StepRecord {
    pub(super) fn new(id: String, state: StepState) -> Self {
        Self { id, state, digest: None, basis: None, passed_at: None, seconds: 0.0, note: None, unknown: Map::new() }
    }
}

/// Digests of all that the phase files say about three parts of a step, sources and functions included.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Basis {
    pub(crate) when: String,
    pub(crate) items: String,
    pub(crate) action: String,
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

impl StepState {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Pending | Self::Running)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Items {
    pub(crate) items: Stored,
    /// The value has the items' labels too. Format 1 stored only the list of the items.
    pub(crate) labelled: bool,
    /// The digest of the `forEach` that gave them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) basis: Option<String>,
    /// The loop may be listed again, so the list outlasts the group around it.
    #[serde(default, skip_serializing_if = "is_false")]
    pub(crate) lasting: bool,
    /// The loop is to begin again, and the list only says which item has which label.
    #[serde(default, skip_serializing_if = "is_false")]
    pub(crate) lapsed: bool,
    /// `items` is secret, though the archive holds it as a plain value.
    #[serde(default, skip_serializing_if = "is_false")]
    pub(crate) secret: bool,
}

impl Items {
    pub(crate) fn new(items: Stored, labelled: bool) -> Self {
        Self { items, labelled, basis: None, lasting: false, lapsed: false, secret: false }
    }

    pub(crate) fn is_secret(&self) -> bool {
        self.secret || self.items.is_secret()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Pending {
    pub(crate) target: Masked<Address>,
    /// The digest of the unmasked target.
    #[serde(default)]
    pub(crate) object: String,
    pub(crate) intent: Stored,
    pub(crate) restorable: bool,
    /// The run stopped for it. `pawl retry` drops such an intent, and no other.
    pub(crate) undecided: bool,
    /// When it was first journalled, just before it was sent.
    pub(crate) since: Option<Timestamp>,
    #[serde(flatten)]
    pub(super) unknown: Map<String, Value>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Written {
    /// Its place among all the run's writes.
    #[serde(default)]
    pub(crate) number: u64,
    pub(crate) target: Masked<Address>,
    /// The digest of the unmasked target.
    #[serde(default)]
    pub(crate) object: String,
    /// Absent if there was nothing to change, or if it is doubtful.
    pub(crate) verb: Option<Verb>,
    /// The intent, less the paths that later writes have changed again. Only a restorable write keeps it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) undo: Option<Stored>,
    /// What `undo` would put back. Once an abort has been through it, what that had to leave.
    #[serde(default, skip_serializing_if = "is_empty")]
    pub(crate) fields: Masked<Vec<String>>,
    #[serde(default, skip_serializing_if = "is_false")]
    pub(crate) restorable: bool,
    /// `undo` is secret, though the archive holds it as a plain value.
    #[serde(default, skip_serializing_if = "is_false")]
    pub(crate) secret: bool,
    /// It may or may not have been stored: its step was skipped, or the run aborted, before that was known.
    #[serde(default, skip_serializing_if = "is_false")]
    pub(crate) doubtful: bool,
    /// Its step is transient and runs again, so it no longer counts as made.
    #[serde(default, skip_serializing_if = "is_false")]
    pub(super) lapsed: bool,
    /// For a transient step's write to an object: the digests of the paths that it has set. Gone once it is `overwritten`.
    #[serde(default, rename = "transientPaths", skip_serializing_if = "Option::is_none")]
    pub(crate) transient_paths: Option<Vec<String>>,
    /// Its step is transient, but a step that is not has since decided otherwise. So it is not made again.
    #[serde(default, skip_serializing_if = "is_false")]
    pub(super) overwritten: bool,
    #[serde(flatten)]
    pub(super) unknown: Map<String, Value>,
}

impl Written {
    /// The record of a write that cannot be undone. The journal gives it its number.
    pub(crate) fn new(target: Masked<Address>, object: String, verb: Option<Verb>) -> Self {
        let (undo, fields, unknown) = Default::default();
        Self {
            number: 0,
            target,
            object,
            verb,
            undo,
            fields,
            restorable: false,
            secret: false,
            doubtful: false,
            lapsed: false,
            transient_paths: None,
            overwritten: false,
            unknown,
        }
    }

    pub(crate) fn may_have_changed_anything(&self) -> bool {
        self.verb.is_some() || self.doubtful
    }
}

fn is_false(flag: &bool) -> bool {
    !flag
}

fn is_empty(fields: &Masked<Vec<String>>) -> bool {
    fields.is_empty()
}

/// An object that an abort would restore, and the fields.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Held {
    pub(super) target: Masked<Address>,
    pub(super) fields: Masked<Vec<String>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Repaired {
    pub(crate) step: StepPath,
    pub(crate) run: Vec<String>,
    pub(crate) finished: bool,
}

/// Finished work that has left the checkpoint. It is one value in the vault.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ArchivePart {
    pub(super) previous: Option<String>,
    pub(super) steps: IndexMap<StepPath, StepRecord>,
    pub(super) writes: IndexMap<StepPath, Written>,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub(super) loops: IndexMap<StepPath, Items>,
}

impl Journal {
    pub(crate) fn new(identity: Identity) -> Self {
        let id = format!("{:08x}", fastrand::u32(..));
        Self { format: FORMAT, identity, id, started: Timestamp::now(), ..Self::default() }
    }

    /// The journal of a new run in the place of this one, which has ended.
    pub(crate) fn successor(&self, identity: Identity) -> Self {
        Self { secret_uid: self.secret_uid.clone(), ..Self::new(identity) }
    }

    /// The same run, which has changed nothing, at its beginning. It forgets the orders that came with a command.
    pub(crate) fn started_over(self) -> Self {
        let Self { identity, id, started, holder, secret_uid, pauses, history, first_order, obeyed, .. } = self;
        let kept = Self { id, started, holder, secret_uid, pauses, history, first_order, ..Self::new(identity) };
        let kept = Self { inputs: self.inputs, approvals_from: self.approvals_from, ..kept };
        Self { obeyed: first_order, index: Index { orders_in_history: obeyed, ..Index::default() }, ..kept }
    }
}
