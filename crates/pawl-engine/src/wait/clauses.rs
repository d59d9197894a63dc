//! A wait's named clauses, and what to say of the first that does not hold.

use pawl_phases::jq::Data;
use pawl_phases::model::{Clauses, Expr, Read, Wait};
use serde_json::{Value, json};

use super::{Pending, Verdict};
use crate::cluster::Address;
use crate::helm::History;
use crate::scope::{Scope, line};
use crate::step::Task;
use crate::stop::Result;
use crate::{Diagnosis, Reason};

impl<'a> Task<'a, '_> {
    pub(super) async fn judge_clauses(&mut self, wait: &'a Wait) -> Result<Verdict> {
        if let Some(fail) = &wait.fail {
            let mut reasons = self.reasons(fail).await?;
            // Watches of different kinds arrive in no order, so only what fresh lists show can end the step.
            if !reasons.is_empty() {
                self.scope.view.forget();
                self.scope.refresh();
                reasons = self.reasons(fail).await?;
            }
            if !reasons.is_empty() {
                let diagnosis = Diagnosis {
                    step: self.key.clone(),
                    clause: "fail".into(),
                    observed: reasons.clone(),
                    ..Diagnosis::default()
                };
                self.run.link.explain(diagnosis);
                return Err(Reason::Failed
                    .because("waiting cannot mend this:")
                    .with(self.run.link.masker.first_few(&reasons)));
            }
        }
        let mut verdict = self.judge_target(wait).await?;
        if let (Verdict::Pending(pending), Some(suspects)) = (&mut verdict, &wait.suspects) {
            pending.suspects.extend(
                self.scope.bind(suspects).await?.outputs(&Data::from(&json!({"clause": pending.diagnosis.clause})))?,
            );
        }
        Ok(verdict)
    }

    async fn reasons(&mut self, fail: &'a Expr) -> Result<Vec<String>> {
        let fail = self.scope.bind(fail).await?;
        // While a kind is not served, its objects only seem to be gone.
        if self.scope.unserved.is_none() { fail.lines() } else { Ok(Vec::new()) }
    }

    async fn judge_target(&mut self, wait: &'a Wait) -> Result<Verdict> {
        let source = wait.target.as_ref().map(|target| self.scope.source(target));
        let subjects: Vec<(Option<Address>, Value)> = match source.map(|source| (source, source.kind())) {
            None => vec![(None, Value::Null)],
            Some((source, Read::Resource(_))) => {
                let selection =
                    self.scope.selection(source).await?.ok_or_else(|| self.scope.bad("the target's name is null"))?;
                let objects = self.scope.objects(source).await?;
                let Some(objects) = objects.filter(|objects| !objects.is_empty()) else {
                    let observed = if objects.is_none() { "this kind is not served" } else { "not found" };
                    let (object, observed) = (Some(selection.to_string()), vec![observed.into()]);
                    let diagnosis = Diagnosis { object, clause: "exists".into(), observed, ..Diagnosis::default() };
                    return Ok(Verdict::Pending(Pending { diagnosis, ..Pending::default() }));
                };
                let address = |reference: &str| match reference.split_once('/') {
                    Some((namespace, name)) => Address::new(&selection.resource, Some(namespace), name),
                    None => Address::new(&selection.resource, None, reference),
                };
                objects.iter().map(|(reference, object)| (Some(address(reference)), object.clone())).collect()
            }
            Some((source, kind)) => {
                let value = self.scope.read(source).await?.json().map_err(|error| self.scope.bad(error))?;
                let release = match (kind, &source.namespace) {
                    (Read::Release(name), Some(namespace)) => {
                        Some(History::address(&self.scope.text(namespace).await?, &self.scope.text(name).await?))
                    }
                    _ => None,
                };
                vec![(release, value)]
            }
        };
        let mut failing = Vec::new();
        for (address, subject) in &subjects {
            failing.extend(
                failing_clause(&mut self.scope, &wait.until, subject).await?.map(|diagnosis| (address, diagnosis)),
            );
        }
        let suspects = failing.iter().filter_map(|(address, _)| Some(json!(address.as_ref()?))).collect();
        let each = |(address, diagnosis): &(&Option<Address>, Diagnosis)| Diagnosis {
            object: address.as_ref().map(Address::to_string),
            ..diagnosis.clone()
        };
        let diagnosis = match &failing[..] {
            [] => {
                return Ok(Verdict::Holds(
                    subjects
                        .iter()
                        .map(|(_, s)| json!([s.pointer("/metadata/uid"), s.pointer("/metadata/generation")]))
                        .collect(),
                ));
            }
            [only] => each(only),
            [(_, first), ..] => {
                let observed = failing.iter().map(|one| each(one).to_string()).collect();
                Diagnosis { clause: first.clause.clone(), observed, ..Diagnosis::default() }
            }
        };
        Ok(Verdict::Pending(Pending { diagnosis, suspects, progress: None }))
    }
}

/// The first clause that does not give a literal `true`.
pub(crate) async fn failing_clause<'a>(
    scope: &mut Scope<'a, '_>,
    clauses: &'a Clauses,
    subject: &Value,
) -> Result<Option<Diagnosis>> {
    let input = Data::from(subject);
    for (name, expr) in clauses {
        let clause = scope.bind(expr).await?;
        let mut diagnosis = Diagnosis { clause: name.clone(), ..Diagnosis::default() };
        diagnosis.observed = match (&scope.unserved, clause.outputs(&input)) {
            (Some(resource), _) => vec![format!("{resource} is not served")],
            // An object in transition may lack what a clause expects, and have it a moment later.
            (_, Err(stop)) => vec![stop.cause],
            (_, Ok(outputs)) => match &outputs[..] {
                [Value::Bool(true)] => continue,
                [Value::String(reason)] => vec![reason.clone()],
                [Value::Array(reasons)] if !reasons.is_empty() => reasons.iter().map(line).collect(),
                _ => match sides(scope, expr, &input).await? {
                    Some([observed, expected]) => {
                        diagnosis.expected = Some(expected);
                        vec![observed]
                    }
                    None => {
                        vec![format!("`{}` gave {}", expr.text(), json!(outputs).to_string().trim_matches(['[', ']']))]
                    }
                },
            },
        };
        return Ok(Some(diagnosis));
    }
    Ok(None)
}

/// The values of both sides of a clause of the form `A == B`.
async fn sides<'a>(scope: &mut Scope<'a, '_>, expr: &'a Expr, input: &Data) -> Result<Option<[String; 2]>> {
    let Some((left, right)) = expr.program().sides() else { return Ok(None) };
    let mut values = [String::new(), String::new()];
    for (side, value) in [left, right].into_iter().zip(&mut values) {
        let outputs = side.run(input, scope.variables(side.variables()).await?).unwrap_or_default();
        *value = match outputs.first().and_then(|output| output.json().ok()) {
            Some(found) if scope.tainted && !found.is_null() => crate::mask::MASK.into(),
            found => found.map_or_else(|| "nothing".into(), |found| scope.values_read.text(&found.to_string())),
        };
    }
    Ok(Some(values))
}
