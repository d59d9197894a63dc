//! `pawl job`.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::{file, folder, pawl};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/example");

fn job(arguments: &[&str]) -> Vec<Value> {
    let (code, manifests, log) = pawl(&[&["job", "--image", "example/pawl:1"], arguments].concat());
    assert_eq!(code, 0, "{log}");
    pawl_phases::yaml::documents(&manifests).unwrap()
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
fn a_job_passes_on_the_options_of_run_and_the_inputs_from_files() {
    let folder = folder("inputs: {first: {}, second: {}, third: {}}", "phase: one");
    let earlier = file(&folder, "earlier.yaml", "{first: 1.10, second: a, third: a}");
    let later = file(&folder, "later.yaml", "{second: b, third: b}");
    let options = "--set third=c --pause-before one --until one --hold --max-wait 1h --context mine --notify https://a.test/hunter2";
    let arguments = [vec![folder.path().to_str().unwrap(), "-f", &earlier, "-f", &later], options.split(' ').collect()];
    let manifests = job(&arguments.concat());
    let container = &manifests.last().unwrap()["spec"]["template"]["spec"]["containers"][0];
    let expected = "run /phases --set=first=1.10 --set=second=b --set=third=c --pause-before=one --until=one \
        --hold --max-wait=1h";
    assert_eq!(container["args"], json!(expected.split(' ').collect::<Vec<_>>()));
    assert_eq!(container["env"][1]["valueFrom"]["secretKeyRef"]["name"], "pawl-a-notify");
    assert!(!json!(manifests).to_string().contains("hunter2"));
}

#[test]
fn a_job_can_be_placed_limited_given_a_network_and_patched() {
    let folder = tempfile::tempdir().unwrap();
    let authority = rcgen::generate_simple_self_signed(["a.test".to_owned()]).unwrap().cert.pem();
    let ca = file(&folder, "ca.pem", &authority);
    let merge = file(&folder, "merge.yaml", "spec: {template: {spec: {priorityClassName: high}}}");
    let operations = file(&folder, "operations.yaml", "[{op: replace, path: /spec/backoffLimit, value: 1}]");
    let options = "rancher --set chart=a.tgz --image-pull-secret pull --toleration a=b:NoSchedule --toleration c \
        --node-selector zone=1 --limits memory=128Mi --proxy-secret proxy --no-proxy .corp.test";
    let files = vec!["--repository-ca", &ca, "--patch", &merge, "--patch", &operations];
    let manifests = job(&[options.split(' ').collect(), files].concat());
    let [.., files, patched] = &manifests[..] else { panic!() };
    let pod = &patched["spec"]["template"]["spec"];
    let container = &pod["containers"][0];
    let variable =
        |name: &str| container["env"].as_array().unwrap().iter().find(|entry| entry["name"] == name).unwrap();

    assert_eq!((&pod["imagePullSecrets"], &pod["nodeSelector"]), (&json!([{"name": "pull"}]), &json!({"zone": "1"})));
    let exact = json!({"key": "a", "operator": "Equal", "value": "b", "effect": "NoSchedule"});
    assert_eq!(pod["tolerations"], json!([exact, {"key": "c", "operator": "Exists"}]));
    assert_eq!(container["resources"], json!({"requests": {"cpu": "100m"}, "limits": {"memory": "128Mi"}}));
    assert_eq!(variable("HTTPS_PROXY")["valueFrom"]["secretKeyRef"]["name"], "proxy");
    assert_eq!(
        variable("NO_PROXY")["value"],
        "$(KUBERNETES_SERVICE_HOST),.svc,.cluster.local,.cattle-system,.corp.test"
    );
    assert_eq!(container["args"][3], "--repository-ca=/ca/ca.crt");
    assert_eq!(files["data"]["file-0"], authority);
    assert_eq!(pod["volumes"][1]["configMap"]["name"], files["metadata"]["name"]);
    assert_eq!((&pod["priorityClassName"], &patched["spec"]["backoffLimit"]), (&json!("high"), &json!(1)));
}

#[test]
fn a_job_is_refused_if_it_would_show_a_password_or_lose_its_container() {
    let folder = tempfile::tempdir().unwrap();
    let patch = file(&folder, "patch.yaml", "spec: {template: {spec: {containers: [{name: pawl, tty: true}]}}}");
    for (flag, value, remedy) in [("--proxy", "me:hunter2@a.test", "--proxy-secret"), ("--patch", &patch, "JSON Patch")]
    {
        let (code, manifests, log) = pawl(&["job", "rancher", "--image=a", "--set=chart=a.tgz", flag, value]);
        assert!(code == 2 && log.contains(remedy) && !(manifests + &log).contains("hunter2"), "{log}");
    }
}

/// The exit code, the paths that the Job carries, and all that was printed.
fn carried(folder: &tempfile::TempDir, options: &[&str]) -> (i32, Vec<String>, String) {
    let (code, manifests, log) = pawl(&[&["job", folder.path().to_str().unwrap(), "--image=a"], options].concat());
    let job = pawl_phases::yaml::documents(&manifests).unwrap().pop().unwrap_or_default();
    let items = job["spec"]["template"]["spec"]["volumes"][1]["configMap"]["items"].as_array().into_iter().flatten();
    let path =
        |item: &Value| format!("{}{}", item["path"].as_str().unwrap(), if item["mode"] == 0o755 { "*" } else { "" });
    (code, items.skip(2).map(path).collect(), manifests + &log)
}

#[test]
fn a_job_carries_the_files_that_its_steps_name_and_no_others() {
    let phase = r#"
phase: one
steps:
  - id: each
    forEach: [a, b]
    read: {found: {manifests: '${ "\($inputs.stage)/\($item).yaml" }'}}
    apply: {objects: '${ $found }'}
  - {id: all, read: {found: {manifests: more}}, apply: {objects: '${ $found }'}}
  - {id: helm, helm: {release: a, namespace: a, chart: {reference: ./a.tgz}}}
  - {id: run, exec: {command: [./migrate, --file=a.sql, up], rerunIsSafe: true}}
"#;
    let folder = folder("inputs: {stage: {default: prod}}", phase);
    for name in ["prod", "more"] {
        std::fs::create_dir(folder.path().join(name)).unwrap();
    }
    for name in ["prod/a.yaml", "prod/b.yaml", "prod/c.yaml", "more/d.json", "more/notes", "a.sql", "inputs.yaml"] {
        file(&folder, name, r#"{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "a"}}"#);
    }
    std::fs::write(folder.path().join("a.tgz"), [0xff, 0xfe, 0]).unwrap();
    std::fs::set_permissions(file(&folder, "migrate", ""), std::fs::Permissions::from_mode(0o700)).unwrap();

    let (code, paths, said) = carried(&folder, &[]);
    assert_eq!(code, 0, "{said}");
    assert_eq!(paths, ["prod/a.yaml", "prod/b.yaml", "more/d.json", "a.tgz", "migrate*", "a.sql"]);
    for part in ["binaryData", "//4A", "create on services in default", "step helm gets no rights to the objects"] {
        assert!(said.contains(part), "{part}: {said}");
    }
}

#[test]
fn a_file_that_cannot_be_carried_is_an_error_unless_a_patch_may_mount_it() {
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {a: hunter2}}";
    for (path, text, why) in [
        ("a.yaml", secret, "a Secret's data"),
        ("a.yaml", &"#".repeat(300_000), "200 KiB"),
        ("absent.yaml", "", "No such file"),
        ("../a.yaml", "", "outside"),
    ] {
        let folder = folder(&format!("read: {{found: {{manifests: {path}}}}}"), "phase: one");
        file(&folder, "a.yaml", text);
        for (options, expected) in [(vec![], 2), (vec!["--patch", &file(&folder, "patch.yaml", "{}")], 0)] {
            let (code, paths, said) = carried(&folder, &options);
            let is_said = said.contains(path) && said.contains(why) && !said.contains("hunter2");
            assert!(code == expected && paths.is_empty() && is_said, "{said}");
        }
    }
}

#[test]
fn no_password_reaches_a_job_from_an_input_or_a_phase_file() {
    let url = "https://me:hunter2@a.test/a.tgz";
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {a: hunter2}}";
    for (main, steps) in [
        (&*format!("inputs: {{a: {{default: '{url}'}}}}"), ""),
        ("inputs: {a: {sensitive: true, env: A, default: hunter2}}", ""),
        ("", &*format!("{{id: a, apply: {{objects: {secret}}}}}")),
    ] {
        let (code, _, said) = carried(&folder(main, &format!("phase: one\nsteps: [{steps}]")), &[]);
        assert!(code == 2 && said.contains("would show in the Job") && !said.contains("hunter2"), "{said}");
    }
    let folder = folder("inputs: {chart: {}, mirror: {env: MIRROR}}", "phase: one");
    let (code, _, said) = carried(&folder, &[&format!("--set=chart={url}"), &format!("--set=mirror={url}")]);
    assert!(code == 0 && !said.contains("hunter2"), "{said}");
    for part in ["--set=chart=$(PAWL_INPUT_0)", "name: MIRROR", "the key mirror of Secret a/pawl-a-inputs"] {
        assert!(said.contains(part), "{part}: {said}");
    }
}

#[test]
fn a_namespace_that_only_the_run_will_know_is_asked_for_and_never_becomes_all_of_them() {
    let read =
        "read: {a: {resource: configmaps, namespace: a, name: a}, b: {resource: secrets, namespace: '${ $a.data.b }'}}";
    let (_, _, said) = carried(&folder(read, "phase: one"), &[]);
    assert!(said.contains("source b lacks get, list, watch on secrets") && !said.contains("ClusterRole"), "{said}");
    let declared = format!("{read}\npermissions: [{{namespace: b, resources: [secrets], verbs: ['*']}}]");
    assert!(!carried(&folder(&declared, "phase: one"), &[]).2.contains("lacks"));
}
