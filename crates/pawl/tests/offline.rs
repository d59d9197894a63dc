//! The commands that need no cluster.

use std::process::Command;

use serde_json::{Value, json};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/example");

/// The exit code, standard output and standard error. The environment is empty, so no cluster can be found.
fn pawl(arguments: &[&str]) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_pawl"));
    let output = command.args(arguments).env_clear().env("KUBECONFIG", "/nonexistent").output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

fn job(arguments: &[&str]) -> Vec<Value> {
    let (code, manifests, log) = pawl(&[&["job", "--image", "example/pawl:1"], arguments].concat());
    assert_eq!(code, 0, "{log}");
    pawl_phases::yaml::documents(&manifests).unwrap()
}

fn folder(main: &str, phase: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let main = format!("name: a\njournal: {{namespace: a, subject: a}}\nphases: [one.yaml]\n{main}");
    std::fs::write(folder.path().join("pipeline.yaml"), main).unwrap();
    std::fs::write(folder.path().join("one.yaml"), phase).unwrap();
    folder
}

#[test]
fn a_bad_phase_is_shown_with_its_file_line_and_text_before_any_cluster_is_sought() {
    let folder = folder("", "phase: one\nsteps:\n  - id: a\n    captrue: {b: 1}\n  - id: c\n    capture: {d: '1 +'}\n");
    for command in ["validate", "run", "plan"] {
        let (code, _, log) = pawl(&[command, folder.path().to_str().unwrap()]);
        assert_eq!(code, 2);
        for part in ["did you mean `capture`?", "one.yaml:4:5", "captrue: {b: 1}", "one.yaml:6:", "bad expression"] {
            assert!(log.contains(part), "{part}: {log}");
        }
    }
    let report: Value =
        serde_json::from_str(&pawl(&["validate", folder.path().to_str().unwrap(), "-o", "json"]).1).unwrap();
    assert_eq!((&report["problems"][0]["line"], &report["problems"][1]["line"]), (&json!(4), &json!(6)));
}

#[test]
fn bad_usage_exits_2_and_names_the_cause() {
    for (arguments, part) in [
        ("run harvester", "input upgrade (HARVESTER_UPGRADE_NAME) is required"),
        ("run harvestr", "not a shipped pipeline (harvester, rancher)"),
        ("plan harvester --set setle=1s", "did you mean `settle`?"),
        ("plan harvester --set settle=soon", "not a duration"),
        ("plan harvester --until quiesse", "did you mean `quiesce`?"),
        ("check harvester --skip-check pause-charts", "unknown check"),
        ("plan harvester", "cannot find the cluster"),
        ("skip a", "--reason"),
    ] {
        let (code, _, log) = pawl(&arguments.split(' ').collect::<Vec<_>>());
        assert!(code == 2 && log.contains(part), "{arguments}: exit {code}: {log}");
    }
}

#[test]
fn the_job_survives_evictions_stops_for_an_operator_and_keeps_text_as_text() {
    let awkward = "a: \"b\"\n--- $(HOME)";
    let manifests = job(&["harvester", "--set", &format!("upgrade={awkward}")]);
    let spec = &manifests.last().unwrap()["spec"];
    let container = &spec["template"]["spec"]["containers"][0];
    assert_eq!(container["args"], json!(["run", "harvester", "--set=upgrade=a: \"b\"\n--- $$(HOME)"]));
    assert_eq!(container["securityContext"]["readOnlyRootFilesystem"], true);
    assert_eq!(spec["podReplacementPolicy"], "Failed");
    let rules = &spec["podFailurePolicy"]["rules"];
    assert_eq!(
        (&rules[0]["action"], &rules[0]["onPodConditions"][0]["type"]),
        (&json!("Ignore"), &json!("DisruptionTarget"))
    );
    assert_eq!((&rules[2]["action"], &rules[2]["onExitCodes"]["values"]), (&json!("FailJob"), &json!([2, 3, 4])));
}

#[test]
fn a_users_folder_travels_in_a_configmap_from_which_it_loads_again() {
    let manifests = job(&[EXAMPLE, "--set", "chart=shop.tgz"]);
    let files = &manifests.iter().find(|manifest| manifest["kind"] == "ConfigMap").unwrap()["data"];
    let items = &manifests.last().unwrap()["spec"]["template"]["spec"]["volumes"][1]["configMap"]["items"];
    let mounted = tempfile::tempdir().unwrap();
    for item in items.as_array().unwrap() {
        let (path, key) = (item["path"].as_str().unwrap(), item["key"].as_str().unwrap());
        std::fs::write(mounted.path().join(path), files[key].as_str().unwrap()).unwrap();
    }
    assert_eq!(pawl(&["validate", mounted.path().to_str().unwrap()]), pawl(&["validate", EXAMPLE]));
    assert!(manifests.iter().all(|manifest| manifest["kind"] != "ClusterRole"));
}

#[test]
fn a_sensitive_input_reaches_a_job_only_through_a_secret() {
    let folder = folder("inputs: {token: {env: TOKEN, sensitive: true, required: true}}", "phase: one");
    let path = folder.path().to_str().unwrap();
    let (code, manifests, log) = pawl(&["job", path, "--image", "a", "--set", "token=hunter2"]);
    assert!(code == 2 && !(manifests + &log).contains("hunter2"), "{log}");
    let variables = job(&[path]).last().unwrap()["spec"]["template"]["spec"]["containers"][0]["env"].clone();
    assert_eq!(
        variables[1]["valueFrom"]["secretKeyRef"],
        json!({"name": "pawl-a-inputs", "key": "token", "optional": false})
    );
}

#[test]
fn help_has_examples_and_completions_know_the_options() {
    assert!(pawl(&["--help"]).1.contains("pawl plan harvester"));
    assert!(pawl(&["completions", "bash"]).1.contains("--skip-check"));
}
