//! The rollback that unlocks a release whose newest revision is pending.

use pawl_phases::model::Template;

use super::{Attempt, Outcome, run};
use crate::cluster::Address;
use crate::effects::protocol::{Answer, Decision, Description, Effect, Planned};
use crate::effects::{Driver, Operation};
use crate::event::Verb;
use crate::helm::{Release, Revision};
use crate::journal::Permit;
use crate::sources::{self, Scope};
use crate::stop::{Reason, Result};

pub(crate) struct HelmRollback<'s, 'a, 'v> {
    pub(crate) scope: &'s mut Scope<'a, 'v>,
    pub(crate) binary: Option<&'a Template>,
    pub(crate) target: Address,
    /// For the write that marks a revision failed.
    pub(crate) driver: Driver<'a>,
    pub(crate) operation: &'s Operation<'a>,
}

impl Effect for HelmRollback<'_, '_, '_> {
    type Intent = Attempt;
    type Observed = Release;

    fn target(&self) -> &Address {
        &self.target
    }

    async fn observe(&mut self, _: Option<&Attempt>) -> Result<Release> {
        let release = Release::read_afresh(&self.target, &self.scope.retry).await?;
        self.scope.connection().masker().learn_helm_values(&release.base_values());
        Ok(release)
    }

    async fn intend(&mut self, release: &Release) -> Result<Option<Attempt>> {
        let Some(locked) = release.last().filter(|last| last.is_pending()) else { return Ok(None) };
        let Revision { version, values, .. } = release.last_deployed().unwrap_or(locked).clone();
        Ok(Some(Attempt { revision: release.next(), version, chart_digest: None, values }))
    }

    fn decide(&self, attempt: &Attempt, release: &Release, in_doubt: bool) -> Decision<Attempt> {
        match attempt.outcome(release) {
            _ if !in_doubt && !attempt.builds_on(release) => Decision::Replan,
            // Whoever made a later revision found the release unlocked, which is all that was wanted.
            Outcome::Deployed | Outcome::Overtaken(_) | Outcome::Replaced(_) => Decision::Done(attempt.clone()),
            Outcome::NotDeployed | Outcome::LeftPending(_) => Decision::Send,
        }
    }

    async fn prepare(&mut self, attempt: Attempt, release: &Release) -> Result<Answer<Attempt>> {
        let has_way_back = release.last_deployed().is_some();
        let is_own_lock = matches!(attempt.outcome(release), Outcome::LeftPending(_));
        if let Some(locked) = release.last().filter(|_| is_own_lock || !has_way_back) {
            run::unlock(self.driver, self.operation, locked).await?;
        }
        Ok(Ok(has_way_back.then(|| Attempt { revision: release.next(), ..attempt })))
    }

    async fn send(&mut self, _: Permit, attempt: &Attempt, release: &Release) -> Result<Answer<Attempt>> {
        let cli = sources::helm_cli(self.scope, self.binary).await?;
        let good = release.last_deployed().map_or(0, |good| good.revision);
        run::send(self.scope, &self.target, attempt, cli.rollback(&self.target, good)).await
    }

    async fn preview(&mut self, _: Attempt, _: &Release) -> Result<Vec<Planned>> {
        Err(Reason::Unknown.because(format!("it rolls {} back if a revision is still pending by then", self.target)))
    }

    fn describe(&self, attempt: &Attempt, _: &Release) -> Description {
        let diff = format!("+revision {} is a rollback to {}\n", attempt.revision, attempt.version);
        Description { verb: Verb::Change, fields: vec!["rolled back".into()], diff }
    }
}
