//! Checks, and the gate at the end of preflight where their blocking findings meet.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use pawl_phases::jq::Data;
use pawl_phases::model::{Action, Check, Severity};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;

use super::Task;
use crate::pace::Pace;
use crate::run::Run;
use crate::stop::Result;
use crate::view::View;
use crate::{CheckResult, Diagnosis, Event, Finding, Reason, Stop};

/// The checks that block. While preflight runs they gather here, so that all are reported.
#[derive(Default)]
pub(crate) struct Gate {
    pub(crate) gathering: Cell<bool>,
    blocked: RefCell<Vec<Blocked>>,
}

struct Blocked {
    id: String,
    key: String,
    item: Option<Value>,
    report: Report,
}

#[derive(Default)]
struct Report {
    findings: Vec<Finding>,
    /// The shortest grace of a blocking finding. `None` if nothing blocks.
    grace: Option<Duration>,
}

/// A finding, as an expression may spell it out.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Spelled {
    message: String,
    severity: Option<Severity>,
    remedy: Option<String>,
    grace: Option<String>,
}

impl<'a> Task<'a, '_> {
    pub(super) async fn check(&mut self, check: &'a Check) -> Result<()> {
        let gate = &self.run.gate;
        if self.run.holder.is_none() && !gate.gathering.get() {
            let what = "is checked at this point of the run".into();
            self.run.link.emit(Event::Awaits { step: self.key.clone(), what });
            return Ok(());
        }
        let report = self.report(check).await?;
        if self.announce(report.as_ref()) == CheckResult::Blocked {
            let (key, item) = (self.key.clone(), self.scope.item.clone());
            gate.blocked.borrow_mut().extend(report.map(|report| Blocked {
                id: self.step.id.to_string(),
                key,
                item,
                report,
            }));
        }
        if gate.gathering.get() { Ok(()) } else { gate.pass(self.run, self.scope.view).await }
    }

    /// `None` if a kind that the check reads is not served.
    async fn report(&mut self, check: &'a Check) -> Result<Option<Report>> {
        let outputs = match self.scope.bind(&check.findings).await {
            Ok(_) if self.scope.unserved.is_some() => return Ok(None),
            Ok(findings) => findings.outputs(&Data::default())?,
            // What could not be read has not passed.
            Err(stop) if stop.reason == Reason::Failed => {
                let finding = Finding {
                    severity: check.severity,
                    message: format!("could not be checked: {}", stop.cause),
                    remedy: None,
                };
                return Ok(Some(Report {
                    findings: vec![finding],
                    grace: (check.severity == Severity::Block).then_some(Duration::ZERO),
                }));
            }
            Err(stop) => return Err(stop),
        };
        let mut report = Report::default();
        for output in outputs {
            let output = if output.is_string() { serde_json::json!({"message": output}) } else { output };
            let spelled = Spelled::deserialize(output)
                .map_err(|error| self.scope.bad(format!("a finding is a text or {{message}}: {error}")))?;
            let severity = spelled.severity.unwrap_or(check.severity);
            if severity == Severity::Block {
                let own = spelled
                    .grace
                    .map(|text| pawl_phases::model::duration(&text))
                    .transpose()
                    .map_err(|why| self.scope.bad(why))?;
                let grace = own.or(self.scope.duration(check.grace.as_ref()).await?).unwrap_or_default();
                report.grace = Some(report.grace.map_or(grace, |shortest| shortest.min(grace)));
            }
            let remedy = spelled.remedy.or(self.scope.maybe_text(check.remedy.as_ref()).await?);
            report.findings.push(Finding { severity, message: spelled.message, remedy });
        }
        report.findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        Ok(Some(report))
    }

    fn announce(&self, report: Option<&Report>) -> CheckResult {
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
        for message in self.run.link.masker.first_few(&warnings.collect::<Vec<_>>()) {
            self.run.ledger.warn(format!("{}: {message}", self.key));
        }
        self.run.link.emit(Event::Checked { check: self.key.clone(), result, findings });
        result
    }

    pub(super) fn overridden(&self, reason: &str) {
        self.run.ledger.warn(format!("{}: skipped by an operator: {reason}", self.key));
        if matches!(self.step.action(), Action::Check(_)) {
            self.unjudged(CheckResult::Overridden, reason);
        }
    }

    pub(super) fn unjudged(&self, result: CheckResult, reason: &str) {
        let findings = vec![Finding { severity: Severity::Note, message: reason.into(), remedy: None }];
        self.run.link.emit(Event::Checked { check: self.key.clone(), result, findings });
    }
}

impl Gate {
    pub(crate) fn open(&self) {
        self.gathering.set(true);
        self.blocked.take();
    }

    /// The refusal, if any check blocks.
    pub(crate) fn refusal(&self, run: &Run) -> Option<Stop> {
        let blocked = self.blocked.borrow();
        let lines = |blocked: &Blocked| {
            let blocking: Vec<_> =
                blocked.report.findings.iter().filter(|f| f.severity == Severity::Block).cloned().collect();
            Finding::lines(&blocking).iter().map(|line| format!("{}: {line}", blocked.key)).collect::<Vec<_>>()
        };
        let names = blocked.iter().map(|blocked| blocked.key.as_str()).collect::<Vec<_>>().join(", ");
        let stop = match run.ledger.read().committed {
            true => Reason::Failed.because(format!("blocked by {names}")),
            false => Reason::Refused.because(format!("blocked by {names}; nothing was changed")),
        };
        Some(stop.in_step(&blocked.first()?.key).with(blocked.iter().flat_map(lines).collect()))
    }

    /// Gives blocking findings their grace, and refuses if one outlasts it.
    pub(crate) async fn pass<'a>(&self, run: &'a Run<'a>, view: &mut View<'a>) -> Result<()> {
        let (started, mut pace) = (Instant::now(), Pace::new());
        while let Some(refusal) = self.refusal(run) {
            let grace =
                self.blocked.borrow().iter().filter_map(|blocked| blocked.report.grace).min().unwrap_or_default();
            let deadline = started + run.link.capped(grace);
            if Instant::now() >= deadline {
                self.blocked.take();
                return Err(refusal);
            }
            let step = refusal.step.unwrap_or_default();
            run.link.explain(Diagnosis {
                step,
                clause: "checks".into(),
                observed: refusal.details,
                ..Diagnosis::default()
            });
            // A finding may depend on `$now`.
            pace.next(view, deadline.min(Instant::now() + Duration::from_secs(1))).await;
            for mut blocked in self.blocked.take() {
                let Some((step, Action::Check(check))) =
                    run.pipeline.step(&blocked.id).map(|step| (step, step.action()))
                else {
                    continue;
                };
                let mut task = Task::new(run, step, blocked.key.clone(), blocked.item.clone(), view);
                match task.report(check).await? {
                    Some(report) if report.grace.is_some() => {
                        blocked.report = report;
                        self.blocked.borrow_mut().push(blocked);
                    }
                    cleared => {
                        task.announce(cleared.as_ref());
                        run.link.resolved(&blocked.key);
                    }
                }
            }
        }
        Ok(())
    }
}
