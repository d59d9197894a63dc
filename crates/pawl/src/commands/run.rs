//! `pawl run`.

use std::rc::Rc;

use pawl_engine::{Event, Inputs, Options};
use pawl_phases::Pipeline;

use crate::context::Context;
use crate::display::{Live, Outline};
use crate::inputs::InputOptions;
use crate::next::Start;
use crate::notify::{self, Notifier};
use crate::recorded::{Flag, Recorded};
use crate::{ending, signals};

/// What `run`, `plan` and `check` have in common.
#[derive(clap::Args)]
pub(crate) struct Selection {
    /// `harvester`, `rancher`, or a folder with a pipeline.yaml
    pub(super) pipeline: String,
    #[command(flatten)]
    pub(super) inputs: InputOptions,
    /// Override a pre-check
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    skip_check: Vec<String>,
    /// End after this phase
    #[arg(long, value_name = "PHASE")]
    until: Option<String>,
    /// Start afresh after a run that was aborted, finished or lost
    #[arg(long)]
    pub(super) new: bool,
}

/// `pawl job` takes these too, and passes them on.
#[derive(clap::Args)]
#[group(id = "run")]
pub(crate) struct Arguments {
    #[command(flatten)]
    pub(super) selection: Recorded<Selection>,
    /// The same as `pawl plan`
    #[arg(long)]
    pub(crate) dry_run: bool,
    /// Once anything has been changed, keep trying instead of exiting on a failure
    #[arg(long)]
    hold: bool,
    /// Post JSON to this address when the run starts, is overdue, holds, needs approval or ends
    #[arg(long, env = notify::VARIABLE, hide_env_values = true, value_name = "URL")]
    pub(super) notify: Option<String>,
}

/// A pipeline with its inputs and options, all known to be sound.
pub(super) struct Loaded {
    pub(super) pipeline: Pipeline,
    pub(super) inputs: Inputs,
    pub(super) options: Options,
}

impl Selection {
    pub(super) fn options(&self) -> Options {
        Options { until: self.until.clone(), new: self.new, skip_checks: self.skip_check.clone(), ..Options::default() }
    }

    /// `verb` and `flags` are the command as it was typed. Only a real run needs every required input.
    pub(super) fn load(&self, verb: &'static str, flags: &[Flag], context: &Context) -> anyhow::Result<Loaded> {
        let is_preview = verb != "run";
        let pipeline = Pipeline::load(&self.pipeline)?;
        let given = self.inputs.read()?;
        let inputs = Inputs::resolve(&pipeline, &given.0, |name| std::env::var(name).ok(), is_preview)?;
        let options = self.options();
        options.validate(&pipeline)?;

        let authority = context.options.flags.iter().filter(|flag| flag.name == "repository-ca");
        let flags = flags.iter().chain(authority).cloned().collect();
        let start = Start { name: &self.pipeline, pipeline: &pipeline, options: &self.inputs, given: &given, flags };
        context.next.set_pipeline(verb, start);
        Ok(Loaded { pipeline, inputs, options })
    }
}

pub(super) async fn run(arguments: &Recorded<Arguments>, context: &Context) -> anyhow::Result<()> {
    let address = arguments.notify.as_deref().filter(|address| !address.is_empty());
    let notifier = address.map(|address| Notifier::start(address, &arguments.selection.pipeline)).transpose()?;
    let notifier = notifier.map(Rc::new);
    let outcome = run_pipeline(arguments, context, notifier.clone()).await;
    if let Some(notifier) = notifier {
        let failure = outcome.as_ref().err().map(ending::stop_of);
        notifier.finish(failure.as_ref(), context.next.context().as_deref()).await;
    }
    outcome
}

async fn run_pipeline(
    arguments: &Recorded<Arguments>,
    context: &Context,
    notifier: Option<Rc<Notifier>>,
) -> anyhow::Result<()> {
    let Loaded { pipeline, inputs, options } = arguments.selection.load("run", &arguments.flags, context)?;
    let display = Live::new(context, Outline::of(&pipeline));
    let next = context.next.clone();
    let listener = move |event: Event| {
        if let Event::Started { journal, .. } = &event {
            next.set_journal(journal);
        }
        display.show(&event);
        if let Some(notifier) = &notifier {
            notifier.observe(&event, next.context().as_deref());
        }
    };
    let link = context.link(listener).await?;
    let options = Options { hold: arguments.hold, ..options };
    Ok(pawl_engine::run(&link, &pipeline, &inputs, &options, signals::interruption()).await?)
}
