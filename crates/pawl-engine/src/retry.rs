//! Retries with jittered backoff. This is the only file that uses the `backoff` crate, which is unmaintained.

use std::time::Duration;

use backoff::backoff::Backoff;
use backoff::{ExponentialBackoff, ExponentialBackoffBuilder};
use pawl_phases::model::duration_text;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::cluster::{Address, ApiError, Request};
use crate::connection::Connection;
use crate::event::Diagnosis;
use crate::stop::{Reason, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);
const RETRYING: &str = "retrying";

/// Growing pauses that never end by themselves.
pub(crate) struct Pauses(ExponentialBackoff);

impl Pauses {
    pub(crate) fn between(first: Duration, longest: Duration) -> Self {
        let mut builder = ExponentialBackoffBuilder::new();
        builder.with_initial_interval(first).with_multiplier(2.0).with_max_interval(longest);
        Self(builder.with_max_elapsed_time(None).with_randomization_factor(0.0).build())
    }

    pub(crate) fn next(&mut self) -> Duration {
        // The crate's own jitter cannot be seeded, as the simulation needs.
        self.0.next_backoff().unwrap_or(self.0.max_interval).mul_f64(0.5 + fastrand::f64())
    }
}

impl Default for Pauses {
    fn default() -> Self {
        Self::between(FIRST_PAUSE, LONGEST_PAUSE)
    }
}

/// Who is asking, and for how long they will ride out errors that may pass.
#[derive(Clone)]
pub(crate) struct RetryPolicy<'a> {
    pub(crate) connection: &'a Connection,
    pub(crate) step: String,
    pub(crate) limit: Duration,
}

impl<'a> RetryPolicy<'a> {
    pub(crate) fn new(connection: &'a Connection, step: &str, limit: Duration) -> Self {
        Self { connection, step: step.into(), limit: connection.capped(limit) }
    }

    pub(crate) fn at_most(&self, limit: Duration) -> Self {
        Self { limit: limit.min(self.limit), ..self.clone() }
    }

    pub(crate) fn begin(&self, object: impl ToString) -> Retries<'a> {
        let (policy, object) = (self.clone(), object.to_string());
        Retries { policy, object, started: Instant::now(), pauses: Pauses::default(), explained: false }
    }

    /// `None` means that the server said that it does not exist.
    pub(crate) async fn get(&self, target: &Address) -> Result<Option<Value>> {
        self.request(target, async || self.connection.cluster.get(target).await).await
    }

    /// The server's answer to a dry run. A webhook that is down is an answer, and so is a kind that is not served.
    pub(crate) async fn dry_run(
        &self,
        target: &Address,
        request: &Request,
    ) -> Result<std::result::Result<Value, ApiError>> {
        let ask = async || match self.connection.cluster.dry_run(target, request).await {
            Err(error) if error.may_pass() && (!error.refused() || error.is(429)) => Err(error),
            answer => Ok(answer),
        };
        self.request(target, ask).await
    }

    /// Repeats a request that is safe to repeat.
    pub(crate) async fn request<T>(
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
    policy: RetryPolicy<'a>,
    object: String,
    started: Instant,
    pauses: Pauses,
    explained: bool,
}

impl Retries<'_> {
    pub(crate) fn with_longest_pause(mut self, longest: Duration) -> Self {
        self.pauses = Pauses::between(FIRST_PAUSE.min(longest), longest);
        self
    }

    /// Pauses if the error may pass, and stops if it will not.
    pub(crate) async fn after(&mut self, error: &ApiError) -> Result<()> {
        error.stop_of_files().map_or(Ok(()), Err)?;
        if !error.may_pass() {
            return Err(Reason::Failed.because(format!("{}: {error}", self.object)));
        }
        self.pause(&error.to_string(), error.retry_after).await
    }

    /// Says what the trouble is and pauses, or stops if the time is up.
    pub(crate) async fn pause(&mut self, trouble: &str, at_least: Duration) -> Result<()> {
        let RetryPolicy { connection, step, limit } = &self.policy;
        let Some(left) = limit.checked_sub(self.started.elapsed()).filter(|left| *left > at_least) else {
            return Err(Reason::Failed.because(format!(
                "{}: gave up after {}: {trouble}",
                self.object,
                duration_text(*limit)
            )));
        };
        connection.reporter.explain(Diagnosis::new(step, Some(self.object.clone()), RETRYING, trouble));
        self.explained = true;
        sleep(self.pauses.next().min(left).max(at_least)).await;
        Ok(())
    }
}

impl Drop for Retries<'_> {
    fn drop(&mut self) {
        let reporter = &self.policy.connection.reporter;
        if self.explained && reporter.diagnosis().is_some_and(|now| now.clause == RETRYING) {
            reporter.resolved(&self.policy.step);
        }
    }
}
