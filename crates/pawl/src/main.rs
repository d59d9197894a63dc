//! The `pawl` command.

// These macros panic when their reader has gone, and escape nothing. `output` has the exits.
#![deny(clippy::print_stdout, clippy::print_stderr)]

mod cli;
mod commands;
mod connection;
mod context;
mod display;
mod ending;
mod environment;
mod inputs;
mod next;
mod notify;
mod output;
mod recorded;
mod report;
mod signals;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use self::cli::{Cli, Command};
use self::context::Context;

/// Harvester's Job runs this command with no arguments, and its failure is final.
const SCRIPT: (&str, &[&str]) = ("upgrade_manifests.sh", &["pawl", "run", "harvester", "--hold"]);

fn main() -> ExitCode {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    if arguments.first().is_some_and(|program| Path::new(program).ends_with(SCRIPT.0)) {
        arguments.splice(..1, SCRIPT.1.iter().map(OsString::from));
    }
    let code = match Cli::read(arguments) {
        Ok(Cli { command, options }) => perform(&command, &Context::new(options)),
        Err(code) => code,
    };
    output::flush();
    code
}

fn perform(command: &Command, context: &Context) -> ExitCode {
    environment::prepare();
    output::log::start();
    let outcome = run_to_its_end(command, context);
    let code = outcome.map_or_else(|error| ending::report(error, command, context), |()| ExitCode::SUCCESS);
    if command.makes_changes() {
        return code;
    }
    output::await_reader();
    signals::received().map_or(code, |reason| reason.exit_code().into())
}

fn run_to_its_end(command: &Command, context: &Context) -> anyhow::Result<()> {
    signals::listen()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(commands::run(command, context));
    // A download that is stuck in a blocking read must not delay the exit.
    runtime.shutdown_background();
    outcome
}
