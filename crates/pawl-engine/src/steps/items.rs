//! The items of a `forEach`. They are journalled, so a resume goes on with the same ones.
//!
//! A loop is listed again when it is rechecked, when it is transient, and when its `forEach` has been edited. It then
//! recognises the items that it has had by what they are: see [`super::item_list`].

use std::collections::HashSet;

use pawl_phases::jq::Data;
use pawl_phases::model::{Action, Expr};
use serde_json::{Value, json};

use super::context::StepContext;
pub(super) use super::item_list::Item;
use super::item_list::{Found, List, can_tell_apart};
use crate::journal::{Items, StepState, Transition};
use crate::stop::Result;

/// The step's items. `basis` is the digest of what its `forEach` now says.
pub(super) async fn of(context: &mut StepContext<'_, '_>, is_recheck: bool, basis: &str) -> Result<Vec<Item>> {
    let ledger = context.scope.ledger();
    let stored = ledger.read().loops.get(&context.path).cloned();
    let kept = read(context, stored.as_ref())?;
    let goes_on = stored.as_ref().is_some_and(|stored| !stored.lapsed);
    let is_edited =
        goes_on && stored.as_ref().and_then(|stored| stored.basis.as_deref()).is_some_and(|old| old != basis);
    if goes_on && !is_recheck && !is_edited {
        return Ok(items_of(context, kept));
    }

    let mut list = kept.clone();
    let listing = list_again(context, &mut list).await?;
    let acts = context.step.action().acts();
    let worked_on = if acts && goes_on { worked_on(context, &kept) } else { Vec::new() };
    let is_repeatable = !acts || !(context.step.is_rechecked() || (is_edited && !worked_on.is_empty()));
    let found: HashSet<_> = listing.positions.iter().collect();
    let has_new = list.len() > kept.len();
    let has_lost = worked_on.iter().any(|position| !found.contains(position));
    // An edit can give the same things in another form, such as objects in place of their names.
    let may_be_renamed = is_edited && has_new && has_lost;
    if is_edited && !is_recheck && (may_be_renamed || (has_new && !is_repeatable && !listing.is_certain)) {
        context.scope.warn(format!("{EDITED}, so it goes on with the items that it had"));
        return Ok(items_of(context, kept));
    }
    if may_be_renamed {
        return Err(context.scope.bad(format!("{EDITED}; put `forEach` back, or skip the step")));
    }
    if acts && context.step.is_rechecked() && !listing.is_certain {
        return Err(context.scope.bad(NO_IDENTITY));
    }
    if acts && stored.is_none() {
        ensure_labels_tell(context, &list)?;
    }

    // An item that has left the list may have done so because of the work, which must be seen through.
    let staying = match acts && goes_on {
        true if is_edited => worked_on,
        true => kept.current(),
        false => Vec::new(),
    };
    list.go_through(staying.into_iter().chain(listing.positions));
    let was_secret = stored.is_some_and(|stored| stored.is_secret());
    let value = ledger.store("the list of items", json!(list), list.secret || list.has_marks() || was_secret)?;
    let items = Items { basis: Some(basis.into()), lasting: context.step.may_run_again(), ..Items::new(value, true) };
    ledger.apply(Transition::ItemsListed { path: context.path.clone(), items })?;
    Ok(items_of(context, list))
}

const EDITED: &str =
    "its `forEach` has changed since the loop began, and pawl cannot tell which of the new items it has had";
const NO_IDENTITY: &str = "a later step rechecks this loop, which then must recognise the items that it has had, and \
    some have no UID or name of their own: give the step a `key`, such as `key: .id`";

/// The items of a loop that has ended, whose checks are to be judged again. Nothing is journalled.
pub(super) async fn to_judge_again(context: &mut StepContext<'_, '_>) -> Result<Vec<Item>> {
    let stored = context.scope.ledger().read().loops.get(&context.path).cloned();
    let mut list = read(context, stored.as_ref())?;
    if !context.step.action().acts() {
        let listing = list_again(context, &mut list).await?;
        list.go_through(listing.positions);
    }
    Ok(items_of(context, list))
}

fn items_of(context: &StepContext, list: List) -> Vec<Item> {
    list.into_items(|value| context.scope.connection().masker().object(value))
}

