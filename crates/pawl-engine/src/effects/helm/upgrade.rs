//! An upgrade or an install of a release.

use std::time::Duration;

use futures::future::LocalBoxFuture;
use pawl_phases::model::{Helm, IfDataLost};
use serde_json::json;

use super::{Attempt, Outcome, run};
use crate::cluster::Address;
use crate::effects::protocol::{Answer, Decision, Description, Effect, Failure, Fate, Next, Planned};
use crate::effects::{Driver, Operation};
use crate::event::{Tried, Verb};
use crate::helm::{Chart, HelmCli, ObjectChange, Refusal, Release, Upgrade};
use crate::journal::Permit;
use crate::secret::diff;
use crate::sources::{self, Rehearsal, Scope};
use crate::stop::{Reason, Result};
use crate::waits::other_managers;

pub(crate) struct HelmUpgrade<'s, 'a, 'v> {
    pub(crate) scope: &'s mut Scope<'a, 'v>,
    pub(crate) helm: &'a Helm,
    pub(crate) target: Address,
    /// The step's own limit, if it sets one.
    pub(crate) limit: Option<Duration>,
    /// For the write that unlocks the release.
    pub(crate) driver: Driver<'a>,
    pub(crate) operation: &'s Operation<'a>,
    /// Runs last before each attempt.
    pub(crate) recheck: &'s dyn Fn() -> LocalBoxFuture<'a, Result<()>>,
}

impl<'a> HelmUpgrade<'_, 'a, '_> {
    /// Getting at these can take minutes, so it is left until an attempt needs them.
    async fn tools(&mut self) -> Result<(HelmCli<'a>, Chart)> {
        let cli = sources::helm_cli(self.scope, self.helm.chart.binary.as_ref()).await?;
        Ok((cli, sources::chart(self.scope, &self.helm.chart).await?))
    }

    async fn rehearse(&mut self, attempt: &Attempt, release: &Release) -> Result<Rehearsal> {
        let (cli, chart) = self.tools().await?;
        for manager in other_managers(&self.target, self.scope.sources).await {
            self.scope.warn(manager);
        }
        let upgrade = Upgrade { release: &self.target, chart: &chart, values: &attempt.values };
        sources::rehearse(self.scope, &cli, &upgrade, release).await
    }

    fn refuses_data_loss(&self) -> bool {
        self.helm.if_data_lost == Some(IfDataLost::Refuse)
    }

    /// Why Helm must not be started, now or at all. Finding that out here costs no revision.
    fn objection(&self, changes: &[ObjectChange]) -> Option<Next> {
        let refused = |kind| {
            changes.iter().filter(move |change| change.refusal == Some(kind)).filter_map(ObjectChange::complaint)
        };
        let mut lasting: Vec<_> = refused(Refusal::Lasting).collect();
        for loss in changes.iter().filter_map(ObjectChange::data_loss) {
            if self.refuses_data_loss() { lasting.push(loss) } else { self.scope.warn(loss) }
        }
        if !lasting.is_empty() {
            let details = self.scope.connection().masker().first_few(&lasting);
            return Some(Next::Stop(
                Reason::Failed.because(format!("{}: Helm was not started, because:", self.target)).with(details),
            ));
        }
        refused(Refusal::Passing).next().map(|trouble| Next::Retry { trouble, at_least: Duration::from_secs(2) })
    }

    fn planned(&self, change: ObjectChange) -> Planned {
        let loss = change.data_loss();
        loss.iter().for_each(|loss| self.scope.warn(loss.clone()));
        let ObjectChange { target, verb, before, after, tried, refusal } = change;
        let tried = match (tried, loss) {
            (_, Some(loss)) if self.refuses_data_loss() => Tried::Refused(loss),
            (Tried::Refused(why), _) if refusal.is_none() => Tried::NotTried(why),
            (tried, _) => tried,
        };
        let diff = diff(
            &target.resource,
            before.as_ref(),
            after.as_ref(),
            &self.scope.connection().masker().public_paths(),
            false,
        );
        Planned { verb: verb.unwrap_or(Verb::Change), object: target.to_string(), diff, tried }
    }
}

