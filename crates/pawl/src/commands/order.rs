//! `pawl retry`, `pawl skip` and `pawl abort`.

use pawl_engine::{Link, Operator, RunStatus};
use serde_json::json;

use crate::context::Context;
use crate::display::{Detail, Outline, Preview, lines};
use crate::output::{self, Line, print};
use crate::signals;

/// Which run is meant. A kubeconfig's default namespace plays no part.
#[derive(clap::Args)]
pub(crate) struct Which {
    /// A journal's name, a pipeline or a subject. Needed only if there are several runs
    #[arg(long, value_name = "NAME")]
    run: Option<String>,
    /// Look only in this namespace. Needed only without the right to list ConfigMaps everywhere
    #[arg(long, short, value_name = "NAME")]
    namespace: Option<String>,
}

impl Which {
    pub(super) fn operator<'a>(&self, link: &'a Link, context: &Context) -> Operator<'a> {
        context.next.set_run(self.namespace.as_deref(), self.run.as_deref());
        Operator::new(link, self.namespace.clone(), self.run.clone())
    }
}

#[derive(clap::Args)]
pub(crate) struct Retry {
    /// A step's id, or one of its items as `id[item]`
    step: String,
    #[command(flatten)]
    which: Which,
}

#[derive(clap::Args)]
pub(crate) struct Skip {
    /// A step's id, or one of its items as `id[item]`
    step: String,
    /// Why; it is journalled, and shown in the summary
    #[arg(long, value_name = "TEXT", value_parser = reason)]
    reason: String,
    #[command(flatten)]
    which: Which,
}

#[derive(clap::Args)]
pub(crate) struct Abort {
    /// Show what an abort would restore, and store nothing
    #[arg(long)]
    pub(crate) dry_run: bool,
    #[command(flatten)]
    which: Which,
}

fn reason(text: &str) -> Result<String, &'static str> {
    (1..=1000).contains(&text.trim().len()).then(|| text.into()).ok_or("a reason has 1 to 1000 characters")
}

pub(super) async fn retry(Retry { step, which }: &Retry, context: &Context) -> anyhow::Result<()> {
    let link = context.link(|event| lines::log(&event)).await?;
    let run = which.operator(&link, context).retry(step.clone()).await?;
    confirm("retry", step, &run, context);
    Ok(())
}

pub(super) async fn skip(Skip { step, reason, which }: &Skip, context: &Context) -> anyhow::Result<()> {
    let link = context.link(|event| lines::log(&event)).await?;
    let run = which.operator(&link, context).skip(step.clone(), reason.clone()).await?;
    confirm("skip", step, &run, context);
    Ok(())
}

fn confirm(order: &str, step: &str, run: &RunStatus, context: &Context) {
    let RunStatus { journal, holder, .. } = run;
    if context.wants_json() {
        return output::print_json_line(&json!({"order": order, "step": step, "journal": journal, "holder": holder}));
    }
    let taker = match holder {
        Some(holder) => format!("{holder}, or whoever resumes the run,"),
        None => "whoever resumes the run".into(),
    };
    print(format!("Journalled in {journal}: {taker} will {order} {step}."));
}

pub(super) async fn abort(Abort { dry_run, which }: &Abort, context: &Context) -> anyhow::Result<()> {
    if *dry_run {
        let preview = Preview::new(context.options.output, Detail::Abort, Outline::default());
        let link = context.link(preview.listener()).await?;
        preview.finish(None, &which.operator(&link, context).plan_abort().await?);
        return Ok(());
    }
    let link = context.link(|event| lines::log(&event)).await?;
    let remarks = which.operator(&link, context).abort(signals::interruption()).await?;
    if context.wants_json() {
        output::print_json_line(&json!({"remarks": remarks}));
    } else {
        print("The run is aborted.");
        output::print_all(remarks.iter().map(|remark| Line::new(remark).indented(2)));
    }
    Ok(())
}
