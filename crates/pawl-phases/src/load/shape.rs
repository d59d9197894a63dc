//! Which of a step's fields go together.

use crate::model::{Action, Job, OnAbort, OnFailure, Step};

/// What is wrong with a step, whatever stands around it.
pub(super) fn faults(step: &Step, is_repair: bool) -> Vec<String> {
    let actions = step.actions();
    let count = actions.len() + usize::from(step.include.is_some());
    if count != 1 {
        return vec![format!("a step needs exactly one action, and this has {count}")];
    }
    let mut faults = match actions[..] {
        [] | [Action::Group(_)] => of_group(step, is_repair),
        [action, ..] => of_action(step, action, is_repair),
    };
    if step.with.is_some() && step.include.is_none() {
        faults.push("`with` goes only with `include`".into());
    }
    if step.item_name.is_some() && step.for_each.is_none() {
        faults.push("`as` goes only with `forEach`".into());
    }
    if step.key.is_some() && step.for_each.is_none() {
        faults.push("`key` goes only with `forEach`".into());
    }
    if is_repair && step.transient == Some(true) {
        faults.push("a repair cannot be transient; say how often it may run with `times`".into());
    }
    faults
}

/// A step with every step inside it, before includes have been put in place.
pub(super) fn with_inner_steps(step: &Step) -> Vec<&Step> {
    let included = step.included.iter().flat_map(|included| &included.content.steps);
    let inner = step.steps.iter().flatten().chain(included).flat_map(with_inner_steps);
    [step].into_iter().chain(inner).collect()
}

/// Why a step cannot run again on each resume, if it cannot.
pub(super) fn against_transient(action: Action) -> Option<&'static str> {
    match action {
        Action::Job(_) => Some("each resume would start another Job, even beside one that is still at work"),
        Action::Helm(_) | Action::HelmRollback(_) => Some("each resume would run Helm again, with the chart's hooks"),
        Action::Approve(_) => Some("an approval is given once"),
        Action::Exec(exec) if !exec.rerun_is_safe && exec.done_when.is_none() => {
            Some("each resume would run the program again, and it has neither `rerunIsSafe: true` nor `doneWhen`")
        }
        _ => None,
    }
}

/// Why `recheck` cannot name a step, if it cannot.
pub(super) fn against_recheck(named: &Step) -> Option<String> {
    let runs_once = match named.actions()[..] {
        [] | [Action::Group(_) | Action::Check(_) | Action::Wait(_) | Action::Probe(_) | Action::Capture(_)] => false,
        _ => named.for_each.is_none() && named.when.is_none(),
    };
    if runs_once {
        return Some("it has no `forEach` and no `when`, and nothing that it has done is done again".into());
    }
    let has_a_result = |step: &&Step| matches!(step.actions()[..], [Action::Job(job)] if job.into.is_some());
    let job = with_inner_steps(named).into_iter().skip(1).find(has_a_result)?;
    Some(format!("the result of its Job `{}` is gone once the group has ended", &*job.id))
}

/// The faults of a group or an include.
fn of_group(step: &Step, is_repair: bool) -> Vec<String> {
    let of_one_action = [
        ("recheck", !step.recheck.is_empty()),
        ("limit", step.limit.is_some()),
        ("softLimit", step.soft_limit.is_some()),
        ("repair", !step.repair.is_empty()),
        ("onFailure", step.on_failure != OnFailure::default()),
        ("onAbort", step.on_abort != OnAbort::default()),
        ("sensitive", step.sensitive),
        ("unsettles", !step.unsettles.is_empty()),
    ];
    let mut faults: Vec<String> = given(of_one_action)
        .map(|field| format!("`{field}` does not go with `steps` or `include`; give it to the steps inside"))
        .collect();
    if step.is_spliced() {
        let of_a_group = [
            ("when", step.when.is_some()),
            ("forEach", step.for_each.is_some()),
            ("read", !step.read.is_empty()),
            ("transient", step.transient.is_some()),
        ];
        faults.extend(given(of_a_group).map(|field| format!("an include with `{field}` needs an `id`")));
    }
    if is_repair {
        faults.push("a repair cannot be a group or an include; name several repairs under `run`".into());
    }
    faults
}

fn given(fields: impl IntoIterator<Item = (&'static str, bool)>) -> impl Iterator<Item = &'static str> {
    fields.into_iter().filter(|(_, is_given)| *is_given).map(|(field, _)| field)
}

fn of_action(step: &Step, action: Action, is_repair: bool) -> Vec<String> {
    let can_be_restored = matches!(
        action,
        Action::Edit(_)
            | Action::Apply(_)
            | Action::Drain(_)
            | Action::Job(_)
            | Action::ManagedChart(_)
            | Action::NodePlan(_)
    );
    match action {
        _ if step.on_abort == OnAbort::Restore && !can_be_restored => vec![
            "an abort cannot take this step back: `onAbort: restore` goes only with `edit`, `apply`, `drain`, `job`, \
             `managedChart` and `nodePlan`"
                .into(),
        ],
        _ if !action.variables().is_empty() && (step.for_each.is_some() || is_repair) => {
            vec!["a step that sets a variable cannot have `forEach`, or be a repair".into()]
        }
        Action::Wait(wait) if wait.until.is_empty() => vec!["a wait needs a clause under `until`".into()],
        Action::HostFile(file) if file.changes().len() != 1 => {
            vec!["`hostFile` needs exactly one of `jq`, `remove: true` and `copyOf`".into()]
        }
        Action::Job(job) => Job::fault_in(&serde_json::json!(job.spec)).map(String::from).into_iter().collect(),
        Action::Exec(exec) => {
            let names = exec.env.iter().flatten().map(|(name, _)| name);
            let unusable = names.filter(|name| name.is_empty() || name.contains(['=', '\0']));
            unusable.map(|name| format!("{name:?} cannot be the name of an environment variable")).collect()
        }
        _ => Vec::new(),
    }
}
