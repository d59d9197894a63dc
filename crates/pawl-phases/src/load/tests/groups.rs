use super::*;
use crate::model::Action;

fn phase(steps: &str) -> Result<Pipeline, Problems> {
    load(&format!("phase: one\nsteps: {steps}\n"))
}

const NESTED: &str = r#"
  - {id: first, check: {findings: empty}}
  - id: each-node
    forEach: [a, b]
    as: node
    read: {object: {resource: nodes, name: "${ $node }"}}
    steps:
      - {id: note, capture: {disks: $object.disks}}
      - id: each-disk
        forEach: ${ $disks + [$item] }
        as: disk
        steps:
          - {id: first, recheck: [note, first], edit: {target: object, jq: "[$node, $disk, $item]"}}
  - {id: note, capture: {disks: 1}}
"#;

#[test]
fn a_group_lends_its_item_sources_and_captures_to_the_steps_inside() {
    let pipeline = sound(phase(NESTED));
    assert_eq!(ids(pipeline.steps()), ["first", "each-node", "note", "each-disk", "first", "note"]);
    assert!(pipeline.step("each-disk").is_none());
    assert!(matches!(pipeline.step("each-node").unwrap().action(), Action::Group([_, _])));
}

#[test]
fn a_group_writes_if_any_step_inside_it_does() {
    assert!(sound(phase(NESTED)).step("each-node").unwrap().action().writes());
    let reads = sound(phase("[{id: a, steps: [{id: b, capture: {c: 1}}]}]"));
    assert!(!reads.step("a").unwrap().action().writes());
}

#[test]
fn a_groups_digest_leaves_out_its_steps() {
    let digest = |text: &str| sound(phase(text)).step("each-node").unwrap().digest();
    assert_eq!(digest(&NESTED.replace("$object.disks", "$node")), digest(NESTED));
    assert_ne!(digest(&NESTED.replace("[a, b]", "[a]")), digest(NESTED));
}

#[test]
fn what_a_group_cannot_mean_is_refused() {
    for (steps, part) in [
        ("[{id: a, steps: [{id: b, capture: {c: 1}}]}, {id: d, capture: {e: $c}}]", "unknown variable `$c`"),
        ("[{id: a, forEach: [1], as: b, steps: []}, {id: d, capture: {e: $b}}]", "unknown variable `$b`"),
        ("[{id: a, forEach: '${ $b }', as: b, steps: []}]", "unknown variable `$b`"),
        ("[{id: a, forEach: [1], as: run, steps: []}]", "exists already"),
        ("[{id: a, as: b, steps: []}]", "only with `forEach`"),
        ("[{id: a, steps: [{id: b, capture: {c: 1}}, {id: b, capture: {d: 1}}]}]", "duplicate id `b`"),
        ("[{id: a, steps: [{id: b, capture: {c: 1}}]}, {id: d, recheck: [b], capture: {e: 1}}]", "earlier step `b`"),
        ("[{id: a, steps: [{id: b, recheck: [a], capture: {c: 1}}]}]", "earlier step `a`"),
        ("[{id: a, limit: 1m, steps: []}]", "`limit` does not go with"),
        ("[{id: a, onAbort: restore, steps: []}]", "`onAbort` does not go with"),
        ("[{id: a, capture: {b: 1}, steps: []}]", "exactly one action"),
        ("[]\nrepairs: [{id: a, steps: []}]", "a repair cannot be a group"),
        ("[{id: a, steps: [{id: b, apply: {objects: []}}]}]\npreflight: true", "may not change anything"),
    ] {
        assert_one_problem(phase(steps), part);
    }
}

#[test]
fn a_combination_with_no_sound_meaning_is_refused() {
    let job = |spec: &str| format!("job: {{namespace: a, name: b, into: c, spec: {{{spec}}}}}");
    let recheck = "{id: z, recheck: [a], wait: {until: {ready: 'true'}}}";
    let delete = "delete: {target: {resource: pods, name: b}}";
    for (steps, part) in [
        (format!("[{{id: a, transient: true, {}}}]", job("")), "another Job"),
        (format!("[{{id: a, transient: true, steps: [{{id: b, {}}}]}}]", job("")), "another Job"),
        ("[{id: a, transient: true, approve: {message: b}}]".into(), "an approval is given once"),
        ("[{id: a, transient: true, helmRollback: {release: b, namespace: c}}]".into(), "run Helm again"),
        ("[{id: a, transient: true, exec: {command: [b], rerunIsSafe: false}}]".into(), "run the program again"),
        (format!("[]\nrepairs: [{{id: a, transient: true, {delete}}}]"), "a repair cannot be transient"),
        (format!("[{{id: a, {delete}}}, {recheck}]"), "nothing that it has done is done again"),
        (format!("[{{id: a, steps: [{{id: b, {}}}]}}, {recheck}]", job("")), "the result of its Job `b` is gone"),
        (format!("[{{id: a, onAbort: restore, {delete}}}]"), "an abort cannot take this step back"),
        (format!("[{{id: a, key: .b, {delete}}}]"), "`key` goes only with `forEach`"),
        (format!("[{{id: a, {}}}]", job("template: {spec: {restartPolicy: OnFailure}}")), "say how often"),
    ] {
        assert_one_problem(phase(&steps), part);
    }
}

#[test]
fn groups_nest_sixteen_deep_and_no_deeper() {
    let nested = |depth| {
        let innermost = "[{id: a, capture: {b: 1}}]".to_owned();
        phase(&(0..depth).fold(innermost, |steps, _| format!("[{{id: a, steps: {steps}}}]")))
    };
    sound(nested(16));
    assert_one_problem(nested(17), "limit of 16");
}
