//! The rollback that unlocks a release whose newest revision is pending.

use pawl_phases::model;
use tokio::time::Instant;

use super::run::{self, Side};
use super::verdict::{STALE, Verdict};
use super::{Attempt, Outcome, hooks};
use crate::cluster::Address;
use crate::effects::protocol::{Answer, Decision, Description, Effect, Failure, Fate, Next, Planned};
use crate::effects::{Driver, Operation};
use crate::event::{Tried, Verb};
use crate::helm::{Action, Forecast, Release, Revision, compare};
use crate::journal::Permit;
use crate::sources::{self, Scope};
use crate::stop::{Reason, Result};

pub(crate) struct HelmRollback<'s, 'a, 'v> {
    pub(crate) scope: &'s mut Scope<'a, 'v>,
    pub(crate) rollback: &'a model::HelmRollback,
    pub(crate) target: Address,
    /// For the writes beside Helm's.
    pub(crate) driver: Driver<'a>,
    pub(crate) operation: &'s Operation<'a>,
    /// Whether this process has run Helm for it.
    pub(crate) has_sent: bool,
}

impl<'s, 'a, 'v> HelmRollback<'s, 'a, 'v> {
    fn side(&self) -> Side<'s, 'a> {
        Side { driver: self.driver, helm: self.operation }
    }

    fn verdict(&self) -> Verdict<'_, 'a, 'v> {
        Verdict { scope: self.scope, release: &self.target, if_data_lost: self.rollback.if_data_lost }
    }

    /// Helm compares the good revision with the newest one, whatever became of that.
    async fn forecast(&mut self, release: &Release, good: &Revision) -> Result<Forecast> {
        let cli = sources::helm_cli(self.scope, self.rollback.binary.as_ref()).await?;
        let version = cli.version().await.map_err(|error| sources::cannot_start(self.scope, &cli, &error))?;
        let is_helm_3 = version.is_3();
        let retry = &self.scope.retry;
        let mut new = good.contents(Action::Rollback, retry).await?;
        new.server_side &= !is_helm_3;
        let mut old = release.last().unwrap_or(good).objects(retry).await?;
        let is_in_old = |target: &Address| old.iter().any(|it| it.target.to_string() == target.to_string());
        let strangers: Vec<_> = new.objects.iter().filter(|it| is_helm_3 && !is_in_old(&it.target)).collect();
        for stranger in strangers {
            // Helm 3 fails for it before it deletes anything. The next attempt then starts from the good manifest.
            if retry.get(&stranger.target).await?.is_some() {
                old = new.objects.clone();
                break;
            }
        }
        let mut forecast = compare(&self.target, &old, &new, &cli, retry).await?;
        // Such a CRD has come with the revision that is being taken back, and nobody has used it yet.
        forecast.losses.retain(|loss| !loss.is_of_unused_kind());
        Ok(forecast)
    }
}

impl Effect for HelmRollback<'_, '_, '_> {
    type Intent = Attempt;
    type Observed = Release;

    fn target(&self) -> &Address {
        &self.target
    }

    async fn observe(&mut self, _: Option<&Attempt>) -> Result<Release> {
        let release = Release::read_afresh(&self.target, &self.scope.retry).await?;
        Ok(release)
    }

    async fn intend(&mut self, release: &Release) -> Result<Option<Attempt>> {
        let Some(locked) = release.last().filter(|last| last.is_pending()) else { return Ok(None) };
        let Revision { version, values, .. } = release.last_deployed().unwrap_or(locked).clone();
        Ok(Some(Attempt { revision: release.next(), version, values, ..Attempt::default() }))
    }

    fn decide(&self, attempt: &Attempt, release: &Release, in_doubt: bool) -> Decision<Attempt> {
        match attempt.outcome(release) {
            _ if !in_doubt && !attempt.builds_on(release) => Decision::Replan,
            Outcome::Deployed if attempt.hooks.is_some() => Decision::Send,
            // Whoever made a later revision found the release unlocked, which is all that was wanted.
            Outcome::Deployed | Outcome::Overtaken(_) | Outcome::Replaced(_) => Decision::Done(attempt.clone()),
            Outcome::NotDeployed | Outcome::LeftPending(_) => Decision::Send,
        }
    }

    async fn prepare(&mut self, attempt: Attempt, release: &Release) -> Result<Answer<Attempt>> {
        if matches!(attempt.outcome(release), Outcome::Deployed) {
            return Ok(Ok(Some(attempt)));
        }
        let side = self.side();
        hooks::await_own(self.scope, release, &attempt).await?;
        let is_own_lock = matches!(attempt.outcome(release), Outcome::LeftPending(_));
        if let Some(locked) = release.last().filter(|_| is_own_lock || release.last_deployed().is_none()) {
            side.unlock(locked).await?;
        }
        let Some(good) = release.last_deployed() else { return Ok(Ok(None)) };
        let mut forecast = self.forecast(release, good).await?;
        let hooks =
            match hooks::take_over(self.scope, &side, &attempt, Action::Rollback, release, &forecast, self.has_sent)
                .await?
            {
                Ok(hooks) => hooks,
                Err(doubt) => return Ok(Err(Failure::stop(Fate::Partial, doubt))),
            };
        if hooks.is_some() {
            forecast.leave_out_hooks();
        }
        if let Some(next) = self.verdict().objection(&forecast) {
            return Ok(Err(Failure { fate: Fate::Refused, next }));
        }
        let judged_at = Instant::now();
        hooks::await_turn(self.scope, release, &forecast.hooks).await?;
        if judged_at.elapsed() > STALE {
            let next = Next::Conflict("the cluster may have changed while a hook was at work".into());
            return Ok(Err(Failure { fate: Fate::Refused, next }));
        }
        side.give_up_fields(&forecast).await?;
        Ok(Ok(Some(Attempt { hooks, ..attempt }.anew(release, &forecast))))
    }

    async fn send(&mut self, _: Permit, attempt: &Attempt, release: &Release) -> Result<Answer<Attempt>> {
        let cli = sources::helm_cli(self.scope, self.rollback.binary.as_ref()).await?;
        let good = release.last_deployed().map_or(0, |good| good.revision);
        let helm = cli.rollback(&self.target, good, attempt.hooks.is_none());
        self.has_sent = true;
        let side = self.side();
        run::send(self.scope, &side, &self.target, attempt, Action::Rollback, release, helm).await
    }

    async fn preview(&mut self, attempt: Attempt, release: &Release) -> Result<Vec<Planned>> {
        let connection = self.scope.connection();
        let (diff, forecast) = match release.last_deployed() {
            None => ("+the pending revision is marked failed\n".into(), Forecast::default()),
            Some(_) if connection.cluster.files().is_some() => {
                return Err(
                    Reason::Unknown.because(format!("it rolls {} back, which needs its manifests", self.target))
                );
            }
            Some(good) => (self.describe(&attempt, release).diff, self.forecast(release, good).await?),
        };
        connection.overlay.unsettle(self.target.clone(), &self.scope.retry.step);
        let own = Planned {
            verb: Verb::Change,
            object: self.target.to_string(),
            diff,
            tried: Tried::Accepted,
            restarts: false,
        };
        Ok([own].into_iter().chain(self.verdict().lines(forecast)).collect())
    }

    fn describe(&self, attempt: &Attempt, _: &Release) -> Description {
        let diff = format!("+revision {} is a rollback to {}\n", attempt.revision, attempt.version);
        Description { verb: Verb::Change, fields: vec!["rolled back".into()], diff }
    }
}
