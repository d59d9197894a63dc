use super::*;
use crate::model::Action;

const PART: &str = r#"
read: {state: {resource: configmaps, namespace: a, name: b}}
steps:
  - {id: note, capture: {seen: $state}}
  - {id: ready, wait: {target: state, until: {a: "true"}}, repair: [{after: 1m, run: [nudge]}]}
repairs:
  - {id: nudge, edit: {target: state, jq: .}}
"#;

/// Loads these steps, in a folder whose `part.yaml` holds `part`.
fn including(steps: &str, part: &str) -> Result<Pipeline, Problems> {
    load_with(&format!("phase: one\nsteps: {steps}\n"), &[("part.yaml", part)])
}

#[test]
fn a_plain_include_joins_its_phase() {
    let later = "{id: later, wait: {target: state, until: {a: $seen}}, repair: [{after: 1m, run: [nudge]}]}";
    let pipeline = sound(including(&format!("[{{include: part.yaml}}, {later}]"), PART));
    assert_eq!(ids(&pipeline.phases[0].steps), ["note", "ready", "later"]);
    assert!(pipeline.step("nudge").is_some() && pipeline.source("state").is_some());
    assert!(pipeline.steps().all(|step| step.includes.is_empty() && !step.shipped));
}

#[test]
fn an_include_with_variables_keeps_its_sources_and_repairs_to_itself() {
    let pipeline = sound(including("[{include: part.yaml, with: {a: 1}}, {id: later, capture: {b: $seen}}]", PART));
    assert_eq!(ids(pipeline.steps()), ["note", "nudge", "ready", "later"]);
    assert!(pipeline.step("nudge").is_none() && pipeline.source("state").is_none());
    let [note, ready, later] = &pipeline.phases[0].steps[..] else { panic!("three steps") };
    assert!(Rc::ptr_eq(&note.includes[0], &ready.includes[0]) && later.includes.is_empty());

    for (later, part) in [
        ("capture: {b: $a}", "unknown variable `$a`"),
        ("capture: {b: $state}", "unknown variable `$state`"),
        ("wait: {until: {a: 1}}, repair: [{after: 1m, run: [nudge]}]", "unknown repair `nudge`"),
    ] {
        let steps = format!("[{{include: part.yaml, with: {{a: 1}}}}, {{id: later, {later}}}]");
        assert_one_problem(including(&steps, PART), part);
    }
}

#[test]
fn an_include_with_an_id_is_a_group_whose_item_its_variables_see() {
    let steps = "[{id: a, include: part.yaml}, {id: b, forEach: [1], include: ./part.yaml, with: {c: '${ $item }'}}]";
    let pipeline = sound(including(steps, PART));
    let group = pipeline.step("b").unwrap();
    let Action::Group(inside) = group.action() else { panic!("a group") };
    assert_eq!(ids(inside), ["note", "ready"]);
    assert!(group.includes.is_empty() && inside.iter().all(|step| step.includes[0].with.contains_key("c")));
    let own: Vec<_> = pipeline.own_files.iter().map(|(path, _)| path).collect();
    assert_eq!(own, ["pipeline.yaml", "one.yaml", "part.yaml"]);
}

#[test]
fn nested_includes_are_listed_outermost_first_and_may_shadow() {
    let files = [
        ("outer.yaml", "steps: [{include: inner.yaml, with: {a: '${ $a + 1 }', b: 2}}]"),
        ("inner.yaml", "steps: [{id: group, steps: [{id: use, capture: {c: $a + $b}}]}]"),
    ];
    let pipeline = sound(load_with("phase: one\nsteps: [{include: outer.yaml, with: {a: 1}}]", &files));
    let sizes = |step: &Step| step.includes.iter().map(|include| include.with.len()).collect::<Vec<_>>();
    assert_eq!(pipeline.steps().map(sizes).collect::<Vec<_>>(), [vec![1, 2], vec![]]);
}

