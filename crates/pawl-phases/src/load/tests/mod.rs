mod groups;
mod includes;
mod released;
mod shipped;
mod warnings;

use super::*;

const MAIN: &str = "name: a\ninputs: {settle: {}}\njournal: {namespace: a, subject: a}\nphases: [one.yaml]\n";

fn load(phase: &str) -> Result<Pipeline, Problems> {
    load_with(phase, &[])
}

/// Loads a pipeline of one phase, with further files in its folder.
fn load_with(phase: &str, files: &[(&str, &str)]) -> Result<Pipeline, Problems> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("pipeline.yaml"), MAIN).unwrap();
    std::fs::write(folder.path().join("one.yaml"), phase).unwrap();
    for (path, text) in files {
        std::fs::write(folder.path().join(path), text).unwrap();
    }
    Pipeline::load(folder.path().to_str().unwrap())
}

fn sound(loaded: Result<Pipeline, Problems>) -> Pipeline {
    loaded.unwrap_or_else(|problems| panic!("{problems}"))
}

#[track_caller]
fn assert_one_problem(loaded: Result<Pipeline, Problems>, part: &str) {
    let found = loaded.err().map(|problems| problems.0).unwrap_or_default();
    assert!(found.len() == 1 && found[0].message.contains(part), "wanted {part:?}, found {found:#?}");
}

fn ids<'a>(steps: impl IntoIterator<Item = &'a Step>) -> Vec<&'a str> {
    steps.into_iter().map(|step| &*step.id).collect()
}

fn problems(phase: &str) -> Vec<(usize, String)> {
    let mut found: Vec<_> =
        load(phase).err().unwrap().0.into_iter().map(|p| (p.line.unwrap_or(0), p.message)).collect();
    found.sort();
    found
}

#[test]
fn the_shipped_pipelines_are_sound() {
    let node_stage = ["node-checks", "node-status", "post-drain", "pre-drain"];
    assert_eq!(Pipeline::shipped(), [&["harvester"][..], &node_stage, &["rancher", "single-node-upgrade"]].concat());
    for name in Pipeline::shipped() {
        assert_eq!(Pipeline::load(name).err().map(|problems| problems.to_string()), None);
    }
}

#[test]
fn the_schema_file_is_current() {
    let stored = include_str!("../../../phases/schema.json");
    assert!(stored == crate::model::schema(), "run `cargo run --bin pawl schema > phases/schema.json`");
}

#[test]
fn the_reference_is_current_and_explains_every_field() {
    let stored = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference.md")).unwrap();
    let page = crate::model::reference();
    assert!(stored == page, "run `cargo run --bin pawl -- schema --output markdown > docs/reference.md`");
    assert_eq!(Vec::from_iter(page.lines().filter(|row| row.ends_with("|  |"))), [] as [&str; 0]);
}

