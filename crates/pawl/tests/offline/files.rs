//! A cluster from files, as `pawl eval` and `pawl check` see it.

use std::io::Write;

use super::*;

const READ: &str = "read:
  pods: {resource: pods, namespace: a, labels: app=shop}
  everyPod: {resource: pods}
  web: {resource: deployments.apps, namespace: a, name: web}
  other: {resource: deployments.apps, namespace: a, name: other}
  far: {resource: deployments.apps, namespace: far, name: web}
  nodes: {resource: nodes}
  token: {resource: secrets, namespace: a, name: token}
";
const PHASE: &str = "phase: one\npreflight: true\nsteps:
  - {id: note, capture: {count: $pods | length}}
  - {id: no-far, check: {findings: '$far | values | \"it is there\"'}}
  - {id: web, check: {findings: '$web | values | \"it is there\"'}}
";

fn object(kind: &str, namespace: &str, name: &str) -> Value {
    let api_version = if kind == "Deployment" { "apps/v1" } else { "v1" };
    let metadata =
        json!({"namespace": Some(namespace).filter(|it| !it.is_empty()), "name": name, "labels": {"app": name}});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})
}

fn list(items: &[Value]) -> String {
    pawl_phases::yaml::print(&json!({"apiVersion": "v1", "items": items, "kind": "List"}))
}

/// What the expression gives, or the error.
fn eval(from: &str, expression: &str) -> String {
    let pipeline = folder(READ, PHASE);
    let (code, result, log) =
        pawl(&["eval", pipeline.path().to_str().unwrap(), expression, "--from", from, "-o", "json"]);
    if code == 0 { result.trim().into() } else { format!("exit {code}: {log}") }
}

#[track_caller]
fn assert_unknown(from: &str, expression: &str) {
    let found = eval(from, expression);
    assert!(found.starts_with("exit 1") && found.contains("the files do not cover"), "{expression}: {found}");
}

#[test]
fn a_list_covers_its_namespace_and_an_object_only_itself() {
    let files = tempfile::tempdir().unwrap();
    file(&files, "pods.yaml", &list(&[object("Pod", "a", "shop"), object("Pod", "a", "db")]));
    file(&files, "web.json", &object("Deployment", "a", "web").to_string());
    let from = files.path().to_str().unwrap();
    assert_eq!(eval(from, "[$pods[], $web | ref], $count"), "[\"a/shop\",\"a/web\"]\n1");
    for expression in ["$everyPod", "$other", "$far", "$nodes"] {
        assert_unknown(from, expression);
    }
    let pipeline = folder(READ, PHASE);
    let (code, result, _) = pawl(&["check", pipeline.path().to_str().unwrap(), "--from", from, "-o", "json"]);
    let checks = &serde_json::from_str::<Value>(&result).unwrap()["checks"];
    assert_eq!((code, &checks[0]["result"], &checks[1]["result"]), (3, &json!("unknown"), &json!("blocked")));

    file(&files, "web.json", &list(&[object("Deployment", "a", "web"), object("Pod", "b", "db")]));
    assert_eq!(eval(from, "[$other, $far, ($everyPod | length)]"), "[null,null,3]");
}

#[test]
fn two_files_that_disagree_on_an_object_are_refused_and_equal_copies_are_not() {
    let [shop, db] = ["shop", "db"].map(|name| object("Pod", "a", name));
    let with = |pod: &Value, pointer: &str, value: Value| {
        let mut pod = pod.clone();
        *pointer.split('/').fold(&mut pod, |field, key| &mut field[key]) = value;
        pod
    };
    let failed = with(&shop, "status/phase", json!("Failed"));
    let managed = with(&shop, "metadata/managedFields", json!([{"manager": "kubelet"}]));
    let stored = with(&shop, "metadata/resourceVersion", json!("7"));
    let newer_api = |pod| with(pod, "apiVersion", json!("v2"));
    let both = list(&[shop.clone(), db]);
    for (one, other, complaint) in [
        (both.clone(), both.clone(), None),
        (both.clone(), managed.to_string(), None),
        (list(std::slice::from_ref(&stored)), newer_api(&stored).to_string(), None),
        (both.clone(), failed.to_string(), Some("pods a/shop differs at `.status`")),
        (both.clone(), newer_api(&shop).to_string(), Some("pods a/shop differs at `.apiVersion`")),
        (both.clone(), list(std::slice::from_ref(&shop)), Some("pods a/db, which is")),
    ] {
        for texts in [[&one, &other], [&other, &one]] {
            let files = tempfile::tempdir().unwrap();
            file(&files, "after.yaml", texts[0]);
            file(&files, "before.yaml", texts[1]);
            let found = eval(files.path().to_str().unwrap(), "$pods | length");
            let Some(complaint) = complaint else {
                assert_eq!(found, "1");
                continue;
            };
            let parts = ["exit 2", complaint, "after.yaml", "before.yaml"];
            assert!(parts.iter().all(|part| found.contains(part)), "{found}");
        }
    }
    let files = tempfile::tempdir().unwrap();
    let twice = eval(&file(&files, "twice.yaml", &list(&[shop, failed])), "$pods");
    assert!(twice.contains("from its copy earlier in this file"), "{twice}");
}

