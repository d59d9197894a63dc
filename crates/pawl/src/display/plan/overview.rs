//! The end of a plan: a table by phase, what deserves a second look, and the totals.

use indexmap::IndexMap;
use pawl_engine::{Event, Reason, Stop, Verb};

use super::Detail;
use super::entry::message;
use super::record::{Counts, Record};
use crate::display::outline::{Outline, without_labels};
use crate::display::word;
use crate::output::{Block, Line, Table, Tone};

pub(super) fn blocks(record: &Record, outline: &Outline, detail: Detail, failure: Option<&Stop>) -> Vec<Block> {
    let counts = Counts::of(record.events());
    if counts.already_done {
        return vec![Block::Paragraph("Already done; a run would change nothing.".into())];
    }
    let mut blocks = Vec::new();
    if detail == Detail::Summary {
        blocks.extend(list("Phases", phases(record, outline)));
    }
    if matches!(detail, Detail::Plan | Detail::Summary) && !record.phases.is_empty() {
        blocks.extend([Block::Heading("Summary".into()), Block::Table(table(record))]);
        blocks.extend(list("Deletions", record.events().filter_map(deletion)));
        blocks.extend(list("Restarts", record.events().filter_map(restart)));
        blocks.extend(list("Cannot be undone by an abort", lasting_changes(record)));
    }
    blocks.extend(list("Warnings", record.events().filter_map(other_warning)));
    blocks.extend(list("DATA WOULD BE LOST", record.events().filter_map(data_loss)));
    blocks.push(Block::Gap);
    blocks.extend(totals(&counts, detail, failure).into_iter().map(|text| Block::Paragraph(text.into())));
    blocks
}

/// A heading with its entries, or nothing if there are none.
fn list(title: &str, entries: impl IntoIterator<Item = Line>) -> Vec<Block> {
    let mut blocks: Vec<Block> = entries.into_iter().map(|entry| Block::entry(entry, Vec::new())).collect();
    if !blocks.is_empty() {
        blocks.insert(0, Block::Heading(title.into()));
    }
    blocks
}

fn phases(record: &Record, outline: &Outline) -> Vec<Line> {
    let names = record.phases.iter().filter_map(|(phase, _)| phase.as_deref());
    names.filter_map(|phase| Some(format!("{phase}: {}", outline.about_phase(phase)?).into())).collect()
}

fn table(record: &Record) -> Table {
    let row = |name: &str, events: Vec<&Event>| {
        let Counts { create, change, delete, run, unknown, .. } = Counts::of(events.iter().copied());
        let restarts = events.iter().filter_map(|event| restart(event)).count();
        let skipped = events.iter().filter(|event| matches!(event, Event::Skipped { .. })).count();
        let figures = [create, change, delete, run, restarts, skipped, unknown].map(Line::new);
        [Line::new(name)].into_iter().chain(figures).collect()
    };
    let phases = record.phases.iter().filter_map(|(phase, events)| Some(row(phase.as_ref()?, events.iter().collect())));
    let header = ["Phase", "Create", "Change", "Delete", "Run", "Restart", "Skip", "Unknown"];
    Table {
        header: header.map(Line::new).into(),
        rows: phases.chain([row("Total", record.events().collect())]).collect(),
    }
}

fn deletion(event: &Event) -> Option<Line> {
    let Event::Planned { step, verb: Verb::Delete, object, .. } = event else { return None };
    Some(format!("{object} ({})", without_labels(step)).into())
}

fn restart(event: &Event) -> Option<Line> {
    let Event::Planned { step, object, restarts: true, .. } = event else { return None };
    Some(format!("{object} ({})", without_labels(step)).into())
}

/// One line for each step that an abort would not take back, however many items and objects it has.
fn lasting_changes(record: &Record) -> Vec<Line> {
    let mut steps = IndexMap::<String, Vec<String>>::new();
    for event in record.events() {
        let (step, change) = match event {
            Event::Planned { step, verb, object, undoable: false, .. } => (step, format!("{} {object}", word(verb))),
            Event::Unknown { step, object, undoable: false, .. } => {
                (step, object.as_ref().map_or_else(|| "whatever it changes".into(), |it| format!("may change {it}")))
            }
            Event::MayRepair { step, repair, undoable: false } => (step, format!("if stuck, runs {repair}")),
            _ => continue,
        };
        steps.entry(without_labels(step)).or_default().push(change);
    }
    let describe = |(step, changes): (String, Vec<String>)| {
        let others = if changes.len() > 1 { format!(", and {} more", changes.len() - 1) } else { String::new() };
        Line::new(format!("{step}: {}{others}", changes[0]))
    };
    steps.into_iter().map(describe).collect()
}

fn data_loss(event: &Event) -> Option<Line> {
    let Event::DataLoss { step, message: text } = event else { return None };
    Some(message(&format!("{step}: {text}")).toned(Tone::Bad))
}

fn other_warning(event: &Event) -> Option<Line> {
    let Event::Warning { step, message: text } = event else { return None };
    Some(message(&format!("{step}: {text}")).toned(Tone::Warning))
}

fn totals(counts: &Counts, detail: Detail, failure: Option<&Stop>) -> Vec<String> {
    let Counts { create, change, delete, run, unknown, not_tried, blocked, warned, .. } = counts;
    let was_interrupted = |stop: &Stop| matches!(stop.reason, Reason::Interrupted | Reason::Terminated);
    let ended_early =
        failure.is_some_and(|stop| was_interrupted(stop) || (stop.reason != Reason::Refused && stop.step.is_some()));
    let caveat = if ended_early { " This ended early." } else { "" };
    let mut lines = vec![format!("Checks: {blocked} blocking, {warned} with warnings.{caveat}")];
    if detail != Detail::Checks {
        let programs = if *run > 0 { format!(", {run} to run") } else { String::new() };
        lines.push(format!("Plan: {create} to create, {change} to change, {delete} to delete{programs}."));
        lines.extend((*not_tried > 0).then(|| format!("Of these, {not_tried} not tried on the server.")));
    }
    lines.extend((*unknown > 0).then(|| format!("Unknown for now: {unknown}.")));
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loss_of_data_is_set_apart_from_other_warnings_and_both_are_warnings_in_the_json() {
        let mut record = Record::default();
        record.add(Event::DataLoss { step: "upgrade".into(), message: "the claim goes".into() });
        record.add(Event::Warning { step: "upgrade".into(), message: "Fleet manages it too".into() });
        let listed = |pick: fn(&Event) -> Option<Line>| -> Vec<String> {
            record.events().filter_map(pick).map(|line| line.to_string()).collect()
        };
        assert_eq!(listed(data_loss), ["upgrade: the claim goes"]);
        assert_eq!(listed(other_warning), ["upgrade: Fleet manages it too"]);
        let warnings = &record.as_json(None, &[])["warnings"];
        assert_eq!([&warnings[0]["event"], &warnings[1]["event"]], ["warning"; 2]);
    }
}
