//! The `check` step.

use std::time::Duration;

use pawl_phases::jq::Data;
use pawl_phases::model::{self, Action, Check, OnFailure, Severity, Step};
use serde::Deserialize;
use serde_json::{Value, json};

use super::context::StepContext;
use super::gate::{Blocked, Grace};
use crate::event::{CheckResult, Event, Finding};
use crate::journal::{Happening, StepPath};
use crate::sources::Scope;
use crate::stop::{Reason, Result};
use crate::waits::{Causes, can_be_accepted, is_accepted, warn_of_idle_acceptances};

/// The causes of only so many findings are looked for, and only so many of each are given.
const MOST_EXPLAINED: usize = 3;

/// A finding, as an expression may spell it out.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Spelled {
    message: String,
    severity: Option<Severity>,
    remedy: Option<String>,
    grace: Option<String>,
    object: Option<String>,
    /// One, or a list of them.
    suspects: Option<Value>,
}

#[derive(Default)]
struct Report {
    /// The worst come first.
    findings: Vec<Finding>,
    blocking_objects: Vec<String>,
    /// Those of all findings.
    objects: Vec<String>,
    /// The shortest grace of a blocking finding. `None` if nothing blocks.
    grace: Option<Duration>,
}

impl Report {
    fn into_blocked(mut self, path: &StepPath) -> Option<Blocked> {
        self.findings.retain(|finding| finding.severity == Severity::Block);
        Some(Blocked {
            path: path.clone(),
            grace: self.grace?,
            findings: self.findings,
            objects: self.blocking_objects,
        })
    }
}

pub(super) async fn check<'a>(context: &mut StepContext<'a, '_>, check: &'a Check) -> Result<()> {
    let gate = context.gate;
    if !gate.is_gathering() && context.mode.only_says(&context.scope, "is checked at this point of the run") {
        return Ok(());
    }
    let (mut grace, mut is_repeat) = (Grace::new(), gate.is_rejudging());
    loop {
        let report = judge(&mut context.scope, check).await?;
        if !is_repeat || report.as_ref().is_none_or(|report| report.grace.is_none()) {
            announce(context, report.as_ref());
        }
        // In a loop, an acceptance may be meant for another item.
        let is_outside_loops = context.path == context.path.without_items();
        if let Some(report) = report.as_ref().filter(|report| report.grace.is_some() || is_outside_loops) {
            warn_of_idle_acceptances(&context.scope, &report.objects);
        }
        let Some(blocked) = report.and_then(|report| report.into_blocked(&context.path)) else { return Ok(()) };
        if gate.is_gathering() {
            gate.add(blocked);
            return Ok(());
        }
        grace.spend(&[blocked], context.scope.sources, context.scope.view).await?;
        context.scope.refresh();
        is_repeat = true;
    }
}

/// The message of the first finding that blocks now, if any does. It announces nothing.
pub(super) async fn first_blocking<'a>(scope: &mut Scope<'a, '_>, check: &'a Check) -> Result<Option<String>> {
    let blocked = judge(scope, check).await?.filter(|report| report.grace.is_some());
    Ok(blocked.and_then(|report| report.findings.into_iter().next()).map(|finding| finding.message))
}

/// Judges a check that a run would stop at. The preview goes on, and ends as that run would.
pub(super) async fn block_the_preview<'a>(context: &mut StepContext<'a, '_>, check: &'a Check) -> Result<()> {
    let report = judge(&mut context.scope, check).await?;
    announce(context, report.as_ref());
    let blocked = report.and_then(|report| report.into_blocked(&context.path));
    if let Some(blocked) = blocked.filter(|_| context.step.on_failure == OnFailure::Stop) {
        context.gate.add(blocked);
    }
    Ok(())
}

/// Whether a step is a check that could block, or holds one.
pub(super) fn might_block(scope: &Scope, step: &Step, path: &StepPath) -> bool {
    match step.action() {
        _ if scope.ledger().read().skip_reason(path).is_some() => false,
        Action::Check(check) => check.severity == Severity::Block || may_raise_severity(scope, check),
        Action::Group(steps) => steps.iter().any(|inner| might_block(scope, inner, &path.child(&inner.id))),
        _ => false,
    }
}

/// A finding may give a severity of its own. It is looked for in the expression, its sources and the author's libraries.
fn may_raise_severity(scope: &Scope, check: &Check) -> bool {
    let spells_it = |text: &str| text.contains("\"block");
    let mut sources = check.findings.program().variables().iter().filter_map(|name| scope.frame.definition(name));
    let mut libraries = scope.sources.pipeline.own_files.iter().filter(|(path, _)| path.ends_with(".jq"));
    spells_it(check.findings.text())
        || sources.any(|text| spells_it(&text))
        || libraries.any(|(_, text)| spells_it(text))
}

