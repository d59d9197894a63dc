//! What a start makes of the journal that it finds. A run and a plan decide this alike.

use super::ending::aborted;
use super::identity::{ensure_fits, is_done};
use super::{Runner, inputs};
use crate::event::Summary;
use crate::journal::{Identity, Journal, JournalMap, ReplacedRun, State};
use crate::sources::{Scope, Sources};
use crate::stop::{Reason, Result};
use crate::view::{Objects, Shape, View};

pub(super) enum Start {
    AlreadyDone(Summary),
    /// With the ConfigMap to store it in, and the earlier run whose place it takes.
    From {
        journal: Box<Journal>,
        map: JournalMap,
        replaces: Option<ReplacedRun>,
    },
}

/// A journal that does not fit is refused, and left as it is.
pub(super) async fn from_stored(
    runner: &Runner<'_>,
    sources: &Sources<'_>,
    identity: &Identity,
    map: JournalMap,
    new: bool,
) -> Result<Start> {
    let old = map.journal()?;
    let (journal, map, replaces) = match old.state {
        State::Finished if !new && is_done(sources, &map, &old).await? => {
            inputs::warn_if_done_with_others(runner, &old);
            return Ok(Start::AlreadyDone(Summary { already_done: true, ..old.summary() }));
        }
        State::Aborted if !new => return Err(aborted().with(old.remarks.to_vec())),
        // The orders of an earlier run do not bind this one.
        State::Finished | State::Aborted => {
            (old.successor(identity.clone()), map.clone().without_orders(), Some(ReplacedRun { id: old.id, map }))
        }
        State::Unfinished if !old.committed => (old.started_over(), map, None),
        _ if new => {
            return Err(Reason::BadInput.because("--new would forget an unfinished run: resume it, or abort it first"));
        }
        _ => (ensure_fits(sources, &map, &old).map(|()| old)?, map, None),
    };
    Ok(Start::From { journal: Box::new(journal), map, replaces })
}

/// Says so if another run of the pipeline has made changes and has not ended, and what that one still holds.
pub(super) async fn warn_of_other_runs(sources: &Sources<'_>) {
    let (definition, mut view) = (&sources.pipeline.definition, View::new(sources.connection));
    let selection = JournalMap::of_pipeline(&definition.journal.namespace, &definition.name);
    let maps: Vec<_> = view
        .glance(&selection, Shape::Whole)
        .await
        .into_iter()
        .flat_map(Objects::values)
        .cloned()
        .map(JournalMap)
        .collect();
    let scope = Scope::of_pipeline(sources, &mut view, "journal");
    for (name, other) in maps.iter().filter_map(|map| Some((map.address().name, map.journal().ok()?))) {
        if other.committed && !other.state.has_ended() && other.identity != sources.ledger.read().identity {
            let held = Some(other.held().join("; ")).filter(|held| !held.is_empty());
            let held = held.map(|held| format!(", and still holds {held}")).unwrap_or_default();
            let Identity { pipeline, subject, .. } = &other.identity;
            scope.warn(format!(
                "another run of {pipeline}, for {subject}, is unfinished{held}; to end it, abort the run {name}"
            ));
        }
    }
}
