//! An operator's orders as they are typed, and whether they make sense for the run as it stands.

use indexmap::IndexMap;
use pawl_phases::{nearest, unknown};

use super::RunStatus;
use crate::event::{Diagnosis, first_few};
use crate::journal::{Entry, GateKind, Happening, Instruction, Journal, State, StepPath, StepState, Stored};
use crate::stop::{Reason, Result};

/// `step` is a path, such as `drain`, `each-node[node-2]` or `each-node[node-2]/drain`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Order {
    Retry {
        step: String,
    },
    Skip {
        step: String,
        reason: String,
    },
    /// Takes a skip back, while the step has not been passed.
    Unskip {
        step: String,
    },
    /// Has a wait or a check pass over one object, and go on judging the rest.
    Accept {
        step: String,
        object: String,
        reason: String,
    },
    /// `step` may be a phase. Without it, whatever the run is waiting for is approved.
    Approve {
        step: Option<String>,
        reason: Option<String>,
    },
}

/// What an order that has been stored was taken to mean.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Receipt {
    /// As it was before the order.
    pub run: RunStatus,
    pub step: String,
    /// Who gave it, as the API server knows them.
    pub by: Option<String>,
    /// For a skip: the steps that will not run, with what each is for.
    pub leaves_out: Vec<String>,
    /// For an acceptance: the step is held up, and not by the object that it names.
    pub unmatched: Option<Unmatched>,
}

#[derive(Clone, Debug, serde::Serialize)]
pub struct Unmatched {
    /// The object at fault whose name is most like it.
    pub nearest: Option<String>,
}

fn refuse<T>(why: String) -> Result<T> {
    Err(Reason::BadInput.because(why))
}

impl Order {
    pub(super) fn instruction_for(self, journal: &Journal) -> Result<Instruction> {
        Ok(match self {
            Self::Retry { step } => Instruction::Retry { step: open_step(journal, known_step(journal, &step)?)? },
            Self::Skip { step, reason } => Instruction::Skip { step: known_step(journal, &step)?, reason },
            Self::Unskip { step } => Instruction::Unskip { step: skipped_step(journal, known_step(journal, &step)?)? },
            Self::Accept { step, object, reason } => {
                Instruction::Accept { step: known_step(journal, &step)?, object, reason }
            }
            Self::Approve { step, reason } => {
                let (kind, step) = to_approve(journal, step)?;
                Instruction::Approve { step, reason, gate: Some(kind) }
            }
        })
    }
}

fn known_step(journal: &Journal, typed: &str) -> Result<StepPath> {
    let path = StepPath::parse(typed);
    let outlined =
        journal.outline.values().flatten().map(|id| StepPath::parse(id)).chain(journal.inner_steps.iter().cloned());
    // Format 1 has no list of the repairs, which go by their bare ids. Nor has it groups.
    let repairs = journal.steps.iter().filter(|_| journal.inner_steps.is_empty()).map(|it| StepPath::parse(&it.1.id));
    let recorded = journal.steps.iter().map(|(path, _)| path.without_items());
    let known: indexmap::IndexSet<_> = outlined.chain(recorded).chain(repairs).collect();
    if journal.state == State::Aborting && path.top() == "abort" {
        return Ok(path);
    }
    if known.contains(&path.without_items()) {
        return ensure_items_exist(journal, &path).map(|()| path);
    }
    let paths = known.iter().map(StepPath::to_string);
    match paths.clone().find(|known| known.ends_with(&format!("/{}", path.without_items()))) {
        Some(whole) => refuse(format!("step {typed} is inside a group; give its whole path, as in `{whole}`")),
        None => refuse(unknown("step", typed, paths)),
    }
}

/// An order for a mistyped item would be passed over in silence. Only a list that the checkpoint holds can tell.
fn ensure_items_exist(journal: &Journal, path: &StepPath) -> Result<()> {
    for item in std::iter::successors(Some(path.clone()), StepPath::parent) {
        let listed =
            item.loop_of().and_then(|step| journal.loops.get(&step)).filter(|list| list.labelled && !list.lapsed);
        let (Some(label), Some(Stored::Plain(list))) = (item.label(), listed.map(|list| &list.items)) else { continue };
        let labels: Vec<_> = list["items"].as_array().into_iter().flatten().filter_map(|it| it[0].as_str()).collect();
        // Format 1 knew some items by their position.
        if !labels.contains(&label) && !label.parse().is_ok_and(|position: usize| position < labels.len()) {
            return refuse(unknown("item", label, labels));
        }
    }
    Ok(())
}

