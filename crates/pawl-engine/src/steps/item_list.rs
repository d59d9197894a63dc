//! The list of a loop's items as it is journalled, and what makes two items the same.
//!
//! An item is known by what it is, never by its place or by content that the work may change: an object by its UID or
//! else its kind, namespace and name, a scalar by itself, and anything by the step's `key`. The list keeps every item
//! that it has ever had with the label that it got then, so a label means one item for the whole run. A secret list is in
//! the vault, and its labels are serial numbers, which tell nothing about the items.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use indexmap::IndexSet;
use pawl_phases::jq::{Data, Marks};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::cluster::reference;
use crate::sources::{LoopItem, line};

/// In bytes. An item whose label would be longer goes by a serial number.
const LONGEST_LABEL: usize = 100;

pub(super) struct Item {
    pub(super) label: String,
    /// What journal format 1 called it, if that is no other item's label. Operators' scripts may still say that.
    pub(super) former_label: Option<String>,
    pub(super) value: LoopItem,
}

/// An item as `forEach` gives it.
pub(super) struct Found {
    value: Value,
    /// `None` if it has nothing but its content.
    identity: Option<String>,
    label: Option<String>,
    marks: Marks,
}

impl Found {
    pub(super) fn new(value: Value) -> Self {
        Self { identity: identity(&value), label: label(&value), value, marks: Marks::default() }
    }

    pub(super) fn with_key(value: Value, key: Value) -> Self {
        Self { identity: Some(json!({"key": key}).to_string()), label: label(&key), value, marks: Marks::default() }
    }

    /// Says where its secrets are. `shown` is what it is known by, as people may read that.
    pub(super) fn with_marks(self, marks: Marks, shown: &Value) -> Self {
        let label = self.label.filter(|own| label(shown).as_ref() == Some(own));
        Self { label, marks, ..self }
    }
}

fn identity(item: &Value) -> Option<String> {
    let of_named = |named: &Value| match (&named["uid"], &named["name"]) {
        (Value::String(uid), _) if !uid.is_empty() => Some(json!({"uid": uid})),
        (_, name @ (Value::String(_) | Value::Number(_))) => Some(json!([item["kind"], named["namespace"], name])),
        _ => None,
    };
    let identity = match item {
        Value::Object(_) => of_named(&item["metadata"]).or_else(|| of_named(item)),
        Value::Array(_) => None,
        scalar => Some(scalar.clone()),
    };
    identity.map(|identity| identity.to_string())
}