/// `None` if a kind that the check reads is not served.
async fn judge<'a>(scope: &mut Scope<'a, '_>, check: &'a Check) -> Result<Option<Report>> {
    let outputs = match (scope.bind(&check.findings).await, &scope.unserved) {
        (Ok(_), Some(resource)) => return scope.ensure_not_misspelt(resource).await.map(|()| None),
        (Ok(findings), None) => findings.shown(&Data::default())?,
        // What could not be read has not passed.
        (Err(stop), _) if stop.reason == Reason::Failed => {
            let finding = Finding {
                severity: check.severity,
                message: format!("could not be checked: {}", stop.cause),
                remedy: None,
            };
            let grace = (check.severity == Severity::Block).then_some(Duration::ZERO);
            return Ok(Some(Report { findings: vec![finding], grace, ..Report::default() }));
        }
        (Err(stop), _) => return Err(stop),
    };
    let (mut report, mut explained) = (Report::default(), 0);
    for output in outputs {
        let output = if output.is_string() { json!({"message": output}) } else { output };
        let spelled = Spelled::deserialize(output)
            .map_err(|error| scope.bad(format!("a finding is a text or {{message}}: {error}")))?;
        let Spelled { mut message, severity, remedy, grace, object, suspects } = spelled;
        let object = object.filter(|object| can_be_accepted(object));
        if object.as_ref().is_some_and(|object| is_accepted(scope, object, &message)) {
            continue;
        }
        report.objects.extend(object.clone());
        let severity = severity.unwrap_or(check.severity);
        if severity == Severity::Block {
            let own = grace.map(|text| model::duration(&text)).transpose().map_err(|why| scope.bad(why))?;
            let grace = own.or(scope.duration(check.grace.as_ref()).await?).unwrap_or_default();
            report.grace = Some(report.grace.map_or(grace, |shortest| shortest.min(grace)));
            report.blocking_objects.extend(object);
        }
        if severity > Severity::Note && explained < MOST_EXPLAINED {
            explained += 1;
            message += &causes(scope, check, suspects, explained == 1, &message).await?;
        }
        let remedy = match (remedy, &check.remedy) {
            (None, Some(template)) => scope.message(template).await?,
            (own, _) => own,
        };
        report.findings.push(Finding { severity, message, remedy });
    }
    report.findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    Ok(Some(report))
}

/// What the objects one level down say, to follow a finding's message. The check's own suspects go with its first.
async fn causes<'a>(
    scope: &mut Scope<'a, '_>,
    check: &'a Check,
    own: Option<Value>,
    is_first: bool,
    message: &str,
) -> Result<String> {
    let suspects = match (own, check.suspects.as_ref().filter(|_| is_first)) {
        (Some(Value::Array(suspects)), _) => suspects,
        (Some(suspect), _) => vec![suspect],
        (None, Some(expr)) => scope.bind(expr).await?.shown(&Data::default())?,
        (None, None) => return Ok(String::new()),
    };
    let complaints = Causes::of(suspects, scope.sources, scope.view).await.complaints;
    let new = complaints.iter().filter(|cause| !message.contains(*cause)).take(MOST_EXPLAINED);
    Ok(new.map(|cause| format!("; because {cause}")).collect())
}

fn announce(context: &StepContext, report: Option<&Report>) {
    let findings = report.map(|report| report.findings.clone()).unwrap_or_default();
    let result = match findings.first().map(|worst| worst.severity) {
        _ if report.is_none() => CheckResult::NotApplicable,
        None => CheckResult::Passed,
        Some(Severity::Note) => CheckResult::Noted,
        Some(Severity::Warn) => CheckResult::Warned,
        Some(Severity::Block) => CheckResult::Blocked,
    };
    let warnings =
        findings.iter().filter(|finding| finding.severity == Severity::Warn).map(|finding| finding.message.clone());
    for message in context.scope.connection().masker().first_few(&warnings.collect::<Vec<_>>()) {
        context.scope.ledger().warn(&context.path, &message);
    }
    emit(context, result, findings);
}

pub(super) fn announce_unjudged(context: &StepContext, result: CheckResult, reason: &str) {
    emit(context, result, vec![Finding { severity: Severity::Note, message: reason.into(), remedy: None }]);
}

fn emit(context: &StepContext, result: CheckResult, findings: Vec<Finding>) {
    let step = context.path.to_string();
    context.mode.note(Happening::Checked { step: step.clone(), result, findings: Finding::lines(&findings) });
    context.scope.connection().reporter.emit(Event::Checked { check: step, result, findings });
}