impl Effect for HelmUpgrade<'_, '_, '_> {
    type Intent = Attempt;
    type Observed = Release;

    fn target(&self) -> &Address {
        &self.target
    }

    async fn observe(&mut self, in_doubt: Option<&Attempt>) -> Result<Release> {
        let (masker, release) =
            (self.scope.connection().masker(), Release::read_afresh(&self.target, &self.scope.retry).await?);
        in_doubt.iter().for_each(|attempt| masker.learn_helm_values(&attempt.values));
        masker.learn_helm_values(&release.base_values());
        Ok(release)
    }

    async fn intend(&mut self, release: &Release) -> Result<Option<Attempt>> {
        let (_, chart) = self.tools().await?;
        let values = sources::new_values(self.scope, self.helm, release).await?;
        Ok(Some(Attempt {
            revision: release.next(),
            version: chart.version().into(),
            chart_digest: chart.digest(),
            values,
        }))
    }

    fn decide(&self, attempt: &Attempt, release: &Release, in_doubt: bool) -> Decision<Attempt> {
        attempt.decide(&self.target, release, in_doubt)
    }

    async fn prepare(&mut self, attempt: Attempt, release: &Release) -> Result<Answer<Attempt>> {
        if let Outcome::LeftPending(revision) = attempt.outcome(release) {
            run::unlock(self.driver, self.operation, revision).await?;
        }
        let (_, chart) = self.tools().await?;
        if attempt.version != chart.version() || attempt.chart_digest != chart.digest() {
            let stop =
                Reason::InDoubt.because(format!("{}: the chart is not the one that this step began with", self.target));
            return Ok(Err(Failure::stop(Fate::Partial, stop)));
        }
        if !attempt.builds_on(release) && sources::new_values(self.scope, self.helm, release).await? != attempt.values {
            let warning =
                "its interrupted upgrade goes on with the values that it began with, not those that are given now";
            self.scope.warn(format!("{}: {warning}", self.target));
        }
        let objection = match self.rehearse(&attempt, release).await? {
            Ok(changes) => self.objection(&changes),
            Err(complaint) => Some(Next::Stop(run::failed(self.scope, &self.target, &complaint, None).await)),
        };
        if let Some(next) = objection {
            return Ok(Err(Failure { fate: Fate::Refused, next }));
        }
        (self.recheck)().await?;
        Ok(Ok(Some(Attempt { revision: release.next(), ..attempt })))
    }

    async fn send(&mut self, _: Permit, attempt: &Attempt, release: &Release) -> Result<Answer<Attempt>> {
        let (cli, chart) = self.tools().await?;
        let (cli, upgrade) = (
            HelmCli { limit: self.limit, ..cli },
            Upgrade { release: &self.target, chart: &chart, values: &attempt.values },
        );
        let follows_a_failure = release.last().is_some_and(|last| !last.is_deployed());
        run::send(self.scope, &self.target, attempt, cli.upgrade(&upgrade, follows_a_failure)).await
    }

    async fn preview(&mut self, attempt: Attempt, release: &Release) -> Result<Vec<Planned>> {
        let (tried, changes) = match self.rehearse(&attempt, release).await {
            Ok(Ok(changes)) => (Tried::Accepted, changes),
            Ok(Err(complaint)) => (Tried::Refused(complaint.0), Vec::new()),
            Err(stop) if stop.reason == Reason::Unknown => (Tried::NotTried(stop.cause), Vec::new()),
            Err(stop) => return Err(stop),
        };
        self.scope.connection().overlay.unsettle(self.target.clone(), &self.scope.retry.step);
        let verb = if release.last_deployed().is_some() { Verb::Change } else { Verb::Create };
        let own = Planned { verb, object: self.target.to_string(), diff: self.describe(&attempt, release).diff, tried };
        Ok([own].into_iter().chain(changes.into_iter().map(|change| self.planned(change))).collect())
    }

    fn describe(&self, attempt: &Attempt, release: &Release) -> Description {
        let earlier =
            Release(release.0.iter().filter(|revision| revision.revision < attempt.revision).cloned().collect());
        let before =
            earlier.last_deployed().map(|base| json!({"spec": {"version": base.version, "values": base.values}}));
        let after = json!({"spec": {"version": attempt.version, "values": attempt.values}});
        let diff =
            diff(Address::HELM, before.as_ref(), Some(&after), &self.scope.connection().masker().public_paths(), false);
        Description { verb: Verb::Change, fields: vec!["upgraded".into()], diff }
    }
}
