//! What a pipeline's author says about its phases and steps, found by the paths that events carry.

use std::collections::HashMap;

use pawl_phases::Pipeline;
use pawl_phases::model::{Action, Step};

use crate::output::Line;

/// How the engine begins the reason for a step whose `when` is false.
const UNMET_CONDITION: &str = "only when ";

#[derive(Default)]
pub(crate) struct Outline {
    phases: HashMap<String, Line>,
    /// By path, without the labels of items.
    steps: HashMap<String, Option<Line>>,
}

impl Outline {
    pub(crate) fn of(pipeline: &Pipeline) -> Self {
        let mut outline = Self::default();
        for phase in &pipeline.phases {
            if let Some(about) = &phase.about {
                outline.phases.entry(phase.phase.to_string()).or_insert_with(|| Line::prose(about));
            }
            phase.steps.iter().chain(&phase.repairs).for_each(|step| outline.add("", step));
        }
        outline
    }

    fn add(&mut self, group: &str, step: &Step) {
        let path = format!("{group}{}", &*step.id);
        if let Action::Group(steps) = step.action() {
            steps.iter().for_each(|inner| self.add(&format!("{path}/"), inner));
        }
        self.steps.insert(path, step.about.as_deref().map(Line::prose));
    }

    pub(super) fn about_phase(&self, phase: &str) -> Option<&Line> {
        self.phases.get(phase)
    }

    /// A path may go on below its step, to one of the step's parts.
    fn about_step(&self, path: &str) -> Option<&Line> {
        let path = without_labels(path);
        let mut ancestors = std::iter::successors(Some(path.as_str()), |path| Some(path.rsplit_once('/')?.0));
        ancestors.find_map(|path| self.steps.get(path))?.as_ref()
    }

    pub(super) fn why_skipped(&self, step: &str, reason: &str) -> Line {
        why_skipped(self.about_step(step), reason)
    }
}

/// Why a step was skipped. Its author's words, if there are any, stand in for an expression.
pub(crate) fn why_skipped(about: Option<&Line>, reason: &str) -> Line {
    let is_condition = reason.starts_with(UNMET_CONDITION);
    match about {
        Some(about) if is_condition => Line::new(format!("does not apply here: {about}")),
        None if is_condition => Line::prose(reason),
        _ => Line::new(reason),
    }
}

/// `each-node[node-2]/drain` gives `each-node/drain`. A label may hold slashes and brackets of its own.
pub(crate) fn without_labels(path: &str) -> String {
    let mut bare = String::new();
    let mut rest = path;
    while let Some((before, label)) = rest.split_once('[') {
        bare.push_str(before);
        rest = label.find("]/").map_or("", |end| &label[end + 1..]);
    }
    bare + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_left_out_whatever_they_hold() {
        assert_eq!(without_labels("each[ns/a]/inner[x[0]]/drain"), "each/inner/drain");
        assert_eq!(without_labels("pause[a]"), "pause");
    }
}
