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
        let advice = self.advice(event);
        match &self.medium {
            Medium::Json => {
                let mut json = serde_json::json!(event);
                advice.iter().for_each(|advice| json["next"] = advice.as_text().into());
                return output::print_event(json);
            }
            Medium::Bars(bars) => {
                bars.show(event);
                // What the bars show as it happens is left out of the lines above them.
                if !matches!(event, Event::Waiting(_) | Event::Checked { result: CheckResult::NotApplicable, .. }) {
                    self.log(event);
                }
            }
            Medium::Lines => self.log(event),
        }
        advice.iter().flat_map(Advice::lines).for_each(|line| tracing::warn!("{line}"));
        if let Event::Finished(finished) = event {
            output::print_all(summary::lines(finished));
        }
    }

    /// What to type, if the run cannot go on without an operator.
    fn advice(&self, event: &Event) -> Option<Advice> {
        match event {
            Event::Holding(stop) => Some(Advice::while_holding(stop, &self.next)),
            Event::Waiting(wait) => Advice::during(wait, &self.next),
            _ => None,
        }
    }

    fn log(&self, event: &Event) {
        match event {
            Event::Skipped { step, reason } => {
                let reason = self.outline.why_skipped(step, reason).to_string();
                lines::log(&Event::Skipped { step: step.clone(), reason });
            }
            _ => lines::log(event),
        }
    }
}
