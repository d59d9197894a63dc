//! The steps that act on pods: `drain` and `job`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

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
    /// Passes over a pod that is still there this long after its grace period, as on a node that is down.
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
    /// The Job's `spec`. `backoffLimit` is 0 and `restartPolicy` is `Never` unless it says otherwise, so its pod runs once.
    /// It may not have `ttlSecondsAfterFinished`, which would delete the evidence that it has run.
    pub spec: Template,
    /// A variable for the result, `{name, message}`: the Job's name, and what its container wrote to its termination log.
    pub into: Option<String>,
}

impl Job {
    /// Whether a `spec` says how often a pod may fail.
    pub fn sets_retries(spec: &Value) -> bool {
        ["backoffLimit", "backoffLimitPerIndex"].iter().any(|field| !spec[field].is_null())
    }

    /// What keeps a `spec` from running once, and being known to have.
    pub fn fault_in(spec: &Value) -> Option<&'static str> {
        if !spec["ttlSecondsAfterFinished"].is_null() {
            return Some(
                "a Job may not have ttlSecondsAfterFinished: it could be gone before a resume sees how it ended",
            );
        }
        let restarts = spec["template"]["spec"]["restartPolicy"] == "OnFailure";
        (restarts && !Self::sets_retries(spec)).then_some(
            "with `restartPolicy: OnFailure` a container that fails runs again: use `Never`, or say how often with `backoffLimit`",
        )
    }
}
