//! `pawl eval`.

use pawl_engine::{Event, Inputs, Options, Runner};
use pawl_phases::Pipeline;

use crate::context::Context;
use crate::display::lines;
use crate::inputs::{self, InputOptions};
use crate::output::{self, Line};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A folder with a pipeline.yaml, or a shipped pipeline, such as `harvester`, `rancher` or `pre-drain`
    pipeline: String,
    /// A jq expression. It sees the pipeline's inputs, sources and functions, and what its preflight captures
    expression: String,
    #[command(flatten)]
    inputs: InputOptions,
}

pub(super) async fn run(arguments: &Arguments, context: &Context) -> anyhow::Result<()> {
    let (mut pipeline, expr) = Pipeline::load_with_expression(&arguments.pipeline, &arguments.expression)?;
    let given = arguments.inputs.read()?;
    // Most expressions use few of the inputs that a run would need.
    for (name, input) in &mut pipeline.definition.inputs {
        let has_value =
            given.get(name).is_some() || inputs::from_environment(input).is_some() || input.preview.is_some();
        if std::mem::take(&mut input.required) && !has_value && !expr.program().variables().is_empty() {
            tracing::warn!("input {name} is not given, and counts as null");
        }
    }
    let inputs = Inputs::resolve(&pipeline, &given.0, |name| std::env::var(name).ok(), true)?;
    let listener = |event: Event| {
        if matches!(event, Event::Waiting(_) | Event::Warning { .. }) {
            lines::log(&event);
        }
    };
    let needs_no_cluster = expr.program().variables().iter().all(|name| name == "inputs");
    let link = if needs_no_cluster { context.link_to_files(listener)? } else { context.link(listener).await? };
    for value in Runner::new(&link, &pipeline, &inputs, &Options::default()).evaluate(&expr).await? {
        if context.wants_json() {
            output::print_json_line(&value);
        } else {
            output::print_all(format!("{value:#}").lines().map(Line::new));
        }
    }
    Ok(())
}
