//! Why work ended early, in a form that can be read whatever a server or a program has put into it.

use pawl_engine::Stop;
use serde_json::{Value, json};

use crate::output::{self, Line};

/// In bytes. The middle of a longer line is left to the JSON output.
pub(crate) const LONGEST_MESSAGE: usize = 2000;
/// A line up to this width stays whole outside a terminal, so that output can be searched for it.
const LONGEST_WHOLE_LINE: usize = 400;

pub(crate) fn lines(stop: &Stop) -> Vec<Line> {
    let step = stop.step.as_ref().map(|step| format!("step {}: ", Line::new(step))).unwrap_or_default();
    let cause = Line::quoting(&format!("{step}{}", stop.cause));
    let details = stop.details.iter().flat_map(|detail| Line::quoting(detail)).map(|line| line.indented(2));
    cause.into_iter().chain(details).collect()
}

/// The rows in which one line of a message is shown.
pub(crate) fn readable(line: &Line) -> Vec<Line> {
    let line = searchable(line);
    match console::user_attended() && console::user_attended_stderr() {
        true => line.wrapped(output::width()),
        false if line.width() > LONGEST_WHOLE_LINE => line.wrapped(output::PAGE_WIDTH),
        false => vec![line],
    }
}

/// One line of a message as it is logged: on one row, so that a search finds any part of it.
pub(super) fn searchable(line: &Line) -> Line {
    line.clone().shortened(LONGEST_MESSAGE)
}

pub(crate) fn as_json(stop: &Stop) -> Value {
    let mut value = json!(stop);
    value["exitCode"] = stop.reason.exit_code().into();
    value
}
