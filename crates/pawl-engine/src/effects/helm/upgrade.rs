//! An upgrade or an install of a release.

use std::time::Duration;

use futures::future::LocalBoxFuture;
use pawl_phases::model::Helm;
use serde_json::json;
use tokio::time::Instant;

use super::run::{self, Side};
use super::verdict::{STALE, Verdict};
use super::{Attempt, Outcome, hooks};
use crate::cluster::Address;
use crate::effects::protocol::{Answer, Decision, Description, Effect, Failure, Fate, Next, Planned};
use crate::effects::{Driver, Operation};
use crate::event::{Tried, Verb};
use crate::helm::{Action, Chart, Forecast, HelmCli, Phase, Release, Upgrade};
use crate::journal::Permit;
use crate::sources::{self, Rehearsal, Scope};
use crate::stop::{Reason, Result};
use crate::waits::other_managers;

pub(crate) struct HelmUpgrade<'s, 'a, 'v> {
    pub(crate) scope: &'s mut Scope<'a, 'v>,
    pub(crate) helm: &'a Helm,
    pub(crate) target: Address,
    /// The step's own limit, if it sets one.
    pub(crate) limit: Option<Duration>,
    /// For the writes beside Helm's.
    pub(crate) driver: Driver<'a>,
    pub(crate) operation: &'s Operation<'a>,
    /// Runs last before each attempt.
    pub(crate) recheck: &'s dyn Fn() -> LocalBoxFuture<'a, Result<()>>,
    /// Whether this process has run Helm for it.
    pub(crate) has_sent: bool,
}

impl<'s, 'a, 'v> HelmUpgrade<'s, 'a, 'v> {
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

    fn side(&self) -> Side<'s, 'a> {
        Side { driver: self.driver, helm: self.operation }
    }

    fn verdict(&self) -> Verdict<'_, 'a, 'v> {
        Verdict { scope: self.scope, release: &self.target, if_data_lost: self.helm.if_data_lost }
    }

    /// Stops if the step now has another chart or other values than its attempt, and cannot go on with the old ones.
    async fn compare_with_given(&mut self, attempt: &Attempt, release: &Release) -> Result<Option<Failure>> {
        let (_, chart) = self.tools().await?;
        if attempt.version != chart.version() || attempt.chart_digest != chart.digest() {
            let stop =
                Reason::InDoubt.because(format!("{}: the chart is not the one that this step began with", self.target));
            return Ok(Some(Failure::stop(Fate::Partial, stop)));
        }
        if attempt.builds_on(release)
            || sources::new_values(self.scope, self.helm, release).await? == attempt.values
            || sources::new_values(self.scope, self.helm, &attempt.without_own(release)).await? == attempt.values
        {
            return Ok(None);
        }
        let has_failed = self.scope.ledger().read().intents.get(&self.operation.key).is_some_and(|it| it.undecided);
        if has_failed {
            let cause = format!("{}: a hook has run for other values than those that are given now", self.target);
            return Ok(Some(Failure::stop(
                Fate::Partial,
                Reason::InDoubt.because(cause).until_retried(&self.scope.retry.step),
            )));
        }
        let warning =
            "its interrupted upgrade goes on with the values that it began with, not those that are given now";
        self.scope.warn(format!("{}: {warning}", self.target));
        Ok(None)
    }

    /// Rehearses the attempt, and notes in it which hooks have run. Gives what Helm will do, if it may start.
    async fn judge(
        &mut self,
        attempt: &mut Attempt,
        release: &Release,
    ) -> Result<std::result::Result<Forecast, Failure>> {
        let mut forecast = match self.rehearse(attempt, release).await? {
            Ok(forecast) => forecast,
            Err(complaint) => {
                let stop = run::failed(self.scope, &self.target, &complaint, None).await;
                return Ok(Err(Failure::stop(Fate::Refused, stop)));
            }
        };
        let action = release.action_for(attempt.revision);
        match hooks::take_over(self.scope, &self.side(), attempt, action, release, &forecast, self.has_sent).await? {
            Ok(hooks) => attempt.hooks = hooks,
            Err(doubt) => return Ok(Err(Failure::stop(Fate::Partial, doubt))),
        }
        if attempt.hooks.is_some() {
            forecast.leave_out_hooks();
        }
        Ok(match self.verdict().objection(&forecast) {
            // The values that an interrupted attempt began with may be the cause, so `pawl retry` must be able to drop it.
            Some(next @ Next::Stop(_)) if attempt.hooks.is_some() => Err(Failure { fate: Fate::Partial, next }),
            Some(next) => Err(Failure { fate: Fate::Refused, next }),
            None => Ok(forecast),
        })
    }
}

