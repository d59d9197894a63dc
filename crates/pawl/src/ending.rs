//! The last words of a command that failed: the step, the object, the cause, and what to type next.

use std::process::ExitCode;

use pawl_engine::{Reason, Stop};
use pawl_phases::Problems;

use crate::cli::Command;
use crate::context::Context;
use crate::display::{problems, stop as display};
use crate::next::{Advice, Whose};
use crate::output::{self, Line};
use crate::signals;

/// Marks a stop as that of a run which this command only followed.
#[derive(Debug)]
pub(crate) struct Followed;

impl std::fmt::Display for Followed {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("the run did not finish")
    }
}

pub(crate) fn report(error: anyhow::Error, command: &Command, context: &Context) -> ExitCode {
    let stop = stop_of(&error);
    let whose = match (command.is_run(), error.is::<Followed>()) {
        (true, _) => Whose::OwnRun,
        (false, true) => Whose::FollowedRun,
        (false, false) => Whose::OtherCommand,
    };
    let advice = Advice::after(&stop, whose, &context.next);
    if context.wants_json() && command.is_run() {
        let mut event = display::as_json(&stop);
        event["event"] = "stopped".into();
        event["next"] = advice.as_text().into();
        output::print_event(event);
    }
    let (heading, cause) = match error.downcast::<Problems>() {
        // A fault in a phase file brings its own heading.
        Ok(Problems(found)) => ("", problems::lines(found)),
        Err(_) => ("error: ", display::lines(&stop)),
    };
    let advice = advice.lines();
    output::write_termination_log(&cause, &advice);
    for (index, line) in cause.iter().enumerate() {
        let line = if index == 0 { Line::new(format!("{heading}{line}")) } else { line.clone() };
        display::readable(&line).iter().for_each(output::print_error);
    }
    advice.iter().for_each(output::print_error);
    stop.reason.exit_code().into()
}

/// Whatever is not the engine's own verdict happened before any work began, and is bad usage or input.
pub(crate) fn stop_of(error: &anyhow::Error) -> Stop {
    let other = || Stop { reason: Reason::BadInput, step: None, cause: format!("{error:#}"), details: Vec::new() };
    signals::blame(error.downcast_ref().cloned().unwrap_or_else(other))
}
