//! All that has been read of the files.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use serde_json::value::RawValue;

use super::lists::{self, Document, Item};
use super::objects::Objects;
use super::{Contents, NOT_WITH_OTHERS, budget, plain};

pub(super) struct Store {
    /// Without its objects.
    pub(super) contents: Contents,
    pub(super) objects: Objects,
}

impl Store {
    pub(super) fn of(mut contents: Contents) -> Self {
        let mut objects = Objects::default();
        for (resource, by_reference) in std::mem::take(&mut contents.objects) {
            by_reference.values().for_each(|object| objects.adopt(&resource, object));
        }
        Self { contents, objects }
    }

    pub(super) fn add(&mut self, resource: &str, object: &Value) -> Result<()> {
        self.contents.learn_kind(resource, object);
        self.objects.add(resource, object)
    }

    /// Gives the number of the file's documents. Only a file that `is_alone` may be a snapshot.
    pub(super) fn add_file(&mut self, name: &str, text: &str, is_alone: bool) -> Result<usize> {
        let file: Rc<str> = name.into();
        let mut has_snapshot = false;
        let documents = lists::each_document(text, |document| {
            if document.head["kind"] == Contents::KIND {
                ensure!(is_alone, NOT_WITH_OTHERS);
                has_snapshot = true;
                return Self::of_snapshot(document, &file).map(|snapshot| *self = snapshot);
            }
            self.objects.begin(&file);
            plain::add(self, document)
        })?;
        ensure!(documents == 1 || !has_snapshot, NOT_WITH_OTHERS);
        Ok(documents)
    }

    fn of_snapshot(Document { head, objects, .. }: Document, file: &Rc<str>) -> Result<Self> {
        let has_objects = objects.is_some() || head["objects"].is_object();
        let mut store = Self::of(Contents::from_snapshot(head)?);
        let objects = objects.map_or("{}", RawValue::get);
        budget::check_outline(objects)?;
        let by_resource = serde_json::from_str(objects).ok().filter(|_| has_objects);
        let by_resource: BTreeMap<String, BTreeMap<String, &RawValue>> = by_resource.context(Contents::DAMAGED)?;
        store.objects.begin(file);
        for (resource, by_reference) in by_resource {
            for json in by_reference.into_values() {
                let object = Item::Json(json).parse()?;
                ensure!(object["metadata"]["name"].is_string(), Contents::DAMAGED);
                store.objects.add(&resource, &object)?;
            }
        }
        Ok(store)
    }
}
