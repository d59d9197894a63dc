//! A report in words. What a reviewer looks for first comes first, and the diffs come last.

use jiff::Timestamp;
use pawl_engine::{CheckResult, Versions};

use super::clock::Clock;
use super::time::{Attempt, Ending, Stall, Time};
use super::{Change, Check, Dated, Note, Order, Repair, Report, Stopped};
use crate::display::stop::LONGEST_MESSAGE;
use crate::display::{diff_line, label, lines, seconds, stop, why_skipped, without_labels, word};
use crate::output::{Block, Line, Table, Tone};

const SLOWEST_STEPS: usize = 5;

pub(crate) fn blocks(report: &Report) -> Vec<Block> {
    [Block::Heading(title(report))].into_iter().chain(opening(report)).chain(body(report)).collect()
}

pub(super) fn title(report: &Report) -> Line {
    format!("{} for {}: {}", report.pipeline, report.subject, word(&report.state)).into()
}

pub(super) fn opening(report: &Report) -> Vec<Block> {
    let Report { journal, time, facts, lost_entries, .. } = report;
    let [from, to] = [time.whole.from, time.whole.to].map(|at| at.strftime("%F %T"));
    let counts = [
        count(facts.changes.len(), "change"),
        count(time.attempts.len(), "attempt"),
        count(time.stalls.len(), "stall"),
        count(facts.orders.len(), "order"),
        count(facts.warnings.len(), "warning"),
    ];
    let versions = Vec::from_iter(report.pawl_versions()).join(" and ");
    let mut lines = vec![
        Line::new(format!("From {from} to {to} UTC, {} in all.", seconds(time.whole.seconds))),
        Line::new(format!("{}.", counts.join(", "))),
        Line::new(format!(
            "Journal {journal}{}.",
            if versions.is_empty() { versions } else { format!(", by pawl {versions}") }
        )),
    ];
    if *lost_entries > 0 {
        lines.push(Line::new(format!("INCOMPLETE: {lost_entries} entries of the history are lost.")).toned(Tone::Bad));
    }
    if report.began_without_history {
        lines.push(Line::new("INCOMPLETE: the run was begun by a pawl that kept no history.").toned(Tone::Bad));
    }
    lines.into_iter().map(Block::Paragraph).collect()
}

pub(super) fn body(report: &Report) -> Vec<Block> {
    let Report { time, facts, .. } = report;
    let clock = Clock::for_run(time.whole);
    let plain = |text: &String| Block::entry(message(text), Vec::new());
    let version = |(name, Versions { before, after }): (&String, &Versions)| {
        [name.as_str(), before.as_deref().unwrap_or("none"), after.as_deref().unwrap_or("none")].map(Line::new).into()
    };
    let skip = |skip: &Dated<Note>| {
        let Note { step, message: reason } = &skip.what;
        let about = facts.descriptions.get(&without_labels(step)).map(|about| Line::prose(about));
        entry(clock, skip.at, format!("{step}: {}", why_skipped(about.as_ref(), reason)), Vec::new())
    };
    let sections = [
        section("Versions", table(["Of", "Before", "After"], facts.versions.iter().map(version).collect())),
        section("Orders", facts.orders.iter().map(|it| order(clock, it))),
        section("Orders not yet taken in", report.pending_orders.iter().map(plain)),
        section("Stops", facts.stops.chunk_by(|a, b| a.what.stop == b.what.stop).map(|same| stops(clock, same))),
        section("Held until the run goes on or is aborted", report.held.iter().map(plain)),
        section("What the abort did and left", facts.remarks.iter().map(plain)),
        section("Warnings", facts.warnings.iter().map(|it| warning(clock, it))),
        section("Checks with findings, and overrides", facts.checks.iter().map(|it| check(clock, it))),
        section("Where the time went", time_tables(time)),
        section("Stalls", time.stalls.iter().map(|it| stall(clock, it))),
        section("Repairs", facts.repairs.iter().map(|it| repair(clock, it))),
        section("Attempts", time.attempts.iter().map(|it| entry(clock, it.span.from, attempt(it), Vec::new()))),
        section("Changes", facts.changes.iter().map(|it| change(clock, it))),
        section("Steps that were skipped", facts.skipped.iter().map(skip)),
    ];
    sections.into_iter().flatten().collect()
}

/// A heading with its blocks, or nothing if there are none.
fn section(title: &str, blocks: impl IntoIterator<Item = Block>) -> Vec<Block> {
    let mut blocks = Vec::from_iter(blocks);
    if !blocks.is_empty() {
        blocks.insert(0, Block::Heading(title.into()));
    }
    blocks
}

fn table(header: [&str; 3], rows: Vec<Vec<Line>>) -> Option<Block> {
    (!rows.is_empty()).then(|| Block::Table(Table { header: header.map(Line::new).into(), rows }))
}

fn entry(clock: Clock, at: Timestamp, text: String, notes: Vec<Line>) -> Block {
    Block::entry(dated(clock, at, &text), notes)
}

fn dated(clock: Clock, at: Timestamp, text: &str) -> Line {
    message(&format!("{} {text}", clock.show(at)))
}