/// Whether each item has an identity that it shares with no item of another content.
pub(super) fn can_tell_apart(found: &[Found]) -> bool {
    let mut contents = HashMap::new();
    found.iter().all(|item| {
        item.identity.as_ref().is_some_and(|identity| *contents.entry(identity).or_insert(&item.value) == &item.value)
    })
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct List {
    pub(super) secret: bool,
    /// With their labels.
    items: Vec<(String, Value)>,
    /// The positions of the items that the loop goes through, unless that is all of them in order.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    current: Option<Vec<usize>>,
    /// By position, for the items that have any. Without them, all of a secret list is secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    marks: Option<BTreeMap<usize, Marks>>,
}

impl List {
    pub(super) fn of_format_1(values: Vec<Value>, secret: bool) -> Self {
        Self {
            secret,
            items: former_labels(values.iter(), secret).into_iter().zip(values).collect(),
            ..Self::default()
        }
    }

    pub(super) fn has_marks(&self) -> bool {
        self.marks.is_some()
    }

    pub(super) fn len(&self) -> usize {
        self.items.len()
    }

    pub(super) fn label(&self, position: usize) -> &str {
        &self.items[position].0
    }

    pub(super) fn values(&self) -> impl Iterator<Item = &Value> {
        self.items.iter().map(|(_, value)| value)
    }

    pub(super) fn current(&self) -> Vec<usize> {
        let all = 0..self.len();
        self.current.as_ref().map_or_else(
            || all.clone().collect(),
            |current| current.iter().copied().filter(|position| all.contains(position)).collect(),
        )
    }

    /// Sets the items that the loop goes through. Of two equal positions the first counts.
    pub(super) fn go_through(&mut self, positions: impl IntoIterator<Item = usize>) {
        let positions = IndexSet::<usize>::from_iter(positions);
        let is_all = positions.iter().copied().eq(0..self.len());
        self.current = (!is_all).then(|| positions.into_iter().collect());
    }

    /// Adds the items that it does not have, and gives the position of each that was found. One that is found twice runs
    /// twice. `known` is the list's own items. These get their new content, except those whose label `is_in_hand`.
    pub(super) fn merge(
        &mut self,
        known: &[Found],
        found: Vec<Found>,
        is_secret: impl Fn(&str) -> bool,
        is_in_hand: impl Fn(&str) -> bool,
    ) -> Vec<usize> {
        let mut matches = vec![None; found.len()];
        // Equal content comes first, since it tells namesakes apart.
        match_by(|item| Some(item.value.to_string()), known, &found, &mut matches);
        match_by(|item| item.identity.clone(), known, &found, &mut matches);

        let mut uses: HashMap<String, usize> = self.items.iter().map(|(label, _)| (label.clone(), 1)).collect();
        let mut marks = self.marks.take().unwrap_or_default();
        let place = |(item, matched): (Found, Option<usize>)| {
            if let Some(position) = matched {
                let (label, value) = &mut self.items[position];
                if *value == item.value || !is_in_hand(label) {
                    *value = item.value;
                    marks.insert(position, item.marks);
                }
                return position;
            }
            let own = item.label.filter(|label| is_usable(label) && !self.secret && !is_secret(label));
            let base = own.unwrap_or_else(|| self.items.len().to_string());
            let mut label = base.clone();
            while uses.contains_key(&label) {
                label = format!("{base}#{}", uses.entry(base.clone()).and_modify(|count| *count += 1).or_default());
            }
            uses.insert(label.clone(), 1);
            marks.insert(self.items.len(), item.marks);
            self.items.push((label, item.value));
            self.items.len() - 1
        };
        let positions = found.into_iter().zip(matches).map(place).collect();
        marks.retain(|_, marks| !marks.is_empty());
        self.marks = (self.secret || !marks.is_empty()).then_some(marks);
        positions
    }

    /// Whether these labels, which an earlier list gave, say which of this list's items were in that one.
    pub(super) fn can_be_known_by(&self, recorded: &[String]) -> bool {
        let is_name = |(own, value): &(String, Value)| identity(value).is_some() && label(value).as_ref() == Some(own);
        let is_serial =
            |label: &String| label.parse::<usize>().is_ok() && self.items.iter().all(|(own, _)| own != label);
        self.items.iter().all(is_name) && !recorded.iter().any(is_serial)
    }

    /// `mark` makes an item ready for expressions, and marks the secrets that it knows by itself.
    pub(super) fn into_items(self, mark: impl Fn(&Value) -> Data) -> Vec<Item> {
        let former = former_labels(self.values(), self.secret);
        let taken: HashSet<&String> = self.items.iter().map(|(label, _)| label).collect();
        let item = |position: usize| {
            let (label, value) = &self.items[position];
            let value = match &self.marks {
                Some(marks) => mark(value).with_marks(marks.get(&position).unwrap_or(&Marks::default())),
                None if self.secret => mark(value).into_secret(),
                None => mark(value),
            };
            Item {
                label: label.clone(),
                former_label: Some(&former[position]).filter(|former| !taken.contains(former)).cloned(),
                value: LoopItem { value, sensitive: self.secret },
            }
        };
        self.current().into_iter().map(item).collect()
    }
}

/// Pairs the found items that have no match yet with known ones that have none either, and the same `mark`.
fn match_by(mark: impl Fn(&Found) -> Option<String>, known: &[Found], found: &[Found], matches: &mut [Option<usize>]) {
    let taken: HashSet<usize> = matches.iter().flatten().copied().collect();
    let mut free = HashMap::<String, VecDeque<usize>>::new();
    for (position, item) in known.iter().enumerate().filter(|(position, _)| !taken.contains(position)) {
        mark(item).into_iter().for_each(|mark| free.entry(mark).or_default().push_back(position));
    }
    for (item, matched) in found.iter().zip(matches).filter(|(_, matched)| matched.is_none() && !known.is_empty()) {
        *matched = mark(item).and_then(|mark| free.get_mut(&mark)?.pop_front());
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

    fn found(values: &Value) -> Vec<Found> {
        values.as_array().unwrap().iter().cloned().map(Found::new).collect()
    }

    /// Lists the loop again, and gives the labels of what it finds.
    fn relist(list: &mut List, values: Value) -> Vec<String> {
        let known: Vec<_> = list.values().cloned().map(Found::new).collect();
        let positions = list.merge(&known, found(&values), |label| label.contains("hunter"), |_| false);
        positions.into_iter().map(|position| list.label(position).into()).collect()
    }

    fn labels(rounds: &[Value]) -> Vec<String> {
        let mut list = List::default();
        rounds.iter().for_each(|values| drop(relist(&mut list, values.clone())));
        list.items.into_iter().map(|(label, _)| label).collect()
    }

    #[test]
    fn an_object_stays_the_same_item_when_it_is_edited_and_not_when_it_is_replaced() {
        let pod = |uid: &str, count: u32| json!({"metadata": {"name": "web", "uid": uid}, "count": count});
        let mut list = List::default();
        assert_eq!(relist(&mut list, json!([pod("1", 0), {"name": "db", "count": 0}])), ["web", "db"]);
        assert_eq!(relist(&mut list, json!([{"name": "db", "count": 1}, pod("1", 1)])), ["db", "web"]);
        assert!(list.values().all(|value| value["count"] == 1));
        assert_eq!(relist(&mut list, json!([pod("2", 1)])), ["web#2"]);
    }

    #[test]
    fn a_secret_item_keeps_its_number_wherever_it_moves() {
        let mut list = List { secret: true, ..List::default() };
        assert_eq!(relist(&mut list, json!(["pears", "plums"])), ["0", "1"]);
        assert_eq!(relist(&mut list, json!(["apples", "plums"])), ["2", "1"]);
        assert_eq!(relist(&mut list, json!(["pears"])), ["0"]);
    }

    #[test]
    fn items_without_a_name_of_their_own_cannot_be_told_apart() {
        let distinct = json!(["a", "a", {"name": "a", "namespace": "x"}, {"name": "a", "namespace": "y"}]);
        assert!(can_tell_apart(&found(&distinct)));
        for items in [json!([{"count": 0}]), json!([["a", 0]]), json!([{"name": "a", "n": 0}, {"name": "a", "n": 1}])] {
            assert!(!can_tell_apart(&found(&items)), "{items}");
        }
    }

    #[test]
    fn labels_alone_tell_which_items_ran_only_if_they_are_names() {
        let can_tell = |values: Value, recorded: &str| {
            let mut list = List::default();
            relist(&mut list, values);
            list.can_be_known_by(&[recorded.into()])
        };
        assert!(can_tell(json!(["a", "b"]), "a") && can_tell(json!([80, 443]), "80"));
        assert!(!can_tell(json!(["a", "b"]), "0") && !can_tell(json!(["hunter2"]), "0"));
        assert!(!can_tell(json!([{"count": 1}]), "count=0"));
    }

    #[test]
    fn an_item_is_labelled_as_a_person_would_call_it() {
        let pod = json!({"metadata": {"namespace": "shop", "name": "web"}});
        let items = json!(["a", 8080, {"name": "db", "port": 1}, pod, {"port": 1, "zone": "x"}, ["b", 2]]);
        assert_eq!(labels(&[items]), ["a", "8080", "db", "shop/web", "port=1,zone=x", "b,2"]);
    }

    #[test]
    fn an_item_that_is_secret_or_cannot_be_typed_goes_by_a_serial_number() {
        assert_eq!(labels(&[json!(["hunter2", "a\u{1b}[2J", "x".repeat(101), "a]/b", ""])]), ["0", "1", "2", "3", "4"]);
    }

    #[test]
    fn equal_items_all_run_and_a_recheck_adds_only_what_is_new() {
        assert_eq!(labels(&[json!(["a", "a"]), json!(["b", "a", "a", "a"])]), ["a", "a#2", "b", "a#3"]);
    }

    #[test]
    fn a_former_label_is_kept_unless_it_now_means_another_item() {
        let mut list = List::default();
        relist(&mut list, json!([1, 7]));
        let former: Vec<_> = list.into_items(|value| value.into()).into_iter().map(|item| item.former_label).collect();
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
