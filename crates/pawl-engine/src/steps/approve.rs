//! The `approve` step, and the same wait before a phase.

use std::time::Duration;

use pawl_phases::model::{Approve, duration_text};
use tokio::time::{Instant, sleep};

use super::Mode;
use super::context::StepContext;
use crate::event::Diagnosis;
use crate::journal::{Approval, GateKind, StepPath, Transition};
use crate::sources::Scope;
use crate::stop::{Reason, Result};

/// How often to look at the orders that renewals have brought in. It costs no request.
const LOOK: Duration = Duration::from_millis(100);

pub(super) async fn approve<'a>(context: &mut StepContext<'a, '_>, approve: &'a Approve) -> Result<()> {
    let message = context.scope.message(&approve.message).await?;
    let message = message.ok_or_else(|| context.scope.bad("the message is null"))?;
    if await_approval(&context.scope, context.mode, GateKind::Step, &message, context.limit).await? {
        context.passed.make_stale();
    }
    Ok(())
}

/// Ends once an operator has approved what the scope is named after, and tells whether it had to wait. A person has all
/// the time that they need, unless there is a `limit`.
pub(crate) async fn await_approval(
    scope: &Scope<'_, '_>,
    mode: Mode<'_>,
    kind: GateKind,
    message: &str,
    limit: Option<Duration>,
) -> Result<bool> {
    let (connection, name) = (scope.connection(), &scope.retry.step);
    let (path, started, limit) =
        (StepPath::parse(name), Instant::now(), connection.capped(limit.unwrap_or(Duration::MAX)));
    let is_approved = || {
        let approval = scope.ledger().read().approval(kind, &path);
        if let Some(Approval::Open(order)) = approval {
            scope.ledger().always(Transition::ApprovalUsed { order, gate: path.clone() });
        }
        approval.is_some()
    };
    if is_approved() || mode.only_says(scope, format!("waits for approval: {message}")) {
        return Ok(false);
    }
    let diagnosis = Diagnosis::new(name, None, Diagnosis::APPROVAL, message);
    connection.reporter.explain(diagnosis.clone());
    mode.publish().await?;
    while !is_approved() {
        if started.elapsed() >= limit {
            return Err(Reason::Failed
                .because(format!("gave up after {} of waiting for {diagnosis}", duration_text(limit)))
                .in_step(name));
        }
        connection.reporter.explain(diagnosis.clone());
        sleep(LOOK).await;
    }
    connection.reporter.resolved(name);
    Ok(true)
}
