//! The two kinds of file: `pipeline.yaml`, and a phase.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::step::step_list;
use super::{Clauses, Expr, Input, Name, Reads, Step, Template};

/// The file `pipeline.yaml`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Definition {
    /// Lower-case letters, digits and dashes. It becomes part of the journal's name.
    pub name: Name,
    /// What the pipeline does, as the operator will read it.
    pub about: Option<String>,
    /// What the operator can supply, by name.
    #[serde(default)]
    pub inputs: IndexMap<String, Input>,
    /// The input that says where the host's root is mounted, for the sources and steps that use a host.
    pub host: Option<Name>,
    /// Files of jq functions, beside this one or `builtin:PATH`.
    #[serde(default)]
    pub libraries: Vec<Name>,
    /// Things that every step may use as `$NAME`. Each is read afresh by a step that uses it.
    #[serde(default)]
    pub read: Reads,
    pub journal: JournalRule,
    /// What must stay true for a run to go on. It is tested at every start and before every write.
    #[serde(default)]
    pub guard: Clauses,
    /// Gives a list of ids of checks to override, as `--skip-check` does.
    pub skip_checks: Option<Expr>,
    /// Dotted paths in Helm values that are not secret, with `*` for any one key. All other values are masked.
    #[serde(default)]
    pub public_values: Vec<String>,
    /// What the pipeline needs to be allowed. `pawl job` grants it, and what it can tell from the steps.
    #[serde(default)]
    pub permissions: Vec<Permission>,
    /// For the summary: a map from a component's name to `{before, after}`.
    pub versions: Option<Template>,
    /// Gives texts to add to the message of any step that fails, such as the way back.
    pub advice: Option<Expr>,
    /// The phase files in their order, beside this one or `builtin:PATH`.
    pub phases: Vec<Name>,
}

/// Where a run's journal is kept, and what makes two starts the same run.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct JournalRule {
    /// Where the journal's ConfigMap and Secret are kept. It must exist.
    pub namespace: String,
    /// What the run is about, as an operator would name it: an object's name, a target version.
    pub subject: Template,
    /// Tells apart runs about the same subject, such as by a UID. `null` means that the subject does not exist.
    pub instance: Option<Expr>,
    /// A finished run counts as done only while this is true; otherwise a new run starts.
    pub done_while: Option<Expr>,
}

/// One RBAC rule.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Permission {
    /// Each is `PLURAL`, `PLURAL.GROUP` or `PLURAL.GROUP/SUBRESOURCE`; `*.*` is everything.
    pub resources: Vec<String>,
    /// Such as `get` and `patch`; `*` is all of them.
    pub verbs: Vec<String>,
    /// Without it, the rule holds in the whole cluster.
    pub namespace: Option<String>,
    /// Printed beside the rule.
    pub why: Option<String>,
}

/// A phase file, or a file for `include`, which has neither `phase` nor `preflight`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Phase {
    /// The phase's name. A file that `phases` lists without one continues the phase before it.
    #[serde(default)]
    pub phase: Name,
    /// What the phase is for, as the operator will read it.
    pub about: Option<String>,
    /// A preflight phase changes nothing and comes first. Its checks all run, and `pawl check` runs only such phases.
    #[serde(default)]
    pub preflight: bool,
    /// Things that the steps of this and later phases may use as `$NAME`.
    #[serde(default)]
    pub read: Reads,
    /// They run in this order.
    #[serde(default, deserialize_with = "step_list")]
    pub steps: Vec<Step>,
    /// Steps that run only when a wait's `repair` names them.
    #[serde(default, deserialize_with = "step_list")]
    pub repairs: Vec<Step>,
}

/// The JSON Schema of both kinds of file.
pub fn schema() -> String {
    /// A pipeline.yaml or a phase file of pawl.
    #[derive(JsonSchema)]
    #[serde(untagged)]
    #[expect(dead_code, reason = "only its schema is used")]
    enum PawlFile {
        Pipeline(Box<Definition>),
        Phase(Box<Phase>),
    }
    format!("{:#}\n", schemars::schema_for!(PawlFile).as_value())
}
