//! What a drain makes of each pod on its node. The rules are kubectl's.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use pawl_phases::model::Drain;
use serde::Deserialize;
use serde_json::Value;

/// The kubelet runs such a pod from a file, and the object only shows it.
const MIRROR: &str = "kubernetes.io/config.mirror";

#[derive(Debug, PartialEq)]
pub(super) enum Treatment {
    Evict,
    Leave,
    /// With the reason.
    Refuse(&'static str),
}

fn entries(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub(super) fn treatment(pod: &Value, drain: &Drain) -> Treatment {
    let controller = entries(&pod["metadata"]["ownerReferences"]).find(|owner| owner["controller"] == true);
    let has_empty_dir = entries(&pod["spec"]["volumes"]).any(|volume| volume["emptyDir"].is_object());
    match controller {
        _ if pod["metadata"]["annotations"][MIRROR].is_string() => Treatment::Leave,
        _ if ["Succeeded", "Failed"].iter().any(|phase| pod["status"]["phase"] == *phase) => Treatment::Evict,
        Some(owner) if owner["kind"] == "DaemonSet" && drain.ignore_daemon_sets => Treatment::Leave,
        Some(owner) if owner["kind"] == "DaemonSet" => {
            Treatment::Refuse("it belongs to a DaemonSet; ignoreDaemonSets leaves it there")
        }
        _ if has_empty_dir && !drain.delete_empty_dir_data => {
            Treatment::Refuse("its emptyDir would be lost; deleteEmptyDirData allows that")
        }
        None if !drain.force => Treatment::Refuse("no controller would replace it; force allows that"),
        _ => Treatment::Evict,
    }
}

pub(super) fn is_leaving(pod: &Value) -> bool {
    pod["metadata"]["deletionTimestamp"].is_string()
}

/// Whether it should have been gone for longer than `patience`.
pub(super) fn is_overdue(pod: &Value, patience: Duration) -> bool {
    let due = pod["metadata"]["deletionTimestamp"].as_str().and_then(|time| time.parse::<Timestamp>().ok());
    due.is_some_and(|due| Duration::try_from(Timestamp::now().duration_since(due)).is_ok_and(|late| late > patience))
}

pub(super) fn selector_of(budget: &Value) -> Option<Selector> {
    LabelSelector::deserialize(&budget["spec"]["selector"]).ok()?.try_into().ok()
}

/// A budget with no selector covers nothing, and one with an empty selector covers its whole namespace.
pub(super) fn is_covered_by(pod: &Value, budget: &Value) -> bool {
    let labels = BTreeMap::<String, String>::deserialize(&pod["metadata"]["labels"]).unwrap_or_default();
    selector_of(budget).is_some_and(|selector| selector.matches(&labels))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::laid_over;

    #[test]
    fn a_pod_that_would_lose_something_is_evicted_only_with_its_option() {
        let owned_by = |kind: &str| json!({"metadata": {"ownerReferences": [{"kind": kind, "controller": true}]}});
        let with_empty_dir = laid_over(&owned_by("ReplicaSet"), &json!({"spec": {"volumes": [{"emptyDir": {}}]}}));
        let drain = |options: &str| pawl_phases::yaml::parse::<Drain>(&format!("{{node: a, {options}}}")).unwrap();
        for (pod, option, allowed) in [
            (owned_by("DaemonSet"), "ignoreDaemonSets", Treatment::Leave),
            (with_empty_dir, "deleteEmptyDirData", Treatment::Evict),
            (json!({}), "force", Treatment::Evict),
        ] {
            assert!(matches!(treatment(&pod, &drain("")), Treatment::Refuse(why) if why.contains(option)), "{option}");
            assert_eq!(treatment(&pod, &drain(&format!("{option}: true"))), allowed);
            let finished = laid_over(&pod, &json!({"status": {"phase": "Succeeded"}}));
            assert_eq!(treatment(&finished, &drain("")), Treatment::Evict);
        }
        assert_eq!(
            treatment(&json!({"metadata": {"annotations": {MIRROR: "a"}}}), &drain("force: true")),
            Treatment::Leave
        );
    }

    #[test]
    fn an_empty_selector_covers_every_pod_and_a_missing_one_none() {
        let pod = json!({"metadata": {"labels": {"app": "shop"}}});
        let covers = |selector: Value| is_covered_by(&pod, &json!({"spec": {"selector": selector}}));
        let selectors =
            [json!({}), json!({"matchLabels": {"app": "shop"}}), json!({"matchLabels": {"app": "db"}}), json!(null)];
        assert_eq!(selectors.map(covers), [true, true, false, false]);
    }
}
