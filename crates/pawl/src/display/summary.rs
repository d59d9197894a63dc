//! How a run ended, if it ended well.

use pawl_engine::{Summary, Versions};

use super::{seconds, section};
use crate::output::Line;

pub(super) fn lines(summary: &Summary) -> Vec<Line> {
    let headline = match &summary.until {
        _ if summary.already_done => "Already done; nothing was changed.".to_owned(),
        Some(phase) => format!("Paused after {phase}. Run again to go on."),
        None => "Done.".to_owned(),
    };
    let versions = summary.versions.iter().map(|(name, Versions { before, after })| {
        format!("{name:<20} {} -> {}", before.as_deref().unwrap_or("none"), after.as_deref().unwrap_or("none"))
    });
    let times = summary.phase_seconds.iter().map(|(phase, time)| format!("{phase:<20} {:>8}", seconds(*time)));
    let parts = [
        vec![headline.into()],
        section("Versions", versions),
        section("Time", times),
        section("Warnings", &summary.warnings),
        section("Repairs", &summary.repairs),
    ];
    parts.concat()
}