/// A step that can be tried again.
fn open_step(journal: &Journal, step: StepPath) -> Result<StepPath> {
    let records = journal.steps.iter().filter(|(path, record)| step.contains(path) || record.id == step.to_string());
    let states: Vec<_> = records.map(|(_, record)| record.state).collect();
    let blamed = journal.failure.as_ref().and_then(|stop| stop.step.as_deref()).map(StepPath::parse);
    if states.contains(&StepState::Running) || blamed.is_some_and(|blamed| step.contains(&blamed)) || !journal.committed
    {
        Ok(step)
    } else if states.is_empty() && !has_passed(journal, &step) {
        refuse(format!("step {step} has not begun"))
    } else {
        refuse(format!("step {step} has finished, and pawl runs nothing twice"))
    }
}

/// A skip that can still be taken back.
fn skipped_step(journal: &Journal, step: StepPath) -> Result<StepPath> {
    if !journal.skips.keys().any(|skipped| step.names(skipped)) {
        let skipped: Vec<_> = journal.skips.keys().map(StepPath::to_string).collect();
        let known = if skipped.is_empty() { "no step is".into() } else { format!("these are: {}", skipped.join(", ")) };
        return refuse(format!("step {step} is not to be skipped; {known}"));
    }
    match journal.committed && has_passed(journal, &step) {
        true => refuse(format!("step {step} has been passed, and pawl does not go back")),
        false => Ok(step),
    }
}

/// The checkpoint may have lost an item's record to the archive, but not that of the step of the phase around it.
fn has_passed(journal: &Journal, step: &StepPath) -> bool {
    [step, &StepPath::parse(step.top())].iter().any(|path| journal.step_state(path).has_ended())
}

/// The gate that the run waits at comes first, so that an order which is given twice passes no second one.
fn to_approve(journal: &Journal, typed: Option<String>) -> Result<(GateKind, StepPath)> {
    let waiting = journal.diagnosis.as_ref().filter(|diagnosis| diagnosis.clause == Diagnosis::APPROVAL);
    let Some(name) = typed.or_else(|| waiting.map(|diagnosis| diagnosis.step.clone())) else {
        return refuse("the run is not waiting for approval; to approve in advance, name the step or the phase".into());
    };
    let path = StepPath::parse(&name);
    if let Some(step) = journal.waiting_at(&path) {
        return Ok((GateKind::Step, step.clone()));
    }
    match known_step(journal, &name) {
        _ if journal.is_paused_before(&name) => Ok((GateKind::Pause, path)),
        Err(_) if journal.outline.contains_key(&name) => Ok((GateKind::Pause, path)),
        step => Ok((GateKind::Step, step?)),
    }
}

/// Such an acceptance is stored all the same, since its object may be at fault later. Where the journal cannot tell,
/// the step itself will.
pub(super) fn unmatched(instruction: &Instruction, journal: &Journal, run: &RunStatus) -> Option<Unmatched> {
    let Instruction::Accept { step, object, .. } = instruction else { return None };
    let is_meant = |path: &str| step.contains(&StepPath::parse(path));
    let awaited = run.diagnosis.as_ref().filter(|wait| is_meant(&wait.step)).map(|wait| &wait.acceptable);
    let has_failed = run.failure.as_ref().and_then(|stop| stop.step.as_deref()).is_some_and(is_meant);
    let lists = awaited.into_iter().chain(has_failed.then_some(&run.at_fault));
    let at_fault = lists.max_by_key(|names| names.len())?;
    let is_whole_list = at_fault.len() < Diagnosis::MOST_ACCEPTABLE;
    let is_unmatched = is_whole_list && !at_fault.contains(object) && !journal.is_in_force(instruction);
    is_unmatched.then(|| Unmatched { nearest: nearest(object, at_fault) })
}

/// What a skip leaves out, in the words of the phase files.
pub(super) fn left_out_by(instruction: &Instruction, journal: &Journal, history: &[Entry]) -> Vec<String> {
    let Instruction::Skip { step, .. } = instruction else { return Vec::new() };
    let described = history
        .iter()
        .filter_map(|entry| if let Happening::Described { steps } = &entry.what { Some(steps) } else { None });
    let about: IndexMap<_, _> = described.flatten().collect();
    let outer = step.without_items();
    let inner = journal.inner_steps.iter().filter(|inner| outer.encloses(inner));
    let describe = |path: &StepPath| match about.get(&path.without_items().to_string()) {
        Some(about) => format!("{path}: {}", about.trim()),
        None => path.to_string(),
    };
    first_few(&[step].into_iter().chain(inner).map(describe).collect::<Vec<_>>())
}
