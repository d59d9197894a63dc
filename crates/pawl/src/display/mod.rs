//! What the engine reports, put into words for people and into JSON for programs.

mod bars;
pub(crate) mod lines;
mod live;
mod outline;
mod plan;
pub(crate) mod problems;
pub(crate) mod status;
pub(crate) mod stop;
mod summary;

use pawl_engine::CheckResult;

pub(crate) use self::live::Live;
pub(crate) use self::outline::{Outline, why_skipped, without_labels};
pub(crate) use self::plan::{Detail, Preview};
use crate::output::{Line, Tone};

pub(crate) fn seconds(seconds: f64) -> String {
    if seconds < 60.0 {
        format!("{seconds:.1}s")
    } else {
        format!("{:#}", jiff::SignedDuration::from_secs(seconds as i64))
    }
}

/// A state or a verb, as the JSON output spells it.
pub(crate) fn word(value: &impl serde::Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().into()
}

pub(crate) fn label(result: CheckResult) -> &'static str {
    match result {
        CheckResult::Passed => "ok",
        CheckResult::Noted => "note",
        CheckResult::Warned => "warning",
        CheckResult::Blocked => "BLOCKS",
        CheckResult::Overridden => "overridden",
        CheckResult::NotApplicable => "not applicable",
        CheckResult::Unknown => "unknown",
    }
}

pub(crate) fn diff_line(text: &str) -> Line {
    let tone = match text.chars().next() {
        Some('+') => Tone::Good,
        Some('-') => Tone::Bad,
        Some('@') => Tone::Faint,
        _ => Tone::Plain,
    };
    Line::new(text).shortened(stop::LONGEST_MESSAGE).toned(tone)
}

/// A title with its entries under it, or nothing if there are none.
pub(crate) fn section(title: &str, entries: impl IntoIterator<Item = impl Into<Line>>) -> Vec<Line> {
    let entries = entries.into_iter().flat_map(|entry| stop::readable(&entry.into().indented(2)));
    let mut lines: Vec<Line> = entries.collect();
    if !lines.is_empty() {
        lines.insert(0, Line::new(format!("{title}:")));
    }
    lines
}
