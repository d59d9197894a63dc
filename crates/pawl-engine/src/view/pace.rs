//! How often a view is judged while it keeps changing.
//!
//! A watch yields its events one at a time. Judging hundreds of objects after each would take a whole core, and fall
//! ever further behind the cluster. So after a judgement, events are only taken in for a while.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::View;

/// How often to judge when nothing changes, for limits and for expressions that use `$now`. It costs no request.
pub(crate) const TICK: Duration = Duration::from_secs(1);
/// A rest is this many times as long as a judgement.
const RATIO: u32 = 4;
const LONGEST_REST: Duration = Duration::from_secs(2);

pub(crate) struct Pace {
    woke: Instant,
    last_cost: Duration,
}

impl Pace {
    pub(crate) fn new() -> Self {
        Self { woke: Instant::now(), last_cost: Duration::ZERO }
    }

    /// Ends when it is time to judge again: after a change, or at `latest`. The time since the last call is the cost.
    pub(crate) async fn next(&mut self, view: &mut View<'_>, latest: Instant) {
        // The cheaper of two counts, since a judgement that had to list was waiting, not working.
        let cost = self.woke.elapsed();
        let cost = cost.min(std::mem::replace(&mut self.last_cost, cost));
        let rested = Instant::now() + (cost * RATIO).min(LONGEST_REST);
        timeout_at(latest, view.changed()).await.ok();
        while Instant::now() < rested && timeout_at(rested, view.changed()).await.is_ok() {}
        self.woke = Instant::now();
    }
}
