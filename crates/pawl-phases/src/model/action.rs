//! What a step can do.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Clauses, Expr, Target, Template, expressions_of};

/// Looks for trouble.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {
    /// Gives one output for each finding: a text, or `{message}` with its own `severity`, `remedy`, `grace` or
    /// `suspects`. With an `object`, an operator can accept that one finding.
    pub findings: Expr,
    /// That of a finding which gives none of its own.
    #[serde(default)]
    pub severity: Severity,
    /// What the operator can do about a finding.
    pub remedy: Option<Template>,
    /// How long a blocking finding may take to clear by itself. Without it, a finding blocks at once.
    pub grace: Option<Template>,
    /// Gives the sources to look into for a cause, as `{resource, namespace, name}`, when there is a finding.
    pub suspects: Option<Expr>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Severity {
    /// Is only shown.
    Note,
    /// Is listed again at the end of the run.
    Warn,
    /// Stops the run, unless the check is overridden.
    #[default]
    Block,
}

/// Changes one object.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Edit {
    /// The object.
    pub target: Target,
    /// Takes the object, and gives it as it should be.
    pub jq: Expr,
    /// Writes through the status subresource.
    #[serde(default)]
    pub status: bool,
    /// What to do if the object does not exist.
    #[serde(default)]
    pub if_absent: IfAbsent,
    #[serde(default)]
    pub if_rewritten: IfRewritten,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum IfAbsent {
    /// Fails the step.
    #[default]
    Fail,
    /// Changes nothing, and goes on.
    Skip,
    /// Runs `jq` on an object that has only its kind and name, and creates the result.
    Create,
}

/// What to do when a write's fate is unknown and its fields hold neither the old nor the new values.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum IfRewritten {
    /// Leaves the decision to an operator.
    #[default]
    Stop,
    /// Computes the change afresh. Only for an edit that changes nothing when it is run on its own result.
    Replan,
}

/// Creates objects, or lays them over the live ones.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Apply {
    /// One manifest, or a list of them.
    pub objects: Template,
    /// What to do with an object that exists already.
    #[serde(default)]
    pub if_present: IfPresent,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum IfPresent {
    /// Lays the manifest over it. Maps merge, and lists are replaced whole.
    #[default]
    Merge,
    /// Leaves it as it is.
    Keep,
}

/// Deletes one object, if it exists, and waits until it has gone.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Delete {
    /// The object.
    pub target: Target,
    /// Takes the object, and tells whether to delete it.
    #[serde(rename = "if")]
    pub only_if: Option<Expr>,
}

/// Waits until every clause holds.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Wait {
    /// The input of the clauses. It must exist; of a list of objects, each must pass, and there must be one.
    pub target: Option<Target>,
    /// Clauses by name. Each passes only by giving `true`; a text or a list of texts says why it does not.
    pub until: Clauses,
    /// Gives a text for each thing that makes further waiting pointless. Any output fails the step.
    pub fail: Option<Expr>,
    /// How long the clauses must hold without a break.
    pub stable_for: Option<Template>,
    /// Gives the sources to look into, as `{resource, namespace, name}`, while a clause does not hold.
    pub suspects: Option<Expr>,
}

/// Waits until the admission webhooks of one object answer. It sends an empty patch as a dry run, and stores nothing.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Probe {
    /// The object.
    pub target: Target,
}

/// A chart.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Chart {
    /// A file, or any reference that Helm accepts.
    pub reference: Template,
    /// Helm's `--version`, for a chart in a repository.
    pub version: Option<Template>,
    /// The Helm program. Without it, and always in `plan` and `check`, `helm` is taken from `PATH`.
    pub binary: Option<Template>,
}

