use super::*;

/// A Deployment, as the API gives it, that has rolled out.
fn deployment(key: &str, image: &str, replicas: u32) -> Value {
    let (namespace, name) = key.split_once('/').unwrap();
    json!({
        "kind": "Deployment",
        "metadata": {"namespace": namespace, "name": name, "generation": 1},
        "spec": {"replicas": replicas, "template": {"spec": {"containers": [{"image": image}]}}},
        "status": {
            "observedGeneration": 1, "replicas": replicas, "updatedReplicas": replicas, "availableReplicas": replicas,
        },
    })
}

fn with(mut object: Value, section: &str, field: &str, value: Value) -> Value {
    object[section][field] = value;
    object
}

fn down(workload: Value) -> Value {
    with(workload, "status", "availableReplicas", json!(0))
}

fn of_release(workload: Value) -> Value {
    with(workload, "metadata", "annotations", json!({"meta.helm.sh/release-name": "dns"}))
}

/// Why `controllers-available` would wait.
fn troubles(before: &[Value], after: &[Value]) -> Vec<String> {
    thread_local!(static RANCHER: Pipeline = sound(Pipeline::load("rancher")));
    RANCHER.with(|pipeline| {
        let outline = |workload: &Value| {
            let source = pipeline.source(&format!("all{}s", workload["kind"].as_str().unwrap())).unwrap();
            outputs(source.keep.as_ref().unwrap(), workload, &Value::Null)
        };
        let [before, after] = [before, after].map(|all| all.iter().flat_map(outline).collect::<Vec<_>>());
        let step = pipeline.step("controllers-available").unwrap();
        let ailing = computed(&step.read["ailing"], &json!({"controllersBefore": before, "controllers": after}));
        let Action::Wait(wait) = step.action() else { panic!("a wait") };
        let verdict = outputs(&wait.until["available"], &Value::Null, &json!({"ailing": ailing})).remove(0);
        verdict.as_array().into_iter().flatten().map(|reason| reason["message"].as_str().unwrap().into()).collect()
    })
}

#[test]
fn a_workload_that_was_available_must_still_be() {
    let dns = || deployment("net/dns", "dns:1", 2);
    let short = with(dns(), "status", "conditions", json!([{"type": "Available", "status": "False"}]));
    assert_lines(&troubles(&[dns()], &[dns()]), &[]);
    assert_lines(
        &troubles(&[dns()], &[down(dns())]),
        &["Deployment net/dns was available before the upgrade, but 0 of 2"],
    );
    assert_lines(&troubles(&[dns()], &[short]), &["net/dns"]);
    assert_lines(&troubles(&[dns()], &[deployment("net/dns", "dns:1", 0)]), &["scaled to no pods"]);
    assert_lines(&troubles(&[down(dns())], &[down(dns())]), &[]);
}

#[test]
fn a_daemon_set_counts_its_pods_in_other_fields() {
    let set = |available: u32| {
        let status = json!({"observedGeneration": 1, "desiredNumberScheduled": 3, "numberAvailable": available});
        json!({"kind": "DaemonSet", "metadata": {"namespace": "net", "name": "cni"}, "spec": {}, "status": status})
    };
    assert_lines(&troubles(&[set(3)], &[set(2)]), &[]);
    assert_lines(&troubles(&[set(3)], &[set(0)]), &["DaemonSet net/cni"]);
}

#[test]
fn a_new_template_must_roll_out_unless_the_workload_does_not_roll_by_itself() {
    let old = [deployment("net/dns", "dns:1", 2)];
    let stuck = || with(deployment("net/dns", "dns:2", 2), "status", "updatedReplicas", json!(1));
    assert_lines(&troubles(&old, &[stuck()]), &["1 of 2 pods are updated"]);
    assert_lines(&troubles(&old, &[with(stuck(), "spec", "paused", json!(true))]), &[]);
}

#[test]
fn a_workload_that_is_gone_needs_an_available_successor() {
    let old = [deployment("net/dns", "registry.example.com/dns:1", 2)];
    for successor in [("edge/dns", "other:1"), ("edge/resolver", "mirror:5000/dns:2"), ("net/resolver", "other:1")] {
        let new = || deployment(successor.0, successor.1, 1);
        assert_lines(&troubles(&old, &[new()]), &[]);
        assert_lines(&troubles(&old, &[down(new())]), &[&format!("{} came with the upgrade", successor.0)]);
    }
    assert_lines(
        &troubles(&old, &[deployment("shop/web", "web:1", 1)]),
        &["net/dns was available before the upgrade, and is gone"],
    );
}

#[test]
fn its_owner_or_a_chart_that_stays_may_retire_a_workload() {
    let (dns, cache) = (|| deployment("net/dns", "dns:1", 2), || of_release(deployment("net/cache", "cache:1", 1)));
    assert_lines(&troubles(&[with(dns(), "metadata", "ownerReferences", json!([{}]))], &[]), &[]);
    assert_lines(&troubles(&[of_release(dns()), cache()], &[cache()]), &[]);
    assert_lines(&troubles(&[of_release(dns())], &[]), &["is gone"]);
}

#[test]
fn a_new_workload_counts_only_in_the_platforms_namespaces() {
    let new = ["cattle-turtles-system/turtles", "shop/web"].map(|key| down(deployment(key, "a:1", 1)));
    assert_lines(&troubles(&[], &new), &["cattle-turtles-system/turtles"]);
}
