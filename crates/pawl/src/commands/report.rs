//! `pawl report`.

use anyhow::Context as _;
use pawl_engine::{Operator, Reason, Stop};
use serde_json::json;

use super::which::{self, Which};
use crate::context::{Context, Form};
use crate::display::lines;
use crate::output::{self, Markup};
use crate::report::{self, Report};

const NO_RUN: &str = "there is no such run; `pawl status` lists them all";

pub(super) async fn run(which: &Which, context: &Context) -> anyhow::Result<()> {
    let link = context.link(|event| lines::log(&event)).await?;
    let run = which::current(which.operator(&link, context).status().await?)?.context(NO_RUN)?;
    if let Some(cause) = run.unreadable {
        return Err(Stop { reason: Reason::Unfit, step: None, cause, details: Vec::new() }.into());
    }
    let namespace = run.journal.split_once('/').map(|(namespace, _)| namespace.to_owned());
    let history = Operator::new(&link, namespace, Some(run.journal)).history().await?.pop().context(NO_RUN)?;
    let report = Report::of(history);
    match context.options.output {
        Form::Text => report::blocks(&report).iter().for_each(|block| block.print(Markup::Text)),
        Form::Markdown => report::blocks(&report).iter().for_each(|block| block.print(Markup::Markdown)),
        Form::Json => output::print_json_document(&json!(report)),
        Form::Html => output::print_page(&report::page(&report)),
    }
    Ok(())
}
