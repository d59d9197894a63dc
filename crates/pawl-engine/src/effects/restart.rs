//! Whether a change replaces a workload's pods.

use serde_json::Value;

use crate::cluster::Address;

const WORKLOADS: [&str; 3] = ["deployments.apps", "statefulsets.apps", "daemonsets.apps"];

/// `None` is an absent object.
pub(super) fn restarts_pods(target: &Address, before: Option<&Value>, after: Option<&Value>) -> bool {
    let template_differs = |(before, after): (&Value, &Value)| before["spec"]["template"] != after["spec"]["template"];
    WORKLOADS.contains(&target.resource.as_str()) && before.zip(after).is_some_and(template_differs)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_change_to_the_template_of_a_workload_is_a_restart() {
        let object = |replicas, image| json!({"spec": {"replicas": replicas, "template": {"image": image}}});
        let restarts = |resource, after: Option<Value>| {
            restarts_pods(&Address::new(resource, Some("shop"), "web"), Some(&object(1, "a")), after.as_ref())
        };
        assert!(restarts("deployments.apps", Some(object(1, "b"))));
        assert!(!restarts("deployments.apps", Some(object(2, "a"))) && !restarts("deployments.apps", None));
        assert!(!restarts("deployments.example.com", Some(object(1, "b"))));
    }
}
