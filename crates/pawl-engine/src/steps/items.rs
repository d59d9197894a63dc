//! The items of a `forEach`, and their labels. Both are journalled once, so neither can change on a resume.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::context::StepContext;
use crate::cluster::reference;
use crate::journal::Transition;
use crate::sources::line;
use crate::stop::Result;

/// In bytes. An item whose label would be longer goes by its position.
const LONGEST_LABEL: usize = 100;

pub(super) struct Item {
    pub(super) label: String,
    /// What journal format 1 called it, if that is no other item's label. Operators' scripts may still say that.
    pub(super) former_label: Option<String>,
    pub(super) value: Value,
    pub(super) secret: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct List {
    secret: bool,
    items: Vec<(String, Value)>,
}

/// The step's items. With `add_new`, those that have appeared since they were listed join them.
pub(super) async fn of(context: &mut StepContext<'_, '_>, add_new: bool) -> Result<Vec<Item>> {
    let (ledger, path) = (context.scope.ledger(), context.path.clone());
    let stored = ledger.read().loops.get(&path).cloned();
    let mut list = match &stored {
        Some(stored) if stored.labelled => ledger.typed(&path, &stored.items)?,
        Some(stored) => {
            let (values, secret): (Vec<Value>, _) = (ledger.typed(&path, &stored.items)?, stored.items.is_secret());
            List { secret, items: former_labels(values.iter(), secret).into_iter().zip(values).collect() }
        }
        None => List::default(),
    };
    if let Some(template) = context.step.for_each.as_ref().filter(|_| stored.is_none() || add_new) {
        let Value::Array(found) = context.scope.render(template).await? else {
            return Err(context.scope.bad("`forEach` must give a list"));
        };
        if let Some(resource) = context.scope.unserved.take() {
            context.scope.pass_over_unserved(&resource).await?;
        }
        list.secret |= context.is_sensitive();
        let (masker, is_secret) = (context.scope.connection().masker(), list.secret);
        list.extend(found, |label| is_secret || masker.finds_any(label));
        let items = ledger.store("the list of items", json!(list), list.secret)?;
        ledger.apply(Transition::ItemsListed { path, items })?;
    }
    Ok(list.into_items())
}

impl List {
    /// Adds what it does not have. An item that is found twice runs twice.
    fn extend(&mut self, found: Vec<Value>, is_secret: impl Fn(&str) -> bool) {
        let mut known = HashMap::<String, usize>::new();
        self.items.iter().for_each(|(_, value)| *known.entry(value.to_string()).or_default() += 1);
        let mut uses: HashMap<String, usize> = self.items.iter().map(|(label, _)| (label.clone(), 1)).collect();
        for value in found {
            if let Some(count) = known.get_mut(&value.to_string()).filter(|count| **count > 0) {
                *count -= 1;
                continue;
            }
            let own = label(&value).filter(|label| is_usable(label) && !is_secret(label));
            let base = own.unwrap_or_else(|| self.items.len().to_string());
            let mut label = base.clone();
            while uses.contains_key(&label) {
                label = format!("{base}#{}", uses.entry(base.clone()).and_modify(|count| *count += 1).or_default());
            }
            uses.insert(label.clone(), 1);
            self.items.push((label, value));
        }
    }

    fn into_items(self) -> Vec<Item> {
        let former = former_labels(self.items.iter().map(|(_, value)| value), self.secret);
        let taken: HashSet<String> = self.items.iter().map(|(label, _)| label.clone()).collect();
        let item = |((label, value), former): ((String, Value), String)| Item {
            label,
            former_label: Some(former).filter(|former| !taken.contains(former)),
            value,
            secret: self.secret,
        };
        self.items.into_iter().zip(former).map(item).collect()
    }
}

/// What a person would call an item.
fn label(item: &Value) -> Option<String> {
    let is_scalar = |value: &Value| !matches!(value, Value::Array(_) | Value::Object(_) | Value::Null);
    match item {
        Value::Object(_) if is_scalar(&item["name"]) => Some(line(&item["name"])),
        Value::Object(_) if item["metadata"]["name"].is_string() => Some(reference(item)),
        Value::Object(fields) => {
            let pairs = fields
                .iter()
                .filter(|(_, value)| is_scalar(value))
                .map(|(key, value)| format!("{key}={}", line(value)));
            Some(pairs.collect::<Vec<_>>().join(","))
        }
        Value::Array(parts) => {
            parts.iter().all(is_scalar).then(|| parts.iter().map(line).collect::<Vec<_>>().join(","))
        }
        scalar => Some(line(scalar)),
    }
}

/// A label is printed and typed as part of a path, in which `]/` would end it.
fn is_usable(label: &str) -> bool {
    (1..=LONGEST_LABEL).contains(&label.len()) && !label.contains("]/") && !label.contains(char::is_control)
}

/// In journal format 1: a string or a `name` that is short, unique and no number, or else the position.
fn former_labels<'v>(items: impl Iterator<Item = &'v Value>, secret: bool) -> Vec<String> {
    let mut seen = HashSet::new();
    let label = |(index, item): (usize, &'v Value)| {
        let name = item.as_str().or(item["name"].as_str()).filter(|_| !secret);
        let name =
            name.filter(|name| name.len() <= LONGEST_LABEL && name.parse::<usize>().is_err() && seen.insert(*name));
        name.map_or_else(|| index.to_string(), Into::into)
    };
    items.enumerate().map(label).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn labels(rounds: &[Value]) -> Vec<String> {
        let mut list = List::default();
        rounds
            .iter()
            .for_each(|found| list.extend(found.as_array().unwrap().clone(), |label| label.contains("hunter")));
        list.items.into_iter().map(|(label, _)| label).collect()
    }

    #[test]
    fn an_item_is_labelled_as_a_person_would_call_it() {
        let pod = json!({"metadata": {"namespace": "shop", "name": "web"}});
        let items = json!(["a", 8080, {"name": "db", "port": 1}, pod, {"port": 1, "zone": "x"}, ["b", 2]]);
        assert_eq!(labels(&[items]), ["a", "8080", "db", "shop/web", "port=1,zone=x", "b,2"]);
    }

    #[test]
    fn an_item_that_is_secret_or_cannot_be_typed_goes_by_its_position() {
        assert_eq!(labels(&[json!(["hunter2", "a\u{1b}[2J", "x".repeat(101), "a]/b", ""])]), ["0", "1", "2", "3", "4"]);
    }

    #[test]
    fn equal_items_all_run_and_a_recheck_adds_only_what_is_new() {
        assert_eq!(labels(&[json!(["a", "a"]), json!(["b", "a", "a", "a"])]), ["a", "a#2", "b", "a#3"]);
    }

    #[test]
    fn a_former_label_is_kept_unless_it_now_means_another_item() {
        let mut list = List::default();
        list.extend(vec![json!(1), json!(7)], |_| false);
        let former: Vec<_> = list.into_items().into_iter().map(|item| item.former_label).collect();
        assert_eq!(former, [Some("0".into()), None]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn every_item_gets_a_label_of_its_own(items in prop::collection::vec("[a012]?(#[23])?", 0..12)) {
            prop_assert_eq!(labels(&[json!(items)]).iter().collect::<HashSet<_>>().len(), items.len());
        }
    }
}
