//! A run on a terminal: the phases, the current step with its diagnosis, and a bar for whatever can be counted.

use std::cell::RefCell;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressState};
use pawl_engine::{Event, Progress};

use super::stop::LONGEST_MESSAGE;
use crate::output::{Line, Screen, Tone};

const TICK: Duration = Duration::from_millis(200);

pub(crate) struct Bars {
    /// The phase and the step.
    position: ProgressBar,
    diagnosis: ProgressBar,
    meter: RefCell<Option<ProgressBar>>,
    phases: RefCell<Vec<String>>,
}

impl Bars {
    pub(super) fn new() -> Self {
        let position = Screen::bar("{spinner} {elapsed:>3} [{pos}/{len}] {prefix:.bold} {wide_msg}");
        let diagnosis = Screen::bar("{msg}");
        position.enable_steady_tick(TICK);
        Self { position, diagnosis, meter: RefCell::default(), phases: RefCell::default() }
    }

    pub(super) fn show(&self, event: &Event) {
        match event {
            Event::Started { phases, .. } => {
                self.position.set_length(phases.len() as u64);
                self.phases.replace(phases.clone());
            }
            Event::Phase { phase } => {
                let number = self.phases.borrow().iter().position(|known| known == phase).unwrap_or_default() + 1;
                self.position.set_position(number as u64);
                self.position.set_prefix(Line::new(phase).to_string());
            }
            Event::Step { step, .. } => self.name_step(step.into()),
            Event::StepDone { .. } => self.clear(),
            Event::Waiting(diagnosis) => {
                // A recheck or a repair may have been the last step to begin.
                self.name_step(Line::new(&diagnosis.step));
                let tone = if diagnosis.overdue { Tone::Warning } else { Tone::Plain };
                self.explain(diagnosis.lines().iter().map(|line| Line::new(line).toned(tone)));
                if diagnosis.clause != "stable" {
                    self.meter.borrow_mut().take_if(|meter| meter.prefix() == "window");
                }
            }
            Event::Progress { progress, .. } => self.measure(*progress),
            Event::Finished(_) => {
                self.clear();
                self.position.finish_and_clear();
            }
            _ => {}
        }
    }

    fn name_step(&self, step: Line) {
        self.position.set_message(step.to_string());
    }

    /// Shows a headline, and the lines under it.
    fn explain(&self, lines: impl Iterator<Item = Line>) {
        let rows = lines.enumerate().map(|(index, line)| {
            let indent = if index == 0 { 2 } else { 4 };
            line.shortened(LONGEST_MESSAGE).indented(indent).painted(console::colors_enabled_stderr())
        });
        self.diagnosis.set_message(rows.collect::<Vec<_>>().join("\n"));
    }

    fn clear(&self) {
        self.diagnosis.set_message("");
        self.meter.take();
    }

    fn measure(&self, progress: Progress) {
        let (kind, template, done, total) = match progress {
            Progress::Bytes { done, total } => {
                ("bytes", "  [{wide_bar}] {bytes}/{total_bytes} {bytes_per_sec}", done, total)
            }
            Progress::Nodes { done, total } => ("nodes", "  [{wide_bar}] {pos}/{len} nodes", done, Some(total)),
            Progress::Window { .. } => ("window", "  steady; {left} to go", 0, None),
        };
        let mut meter = self.meter.borrow_mut();
        meter.take_if(|meter| meter.prefix() != kind || kind == "window");
        let meter = meter.get_or_insert_with(|| Screen::bar(template).with_prefix(kind));
        total.into_iter().for_each(|total| meter.set_length(total));
        meter.set_position(done);
        if let Progress::Window { seconds } = progress {
            let left = move |state: &ProgressState, out: &mut dyn std::fmt::Write| {
                write!(out, "{:.0}s", (seconds - state.elapsed().as_secs_f64()).max(0.0).ceil()).ok();
            };
            meter.set_style(meter.style().with_key("left", left));
            meter.enable_steady_tick(TICK);
        }
    }
}
