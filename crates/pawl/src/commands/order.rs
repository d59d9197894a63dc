//! The orders about one step: `pawl retry`, `skip`, `unskip`, `accept` and `approve`.

use pawl_engine::{Order, Receipt, RunStatus};
use serde_json::json;

use super::which::Which;
use crate::context::Context;
use crate::display::{lines, section};
use crate::output::{self, Line, print};

#[derive(clap::Args)]
pub(crate) struct Step {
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
pub(crate) struct Accept {
    /// The wait or the check that objects
    step: String,
    /// The object, as the failure's own `pawl accept` command names it
    #[arg(value_parser = object)]
    object: String,
    /// Why; it is journalled, and shown in the summary
    #[arg(long, value_name = "TEXT", value_parser = reason)]
    reason: String,
    #[command(flatten)]
    which: Which,
}

#[derive(clap::Args)]
pub(crate) struct Approve {
    /// An `approve` step, or a phase that the run pauses before. Default: what the run is waiting at
    step: Option<String>,
    /// Why, or under which ticket; it is journalled
    #[arg(long, value_name = "TEXT", value_parser = reason)]
    reason: Option<String>,
    #[command(flatten)]
    which: Which,
}

pub(super) fn reason(text: &str) -> Result<String, &'static str> {
    (1..=1000).contains(&text.trim().len()).then(|| text.trim().into()).ok_or("a reason has 1 to 1000 bytes")
}

pub(super) fn object(text: &str) -> Result<String, &'static str> {
    (1..=1000).contains(&text.len()).then(|| text.into()).ok_or("an object's name has 1 to 1000 bytes")
}

pub(super) async fn retry(Step { step, which }: &Step, context: &Context) -> anyhow::Result<()> {
    give("retry", Order::Retry { step: step.clone() }, which, context).await
}

pub(super) async fn skip(Skip { step, reason, which }: &Skip, context: &Context) -> anyhow::Result<()> {
    give("skip", Order::Skip { step: step.clone(), reason: reason.clone() }, which, context).await
}

pub(super) async fn unskip(Step { step, which }: &Step, context: &Context) -> anyhow::Result<()> {
    give("unskip", Order::Unskip { step: step.clone() }, which, context).await
}

pub(super) async fn accept(Accept { step, object, reason, which }: &Accept, context: &Context) -> anyhow::Result<()> {
    give("accept", Order::Accept { step: step.clone(), object: object.clone(), reason: reason.clone() }, which, context)
        .await
}

pub(super) async fn approve(Approve { step, reason, which }: &Approve, context: &Context) -> anyhow::Result<()> {
    give("approve", Order::Approve { step: step.clone(), reason: reason.clone() }, which, context).await
}

async fn give(name: &str, order: Order, which: &Which, context: &Context) -> anyhow::Result<()> {
    let link = context.link(|event| lines::log(&event)).await?;
    let receipt = which.operator(&link, context).order(order.clone()).await?;
    context.next.set_journal(&receipt.run.journal);
    confirm(name, &order, &receipt, context);
    Ok(())
}

fn confirm(name: &str, order: &Order, receipt: &Receipt, context: &Context) {
    let Receipt { run: RunStatus { journal, holder, .. }, step, by, leaves_out, unmatched, .. } = receipt;
    let consequence = match order {
        Order::Unskip { .. } => format!("no longer skip {step}"),
        Order::Accept { object, .. } => format!("accept {object} in {step}, and judge the rest"),
        Order::Approve { .. } => format!("go on at {step}"),
        _ => format!("{name} {step}"),
    };
    if context.wants_json() {
        let object = if let Order::Accept { object, .. } = order { Some(object) } else { None };
        return output::print_json_line(&json!({
            "order": name, "step": step, "object": object, "journal": journal, "holder": holder, "by": by,
            "leavesOut": leaves_out, "unmatched": unmatched,
        }));
    }
    let taker = match holder {
        Some(holder) => format!("{holder}, or whoever resumes the run,"),
        None => "whoever resumes the run".into(),
    };
    print(format!("Journalled in {journal}: {taker} will {consequence}."));
    output::print_all(by.iter().map(|user| Line::new(format!("The order is recorded as given by {user}."))));
    if let (Order::Accept { object, .. }, Some(unmatched)) = (order, unmatched) {
        let hint = unmatched.nearest.as_ref().map_or_else(|| ".".into(), |near| format!("; did you mean `{near}`?"));
        print(format!("But {object} matches no object that is at fault in {step} now{hint}"));
    }
    if matches!(order, Order::Skip { .. }) {
        output::print_all(section("That leaves out", leaves_out));
        print("Until the run has passed the step, this takes the skip back:");
        print(format!("  {}", context.next.order(&["unskip", step])));
    }
}
