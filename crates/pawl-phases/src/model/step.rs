//! A step: one action, and the conditions around it.

use std::cell::Cell;
use std::rc::Rc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_saphyr::Spanned;
use sha2::{Digest, Sha256};

use super::action::*;
use super::{
    Drain, Expr, HostFile, Include, IncludedFile, Job, Name, OsImage, Reads, Target, Template, expressions_of,
};

/// One action. Give exactly one of `capture`, `check`, `edit`, `apply`, `delete`, `wait`, `probe`, `helm`,
/// `helmRollback`, `managedChart`, `nodePlan`, `extract`, `exec`, `drain`, `job`, `hostFile`, `osImage`, `approve`,
/// `steps` and `include`.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Step {
    /// Lower-case letters, digits and dashes; unique in its group or, outside any group, in the pipeline.
    /// Only an `include` may do without.
    #[serde(default)]
    pub id: Name,
    /// What the step is for, as the operator will read it.
    #[serde(skip_serializing)]
    pub about: Option<String>,
    /// Things that this step's expressions may use as `$NAME`.
    #[serde(default)]
    pub read: Reads,
    /// A list. The step runs once for each entry, as `$item`.
    pub for_each: Option<Template>,
    /// A second name for `$item`, which a loop inside this one does not hide.
    #[serde(rename = "as")]
    pub item_name: Option<Name>,
    /// Takes an item, and gives what it is known by, which the work must not change. A loop that is rechecked needs it
    /// unless its items are scalars, or have a UID or a name.
    pub key: Option<Expr>,
    /// The step runs only if this is true. The answer is journalled.
    pub when: Option<Expr>,
    /// Earlier steps to run again before each attempt at this one. A check, a wait, a probe or a capture runs afresh;
    /// any other step runs only for items that it has not had yet, or where its `when` has left it out so far.
    #[serde(default)]
    pub recheck: Vec<Name>,
    /// How long one attempt may wait or retry. The default is 30m.
    #[serde(skip_serializing)]
    pub limit: Option<Template>,
    /// When to report a wait as overdue. The default is 5m.
    #[serde(skip_serializing)]
    pub soft_limit: Option<Template>,
    /// What to try when the step's wait is stuck.
    #[serde(default, skip_serializing)]
    pub repair: Vec<Repair>,
    /// What to do if the step fails.
    #[serde(default)]
    pub on_failure: OnFailure,
    /// What `pawl abort` does about its changes.
    #[serde(default)]
    pub on_abort: OnAbort,
    /// Treats what the step captures or writes as secret. What comes from a Secret or a sensitive input is so anyway.
    #[serde(default)]
    pub sensitive: bool,
    /// With `true`, what the step does or finds may not outlast a pod or a boot. It then runs again whenever the run
    /// resumes or tries again, so it must be safe to repeat. That rules out Helm, a Job, an approval, and a program with
    /// neither `rerunIsSafe` nor `doneWhen`.
    pub transient: Option<bool>,
    /// Objects that controllers rewrite in answer to this step. A plan shows later steps that read them as unknown.
    #[serde(default)]
    pub unsettles: Vec<Target>,

    /// Variables by name. Their values are journalled, and every later step sees them, up to the end of the group.
    capture: Option<IndexMap<String, Expr>>,
    check: Option<Check>,
    edit: Option<Edit>,
    apply: Option<Apply>,
    delete: Option<Delete>,
    wait: Option<Wait>,
    probe: Option<Probe>,
    helm: Option<Helm>,
    helm_rollback: Option<HelmRollback>,
    managed_chart: Option<ManagedChart>,
    node_plan: Option<NodePlan>,
    extract: Option<Extract>,
    exec: Option<Exec>,
    drain: Option<Drain>,
    job: Option<Job>,
    host_file: Option<HostFile>,
    os_image: Option<OsImage>,
    approve: Option<Approve>,
    /// Makes this a group: steps that share its `when`, `forEach` and `read`.
    #[serde(default, skip_serializing, deserialize_with = "group_list")]
    pub(crate) steps: Option<Vec<Step>>,
    /// A file whose steps run here: a path in the pipeline's folder, or `builtin:PATH`. With an `id` they form a group.
    #[serde(skip_serializing)]
    pub(crate) include: Option<Name>,
    /// Variables for the included steps.
    #[serde(skip_serializing)]
    pub(crate) with: Option<IndexMap<String, Template>>,

    /// What `include` names, from when it has been read until its steps have been put in place.
    #[serde(skip)]
    pub(crate) included: Option<Box<IncludedFile>>,
    /// The includes that put this step in its list, outermost first. The steps of a group do not repeat the group's.
    #[serde(skip)]
    pub includes: Vec<Rc<Include>>,
    /// Whether it comes from a file in the binary.
    #[serde(skip)]
    pub shipped: bool,
    /// A later step names it, or a group around it, under `recheck`.
    #[serde(skip)]
    pub(crate) rechecked: Cell<bool>,
    /// It is transient, or a group around it is.
    #[serde(skip)]
    pub(crate) within_transient: Cell<bool>,
}

