//! What the journal keeps of the phase files, for the commands that run without them.

use pawl_phases::Pipeline;
use pawl_phases::model::{Action, Step};

use crate::journal::{Happening, Outline, StepPath};
use crate::steps::LONGEST_NOTE;
use crate::stop::{Reason, Result};

/// In bytes: the part of the checkpoint that depends on the pipeline alone.
const ROOM: usize = 384 << 10;
/// How many steps one entry of the history describes.
const STEPS_PER_ENTRY: usize = 50;

/// Every step and repair with its path, which has no items. A group comes before its steps.
pub(super) fn every_step(pipeline: &Pipeline) -> Vec<(StepPath, &Step)> {
    fn gather<'a>(steps: &'a [Step], group: &StepPath, all: &mut Vec<(StepPath, &'a Step)>) {
        for step in steps {
            let path = group.child(&step.id);
            all.push((path.clone(), step));
            if !step.repair.is_empty() {
                let repairs = step.includes.iter().flat_map(|include| &include.repairs);
                all.extend(repairs.map(|repair| (StepPath::parse(&repair.id), repair)));
            }
            if let Action::Group(inner) = step.action() {
                gather(inner, &path, all);
            }
        }
    }
    let mut all = Vec::new();
    for steps in pipeline.phases.iter().flat_map(|file| [&file.steps, &file.repairs]) {
        gather(steps, &StepPath::default(), &mut all);
    }
    all
}

pub(super) fn of(pipeline: &Pipeline) -> Outline {
    let mut outline = Outline::default();
    for file in &pipeline.phases {
        outline
            .phases
            .entry(file.phase.to_string())
            .or_default()
            .extend(file.steps.iter().map(|step| step.id.to_string()));
    }
    let in_a_phase: std::collections::HashSet<_> =
        outline.phases.values().flatten().map(|id| StepPath::parse(id)).collect();
    outline.inner_steps =
        every_step(pipeline).into_iter().map(|(path, _)| path).filter(|path| !in_a_phase.contains(path)).collect();
    outline
}

/// What the steps are for, as entries of the history.
pub(super) fn descriptions(pipeline: &Pipeline) -> Vec<Happening> {
    let about = |(path, step): (StepPath, &Step)| Some((path.to_string(), step.about.clone()?));
    let all: Vec<_> = every_step(pipeline).into_iter().filter_map(about).collect();
    all.chunks(STEPS_PER_ENTRY).map(|steps| Happening::Described { steps: steps.iter().cloned().collect() }).collect()
}

/// Refuses a pipeline whose steps alone could fill the checkpoint. Those of a phase stay there to the end, with what
/// they capture; items and the steps of groups move to the archive.
pub(super) fn ensure_room(pipeline: &Pipeline) -> Result<()> {
    const RECORD: usize = 64;
    let size = |(path, step): &(StepPath, &Step)| {
        let name = path.to_string().len();
        let variables =
            if let Action::Capture(variables) = step.action() { variables.keys().collect() } else { Vec::new() };
        let values = variables.iter().map(|variable| variable.len() + RECORD).sum::<usize>();
        let items = step.for_each.as_ref().map_or(0, |_| name + RECORD);
        let note = step.when.as_ref().map_or(0, |when| when.text().len().min(LONGEST_NOTE) + RECORD);
        if path.is_top_level() { 3 * name + RECORD + values + items + note } else { name + values + 3 }
    };
    let steps = every_step(pipeline);
    match steps.iter().map(size).sum::<usize>() {
        needed if needed > ROOM => Err(Reason::BadInput.because(format!(
            "the pipeline's {} steps do not fit in the journal: they need {} KiB, and the limit is {} KiB; put them in groups, or use `forEach`",
            steps.len(),
            needed >> 10,
            ROOM >> 10
        ))),
        _ => Ok(()),
    }
}
