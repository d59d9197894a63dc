//! `pawl plan` and `pawl check`.

use std::time::Duration;

use pawl_engine::Runner;

use super::run::{self, Loaded, Selection};
use crate::context::Context;
use crate::display::{Detail, Outline, Preview};
use crate::recorded::{Flag, Recorded};
use crate::signals;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// Show only what needs attention, and the overview at the end
    #[arg(long)]
    summary: bool,
}

pub(super) async fn plan(arguments: &Recorded<Arguments>, context: &Context) -> anyhow::Result<()> {
    let detail = if arguments.summary { Detail::Summary } else { Detail::Plan };
    preview(&arguments.selection, &arguments.flags, detail, context).await
}

/// `pawl run --dry-run`.
pub(super) async fn dry_run(arguments: &Recorded<run::Arguments>, context: &Context) -> anyhow::Result<()> {
    preview(&arguments.selection, &arguments.selection.flags, Detail::Plan, context).await
}

pub(super) async fn check(selection: &Recorded<Selection>, context: &Context) -> anyhow::Result<()> {
    preview(selection, &selection.flags, Detail::Checks, context).await
}

async fn preview(selection: &Selection, flags: &[Flag], detail: Detail, context: &Context) -> anyhow::Result<()> {
    let loaded = selection.load(if detail == Detail::Checks { "check" } else { "plan" }, flags, context)?;
    let display = Preview::new(context.options.output, detail, Outline::of(&loaded.pipeline));
    let link = context.link(display.listener()).await?;
    show(selection.runner(&link, &loaded), &display, detail).await
}

/// The checks of a pipeline that another command has loaded.
pub(super) async fn check_loaded(loaded: &Loaded, patience: Duration, context: &Context) -> anyhow::Result<()> {
    let display = Preview::new(context.options.output, Detail::Checks, Outline::of(&loaded.pipeline));
    let link = context.link(display.listener()).await?;
    let runner = Runner::new(&link, &loaded.pipeline, &loaded.inputs, &loaded.options).patience(patience);
    show(runner, &display, Detail::Checks).await
}

async fn show(runner: Runner<'_>, display: &Preview, detail: Detail) -> anyhow::Result<()> {
    let only_checks = detail == Detail::Checks;
    let outcome = tokio::select! {
        outcome = async { if only_checks { runner.check().await } else { runner.plan().await } } => outcome,
        reason = signals::interruption() => Err(signals::stop(reason)),
    };
    let outcome = outcome.map_err(signals::blame);
    display.finish(outcome.as_ref().err(), &[]);
    Ok(outcome?)
}
