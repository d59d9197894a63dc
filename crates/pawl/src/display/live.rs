//! The display of a run while it goes on.

use std::rc::Rc;

use pawl_engine::{CheckResult, Event};

use super::bars::Bars;
use super::{Outline, lines, summary};
use crate::context::Context;
use crate::next::{Advice, NextCommands};
use crate::output::{self, Screen};

pub(crate) struct Live {
    medium: Medium,
    outline: Outline,
    next: Rc<NextCommands>,
}

enum Medium {
    Bars(Bars),
    Lines,
    Json,
}

impl Live {
    pub(crate) fn new(context: &Context, outline: Outline) -> Self {
        let medium = match (context.wants_json(), Screen::exists()) {
            (true, _) => Medium::Json,
            (false, true) => Medium::Bars(Bars::new()),
            (false, false) => Medium::Lines,
        };
        Self { medium, outline, next: context.next.clone() }
    }

    pub(crate) fn show(&self, event: &Event) {
        match &self.medium {
            Medium::Json => return output::print_event(serde_json::json!(event)),
            Medium::Bars(bars) => {
                bars.show(event);
                // What the bars show as it happens is left out of the lines above them.
                if !matches!(event, Event::Waiting(_) | Event::Checked { result: CheckResult::NotApplicable, .. }) {
                    self.log(event);
                }
            }
            Medium::Lines => self.log(event),
        }
        if let Event::Finished(finished) = event {
            output::print_all(summary::lines(finished));
        }
    }

    fn log(&self, event: &Event) {
        match event {
            Event::Skipped { step, reason } => {
                let reason = self.outline.why_skipped(step, reason).to_string();
                lines::log(&Event::Skipped { step: step.clone(), reason });
            }
            Event::Holding(stop) => {
                lines::log(event);
                Advice::while_holding(stop, &self.next).lines().iter().for_each(|line| tracing::warn!("{line}"));
            }
            _ => lines::log(event),
        }
    }
}
