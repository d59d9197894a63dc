//! A plan or a check: text as it is worked out, or one JSON document at the end.

use std::cell::RefCell;
use std::rc::Rc;

use console::{Style, style};
use pawl_engine::{CheckResult, Event, Finding, Stop, Tried, Verb};
use serde::Serialize;
use serde_json::{Value, json};

use super::{lines, print};

/// In lines. A CRD can have thousands.
const LONGEST_DIFF: usize = 100;

pub(crate) struct Preview {
    json: bool,
    /// A whole plan, and not only its checks.
    whole: bool,
    gathered: RefCell<Gathered>,
}

#[derive(Default)]
struct Gathered {
    phase: Option<String>,
    /// The phase whose heading has been printed.
    headed: Option<String>,
    checks: Vec<Value>,
    steps: Vec<Value>,
    counts: Counts,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Counts {
    create: usize,
    change: usize,
    delete: usize,
    run: usize,
    unknown: usize,
    not_tried: usize,
    blocked: usize,
    warned: usize,
    already_done: bool,
}

pub(super) fn label(result: CheckResult) -> &'static str {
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

impl Preview {
    pub(crate) fn new(json: bool, whole: bool) -> Self {
        Self { json, whole, gathered: RefCell::default() }
    }

    pub(crate) fn listener(self: &Rc<Self>) -> impl Fn(Event) + use<> {
        let display = Rc::clone(self);
        move |event| display.show(&event)
    }

    fn show(&self, event: &Event) {
        let gathered = &mut *self.gathered.borrow_mut();
        gathered.counts.add(event);
        let Some(text) = describe(event) else {
            match event {
                Event::Phase { phase } => gathered.phase = Some(phase.clone()),
                Event::Waiting(_) | Event::Warning { .. } => lines::log(event),
                _ => {}
            }
            return;
        };
        if self.json {
            let mut entry = json!(event);
            entry["phase"] = json!(gathered.phase);
            if matches!(event, Event::Checked { .. }) { &mut gathered.checks } else { &mut gathered.steps }.push(entry);
            return;
        }
        if let Some(phase) =
            gathered.phase.clone().filter(|phase| gathered.headed.replace(phase.clone()).as_ref() != Some(phase))
        {
            print(style(phase).bold());
        }
        print(text);
    }

    /// `remarks` are what an abort could not undo.
    pub(crate) fn finish(&self, failure: Option<&Stop>, remarks: &[String]) {
        let Gathered { checks, steps, counts, .. } = &*self.gathered.borrow();
        if self.json {
            let error = failure.map(crate::ending::as_json);
            return print(format!(
                "{:#}",
                json!({"checks": checks, "steps": steps, "summary": counts, "remarks": remarks, "error": error})
            ));
        }
        remarks.iter().for_each(|remark| print(format!("  {remark}")));
        let Counts { create, change, delete, run, unknown, not_tried, blocked, warned, already_done } = counts;
        if *already_done {
            return print("Already done; a run would change nothing.");
        }
        let cut_short = failure.is_some_and(|stop| stop.reason.exit_code() != 3 && stop.step.is_some());
        print(format!(
            "\nChecks: {blocked} blocking, {warned} with warnings.{}",
            if cut_short { " This ended early." } else { "" }
        ));
        if self.whole {
            let programs = if *run > 0 { format!(", {run} to run") } else { String::new() };
            print(format!(
                "Plan: {create} to create, {change} to change, {delete} to delete{programs}; {not_tried} of these not tried on the server."
            ));
        }
        if *unknown > 0 {
            print(format!("Unknown for now: {unknown}."));
        }
    }
}

impl Counts {
    fn add(&mut self, event: &Event) {
        self.not_tried += usize::from(matches!(event, Event::Planned { tried: Tried::NotTried(_), .. }));
        self.already_done |= matches!(event, Event::Finished(_));
        *match event {
            Event::Planned { verb: Verb::Create, .. } => &mut self.create,
            Event::Planned { verb: Verb::Change, .. } => &mut self.change,
            Event::Planned { verb: Verb::Delete, .. } => &mut self.delete,
            Event::Planned { verb: Verb::Run, .. } => &mut self.run,
            Event::Unknown { .. } | Event::Checked { result: CheckResult::Unknown, .. } => &mut self.unknown,
            Event::Checked { result: CheckResult::Blocked, .. } => &mut self.blocked,
            Event::Checked { result: CheckResult::Warned, .. } => &mut self.warned,
            _ => return,
        } += 1;
    }
}

/// `None` for an event that is no part of the result.
fn describe(event: &Event) -> Option<String> {
    let under = |lines: Vec<String>| -> String { lines.iter().map(|line| format!("\n      {line}")).collect() };
    Some(match event {
        Event::Checked { check, result, findings } => {
            let colour = match result {
                CheckResult::Passed => Style::new().green(),
                CheckResult::Blocked => Style::new().red().bold(),
                CheckResult::Warned => Style::new().yellow(),
                _ => Style::new().dim(),
            };
            format!("  {check}: {}{}", colour.apply_to(label(*result)), under(Finding::lines(findings)))
        }
        Event::Planned { step, verb, object, diff, tried } => {
            let verdict = match tried {
                Tried::Accepted => None,
                Tried::Refused(why) => Some(style(format!("REFUSED: {why}")).red().bold().to_string()),
                Tried::NotTried(why) => Some(style(format!("not tried on the server: {why}")).dim().to_string()),
            };
            let rest = diff
                .lines()
                .count()
                .checked_sub(LONGEST_DIFF + 1)
                .map(|more| format!("… {} more lines, which --output json has", more + 1));
            let verb = json!(verb).as_str().unwrap_or_default().to_owned();
            format!(
                "  {step}: {} {object}{}",
                style(verb).bold(),
                under(diff.lines().take(LONGEST_DIFF).map(coloured).chain(rest).chain(verdict).collect())
            )
        }
        Event::Unchanged { step, object } => format!("  {step}: no change to {object}"),
        Event::Skipped { step, reason } => format!("  {step}: {}", style(format!("skipped ({reason})")).dim()),
        Event::Awaits { step, what } => format!("  {step}: {what}"),
        Event::Unknown { step, object, reason } => {
            let object =
                object.as_ref().map(|object| format!(" whether or how it changes {object}")).unwrap_or_default();
            format!("  {step}: {}{object}: {reason}", style("unknown").magenta())
        }
        _ => return None,
    })
}

fn coloured(line: &str) -> String {
    match line.chars().next() {
        Some('+') => style(line).green(),
        Some('-') => style(line).red(),
        Some('@') => style(line).cyan(),
        _ => style(line),
    }
    .to_string()
}
