//! The commands that pawl suggests. Each acts on the same cluster and the same run as the one that suggests it.

mod advice;
mod shell;

use std::cell::RefCell;
use std::path::PathBuf;

use indexmap::IndexMap;
use pawl_engine::{Diagnosis, Event, RunStatus};
use pawl_phases::Pipeline;

pub(crate) use self::advice::{Advice, Whose};
pub(crate) use self::shell::ShellCommand;
use crate::inputs::{self, Given, InputOptions};
use crate::recorded::Flag;

/// Learns what a command acts on as that becomes known, and makes commands that act on the same.
#[derive(Default)]
pub(crate) struct NextCommands(RefCell<Known>);

#[derive(Default)]
struct Known {
    kubeconfigs: Vec<PathBuf>,
    context: Option<String>,
    /// `--run` and `--namespace`.
    run: Vec<Flag>,
    pipeline: Option<PipelineCommand>,
    /// What each step was last held up by, if an order other than a skip can answer that.
    obstacles: IndexMap<String, Obstacle>,
}

#[derive(Clone)]
enum Obstacle {
    /// Each of them can be accepted.
    Objects(Vec<String>),
    Approval,
}

/// A `run`, `plan` or `check`.
struct PipelineCommand {
    verb: &'static str,
    pipeline: String,
    flags: Vec<Flag>,
    /// The inputs that must not show, each with the shell variable that stands for it.
    withheld: Vec<(String, String)>,
}

impl NextCommands {
    /// The context is named even if it was only the current one, since that may have changed by the next command.
    pub(crate) fn set_cluster(&self, kubeconfigs: Vec<PathBuf>, context: String) {
        let known = &mut *self.0.borrow_mut();
        (known.kubeconfigs, known.context) = (kubeconfigs, Some(context));
    }

    pub(crate) fn context(&self) -> Option<String> {
        self.0.borrow().context.clone()
    }

    pub(crate) fn set_run(&self, namespace: Option<&str>, run: Option<&str>) {
        let flags = [run.map(|run| Flag::new("run", run)), namespace.map(|name| Flag::new("namespace", name))];
        self.0.borrow_mut().run = flags.into_iter().flatten().collect();
    }

    /// `journal` is `NAMESPACE/NAME`.
    pub(crate) fn name_journal(&self, journal: &str) {
        let (namespace, name) = journal.split_once('/').unzip();
        self.set_run(namespace, name);
    }

    /// For a run that has begun with this journal.
    pub(crate) fn set_journal(&self, journal: &str) {
        self.name_journal(journal);
        // The fresh start has been made, and `--new` would now refuse to resume it.
        if let Some(command) = &mut self.0.borrow_mut().pipeline {
            command.flags.retain(|flag| flag.name != "new");
        }
    }

    /// Makes commands for a run that another process works on, as it stands now.
    pub(crate) fn follow(&self, run: &RunStatus) {
        self.set_journal(&run.journal);
        let failed = run.failure.iter().filter_map(|stop| stop.step.clone()).filter(|_| !run.at_fault.is_empty());
        self.0.borrow_mut().obstacles = failed.map(|step| (step, Obstacle::Objects(run.at_fault.clone()))).collect();
    }

    /// Commands for one of several runs on the same cluster.
    fn for_run(&self, run: &RunStatus) -> Self {
        let Known { kubeconfigs, context, .. } = &*self.0.borrow();
        let next =
            Self(Known { kubeconfigs: kubeconfigs.clone(), context: context.clone(), ..Known::default() }.into());
        next.follow(run);
        next
    }

    pub(crate) fn observe(&self, event: &Event) {
        let obstacles = &mut self.0.borrow_mut().obstacles;
        match event {
            Event::AtFault { step, objects } => {
                drop(obstacles.insert(step.clone(), Obstacle::Objects(objects.clone())))
            }
            Event::Waiting(wait) if wait.clause == Diagnosis::APPROVAL => {
                obstacles.insert(wait.step.clone(), Obstacle::Approval);
            }
            Event::Step { step, .. } | Event::StepDone { step, .. } => drop(obstacles.swap_remove(step)),
            _ => {}
        }
    }

    fn obstacle(&self, step: &str) -> Option<Obstacle> {
        self.0.borrow().obstacles.get(step).cloned()
    }

    /// Notes how a pipeline was started. An input that came from a variable is spelt out, for another shell's sake.
    pub(crate) fn set_pipeline(&self, verb: &'static str, start: Start) {
        let Start { name, pipeline, options, given, flags } = start;
        let files = options.files.iter().map(|file| Flag::new("values", file.to_string_lossy()));
        let mut command = PipelineCommand { verb, pipeline: name.into(), flags: files.collect(), withheld: Vec::new() };
        for (name, input) in &pipeline.definition.inputs {
            let was_typed = options.set.iter().any(|(key, _)| key == name);
            let value = match given.get(name) {
                Some(value) => was_typed.then(|| value.to_owned()),
                None => inputs::from_environment(input).filter(|value| !value.is_empty()),
            };
            match value {
                Some(value) if input.sensitive || pawl_engine::may_hold_credentials(&value) => {
                    command.withheld.push((name.clone(), input.env.clone().unwrap_or_else(|| name.to_uppercase())));
                }
                Some(value) => command.flags.push(Flag::new("set", format!("{name}={value}"))),
                None => {}
            }
        }
        command.flags.extend(flags.into_iter().filter(|flag| !inputs::FLAGS.contains(&flag.name.as_str())));
        self.0.borrow_mut().pipeline = Some(command);
    }

    /// `pawl WORDS…` for this run, such as `order(&["skip", step])`. More flags can be added to it.
    pub(crate) fn order(&self, words: &[&str]) -> ShellCommand {
        let known = self.0.borrow();
        known.on_cluster(words).flags(&known.run)
    }

    /// The `run`, `plan` or `check` that is under way, if this is one and its inputs were sound.
    pub(crate) fn again(&self) -> Option<ShellCommand> {
        let known = self.0.borrow();
        let PipelineCommand { verb, pipeline, flags, withheld } = known.pipeline.as_ref()?;
        let command = known.on_cluster(&[verb, pipeline]).flags(flags);
        Some(withheld.iter().fold(command, |command, (name, variable)| command.set_from_variable(name, variable)))
    }
}

/// How a pipeline was started.
pub(crate) struct Start<'a> {
    /// The pipeline's name or folder, as it was typed.
    pub(crate) name: &'a str,
    pub(crate) pipeline: &'a Pipeline,
    pub(crate) options: &'a InputOptions,
    pub(crate) given: &'a Given,
    pub(crate) flags: Vec<Flag>,
}

impl Known {
    fn on_cluster(&self, words: &[&str]) -> ShellCommand {
        let command = ShellCommand::pawl(words);
        let command = match &self.kubeconfigs[..] {
            [] => command,
            [file] => command.flag("kubeconfig", &file.to_string_lossy()),
            // The flag takes only one file.
            files => {
                let files: Vec<_> = files.iter().map(|file| file.to_string_lossy()).collect();
                command.with_variable("KUBECONFIG", &files.join(":"))
            }
        };
        self.context.iter().fold(command, |command, context| command.flag("context", context))
    }
}
