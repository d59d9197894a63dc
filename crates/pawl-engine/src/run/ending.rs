//! The ends of a run other than its last step: an abort, and letting go of the journal.

use std::time::Duration;

use tokio::time::timeout;

use crate::effects::{Driver, remarks, undo_all};
use crate::event::Event;
use crate::journal::{Guard, Happening, Holder, State, Transition};
use crate::stop::{Reason, Result, Stop};

/// How long a process that has had a signal tries to let go of the journal, and how long any other does.
const FAREWELLS: [Duration; 2] = [Duration::from_millis(1500), Duration::from_secs(15)];

pub(super) fn aborted() -> Stop {
    Reason::Aborted.because("the run has been aborted, and never resumes")
}

/// Carries out an abort that has been ordered.
pub(crate) async fn restore(holder: &Holder<'_>) -> Result<()> {
    let (connection, ledger) = (holder.retry.connection, holder.ledger);
    holder.guard.send_replace(Guard::Unused);
    holder.interrupted.send_replace(false);
    holder.outwait_predecessor().await;
    ledger.apply(Transition::Stopped(None))?;
    undo_all(Driver::Live(holder), connection).await?;
    let remarks = remarks(&ledger.read());
    ledger.apply(Transition::Aborted { remarks: connection.reporter.mask(remarks.clone()) })?;
    ledger.note(Happening::Aborted { remarks });
    holder.save().await
}

/// Notes why the work has stopped. With `holding`, the process stays to try again.
pub(super) fn note_stop(holder: &Holder, stop: &Stop, holding: bool) {
    let ledger = holder.ledger;
    ledger.always(Transition::Stopped(Some(holder.retry.connection.reporter.mask(stop.clone()))));
    if !ledger.read().state.has_ended() {
        ledger.note(Happening::Stopped { stop: stop.clone(), holding });
    }
}

/// Reaps the programs, and only then releases the journal.
pub(crate) async fn let_go(holder: &Holder<'_>, failure: Option<&Stop>) {
    let connection = holder.retry.connection;
    tokio::select! {
        biased;
        () = connection.programs.reaped() => {}
        _ = holder.keep() => connection.programs.kill(),
    }
    connection.programs.reaped().await;
    let is_signal = failure.is_some_and(|stop| stop.reason.is_signal());
    let is_refusal = failure.is_some_and(|stop| matches!(stop.reason, Reason::BadInput | Reason::Refused));
    failure.iter().for_each(|stop| note_stop(holder, stop, false));
    let farewell = async {
        if let Some(stop) = failure.filter(|_| !is_signal) {
            holder.announce("Stopped", true, stop.to_string()).await;
        }
        let is_untouched = !holder.ledger.read().committed && holder.ledger.read().state == State::Unfinished;
        if is_refusal && is_untouched { holder.discard().await } else { holder.release().await }
    };
    let why = match timeout(FAREWELLS[usize::from(!is_signal)], farewell).await {
        Ok(Ok(())) => return,
        Ok(Err(stop)) => stop.to_string(),
        Err(_) => "the API server did not store it in time".into(),
    };
    let message = format!("the journal was not released, so the next run waits before it takes over: {why}");
    connection.reporter.emit(Event::Warning { step: "journal".into(), message });
}
