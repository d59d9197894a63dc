//! `pawl plan` and `pawl check`.

use std::rc::Rc;

use pawl_engine::Stop;

use super::run::Selection;
use crate::context::{Context, interruption};
use crate::display::Preview;

pub(super) async fn plan(selection: &Selection, context: &Context) -> anyhow::Result<()> {
    preview(selection, context, true).await
}

pub(super) async fn check(selection: &Selection, context: &Context) -> anyhow::Result<()> {
    preview(selection, context, false).await
}

async fn preview(selection: &Selection, context: &Context, whole: bool) -> anyhow::Result<()> {
    let interrupt = interruption()?;
    let (pipeline, inputs, options) = selection.load(true)?;
    let display = Rc::new(Preview::new(context.json, whole));
    let link = context.link(display.listener()).await?;
    let outcome = tokio::select! {
        outcome = pawl_engine::plan(&link, &pipeline, &inputs, &options), if whole => outcome,
        outcome = pawl_engine::check(&link, &pipeline, &inputs, &options), if !whole => outcome,
        reason = interrupt => Err(Stop { reason, step: None, cause: "interrupted by a signal".into(), details: Vec::new() }),
    };
    display.finish(outcome.as_ref().err(), &[]);
    Ok(outcome?)
}
