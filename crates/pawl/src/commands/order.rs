//! `pawl retry`, `pawl skip` and `pawl abort`.

use std::rc::Rc;

use pawl_engine::{Link, Operator, RunStatus};
use serde_json::json;

use crate::context::{Context, interruption};
use crate::display::{Preview, lines, print};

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
    pub(super) fn operator(self, link: &Link) -> Operator<'_> {
        Operator::new(link, self.namespace, self.run)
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
    dry_run: bool,
    #[command(flatten)]
    which: Which,
}

fn reason(text: &str) -> Result<String, &'static str> {
    (1..=1000).contains(&text.trim().len()).then(|| text.into()).ok_or("a reason has 1 to 1000 characters")
}

pub(super) async fn retry(Retry { step, which }: Retry, context: &Context) -> anyhow::Result<()> {
    let link = context.link(|event| lines::log(&event)).await?;
    confirm("retry", &step, &which.operator(&link).retry(step.clone()).await?, context);
    Ok(())
}

pub(super) async fn skip(Skip { step, reason, which }: Skip, context: &Context) -> anyhow::Result<()> {
    let link = context.link(|event| lines::log(&event)).await?;
    confirm("skip", &step, &which.operator(&link).skip(step.clone(), reason).await?, context);
    Ok(())
}

fn confirm(order: &str, step: &str, run: &RunStatus, context: &Context) {
    let RunStatus { journal, holder, .. } = run;
    let taker = holder
        .as_ref()
        .map_or_else(|| "the next `pawl run`".into(), |holder| format!("{holder}, or the next `pawl run`,"));
    match context.json {
        true => print(json!({"order": order, "step": step, "journal": journal, "holder": holder})),
        false => print(format!("Journalled in {journal}: {taker} will {order} {step}.")),
    }
}

pub(super) async fn abort(Abort { dry_run, which }: Abort, context: &Context) -> anyhow::Result<()> {
    let interrupt = interruption()?;
    if dry_run {
        let display = Rc::new(Preview::new(context.json, true));
        let link = context.link(display.listener()).await?;
        display.finish(None, &which.operator(&link).plan_abort().await?);
        return Ok(());
    }
    let link = context.link(|event| lines::log(&event)).await?;
    let remarks = which.operator(&link).abort(interrupt).await?;
    match context.json {
        true => print(json!({"remarks": remarks})),
        false => print([vec!["The run is aborted.".to_owned()], remarks].concat().join("\n  ")),
    }
    Ok(())
}