impl Effect for HelmUpgrade<'_, '_, '_> {
    type Intent = Attempt;
    type Observed = Release;

    fn target(&self) -> &Address {
        &self.target
    }

    async fn observe(&mut self, in_doubt: Option<&Attempt>) -> Result<Release> {
        let masker = self.scope.connection().masker();
        let release = Release::read_afresh(&self.target, &self.scope.retry).await?;
        in_doubt.iter().for_each(|attempt| masker.learn_helm_values(&attempt.values));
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
            ..Attempt::default()
        }))
    }

    fn decide(&self, attempt: &Attempt, release: &Release, in_doubt: bool) -> Decision<Attempt> {
        attempt.decide(&self.target, release, in_doubt)
    }

    async fn prepare(&mut self, mut attempt: Attempt, release: &Release) -> Result<Answer<Attempt>> {
        if matches!(attempt.outcome(release), Outcome::Deployed) {
            return Ok(Ok(Some(attempt)));
        }
        hooks::await_own(self.scope, release, &attempt).await?;
        if let Outcome::LeftPending(revision) = attempt.outcome(release) {
            self.side().unlock(revision).await?;
        }
        if let Some(failure) = self.compare_with_given(&attempt, release).await? {
            return Ok(Err(failure));
        }
        let mut judged = self.judge(&mut attempt, release).await?;
        if let Ok(forecast) = &judged {
            let judged_at = Instant::now();
            let writes = self.scope.ledger().read().write_count;
            hooks::await_turn(self.scope, release, &forecast.hooks).await?;
            (self.recheck)().await?;
            if judged_at.elapsed() > STALE || self.scope.ledger().read().write_count != writes {
                judged = self.judge(&mut attempt, release).await?;
            }
        }
        let forecast = match judged {
            Ok(forecast) => forecast,
            Err(failure) => return Ok(Err(failure)),
        };
        self.side().give_up_fields(&forecast).await?;
        Ok(Ok(Some(attempt.anew(release, &forecast))))
    }

    async fn send(&mut self, _: Permit, attempt: &Attempt, release: &Release) -> Result<Answer<Attempt>> {
        let (cli, chart) = self.tools().await?;
        let cli = HelmCli { limit: self.limit, ..cli };
        let upgrade = Upgrade { release: &self.target, chart: &chart, values: &attempt.values };
        let follows_a_failure = release.last().is_some_and(|last| !last.is_deployed());
        let helm = cli.upgrade(&upgrade, follows_a_failure, attempt.hooks.is_none());
        self.has_sent = true;
        let side = self.side();
        run::send(self.scope, &side, &self.target, attempt, Action::Upgrade, release, helm).await
    }

    async fn preview(&mut self, attempt: Attempt, release: &Release) -> Result<Vec<Planned>> {
        let rehearsal = match attempt.outcome(release) {
            Outcome::LeftPending(_) => {
                Err(Reason::Unknown.because("Helm renders nothing until a run has unlocked the release"))
            }
            _ => self.rehearse(&attempt, release).await,
        };
        let (tried, mut forecast) = match rehearsal {
            Ok(Ok(forecast)) => (Tried::Accepted, forecast),
            Ok(Err(complaint)) => (Tried::Refused(complaint.0), Forecast::default()),
            Err(stop) if stop.reason == Reason::Unknown => (Tried::NotTried(stop.cause), Forecast::default()),
            Err(stop) => return Err(stop),
        };
        if let Some(revision) = release.numbered(attempt.revision) {
            let begun = revision.begun_hooks(&self.scope.retry).await?;
            let has_run =
                |target: &Address| begun.iter().any(|it| it.target == *target && it.phase == Phase::Succeeded);
            forecast.changes.retain(|change| change.verb != Some(Verb::Run) || !has_run(&change.target));
        }
        self.scope.connection().overlay.unsettle(self.target.clone(), &self.scope.retry.step);
        let verb = if release.current().is_some() { Verb::Change } else { Verb::Create };
        let diff = self.describe(&attempt, release).diff;
        let own = Planned { verb, object: self.target.to_string(), diff, tried, restarts: false };
        Ok([own].into_iter().chain(self.verdict().lines(forecast)).collect())
    }

    fn describe(&self, attempt: &Attempt, release: &Release) -> Description {
        let earlier =
            Release(release.0.iter().filter(|revision| revision.revision < attempt.revision).cloned().collect());
        let before =
            earlier.last_deployed().map(|base| json!({"spec": {"version": base.version, "values": base.values}}));
        let after = json!({"spec": {"version": attempt.version, "values": attempt.values}});
        let diff = self.scope.connection().masker().diff(Address::HELM, before.as_ref(), Some(&after), false);
        Description { verb: Verb::Change, fields: vec!["upgraded".into()], diff }
    }
}
