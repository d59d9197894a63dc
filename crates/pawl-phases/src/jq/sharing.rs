//! Turns many JSON texts into values that hold their equal parts only once.
//!
//! As jq holds it, an object takes about ten times the memory of its text. But the objects of one list have the same
//! keys, and often the same labels, containers and conditions.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::value::{Map, Text, Value};
use super::{Data, WITHHELD};

/// At this many, all are forgotten. Most parts never come again, and the common ones are soon known anew.
const MOST_REMEMBERED: usize = 1 << 16;

// About what the allocator takes for each.
const BYTES_OF_A_SCALAR: usize = 96;
const BYTES_OF_A_LIST: usize = 80;
const BYTES_OF_AN_ITEM: usize = 16;
const BYTES_OF_AN_OBJECT: usize = 160;
const BYTES_OF_AN_ENTRY: usize = 56;

const IS_JSON: &str = "pawl wrote this JSON";

#[derive(Default)]
pub struct Sharing<'t> {
    /// By their JSON.
    parts: HashMap<&'t str, Value>,
    keys: HashMap<String, Text>,
    bytes: usize,
}

impl<'t> Sharing<'t> {
    /// As [`Data::from_json_text`], for a text without white space around it.
    pub fn data(&mut self, json: &'t str) -> Data {
        Data(self.build(json))
    }

    /// Counts a value that is made from this text in another way, and shares nothing.
    pub fn count_apart(&mut self, json: &str) {
        let entries = json.matches("\":").count();
        self.bytes += json.len() + entries * (BYTES_OF_AN_ENTRY + 2 * BYTES_OF_A_SCALAR);
    }

    /// About the memory that all its values take together.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    fn build(&mut self, json: &'t str) -> Value {
        if json.starts_with('[') {
            let items: Vec<&RawValue> = serde_json::from_str(json).expect(IS_JSON);
            self.bytes += BYTES_OF_A_LIST + items.len() * BYTES_OF_AN_ITEM;
            items.iter().map(|item| self.part(item.get())).collect::<Vec<_>>().into()
        } else if json.starts_with('{') {
            let entries: IndexMap<String, &RawValue> = serde_json::from_str(json).expect(IS_JSON);
            self.bytes += BYTES_OF_AN_OBJECT + entries.len() * BYTES_OF_AN_ENTRY;
            entries.into_iter().map(|(key, item)| (self.key(key), self.part(item.get()))).collect::<Map>().into()
        } else {
            self.bytes += BYTES_OF_A_SCALAR + json.len();
            Data::from_json_text(json).0
        }
    }

    fn part(&mut self, json: &'t str) -> Value {
        if let Some(known) = self.parts.get(json) {
            return known.clone();
        }
        let value = self.build(json);
        // One value in memory equals itself, but nobody knows whether two that are withheld are equal.
        if json.contains(WITHHELD) {
            return value;
        }
        if self.parts.len() >= MOST_REMEMBERED {
            self.parts.clear();
        }
        self.parts.insert(json, value.clone());
        value
    }

    fn key(&mut self, key: String) -> Text {
        if self.keys.len() >= MOST_REMEMBERED {
            self.keys.clear();
        }
        let build = |key: &String| {
            self.bytes += BYTES_OF_A_SCALAR + key.len();
            key.clone().into()
        };
        self.keys.entry(key).or_insert_with_key(build).clone()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn equal_parts_are_held_once_and_each_value_is_what_its_text_says() {
        let spec = json!({"env": vec![json!({"a\"\n": [1, -2.5, null, true, "é\\", {}, []]}); 50]});
        let objects = ["a", "b"].map(|name| json!({"name": name, "spec": spec}));
        let texts = objects.each_ref().map(ToString::to_string);
        let mut sharing = Sharing::default();
        assert_eq!(sharing.data(&texts[0]).json().unwrap(), objects[0]);
        let first = sharing.bytes();
        assert_eq!(sharing.data(&texts[1]).json().unwrap(), objects[1]);
        assert!(sharing.bytes() - first < first / 5, "{first}, then {}", sharing.bytes());
    }
}
