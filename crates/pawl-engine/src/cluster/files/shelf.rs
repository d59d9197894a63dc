//! The objects of one resource, held in memory and found as the API server would find them.
//!
//! Each is compact JSON, which takes a tenth of the memory of a value. A selection costs about as much as what it
//! finds, so that a loop which selects for each of its items stays linear.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Bound;
use std::rc::Rc;

use pawl_phases::jq::WITHHELD;
use serde_json::Value;

use super::selector::{Clue, Selector, Subject};
use crate::cluster::Selection;

#[derive(Default)]
pub(crate) struct Shelf {
    /// By `NAMESPACE/NAME`.
    objects: BTreeMap<Rc<str>, Rc<str>>,
    /// The objects from which a snapshot has withheld something.
    incomplete: BTreeSet<Rc<str>>,
    /// What selections have asked about so far.
    indexed: BTreeSet<Subject>,
    /// The objects that fit a clue, or did once, by the clue's hash.
    index: HashMap<u64, Vec<Rc<str>>>,
}

/// Objects that are parsed one at a time, as they are taken.
pub(crate) struct Found(Vec<Rc<str>>);

impl Shelf {
    fn text(&self, reference: &str) -> Option<&str> {
        self.objects.get(reference).map(|text| &**text)
    }

    pub(crate) fn get(&self, reference: &str) -> Option<Value> {
        self.text(reference).map(parse)
    }

    pub(crate) fn references(&self) -> impl Iterator<Item = &str> {
        self.objects.keys().map(|reference| &**reference)
    }

    /// `text` is the JSON of `object`.
    pub(crate) fn put(&mut self, reference: Rc<str>, object: &Value, text: &str) {
        for subject in &self.indexed {
            note(&mut self.index, subject, &reference, object);
        }
        if text.contains(WITHHELD) {
            self.incomplete.insert(reference.clone());
        }
        self.objects.insert(reference, text.into());
    }

    pub(crate) fn remove(&mut self, reference: &str) {
        self.objects.remove(reference);
    }

    /// In the order of their references. Fails if a selector is malformed.
    pub(crate) fn matching(&mut self, selection: &Selection) -> Result<Found, String> {
        let selector = Selector::of(selection)?;
        let prefix = selection.namespace.as_ref().map(|namespace| format!("{namespace}/")).unwrap_or_default();
        let candidates: Vec<&Rc<str>> = match &selection.name {
            Some(name) => match self.objects.get(&*format!("{prefix}{name}")) {
                Some(only) => vec![only],
                None if selection.namespace.is_some() || !self.has_namespaces() => Vec::new(),
                None => {
                    let has_the_name = |reference: &str| reference.split_once('/').is_some_and(|(_, it)| it == name);
                    self.objects.iter().filter(|(reference, _)| has_the_name(reference)).map(|(_, it)| it).collect()
                }
            },
            None => match self.fewest_candidates(&selector, &prefix) {
                Some(references) => references.iter().filter_map(|reference| self.objects.get(reference)).collect(),
                None => self.under(&prefix).collect(),
            },
        };
        let matches = |text: &&Rc<str>| selector.selects_all() || selector.matches(&parse(text));
        Ok(Found(candidates.into_iter().filter(matches).cloned().collect()))
    }

    /// Whether a selector would have to look at a label or a field that a snapshot has withheld.
    pub(super) fn withholds_from(&self, selection: &Selection) -> bool {
        let Some(selector) = Selector::of(selection).ok().filter(|selector| !selector.selects_all()) else {
            return false;
        };
        let prefix = selection.namespace.as_ref().map(|namespace| format!("{namespace}/")).unwrap_or_default();
        let in_scope = self.incomplete.iter().filter(|reference| reference.starts_with(&prefix));
        in_scope.filter_map(|reference| self.get(reference)).any(|object| selector.reads(WITHHELD, &object))
    }

    fn has_namespaces(&self) -> bool {
        self.references().next().is_some_and(|reference| reference.contains('/'))
    }