#[test]
fn an_irregular_plural_is_taken_from_its_definition() {
    let files = tempfile::tempdir().unwrap();
    let mouse = json!({"apiVersion": "example.com/v1", "kind": "Mouse", "metadata": {"namespace": "a", "name": "one"}});
    file(&files, "a.yaml", &list(&[mouse]));
    let pipeline = folder(
        "read: {mice: {resource: mice.example.com, namespace: a}}\n",
        "phase: one\nsteps: [{id: a, capture: {b: '1'}}]",
    );
    let [pipeline, from] = [&pipeline, &files].map(|folder| folder.path().to_str().unwrap());
    let count = || pawl(&["eval", pipeline, "$mice | length", "--from", from]);
    assert_eq!(count().0, 1);

    let definition = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition
metadata: {name: mice.example.com}\nspec: {group: example.com, names: {kind: Mouse, plural: mice}}";
    file(&files, "b.yaml", definition);
    assert_eq!(count().1.trim(), "1");
}

#[test]
fn a_word_in_a_dump_is_not_retyped_in_silence() {
    let files = tempfile::tempdir().unwrap();
    let web = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {namespace: a, name: web, labels: {v: 1.30}}\n";
    let from = file(&files, "web.yaml", &format!("{web}spec: {{paused: no, mode: 0644, tag: 1234e567}}\n"));
    assert_eq!(eval(&from, "$web | [.metadata.labels.v, .spec[]]"), r#"["1.30",420,false,"1234e567"]"#);
    let lossy = eval(&file(&files, "web.yaml", &format!("{web}spec: {{tag: 1.30}}\n")), "$web");
    assert!(lossy.starts_with("exit 2") && lossy.contains("quote the value at line 4"), "{lossy}");
}

#[test]
fn a_plan_sees_its_own_edit_move_an_object_into_a_selection_and_out_of_it() {
    let files = tempfile::tempdir().unwrap();
    let from = file(&files, "pods.yaml", &list(&[object("Pod", "a", "shop"), object("Pod", "a", "db")]));
    let phase = "phase: one\nsteps:
  - {id: out, edit: {target: {resource: pods, namespace: a, name: shop}, jq: '.metadata.labels.app = \"old\"'}}
  - {id: in, edit: {target: {resource: pods, namespace: a, name: db}, jq: '.metadata.labels.app = \"shop\"'}}
  - id: each
    forEach: ${ $pods | map(.metadata.name) }
    delete: {target: {resource: pods, namespace: a, name: '${ $item }'}}
";
    let pipeline = folder(READ, phase);
    let (code, plan, log) = pawl(&["plan", pipeline.path().to_str().unwrap(), "--from", &from, "-o", "json"]);
    assert!(code == 0 && plan.contains("each[db]") && !plan.contains("each[shop]"), "{plan}{log}");
}

#[test]
fn eval_shows_nothing_that_comes_from_a_secret() {
    let (files, mut secret) = (tempfile::tempdir().unwrap(), object("Secret", "a", "token"));
    secret["data"] = json!({"key": "aHVudGVyMg=="});
    let from = file(&files, "secret.yaml", &secret.to_string());
    assert_eq!(
        eval(&from, "$token.data.key | @base64d | [.[:3], length, . == \"hunter2\"]"),
        r#"["<masked>","<masked>",true]"#
    );
}

#[test]
fn eval_needs_no_cluster_for_functions_and_places_a_fault() {
    assert_eq!(pawl(&["eval", "harvester", r#""v1.9.0" | line | .[1]"#]).1, "9\n");
    let (code, _, log) = pawl(&["eval", "harvester", "1 + $nods"]);
    assert!(code == 2 && log.contains("expression:1:5") && log.contains("did you mean `$nodes`?"), "{log}");
}

fn zip(folder: &tempfile::TempDir, entries: &[(&str, String)]) -> String {
    let path = folder.path().join("bundle.zip");
    let mut zip = zip::ZipWriter::new(std::fs::File::create(&path).unwrap());
    for (name, text) in entries {
        zip.start_file(format!("supportbundle_a/{name}"), zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap();
    path.display().to_string()
}

#[test]
fn a_support_bundle_covers_only_what_was_collected_and_is_read_only_where_asked() {
    let (files, mut web) = (tempfile::tempdir().unwrap(), object("Deployment", "a", "web"));
    web["spec"] = json!({"paused": "null", "args": ["null"], "labels": {"tier": "null"}, "note": "named \"x\"null"});
    let from = zip(
        &files,
        &[
            ("metadata.yaml", "bundlecreatedat: \"2022-03-22T23:49:32Z\"\n".into()),
            ("yamls/cluster/v1/namespaces.yaml", list(&["a", "b", "far"].map(|name| object("Namespace", "", name)))),
            ("yamls/cluster/v1/nodes.yaml", "apiVersion: v1\nitems:\n- apiVersion: v1\n  kind: Node\n".into()),
            ("yamls/namespaced/a/apps/v1/deployments.yaml", list(&[web])),
            ("yamls/namespaced/a/apps/v1beta2/deployments.yaml", list(&[object("Deployment", "a", "web")])),
            ("yamls/namespaced/a/v1/secrets.yaml", list(&[object("Secret", "a", "plan")])),
            ("yamls/namespaced/b/v1/pods.yaml", list(&[object("Pod", "b", "shop")])),
        ],
    );
    assert_eq!(eval(&from, "[$pods, $other, $now]"), r#"[[],null,"2022-03-22T23:49:32Z"]"#);
    assert_eq!(eval(&from, "$web.spec"), r#"{"args":[""],"labels":{"tier":""},"note":"named \"x\"","paused":null}"#);
    for expression in ["$everyPod", "$far", "$token"] {
        assert_unknown(&from, expression);
    }
    let damaged = eval(&from, "$nodes");
    assert!(damaged.starts_with("exit 2") && damaged.contains("v1/nodes.yaml: it is cut short"), "{damaged}");
}

#[test]
fn a_file_that_is_damaged_or_too_large_is_refused_by_its_name() {
    let files = tempfile::tempdir().unwrap();
    let huge = file(&files, "huge.yaml", "");
    std::fs::File::options().write(true).open(&huge).unwrap().set_len(300 << 20).unwrap();
    for (from, cause) in [
        (huge, "larger than the limit of 256 MiB"),
        (file(&files, "cut.zip", "PK\x03\x04 and no more"), "this zip file is damaged"),
        (file(&files, "cut.json", r#"{"kind": "PawlSnapshot", "objects": {"#), "it is cut short"),
        (file(&files, "odd.json", r#"{"kind": "PawlSnapshot", "objects": 1}"#), "this snapshot is damaged"),
        (file(&files, "new.json", r#"{"kind": "PawlSnapshot", "format": 2}"#), "written by a newer pawl"),
        (file(&files, "empty.yaml", ""), "it is empty"),
        (file(&files, "values.yaml", "replicas: 2"), "a document has no `kind`"),
        (file(&files, "list.yaml", "- 1"), "a document has no `kind`"),
    ] {
        let found = eval(&from, "$nodes");
        assert!(found.starts_with("exit 2") && found.contains(&from) && found.contains(cause), "{found}");
    }
}

#[test]
fn a_command_that_changes_or_follows_a_cluster_refuses_files() {
    for command in [&["run", "harvester"][..], &["abort"], &["retry", "a"], &["status", "--watch"]] {
        let (code, _, log) = pawl(&[command, &["--from", "/nonexistent"]].concat());
        assert!(code == 2 && log.contains("--from"), "{command:?}: {log}");
    }
}

#[test]
fn no_other_server_is_asked_and_what_it_would_say_is_unknown() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    let read = format!("{READ}  served: {{certificates: ['{address}']}}\n  disks: {{kubelets: stats/summary}}\n");
    let (pipeline, files) = (folder(&read, PHASE), tempfile::tempdir().unwrap());
    file(&files, "nodes.yaml", &list(&[object("Node", "", "one")]));
    for source in ["$served", "$disks"] {
        let [pipeline, from] = [&pipeline, &files].map(|folder| folder.path().to_str().unwrap());
        let (code, _, log) = pawl(&["eval", pipeline, source, "--from", from]);
        assert!(code == 1 && log.contains("the files do not cover") && !log.contains("run the same"), "{log}");
    }
    assert!(listener.accept().is_err());
}
