//! `pawl report`.

use std::num::NonZeroUsize;

use anyhow::Context as _;
use pawl_engine::{Operator, Reason, Stop};
use serde_json::json;

use super::which::{self, Which};
use crate::context::{Context, Form};
use crate::display::lines;
use crate::output::{self, Markup};
use crate::report::{self, Report};

const NO_RUN: &str = "there is no such run; `pawl status` lists them all";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    which: Which,
    /// Report on a run that this one has replaced, as with `--new`: 1 is the last before it
    #[arg(long, value_name = "NUMBER")]
    earlier: Option<NonZeroUsize>,
}

pub(super) async fn run(Arguments { which, earlier }: &Arguments, context: &Context) -> anyhow::Result<()> {
    let link = context.link(|event| lines::log(&event)).await?;
    let run = which::current(which.operator(&link, context).status().await?)?.context(NO_RUN)?;
    let namespace = run.journal.split_once('/').map(|(namespace, _)| namespace.to_owned());
    let mut operator = Operator::new(&link, namespace, Some(run.journal));
    let history = match earlier {
        None => operator.history().await?.pop().context(NO_RUN)?,
        Some(number) => {
            let histories = operator.earlier_histories().await?;
            let too_far =
                format!("--earlier {number}: the number of runs that this one replaced is {}", histories.len());
            histories.into_iter().nth(number.get() - 1).context(too_far)?
        }
    };
    if let Some(cause) = history.status.unreadable {
        return Err(Stop { reason: Reason::Unfit, step: None, cause, details: Vec::new() }.into());
    }
    let report = Report::of(history);
    match context.options.output {
        Form::Text => report::blocks(&report).iter().for_each(|block| block.print(Markup::Text)),
        Form::Markdown => report::blocks(&report).iter().for_each(|block| block.print(Markup::Markdown)),
        Form::Json => output::print_json_document(&json!(report)),
        Form::Html => output::print_page(&report::page(&report)),
    }
    Ok(())
}
