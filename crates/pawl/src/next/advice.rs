//! What an operator can do about a stop.

use pawl_engine::{Diagnosis, Reason, RunStatus, State, Stop};

use super::{NextCommands, Obstacle, ShellCommand};
use crate::output::Line;

/// How the path of a step that undoes a change begins.
const UNDO: &str = "abort/";
/// As many as a failure names. The next failure offers the next ones.
const MOST_OFFERED: usize = 6;

pub(crate) struct Advice(Vec<Way>);

/// One way on: some words and, each on a line of its own, the commands that they describe.
type Way = (&'static str, Vec<ShellCommand>);

/// What it was that stopped.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Whose {
    OwnRun,
    /// A run that this command only followed, and whose command line it does not know.
    FollowedRun,
    OtherCommand,
}

impl Advice {
    /// For a command that has ended.
    pub(crate) fn after(stop: &Stop, whose: Whose, next: &NextCommands) -> Self {
        let order = |words: &[&str]| vec![next.order(words)];
        let skip = |step: &str| vec![next.order(&["skip", step]).blank("reason")];
        let again = Vec::from_iter(next.again());
        let afresh = Vec::from_iter(next.again().map(|command| command.switch("new")));
        let repeat = match whose {
            Whose::FollowedRun => ("to resume here, start the run again as it was started", Vec::new()),
            _ if again.is_empty() => ("run the same command again", Vec::new()),
            Whose::OwnRun => ("to resume here:", again),
            Whose::OtherCommand => ("to try again:", again),
        };
        Self(match (stop.reason, stop.step.as_deref()) {
            // A misspelt input may hold a secret, so the command is not repeated.
            (Reason::BadInput, _) => vec![("correct that, and run the same command again", Vec::new())],
            (Reason::Failed | Reason::InDoubt, Some(step)) if step.starts_with(UNDO) => vec![
                ("the run is still aborting. To try the rest of the abort again:", order(&["abort"])),
                ("or, to leave this change in place, and then abort again:", skip(step)),
            ],
            (Reason::Refused, Some(check)) if let Some(again) = next.again() => past_a_check(check, again, next),
            (Reason::InDoubt, Some(step)) => vec![
                ("look at what the step has changed. To keep that as it is:", skip(step)),
                ("or, to make the change afresh:", order(&["retry", step])),
            ],
            (Reason::Unfit, Some(step)) => {
                vec![("put the step back as it was or, to accept the change:", order(&["retry", step]))]
            }
            (Reason::Unfit, None) => vec![
                ("to see what is left:", order(&["status"])),
                ("a journal from a newer pawl needs that pawl, and an edit by hand can be taken back", Vec::new()),
                ("as a last resort, which makes every change again, delete its ConfigMap and run with --new", afresh),
            ],
            (Reason::Halted, _) => vec![(
                "this run is over, and the next attempt needs a new one. To restore what it still holds:",
                order(&["abort"]),
            )],
            (Reason::Unknown, _) => {
                vec![("give what is missing: an input, more files, or --namespace to look in just one", Vec::new())]
            }
            (Reason::Unjudged, _) => {
                vec![("give what those checks lack, or leave one out with --skip-check, and check again", Vec::new())]
            }
            (Reason::Aborted, _) => vec![("to start afresh, run the pipeline with --new", afresh)],
            (Reason::Failed, Some(step)) if whose != Whose::OtherCommand => {
                let give_up = ("or, to give up:", order(&["abort"]));
                match past_an_obstacle(step, next) {
                    Some(precise) => vec![precise, repeat, give_up],
                    None => vec![repeat, ("or, to leave the whole step out:", skip(step)), give_up],
                }
            }
            _ => vec![repeat],
        })
    }

    /// For a run that holds, and so needs no resuming.
    pub(crate) fn while_holding(stop: &Stop, next: &NextCommands) -> Self {
        let mut ways = Vec::new();
        if let Some(step) = &stop.step {
            let retry = ("to try again at once:", vec![next.order(&["retry", step])]);
            let skip = ("to leave the whole step out:", vec![next.order(&["skip", step]).blank("reason")]);
            ways.extend(match past_an_obstacle(step, next) {
                Some(precise) => [precise, retry],
                None => [retry, skip],
            });
        }
        ways.push(("to give up:", vec![next.order(&["abort"])]));
        Self(ways)
    }

