use super::*;

fn rancher() -> Pipeline {
    sound(Pipeline::load("rancher"))
}

#[test]
fn ranchers_deployment_is_the_one_in_its_deployed_revision() {
    let pipeline = rancher();
    let name = |release: &str, revisions: &[(&str, &[&str])]| {
        let revision = |(status, names): &(&str, &[&str])| {
            let objects: Vec<_> = names.iter().map(|name| json!({"kind": "Deployment", "name": name})).collect();
            json!({"release": release, "status": status, "objects": objects})
        };
        let history: Vec<_> = revisions.iter().map(revision).collect();
        let expr = pipeline.source("rancher").unwrap().name.as_ref().unwrap().expressions().next().unwrap();
        outputs(expr, &Value::Null, &json!({"rancherRelease": history, "releases": [{"name": release}]})).remove(0)
    };
    assert_eq!(name("mgmt", &[("superseded", &["mgmt-rancher"]), ("deployed", &["mgmt-ui"])]), "mgmt-ui");
    assert_eq!(name("mgmt", &[("deployed", &["mgmt-rancher"]), ("failed", &["mgmt-ui"])]), "mgmt-rancher");
    assert_eq!(name("mgmt", &[("deployed", &["cache", "mgmt-ui-audit", "mgmt-ui"])]), "mgmt-ui");
    assert_eq!(name("mgmt", &[]), "mgmt-rancher");
}

#[test]
fn a_feature_that_the_target_has_dropped_blocks_and_one_it_never_had_warns() {
    let pipeline = rancher();
    let found = |features: &str, to: &str| {
        let release = deployed("2.0.0", json!({"features": features}));
        let variables = json!({"rancherRelease": release, "rancherVersion": to, "givenValues": []});
        findings(&pipeline, "rancher-features", &variables)
    };
    assert_lines(&found("fleet=false,ext-tokens=true", "v2.12.4"), &[]);
    assert_lines(
        &found("fleet=false,ext-tokens=true", "v2.13.0"),
        &["block: v2.13.0 no longer has the feature `ext-tokens`"],
    );
    assert_lines(&found("clean-stale-secrets=true", "v2.10.1"), &["block: "]);
    assert_lines(&found("clean-stale-secrets=true", "v2.10.2-hotfix-1a2b.1"), &[]);
    assert_lines(
        &found("flet=false,rke2=yes,", "v2.13.0"),
        &["warn: pawl knows no", "warn: the feature `rke2`", "warn: "],
    );
    assert_lines(&found("", "v2.13.0"), &[]);
}

#[test]
fn features_count_wherever_the_new_rancher_will_get_them_from() {
    let pipeline = rancher();
    let env = json!([{"name": "CATTLE_FEATURES", "value": "monitoringv1=true"}]);
    let blocks = |values: Value, file: Value| {
        let variables = json!({
            "rancherRelease": deployed("2.8.5", values), "rancherVersion": "v2.9.1", "givenValues": [file],
            "rancher": {"spec": {"template": {"spec": {"containers": [{"env": env}]}}}},
        });
        !findings(&pipeline, "rancher-features", &variables).is_empty()
    };
    assert!(blocks(json!({}), json!({})), "the Deployment has it from extraEnv");
    assert!(!blocks(json!({}), json!({"extraEnv": []})));
    assert!(!blocks(json!({"features": "monitoringv1=true"}), json!({"features": "fleet=true"})));
    assert!(blocks(json!({"features": "monitoringv1=true"}), json!({"features": "", "extraEnv": env})));
}

#[test]
fn the_webhooks_build_counts_where_rancher_tells_builds_apart() {
    let pipeline = rancher();
    let Action::Wait(wait) = pipeline.step("dependencies-ready").unwrap().action() else { panic!("a wait") };
    let holds = |rancher: &str, webhook: &str| {
        let exact = computed(pipeline.source("tellsBuildsApart").unwrap(), &json!({"rancherVersion": rancher}));
        let variables = json!({
            "tellsBuildsApart": exact, "asked": {"webhook": "106.0.1+up0.7.1"}, "webhook": deployed(webhook, json!({})),
        });
        outputs(&wait.until["webhook-deployed"], &Value::Null, &variables) == [true]
    };
    let ranchers = ["v2.10.4", "v2.10.5", "v2.11.0", "v2.11.1", "v2.15.0"];
    assert_eq!(ranchers.map(|rancher| holds(rancher, "106.0.1+up0.7.1-rc.2")), [true, false, true, false, false]);
    assert_eq!(ranchers.map(|rancher| holds(rancher, "106.0.1+up0.7.1")), [true; 5]);
    assert_eq!(ranchers.map(|rancher| holds(rancher, "106.0.2+up0.7.2")), [false; 5]);
}

#[test]
fn a_backup_that_was_not_taken_warns_or_if_it_is_required_blocks() {
    let pipeline = rancher();
    let found = |file: Value, required: bool| {
        findings(&pipeline, "backup-exists", &json!({"backupFile": file, "inputs": {"requireBackup": required}}))
    };
    assert_lines(&found(Value::Null, false), &["warn: there is no backup"]);
    assert_lines(&found(Value::Null, true), &["block: there is no backup"]);
    assert_lines(&found(json!("a.tar.gz"), true), &[]);
}
