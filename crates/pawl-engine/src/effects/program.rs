//! A run of a program.
//!
//! Nothing shows how far a program got, unless its step names evidence. So one that was interrupted or has failed runs
//! again only if its step says that this is safe, or an operator does.

use pawl_phases::model::{Exec, duration_text};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::protocol::{Answer, Decision, Description, Effect, Failure, Fate, Intent, Planned};
use crate::cluster::Address;
use crate::event::{Event, Tried, Verb};
use crate::journal::Permit;
use crate::programs::{Command, Ending, Lines, Stream};
use crate::sources::Scope;
use crate::stop::{Reason, Result};

/// The program and its arguments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CommandLine(Vec<String>);

impl Intent for CommandLine {
    fn is_confidential(&self) -> bool {
        false
    }
}

pub(crate) struct ProgramRun<'s, 'a, 'v> {
    scope: &'s mut Scope<'a, 'v>,
    exec: &'a Exec,
    target: Address,
    command: Command,
    /// The run goes on after a failure, so a program that has failed is over.
    failure_is_final: bool,
}

impl<'s, 'a, 'v> ProgramRun<'s, 'a, 'v> {
    pub(crate) fn new(scope: &'s mut Scope<'a, 'v>, exec: &'a Exec, command: Command, failure_is_final: bool) -> Self {
        Self { scope, exec, target: Address::new(Address::PROGRAM, None, &command.program), command, failure_is_final }
    }

    /// Runs it, and shows its output line by line.
    async fn run(&self) -> std::io::Result<Ending> {
        let (connection, retry) = (self.scope.connection(), &self.scope.retry);
        let mut show = |line| connection.reporter.emit(Event::Output { step: retry.step.clone(), line });
        let (mut output, mut errors) = (Lines::default(), Lines::default());
        let take = |stream, bytes: &[u8]| {
            if stream == Stream::Output { &mut output } else { &mut errors }.push(bytes, &mut show)
        };
        let ending = connection.programs.run(self.command.clone(), retry.limit, take).await;
        [output, errors].iter_mut().for_each(|lines| lines.flush(&mut show));
        ending
    }
}

fn decide(
    intent: &CommandLine,
    target: &Address,
    is_evident: bool,
    in_doubt: bool,
    rerun_is_safe: bool,
) -> Decision<CommandLine> {
    match (is_evident, in_doubt) {
        (true, _) => Decision::Done(intent.clone()),
        (false, false) => Decision::Send,
        (false, true) if rerun_is_safe => Decision::Replan,
        (false, true) => Decision::Doubt(
            Reason::InDoubt.because(format!("{target} was interrupted or failed, and is not safe to run again")),
        ),
    }
}

impl Effect for ProgramRun<'_, '_, '_> {
    type Intent = CommandLine;
    /// Whether the step's evidence shows the work as done.
    type Observed = bool;
    const LEAVES_EVIDENCE: bool = false;

    fn target(&self) -> &Address {
        &self.target
    }

    async fn observe(&mut self, _: Option<&CommandLine>) -> Result<bool> {
        let Some(evidence) = &self.exec.done_when else { return Ok(false) };
        self.scope.reread();
        self.scope.truth(evidence, &Value::Null).await
    }

    async fn intend(&mut self, is_evident: &bool) -> Result<Option<CommandLine>> {
        let words = [&self.command.program].into_iter().chain(&self.command.arguments);
        Ok((!is_evident).then(|| CommandLine(words.cloned().collect())))
    }

    fn decide(&self, intent: &CommandLine, is_evident: &bool, in_doubt: bool) -> Decision<CommandLine> {
        decide(intent, &self.target, *is_evident, in_doubt, self.exec.rerun_is_safe)
    }

    async fn send(&mut self, _: Permit, intent: &CommandLine, _: &bool) -> Result<Answer<CommandLine>> {
        let target = &self.target;
        let (fate, cause) = match self.run().await {
            Ok(Ending::Exited(status)) if status.success() => return Ok(Ok(Some(intent.clone()))),
            Ok(Ending::Exited(status)) => (Fate::Partial, format!("{target} failed with {status}")),
            Ok(Ending::TimedOut) => {
                (Fate::Partial, format!("{target} did not end within {}", duration_text(self.scope.retry.limit)))
            }
            Err(error) => (Fate::Void, format!("cannot run {target}: {error}")),
        };
        let stop = Reason::Failed.because(cause);
        Ok(Err(match fate {
            Fate::Partial if self.failure_is_final => Failure::stop(Fate::Spent, stop),
            Fate::Partial if !self.exec.rerun_is_safe => {
                Failure::stop(fate, stop.until_retried(&self.scope.retry.step))
            }
            _ => Failure::stop(fate, stop),
        }))
    }

    async fn preview(&mut self, intent: CommandLine, is_evident: &bool) -> Result<Vec<Planned>> {
        let Description { verb, diff, .. } = self.describe(&intent, is_evident);
        Ok(vec![Planned {
            restarts: false,
            verb,
            object: self.target.to_string(),
            diff,
            tried: Tried::NotTried("a program has no dry run".into()),
        }])
    }

    fn describe(&self, intent: &CommandLine, _: &bool) -> Description {
        Description { verb: Verb::Run, fields: Vec::new(), diff: format!("+{}\n", json!(intent)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_in_doubt_is_judged_by_its_evidence_then_by_whether_it_is_safe_to_rerun() {
        let (intent, target) = (CommandLine(vec!["migrate".into()]), Address::new(Address::PROGRAM, None, "migrate"));
        let in_doubt = |is_evident, is_safe| decide(&intent, &target, is_evident, true, is_safe);
        assert_eq!(
            [in_doubt(true, false), in_doubt(true, true)],
            [Decision::Done(intent.clone()), Decision::Done(intent.clone())]
        );
        assert_eq!(in_doubt(false, true), Decision::Replan);
        assert!(matches!(in_doubt(false, false), Decision::Doubt(stop) if stop.reason == Reason::InDoubt));
        assert_eq!(decide(&intent, &target, false, false, false), Decision::Send);
    }
}
