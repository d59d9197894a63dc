//! The type that every exit asks for.
//!
//! Each [`Mask`] below takes its value apart without `..`, so a new field or event does not compile until someone has
//! said whether it can hold foreign text. A field is passed over only if it is a name from the phase files.

use std::fmt;
use std::ops::Deref;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Masker;
use crate::event::{Diagnosis, Event, Finding, Summary, Tried, Versions, first_few};
use crate::stop::Stop;

/// Text from a server or a program is never quoted whole: each text is cut to this many bytes.
const LONGEST_TEXT: usize = 2000;
const MOST_DETAILS: usize = 60;

/// A value whose texts hold no known secret. One that is read from the journal was masked on its way in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Masked<T>(T);

impl<T: Mask> Masked<T> {
    pub(crate) fn new(mut value: T, masker: &Masker) -> Self {
        value.mask(masker);
        Self(value)
    }
}

impl<T> Masked<T> {
    pub(crate) fn into_inner(self) -> T {
        self.0
    }
}

impl<T: Serialize> Masked<T> {
    pub(crate) fn json(&self) -> Masked<Value> {
        Masked(serde_json::json!(self.0))
    }
}

impl Masked<Diagnosis> {
    /// A copy that is small enough for the journal, however many objects are at fault.
    pub(crate) fn brief(&self) -> Self {
        let mut brief =
            Diagnosis { observed: first_few(&self.observed), causes: first_few(&self.causes), ..self.0.clone() };
        brief.acceptable.truncate(Diagnosis::MOST_ACCEPTABLE);
        Self(brief)
    }
}

impl From<Masked<Diagnosis>> for Masked<Event> {
    fn from(diagnosis: Masked<Diagnosis>) -> Self {
        Self(Event::Waiting(diagnosis.0))
    }
}

impl<T> Deref for Masked<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: fmt::Display> fmt::Display for Masked<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Something with texts in it.
pub(crate) trait Mask {
    fn mask(&mut self, masker: &Masker);
}

impl Mask for String {
    fn mask(&mut self, masker: &Masker) {
        *self = masker.text(self);
        if self.len() > LONGEST_TEXT {
            // The end of an error often holds its cause.
            let middle =
                self.floor_char_boundary(LONGEST_TEXT / 2)..self.ceil_char_boundary(self.len() - LONGEST_TEXT / 4);
            self.replace_range(middle, " … ");
        }
    }
}

impl<T: Mask> Mask for Option<T> {
    fn mask(&mut self, masker: &Masker) {
        self.iter_mut().for_each(|value| value.mask(masker));
    }
}

impl<T: Mask> Mask for Vec<T> {
    fn mask(&mut self, masker: &Masker) {
        self.iter_mut().for_each(|value| value.mask(masker));
    }
}

/// The keys are names from the phase files.
impl<T: Mask> Mask for IndexMap<String, T> {
    fn mask(&mut self, masker: &Masker) {
        self.values_mut().for_each(|value| value.mask(masker));
    }
}

impl Mask for Stop {
    fn mask(&mut self, masker: &Masker) {
        let Self { reason: _, step: _, cause, details } = self;
        if details.len() > MOST_DETAILS {
            let left_out = details.drain(MOST_DETAILS / 2..=details.len() - MOST_DETAILS / 2).count();
            details.insert(MOST_DETAILS / 2, format!("… {left_out} more lines"));
        }
        cause.mask(masker);
        details.mask(masker);
    }
}

impl Mask for Diagnosis {
    fn mask(&mut self, masker: &Masker) {
        let Self { step: _, clause: _, overdue: _, object, expected, observed, causes, acceptable } = self;
        acceptable.mask(masker);
        object.iter_mut().chain(expected).chain(observed).chain(causes).for_each(|text| text.mask(masker));
    }
}

impl Mask for Finding {
    fn mask(&mut self, masker: &Masker) {
        let Self { severity: _, message, remedy } = self;
        message.mask(masker);
        remedy.mask(masker);
    }
}

impl Mask for Versions {
    fn mask(&mut self, masker: &Masker) {
        let Self { before, after } = self;
        before.mask(masker);
        after.mask(masker);
    }
}

impl Mask for Event {
    fn mask(&mut self, masker: &Masker) {
        match self {
            Self::Started { subject: text, pipeline: _, journal: _, resumed: _, phases: _ }
            | Self::Skipped { reason: text, step: _ }
            | Self::Unchanged { object: text, step: _ }
            | Self::Warning { message: text, step: _ }
            | Self::DataLoss { message: text, step: _ }
            | Self::Output { line: text, step: _ }
            | Self::Awaits { what: text, step: _ } => text.mask(masker),
            Self::Changed { object, fields, step: _, verb: _, found: _ } => {
                object.mask(masker);
                fields.mask(masker);
            }
            Self::Waiting(diagnosis) => diagnosis.mask(masker),
            Self::Checked { findings, check: _, result: _ } => findings.mask(masker),
            Self::AtFault { objects, step: _ } => objects.mask(masker),
            Self::Holding(stop) => stop.mask(masker),
            Self::Planned { object, diff, tried, step: _, verb: _, undoable: _, restarts: _ } => {
                object.mask(masker);
                *diff = masker.text(diff);
                match tried {
                    Tried::Accepted => {}
                    Tried::Refused(message) | Tried::NotTried(message) => message.mask(masker),
                }
            }
            Self::Unknown { object, reason, step: _, undoable: _ } => {
                object.mask(masker);
                reason.mask(masker);
            }
            Self::Finished(Summary { versions, warnings, repairs: _, already_done: _, until: _, phase_seconds: _ }) => {
                versions.mask(masker);
                warnings.mask(masker);
            }
            Self::StandingBy { holder: _ }
            | Self::Phase { phase: _ }
            | Self::Step { step: _, about: _ }
            | Self::StepDone { step: _, seconds: _ }
            | Self::Progress { step: _, progress: _ }
            | Self::MayRepair { step: _, repair: _, undoable: _ }
            | Self::Repair { step: _, run: _ } => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stop::Reason;

    #[test]
    fn a_long_text_is_masked_before_it_is_cut() {
        let masker = Masker::default();
        masker.learn(&"canary-across-the-cut".into());
        let text =
            Masked::new(format!("{}canary-across-the-cut{}the cause", "é".repeat(495), "-".repeat(9000)), &masker);
        assert!(!text.contains("canary") && text.ends_with("the cause") && text.len() < LONGEST_TEXT, "{text}");
    }

    #[test]
    fn a_long_failure_keeps_its_first_and_last_lines_and_is_cut_only_once() {
        let stop = Reason::Failed.because("it failed").with((0..500).map(|line| line.to_string()).collect());
        let once = Masked::new(stop, &Masker::default()).into_inner();
        assert_eq!([&once.details[0], &once.details[30], &once.details[59]], ["0", "… 441 more lines", "499"]);
        assert_eq!(*Masked::new(once.clone(), &Masker::default()), once);
    }
}
