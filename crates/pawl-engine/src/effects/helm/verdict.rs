//! What a forecast means for a step: in a run, whether Helm may start; in a plan, the lines.

use std::time::Duration;

use pawl_phases::model::IfDataLost;

use crate::cluster::Address;
use crate::effects::protocol::{Next, Planned};
use crate::effects::restart::restarts_pods;
use crate::event::{Event, Tried, Verb};
use crate::helm::{Forecast, ObjectChange, Refusal, order_name};
use crate::sources::Scope;
use crate::stop::Reason;
use crate::waits::is_accepted;

/// A forecast that is older than this when Helm is about to start is made again.
pub(super) const STALE: Duration = Duration::from_secs(10);

pub(super) struct Verdict<'s, 'a, 'v> {
    pub(super) scope: &'s Scope<'a, 'v>,
    pub(super) release: &'s Address,
    pub(super) if_data_lost: Option<IfDataLost>,
}

impl Verdict<'_, '_, '_> {
    fn warn_of(&self, loss: String) {
        let step = self.scope.retry.step.clone();
        self.scope.ledger().warn(&step, &loss);
        self.scope.connection().reporter.emit(Event::DataLoss { step, message: loss });
    }

    /// The losses that neither the pipeline nor an operator has allowed, each with how to allow it.
    fn refused_losses(&self, forecast: &Forecast) -> Vec<(Address, String)> {
        let mut refused = Vec::new();
        for loss in &forecast.losses {
            let name = order_name(&loss.cause);
            if self.if_data_lost == Some(IfDataLost::Warn) {
                self.warn_of(loss.to_string());
            } else if !is_accepted(self.scope, &name, &loss.to_string()) {
                let order = format!("pawl accept {} {name} --reason …", self.scope.retry.step);
                let remedy = format!("to allow that, give the step `ifDataLost: warn`, or order `{order}`");
                refused.push((loss.cause.clone(), format!("{loss}; {remedy}")));
            }
        }
        refused
    }

    /// Why Helm must not be started, now or at all. Finding that out here costs no revision.
    pub(super) fn objection(&self, forecast: &Forecast) -> Option<Next> {
        let refused = |kind| {
            let changes = forecast.changes.iter().filter(move |change| change.refusal == Some(kind));
            changes.filter_map(ObjectChange::complaint)
        };
        let losses = self.refused_losses(forecast);
        let names: Vec<_> = losses.iter().map(|(cause, _)| order_name(cause)).collect();
        self.scope.ledger().offer(self.scope.retry.step.clone(), &names);
        let lasting: Vec<_> = losses.into_iter().map(|(_, why)| why).chain(refused(Refusal::Lasting)).collect();
        if !lasting.is_empty() {
            let details = self.scope.connection().masker().first_few(&lasting);
            let cause = format!("{}: Helm was not started, because:", self.release);
            return Some(Next::Stop(Reason::Failed.because(cause).with(details)));
        }
        refused(Refusal::Passing).next().map(|trouble| Next::Retry { trouble, at_least: Duration::from_secs(2) })
    }

    /// The lines of a plan. Later steps see the objects as Helm leaves them.
    pub(super) fn lines(&self, forecast: Forecast) -> Vec<Planned> {
        let connection = self.scope.connection();
        let mut losses = self.refused_losses(&forecast);
        if self.if_data_lost != Some(IfDataLost::Warn) {
            forecast.losses.iter().for_each(|loss| self.warn_of(loss.to_string()));
        }
        let mut lines = Vec::new();
        for ObjectChange { target, verb, before, after, result, tried, refusal, .. } in forecast.changes {
            if verb.is_none() && refusal.is_none() {
                continue;
            }
            let object = target.to_string();
            let loss = losses.iter().position(|(cause, _)| cause.to_string() == object).map(|at| losses.remove(at).1);
            let tried = match (tried, loss) {
                (_, Some(loss)) => Tried::Refused(loss),
                (Tried::Refused(why), _) if refusal.is_none() => Tried::NotTried(why),
                (tried, _) => tried,
            };
            if matches!(verb, Some(Verb::Create | Verb::Change | Verb::Delete)) {
                let is_new = verb == Some(Verb::Create) || !connection.overlay.created(&target.selection()).is_empty();
                connection.overlay.put(&target, result, is_new);
            }
            let diff = connection.masker().diff(&target.resource, before.as_ref(), after.as_ref(), false);
            let restarts = verb == Some(Verb::Change) && restarts_pods(&target, before.as_ref(), after.as_ref());
            lines.push(Planned { verb: verb.unwrap_or(Verb::Change), object, diff, tried, restarts });
        }
        lines
    }
}
