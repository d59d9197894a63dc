//! What a case expects, and how a plan differs from that.
//!
//! Whatever a step did is put as lines. The expected lines must match those one for one.

use anyhow::{bail, ensure};
use indexmap::IndexMap;
use pawl_engine::{Event, Finding, Stop};
use pawl_phases::{Pipeline, unknown};
use serde::Deserialize;

use crate::display::word;

/// By the path of a step. One without items stands for all of its items.
type BySteps = IndexMap<String, Lines>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Expectations {
    checks: BySteps,
    changes: BySteps,
    waits: BySteps,
    error: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a text, or a list of texts; quote one that holds `: `")]
enum Lines {
    One(String),
    Several(Vec<String>),
}

impl Lines {
    fn as_slice(&self) -> &[String] {
        match self {
            Self::One(line) => std::slice::from_ref(line),
            Self::Several(lines) => lines,
        }
    }
}

/// `each-node[a]/drain` as `each-node/drain`.
pub(super) fn without_items(path: &str) -> String {
    let names = path.split("]/").map(|part| part.split('[').next().unwrap_or_default());
    names.collect::<Vec<_>>().join("/")
}

fn names(expected: &str, path: &str) -> bool {
    expected == path || expected == without_items(path)
}

impl Expectations {
    /// Refuses a case that could not fail.
    pub(super) fn validate(&self, pipeline: &Pipeline) -> anyhow::Result<()> {
        ensure!(self.needs_a_plan() || !self.checks.is_empty(), "it expects nothing");
        let ids: Vec<&str> = pipeline.steps().map(|step| &*step.id).collect();
        for path in [&self.checks, &self.changes, &self.waits].into_iter().flat_map(IndexMap::keys) {
            if let Some(id) = without_items(path).split('/').find(|id| !ids.contains(id)) {
                bail!(unknown("step", id, ids));
            }
        }
        Ok(())
    }

    pub(super) fn needs_a_plan(&self) -> bool {
        !self.changes.is_empty() || !self.waits.is_empty() || self.error.is_some()
    }

    pub(super) fn names_check(&self, path: &str) -> bool {
        self.checks.keys().any(|expected| names(expected, path))
    }

    /// A diff, in which `-` is what was expected and `+` what was found. It is empty if the case passes.
    pub(super) fn differences(&self, events: &[Event], stop: Option<&Stop>) -> Vec<String> {
        let mut differences = Vec::new();
        for (steps, are_waits) in [(&self.checks, false), (&self.changes, false), (&self.waits, true)] {
            for (step, expected) in steps {
                differences.extend(diff(step, expected.as_slice(), &lines_of(step, events, are_waits)));
            }
        }
        let found = stop.map(|stop| stop.to_string().replace('\n', " "));
        differences.extend(diff("error", self.error.as_slice(), found.as_slice()));
        differences
    }
}

/// What became of a step: of its wait, or else of its check or its writes.
fn lines_of(step: &str, events: &[Event], of_its_wait: bool) -> Vec<String> {
    let (mut lines, mut was_reached, mut is_pending) = (Vec::new(), false, false);
    for event in events {
        match event {
            Event::Step { step: path, .. } if names(step, path) => (was_reached, is_pending) = (true, false),
            Event::Skipped { step: path, .. } if names(step, path) => lines.push("skipped".into()),
            Event::Unknown { step: path, reason, .. } if names(step, path) => lines.push(format!("unknown: {reason}")),
            Event::Checked { check, result, findings } if names(step, check) => {
                lines.push(word(result));
                lines.extend(findings.iter().map(line_of_a_finding));
            }
            Event::Planned { step: path, verb, object, diff, .. } if names(step, path) && !of_its_wait => {
                lines.push(format!("{} {object}", word(verb)));
                lines.extend(changed_lines(diff).filter(|_| word(verb) == "change"));
            }
            Event::Waiting(diagnosis) if names(step, &diagnosis.step) && of_its_wait => {
                is_pending = true;
                lines.push(if diagnosis.clause == "fail" { "fails" } else { "pending" }.into());
                lines.push([vec![diagnosis.to_string()], diagnosis.details()].concat().join("; "));
            }
            Event::Awaits { step: path, .. } if names(step, path) && of_its_wait && !is_pending => {
                lines.push("holds".into())
            }
            _ => {}
        }
    }
    if lines.is_empty() && !was_reached { vec!["not reached".into()] } else { lines }
}

fn line_of_a_finding(Finding { message, remedy, .. }: &Finding) -> String {
    remedy.as_ref().map_or_else(|| message.clone(), |remedy| format!("{message}; remedy: {remedy}"))
}

/// The lines of a diff that add or remove something, without their layout and their quotes.
fn changed_lines(diff: &str) -> impl Iterator<Item = String> {
    let changed =
        diff.lines().filter_map(|line| line.split_at_checked(1)).filter(|(sign, _)| ["+", "-"].contains(sign));
    changed.map(|(sign, text)| format!("{sign} {}", text.trim_start().trim_start_matches("- ").replace('"', "")))
}

/// A line of a diff must be given whole, unless it ends in `…`. Of any other, some whole words are enough.
fn matches(expected: &str, found: &str) -> bool {
    if expected.starts_with("+ ") || expected.starts_with("- ") {
        return expected.strip_suffix('…').map_or(expected == found, |start| found.starts_with(start));
    }
    let joins =
        |left: &str, right: &str| left.ends_with(char::is_alphanumeric) && right.starts_with(char::is_alphanumeric);
    let is_whole = |(at, _)| !joins(&found[..at], expected) && !joins(expected, &found[at + expected.len()..]);
    !expected.trim().is_empty() && found.match_indices(expected).any(is_whole)
}

fn diff(subject: &str, expected: &[String], found: &[String]) -> Vec<String> {
    let mut lines = vec![format!("{subject}:")];
    for index in 0..expected.len().max(found.len()) {
        match (expected.get(index), found.get(index)) {
            (Some(expected), Some(found)) if matches(expected, found) => lines.push(format!("    {found}")),
            (expected, found) => {
                lines.extend(expected.map(|line| format!("  - {line}")));
                lines.extend(found.map(|line| format!("  + {line}")));
            }
        }
    }
    let is_same = lines[1..].iter().all(|line| line.starts_with("    "));
    if is_same { Vec::new() } else { lines }
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn a_part_of_a_word_or_of_a_changed_value_is_no_match() {
        assert!(matches("1 of 2 pods", "only 1 of 2 pods are available") && matches("+ a: b…", "+ a: b-c"));
        for (expected, found) in [("1 of 2", "11 of 2"), ("1 of 2", "1 of 20"), ("", "a"), ("+ a: b", "+ a: b-c")] {
            assert!(!matches(expected, found), "{expected}");
        }
    }
}
