use super::*;

fn warnings(loaded: Result<Pipeline, Problems>) -> Vec<(usize, String)> {
    sound(loaded).warnings.into_iter().map(|warning| (warning.line.unwrap_or(0), warning.message)).collect()
}

/// The warnings about one step, which stands on line 5.
fn of_step(step: &str) -> Vec<(usize, String)> {
    let read = "read: {web: {resource: deployments.apps, namespace: a, name: web}}";
    warnings(load(&format!("phase: one\n{read}\nsteps:\n  - id: a\n    {step}\n")))
}

#[track_caller]
fn assert_one(found: &[(usize, String)], line: usize, part: &str) {
    assert!(matches!(found, [(at, message)] if *at == line && message.contains(part)), "{found:?}");
}

#[test]
fn the_shipped_pipelines_have_no_warning() {
    for name in Pipeline::shipped() {
        assert_eq!(Problems(sound(Pipeline::load(name)).warnings).to_string(), "");
    }
}

#[test]
fn an_expression_that_is_not_a_whole_value_is_pointed_out() {
    for step in [
        "apply: {objects: {image: 'shop:${ $inputs.settle }'}}",
        "apply: {objects: {image: 'shop:${inputs.settle}'}}",
        "apply: {objects: {'${ $inputs.settle }': a}}",
        r#"edit: {target: web, jq: '.image = "shop:${ $inputs.settle }"'}"#,
    ] {
        assert_one(&of_step(step), 5, "is not replaced");
    }
    let shell = "exec: {command: [sh, -c, 'echo ${HOME} ${1:-a}', '${ $inputs.settle }'], rerunIsSafe: true}";
    assert_eq!(of_step(shell), []);
}

#[test]
fn a_variable_without_its_braces_and_braces_in_a_of_a_shell_are_pointed_out() {
    for step in ["apply: {objects: {image: $inputs.settle}}", "approve: {message: $web.metadata.name}"] {
        assert_one(&of_step(step), 5, "put it inside ${ … }");
    }
    let of_a_shell = "exec: {command: [echo, $HOME], rerunIsSafe: true}";
    assert_eq!(of_step(of_a_shell), []);
    let main = "name: a\ninputs: {x: {}}\njournal: {namespace: '${ $inputs.x }', subject: a}\nphases: [one.yaml]";
    let files = [("pipeline.yaml", main), ("one.yaml", "phase: one\nsteps: [{id: a, capture: {b: 1}}]")];
    assert_one(&warnings(load_with("", &files)), 3, "this field takes no expression");
}

#[test]
fn an_expression_that_reads_a_null_input_is_pointed_out() {
    for step in [
        "wait: {until: {a: .status.ready == true}}",
        "wait: {until: {a: rolled_out}}",
        "wait: {until: {a: 'expect(.ready; 1)'}}",
        "check: {findings: 'select(.spec.paused) | 1'}",
        "capture: {b: '$web as $x | {name}'}",
        "approve: {message: '${ .name }'}",
        "steps: [{id: b, when: .spec, capture: {b: 1}}]",
    ] {
        assert_one(&of_step(step), 5, "always null");
    }
    for step in [
        "wait: {target: web, until: {a: rolled_out}, fail: .status.reason}",
        "wait: {until: {a: $web | rolled_out}}",
        "check: {findings: 'select(any($web[]; .ready)) | 1'}",
        "capture: {b: 'put(.a.b; $web.spec)'}",
        "edit: {target: web, jq: .spec.replicas += 1}",
    ] {
        assert_eq!(of_step(step), [], "{step}");
    }
}

#[test]
fn a_listed_file_that_is_empty_or_has_lost_its_phase_is_pointed_out() {
    let main = MAIN.replace("[one.yaml]", "[one.yaml, two.yaml]");
    let with = |two| {
        let files = [("pipeline.yaml", main.as_str()), ("two.yaml", two)];
        warnings(load_with("phase: one\nsteps: [{id: a, capture: {a: 1}}]", &files))
    };
    for empty in ["", "# soon\n", "phase: two\n"] {
        assert_one(&with(empty), 1, "has no steps");
    }
    assert_one(&with("steps: [{id: b, capture: {b: 1}}]"), 1, "continues `one`");
    assert_eq!(with("phase: two\nsteps: [{id: b, capture: {b: 1}}]"), []);
}

#[test]
fn an_invisible_character_is_named_whether_or_not_the_file_loads() {
    assert_one(&of_step("apply: {objects: {name\u{200b}: a}}"), 5, "U+200B, zero-width space");
    let found = problems("phase: one\nsteps:\n  - id:\u{a0}a\n    capture: {b: 1}\n");
    assert!(found.iter().any(|(line, message)| *line == 3 && message.contains("U+00A0, no-break space")), "{found:?}");
}

#[test]
fn a_variable_that_is_used_too_early_is_traced_to_its_step() {
    let phase = "phase: one\nsteps: [{id: a, capture: {a: $zone}}, {id: note, capture: {zone: 1}}]";
    assert_one_problem(load(phase), "unknown variable `$zone` here: step `note` captures it");
}
