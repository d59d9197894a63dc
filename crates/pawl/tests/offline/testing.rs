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