#[test]
fn every_fault_is_reported_with_its_line() {
    let phase = r#"phase: one
steps:
  - id: first
    foreach: [1]
    wait: {until: {a: "true"}}
  - id: first
    capture:
      seen: |
        1
        | $sen + $inputs.setle
  - id: third
    edit: {target: nothing, jq: 'put(.a; }
      '}
  - id: fourth
    onFailure: shrug
    wait: {until: {a: "true"}}
  - id: fifth
    limit: soon
    recheck: [sixth]
    wait: {until: {a: roled_out, b: $seen}}
"#;
    let found = problems(phase);
    let wanted = [
        (4, "unknown key `foreach`; did you mean `forEach`?"),
        (6, "duplicate id `first`"),
        (10, "unknown input `setle`; did you mean `settle`?"),
        (10, "unknown variable `$sen`"),
        (11, "unknown source `nothing`"),
        (12, "bad expression"),
        (15, "shrug"),
        (18, "is not a duration"),
        (19, "unknown earlier step `sixth`"),
        (20, "unknown function `roled_out`; did you mean `rolled_out`?"),
    ];
    assert_eq!(found.len(), wanted.len(), "{found:#?}");
    for ((line, message), (wanted_line, part)) in found.iter().zip(wanted) {
        assert!(*line == wanted_line && message.contains(part), "{line}: {message}");
    }
}

#[test]
fn a_phase_as_windows_saves_it_is_the_same_phase() {
    let clean = "phase: one\nsteps:\n  - id: a\n    capture:\n      b: |\n        1 # one\n        + 1\n";
    let saved = format!("\u{feff}# note\n\n{}", clean.trim_end()).replace('\n', "\r\n");
    let digest = |text: &str| load(text).map_err(|problems| problems.to_string()).unwrap().step("a").unwrap().digest();
    assert_eq!(digest(&saved), digest(clean));
}

/// Journals store this digest, so a release that changed it would refuse to resume them.
#[test]
fn a_steps_digest_follows_what_it_does_and_never_the_release() {
    let digest = |extra: &str, jq: &str| {
        let target = "{resource: configmaps, namespace: a, name: b}";
        let phase = format!("phase: one\nsteps:\n  - {{id: a, {extra} edit: {{target: {target}, jq: '{jq}'}}}}\n");
        load(&phase).map_err(|problems| problems.to_string()).unwrap().step("a").unwrap().digest()
    };
    assert_eq!(digest("", "."), "41f2a390e8c88805");
    assert_eq!(digest("about: words, limit: 1m,", "."), digest("", "."));
    assert_ne!(digest("", ".a = 1"), digest("", "."));
}

#[test]
fn what_cannot_be_run_is_refused_at_load() {
    for (steps, part) in [
        ("[{id: a}]", "exactly one action"),
        ("[{capture: {b: 1}}]", "needs an `id`"),
        ("[{id: a, approve: {message: go}}]\npreflight: true", "may not wait for approval"),
        ("[{id: a, approve: {message: '${ $b }'}}]", "unknown variable `$b`"),
        ("[{id: a, check: {findings: empty, suspects: $b}}]", "unknown variable `$b`"),
        ("[{id: a, exec: {command: [x], rerunIsSafe: true, doneWhen: $b}}]", "unknown variable `$b`"),
        ("[{id: a, exec: {command: [x], rerunIsSafe: true, directory: '${ $b }'}}]", "unknown variable `$b`"),
        ("[{id: a, exec: {command: [x], rerunIsSafe: true, env: {A: '${ $b }'}}}]", "unknown variable `$b`"),
        ("[{id: a, exec: {command: [x], rerunIsSafe: true, env: {A=B: c}}}]", "name of an environment variable"),
        ("[{id: A_1, capture: {b: 1}}]", "lower-case"),
        ("[{id: a, capture: {now: 1}}]", "exists already"),
        ("[{id: a, capture: {b: $item}}]", "unknown variable `$item`"),
        ("[{id: a, delete: {target: {resource: pods}}}]", "must be one object"),
        ("[{id: a, exec: {command: [x], rerunIsSafe: true}}]\npreflight: true", "may not change anything"),
        (&format!("[]\n#{}", "x".repeat(1 << 20)), "limit of 1 MiB"),
    ] {
        let found = problems(&format!("phase: one\nsteps: {steps}\n"));
        assert!(found.len() == 1 && found[0].1.contains(part), "{found:?}");
    }
}

#[test]
fn a_file_without_a_name_continues_the_phase_before_it() {
    let main = MAIN.replace("[one.yaml]", "[one.yaml, two.yaml]");
    let files = [("pipeline.yaml", main.as_str()), ("two.yaml", "steps: [{id: b, capture: {b: $a}}]")];
    let pipeline = sound(load_with("phase: one\npreflight: true\nsteps: [{id: a, capture: {a: 1}}]", &files));
    assert!(pipeline.phases.iter().all(|phase| &*phase.phase == "one" && phase.preflight));
    assert_eq!(ids(pipeline.steps()), ["a", "b"]);
}
