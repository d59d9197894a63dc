//! `pawl plan` and `pawl check`.

use super::run::{self, Loaded, Selection};
use crate::context::Context;
use crate::display::{Detail, Outline, Preview};
use crate::recorded::Recorded;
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
    preview(arguments.selection.load("plan", &arguments.flags, context)?, detail, context).await
}

/// `pawl run --dry-run`.
pub(super) async fn dry_run(arguments: &Recorded<run::Arguments>, context: &Context) -> anyhow::Result<()> {
    preview(arguments.selection.load("plan", &arguments.selection.flags, context)?, Detail::Plan, context).await
}

pub(super) async fn check(selection: &Recorded<Selection>, context: &Context) -> anyhow::Result<()> {
    preview(selection.load("check", &selection.flags, context)?, Detail::Checks, context).await
}

async fn preview(loaded: Loaded, detail: Detail, context: &Context) -> anyhow::Result<()> {
    let Loaded { pipeline, inputs, options } = loaded;
    let display = Preview::new(context.options.output, detail, Outline::of(&pipeline));
    let link = context.link(display.listener()).await?;
    let only_checks = detail == Detail::Checks;
    let outcome = tokio::select! {
        outcome = pawl_engine::plan(&link, &pipeline, &inputs, &options), if !only_checks => outcome,
        outcome = pawl_engine::check(&link, &pipeline, &inputs, &options), if only_checks => outcome,
        reason = signals::interruption() => Err(signals::stop(reason)),
    };
    let outcome = outcome.map_err(signals::blame);
    display.finish(outcome.as_ref().err(), &[]);
    Ok(outcome?)
}
