//! `pawl snapshot`.

use pawl_engine::{Event, Inputs};
use pawl_phases::Pipeline;

use crate::context::Context;
use crate::display::lines;
use crate::inputs::InputOptions;
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A folder with a pipeline.yaml, or a shipped pipeline, such as `harvester`, `rancher` or `pre-drain`
    pipeline: String,
    #[command(flatten)]
    inputs: InputOptions,
}

pub(super) async fn run(arguments: &Arguments, context: &Context) -> anyhow::Result<()> {
    let pipeline = Pipeline::load(&arguments.pipeline)?;
    let inputs = Inputs::resolve(&pipeline, &arguments.inputs.read()?.0, |name| std::env::var(name).ok(), true)?;
    let listener = |event: Event| {
        if matches!(event, Event::Waiting(_) | Event::Warning { .. }) {
            lines::log(&event);
        }
    };
    let link = context.link(listener).await?;
    output::print_json_document(&pawl_engine::snapshot(&link, &pipeline, &inputs).await?);
    Ok(())
}
