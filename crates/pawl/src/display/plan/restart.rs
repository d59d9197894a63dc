//! Whether a planned change replaces a workload's pods.

const WORKLOADS: [&str; 3] = ["deployments", "statefulsets", "daemonsets"];
const TEMPLATE: [&str; 2] = ["spec:", "template:"];
/// The indentation of the fields of `spec.template.spec` and `spec.template.metadata`.
const TEMPLATE_FIELDS: usize = 6;

/// Whether a unified diff of `object`, as YAML, touches its pod template.
///
/// A hunk shows only a few lines around a change. So a change counts if it lies as deep as the template's fields do,
/// unless the hunk shows that it lies under something else.
pub(super) fn changes_pod_template(object: &str, diff: &str) -> bool {
    let resource = object.split(['.', ' ']).next().unwrap_or_default();
    if !WORKLOADS.contains(&resource) {
        return false;
    }
    // The keys at the first two levels, as far as this hunk has shown them.
    let mut parents = [None; 2];
    for line in diff.lines() {
        let Some(text) = line.strip_prefix([' ', '+', '-']) else {
            parents = [None; 2];
            continue;
        };
        let content = text.trim_start();
        let indent = text.len() - content.len();
        match indent {
            0 => parents = [Some(content), None],
            2 => parents[1] = Some(content),
            _ => {}
        }
        let is_elsewhere = parents.iter().zip(TEMPLATE).any(|(parent, key)| parent.is_some_and(|shown| shown != key));
        let is_deep_enough = indent >= TEMPLATE_FIELDS || (indent > 2 && parents[1].is_some());
        if !line.starts_with(' ') && is_deep_enough && !is_elsewhere {
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_change_to_a_workloads_template_is_a_restart() {
        let image = "@@ -9 +9 @@\n       containers:\n-      - image: a\n+      - image: b\n";
        let replicas = "@@ -5 +5 @@\n spec:\n-  replicas: 1\n+  replicas: 2\n   template:\n";
        let surge = "@@ -5 +5 @@\n   strategy:\n     rollingUpdate:\n-      maxSurge: 1\n+      maxSurge: 2\n";
        let label = "@@ -5 +5 @@\n     a: b\n-    chart: a-1\n+    chart: a-2\n";
        let restarts = |diff: &str| changes_pod_template("deployments.apps shop/web", diff);
        assert!(restarts(image) && restarts(&format!("{surge}{image}")));
        assert!(!restarts(replicas) && !restarts(surge) && !restarts(label));
        assert!(!changes_pod_template("cronjobs.batch shop/nightly", image));
    }
}
