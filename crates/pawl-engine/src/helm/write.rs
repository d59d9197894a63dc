//! The request with which Helm writes one object. Nothing here does I/O.

use serde_json::{Map, Value, json};

use crate::cluster::{Address, ApiError, FIELD_MANAGER, laid_over, merge_patch, same, split};
use crate::secret::SERVER_METADATA;

/// Under this name Helm writes objects.
pub(super) const HELM_MANAGER: &str = "helm";
const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
/// The groups `NAME.k8s.io` whose types are compiled into Helm. So are those whose name has no dot.
const BUILT_IN: [&str; 11] = [
    "admissionregistration",
    "apiextensions",
    "certificates",
    "coordination",
    "discovery",
    "flowcontrol.apiserver",
    "networking",
    "node",
    "rbac.authorization",
    "scheduling",
    "storage",
];

/// The object with the marks by which Helm knows that it belongs to the release.
pub(super) fn marked(object: &Value, release: &Address) -> Value {
    let marks = json!({"metadata": {
        "labels": {MANAGED_BY: "Helm"},
        "annotations": {"meta.helm.sh/release-name": release.name, "meta.helm.sh/release-namespace": release.namespace},
    }});
    let mut object = laid_over(object, &marks);
    // The server drops it from a kind that has no namespaces, and Helm fills it in for the others.
    object["metadata"].as_object_mut().and_then(|metadata| metadata.remove("namespace"));
    object
}

/// Whether Helm would adopt the object, rather than fail for it.
pub(super) fn belongs_to(object: &Value, release: &Address) -> bool {
    covers(&object["metadata"], &marked(&json!({}), release)["metadata"])
}

/// Without server-side apply, Helm patches what differs between the manifests. It also repairs what has drifted from
/// the manifest, but only in the kinds that are built in.
pub(super) fn client_patch(target: &Address, old: &Value, new: &Value, live: &Value) -> Value {
    let group = split(&target.resource).1;
    let is_built_in = group.strip_suffix(".k8s.io").map_or(!group.contains('.'), |name| BUILT_IN.contains(&name));
    if is_built_in { three_way_patch(old, new, live) } else { merge_patch(old, new) }
}

/// The merge patch that takes out of `live` what `new` has dropped, and gives it what it lacks of `new`.
pub(super) fn three_way_patch(old: &Value, new: &Value, live: &Value) -> Value {
    let entries = |value: &Value| value.as_object().cloned().unwrap_or_default();
    let is_dropped = |key: &String| new.get(key).is_none() && live.get(key).is_some();
    let mut patch: Map<_, _> =
        entries(old).into_iter().filter(|it| is_dropped(&it.0)).map(|it| (it.0, Value::Null)).collect();
    for (key, wanted) in entries(new) {
        if wanted.is_object() && live[&key].is_object() {
            let inner = three_way_patch(&old[&key], &wanted, &live[&key]);
            patch.extend((inner != json!({})).then_some((key, inner)));
        } else if !covers(&live[&key], &wanted) || (old[&key].is_array() && !covers(&wanted, &old[&key])) {
            patch.insert(key, wanted);
        }
    }
    patch.into()
}

/// Whether `live` has all that `wanted` has. The server adds defaults, and others add to lists that are merged.
fn covers(live: &Value, wanted: &Value) -> bool {
    match (live, wanted) {
        (_, Value::Object(wanted)) => wanted.iter().all(|(key, value)| covers(&live[key], value)),
        (Value::Array(live), Value::Array(wanted)) if wanted.first().is_some_and(Value::is_object) => {
            wanted.iter().all(|item| live.iter().any(|it| covers(it, item)))
        }
        (Value::Null, Value::Array(wanted)) => wanted.is_empty(),
        _ => same(live, wanted),
    }
}

