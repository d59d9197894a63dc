//! `pawl status`.

mod explanation;
mod wait;

use pawl_engine::{Operator, RunStatus};
use serde_json::{Value, json};

use self::explanation::{Explainer, Explanation};
use super::which::Which;
use crate::context::Context;
use crate::display::status;
use crate::next::Advice;
use crate::output::{self, Line};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Print again on every change, until no run is unfinished
    #[arg(long, short)]
    watch: bool,
    /// Follow one run until it ends, and exit as it did
    #[arg(long)]
    wait: bool,
    /// List the steps of finished phases too
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    which: Which,
}

impl Arguments {
    pub(crate) fn follows(&self) -> bool {
        self.watch || self.wait
    }
}

pub(super) async fn run(arguments: &Arguments, context: &Context) -> anyhow::Result<()> {
    let explainer = Explainer::default();
    let link = context.link(explainer.listener()).await?;
    let mut operator = arguments.which.operator(&link, context);
    let mut board = Board { arguments, context, explanations: Vec::new(), shown: None };
    if arguments.wait {
        wait::until_an_end(&mut operator, &mut board, context).await
    } else if arguments.watch {
        watch(&mut operator, &mut board).await
    } else {
        let runs = operator.status().await?;
        board.explanations = explainer.explain(&link, &runs).await;
        board.show(&runs);
        Ok(())
    }
}

async fn watch(operator: &mut Operator<'_>, board: &mut Board<'_>) -> anyhow::Result<()> {
    loop {
        let runs = operator.status().await?;
        board.show(&runs);
        if !runs.is_empty() && runs.iter().all(|run| run.state.has_ended()) {
            return Ok(());
        }
        operator.changed().await;
    }
}

/// Prints runs whenever there is news of them.
struct Board<'a> {
    arguments: &'a Arguments,
    context: &'a Context,
    /// None while runs are followed: only their journals are watched, so these would go stale.
    explanations: Vec<Explanation>,
    shown: Option<Vec<Value>>,
}

impl Board<'_> {
    fn show(&mut self, runs: &[RunStatus]) {
        // A renewal alone is no news.
        let news: Vec<_> = runs.iter().map(|run| json!(RunStatus { renewed: run.started, ..run.clone() })).collect();
        if self.shown.as_ref() == Some(&news) {
            return;
        }
        self.shown = Some(news);
        // Nothing piles up behind a reader that has paused.
        output::await_reader();
        if self.context.wants_json() {
            return output::print_json_line(&json!({"runs": runs, "explanations": self.explanations}));
        }
        if self.arguments.watch {
            output::clear_screen();
        }
        if runs.is_empty() {
            return output::print(match &self.arguments.which.run {
                Some(name) => format!("There is no run named {name}. Without --run, all are listed."),
                None => "There is no run.".into(),
            });
        }
        let explanations = self.explanations.iter().map(Explanation::lines);
        let texts: Vec<_> = runs.iter().map(|run| self.lines(run)).chain(explanations).collect();
        output::print_all(texts.join(&Line::default()));
    }

    fn lines(&self, run: &RunStatus) -> Vec<Line> {
        let mut lines = status::lines(run, self.arguments.all);
        // The error with which `--wait` ends has its own advice.
        if let Some(advice) = Advice::for_status(run, &self.context.next).filter(|_| !self.arguments.wait) {
            lines.push(Line::default());
            lines.extend(advice.lines());
        }
        lines
    }
}
