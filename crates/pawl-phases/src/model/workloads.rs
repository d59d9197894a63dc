//! The steps that act on pods: `drain` and `job`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Template;

/// Cordons a node and evicts its pods, as `kubectl drain` does. The node stays cordoned.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Drain {
    /// The node's name.
    pub node: Template,
    /// Leaves the pods of DaemonSets where they are. Without it, such a pod fails the step.
    #[serde(default)]
    pub ignore_daemon_sets: bool,
    /// Evicts pods that have an `emptyDir`, whose content is lost. Without it, such a pod fails the step.
    #[serde(default)]
    pub delete_empty_dir_data: bool,
    /// Evicts pods that no controller will replace. Without it, such a pod fails the step.
    #[serde(default)]
    pub force: bool,
    /// A label selector. Only the pods that match are evicted.
    pub pod_selector: Option<Template>,
    /// How long each pod gets to end. Without it, each has its own `terminationGracePeriodSeconds`.
    pub grace_period: Option<Template>,
    /// Deletes the pods instead of evicting them, and so goes against their disruption budgets.
    #[serde(default)]
    pub disable_eviction: bool,
    /// Stops waiting for a pod that is still there this long after its grace period, as on a node that is down.
    pub skip_wait_for_delete_timeout: Option<Template>,
}

/// Runs a Kubernetes Job once, and follows its log. After a failure it runs again only on `pawl retry`.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Job {
    /// The Job's namespace.
    pub namespace: Template,
    /// At most 57 characters. Each attempt adds a suffix of its own.
    pub name: Template,
    /// The Job's `spec`. It may not have `ttlSecondsAfterFinished`, which would delete the evidence that it has run.
    pub spec: Template,
    /// A variable for the result, `{name, message}`: the Job's name, and what its container wrote to its termination log.
    pub into: Option<String>,
}