fn read(context: &StepContext, stored: Option<&Items>) -> Result<List> {
    let ledger = context.scope.ledger();
    match stored {
        Some(stored) if stored.labelled => ledger.typed(&context.path, &stored.items),
        Some(stored) => Ok(List::of_format_1(ledger.typed(&context.path, &stored.items)?, stored.is_secret())),
        None => Ok(List::default()),
    }
}

struct Listing {
    /// Where the list has each item that `forEach` gives now.
    positions: Vec<usize>,
    /// Each of them would be recognised whatever became of its content.
    is_certain: bool,
}

/// Evaluates `forEach`, and adds to the list what is new.
async fn list_again(context: &mut StepContext<'_, '_>, list: &mut List) -> Result<Listing> {
    let template = context.step.for_each.as_ref().expect("only a loop has items");
    let mut listed = context.scope.fill(template).await?;
    let masker = context.scope.connection().masker();
    masker.learn_result(&listed, context.scope.tainted);
    if context.step.sensitive {
        listed = listed.into_secret();
    }
    let items = listed.items().ok_or_else(|| context.scope.bad("`forEach` must give a list"))?;
    if let Some(resource) = context.scope.unserved.take() {
        context.scope.pass_over_unserved(&resource).await?;
    }
    list.secret |= context.is_sensitive();
    let key = context.scope.maybe_bind(context.step.key.as_ref()).await?;
    let unfit = |error| context.scope.unfit(template, error);
    let identify = |item: &Data| {
        let value = item.json().map_err(unfit)?;
        let Some(key) = &key else {
            return Ok(Found::new(value).with_marks(item.marks(), &masker.shown(item).map_err(unfit)?));
        };
        let name = key.marked(item)?;
        match name.json().map_err(|error| key.stop(error))? {
            Value::Null => Err(key.complaint("it gave null for an item")),
            whole => Ok(Found::with_key(value, whole).with_marks(item.marks(), &masker.shown(&name).map_err(unfit)?)),
        }
    };
    // An item from before an edit of `forEach` may be of a form that the key does not fit.
    let known = list.values().map(|value| identify(&value.into()).unwrap_or_else(|_| Found::new(value.clone())));
    let known: Vec<_> = known.collect();
    let found = items.map(|item| identify(&item)).collect::<Result<Vec<_>>>()?;
    let is_certain = can_tell_apart(&found) || template.expressions().all(|expr| is_constant(context, expr));

    let journal = context.scope.ledger().read();
    let is_in_hand = |label: &str| {
        let item = context.path.item(label);
        journal.step_state(&item) == StepState::Running && journal.has_begun_writing(&item)
    };
    let positions = list.merge(&known, found, |label| masker.finds_any(label), is_in_hand);
    Ok(Listing { positions, is_certain })
}

/// Whether it gives the same for the whole run: it uses only inputs, and what was captured once and for all.
fn is_constant(context: &StepContext, expr: &Expr) -> bool {
    let steps = context.scope.sources.pipeline.phases.iter().flat_map(|phase| &phase.steps);
    let captures = steps.filter(|step| !step.may_run_again() && matches!(step.action(), Action::Capture(_)));
    let captured: HashSet<_> = captures.flat_map(|step| step.action().variables()).collect();
    expr.program()
        .variables()
        .iter()
        .all(|name| name == "inputs" || (captured.contains(name) && context.scope.frame.definition(name).is_none()))
}

/// The positions of the items for which anything has been changed, or may have been.
fn worked_on(context: &StepContext, list: &List) -> Vec<usize> {
    let journal = context.scope.ledger().read();
    let has_begun = |position: &usize| journal.has_begun_writing(&context.path.item(list.label(*position)));
    list.current().into_iter().filter(has_begun).collect()
}

/// A loop that has run, and whose list was not kept, knows its items only by the labels in their records. That is so in
/// the journal of an earlier release, and where `recheck` was added afterwards.
fn ensure_labels_tell(context: &StepContext, list: &List) -> Result<()> {
    let recorded = context.scope.ledger().read().labels_recorded_in(&context.path);
    if recorded.is_empty() || (context.step.key.is_none() && list.can_be_known_by(&recorded)) {
        return Ok(());
    }
    Err(context.scope.bad("the journal does not tell which items this loop has had; skip it to go on without it"))
}
