//! A wait's named clauses, and what to say of the first that does not hold.

use indexmap::IndexSet;
use pawl_phases::jq::Data;
use pawl_phases::model::{Clauses, Expr, Read, Wait};
use serde_json::{Value, json};

use super::acceptance::{Objection, is_accepted, objections, offer, warn_of_idle_acceptances};
use super::verdict::{Pending, Verdict};
use crate::cluster::{Address, Selection};
use crate::event::Diagnosis;
use crate::secret::MASK;
use crate::sources::{Scope, objects};
use crate::stop::{Reason, Result};

/// One input of the clauses, with its address if it is an object or a release.
type Subject = (Option<Address>, Data);

/// What a wait's target is now.
enum Target {
    Subjects(Vec<Subject>),
    Missing(Selection, String),
}

pub(super) async fn judge<'a>(scope: &mut Scope<'a, '_>, wait: &'a Wait) -> Result<Verdict> {
    if let Some(fail) = &wait.fail {
        ensure_not_hopeless(scope, wait, fail).await?;
    }
    let mut verdict = match target(scope, wait).await? {
        Target::Subjects(subjects) => judge_subjects(scope, &wait.until, &subjects).await?,
        Target::Missing(selection, observed) => {
            let diagnosis = Diagnosis::new("", Some(selection.to_string()), "exists", observed);
            Verdict::Pending(Pending { diagnosis, ..Pending::default() }.into())
        }
    };
    if let (Verdict::Pending(pending), Some(suspects)) = (&mut verdict, &wait.suspects) {
        let input = Data::from(&json!({"clause": pending.diagnosis.clause}));
        pending.suspects.extend(scope.bind(suspects).await?.shown(&input)?);
    }
    Ok(verdict)
}

async fn target<'a>(scope: &mut Scope<'a, '_>, wait: &'a Wait) -> Result<Target> {
    let Some(declared) = wait.target.as_ref().map(|target| scope.target(target)) else {
        return Ok(Target::Subjects(vec![(None, Data::default())]));
    };
    let selection = scope.selection(&declared).await?;
    if !matches!(declared.source.kind(), Read::Resource(_)) || declared.source.changes_since.is_some() {
        let value = scope.read(&declared).await?;
        return Ok(Target::Subjects(vec![(selection.and_then(|release| release.address()), value)]));
    }
    let selection = selection.ok_or_else(|| scope.bad("the target's name is null"))?;
    let address = |reference: &str| match reference.split_once('/') {
        Some((namespace, name)) => Address::new(&selection.resource, Some(namespace), name),
        None => Address::new(&selection.resource, None, reference),
    };
    Ok(match objects::by_reference(scope, declared.source, &selection).await? {
        Some(objects) if objects.is_empty() => Target::Missing(selection, "not found".into()),
        Some(objects) => Target::Subjects(objects.into_iter().map(|(name, it)| (Some(address(&name)), it)).collect()),
        None => {
            let observed = format!("this kind is not served{}", suggestion(scope, &selection.resource).await);
            Target::Missing(selection, observed)
        }
    })
}

/// A wait goes on even for what looks like a slip, since the kind may be about to be served.
async fn suggestion(scope: &Scope<'_, '_>, resource: &str) -> String {
    let near = scope.connection().cluster.near_resource(resource).await;
    near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default()
}

/// Fails the step if `fail` gives a reason.
async fn ensure_not_hopeless<'a>(scope: &mut Scope<'a, '_>, wait: &'a Wait, fail: &'a Expr) -> Result<()> {
    if reasons_to_fail(scope, wait, fail).await?.is_empty() {
        return Ok(());
    }
    // Watches of different kinds arrive in no order, so only what fresh lists show can end the step.
    scope.reread();
    let (messages, objects): (Vec<_>, Vec<_>) =
        reasons_to_fail(scope, wait, fail).await?.into_iter().map(|reason| (reason.message, reason.object)).unzip();
    if messages.is_empty() {
        return Ok(());
    }
    let (reporter, step) = (&scope.connection().reporter, scope.retry.step.clone());
    let details = reporter.masker.first_few(&messages);
    let objects: Vec<String> = objects.into_iter().flatten().collect();
    let acceptable = objects.clone();
    reporter.explain(Diagnosis { step, clause: "fail".into(), observed: messages, acceptable, ..Diagnosis::default() });
    warn_of_idle_acceptances(scope, &objects);
    offer(scope, objects);
    Err(Reason::Failed.because("waiting cannot mend this:").with(details))
}

/// `fail` takes the same inputs as the clauses, and `null` while the target is missing.
async fn reasons_to_fail<'a>(scope: &mut Scope<'a, '_>, wait: &'a Wait, fail: &'a Expr) -> Result<IndexSet<Objection>> {
    let (fail, mut reasons) = (scope.bind(fail).await?, IndexSet::new());
    // While a kind is not served, its objects only seem to be gone.
    if scope.unserved.is_some() {
        return Ok(reasons);
    }
    let subjects = match target(scope, wait).await? {
        Target::Subjects(subjects) => subjects,
        Target::Missing(..) => vec![(None, Data::default())],
    };
    let is_list = subjects.len() > 1;
    for (address, subject) in subjects {
        for mut reason in objections(scope, &fail.shown(&subject)?) {
            reason.object = reason.object.or_else(|| address.as_ref().filter(|_| is_list).map(Address::reference));
            if !reason.object.as_ref().is_some_and(|object| is_accepted(scope, object, &reason.message)) {
                reasons.insert(reason);
            }
        }
    }
    Ok(reasons)
}

