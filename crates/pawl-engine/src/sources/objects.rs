//! The `resource` source: objects of the cluster, whole or as `keep` leaves them, or only what has changed about them.

use std::rc::Rc;

use indexmap::IndexMap;
use pawl_phases::jq::{Data, Marks, Sharing};
use pawl_phases::model::{Expr, Source};
use serde_json::Value;

use super::{Declared, Scope};
use crate::cluster::Selection;
use crate::secret::Masker;
use crate::stop::Result;
use crate::view::{Objects, Shape, kept_text};

/// What a source's `changesSince` gave.
pub(super) struct Baseline {
    /// By their JSON text.
    entries: IndexMap<String, Marks>,
    is_sensitive: bool,
}

fn shape<'a>(scope: &Scope<'a, '_>, source: &'a Source) -> Shape<'a> {
    match (&source.keep, &source.name) {
        (Some(keep), _) => Shape::Keep(keep, &scope.sources.kept),
        (None, Some(_)) => Shape::Whole,
        (None, None) => Shape::Compact,
    }
}

fn is_public(source: &Source) -> bool {
    source.keep_is_public && source.keep.is_some()
}

/// One object as the view holds it, for an expression.
fn data_of(held: &Value, source: &Source, shape: Shape, masker: &Masker) -> Data {
    match shape {
        Shape::Whole => masker.object(held),
        _ if is_public(source) => Data::from_json_text(kept_text(held)),
        _ => shape.data(held, &mut Sharing::default(), masker),
    }
}

/// Makes the view hold the source's objects, and gives them as it does. `None` if their kind is not served.
async fn list<'a, 's>(
    scope: &'s mut Scope<'a, '_>,
    source: &'a Source,
    selection: &Selection,
) -> Result<Option<&'s Objects>> {
    let shape = shape(scope, source);
    if source.optional && scope.view.list(selection, shape, &scope.retry).await?.is_none() {
        warn_if_misspelt(scope, &selection.resource).await;
    }
    let objects = scope.view.list(selection, shape, &scope.retry).await?;
    scope.tainted |= selection.resource == "secrets" && !is_public(source);
    if objects.is_none() && !source.optional {
        scope.unserved = Some(selection.resource.clone());
    }
    Ok(objects)
}

/// It is no error, since the author has said that the kind may be missing.
async fn warn_if_misspelt(scope: &Scope<'_, '_>, resource: &str) {
    let message = format!("the cluster does not serve `{resource}`");
    if !scope.ledger().read().has_warning(&format!("{}: {message}", scope.retry.step))
        && let Some(near) = scope.connection().cluster.near_resource(resource).await
    {
        scope.warn(format!("{message}; did you mean `{near}`?"));
    }
}

/// The objects by `NAMESPACE/NAME`. `None` if their kind is not served.
pub(crate) async fn by_reference<'a>(
    scope: &mut Scope<'a, '_>,
    source: &'a Source,
    selection: &Selection,
) -> Result<Option<Vec<(String, Data)>>> {
    let shape = shape(scope, source);
    if matches!(shape, Shape::Compact) {
        let Some(objects) = list(scope, source, selection).await? else { return Ok(None) };
        let references: Vec<String> = objects.keys().cloned().collect();
        let all = scope.view.as_data(selection, shape)?;
        return Ok(Some(references.into_iter().zip(all.items().into_iter().flatten()).collect()));
    }
    let masker = scope.connection().masker();
    let entry = |(reference, held): (&String, _)| (reference.clone(), data_of(held, source, shape, masker));
    Ok(list(scope, source, selection).await?.map(|objects| objects.iter().map(entry).collect()))
}

/// The value of the source's variable.
pub(super) async fn read<'a>(scope: &mut Scope<'a, '_>, declared: &Declared<'a>) -> Result<Data> {
    let source = declared.source;
    let Some(selection) = scope.selection(declared).await? else { return Ok(Data::default()) };
    let shape = shape(scope, source);
    let masker = scope.connection().masker();
    let data = |held: &Value| data_of(held, source, shape, masker);
    if let Some(since) = &source.changes_since {
        let baseline = baseline(scope, since).await?;
        return Ok(changes(&baseline.entries, list(scope, source, &selection).await?, data));
    }
    let objects = list(scope, source, &selection).await?;
    if source.name.is_some() {
        return Ok(objects.and_then(|objects| objects.values().next()).map(data).unwrap_or_default());
    }
    let all = scope.view.as_data(&selection, shape)?;
    Ok(if is_public(source) { all.without_marks() } else { all })
}

/// It is computed once for a step, since a wait reads its sources again after each change.
async fn baseline<'a>(scope: &mut Scope<'a, '_>, since: &'a Expr) -> Result<Rc<Baseline>> {
    let key = std::ptr::from_ref(since);
    if !scope.baselines.contains_key(&key) {
        let bound = scope.bind(since).await?;
        let entry = |item: &Data| Ok((item.json_text().map_err(|error| bound.stop(error))?, item.marks()));
        let entries = bound.items()?.iter().map(entry).collect::<Result<_>>()?;
        scope.baselines.insert(key, Rc::new(Baseline { entries, is_sensitive: bound.sensitive }));
    }
    scope.tainted |= scope.baselines[&key].is_sensitive;
    Ok(scope.baselines[&key].clone())
}

/// `was` lists the entries that no object has now, and `is` the objects that are no entry.
fn changes(baseline: &IndexMap<String, Marks>, objects: Option<&Objects>, data: impl Fn(&Value) -> Data) -> Data {
    let mut still_there = vec![false; baseline.len()];
    let mut is = Vec::new();
    for held in objects.into_iter().flat_map(Objects::values) {
        match baseline.get_index_of(kept_text(held)) {
            Some(index) => still_there[index] = true,
            None => is.push(data(held)),
        }
    }
    let gone = baseline.iter().zip(still_there).filter(|(_, there)| !there);
    let was = gone.map(|((text, marks), _)| Data::from_json_text(text).with_marks(marks));
    Data::from_iter([("was", was.collect::<Data>()), ("is", is.into_iter().collect())])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_has_changed_left_or_come_is_listed() {
        let baseline =
            [json!({"a": 1}), json!({"b": 1}), json!({"c": 1})].map(|entry| (entry.to_string(), Marks::default()));
        let baseline = baseline.into();
        let data = |held: &Value| Data::from_json_text(kept_text(held));
        let now = [("a", json!({"a": 1})), ("b", json!({"b": 2})), ("d", json!({"d": 1}))];
        let now = now.map(|(name, kept)| (name.to_owned(), kept.to_string().into())).into();
        let found = changes(&baseline, Some(&now), data).json().unwrap();
        assert_eq!(found, json!({"was": [{"b": 1}, {"c": 1}], "is": [{"b": 2}, {"d": 1}]}));
        assert_eq!(changes(&baseline, None, data).json().unwrap()["was"], json!([{"a": 1}, {"b": 1}, {"c": 1}]));
    }
}
