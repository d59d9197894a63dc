//! `pawl status`.

use pawl_engine::{RunStatus, State, StepState, StepStatus};
use serde_json::json;

use super::order::Which;
use crate::Context;
use crate::display::{lines, print, seconds};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Print again on every change, until no run is unfinished
    #[arg(long, short)]
    watch: bool,
    /// List the steps of finished phases too
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    which: Which,
}

pub(super) async fn run(Arguments { watch, all, which }: Arguments, context: &Context) -> anyhow::Result<()> {
    let link = context.link(|event| lines::log(&event)).await?;
    let mut operator = which.operator(&link);
    let mut shown = None;
    loop {
        let runs = operator.status().await?;
        // A renewal alone is no news.
        let news: Vec<_> = runs.iter().map(|run| json!(RunStatus { renewed: run.started, ..run.clone() })).collect();
        if shown.replace(news.clone()) != Some(news) {
            let texts: Vec<_> = runs.iter().map(|run| describe(run, all).join("\n")).collect();
            if watch && !context.json && console::user_attended() {
                console::Term::stdout().clear_screen()?;
            }
            match (context.json, &texts[..]) {
                (true, _) => print(json!({"runs": runs})),
                (false, []) => print("There is no run."),
                (false, _) => print(texts.join("\n\n")),
            }
        }
        if !watch || (!runs.is_empty() && runs.iter().all(|run| matches!(run.state, State::Finished | State::Aborted)))
        {
            return Ok(());
        }
        operator.changed().await;
    }
}

fn describe(run: &RunStatus, all: bool) -> Vec<String> {
    if let Some(why) = &run.unreadable {
        return vec![why.clone()];
    }
    let time = |at: jiff::Timestamp| at.strftime("%F %T UTC").to_string();
    let holder =
        run.holder.as_ref().map_or_else(|| "none".into(), |name| format!("{name}, last seen {}", time(run.renewed)));
    let mut out = vec![
        format!("{} for {}: {}", run.pipeline, run.subject, word(&run.state)),
        format!("  journal  {}", run.journal),
        format!("  started  {}", time(run.started)),
        format!("  holder   {holder}"),
        String::new(),
    ];
    for steps in run.steps.chunk_by(|a, b| a.phase == b.phase) {
        out.extend(phase(steps, all));
    }
    let waiting = run.diagnosis.iter().flat_map(|now| [vec![format!("{}: {now}", now.step)], now.details()].concat());
    let stopped = run.failure.iter().flat_map(|stop| stop.to_string().lines().map(String::from).collect::<Vec<_>>());
    let sections = [
        ("Waiting for", waiting.collect()),
        ("Stopped by", stopped.collect()),
        ("Held until the run goes on or is aborted", run.held.clone()),
        ("Orders not yet taken in", run.orders.clone()),
        ("Warnings", run.warnings.clone()),
        ("Repairs", run.repairs.clone()),
    ];
    for (title, entries) in sections.iter().filter(|(_, entries): &&(_, Vec<String>)| !entries.is_empty()) {
        out.push(format!("\n{title}:"));
        out.extend(entries.iter().map(|entry| format!("  {entry}")));
    }
    out
}

fn phase(steps: &[StepStatus], all: bool) -> Vec<String> {
    let count = |state| steps.iter().filter(|step| step.state == state).count();
    let state = match count(StepState::Pending) {
        pending if pending == steps.len() => StepState::Pending,
        0 if count(StepState::Running) == 0 => StepState::Done,
        _ => StepState::Running,
    };
    let row = |indent: &str, name: &str, state: StepState, time: f64| {
        let time = if time > 0.0 { seconds(time) } else { String::new() };
        format!("{:<56} {:<8} {time:>8}", format!("{indent}{name}"), word(&state)).trim_end().to_owned()
    };
    let heading = row("  ", &steps[0].phase, state, steps.iter().map(|step| step.seconds).sum());
    let shown = steps.iter().filter(|_| all || state == StepState::Running);
    [heading].into_iter().chain(shown.map(|step| row("    ", &step.step, step.state, step.seconds))).collect()
}

/// A state, as the JSON output spells it.
fn word(state: &impl serde::Serialize) -> String {
    json!(state).as_str().unwrap_or_default().into()
}
