//! A copy of a file onto the host. It gets its name only once it is whole, so that name is the evidence.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use pawl_host::Host;
use pawl_images::Repository;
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
const EXECUTABLE: u32 = 0o755;

pub(crate) struct FileCopy<'a> {
    pub(crate) host: Host,
    /// Its name is the copy's path.
    pub(crate) target: Address,
    pub(crate) original: Repository,
    pub(crate) disk_limit: u8,
    pub(crate) executable: bool,
    pub(crate) retry: RetryPolicy<'a>,
}

impl Effect for FileCopy<'_> {
    type Intent = AsDescribed;
    /// Whether the copy is there, with its mode.
    type Observed = bool;

    fn target(&self) -> &Address {
        &self.target
    }

    async fn observe(&mut self, _: Option<&AsDescribed>) -> Result<bool> {
        let copy = self.host.locate(&self.target.name).map_err(on_the_host)?.metadata();
        Ok(copy.is_ok_and(|copy| !self.executable || copy.permissions().mode() & EXECUTABLE == EXECUTABLE))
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
        let copy = self.host.locate(&self.target.name).map_err(on_the_host)?;
        let copied = match self.original.copy("", &copy, self.disk_limit, PATIENCE.min(*limit), report).await {
            Err(error) if error.may_pass() => {
                let next = Next::Retry { trouble: error.to_string(), at_least: Duration::ZERO };
                return Ok(Err(Failure { fate: Fate::Void, next }));
            }
            Err(error) => Err(error.into()),
            Ok(()) if self.executable => {
                fs::set_permissions(&copy, Permissions::from_mode(EXECUTABLE)).map_err(Into::into)
            }
            Ok(()) => Ok(()),
        };
        Ok(answer(intent, copied))
    }

    async fn preview(&mut self, intent: AsDescribed, is_there: &bool) -> Result<Vec<Planned>> {
        Ok(planned(&self.target, self.describe(&intent, is_there)))
    }

    fn describe(&self, _: &AsDescribed, _: &bool) -> Description {
        Description { verb: Verb::Create, fields: Vec::new(), diff: format!("+a copy of {}\n", self.original) }
    }
}