#[test]
fn a_steps_digest_follows_the_variables_of_its_include() {
    let digest = |with: &str| {
        sound(including(&format!("[{{include: part.yaml, {with}}}]"), PART)).step("ready").unwrap().digest()
    };
    assert_eq!(digest("with: {}"), digest(""));
    assert_ne!(digest("with: {a: 1}"), digest("with: {a: 2}"));
}

#[test]
fn a_shipped_file_includes_shipped_files_even_in_a_users_pipeline() {
    let main = BUILTIN.get_file("rancher/pipeline.yaml").unwrap().contents_utf8().unwrap();
    let mut main: serde_json::Value = crate::yaml::parse(main).unwrap();
    for list in ["libraries", "phases"] {
        let relative = main[list].as_array_mut().unwrap().iter_mut().filter(|path| !path.to_string().contains(':'));
        relative.for_each(|path| *path = format!("builtin:rancher/{}", path.as_str().unwrap()).into());
    }
    let pipeline = sound(load_with("", &[("pipeline.yaml", &main.to_string()), ("11-checks.yaml", "not: this")]));
    assert_eq!(ids(pipeline.steps()), ids(sound(Pipeline::load("rancher")).steps()));
    assert!(pipeline.steps().all(|step| step.shipped));
}

#[test]
fn what_cannot_be_included_is_refused() {
    for (steps, part, message) in [
        ("[{include: absent.yaml}]", "", "cannot include `absent.yaml`"),
        ("[{include: ../part.yaml}]", "", "inside its folder"),
        ("[{include: builtin:absent.yaml}]", "", "no such file is shipped"),
        ("[{include: part.yaml}]", "phase: two", "has no `phase`"),
        ("[{include: part.yaml}]", "steps: [{include: ./part.yaml}]", "includes itself (part.yaml > ./part.yaml)"),
        ("[{include: part.yaml, when: 'true'}]", PART, "with `when` needs an `id`"),
        ("[{include: part.yaml, limit: 1m}]", PART, "`limit` does not go with"),
        ("[{include: part.yaml, capture: {a: 1}}]", PART, "exactly one action"),
        ("[{include: part.yaml, with: {inputs: 1}}]", PART, "pawl's own"),
        ("[{include: part.yaml, with: {a: 1, b: '${ $a }'}}]", PART, "unknown variable `$a`"),
        ("[{include: part.yaml}, {id: note, capture: {a: 1}}]", PART, "duplicate id `note`"),
        ("[{id: a, with: {b: 1}, capture: {c: 1}}]", "", "only with `include`"),
    ] {
        assert_one_problem(including(steps, part), message);
    }
}

#[test]
fn a_fault_in_an_included_file_is_shown_there_once() {
    let steps = "[{id: a, include: part.yaml}, {id: b, include: part.yaml}]";
    let found = including(steps, "steps:\n  - {id: a, capture: {b: 1}}\n  - capture: {c: 1}\n").err().unwrap().0;
    let [problem] = &found[..] else { panic!("{found:#?}") };
    assert!(problem.file.ends_with("part.yaml") && problem.line == Some(3), "{problem}");
}

#[test]
fn includes_that_multiply_are_refused_before_they_are_expanded() {
    let bomb = |padding: usize| {
        let level = |n: usize| {
            let includes = vec![format!("{{include: {}.yaml}}", n + 1); if n < 12 { 10 } else { 0 }].join(", ");
            (format!("{n}.yaml"), format!("steps: [{includes}]\n#{}", "x".repeat(padding)))
        };
        let files: Vec<_> = (0..=12).map(level).collect();
        let files: Vec<_> = files.iter().map(|(path, text)| (path.as_str(), text.as_str())).collect();
        load_with("phase: one\nsteps: [{include: 0.yaml}]", &files)
    };
    assert_one_problem(bomb(0), "limit of 10000 steps");
    assert_one_problem(bomb(100_000), "limit of 8 MiB");
}
