//! The `resource` source: objects of the cluster, whole or as `keep` leaves them, or only what has changed about them.

use std::rc::Rc;

use indexmap::IndexSet;
use pawl_phases::jq::Data;
use pawl_phases::model::{Expr, Source};
use serde_json::Value;

use super::{Declared, Scope};
use crate::cluster::Selection;
use crate::stop::Result;
use crate::view::{Objects, Shape};

/// The entries that a source's `changesSince` gave, each as JSON text, and whether they are secret.
pub(super) struct Baseline {
    entries: IndexSet<String>,
    is_secret: bool,
}

fn shape<'a>(scope: &Scope<'a, '_>, source: &'a Source) -> Shape<'a> {
    match (&source.keep, &source.name) {
        (Some(keep), _) => Shape::Keep(keep, &scope.sources.kept),
        (None, Some(_)) => Shape::Whole,
        (None, None) => Shape::Compact,
    }
}

/// Makes the view hold the source's objects, and gives them as it does. `None` if their kind is not served.
async fn list<'a, 's>(
    scope: &'s mut Scope<'a, '_>,
    source: &'a Source,
    selection: &Selection,
) -> Result<Option<&'s Objects>> {
    let (masker, shape) = (scope.connection().masker(), shape(scope, source));
    if source.optional && scope.view.list(selection, shape, &scope.retry).await?.is_none() {
        warn_if_misspelt(scope, &selection.resource).await;
    }
    let objects = scope.view.list(selection, shape, &scope.retry).await?;
    scope.tainted |= selection.resource == "secrets" && !(source.keep_is_public && source.keep.is_some());
    // With `keep`, the view has shown each object to the masker as it arrived.
    if source.keep.is_none() {
        objects.into_iter().flat_map(Objects::values).for_each(|object| masker.learn_object(object));
    }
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
) -> Result<Option<Vec<(String, Value)>>> {
    let shape = shape(scope, source);
    let entry = |(reference, held): (&String, _)| (reference.clone(), shape.value(held));
    Ok(list(scope, source, selection).await?.map(|objects| objects.iter().map(entry).collect()))
}

/// The value of the source's variable.
pub(super) async fn read<'a>(scope: &mut Scope<'a, '_>, declared: &Declared<'a>) -> Result<Data> {
    let source = declared.source;
    let Some(selection) = scope.selection(declared).await? else { return Ok(Data::default()) };
    if let Some(since) = &source.changes_since {
        let baseline = baseline(scope, since).await?;
        return Ok(changes(&baseline.entries, list(scope, source, &selection).await?));
    }
    let objects = list(scope, source, &selection).await?;
    if source.name.is_some() {
        return Ok(objects.and_then(|objects| objects.values().next()).map(Data::from).unwrap_or_default());
    }
    let shape = shape(scope, source);
    scope.view.as_data(&selection, shape)
}

/// It is computed once for a step, since a wait reads its sources again after each change.
async fn baseline<'a>(scope: &mut Scope<'a, '_>, since: &'a Expr) -> Result<Rc<Baseline>> {
    let key = std::ptr::from_ref(since);
    if !scope.baselines.contains_key(&key) {
        let bound = scope.bind(since).await?;
        scope.baselines.insert(key, Rc::new(Baseline { entries: bound.item_texts()?, is_secret: bound.secret }));
    }
    scope.tainted |= scope.baselines[&key].is_secret;
    Ok(scope.baselines[&key].clone())
}

/// `was` lists the entries that no object has now, and `is` the objects that are no entry.
fn changes(baseline: &IndexSet<String>, objects: Option<&Objects>) -> Data {
    let (mut still_there, mut is) = (vec![false; baseline.len()], Vec::new());
    for text in objects.into_iter().flat_map(Objects::values).filter_map(Value::as_str) {
        match baseline.get_index_of(text) {
            Some(index) => still_there[index] = true,
            None => is.push(text),
        }
    }
    let was: Vec<&str> = baseline.iter().zip(still_there).filter(|(_, there)| !there).map(|it| &**it.0).collect();
    Data::from_json_text(&format!(r#"{{"was": [{}], "is": [{}]}}"#, was.join(","), is.join(",")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_has_changed_left_or_come_is_listed() {
        let baseline = [json!({"a": 1}), json!({"b": 1}), json!({"c": 1})].map(|entry| entry.to_string()).into();
        let now = [("a", json!({"a": 1})), ("b", json!({"b": 2})), ("d", json!({"d": 1}))];
        let now = now.map(|(name, kept)| (name.to_owned(), kept.to_string().into())).into();
        let found = changes(&baseline, Some(&now)).json().unwrap();
        assert_eq!(found, json!({"was": [{"b": 1}, {"c": 1}], "is": [{"b": 2}, {"d": 1}]}));
        assert_eq!(changes(&baseline, None).json().unwrap()["was"], json!([{"a": 1}, {"b": 1}, {"c": 1}]));
    }
}