    /// For a run that has lost its process, needs an approval, or has failed for objects that can be accepted.
    pub(crate) fn for_status(run: &RunStatus, next: &NextCommands) -> Option<Self> {
        let next = &next.for_run(run);
        if run.lost_holder.is_some() && run.state == State::Unfinished {
            let resume = ("to resume, start the run again as it was started", Vec::new());
            return Some(Self(vec![resume, ("or, to give up:", vec![next.order(&["abort"])])]));
        }
        let acceptance = || Some(Self(vec![past_an_obstacle(run.failure.as_ref()?.step.as_ref()?, next)?]));
        run.diagnosis.as_ref().and_then(|wait| Self::during(wait, next)).or_else(acceptance)
    }

    /// For a wait that only an operator can end. Any other needs no advice.
    pub(crate) fn during(wait: &Diagnosis, next: &NextCommands) -> Option<Self> {
        (wait.clause == Diagnosis::APPROVAL).then(|| Self(vec![approve(&wait.step, next)]))
    }

    /// The first begins with `next: `.
    pub(crate) fn lines(&self) -> Vec<Line> {
        let texts = self.texts().into_iter().enumerate();
        texts.map(|(index, text)| Line::new(format!("{:6}{text}", if index == 0 { "next:" } else { "" }))).collect()
    }

    pub(crate) fn as_text(&self) -> String {
        self.texts().join("\n")
    }

    fn texts(&self) -> Vec<String> {
        let mut texts = Vec::new();
        for (words, commands) in &self.0 {
            texts.push((*words).to_owned());
            texts.extend(commands.iter().map(|command| format!("  {command}")));
        }
        texts
    }
}

/// The order that answers just what a step is held up by. Where there is one, no skip is offered: that would switch off
/// everything else that the step guards.
fn past_an_obstacle(step: &str, next: &NextCommands) -> Option<Way> {
    let accept = |object: &String| next.order(&["accept", step, object]).blank("reason");
    Some(match next.obstacle(step)? {
        Obstacle::Approval => approve(step, next),
        Obstacle::Objects(objects) => (
            "to accept an object as it is, and have the rest judged:",
            objects.iter().take(MOST_OFFERED).map(accept).collect(),
        ),
    })
}

fn approve(step: &str, next: &NextCommands) -> Way {
    ("to let the run go on:", vec![next.order(&["approve", step])])
}

/// A run that is refused leaves no journal to take an order, so the way past the check is an option.
fn past_a_check(check: &str, again: ShellCommand, next: &NextCommands) -> Vec<Way> {
    let accept = |object: &String| again.clone().flag("accept", &format!("{check}={object}")).blank("reason");
    let way_past = match next.obstacle(check) {
        Some(Obstacle::Objects(objects)) => {
            ("or, to accept an object as it is:", objects.iter().take(MOST_OFFERED).map(accept).collect())
        }
        _ => ("or, to override the check:", vec![again.clone().flag("skip-check", check)]),
    };
    vec![("mend what blocks, and then:", vec![again]), way_past]
}

#[cfg(test)]
mod tests {
    use pawl_engine::Event;

    use super::*;

    #[test]
    fn objects_at_fault_are_offered_in_place_of_a_skip_until_the_step_begins_again() {
        let next = NextCommands::default();
        let stop =
            Stop { reason: Reason::Failed, step: Some("watch".into()), cause: String::new(), details: Vec::new() };
        next.observe(&Event::AtFault { step: "watch".into(), objects: vec!["shop/a".into(), "b c".into()] });
        for advice in [Advice::after(&stop, Whose::OwnRun, &next), Advice::while_holding(&stop, &next)] {
            let offers = ["  pawl accept watch shop/a --reason …", "  pawl accept watch 'b c' --reason …"];
            assert_eq!(advice.texts()[1..3], offers);
            assert!(!advice.as_text().contains("pawl skip"));
        }
        next.observe(&Event::Step { step: "watch".into(), about: None });
        assert!(Advice::while_holding(&stop, &next).as_text().contains("pawl skip watch"));
    }

    #[test]
    fn an_abort_that_failed_can_be_repeated_or_can_leave_the_change_in_place() {
        let next = NextCommands::default();
        next.set_cluster(vec!["a.yaml".into(), "b.yaml".into()], "prod".into());
        next.set_journal("shop/pawl-1");
        let step = Some("abort/pause[a]/edit".into());
        let stop = Stop { reason: Reason::Failed, step, cause: String::new(), details: Vec::new() };
        let advice = Advice::after(&stop, Whose::OtherCommand, &next).texts();
        let flags = "--context prod --run pawl-1 --namespace shop";
        assert_eq!(advice[1], format!("  KUBECONFIG=a.yaml:b.yaml pawl abort {flags}"));
        assert_eq!(advice[3], format!("  KUBECONFIG=a.yaml:b.yaml pawl skip 'abort/pause[a]/edit' {flags} --reason …"));
    }
}
