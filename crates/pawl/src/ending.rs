//! The last words of a command that failed: the step, the object, the cause, and what to type next.

use std::io::Write;
use std::process::ExitCode;

use pawl_engine::{Reason, Stop};
use serde_json::{Value, json};

use crate::Context;
use crate::cli::Command;

/// The kubelet keeps no more of a termination message.
const TERMINATION_LOG_BYTES: usize = 4096;

pub(crate) struct Ending {
    /// The command to type again, without its options, which may hold secrets.
    again: String,
    /// Whether the failure is the last line of a stream of JSON events.
    as_event: bool,
}

impl Ending {
    pub(crate) fn of(command: &Command, context: &Context) -> Self {
        let again = match command {
            Command::Run(run) => format!("`pawl run {}`", run.selection.pipeline),
            Command::Plan(plan) => format!("`pawl plan {}`", plan.pipeline),
            Command::Check(check) => format!("`pawl check {}`", check.pipeline),
            _ => "the command".into(),
        };
        Self { again, as_event: context.json && matches!(command, Command::Run(run) if !run.dry_run) }
    }

    pub(crate) fn report(&self, error: anyhow::Error) -> ExitCode {
        let is_phase_file = error.is::<pawl_phases::Problems>();
        let stop = stop_of(error);
        let next = self.next(&stop);
        if self.as_event {
            let mut event = as_json(&stop);
            (event["event"], event["next"]) = ("stopped".into(), next.as_str().into());
            crate::display::json::line(event);
        }
        // A fault in a phase file brings its own heading.
        let text = format!("{}{stop}\nnext: {next}\n", if is_phase_file { "" } else { "error: " });
        eprint!("{text}");
        let log = std::env::var_os("PAWL_TERMINATION_LOG").unwrap_or_else(|| "/dev/termination-log".into());
        let room = TERMINATION_LOG_BYTES - next.len().min(1000) - "\nnext: \n".len();
        let cause = stop.to_string();
        // The kubelet makes the file, so outside a pod there is none to open.
        if let Ok(mut file) = std::fs::OpenOptions::new().write(true).truncate(true).open(log) {
            writeln!(file, "{}\nnext: {next}", &cause[..cause.floor_char_boundary(room)]).ok();
        }
        ExitCode::from(stop.reason.exit_code())
    }

    fn next(&self, stop: &Stop) -> String {
        let again = &self.again;
        let step =
            stop.step.as_ref().map(|step| if step.contains(['[', ' ']) { format!("'{step}'") } else { step.clone() });
        match (stop.reason, step) {
            (Reason::BadInput, _) => format!("correct that, and run {again} again"),
            (Reason::Refused, Some(check)) => {
                format!("mend what blocks and run {again} again, or override with `--skip-check {check}`")
            }
            (Reason::InDoubt, Some(step)) => format!(
                "look at the object; then `pawl skip {step} --reason …` keeps it as it is, and `pawl retry {step}` makes the change afresh"
            ),
            (Reason::Unfit, Some(step)) => {
                format!("put the step back as it was, or accept the change with `pawl retry {step}`")
            }
            (Reason::Unfit, None) => {
                format!(
                    "`pawl status` shows what is left; to start from the top, delete the journal's ConfigMap and run {again} with --new"
                )
            }
            (Reason::Halted, _) => {
                "this run is over: `pawl abort` restores what it still holds, and the next attempt needs a new run"
                    .into()
            }
            (Reason::Aborted, _) => format!("to start afresh, run {again} with --new"),
            (Reason::Failed, Some(step)) if again.contains("pawl run") => {
                format!(
                    "{again} resumes here; `pawl skip {step} --reason …` leaves the step out; `pawl abort` gives up"
                )
            }
            _ => format!("run {again} again"),
        }
    }
}

/// Whatever is not the engine's own verdict happened before any work began, and is bad usage or input.
fn stop_of(error: anyhow::Error) -> Stop {
    let other = |error| Stop { reason: Reason::BadInput, step: None, cause: format!("{error:#}"), details: Vec::new() };
    error.downcast().unwrap_or_else(other)
}

pub(crate) fn as_json(stop: &Stop) -> Value {
    let mut value = json!(stop);
    value["exitCode"] = stop.reason.exit_code().into();
    value
}
