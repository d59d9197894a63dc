//! A run, as `pawl status` shows it.

use pawl_engine::{RunStatus, StepState, StepStatus};

use super::{seconds, section, stop, word};
use crate::output::Line;

/// With `all`, every step is listed. Otherwise a phase that is over shows only the steps that were skipped.
pub(crate) fn lines(run: &RunStatus, all: bool) -> Vec<Line> {
    if let Some(why) = &run.unreadable {
        return Line::quoting(why);
    }
    let time = |at: jiff::Timestamp| at.strftime("%F %T UTC").to_string();
    let holder = match (&run.holder, &run.lost_holder) {
        (Some(name), _) => format!("{name}, last seen {}", time(run.renewed)),
        _ if run.state.has_ended() => "none".into(),
        (None, Some(name)) => {
            format!("none: no process is at work; {name} has been silent since {}", time(run.renewed))
        }
        (None, None) => "none: no process is at work".into(),
    };
    let heading = [
        format!("{} for {}: {}", run.pipeline, run.subject, word(&run.state)),
        format!("  journal  {}", run.journal),
        format!("  started  {}", time(run.started)),
        format!("  holder   {holder}"),
        String::new(),
    ];
    let mut lines = Vec::from(heading.map(Line::from));
    for steps in run.steps.chunk_by(|a, b| a.phase == b.phase) {
        lines.extend(phase(steps, all, run.holder.is_some()));
    }
    let waiting = run.diagnosis.iter().flat_map(|now| [vec![format!("{}: {now}", now.step)], now.details()].concat());
    let sections = [
        section("Waiting for", waiting),
        section("Stopped by", run.failure.iter().flat_map(stop::lines)),
        section("Held until the run goes on or is aborted", &run.held),
        section("Orders not yet taken in", &run.orders),
        section("Skipped by order", &run.skips),
        section("Accepted", &run.accepted),
        section("What the abort did and left", &run.remarks),
        section("Warnings", &run.warnings),
        section("Repairs", &run.repairs),
    ];
    for section in sections.into_iter().filter(|section| !section.is_empty()) {
        lines.push(Line::default());
        lines.extend(section);
    }
    lines
}

fn phase(steps: &[StepStatus], all: bool, has_holder: bool) -> Vec<Line> {
    let state = phase_state(steps);
    let shown = |state| if state == StepState::Running && !has_holder { "stopped".into() } else { word(&state) };
    let mut lines = vec![row(2, &steps[0].phase, &shown(state), total_seconds(steps))];
    let is_listed = |step: &&StepStatus| all || state == StepState::Running || step.state == StepState::Skipped;
    for step in steps.iter().filter(is_listed) {
        lines.push(row(4, &step.step, &shown(step.state), step.seconds));
        if let Some(note) = step.note.as_ref().filter(|_| step.state == StepState::Skipped) {
            lines.extend(stop::readable(&Line::new(note.trim_end()).indented(6)));
        }
    }
    lines
}

fn phase_state(steps: &[StepStatus]) -> StepState {
    let all_are = |state| steps.iter().all(|step| step.state == state);
    let is_open = |step: &StepStatus| matches!(step.state, StepState::Pending | StepState::Running);
    if all_are(StepState::Pending) {
        StepState::Pending
    } else if all_are(StepState::Skipped) {
        StepState::Skipped
    } else if steps.iter().any(is_open) {
        StepState::Running
    } else {
        StepState::Done
    }
}

/// The time of a group, a loop or a wait includes that of the steps inside it, which follow it. While it is running,
/// only they have a time.
fn total_seconds(mut steps: &[StepStatus]) -> f64 {
    let mut total = 0.0;
    while let [outer, rest @ ..] = steps {
        let is_inside =
            |step: &&StepStatus| step.step.strip_prefix(&outer.step).is_some_and(|tail| tail.starts_with(['/', '[']));
        let (inside, after) = rest.split_at(rest.iter().take_while(is_inside).count());
        total += outer.seconds.max(total_seconds(inside));
        steps = after;
    }
    total
}

fn row(indent: usize, name: &str, state: &str, time: f64) -> Line {
    let time = if time > 0.0 { seconds(time) } else { String::new() };
    let name = Line::new(name).indented(indent);
    format!("{name:<56} {state:<8} {time:>8}").trim_end().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn steps(state: StepState, times: &[(&str, f64)]) -> Vec<StepStatus> {
        let step = |&(step, seconds): &(&str, _)| StepStatus {
            phase: "nodes".into(),
            step: step.into(),
            state,
            seconds,
            note: None,
        };
        times.iter().map(step).collect()
    }

    #[test]
    fn time_inside_a_group_counts_once() {
        let ended = [("each[a]", 4.0), ("each[a]/drain", 1.0), ("each[a]/wait", 2.0), ("each[a]/wait/repair", 1.0)];
        let running = [("each[ab]", 0.0), ("each[ab]/drain", 8.0), ("each-again", 16.0)];
        assert_eq!(total_seconds(&steps(StepState::Done, &[&ended[..], &running].concat())), 28.0);
    }

    #[test]
    fn a_step_is_running_only_while_the_run_has_a_holder() {
        let begun = steps(StepState::Running, &[("drain", 0.0)]);
        for (has_holder, state) in [(true, "running"), (false, "stopped")] {
            let rows: Vec<_> = phase(&begun, false, has_holder).iter().map(Line::to_string).collect();
            assert!(rows.len() == 2 && rows.iter().all(|row| row.ends_with(state)), "{rows:?}");
        }
    }
}
