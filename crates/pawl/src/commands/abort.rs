//! `pawl abort`.

use pawl_engine::Link;
use serde_json::json;

use super::order::reason;
use super::which::Which;
use crate::context::Context;
use crate::display::{Detail, Outline, Preview, lines};
use crate::output::{self, Line, print};
use crate::signals;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Show what an abort would restore, and store nothing
    #[arg(long)]
    pub(crate) dry_run: bool,
    /// Why; it is journalled, and shown in the report
    #[arg(long, value_name = "TEXT", value_parser = reason)]
    reason: Option<String>,
    #[command(flatten)]
    which: Which,
}

pub(super) async fn run(Arguments { dry_run, reason, which }: &Arguments, context: &Context) -> anyhow::Result<()> {
    if *dry_run {
        let preview = Preview::new(context.options.output, Detail::Abort, Outline::default());
        let link = context.link(preview.listener()).await?;
        let remarks = which.operator(&link, context).plan_abort().await;
        name_the_run(&link, context);
        preview.finish(None, &remarks?);
        return Ok(());
    }
    let link = context.link(|event| lines::log(&event)).await?;
    let remarks = which.operator(&link, context).abort_because(reason.clone(), signals::interruption()).await;
    name_the_run(&link, context);
    let remarks = remarks?;
    if context.wants_json() {
        output::print_json_line(&json!({"remarks": remarks}));
    } else {
        print("The run is aborted.");
        output::print_all(remarks.iter().map(|remark| Line::new(remark).indented(2)));
    }
    Ok(())
}

/// Without `--run`, pawl has chosen the run, and the operator must see which.
fn name_the_run(link: &Link, context: &Context) {
    if let Some(journal) = link.journal() {
        output::log::always(tracing::Level::INFO, &Line::new(format!("the run is that of journal {journal}")));
        context.next.set_journal(&journal);
    }
}
