//! What an operator can do about a stop.

use pawl_engine::{Reason, Stop};

use super::{NextCommands, ShellCommand};
use crate::output::Line;

/// How the path of a step that undoes a change begins.
const UNDO: &str = "abort/";

/// The ways on. Each is some words and, on a line of its own, the command that they describe.
pub(crate) struct Advice(Vec<(&'static str, Option<ShellCommand>)>);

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
        let order = |words: &[&str]| Some(next.order(words));
        let skip = |step: &str| Some(next.order(&["skip", step]).blank("reason"));
        let again = next.again();
        let afresh = again.clone().map(|command| command.switch("new"));
        let repeat = match (whose, again.clone()) {
            (Whose::FollowedRun, _) => ("to resume here, start the run again as it was started", None),
            (_, None) => ("run the same command again", None),
            (Whose::OwnRun, command) => ("to resume here:", command),
            (Whose::OtherCommand, command) => ("to try again:", command),
        };
        Self(match (stop.reason, stop.step.as_deref()) {
            // A misspelt input may hold a secret, so the command is not repeated.
            (Reason::BadInput, _) => vec![("correct that, and run the same command again", None)],
            (Reason::Failed | Reason::InDoubt, Some(step)) if step.starts_with(UNDO) => vec![
                ("the run is still aborting. To try the rest of the abort again:", order(&["abort"])),
                ("or, to leave this change in place, and then abort again:", skip(step)),
            ],
            (Reason::Refused, Some(check)) if again.is_some() => vec![
                ("mend what blocks, and then:", again.clone()),
                ("or, to override the check:", again.map(|command| command.flag("skip-check", check))),
            ],
            (Reason::InDoubt, Some(step)) => vec![
                ("look at the object. To keep it as it is:", skip(step)),
                ("or, to make the change afresh:", order(&["retry", step])),
            ],
            (Reason::Unfit, Some(step)) => {
                vec![("put the step back as it was or, to accept the change:", order(&["retry", step]))]
            }
            (Reason::Unfit, None) => vec![
                ("to see what is left:", order(&["status"])),
                ("to start from the top, delete the journal's ConfigMap, and run with --new", afresh),
            ],
            (Reason::Halted, _) => vec![(
                "this run is over, and the next attempt needs a new one. To restore what it still holds:",
                order(&["abort"]),
            )],
            (Reason::Aborted, _) => vec![("to start afresh, run the pipeline with --new", afresh)],
            (Reason::Failed, Some(step)) if whose != Whose::OtherCommand => {
                vec![repeat, ("or, to leave the step out:", skip(step)), ("or, to give up:", order(&["abort"]))]
            }
            _ => vec![repeat],
        })
    }

    /// For a run that holds, and so needs no resuming.
    pub(crate) fn while_holding(stop: &Stop, next: &NextCommands) -> Self {
        let mut ways = Vec::new();
        if let Some(step) = &stop.step {
            ways.push(("to try again at once:", Some(next.order(&["retry", step]))));
            ways.push(("to leave the step out:", Some(next.order(&["skip", step]).blank("reason"))));
        }
        ways.push(("to give up:", Some(next.order(&["abort"]))));
        Self(ways)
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
        for (words, command) in &self.0 {
            texts.push((*words).to_owned());
            texts.extend(command.iter().map(|command| format!("  {command}")));
        }
        texts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
