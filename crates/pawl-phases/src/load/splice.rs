//! Replaces each include by its steps, so that nothing after loading meets one.

use std::mem::take;
use std::rc::Rc;

use crate::model::{Include, Phase, Step};

pub(super) fn phase(mut phase: Phase) -> Phase {
    for mut step in take(&mut phase.steps) {
        let joins_phase = step.is_spliced() && step.with.is_none();
        match step.included.take_if(|_| joins_phase) {
            Some(included) => {
                let content = self::phase(included.content);
                phase.read.extend(content.read);
                phase.repairs.extend(content.repairs);
                phase.steps.extend(content.steps);
            }
            None => phase.steps.extend(entry(step)),
        }
    }
    phase
}

fn list(steps: Vec<Step>) -> Vec<Step> {
    steps.into_iter().flat_map(entry).collect()
}

/// The steps that one entry of a list stands for.
fn entry(mut step: Step) -> Vec<Step> {
    let Some(included) = step.included.take() else {
        step.steps = step.steps.map(list);
        return vec![step];
    };
    let Phase { read, repairs, steps, .. } = included.content;
    let include = Rc::new(Include { with: step.with.take().unwrap_or_default(), read, repairs });
    let mut steps = list(steps);
    for inner in &mut steps {
        inner.includes.insert(0, include.clone());
    }
    if step.is_spliced() {
        return steps;
    }
    (step.include, step.steps) = (None, Some(steps));
    vec![step]
}
