//! The `pawl` command.

mod cli;
mod commands;
mod context;
mod display;
mod ending;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::Parser;

use self::cli::Cli;
use self::context::Context;

/// Harvester's Job runs this command with no arguments, and its failure is final.
const SCRIPT: (&str, &[&str]) = ("upgrade_manifests.sh", &["pawl", "run", "harvester", "--hold"]);

fn main() -> ExitCode {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    if arguments.first().is_some_and(|program| Path::new(program).ends_with(SCRIPT.0)) {
        arguments.splice(..1, SCRIPT.1.iter().map(OsString::from));
    }
    let Cli { command, context } = Cli::parse_from(arguments);
    display::start_logging();
    let ending = ending::Ending::of(&command, &context);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let outcome = runtime.map_err(anyhow::Error::from).and_then(|runtime| {
        let outcome = runtime.block_on(commands::run(command, &context));
        // A download that is stuck in a blocking read must not delay the exit.
        runtime.shutdown_background();
        outcome
    });
    outcome.unwrap_or_else(|error| ending.report(error))
}
