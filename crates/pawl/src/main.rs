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
mod own_name;
mod recorded;
mod report;
mod scripts;
mod signals;

use std::process::ExitCode;

use self::cli::{Cli, Command};
use self::context::Context;

fn main() -> ExitCode {
    let code = match scripts::expand(std::env::args_os().collect()).and_then(Cli::read) {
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
