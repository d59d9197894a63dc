//! Pipelines that were written for the first release keep loading, and its journals keep finding their steps.

use super::*;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/first-release");
const RELEASED: [&str; 2] = ["harvester", "rancher"];

/// The phase, id and digest of each step that a shipped pipeline had, in order.
fn released_steps(pipeline: &str) -> Vec<[String; 3]> {
    let text = std::fs::read_to_string(format!("{FIXTURES}/{pipeline}-steps.txt")).unwrap();
    text.lines().map(|line| line.split(' ').map(String::from).collect::<Vec<_>>().try_into().unwrap()).collect()
}

#[track_caller]
fn assert_holds_released_steps(pipeline: &Pipeline) {
    let released = released_steps(&pipeline.definition.name);
    let present = pipeline.phases.iter().flat_map(|phase| phase.steps.iter().map(|step| [&*phase.phase, &*step.id]));
    let kept: Vec<_> = present.filter(|[_, id]| released.iter().any(|[_, known, _]| known == id)).collect();
    assert_eq!(kept, released.iter().map(|[phase, id, _]| [phase, id]).collect::<Vec<_>>());
}

#[test]
fn the_released_builtin_paths_give_the_released_steps() {
    for fixture in ["harvester-builtin", "rancher-builtin", "harvester-copy"] {
        assert_holds_released_steps(&sound(Pipeline::load(&format!("{FIXTURES}/{fixture}"))));
    }
}

#[test]
fn the_released_builtin_phases_need_no_newer_library_than_the_released_ones() {
    let main = std::fs::read_to_string(format!("{FIXTURES}/harvester-builtin/pipeline.yaml")).unwrap();
    let names = ["releases.jq", "harvester.jq"];
    let main = names.iter().fold(main, |main, name| main.replace(&format!("builtin:harvester/{name}"), name));
    let texts = names.map(|name| std::fs::read_to_string(format!("{FIXTURES}/harvester-copy/{name}")).unwrap());
    sound(load_with("", &[("pipeline.yaml", &main), (names[0], &texts[0]), (names[1], &texts[1])]));
}

#[test]
fn the_shipped_pipelines_hold_the_released_steps() {
    for name in RELEASED {
        assert_holds_released_steps(&sound(Pipeline::load(name)));
    }
}

/// A resume refuses a change to the step in flight, and only preflight is begun afresh.
#[test]
fn a_released_run_can_be_resumed_in_any_step_after_preflight() {
    let mut changed = String::new();
    for name in RELEASED {
        let pipeline = sound(Pipeline::load(name));
        for [phase, id, digest] in released_steps(name) {
            let is_preflight = pipeline.phases.iter().any(|known| *known.phase == *phase && known.preflight);
            let present = pipeline.step(&id).unwrap().digest();
            if !is_preflight && present != digest {
                changed += &format!("\"{present}\": \"{digest}\" # {name}: {id}\n");
            }
        }
    }
    assert!(changed.is_empty(), "if a run in flight can take these changes, phases/reworded.yaml needs:\n{changed}");
}