/// `body`, but with the server's own value wherever a plan has pretended another. By the time of the run those fields
/// are pawl's, so whoever owns them now is no obstacle.
pub(super) fn around_pretence(body: &Value, live: &Value, seen: &Value) -> Value {
    let by_name = |list: &Value, item: &Value| {
        list.as_array()?.iter().find(|it| item["name"].is_string() && it["name"] == item["name"]).cloned()
    };
    match body {
        _ if live == seen || live.is_null() => body.clone(),
        Value::Object(entries) => {
            entries.iter().map(|(key, value)| (key.clone(), around_pretence(value, &live[key], &seen[key]))).collect()
        }
        Value::Array(items) if items.iter().all(|item| item["name"].is_string()) => {
            let around = |item: &Value| {
                around_pretence(
                    item,
                    &by_name(live, item).unwrap_or_default(),
                    &by_name(seen, item).unwrap_or_default(),
                )
            };
            items.iter().map(around).collect()
        }
        _ => live.clone(),
    }
}

/// The object without what the server keeps by itself.
pub(super) fn substance(object: &Value) -> Value {
    let mut object = object.clone();
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.retain(|key, _| !SERVER_METADATA.contains(&key.as_str()));
    }
    object.as_object_mut().and_then(|object| object.remove("status"));
    object
}

/// The field managers with which an apply conflicts.
pub(super) fn rivals(error: &ApiError) -> Vec<String> {
    let text = error.to_string().replace("conflicts with \"", "conflict with \"");
    let names = text.split("conflict with \"").skip(1).filter_map(|rest| rest.split('"').next());
    names.filter(|_| error.is(409)).map(Into::into).collect()
}

/// The object with pawl's claim to its fields given up. Their values stay, and an apply may then change them.
pub(crate) fn without_own_claims(object: &Value) -> Value {
    let mut object = object.clone();
    let Some(entries) = object.pointer_mut("/metadata/managedFields").and_then(Value::as_array_mut) else {
        return object;
    };
    if entries.iter().any(|entry| entry["manager"] != FIELD_MANAGER) {
        entries.retain(|entry| entry["manager"] != FIELD_MANAGER);
    } else {
        // With no entry at all, the server would take every field for a stranger's. This label never conflicts.
        entries.truncate(1);
        let label = json!({"f:metadata": {"f:labels": {format!("f:{MANAGED_BY}"): {}}}});
        entries.iter_mut().for_each(|entry| entry["fieldsV1"] = label.clone());
    }
    object
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_three_way_patch_repairs_drift_removes_what_was_dropped_and_leaves_what_others_added() {
        let old = json!({"same": 1, "drifted": 1, "dropped": 1, "merged": [{"name": "a"}], "shorter": [{"name": "a"}, {"name": "b"}]});
        let new = json!({"same": 1, "drifted": 1, "merged": [{"name": "a"}], "shorter": [{"name": "a"}]});
        let live =
            laid_over(&old, &json!({"drifted": 2, "added": 1, "merged": [{"name": "a", "port": 1}, {"name": "z"}]}));
        assert_eq!(
            three_way_patch(&old, &new, &live),
            json!({"dropped": null, "drifted": 1, "shorter": [{"name": "a"}]})
        );
    }

    #[test]
    fn only_the_fields_that_a_plan_has_pretended_keep_the_server_s_value() {
        let pod = |image, replicas| json!({"replicas": replicas, "containers": [{"name": "a", "image": image}]});
        assert_eq!(around_pretence(&pod("new", 3), &pod("hotfix", 5), &pod("edited", 5)), pod("hotfix", 3));
    }

    #[test]
    fn every_manager_of_a_conflict_is_found() {
        let text =
            "Apply failed with 3 conflicts: conflicts with \"pawl\" using v1:\n- .a\n- .b\nconflict with \"tuner\": .c";
        assert_eq!(rivals(&ApiError::answered(409, text.as_bytes(), Duration::ZERO)), ["pawl", "tuner"]);
    }
}
