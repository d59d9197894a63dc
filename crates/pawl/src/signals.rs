//! SIGINT and SIGTERM. A thread of their own hears them, since the main one may be deep in an expression.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use pawl_engine::{Reason, Stop};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use tokio::sync::watch;

use crate::output;

/// How long the main thread has to take note of a signal. A credential plugin that hangs can keep it from doing so.
const LONGEST_DEAFNESS: Duration = Duration::from_secs(5);
/// How long work that handles signals by itself gets to show that it does.
const HEAD_START: Duration = Duration::from_millis(200);

static RECEIVED: LazyLock<watch::Sender<Option<Reason>>> = LazyLock::new(watch::Sender::default);
/// The main thread knows of the signal, and is bringing the work to an end.
static HEEDED: AtomicBool = AtomicBool::new(false);

/// Installs the handlers. This comes first, since PID 1 ignores a signal that has none.
pub(crate) fn listen() -> std::io::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    std::thread::spawn(move || {
        let Some(signal) = signals.forever().next() else { return };
        let reason = if signal == SIGINT { Reason::Interrupted } else { Reason::Terminated };
        RECEIVED.send_replace(Some(reason));
        pawl_phases::jq::interrupt();

        std::thread::sleep(LONGEST_DEAFNESS);
        if !HEEDED.load(Ordering::SeqCst) {
            output::print_error(&format!("error: {}", stop(reason)).into());
            output::flush();
            std::process::exit(reason.exit_code().into());
        }
    });
    Ok(())
}

pub(crate) fn received() -> Option<Reason> {
    *RECEIVED.borrow()
}

async fn arrival() -> Reason {
    let mut receiver = RECEIVED.subscribe();
    let reason = receiver.wait_for(Option::is_some).await.ok().and_then(|reason| *reason);
    reason.unwrap_or(Reason::Terminated)
}

/// Ends at a signal. Whoever awaits it takes on the duty of ending the command.
pub(crate) async fn interruption() -> Reason {
    let reason = arrival().await;
    HEEDED.store(true, Ordering::SeqCst);
    reason
}

/// Drops `work` at a signal, unless it was awaiting [`interruption`] and so ends by itself.
pub(crate) async fn interruptible(work: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let unheeded = async {
        let reason = arrival().await;
        tokio::time::sleep(HEAD_START).await;
        if HEEDED.swap(true, Ordering::SeqCst) { std::future::pending().await } else { reason }
    };
    tokio::select! {
        biased;
        outcome = work => outcome,
        reason = unheeded => Err(stop(reason).into()),
    }
}

pub(crate) fn stop(reason: Reason) -> Stop {
    Stop { reason, step: None, cause: "interrupted by a signal".into(), details: Vec::new() }
}

/// A failure that follows a signal, such as that of an expression that was cut short, is the signal's doing.
pub(crate) fn blame(stop: Stop) -> Stop {
    Stop { reason: received().unwrap_or(stop.reason), ..stop }
}