/// Reads a list of steps. One without an id gets an empty one that still tells where the step stands.
pub(super) fn step_list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Step>, D::Error> {
    let place = |Spanned { value: mut step, defined, .. }: Spanned<Step>| {
        if step.id.is_empty() {
            step.id.position = (defined.line() as usize, defined.column() as usize);
        }
        step
    };
    Ok(Vec::deserialize(deserializer)?.into_iter().map(place).collect())
}

fn group_list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<Step>>, D::Error> {
    step_list(deserializer).map(Some)
}

/// A bounded attempt to get a wait going again.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Repair {
    /// How long the wait must have shown no change.
    pub after: Template,
    /// Takes `{clause}`, the name of the clause that does not hold.
    pub when: Option<Expr>,
    /// Ids of steps under a phase's `repairs`.
    pub run: Vec<Name>,
    /// How often it may be tried in one run. The default is once.
    pub times: Option<u32>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum OnFailure {
    /// Ends the run, which can be resumed.
    #[default]
    Stop,
    /// Goes on, and lists the failure at the end.
    Warn,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum OnAbort {
    /// What the step changed stays, and the abort lists it.
    #[default]
    Keep,
    /// `pawl abort` puts back what the step changed, and deletes what it created.
    Restore,
}

/// The kind of a [`Step`], with its fields.
#[derive(Clone, Copy)]
pub enum Action<'a> {
    Capture(&'a IndexMap<String, Expr>),
    Check(&'a Check),
    Edit(&'a Edit),
    Apply(&'a Apply),
    Delete(&'a Delete),
    Wait(&'a Wait),
    Probe(&'a Probe),
    Helm(&'a Helm),
    HelmRollback(&'a HelmRollback),
    ManagedChart(&'a ManagedChart),
    NodePlan(&'a NodePlan),
    Extract(&'a Extract),
    Exec(&'a Exec),
    Drain(&'a Drain),
    Job(&'a Job),
    HostFile(&'a HostFile),
    OsImage(&'a OsImage),
    Approve(&'a Approve),
    Group(&'a [Step]),
}

impl Step {
    pub(crate) fn actions(&self) -> Vec<Action<'_>> {
        let actions = [
            self.capture.as_ref().map(Action::Capture),
            self.check.as_ref().map(Action::Check),
            self.edit.as_ref().map(Action::Edit),
            self.apply.as_ref().map(Action::Apply),
            self.delete.as_ref().map(Action::Delete),
            self.wait.as_ref().map(Action::Wait),
            self.probe.as_ref().map(Action::Probe),
            self.helm.as_ref().map(Action::Helm),
            self.helm_rollback.as_ref().map(Action::HelmRollback),
            self.managed_chart.as_ref().map(Action::ManagedChart),
            self.node_plan.as_ref().map(Action::NodePlan),
            self.extract.as_ref().map(Action::Extract),
            self.exec.as_ref().map(Action::Exec),
            self.drain.as_ref().map(Action::Drain),
            self.job.as_ref().map(Action::Job),
            self.host_file.as_ref().map(Action::HostFile),
            self.os_image.as_ref().map(Action::OsImage),
            self.approve.as_ref().map(Action::Approve),
            self.steps.as_deref().map(Action::Group),
        ];
        actions.into_iter().flatten().collect()
    }

    /// Whether this is an include whose steps take its place, rather than form a group.
    pub(crate) fn is_spliced(&self) -> bool {
        self.include.is_some() && self.id.is_empty()
    }

    pub fn action(&self) -> Action<'_> {
        self.actions().pop().expect("loading refuses a step with no action")
    }

    pub fn is_rechecked(&self) -> bool {
        self.rechecked.get()
    }

    /// Whether it is transient, or a group around it is.
    pub fn is_transient(&self) -> bool {
        self.within_transient.get()
    }

    /// For a group: its steps that a resume comes back to although the group has ended. An item that has ended is over.
    pub fn steps_to_repeat(&self) -> impl Iterator<Item = &Self> {
        let steps = self.steps.iter().flatten().filter(|_| self.for_each.is_none());
        steps.filter(|step| step.transient == Some(true) || step.steps_to_repeat().next().is_some())
    }

    /// Whether the walk may come back to it after it has ended.
    pub fn may_run_again(&self) -> bool {
        self.rechecked.get() || self.within_transient.get()
    }

    /// What the step does, without the conditions under which it does that.
    pub fn action_text(&self) -> String {
        let mut fields = serde_json::json!(self);
        for condition in ["when", "forEach", "key", "recheck", "transient", "onFailure", "unsettles"] {
            fields[condition] = Value::Null;
        }
        text_of(&fields)
    }

    /// Changes when what the step does changes. Its wording, limits and repairs take no part, nor do the steps
    /// of a group.
    ///
    /// Unset fields take none either, so a field that a later release adds must be optional and default to `null`:
    /// journals store this digest.
    pub fn digest(&self) -> String {
        let mut value = serde_json::json!(self);
        without_nulls(&mut value);
        let with: Vec<_> = self.includes.iter().map(|include| &include.with).filter(|with| !with.is_empty()).collect();
        if !with.is_empty() {
            value["with"] = serde_json::json!(with);
        }
        let digest = hex::encode(&Sha256::digest(value.to_string())[..8]);
        crate::history::released_digest(&digest).filter(|_| self.shipped).map_or(digest, String::from)
    }
}

fn without_nulls(value: &mut Value) {
    if let Value::Object(entries) = value {
        entries.retain(|_, entry| !entry.is_null());
        entries.values_mut().for_each(without_nulls);
    }
}

/// A part of a phase file as JSON. Unset fields are left out, so the text stays the same when a release adds one.
pub fn text_of(part: &impl Serialize) -> String {
    let mut value = serde_json::json!(part);
    without_nulls(&mut value);
    value.to_string()
}

impl<'a> Action<'a> {
    /// Whether it can change anything outside pawl.
    pub fn writes(self) -> bool {
        match self {
            Self::Capture(_) | Self::Check(_) | Self::Wait(_) | Self::Probe(_) | Self::Extract(_) => false,
            Self::Approve(_) => false,
            Self::Group(steps) => steps.iter().any(|step| step.action().writes()),
            _ => true,
        }
    }

    /// Whether it does more than look: it changes something, or asks a person.
    pub fn acts(self) -> bool {
        match self {
            Self::Approve(_) => true,
            Self::Group(steps) => steps.iter().any(|step| step.action().acts()),
            _ => self.writes(),
        }
    }

    /// The variables that it sets for later steps.
    pub fn variables(self) -> Vec<&'a String> {
        match self {
            Self::Capture(variables) => variables.keys().collect(),
            Self::Extract(extract) => vec![&extract.into],
            Self::Job(job) => job.into.iter().collect(),
            _ => Vec::new(),
        }
    }

    pub(crate) fn target(self) -> Option<&'a Target> {
        match self {
            Self::Edit(Edit { target, .. }) | Self::Delete(Delete { target, .. }) | Self::Probe(Probe { target }) => {
                Some(target)
            }
            Self::Wait(wait) => wait.target.as_ref(),
            _ => None,
        }
    }

    /// Every expression but those of its target, and of a group's steps.
    pub(crate) fn expressions(self) -> Vec<&'a Expr> {
        let (templates, bare): (Vec<Option<&Template>>, Vec<&Expr>) = match self {
            Self::Capture(variables) => (vec![], variables.values().collect()),
            Self::Check(c) => {
                (vec![c.remedy.as_ref(), c.grace.as_ref()], [&c.findings].into_iter().chain(&c.suspects).collect())
            }
            Self::Edit(edit) => (vec![], vec![&edit.jq]),
            Self::Apply(apply) => (vec![Some(&apply.objects)], vec![]),
            Self::Delete(delete) => (vec![], delete.only_if.iter().collect()),
            Self::Wait(w) => {
                (vec![w.stable_for.as_ref()], w.until.values().chain(&w.fail).chain(&w.suspects).collect())
            }
            Self::Probe(_) => (vec![], vec![]),
            Self::Helm(helm) => (vec![], helm.expressions()),
            Self::HelmRollback(r) => (vec![Some(&r.release), Some(&r.namespace), r.binary.as_ref()], vec![]),
            Self::ManagedChart(c) => {
                (vec![Some(&c.namespace), Some(&c.name), c.version.as_ref()], c.jq.iter().collect())
            }
            Self::NodePlan(p) => (vec![Some(&p.namespace), Some(&p.name), p.labels.as_ref(), Some(&p.spec)], vec![]),
            Self::Extract(e) => (vec![Some(&e.repository), Some(&e.image), Some(&e.files)], vec![]),
            Self::Exec(exec) => (vec![], exec.expressions()),
            Self::Drain(d) => (
                vec![
                    Some(&d.node),
                    d.pod_selector.as_ref(),
                    d.grace_period.as_ref(),
                    d.skip_wait_for_delete_timeout.as_ref(),
                ],
                vec![],
            ),
            Self::Job(job) => (vec![Some(&job.namespace), Some(&job.name), Some(&job.spec)], vec![]),
            Self::HostFile(file) => (vec![], file.expressions()),
            Self::OsImage(image) => (vec![], image.expressions()),
            Self::Approve(approve) => (vec![Some(&approve.message)], vec![]),
            Self::Group(_) => (vec![], vec![]),
        };
        [expressions_of(templates), bare].concat()
    }
}
