//! A copy of a file onto the host. It gets its name only once it is whole, so that name is the evidence.

use std::time::Duration;

use pawl_host::{Drafted, Host};
use pawl_images::{Destination, Repository};
use tokio::time::Instant;

use super::{AsDescribed, answer, done_if, planned};
use crate::cluster::Address;
use crate::effects::protocol::{Answer, Decision, Description, Effect, Failure, Fate, Next, Planned};
use crate::event::{Event, Progress, Verb};
use crate::journal::Permit;
use crate::retry::RetryPolicy;
use crate::sources::on_the_host;
use crate::stop::Result;

const BETWEEN_REPORTS: Duration = Duration::from_millis(250);
/// After this long without a byte the driver takes over, which says what the trouble is before it tries again.
const PATIENCE: Duration = Duration::from_secs(30);
const OWNER_EXECUTES: u32 = 0o100;

pub(crate) struct FileCopy<'a> {
    pub(crate) host: Host,
    /// Its name is the copy's path.
    pub(crate) target: Address,
    pub(crate) original: Repository,
    pub(crate) disk_limit: u8,
    pub(crate) executable: bool,
    /// The step has read something secret, or the original is private to the host.
    pub(crate) sensitive: bool,
    pub(crate) retry: RetryPolicy<'a>,
}

impl FileCopy<'_> {
    fn is_private(&self) -> bool {
        self.sensitive || self.original.is_private()
    }

    fn mode(&self) -> u32 {
        let public = if self.executable { 0o755 } else { 0o644 };
        if self.is_private() { public & 0o700 } else { public }
    }
}

impl Effect for FileCopy<'_> {
    type Intent = AsDescribed;
    /// Whether the copy is there, with its mode.
    type Observed = bool;

    fn target(&self) -> &Address {
        &self.target
    }

    async fn observe(&mut self, _: Option<&AsDescribed>) -> Result<bool> {
        let mode = self.host.mode(&self.target.name).map_err(on_the_host)?;
        Ok(mode.is_some_and(|mode| !self.executable || mode & OWNER_EXECUTES != 0))
    }

    async fn intend(&mut self, is_there: &bool) -> Result<Option<AsDescribed>> {
        Ok((!is_there).then_some(AsDescribed {}))
    }

    fn decide(&self, _: &AsDescribed, is_there: &bool, _: bool) -> Decision<AsDescribed> {
        done_if(*is_there)
    }

    async fn send(&mut self, _: Permit, intent: &AsDescribed, _: &bool) -> Result<Answer<AsDescribed>> {
        let (RetryPolicy { connection, step, limit }, mut reported) = (&self.retry, Instant::now());
        let report = |now: pawl_images::Progress| {
            if reported.elapsed() >= BETWEEN_REPORTS {
                reported = Instant::now();
                let progress = Progress::Bytes { done: now.bytes, total: now.total };
                connection.reporter.emit(Event::Progress { step: step.clone(), progress });
            }
        };
        let path = self.host.locate(&self.target.name).map_err(on_the_host)?;
        let destination = Destination { path: &path, mode: self.mode(), disk_limit: self.disk_limit };
        let copied = match self.original.copy_to(destination, PATIENCE.min(*limit), report).await {
            Err(error) if error.may_pass() => {
                let next = Next::Retry { trouble: error.to_string(), at_least: Duration::ZERO };
                return Ok(Err(Failure { fate: Fate::Void, next }));
            }
            copied => copied.map_err(Into::into),
        };
        Ok(answer(intent, copied))
    }

    async fn preview(&mut self, intent: AsDescribed, is_there: &bool) -> Result<Vec<Planned>> {
        // A plan downloads nothing.
        let text = if self.original.is_on_disk() { self.original.read("").await.ok() } else { None };
        let drafted = match text {
            Some(text) => Drafted::Text { text, is_private: self.is_private() },
            None => Drafted::Unread(format!("it depends on what {} will be copied from", self.target)),
        };
        self.host.pretend(&self.target.name, drafted).map_err(on_the_host)?;
        Ok(planned(&self.target, self.describe(&intent, is_there)))
    }

    fn describe(&self, _: &AsDescribed, _: &bool) -> Description {
        Description { verb: Verb::Create, fields: Vec::new(), diff: format!("+a copy of {}\n", self.original) }
    }
}
