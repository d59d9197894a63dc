//! Turns a tree into JSON.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};
use serde_saphyr::granit_parser::ScalarStyle;

use super::Error;
use super::scalar::Meaning;
use super::tree::{Entry, Kind, Node, Scalar};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    /// As Helm and kubectl: of two entries with one key the later wins, even if a `<<` brought it.
    Kubernetes,
    /// Each scalar but null is the text that was typed. A key may stand once, and wins over any `<<`.
    Verbatim,
}

impl Reading {
    pub(super) fn value(self, node: &Node) -> Result<Value, Error> {
        match &node.kind {
            Kind::Alias(target) => self.value(target),
            Kind::List { items, .. } => items.iter().map(|item| self.value(item)).collect(),
            Kind::Map { entries, .. } => self.map(entries).map(Value::Object),
            Kind::Scalar(scalar) => match meaning(node, scalar)? {
                Meaning::Null => Ok(Value::Null),
                Meaning::Text => text(node, scalar).map(Value::String),
                _ if self == Self::Verbatim => Ok(scalar.text.as_ref().into()),
                other => other.json(&scalar.text).ok_or_else(|| node.error("expected a finite number")),
            },
        }
    }

    pub(super) fn key(self, node: &Node) -> Result<String, Error> {
        let unfit = || node.error("this cannot be the key of a map; quote it");
        let Kind::Scalar(scalar) = &node.target().kind else { return Err(unfit()) };
        match self {
            Self::Kubernetes => meaning(node, scalar)?.key(&text(node, scalar)?).ok_or_else(unfit),
            Self::Verbatim => text(node, scalar),
        }
    }

    /// The entries that the value of a `<<` brings. Of several maps, the first wins.
    pub(super) fn merged(self, node: &Node) -> Result<Map<String, Value>, Error> {
        let sources = match &node.kind {
            Kind::List { items, .. } => items.iter().map(|item| &**item).collect(),
            _ => vec![node],
        };
        let mut merged = Map::new();
        for source in sources.into_iter().rev() {
            let Kind::Map { entries, .. } = &source.target().kind else {
                return Err(source.error("`<<` takes a map, or a list of maps"));
            };
            merged.extend(self.map(entries)?);
        }
        Ok(merged)
    }

    fn map(self, entries: &[Entry]) -> Result<Map<String, Value>, Error> {
        let mut map = Map::new();
        let mut defaults = Map::new();
        for entry in entries {
            if entry.is_merge() {
                let into = if self == Self::Kubernetes { &mut map } else { &mut defaults };
                into.extend(self.merged(&entry.value)?);
                continue;
            }
            let key = self.key(&entry.key)?;
            if self == Self::Verbatim && map.contains_key(&key) {
                return Err(entry.key.error(&format!("the key `{key}` stands twice")));
            }
            map.insert(key, self.value(&entry.value)?);
        }
        for (key, value) in defaults {
            map.entry(key).or_insert(value);
        }
        Ok(map)
    }
}

fn meaning(node: &Node, scalar: &Scalar) -> Result<Meaning, Error> {
    let by_its_look = || Meaning::of(&scalar.text);
    match scalar.tag.as_deref() {
        None if scalar.style == ScalarStyle::Plain => Ok(by_its_look()),
        Some(tag @ ("null" | "bool" | "int" | "float")) => match (tag, by_its_look()) {
            ("float", Meaning::Integer(integer)) => Ok(Meaning::Float(integer as f64)),
            ("null", fitting @ Meaning::Null)
            | ("bool", fitting @ Meaning::Boolean(_))
            | ("int", fitting @ Meaning::Integer(_))
            | ("float", fitting @ Meaning::Float(_)) => Ok(fitting),
            _ => Err(node.error(&format!("the value does not fit its tag !!{tag}"))),
        },
        _ => Ok(Meaning::Text),
    }
}

fn text(node: &Node, scalar: &Scalar) -> Result<String, Error> {
    if scalar.tag.as_deref() != Some("binary") {
        return Ok(scalar.text.as_ref().into());
    }
    let bytes = BASE64_STANDARD.decode(scalar.text.replace(['\r', '\n'], ""));
    Ok(String::from_utf8_lossy(&bytes.map_err(|_| node.error("the value does not fit its tag !!binary"))?).into())
}

/// Whether two values are equal as JSON, where 2 is 2.0.
pub(super) fn same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) if left.is_f64() || right.is_f64() => {
            left.as_f64() == right.as_f64()
        }
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(left, right)| same(left, right))
        }
        (Value::Object(left), Value::Object(right)) => {
            left.len() == right.len()
                && left.iter().all(|(key, left)| right.get(key).is_some_and(|right| same(left, right)))
        }
        _ => left == right,
    }
}