async fn judge_subjects<'a>(scope: &mut Scope<'a, '_>, clauses: &'a Clauses, subjects: &[Subject]) -> Result<Verdict> {
    let (mut failing, mut identities, mut pending) = (Vec::new(), Vec::new(), Pending::default());
    let mut acceptable = IndexSet::new();
    for (address, subject) in subjects {
        let Some((diagnosis, objects)) = first_failing(scope, clauses, subject).await? else {
            let metadata = subject.get("metadata");
            identities.push(json!(["uid", "generation"].map(|field| metadata.get(field).json().unwrap_or_default())));
            continue;
        };
        let reference = address.as_ref().map(Address::reference);
        if reference.as_ref().is_some_and(|object| is_accepted(scope, object, &diagnosis.to_string())) {
            continue;
        }
        acceptable.extend(objects.iter().chain(&reference).cloned());
        // To accept the only subject would be to skip the step.
        pending.at_fault.extend(objects.into_iter().chain(reference.filter(|_| subjects.len() > 1)));
        pending.suspects.extend(address.iter().map(|address| json!(address)));
        failing.push(Diagnosis { object: address.as_ref().map(Address::to_string), ..diagnosis });
    }
    pending.diagnosis = match &failing[..] {
        [] => return Ok(Verdict::Holds(identities)),
        [only] => only.clone(),
        [first, ..] => {
            let observed = failing.iter().map(Diagnosis::to_string).collect();
            Diagnosis { clause: first.clause.clone(), observed, ..Diagnosis::default() }
        }
    };
    pending.diagnosis.acceptable = acceptable.into_iter().collect();
    Ok(Verdict::Pending(pending.into()))
}

/// The first of these clauses without an input that does not hold.
pub(crate) async fn failing_clause<'a>(scope: &mut Scope<'a, '_>, clauses: &'a Clauses) -> Result<Option<Diagnosis>> {
    Ok(first_failing(scope, clauses, &Data::default()).await?.map(|(diagnosis, _)| diagnosis))
}

/// The first clause that does not give a literal `true`, and the objects that its reasons name.
async fn first_failing<'a>(
    scope: &mut Scope<'a, '_>,
    clauses: &'a Clauses,
    input: &Data,
) -> Result<Option<(Diagnosis, Vec<String>)>> {
    for (name, expr) in clauses {
        let clause = scope.bind(expr).await?;
        let (mut diagnosis, mut objects) = (Diagnosis { clause: name.clone(), ..Diagnosis::default() }, Vec::new());
        diagnosis.observed = match (&scope.unserved, clause.shown(input)) {
            (_, Err(stop)) if stop.reason.is_signal() => return Err(stop),
            (Some(resource), _) => vec![format!("{resource} is not served{}", suggestion(scope, resource).await)],
            // An object in transition may lack what a clause expects, and have it a moment later.
            (_, Err(stop)) => vec![stop.cause],
            (_, Ok(outputs)) => match &outputs[..] {
                [Value::Bool(true)] => continue,
                [Value::String(reason)] => vec![reason.clone()],
                [Value::Array(reasons)] if !reasons.is_empty() => {
                    let standing = objections(scope, reasons);
                    if standing.is_empty() {
                        continue;
                    }
                    objects.extend(standing.iter().filter_map(|objection| objection.object.clone()));
                    standing.into_iter().map(|objection| objection.message).collect()
                }
                _ if let Some([observed, expected]) = sides(scope, expr, input).await? => {
                    diagnosis.expected = Some(expected);
                    vec![observed]
                }
                _ => vec![format!("`{}` gave {}", expr.text(), json!(outputs).to_string().trim_matches(['[', ']']))],
            },
        };
        return Ok(Some((diagnosis, objects)));
    }
    Ok(None)
}

/// The values of both sides of a clause of the form `A == B`.
async fn sides<'a>(scope: &mut Scope<'a, '_>, expr: &'a Expr, input: &Data) -> Result<Option<[String; 2]>> {
    let Some((left, right)) = expr.program().sides() else { return Ok(None) };
    let mut values = [String::new(), String::new()];
    for (side, value) in [left, right].into_iter().zip(&mut values) {
        let outputs = side.run(input, scope.variables(side.variables()).await?.0).unwrap_or_default();
        *value = match outputs.first().and_then(|output| scope.connection().masker().shown(output).ok()) {
            Some(found) if found == MASK => MASK.into(),
            Some(found) => found.to_string(),
            None => "nothing".into(),
        };
    }
    Ok(Some(values))
}
