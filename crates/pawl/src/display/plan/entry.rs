//! One check or one step of a plan, in words.

use pawl_engine::{CheckResult, Event, Finding, Tried};

use crate::display::stop::LONGEST_MESSAGE;
use crate::display::{Outline, diff_line, label, word};
use crate::output::{Block, Line, Tone};

/// In lines. A CRD can have thousands.
const LONGEST_DIFF: usize = 100;

/// Whether even a summary shows it.
pub(super) fn needs_attention(event: &Event) -> bool {
    match event {
        Event::Checked { result, .. } => {
            matches!(result, CheckResult::Warned | CheckResult::Blocked | CheckResult::Overridden)
        }
        Event::Planned { tried, .. } => matches!(tried, Tried::Refused(_)),
        _ => false,
    }
}

/// `None` for an event that is no entry of a plan.
pub(super) fn describe(event: &Event, outline: &Outline, with_diff: bool) -> Option<Block> {
    let alone = |text: String, tone| Block::entry(message(&text).toned(tone), Vec::new());
    Some(match event {
        Event::Checked { check, result, findings } => {
            let tone = match result {
                CheckResult::Passed => Tone::Good,
                CheckResult::Blocked => Tone::Bad,
                CheckResult::Warned => Tone::Warning,
                _ => Tone::Faint,
            };
            let title = Line::new(format!("{check}: {}", label(*result))).toned(tone);
            Block::entry(title, Finding::lines(findings).iter().map(|line| message(line)).collect())
        }
        Event::Planned { step, verb, object, diff, tried, .. } => {
            let diff = if with_diff { diff.as_str() } else { "" };
            let listing = diff.split_terminator('\n').take(LONGEST_DIFF).map(diff_line).collect();
            let left_out = diff.split_terminator('\n').skip(LONGEST_DIFF).count();
            let rest = (left_out > 0).then(|| format!("… {left_out} more lines, which --output json has").into());
            let verdict = match tried {
                Tried::Accepted => None,
                Tried::Refused(why) => Some(message(&format!("REFUSED: {why}")).toned(Tone::Bad)),
                Tried::NotTried(why) => Some(message(&format!("not tried on the server: {why}")).toned(Tone::Faint)),
            };
            let title = Line::new(format!("{step}: {} {object}", word(verb))).toned(Tone::Strong);
            Block::Entry { title, listing, notes: rest.into_iter().chain(verdict).collect() }
        }
        Event::Unchanged { step, object } => alone(format!("{step}: no change to {object}"), Tone::Plain),
        Event::Skipped { step, reason } => {
            alone(format!("{step}: skipped ({})", outline.why_skipped(step, reason)), Tone::Faint)
        }
        Event::Awaits { step, what } => alone(format!("{step}: {what}"), Tone::Plain),
        Event::MayRepair { step, repair, .. } => alone(format!("{step}: if stuck, runs {repair}"), Tone::Faint),
        Event::Unknown { step, object, reason, .. } => {
            let doubt = object.as_ref().map(|object| format!(" whether or how it changes {object}"));
            alone(format!("{step}: unknown{}: {reason}", doubt.unwrap_or_default()), Tone::Warning)
        }
        _ => return None,
    })
}

pub(super) fn message(text: &str) -> Line {
    Line::new(text.trim_end()).shortened(LONGEST_MESSAGE)
}
