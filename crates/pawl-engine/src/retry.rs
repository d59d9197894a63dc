//! Retries with jittered backoff. This is the only file that uses the `backoff` crate, which is unmaintained.

use std::time::Duration;

use backoff::backoff::Backoff;
use backoff::{ExponentialBackoff, ExponentialBackoffBuilder};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::cluster::{Address, ApiError};
use crate::stop::Result;
use crate::{Diagnosis, Link, Reason};

const QUIET_CONFLICTS: u32 = 3;

/// Growing pauses that never end by themselves.
pub(crate) struct Pauses(ExponentialBackoff);

impl Pauses {
    pub(crate) fn between(first: Duration, longest: Duration) -> Self {
        let mut builder = ExponentialBackoffBuilder::new();
        builder.with_initial_interval(first).with_multiplier(2.0).with_max_interval(longest);
        Self(builder.with_max_elapsed_time(None).build())
    }

    pub(crate) fn next(&mut self) -> Duration {
        self.0.next_backoff().unwrap_or(self.0.max_interval)
    }
}

impl Default for Pauses {
    fn default() -> Self {
        Self::between(Duration::from_millis(50), Duration::from_secs(4))
    }
}

/// Who is asking, and for how long they will ride out errors that may pass.
#[derive(Clone)]
pub(crate) struct Patience<'a> {
    pub(crate) link: &'a Link,
    pub(crate) step: String,
    pub(crate) limit: Duration,
}

impl<'a> Patience<'a> {
    pub(crate) fn new(link: &'a Link, step: &str, limit: Duration) -> Self {
        Self { link, step: step.into(), limit: link.capped(limit) }
    }

    pub(crate) fn begin(&self, object: impl ToString) -> Retries<'_> {
        Retries {
            patience: self,
            object: object.to_string(),
            started: Instant::now(),
            pauses: Pauses::default(),
            conflicts: 0,
        }
    }

    /// `None` means that the server said that it does not exist.
    pub(crate) async fn get(&self, target: &Address) -> Result<Option<Value>> {
        self.retry(target, async || self.link.cluster.get(target).await).await
    }

    /// Repeats a request that is safe to repeat.
    pub(crate) async fn retry<T>(
        &self,
        object: impl ToString,
        mut request: impl AsyncFnMut() -> std::result::Result<T, ApiError>,
    ) -> Result<T> {
        let mut retries = self.begin(object);
        loop {
            match request().await {
                Ok(answer) => return Ok(answer),
                Err(error) => retries.after(&error).await?,
            }
        }
    }
}

/// One retry loop.
pub(crate) struct Retries<'a> {
    patience: &'a Patience<'a>,
    object: String,
    started: Instant,
    pauses: Pauses,
    conflicts: u32,
}

impl Retries<'_> {
    /// Pauses if the error may pass, and stops if it will not.
    pub(crate) async fn after(&mut self, error: &ApiError) -> Result<()> {
        if !error.may_pass() {
            return Err(Reason::Failed.because(format!("{}: {error}", self.object)));
        }
        self.pause(&error.to_string(), error.retry_after).await
    }

    /// Like [`Self::after`], for a write to the object of this name, which the caller will read again.
    pub(crate) async fn after_write(&mut self, error: &ApiError, name: &str) -> Result<()> {
        if !error.outdated(name) {
            return self.after(error).await;
        }
        // A controller that updates a status is no trouble: there is nothing to wait for, unless it keeps happening.
        self.conflicts += 1;
        if self.conflicts > QUIET_CONFLICTS { self.pause(&error.to_string(), error.retry_after).await } else { Ok(()) }
    }

    pub(crate) async fn pause(&mut self, trouble: &str, at_least: Duration) -> Result<()> {
        let Patience { link, step, limit } = self.patience;
        let Some(left) = limit.checked_sub(self.started.elapsed()).filter(|left| *left > at_least) else {
            return Err(Reason::Failed.because(format!("{}: gave up after {limit:?}: {trouble}", self.object)));
        };
        let (step, object) = (step.clone(), Some(self.object.clone()));
        link.explain(Diagnosis {
            step,
            object,
            clause: "retrying".into(),
            observed: vec![trouble.into()],
            ..Diagnosis::default()
        });
        sleep(self.pauses.next().min(left).max(at_least)).await;
        Ok(())
    }
}

impl Drop for Retries<'_> {
    fn drop(&mut self) {
        let Patience { link, step, .. } = self.patience;
        if link.diagnosis().is_some_and(|now| now.clause == "retrying" && now.object.as_ref() == Some(&self.object)) {
            link.resolved(step);
        }
    }
}