fn message(text: &str) -> Line {
    Line::new(text.trim_end()).shortened(LONGEST_MESSAGE)
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

fn time_tables(time: &Time) -> Vec<Block> {
    let row = |(name, spent): (&str, f64)| {
        let share = if spent > 0.0 { 100.0 * spent / time.whole.seconds } else { 0.0 };
        vec![Line::new(name), Line::new(seconds(spent)), Line::new(format!("{share:.0}%"))]
    };
    let phases = time.phases.iter().map(|(name, phase)| (name.as_str(), phase.seconds));
    let rest = [
        ("(in no phase)", time.other_seconds),
        ("(holding after a failure)", time.holding_seconds),
        ("(no process at work)", time.idle_seconds),
    ];
    let phases = phases.chain(rest.into_iter().filter(|(_, spent)| *spent >= 0.05)).map(row).collect();
    let mut steps: Vec<_> = time.step_seconds.iter().map(|(step, spent)| (step.as_str(), *spent)).collect();
    steps.sort_by(|a, b| b.1.total_cmp(&a.1));
    let steps = steps.into_iter().take(SLOWEST_STEPS).map(row).collect();
    let steps = table(["Slowest steps", "Time", "Share"], steps).into_iter().flat_map(|table| [Block::Gap, table]);
    table(["Phase", "Time", "Share"], phases).into_iter().chain(steps).collect()
}

fn order(clock: Clock, order: &Dated<Order>) -> Block {
    let Order { command, reason, by, given, as_option } = &order.what;
    let how = if *as_option { ", as an option of `pawl run`" } else { "" };
    let by = message(&format!("by {}{how}", by.as_deref().unwrap_or("an unknown user")));
    let reason = reason.iter().map(|reason| message(&format!("reason: {reason}")));
    entry(clock, given.unwrap_or(order.at), command.clone(), [by].into_iter().chain(reason).collect())
}

/// A run that holds fails in the same way again and again.
fn stops(clock: Clock, same: &[Dated<Stopped>]) -> Block {
    let (Stopped { stop, holding }, last) = (&same[0].what, &same[same.len() - 1]);
    let outcome = if *holding { "held".into() } else { format!("exit {}", stop.reason.exit_code()) };
    let again =
        if same.len() > 1 { format!(", {} times until {}", same.len(), clock.show(last.at)) } else { String::new() };
    let cause = stop::lines(stop).into_iter().map(|line| line.shortened(LONGEST_MESSAGE));
    Block::entry(dated(clock, same[0].at, &format!("{outcome}{again}")).toned(Tone::Bad), cause.collect())
}

fn warning(clock: Clock, warning: &Dated<Note>) -> Block {
    entry(clock, warning.at, format!("{}: {}", warning.what.step, warning.what.message), Vec::new())
}

fn check(clock: Clock, check: &Dated<Check>) -> Block {
    let Check { step, result, findings } = &check.what;
    let tone = match result {
        CheckResult::Blocked | CheckResult::Overridden => Tone::Bad,
        CheckResult::Warned => Tone::Warning,
        _ => Tone::Plain,
    };
    let title = dated(clock, check.at, &format!("{step}: {}", label(*result))).toned(tone);
    Block::entry(title, findings.iter().map(|finding| message(finding)).collect())
}

fn stall(clock: Clock, stall: &Stall) -> Block {
    entry(clock, stall.span.from, waited(stall), stall.diagnosis.details().iter().map(|line| message(line)).collect())
}

pub(super) fn waited(Stall { span, diagnosis }: &Stall) -> String {
    let overdue = if diagnosis.overdue { ", overdue," } else { "" };
    format!("{}: waited {}{overdue} for {diagnosis}", diagnosis.step, seconds(span.seconds))
}

fn repair(clock: Clock, repair: &Dated<Repair>) -> Block {
    entry(clock, repair.at, format!("{}: {}", repair.what.step, repair.what.run.join(", ")), Vec::new())
}

pub(super) fn attempt(Attempt { holder, pawl_version, span, ending }: &Attempt) -> String {
    let ending = match ending {
        Ending::Open => "still has the journal",
        Ending::Vanished => "was killed or cut off",
        Ending::Stopped => "stopped",
        Ending::Paused => "paused for --until",
        Ending::Finished => "finished the run",
        Ending::Aborted => "aborted the run",
    };
    format!("{holder}, pawl {pawl_version}: {ending} after {}", seconds(span.seconds))
}

fn change(clock: Clock, change: &Dated<Change>) -> Block {
    let Change { diff, found, sent, .. } = &change.what;
    let found = found.then(|| format!("found stored at {}, and not sent again", clock.show(change.at)).into());
    Block::Entry {
        title: dated(clock, sent.unwrap_or(change.at), &changed(&change.what)),
        listing: diff.split_terminator('\n').map(diff_line).collect(),
        notes: found.into_iter().collect(),
    }
}

pub(super) fn changed(Change { step, verb, object, .. }: &Change) -> String {
    format!("{step}: {} {object}", lines::past(*verb))
}
