//! Which of a step's fields go together.

use crate::model::{Action, OnAbort, OnFailure, Step};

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
    faults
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
    match action {
        _ if !action.variables().is_empty() && (step.for_each.is_some() || is_repair) => {
            vec!["a step that sets a variable cannot have `forEach`, or be a repair".into()]
        }
        Action::Wait(wait) if wait.until.is_empty() => vec!["a wait needs a clause under `until`".into()],
        Action::HostFile(file) if file.changes().len() != 1 => {
            vec!["`hostFile` needs exactly one of `jq`, `remove: true` and `copyOf`".into()]
        }
        Action::Exec(exec) => {
            let names = exec.env.iter().flatten().map(|(name, _)| name);
            let unusable = names.filter(|name| name.is_empty() || name.contains(['=', '\0']));
            unusable.map(|name| format!("{name:?} cannot be the name of an environment variable")).collect()
        }
        _ => Vec::new(),
    }
}
