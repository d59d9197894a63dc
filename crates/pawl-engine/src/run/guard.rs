//! The pipeline's `guard`: what must stay true for a run to go on.

use std::convert::Infallible;

use tokio::time::Instant;

use crate::journal::{Guard, Holder};
use crate::sources::{Scope, Sources};
use crate::stop::{Reason, Result, Stop};
use crate::view::View;
use crate::waits::failing_clause;

/// The stop for a guard that does not hold.
pub(super) async fn breach(scope: &mut Scope<'_, '_>) -> Result<Option<Stop>> {
    scope.refresh();
    let failing = failing_clause(scope, &scope.sources.pipeline.definition.guard).await?;
    Ok(failing.map(|diagnosis| Reason::Halted.because(format!("the run cannot go on: {diagnosis}"))))
}

/// Watches the guard, and ends when it no longer holds. While a watch is down, no write is permitted.
pub(super) async fn keep(sources: &Sources<'_>, holder: &Holder<'_>) -> Result<Infallible> {
    let mut view = View::new(sources.connection);
    let mut scope = Scope::of_pipeline(sources, &mut view, "guard");
    let (mut asked, mut read) = (holder.guard.subscribe(), Instant::now());
    loop {
        breach(&mut scope).await?.map_or(Ok(()), Err)?;
        let (gaps, is_current) = (scope.view.gaps, scope.view.is_current());
        holder.guard.send_replace(if is_current { Guard::Held(read) } else { Guard::Unsure });
        let is_asked_for = tokio::select! {
            biased;
            _ = asked.wait_for(|guard| *guard == Guard::Unsure), if is_current => true,
            () = scope.view.changed() => false,
        };
        if is_asked_for {
            // In a view of its own, so that the watches stay open.
            read = Instant::now();
            breach(&mut Scope::of_pipeline(sources, &mut View::new(sources.connection), "guard"))
                .await?
                .map_or(Ok(()), Err)?;
        } else if scope.view.gaps != gaps {
            holder.guard.send_replace(Guard::Unsure);
        }
    }
}
