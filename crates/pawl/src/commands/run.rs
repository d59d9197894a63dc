//! `pawl run`.

use pawl_engine::{Inputs, Options};
use pawl_phases::Pipeline;

use crate::context::{Context, interruption};
use crate::display::Live;

/// What `run`, `plan` and `check` have in common.
#[derive(clap::Args)]
pub(crate) struct Selection {
    /// `harvester`, `rancher`, or a folder with a pipeline.yaml
    pub(crate) pipeline: String,
    /// Give an input; `pawl validate PIPELINE` lists them
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// Override a pre-check
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    skip_check: Vec<String>,
    /// End after this phase
    #[arg(long, value_name = "PHASE")]
    until: Option<String>,
    /// Start afresh after a run that was aborted, finished or lost
    #[arg(long)]
    new: bool,
}

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    pub(crate) selection: Selection,
    /// The same as `pawl plan`
    #[arg(long)]
    pub(crate) dry_run: bool,
    /// Once anything has been changed, keep trying instead of exiting on a failure
    #[arg(long)]
    hold: bool,
}

pub(super) fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("expected NAME=VALUE")
}

impl Selection {
    pub(super) fn load(&self, preview: bool) -> anyhow::Result<(Pipeline, Inputs, Options)> {
        let pipeline = Pipeline::load(&self.pipeline)?;
        let inputs = Inputs::resolve(&pipeline, &self.set, |name| std::env::var(name).ok(), preview)?;
        let options =
            Options { until: self.until.clone(), hold: false, new: self.new, skip_checks: self.skip_check.clone() };
        options.validate(&pipeline)?;
        Ok((pipeline, inputs, options))
    }
}

pub(super) async fn run(arguments: &Arguments, context: &Context) -> anyhow::Result<()> {
    let interrupt = interruption()?;
    let (pipeline, inputs, options) = arguments.selection.load(false)?;
    let display = Live::new(context.json);
    let link = context.link(move |event| display.show(event)).await?;
    Ok(pawl_engine::run(&link, &pipeline, &inputs, &Options { hold: arguments.hold, ..options }, interrupt).await?)
}
