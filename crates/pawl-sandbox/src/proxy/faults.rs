//! What can go wrong between pawl and the API server, and the rules that say when.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::watch;

use super::Request;
use crate::tasks::PATIENCE;

/// A fault. Those from [`Fault::LoseReply`] on strike only after a write that changed the stored object.
#[derive(Clone, Debug)]
pub enum Fault {
    /// Answers with a `Status` of this code and message.
    Status(u16, String),
    /// Answers 429 with a `Retry-After` of so many seconds.
    Throttle(u32),
    /// Closes the connection.
    Reset,
    /// Forwards the request after this time, even if its sender has gone.
    Delay(Duration),
    /// Forwards the request on [`Injection::lift`], even if its sender has gone.
    Hold,
    /// Answers a watch with a 410 event. It strikes nothing but watches.
    ExpireWatch,
    /// Accepts a watch, and then says nothing, as a connection does whose other end has gone.
    Silence,
    /// Kills the sender's pod, and drops the request.
    KillBefore,
    /// Closes the connection in place of the reply.
    LoseReply,
    /// Answers with this code in place of the reply, as a gateway that timed out does.
    ReplaceReply(u16),
    /// Keeps the reply back until [`Injection::lift`].
    HoldReply,
    /// Kills the sender's pod before the reply reaches it.
    KillAfter,
}

impl Fault {
    /// The API server's answer while the webhook behind `service` has no pod.
    pub fn webhook_down(webhook: &str, service: &str) -> Self {
        let cause = format!("failed to call webhook: no endpoints available for service \"{service}\"");
        Self::Status(500, format!("Internal error occurred: failed calling webhook \"{webhook}\": {cause}"))
    }

    /// The API server's answer when a webhook refuses a write.
    pub fn denied(webhook: &str, reason: &str) -> Self {
        Self::Status(400, format!("admission webhook \"{webhook}\" denied the request: {reason}"))
    }

    /// A rule that strikes the first request that passes `filter`.
    pub fn on(self, filter: impl FnMut(&Request) -> bool + Send + 'static) -> Rule {
        Rule { fault: self, filter: Box::new(filter), skip: 0, times: 1, injection: Injection::default() }
    }

    fn follows_a_change(&self) -> bool {
        matches!(self, Self::LoseReply | Self::ReplaceReply(_) | Self::HoldReply | Self::KillAfter)
    }
}

/// A fault, and the requests that it strikes. Where several rules match, the oldest wins.
pub struct Rule {
    fault: Fault,
    filter: Box<dyn FnMut(&Request) -> bool + Send>,
    skip: usize,
    times: usize,
    pub(super) injection: Injection,
}

impl Rule {
    /// Lets so many matching requests pass first.
    pub fn skip(self, skip: usize) -> Self {
        Self { skip, ..self }
    }

    pub fn times(self, times: usize) -> Self {
        Self { times, ..self }
    }

    /// Strikes until it is lifted.
    pub fn always(self) -> Self {
        self.times(usize::MAX)
    }

    /// Is asked before a request is forwarded, and again if it changed something.
    pub(super) fn strike(&mut self, request: &Request) -> Option<(Fault, Injection)> {
        let applies = self.times > 0
            && !self.injection.0.borrow().lifted
            && self.fault.follows_a_change() == request.changed
            && (request.is_watch || !matches!(self.fault, Fault::ExpireWatch));
        if !applies || !(self.filter)(request) {
            return None;
        }
        if self.skip > 0 {
            self.skip -= 1;
            return None;
        }
        self.times -= 1;
        self.injection.0.send_modify(|state| state.struck.push(request.clone()));
        Some((self.fault.clone(), self.injection.clone()))
    }
}

#[derive(Default)]
struct State {
    struck: Vec<Request>,
    lifted: bool,
}

/// A rule in force. Dropping it leaves the rule in force.
#[derive(Clone, Default)]
pub struct Injection(Arc<watch::Sender<State>>);

impl Injection {
    /// The requests struck so far.
    pub fn hits(&self) -> Vec<Request> {
        self.0.borrow().struck.clone()
    }

    /// Waits for the first hit.
    pub async fn hit(&self) -> Result<Request> {
        let mut state = self.0.subscribe();
        let first = tokio::time::timeout(PATIENCE, state.wait_for(|state| !state.struck.is_empty()));
        Ok(first.await.context("no request met the fault")??.struck[0].clone())
    }

    /// Ends the rule, and lets go of what it holds.
    pub fn lift(&self) {
        self.0.send_modify(|state| state.lifted = true);
    }

    pub(super) async fn lifted(&self) {
        let _ = self.0.subscribe().wait_for(|state| state.lifted).await;
    }
}