    fn under<'s>(&'s self, prefix: &str) -> impl Iterator<Item = &'s Rc<str>> {
        let from_there = self.objects.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        from_there.take_while(move |(reference, _)| reference.starts_with(prefix)).map(|(_, text)| text)
    }

    /// The objects that may meet the selector's rarest requirement. `None` if no requirement narrows the search.
    fn fewest_candidates(&mut self, selector: &Selector, prefix: &str) -> Option<BTreeSet<Rc<str>>> {
        let requirements = selector.clues();
        for (subject, _) in &requirements {
            if self.indexed.insert(subject.clone()) {
                for (reference, text) in &self.objects {
                    note(&mut self.index, subject, reference, &parse(text));
                }
            }
        }
        let fitting = |clues: &[Clue]| clues.iter().filter_map(|clue| self.index.get(&hash(clue))).collect::<Vec<_>>();
        let lists = requirements.iter().map(|(_, clues)| fitting(clues));
        let rarest = lists.min_by_key(|lists| lists.iter().map(|list| list.len()).sum::<usize>())?;
        Some(rarest.into_iter().flatten().filter(|reference| reference.starts_with(prefix)).cloned().collect())
    }
}

fn note(index: &mut HashMap<u64, Vec<Rc<str>>>, subject: &Subject, reference: &Rc<str>, object: &Value) {
    for clue in subject.clues_of(object) {
        index.entry(hash(&clue)).or_default().push(reference.clone());
    }
}

fn hash(clue: &Clue) -> u64 {
    let mut hasher = DefaultHasher::new();
    clue.hash(&mut hasher);
    hasher.finish()
}

fn parse(text: &str) -> Value {
    serde_json::from_str(text).expect("a shelf holds only JSON that pawl wrote")
}

impl Found {
    pub(crate) const NOTHING: Self = Self(Vec::new());

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn pop(&mut self) -> Option<Value> {
        self.0.pop().as_deref().map(parse)
    }
}

impl IntoIterator for Found {
    type Item = Value;
    type IntoIter = std::iter::Map<std::vec::IntoIter<Rc<str>>, fn(Rc<str>) -> Value>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter().map(|text| parse(&text))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::reference;

    #[test]
    fn the_index_finds_what_a_look_at_every_object_finds() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut shelf = Shelf::default();
        let mut all = BTreeMap::new();
        for _ in 0..2000 {
            let mut one_of = |words: &[&'static str]| random.choice(words).copied().filter(|word| *word != "-");
            let labels: Value = one_of(&["-", "x", "y", ""]).map(|app| ("app", app)).into_iter().collect();
            let metadata =
                json!({"namespace": one_of(&["a", "a-b"]), "name": one_of(&["p", "q", "r"]), "labels": labels});
            let object = json!({"metadata": metadata, "spec": {"nodeName": one_of(&["-", "n", "m"])}});
            let key = reference(&object);
            if one_of(&["-", "put", "put"]).is_some() {
                shelf.put(key.as_str().into(), &object, &object.to_string());
                all.insert(key, object);
            } else {
                shelf.remove(&key);
                all.remove(&key);
            }

            let selection = Selection {
                name: one_of(&["-", "-", "-", "p"]).map(Into::into),
                labels: one_of(&["-", "app", "!app", "app=x", "app=", "app!=x", "app in (x,y)"]).map(Into::into),
                fields: one_of(&["-", "spec.nodeName=n", "spec.nodeName=", "spec.nodeName!=n"]).map(Into::into),
                ..Selection::all("pods", one_of(&["-", "a"]))
            };
            let is_selected = |object: &&Value| {
                let allows =
                    |asked: &Option<String>, field| asked.as_ref().is_none_or(|it| object["metadata"][field] == *it);
                allows(&selection.namespace, "namespace")
                    && allows(&selection.name, "name")
                    && Selector::of(&selection).unwrap().matches(object)
            };
            let found: Vec<_> = shelf.matching(&selection).unwrap().into_iter().collect();
            assert_eq!(found, all.values().filter(is_selected).cloned().collect::<Vec<_>>(), "{selection}");
        }
    }
}
