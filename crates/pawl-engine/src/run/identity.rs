//! Which run this is, and whether its journal still fits it.

use pawl_phases::jq::Data;
use serde_json::{Value, json};

use super::guard;
use crate::journal::{Identity, Journal, JournalMap, Ledger, State, StepState, Vault};
use crate::sources::{Scope, Sources};
use crate::stop::{Reason, Result, Stop};
use crate::view::{Objects, Shape, View};

/// `None` if the run's subject does not exist.
pub(super) async fn identify(sources: &Sources<'_>) -> Result<Option<Identity>> {
    let (definition, mut view) = (&sources.pipeline.definition, View::new(sources.connection));
    let mut scope = Scope::of_pipeline(sources, &mut view, "journal");
    let subject = scope.text(&definition.journal.subject).await?;
    let instance = match &definition.journal.instance {
        Some(expr) => scope.value(expr).await?,
        None => "".into(),
    };
    if scope.tainted || sources.connection.masker().holds_a_copy(&json!([subject, instance])) {
        return Err(Reason::BadInput
            .because("a run's subject and instance are stored in the open, and may not come from a secret"));
    }
    let instance = (!instance.is_null()).then(|| Data::from(&instance).to_string());
    if subject.len() + instance.as_ref().map_or(0, String::len) > LONGEST_IDENTITY {
        return Err(Reason::BadInput
            .because(format!("a run's subject and instance may have {LONGEST_IDENTITY} bytes together")));
    }
    Ok(instance.map(|instance| Identity { pipeline: definition.name.to_string(), subject, instance }))
}

/// In bytes.
const LONGEST_IDENTITY: usize = 64 << 10;

/// Why there can be no run when its subject does not exist: a wrong name, unless a run on it had begun.
pub(super) async fn why_no_subject(sources: &Sources<'_>) -> Result<Stop> {
    let (definition, mut view) = (&sources.pipeline.definition, View::new(sources.connection));
    let mut scope = Scope::of_pipeline(sources, &mut view, "journal");
    let subject = scope.text(&definition.journal.subject).await?;
    let cause = guard::breach(&mut scope).await?.map_or_else(|| format!("{subject} does not exist"), |stop| stop.cause);
    let selection = JournalMap::of_pipeline(&definition.journal.namespace, &definition.name);
    let maps = scope.view.list(&selection, Shape::Whole, &scope.retry).await?.into_iter().flat_map(Objects::values);
    let mut journals = maps.filter_map(|map| JournalMap(map.clone()).journal().ok());
    let has_begun = journals.any(|journal| journal.identity.subject == subject && journal.state != State::Finished);
    Ok(if has_begun { Reason::Halted } else { Reason::BadInput }.because(cause))
}

/// Whether a run has finished, and still counts as done.
pub(super) async fn is_done(sources: &Sources<'_>, map: &JournalMap, journal: &Journal) -> Result<bool> {
    let is_finished = journal.state == State::Finished;
    let Some(expr) = sources.pipeline.definition.journal.done_while.as_ref().filter(|_| is_finished) else {
        return Ok(is_finished);
    };
    // The expression sees what the finished run captured.
    let ledger = Ledger::new(&sources.connection.reporter);
    ledger.load(journal.clone());
    let finished = sources.over(&ledger);
    let mut view = View::new(sources.connection);
    let mut scope = Scope::of_pipeline(&finished, &mut view, "doneWhile");
    Vault::open(map, &ledger, &scope.retry).await?;
    scope.truth(expr, &Value::Null).await
}

/// A resume accepts changes to pending steps, and refuses changes to the one in flight, unless an order accepts them.
pub(super) fn ensure_fits(sources: &Sources, map: &JournalMap, journal: &Journal) -> Result<()> {
    let ledger = Ledger::new(&sources.connection.reporter);
    ledger.load(journal.clone());
    ledger.obey(&map.orders()?);
    let journal = ledger.read();
    let running = journal
        .steps
        .iter()
        .filter(|(_, record)| record.state == StepState::Running && journal.state == State::Unfinished);
    for (path, record) in running {
        let mut namesakes = sources.pipeline.steps().filter(|step| *step.id == record.id);
        // A shipped step changes with pawl itself, which keeps it fit for the journals of earlier releases.
        if record.digest.as_ref().is_some_and(|digest| !namesakes.any(|step| step.shipped || step.digest() == *digest))
        {
            return Err(map.unfit("the step in flight has been changed or removed since it began").in_step(path));
        }
    }
    Ok(())
}
