//! Other programs, such as Helm.
//!
//! A program's writes cannot be pinned to a version, so time fences it instead: it may work only while the *lease*
//! lasts, which the journal's holder extends whenever it has seen that the journal is still its own. When the lease
//! runs out the program is paused, not killed. It goes on if the lease is extended, and is killed if the journal
//! turns out to have been taken.

mod kubeconfig;
mod lines;
mod process;
mod session;
mod watchdog;

use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::Duration;

use futures::future::BoxFuture;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, MissedTickBehavior, interval};

pub(crate) use self::lines::Lines;
pub(crate) use self::process::Sessions;

/// How finely a program's working time is counted.
const CLOCK: Duration = Duration::from_millis(100);
/// How many pieces of output may wait to be taken. A program that prints faster than that is slowed down.
const BACKLOG: usize = 8;

#[derive(Clone, Default)]
pub(crate) struct Command {
    pub(crate) program: String,
    pub(crate) arguments: Vec<String>,
    /// Changes to pawl's own environment. `None` removes a variable.
    pub(crate) env: Vec<(String, Option<String>)>,
    pub(crate) directory: Option<PathBuf>,
    pub(crate) input: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stream {
    Output,
    Error,
}

pub(crate) enum Ending {
    Exited(ExitStatus),
    /// It was stopped at its limit.
    TimedOut,
}

/// The time until which programs may work. Without a journal there is none, and nothing to fence.
pub(crate) type Lease = Option<Instant>;

/// What ties a running program to its owner.
pub(crate) struct Controls {
    pub(crate) output: mpsc::Sender<(Stream, Vec<u8>)>,
    pub(crate) lease: watch::Receiver<Lease>,
    /// Closes when the program should end in an orderly way.
    pub(crate) wanted: oneshot::Receiver<()>,
    /// Changes when the program must die at once. It is dropped only when nothing of the program is left.
    pub(crate) kill: watch::Receiver<()>,
}

/// Starts programs: real ones, or those of the simulation.
pub(crate) trait Launcher {
    /// Gives the future that looks after the program until it has ended.
    fn launch(&self, command: Command, controls: Controls) -> io::Result<BoxFuture<'static, io::Result<ExitStatus>>>;
}

pub(crate) struct Programs {
    launcher: Box<dyn Launcher>,
    lease: watch::Sender<Lease>,
    kill: watch::Sender<()>,
}

impl Programs {
    pub(crate) fn new(launcher: impl Launcher + 'static) -> Self {
        Self { launcher: Box::new(launcher), lease: watch::Sender::default(), kill: watch::Sender::default() }
    }

    /// Runs a program to its end, and hands its output to `take` as it comes. Time spent paused does not count against
    /// `limit`. If the future is dropped, the program is asked to stop: see [`Self::reaped`].
    pub(crate) async fn run(
        &self,
        command: Command,
        limit: Duration,
        mut take: impl FnMut(Stream, &[u8]),
    ) -> io::Result<Ending> {
        let ((output, mut printed), (still_wanted, wanted)) = (mpsc::channel(BACKLOG), oneshot::channel());
        let controls = Controls { output, wanted, lease: self.lease.subscribe(), kill: self.kill.subscribe() };
        let supervisor = tokio::spawn(self.launcher.launch(command, controls)?);
        let (mut still_wanted, mut worked) = (Some(still_wanted), Duration::ZERO);
        let mut clock = interval(CLOCK);
        clock.set_missed_tick_behavior(MissedTickBehavior::Delay);
        clock.reset();
        loop {
            tokio::select! {
                biased;
                _ = clock.tick() => {
                    if self.lease.borrow().is_none_or(|until| Instant::now() < until) {
                        worked += CLOCK;
                    }
                    still_wanted.take_if(|_| worked >= limit);
                }
                piece = printed.recv() => match piece {
                    Some((stream, bytes)) => take(stream, &bytes),
                    None => break,
                }
            }
            // However much it prints, the journal's renewals get their turn.
            tokio::task::yield_now().await;
        }
        let status = supervisor.await??;
        Ok(if still_wanted.is_some() { Ending::Exited(status) } else { Ending::TimedOut })
    }

    /// Does work that must never be paused or cut short, on a thread of its own. It goes on if the future is dropped,
    /// and [`Self::reaped`] waits for it. It must fence itself, since the lease does not.
    pub(crate) async fn uninterrupted<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        let at_work = self.kill.subscribe();
        let finished = tokio::task::spawn_blocking(move || (work(), drop(at_work)).0).await;
        finished.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }

    pub(crate) fn set_lease(&self, lease: Lease) {
        self.lease.send_replace(lease);
    }

    pub(crate) fn kill(&self) {
        self.kill.send_replace(());
    }

    /// Ends when no program is left.
    pub(crate) async fn reaped(&self) {
        self.kill.closed().await;
    }
}
