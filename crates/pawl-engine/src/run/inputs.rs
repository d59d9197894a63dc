//! A run keeps to the inputs that it began with, so that its second half does what its first half prepared.
//!
//! The journal holds every input but those that the pipeline marks `mayChange`. A resume with another value is refused
//! unless the operator names the input under `--change-input`. An input that the journal lacks, because an earlier
//! release wrote it or the pipeline has gained one, is taken as it comes.

use indexmap::IndexMap;
use serde_json::Value;

use super::Runner;
use crate::event::Event;
use crate::journal::{Journal, Ledger, State, Stored, Transition};
use crate::secret::may_hold_credentials;
use crate::sources::line;
use crate::stop::{Reason, Result, Stop};

/// What warnings about inputs stand under.
const STEP: &str = "inputs";

struct Difference<'r> {
    name: &'r String,
    /// Without the values, if they are secret.
    text: String,
}

/// Refuses other inputs than the run began with, and notes the present ones.
pub(super) fn settle(runner: &Runner, ledger: &Ledger) -> Result<()> {
    let differences = differences(runner, &ledger.read(), |stored| Some(ledger.value(stored)));
    if ledger.read().committed {
        ensure_meant(runner, ledger, differences)?;
    } else if !differences.is_empty() {
        ledger.apply(Transition::ApprovalsVoided)?;
    }
    note(runner, ledger)
}

/// A plan may well be made without an input that the run has, so only those that were given must be the same.
pub(super) fn settle_for_a_plan(runner: &Runner, ledger: &Ledger) -> Result<()> {
    let mut differences = differences(runner, &ledger.read(), |stored| Some(ledger.value(stored)));
    for lacking in differences.extract_if(.., |difference| !runner.inputs.given.contains(difference.name)) {
        warn(runner, format!("a run would have to be given what this plan was not: {}", lacking.text));
    }
    ensure_meant(runner, ledger, differences)?;
    note(runner, ledger)
}

/// A run that has finished no longer has its secret inputs, so those are not compared.
pub(super) fn warn_if_done_with_others(runner: &Runner, journal: &Journal) {
    let plain = |stored: &Stored| if let Stored::Plain(value) = stored { Some(value.clone()) } else { None };
    for difference in differences(runner, journal, plain) {
        warn(runner, format!("the run is done, and starts again only with --new: {}", difference.text));
    }
}

/// An abort goes ahead whatever the inputs are.
fn ensure_meant(runner: &Runner, ledger: &Ledger, differences: Vec<Difference>) -> Result<()> {
    if ledger.read().state != State::Unfinished {
        return Ok(());
    }
    let (meant, unmeant): (Vec<_>, Vec<_>) =
        differences.into_iter().partition(|difference| runner.options.changed_inputs.contains(difference.name));
    if !unmeant.is_empty() {
        return Err(refusal(unmeant));
    }
    for difference in meant {
        let message = format!("{}; the steps that have run keep what they made of it", difference.text);
        ledger.warn(&STEP, &message);
        warn(runner, message);
    }
    Ok(())
}

fn refusal(differences: Vec<Difference>) -> Stop {
    let names = differences.iter().map(|difference| difference.name.as_str()).collect::<Vec<_>>().join(",");
    let mut details: Vec<_> = differences.into_iter().map(|difference| difference.text).collect();
    details.push(format!("give the first values again or, to go on with the new ones, add --change-input {names}"));
    Reason::BadInput.because("the run began with other inputs, and has made changes with them").with(details)
}

fn differences<'r>(
    runner: &Runner<'r>,
    journal: &Journal,
    read: impl Fn(&Stored) -> Option<Value>,
) -> Vec<Difference<'r>> {
    let difference = |name: &'r String| {
        let stored = journal.inputs.get(name)?;
        let now = &runner.inputs.values[name];
        let before = read(stored).filter(|before| before != now)?;
        let show = |value: &Value| if value.is_null() { "not given".into() } else { value.to_string() };
        let text = match stored.key().is_some() || is_secret(runner, name) {
            true => format!("input {name} has another value than it had"),
            false => format!("input {name} was {}, and is now {}", show(&before), show(now)),
        };
        Some(Difference { name, text })
    };
    fixed(runner).filter_map(difference).collect()
}

fn note(runner: &Runner, ledger: &Ledger) -> Result<()> {
    let mut inputs = IndexMap::new();
    for name in fixed(runner) {
        let value = &runner.inputs.values[name];
        let same = ledger.read().inputs.get(name).filter(|stored| ledger.value(stored) == *value).cloned();
        let is_secret = is_secret(runner, name) && !value.is_null();
        let stored = match same.filter(|stored| stored.is_secret() || !is_secret) {
            Some(stored) if !value.is_null() => stored,
            _ => ledger.store(&format!("input {name}"), value.clone(), is_secret)?,
        };
        inputs.insert(name.clone(), stored);
    }
    ledger.apply(Transition::InputsNoted(inputs))
}

/// The names of the inputs that must stay the same.
fn fixed<'r>(runner: &Runner<'r>) -> impl Iterator<Item = &'r String> + use<'r> {
    runner.pipeline.definition.inputs.iter().filter(|(_, input)| !input.may_change).map(|(name, _)| name)
}

fn is_secret(runner: &Runner, name: &str) -> bool {
    runner.pipeline.definition.inputs[name].sensitive || may_hold_credentials(&line(&runner.inputs.values[name]))
}

fn warn(runner: &Runner, message: String) {
    runner.connection.reporter.emit(Event::Warning { step: STEP.into(), message });
}
