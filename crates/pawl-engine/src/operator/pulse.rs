//! Whether the process that a journal names as its holder is still at work.
//!
//! A killed process stays in the journal, so only its renewals tell. Their times are by the holder's clock, which may
//! disagree with this one. So a holder that has been seen to renew is judged by this clock alone, and one that merely
//! looks overdue is watched for one more renewal first.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

/// A holder renews its journal at least every three seconds. After this long without, it is not taken to be at work.
const ALIVE: Duration = Duration::from_secs(15);
/// Long enough to see a renewal.
const WATCH_FOR: Duration = Duration::from_secs(4);
/// Clocks are not taken to disagree by more.
const LARGEST_SKEW: Duration = Duration::from_mins(10);

/// By the journal's name.
#[derive(Default)]
pub(super) struct Pulses(HashMap<String, Pulse>);

struct Pulse {
    renewed: Timestamp,
    seen_at: Instant,
    /// How old that renewal was when it was seen.
    age: Duration,
}

impl Pulse {
    /// From when on the holder counts as gone.
    fn ends_at(&self) -> Instant {
        match self.age {
            age if age > LARGEST_SKEW => self.seen_at,
            age => self.seen_at + ALIVE.saturating_sub(age).max(WATCH_FOR),
        }
    }
}

/// How long ago a renewal was, if the clocks agree.
fn age_of(renewed: Timestamp, now: Timestamp) -> Duration {
    now.duration_since(renewed).try_into().unwrap_or_default()
}

/// For a journal that cannot be watched, as in a snapshot.
pub(super) fn is_overdue(renewed: Timestamp, now: Timestamp) -> bool {
    age_of(renewed, now) > ALIVE
}

impl Pulses {
    /// Takes in the journals that have a holder, each with its last renewal.
    pub(super) fn observe(&mut self, held: impl Iterator<Item = (String, Timestamp)>, now: Timestamp) {
        let mut earlier = std::mem::take(&mut self.0);
        for (journal, renewed) in held {
            let pulse = match earlier.remove(&journal) {
                Some(pulse) if pulse.renewed == renewed => pulse,
                Some(_) => Pulse { renewed, seen_at: Instant::now(), age: Duration::ZERO },
                None => Pulse { renewed, seen_at: Instant::now(), age: age_of(renewed, now) },
            };
            self.0.insert(journal, pulse);
        }
    }

    pub(super) fn has_ceased(&self, journal: &str) -> bool {
        self.0.get(journal).is_some_and(|pulse| pulse.ends_at() <= Instant::now())
    }

    /// Until when a holder that looks overdue has to be watched.
    pub(super) fn in_doubt_until(&self) -> Option<Instant> {
        let overdue = self.0.values().filter(|pulse| pulse.age > ALIVE);
        overdue.map(Pulse::ends_at).filter(|end| *end > Instant::now()).max()
    }

    /// When the next holder will count as gone, unless it renews.
    pub(super) fn next_end(&self) -> Option<Instant> {
        self.0.values().map(Pulse::ends_at).filter(|end| *end > Instant::now()).min()
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_holder_whose_clock_is_behind_is_alive_for_as_long_as_it_renews() {
        let now = Timestamp::now();
        let ago = |seconds| now - Duration::from_secs(seconds);
        let held = |behind| [("behind", ago(behind)), ("dead", ago(60)), ("old", ago(3600)), ("fresh", ago(1))];
        let mut pulses = Pulses::default();
        let mut ceased = |behind| {
            pulses.observe(held(behind).into_iter().map(|(name, renewed)| (name.into(), renewed)), now);
            held(behind).map(|(name, _)| pulses.has_ceased(name))
        };
        assert_eq!(ceased(60), [false, false, true, false]);
        advance(WATCH_FOR).await;
        assert_eq!(ceased(57), [false, true, true, false]);
        advance(ALIVE).await;
        assert_eq!(ceased(57), [true; 4]);
    }
}
