//! One file or folder for each command.

pub(crate) mod abort;
mod acceptance;
pub(crate) mod eval;
pub(crate) mod images;
mod init;
pub(crate) mod job;
pub(crate) mod node;
pub(crate) mod order;
pub(crate) mod plan;
pub(crate) mod prune;
pub(crate) mod report;
pub(crate) mod run;
pub(crate) mod snapshot;
pub(crate) mod status;
pub(crate) mod test;
pub(crate) mod validate;
pub(crate) mod which;

use anyhow::{Context as _, ensure};
use clap::CommandFactory;

use crate::cli::{Cli, Command};
use crate::context::{Context, Form};
use crate::{output, signals};

pub(crate) async fn run(command: &Command, context: &Context) -> anyhow::Result<()> {
    let is_report = matches!(command, Command::Report(_));
    match context.options.output {
        Form::Text | Form::Json => {}
        Form::Markdown => {
            ensure!(
                is_report || command.is_preview() || matches!(command, Command::Schema),
                "--output markdown is for plan, check and --dry-run, and for report"
            );
        }
        Form::Html => ensure!(is_report, "--output html is for report"),
    }
    ensure!(
        context.options.from.is_empty() || command.can_use_files(),
        "--from is for check, plan, status, report and eval"
    );
    if let Some(file) = &context.options.repository_ca {
        pawl_images::network::trust(file)?;
    }
    if command.is_run() {
        // A run is never dropped half-way, since it has a journal to let go of.
        dispatch(command, context).await
    } else {
        signals::interruptible(dispatch(command, context)).await
    }
}

async fn dispatch(command: &Command, context: &Context) -> anyhow::Result<()> {
    match command {
        Command::Run(arguments) if arguments.dry_run => plan::dry_run(arguments, context).await,
        Command::Run(arguments) => run::run(arguments, context).await,
        Command::Plan(arguments) => plan::plan(arguments, context).await,
        Command::Check(selection) => plan::check(selection, context).await,
        Command::Status(arguments) => status::run(arguments, context).await,
        Command::Retry(arguments) => order::retry(arguments, context).await,
        Command::Skip(arguments) => order::skip(arguments, context).await,
        Command::Unskip(arguments) => order::unskip(arguments, context).await,
        Command::Accept(arguments) => order::accept(arguments, context).await,
        Command::Approve(arguments) => order::approve(arguments, context).await,
        Command::Abort(arguments) => abort::run(arguments, context).await,
        Command::Report(arguments) => report::run(arguments, context).await,
        Command::Prune(arguments) => prune::run(arguments, context).await,
        Command::Validate(arguments) => validate::run(arguments, context),
        Command::Eval(arguments) => eval::run(arguments, context).await,
        Command::Test(arguments) => test::run(arguments, context).await,
        Command::Init { folder } => init::run(folder),
        Command::Snapshot(arguments) => snapshot::run(arguments, context).await,
        Command::Job(arguments) => job::run(arguments, context),
        Command::Images(command) => images::run(command, context).await,
        Command::Node(command) => node::run(command, context).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), "pawl", &mut script);
            output::print_own(String::from_utf8(script)?.leak());
            Ok(())
        }
        Command::ManPages { folder } => std::fs::create_dir_all(folder)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), folder))
            .with_context(|| format!("cannot write to {}", folder.display())),
        Command::Schema => {
            let as_markdown = context.options.output == Form::Markdown;
            output::print_own(
                if as_markdown { pawl_phases::model::reference() } else { pawl_phases::model::schema() }.leak(),
            );
            Ok(())
        }
    }
}
