//! A Job's ServiceAccount, with what its pipeline declares, what its steps need, and what keeping a journal takes.

use std::collections::BTreeMap;

use pawl_phases::model::Permission;
use serde_json::{Value, json};

use super::names::{Names, object};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

pub(super) fn manifests<'p>(
    permissions: impl Iterator<Item = &'p Permission>,
    Names { namespace: home, account }: &Names,
) -> Vec<Value> {
    let journal = vec![
        json!({"apiGroups": [""], "resources": ["configmaps", "secrets"], "verbs": ["get", "list", "watch", "create", "update", "patch", "delete"]}),
        json!({"apiGroups": [""], "resources": ["events"], "verbs": ["create"]}),
    ];
    let mut roles = BTreeMap::from([(Some(home.as_str()), journal)]);
    for permission in permissions {
        roles.entry(permission.namespace.as_deref()).or_default().extend(rules(permission));
    }
    let mut objects = vec![object("v1", "ServiceAccount", Some(home), account, json!({}))];
    for (namespace, rules) in roles {
        let kind = if namespace.is_some() { "Role" } else { "ClusterRole" };
        let binding = json!({
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": account},
            "subjects": [{"kind": "ServiceAccount", "namespace": home, "name": account}],
        });
        objects.push(object(RBAC, kind, namespace, account, json!({"rules": rules})));
        objects.push(object(RBAC, &format!("{kind}Binding"), namespace, account, binding));
    }
    objects
}

/// For whoever reviews the roles.
pub(super) fn describe_addition(Permission { resources, verbs, namespace, .. }: &Permission) -> String {
    let place = namespace.as_deref().unwrap_or("the whole cluster");
    format!("The steps need {} on {} in {place}.", verbs.join(", "), resources.join(", "))
}

/// One rule for each API group.
fn rules(permission: &Permission) -> Vec<Value> {
    let mut groups = BTreeMap::<&str, Vec<String>>::new();
    for name in &permission.resources {
        let (resource, subresource) = name.split_at(name.find('/').unwrap_or(name.len()));
        let (plural, group) = resource.split_once('.').unwrap_or((resource, ""));
        groups.entry(group).or_default().push(format!("{plural}{subresource}"));
    }
    groups
        .iter()
        .map(|(group, resources)| json!({"apiGroups": [group], "resources": resources, "verbs": permission.verbs}))
        .collect()
}
