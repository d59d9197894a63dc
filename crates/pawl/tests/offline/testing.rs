//! `pawl init` and `pawl test`.

use super::*;

#[test]
fn the_shipped_pipelines_pass_their_tests() {
    for name in pawl_phases::Pipeline::shipped() {
        if !pawl_phases::Pipeline::tests(name).unwrap().is_empty() {
            let (code, result, log) = pawl(&["test", name]);
            assert_eq!(code, 0, "{result}{log}");
        }
    }
}

fn initialised() -> (tempfile::TempDir, String) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().display().to_string();
    assert_eq!(pawl(&["init", &path]).0, 0);
    (folder, path)
}

#[test]
fn a_new_pipeline_is_valid_and_passes_its_test_until_it_is_broken() {
    let (folder, path) = initialised();
    assert_eq!(pawl(&["validate", "--strict", &path]).0, 0);
    let (code, result, _) = pawl(&["test", &path]);
    assert!(code == 0 && result.ends_with("2 passed, 0 failed.\n"), "{result}");
    assert!(pawl(&["init", &path]).2.contains("is not empty"));

    let upgrade = std::fs::read_to_string(folder.path().join("20-upgrade.yaml")).unwrap();
    file(&folder, "20-upgrade.yaml", &upgrade.replace("$inputs.image", "\"app:3\""));
    let (code, result, _) = pawl(&["test", &path]);
    assert!(code == 1 && result.contains("- + image: app:2\n") && result.contains("+ + image: app:3\n"), "{result}");
}

#[test]
fn a_case_that_is_mistyped_or_could_not_fail_is_refused_or_fails() {
    let (folder, path) = initialised();
    for (case, wanted_code, part) in [
        ("expect: {}", 2, "it expects nothing"),
        ("expect: {checks: {helthy: passed}}", 2, "did you mean `healthy`?"),
        ("expect: {check: {healthy: passed}}", 2, "unknown field `check`"),
        ("given: {patches: {nodes a: null}}, expect: {error: a}", 2, "unknown object `nodes a`"),
        ("given: {sources: {ap: 1}}, expect: {error: a}", 2, "did you mean `app`?"),
        ("expect: {checks: {healthy: blocked}}", 1, "it does not exist"),
        ("expect: {checks: {set-image: []}}", 1, "not reached"),
        ("expect: {error: a}", 1, "- a"),
    ] {
        file(&folder, "tests/upgrade.yaml", &format!("given: {{inputs: {{image: a}}}}\ncases: [{{name: a, {case}}}]"));
        let (code, result, log) = pawl(&["test", &path]);
        assert!(code == wanted_code && format!("{result}{log}").contains(part), "{case}: {result}{log}");
    }
}

#[test]
fn a_check_exits_5_only_if_what_it_could_not_judge_might_block() {
    let files = tempfile::tempdir().unwrap();
    let dump = crate::file(&files, "dump.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: a, name: a}}");
    let exit_code = |command, steps: &str, options: &[&str]| {
        let phase = format!("phase: one\npreflight: true\nsteps: [{steps}]");
        let pipeline = crate::folder("read: {pods: {resource: pods, namespace: a}}", &phase);
        pawl(&[&[command, pipeline.path().to_str().unwrap(), "--from", &dump], options].concat()).0
    };
    let unknown = "{id: a, check: {findings: '$pods[] | ref'}}";
    let in_a_loop = "{id: each, forEach: '${ $pods }', steps: [{id: a, check: {findings: empty}}]}";
    for (steps, code) in [
        (unknown, 5),
        (in_a_loop, 5),
        ("{id: a, when: '$pods != []', check: {findings: empty}}", 5),
        ("{id: a, capture: {all: $pods}}, {id: b, check: {findings: '$all[] | ref'}}", 5),
        (r#"{id: a, check: {severity: warn, findings: '$pods[] | {message: ref, severity: "block"}'}}"#, 5),
        ("{id: a, check: {severity: warn, findings: '$pods[] | ref'}}", 0),
        (&format!(r#"{unknown}, {{id: b, check: {{findings: '"bad"'}}}}"#), 3),
    ] {
        assert_eq!(exit_code("check", steps, &[]), code, "{steps}");
    }
    assert_eq!([unknown, in_a_loop].map(|steps| exit_code("check", steps, &["--skip-check=a"])), [0, 0]);
    assert_eq!(exit_code("plan", unknown, &[]), 0);
}
