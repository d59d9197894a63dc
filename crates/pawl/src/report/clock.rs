//! Times, as short as they can be within one report.

use jiff::Timestamp;

use super::time::Span;

#[derive(Clone, Copy)]
pub(super) struct Clock {
    within_one_day: bool,
}

impl Clock {
    pub(super) fn for_run(whole: Span) -> Self {
        let day = |at: Timestamp| at.strftime("%F").to_string();
        Self { within_one_day: day(whole.from) == day(whole.to) }
    }

    /// In UTC.
    pub(super) fn show(self, at: Timestamp) -> String {
        at.strftime(if self.within_one_day { "%T" } else { "%F %T" }).to_string()
    }
}