/// Upgrades a Helm release, or installs it.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Helm {
    /// The release's name.
    pub release: Template,
    /// The release's namespace.
    pub namespace: Template,
    pub chart: Chart,
    /// Takes the values of the last deployed revision, and gives the new ones. Without it, they are kept.
    pub values: Option<Expr>,
    /// What to do if the upgrade would delete a claim, a volume, a namespace or a CRD, also by way of its owner. The
    /// default is to refuse.
    // Like a limit, it only decides whether the step stops, so it takes no part in the step's digest.
    #[serde(skip_serializing)]
    pub if_data_lost: Option<IfDataLost>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum IfDataLost {
    /// Goes on, and lists the loss at the end.
    Warn,
    /// Fails the step before Helm is started, unless an operator has accepted each loss.
    #[default]
    Refuse,
}

/// Unlocks a Helm release whose newest revision is pending: rolls back to the last deployed revision or, if there
/// is none, marks the pending one failed.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct HelmRollback {
    /// The release's name.
    pub release: Template,
    /// The release's namespace.
    pub namespace: Template,
    /// The Helm program. Without it, `helm` is taken from `PATH`.
    pub binary: Option<Template>,
    /// What to do if the rollback would lose data. The default is to refuse.
    #[serde(skip_serializing)]
    pub if_data_lost: Option<IfDataLost>,
}

/// Sets a ManagedChart's version and unpauses it in one write, then waits until Fleet has deployed exactly that.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ManagedChart {
    /// The ManagedChart's namespace.
    pub namespace: Template,
    /// The ManagedChart's name, of at most 48 characters.
    pub name: Template,
    /// Without it, the version stays.
    pub version: Option<Template>,
    /// Further changes to the ManagedChart, made in the same write.
    pub jq: Option<Expr>,
    /// What to do if the ManagedChart does not exist.
    #[serde(default)]
    pub if_absent: IfAbsent,
}

/// Creates a Plan of system-upgrade-controller, waits until it has run on every node that it selects, and deletes it.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NodePlan {
    /// The Plan's namespace.
    pub namespace: Template,
    /// At most 63 characters, since it becomes a label's key.
    pub name: Template,
    /// The Plan's labels.
    pub labels: Option<Template>,
    /// The Plan's `spec`.
    pub spec: Template,
}

/// Takes files out of an image in a bundle. A resumed run does so again when a step needs them.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Extract {
    /// The unpacked ISO, as a URL or a folder.
    pub repository: Template,
    /// The image that holds the files.
    pub image: Template,
    /// A list of paths in the image.
    pub files: Template,
    /// The variable that holds the path of the folder with the files.
    pub into: String,
}

/// Runs a program, with no shell.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Exec {
    /// The program and its arguments, as a list.
    pub command: Template,
    /// Whether it may run again after an interruption. If not, an interruption stops the run for an operator.
    pub rerun_is_safe: bool,
    /// Variables to add to its environment.
    pub env: Option<IndexMap<String, Template>>,
    /// Its working folder. The default is the pipeline's.
    pub directory: Option<Template>,
    /// True if the program's work is done. It is then not started, and an interrupted run of it counts as done.
    pub done_when: Option<Expr>,
}

/// Holds the run until an operator gives `pawl approve`.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Approve {
    /// What the operator is asked to approve.
    pub message: Template,
}

impl Chart {
    pub(super) fn expressions(&self) -> Vec<&Expr> {
        expressions_of([Some(&self.reference), self.version.as_ref(), self.binary.as_ref()])
    }
}

impl Exec {
    pub(super) fn expressions(&self) -> Vec<&Expr> {
        let env = self.env.iter().flat_map(IndexMap::values).map(Some);
        let of_templates = expressions_of([Some(&self.command), self.directory.as_ref()].into_iter().chain(env));
        of_templates.into_iter().chain(&self.done_when).collect()
    }
}

impl Helm {
    pub(super) fn expressions(&self) -> Vec<&Expr> {
        let own = expressions_of([Some(&self.release), Some(&self.namespace)]);
        own.into_iter().chain(self.chart.expressions()).chain(&self.values).collect()
    }
}
