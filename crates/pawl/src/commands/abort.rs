//! `pawl abort`.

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
        preview.finish(None, &which.operator(&link, context).plan_abort().await?);
        return Ok(());
    }
    let link = context.link(|event| lines::log(&event)).await?;
    let remarks = which.operator(&link, context).abort_because(reason.clone(), signals::interruption()).await?;
    if context.wants_json() {
        output::print_json_line(&json!({"remarks": remarks}));
    } else {
        print("The run is aborted.");
        output::print_all(remarks.iter().map(|remark| Line::new(remark).indented(2)));
    }
    Ok(())
}
