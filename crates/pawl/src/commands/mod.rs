//! One file for each command.

pub(crate) mod images;
pub(crate) mod job;
pub(crate) mod order;
mod plan;
pub(crate) mod run;
pub(crate) mod status;
mod validate;

use std::process::ExitCode;

use clap::CommandFactory;

use crate::Context;
use crate::cli::{Cli, Command};
use crate::display::print;

pub(crate) async fn run(command: Command, context: &Context) -> anyhow::Result<ExitCode> {
    match command {
        Command::Run(arguments) if arguments.dry_run => plan::plan(&arguments.selection, context).await?,
        Command::Run(arguments) => run::run(&arguments, context).await?,
        Command::Plan(selection) => plan::plan(&selection, context).await?,
        Command::Check(selection) => plan::check(&selection, context).await?,
        Command::Status(arguments) => status::run(arguments, context).await?,
        Command::Retry(arguments) => order::retry(arguments, context).await?,
        Command::Skip(arguments) => order::skip(arguments, context).await?,
        Command::Abort(arguments) => order::abort(arguments, context).await?,
        Command::Validate { folder } => validate::run(&folder, context)?,
        Command::Job(arguments) => job::run(&arguments, context)?,
        Command::Images(command) => return images::run(command, context).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "pawl", &mut script);
            print(String::from_utf8_lossy(&script).trim_end());
        }
        Command::Schema => print(pawl_phases::model::schema().trim_end()),
    }
    Ok(ExitCode::SUCCESS)
}
