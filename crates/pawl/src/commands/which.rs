//! Which run a command is meant for.

use pawl_engine::{Link, Operator, Reason, RunStatus, Stop};

use crate::context::Context;

/// A kubeconfig's default namespace plays no part.
#[derive(clap::Args)]
pub(crate) struct Which {
    /// A journal's name, a pipeline or a subject. Needed only if there are several runs
    #[arg(long, value_name = "NAME")]
    pub(super) run: Option<String>,
    /// Look only in this namespace. Needed only without the right to list ConfigMaps everywhere
    #[arg(long, short, value_name = "NAME")]
    namespace: Option<String>,
}

impl Which {
    pub(super) fn operator<'a>(&self, link: &'a Link, context: &Context) -> Operator<'a> {
        context.next.set_run(self.namespace.as_deref(), self.run.as_deref());
        Operator::new(link, self.namespace.clone(), self.run.clone())
    }
}

/// The only run that is held, or else the only open one, or else the newest. `runs` are oldest first.
pub(super) fn current(mut runs: Vec<RunStatus>) -> Result<Option<RunStatus>, Stop> {
    let is_held = |run: &RunStatus| !run.state.has_ended() && run.holder.is_some();
    if runs.iter().any(is_held) {
        runs.retain(is_held);
    } else if runs.iter().all(|run| run.state.has_ended()) {
        return Ok(runs.pop());
    }
    runs.retain(|run| !run.state.has_ended());
    if runs.len() > 1 {
        let details = runs.iter().map(|run| format!("--run {} ({} for {})", run.journal, run.pipeline, run.subject));
        let cause = "there are several unfinished runs; name one:".into();
        return Err(Stop { reason: Reason::BadInput, step: None, cause, details: details.collect() });
    }
    Ok(runs.pop())
}
