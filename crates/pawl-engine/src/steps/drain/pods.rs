//! What a drain makes of each pod on its node. The rules are kubectl's.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use pawl_phases::model::Drain;
use serde::Deserialize;
use serde_json::Value;

use crate::cluster::Address;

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

fn controller_of(pod: &Value) -> Option<&Value> {
    entries(&pod["metadata"]["ownerReferences"]).find(|owner| owner["controller"] == true)
}

fn has_finished(pod: &Value) -> bool {
    ["Succeeded", "Failed"].iter().any(|phase| pod["status"]["phase"] == *phase)
}

pub(super) fn is_leaving(pod: &Value) -> bool {
    pod["metadata"]["deletionTimestamp"].is_string()
}

/// The DaemonSet that keeps a pod running. Another API group may have a kind of the same name, which is not meant.
pub(super) fn daemon_set_of(pod: &Value) -> Option<Address> {
    let is_one = |owner: &&Value| owner["kind"] == "DaemonSet" && owner["apiVersion"] == "apps/v1";
    let name = controller_of(pod).filter(is_one).filter(|_| !has_finished(pod))?["name"].as_str()?;
    Some(Address::new("daemonsets.apps", pod["metadata"]["namespace"].as_str(), name))
}

/// What became of [`daemon_set_of`] a pod.
#[derive(Clone, Copy)]
pub(super) enum Owner {
    DaemonSet,
    DeletedDaemonSet,
    Other,
}

pub(super) struct Rules<'a> {
    pub(super) drain: &'a Drain,
    /// For how long after its grace period a pod is waited for.
    pub(super) patience: Option<Duration>,
}

impl Rules<'_> {
    /// Such a pod is passed over, whatever else is true of it.
    pub(super) fn is_overdue(&self, pod: &Value, now: Timestamp) -> bool {
        let due = pod["metadata"]["deletionTimestamp"].as_str().and_then(|time| time.parse::<Timestamp>().ok());
        let late = due.and_then(|due| Duration::try_from(now.duration_since(due)).ok());
        late.zip(self.patience).is_some_and(|(late, patience)| late > patience)
    }

    /// The order of the cases is that of kubectl's filters.
    pub(super) fn treatment(&self, pod: &Value, owner: Owner) -> Treatment {
        let drain = self.drain;
        let has_empty_dir = entries(&pod["spec"]["volumes"]).any(|volume| volume["emptyDir"].is_object());
        match owner {
            Owner::DeletedDaemonSet if !drain.force => {
                Treatment::Refuse("its DaemonSet no longer exists, so nothing would replace it; force allows that")
            }
            Owner::DaemonSet if drain.ignore_daemon_sets => Treatment::Leave,
            Owner::DaemonSet => Treatment::Refuse("it belongs to a DaemonSet; ignoreDaemonSets leaves it there"),
            _ if pod["metadata"]["annotations"][MIRROR].is_string() => Treatment::Leave,
            _ if has_finished(pod) => Treatment::Evict,
            _ if has_empty_dir && !drain.delete_empty_dir_data => {
                Treatment::Refuse("its emptyDir would be lost; deleteEmptyDirData allows that")
            }
            _ if controller_of(pod).is_none() && !drain.force => {
                Treatment::Refuse("no controller would replace it; force allows that")
            }
            _ => Treatment::Evict,
        }
    }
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
        let treatment =
            |pod: &Value, owner, options: &str| Rules { drain: &drain(options), patience: None }.treatment(pod, owner);
        for (pod, owner, option, allowed) in [
            (owned_by("DaemonSet"), Owner::DaemonSet, "ignoreDaemonSets", Treatment::Leave),
            (owned_by("DaemonSet"), Owner::DeletedDaemonSet, "force", Treatment::Evict),
            (with_empty_dir, Owner::Other, "deleteEmptyDirData", Treatment::Evict),
            (json!({}), Owner::Other, "force", Treatment::Evict),
        ] {
            assert!(matches!(treatment(&pod, owner, ""), Treatment::Refuse(why) if why.contains(option)), "{option}");
            assert_eq!(treatment(&pod, owner, &format!("{option}: true")), allowed);
            let finished = laid_over(&pod, &json!({"status": {"phase": "Succeeded"}}));
            assert_eq!(treatment(&finished, Owner::Other, ""), Treatment::Evict);
        }
        let mirror = json!({"metadata": {"annotations": {MIRROR: "a"}}});
        assert_eq!(treatment(&mirror, Owner::Other, "force: true"), Treatment::Leave);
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
