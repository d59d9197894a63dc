//! The waiting part of a step that also acts while it waits, and so has a loop of its own.

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::verdict::Pending;
use super::{EXPLAIN_AFTER, Steady, explain};
use crate::event::Diagnosis;
use crate::sources::Scope;
use crate::stop::Result;
use crate::view::{Pace, TICK};

pub(crate) struct Waiting {
    overdue_at: Instant,
    deadline: Instant,
    diagnosis: Steady<Diagnosis>,
    pace: Pace,
}

impl Waiting {
    pub(crate) fn begin(scope: &Scope, soft_limit: Duration) -> Self {
        let now = Instant::now();
        Self {
            overdue_at: now + soft_limit,
            deadline: now + scope.retry.limit,
            diagnosis: Steady(None),
            pace: Pace::new(),
        }
    }

    /// Says what the step is waiting for, and ends when it is time to look again. At the step's limit it fails.
    pub(crate) async fn go_on(
        &mut self,
        scope: &mut Scope<'_, '_>,
        diagnosis: Diagnosis,
        suspects: Vec<Value>,
    ) -> Result<()> {
        let ((since, _), now) = (self.diagnosis.observe(diagnosis.clone()), Instant::now());
        let is_stuck = now >= self.deadline.min(self.overdue_at).min(since + EXPLAIN_AFTER);
        let diagnosis = Diagnosis { overdue: now >= self.overdue_at, ..diagnosis };
        explain(scope, Pending { diagnosis, suspects, ..Pending::default() }, is_stuck, now >= self.deadline).await?;
        self.pace.next(scope.view, self.deadline.min(now + TICK)).await;
        Ok(())
    }
}
