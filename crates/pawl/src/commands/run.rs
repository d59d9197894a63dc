//! `pawl run`.

use std::rc::Rc;
use std::time::Duration;

use pawl_engine::{Event, Inputs, Link, Options, Reason, Runner, Stop};
use pawl_phases::Pipeline;

use super::acceptance::Acceptance;
use super::order::reason;
use crate::context::Context;
use crate::display::{Live, Outline};
use crate::inputs::InputOptions;
use crate::next::Start;
use crate::notify::{self, Notifier};
use crate::recorded::{Flag, Recorded};
use crate::{ending, signals};

/// Under `--hold-from-start`, for a run that cannot get as far as its first change.
const BETWEEN_STARTS: Duration = Duration::from_secs(10);

/// What `run`, `plan` and `check` have in common.
#[derive(clap::Args)]
pub(crate) struct Selection {
    /// A folder with a pipeline.yaml, or a shipped pipeline, such as `harvester`, `rancher` or `pre-drain`
    pub(super) pipeline: String,
    #[command(flatten)]
    pub(super) inputs: InputOptions,
    /// Override a pre-check
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    skip_check: Vec<String>,
    /// Have a check or a wait pass over one object, and go on judging the rest
    #[arg(long, value_name = "STEP=OBJECT", value_parser = Acceptance::parse, requires = "reason")]
    accept: Vec<Acceptance>,
    /// Why the objects of --accept are accepted; it is journalled
    #[arg(long, value_name = "TEXT", value_parser = reason, requires = "accept")]
    reason: Option<String>,
    /// Resume although this input differs from the one that the run began with
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    change_input: Vec<String>,
    /// Wait for `pawl approve` before this phase
    #[arg(long, value_name = "PHASE", value_delimiter = ',')]
    pause_before: Vec<String>,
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
    /// Like --hold, but also before anything has been changed, and on a refusal or a fault in what the run reads
    #[arg(long)]
    hold_from_start: bool,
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
    fn options(&self) -> Options {
        Options {
            until: self.until.clone(),
            new: self.new,
            skip_checks: self.skip_check.clone(),
            changed_inputs: self.change_input.clone(),
            ..Options::default()
        }
    }

    /// Refuses an option that names what the pipeline does not have. This takes no cluster.
    pub(super) fn validate(&self, pipeline: &Pipeline) -> Result<(), Stop> {
        let pauses = self.pause_before.iter().map(String::as_str);
        self.options().validate(pipeline)?;
        Runner::ensure_known(pipeline, pauses, self.accept.iter().map(|acceptance| acceptance.step.as_str()))
    }

    pub(super) fn runner<'a>(&'a self, link: &'a Link, loaded: &'a Loaded) -> Runner<'a> {
        let runner = Runner::new(link, &loaded.pipeline, &loaded.inputs, &loaded.options);
        let runner = self.pause_before.iter().fold(runner, |runner, phase| runner.pause_before(phase));
        let reason = self.reason.as_deref().unwrap_or_default();
        self.accept.iter().fold(runner, |runner, Acceptance { step, object }| runner.accept(step, object, reason))
    }

    /// `verb` and `flags` are the command as it was typed. Only a real run needs every required input.
    pub(super) fn load(&self, verb: &'static str, flags: &[Flag], context: &Context) -> anyhow::Result<Loaded> {
        let is_preview = verb != "run";
        let pipeline = Pipeline::load(&self.pipeline)?;
        for warning in &pipeline.warnings {
            tracing::warn!("{}:{}: {}", warning.file, warning.line.unwrap_or(1), warning.message);
        }
        let given = self.inputs.read()?;
        let inputs = Inputs::resolve(&pipeline, &given.0, |name| std::env::var(name).ok(), is_preview)?;
        self.validate(&pipeline)?;

        let authority =
            context.options.flags.iter().filter(|flag| ["repository-ca", "from"].contains(&flag.name.as_str()));
        let flags = flags.iter().chain(authority).cloned().collect();
        let start = Start { name: &self.pipeline, pipeline: &pipeline, options: &self.inputs, given: &given, flags };
        context.next.set_pipeline(verb, start);
        Ok(Loaded { pipeline, inputs, options: self.options() })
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
    let mut loaded = arguments.selection.load("run", &arguments.flags, context)?;
    loaded.options.hold = arguments.hold || arguments.hold_from_start;
    let display = Live::new(context, Outline::of(&loaded.pipeline));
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
    let listener = Rc::new(listener);
    let for_the_engine = listener.clone();
    let link = context.link(move |event| for_the_engine(event)).await?;
    loop {
        let outcome = arguments.selection.runner(&link, &loaded).run(signals::interruption()).await;
        link.journal().iter().for_each(|journal| context.next.name_journal(journal));
        let stop = match outcome {
            Err(stop) if arguments.hold_from_start && may_be_mended(&stop) => stop,
            outcome => return Ok(outcome?),
        };
        listener(Event::Holding(stop));
        loaded.options.new = false;
        tokio::select! {
            () = tokio::time::sleep(BETWEEN_STARTS) => {}
            reason = signals::interruption() => return Err(signals::stop(reason).into()),
        }
    }
}

fn may_be_mended(stop: &Stop) -> bool {
    matches!(stop.reason, Reason::Failed | Reason::BadInput | Reason::Refused | Reason::InDoubt | Reason::Unfit)
}
