//! The commands that need no cluster.

mod files;
mod job;
mod network;
mod testing;

use std::process::Command;

use serde_json::{Value, json};

/// The exit code, standard output and standard error. The environment is empty, so no cluster can be found.
fn pawl(arguments: &[&str]) -> (i32, String, String) {
    pawl_with(&[], arguments)
}

fn pawl_with(variables: &[(&str, &str)], arguments: &[&str]) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_pawl"));
    command.args(arguments).env_clear().env("KUBECONFIG", "/nonexistent").envs(variables.iter().copied());
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

/// Writes a file, and gives its path.
fn file(folder: &tempfile::TempDir, name: &str, text: &str) -> String {
    let path = folder.path().join(name);
    std::fs::write(&path, text).unwrap();
    path.display().to_string()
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
fn a_warning_is_shown_where_it_lies_and_fails_only_under_strict() {
    let folder = folder("", "phase: one\nsteps:\n  - id: a\n    approve: {message: 'at ${ $now }'}\n");
    let path = folder.path().to_str().unwrap();
    let (code, result, log) = pawl(&["validate", path]);
    assert!(code == 0 && result.contains("a is valid."), "{log}");
    assert!(log.contains("warning: `${ $now }` is not replaced") && log.contains("one.yaml:4:28"), "{log}");
    let (code, result, _) = pawl(&["validate", path, "--strict", "-o", "json"]);
    assert_eq!((code, &serde_json::from_str::<Value>(&result).unwrap()["warnings"][0]["line"]), (2, &json!(4)));
}

#[test]
fn bad_usage_exits_2_and_names_the_cause() {
    for (arguments, part) in [
        ("run harvester", "input upgrade (HARVESTER_UPGRADE_NAME) is required"),
        ("run harvestr", "not a shipped pipeline (harvester, "),
        ("plan harvester --set setle=1s", "did you mean `settle`?"),
        ("plan harvester --set settle=soon", "not a duration"),
        ("plan harvester --until quiesse", "did you mean `quiesce`?"),
        ("check harvester --skip-check pause-charts", "unknown check"),
        ("plan harvester", "cannot find the cluster"),
        ("skip a", "--reason"),
        ("status -o markdown", "is for plan"),
        ("run harvester --notify hooks.test/a", "must be an http or https URL"),
        ("plan harvester -f /nonexistent", "inputs file /nonexistent"),
    ] {
        let (code, _, log) = pawl(&arguments.split(' ').collect::<Vec<_>>());
        assert!(code == 2 && log.contains(part), "{arguments}: exit {code}: {log}");
    }
}

#[test]
fn help_has_examples_and_completions_know_the_options() {
    assert!(pawl(&["--help"]).1.contains("pawl plan harvester"));
    assert!(pawl(&["completions", "bash"]).1.contains("--skip-check"));
}

#[test]
fn the_version_names_the_commit_and_the_journal_formats() {
    let version = pawl(&["--version"]).1;
    let lines: Vec<_> = version.lines().collect();
    assert_eq!(lines[..2], [concat!("pawl ", env!("CARGO_PKG_VERSION")), concat!("commit ", env!("PAWL_COMMIT"))]);
    assert_eq!(lines[2..], ["writes journal format 2, and reads formats 1 to 2"]);
}

#[test]
fn each_command_gets_a_manual_page() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(pawl(&["man-pages", folder.path().join("man1").to_str().unwrap()]).0, 0);
    let page = |name: &str| std::fs::read_to_string(folder.path().join("man1").join(name)).unwrap();
    assert!(page("pawl.1").contains("Exit codes") && page("pawl-run.1").contains(r"\-\-pause\-before"));
    assert!(page("pawl-images-preload.1").contains(r"\-\-disk\-limit"));
}

#[test]
fn a_complaint_about_a_file_or_an_argument_escapes_what_it_quotes() {
    let folder = folder("", "phase: one\n\"a\\e[2J\\nFORGED\": \u{202e}1\n");
    let unruly = "a\x1b[2J\nFORGED";
    let flag = format!("--{unruly}");
    let commands: [&[&str]; 5] = [
        &["validate", folder.path().to_str().unwrap()],
        &["validate", unruly],
        &["status", "--max-wait", unruly],
        &["run", &flag],
        &["images", "verify", unruly],
    ];
    for arguments in commands {
        let (code, _, log) = pawl(arguments);
        assert!(code == 2 && log.contains("FORGED"), "{log}");
        assert!(!log.contains(['\x1b', '\u{202e}']) && !log.contains("\nFORGED"), "{log:?}");
    }
}

#[test]
fn a_fault_in_a_kubeconfig_or_its_plugin_is_placed_and_never_quoted() {
    let folder = tempfile::tempdir().unwrap();
    let with_user = |user: Value| {
        let contexts = json!([{"name": "a", "context": {"cluster": "a", "user": "a"}}]);
        // The fault comes before any connection.
        let clusters = json!([{"name": "a", "cluster": {"server": "https://127.0.0.1:0"}}]);
        let users = json!([{"name": "a", "user": user}]);
        json!({"current-context": "a", "contexts": contexts, "clusters": clusters, "users": users}).to_string()
    };
    let plugin = |script: &str| with_user(json!({"exec": {"command": "/bin/sh", "args": ["-c", script]}}));
    for (text, cause) in [
        (
            "users:\n- name: a\n  user:\n    token: hunter2\n\tbad: 1\n".into(),
            "line 4, column 12: while scanning a plain scalar, found a tab",
        ),
        ("users:\n- name: a\n  user: hunter2\n".into(), "line 3"),
        ("users:\n- name: a\n  user: {token: *hunter2}\n".into(), "line 3"),
        ("clusters:\n- name: a\n  cluster: {insecure-skip-tls-verify: hunter2}\n".into(), "line 3"),
        (plugin("echo hunter2; exit 7"), "plugin /bin/sh failed (exit status: 7)"),
        (plugin("echo 'status: hunter2'"), "printed no ExecCredential: line 1"),
        (plugin("echo 'status: {token: a, expirationTimestamp: hunter2}'"), "malformed credential"),
    ] {
        let (code, _, log) = pawl(&["status", "--kubeconfig", &file(&folder, "config", &text)]);
        assert!(code == 2 && log.contains(cause) && !log.contains("hunter2"), "{text}: {log}");
    }
}
