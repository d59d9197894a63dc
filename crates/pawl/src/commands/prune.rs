//! `pawl prune`.

use std::time::Duration;

use jiff::Timestamp;
use pawl_engine::RunStatus;
use pawl_phases::model::duration;
use serde_json::json;

use super::which::Which;
use crate::context::Context;
use crate::display::{lines, word};
use crate::output::{self, print};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Only the runs that ended at least this long ago, such as 720h
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    older_than: Option<Duration>,
    /// Show what would be removed, and remove nothing
    #[arg(long)]
    pub(crate) dry_run: bool,
    #[command(flatten)]
    which: Which,
}

impl Arguments {
    fn selects(&self, run: &RunStatus) -> bool {
        let age = Duration::try_from(Timestamp::now().duration_since(run.renewed)).unwrap_or_default();
        run.state.has_ended() && age >= self.older_than.unwrap_or_default()
    }
}

pub(super) async fn run(arguments: &Arguments, context: &Context) -> anyhow::Result<()> {
    let link = context.link(|event| lines::log(&event)).await?;
    let mut operator = arguments.which.operator(&link, context);
    let (mut removed, mut kept) = (Vec::new(), Vec::new());
    for run in operator.status().await? {
        let goes = arguments.selects(&run) && (arguments.dry_run || operator.prune(&run).await?);
        if !context.wants_json() {
            print(describe(&run, goes, arguments.dry_run));
        }
        if goes { removed.push(run.journal) } else { kept.push(run.journal) }
    }
    if context.wants_json() {
        output::print_json_line(&json!({"removed": removed, "kept": kept, "dryRun": arguments.dry_run}));
    } else if removed.is_empty() {
        print("There is nothing to remove.");
    } else {
        print("Without its journal, a run has no report, and `pawl run` starts it afresh.");
    }
    Ok(())
}

fn describe(run: &RunStatus, goes: bool, dry_run: bool) -> String {
    let fate = match (goes, dry_run) {
        (true, true) => "Would remove",
        (true, false) => "Removed",
        (false, _) => "Keeping",
    };
    match run.unreadable {
        Some(_) => format!("{fate} {}: it cannot be read", run.journal),
        None => format!("{fate} {}: {} for {}, {}", run.journal, run.pipeline, run.subject, word(&run.state)),
    }
}
