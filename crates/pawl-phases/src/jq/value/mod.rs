//! jq's values, and what the operators of the language do with them.
//!
//! Values are shared, and an operation changes one in place only if it is the only holder. Each operation pays the
//! [meter](super::limits) for its work.

pub(super) mod access;
pub(super) mod arithmetic;
mod container;
pub(super) mod edit;
mod number;
pub(super) mod order;
pub(super) mod parse;
pub(super) mod print;
mod text;

pub(super) use container::{List, Map, Object};
pub(super) use number::Number;
pub(super) use text::Text;

use super::limits::{Limit, MAX_ENTRIES, spend};

#[derive(Clone, Default)]
pub(super) enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    Text(Text),
    List(List),
    Object(Object),
}

impl Value {
    pub(super) fn object<'k>(entries: impl IntoIterator<Item = (&'k str, Value)>) -> Self {
        entries.into_iter().map(|(key, value)| (Text::from(key), value)).collect::<Map>().into()
    }

    pub(super) fn is_true(&self) -> bool {
        !matches!(self, Self::Null | Self::Bool(false))
    }

    pub(super) fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub(super) fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "boolean",
            Self::Number(_) => "number",
            Self::Text(_) => "string",
            Self::List(_) => "array",
            Self::Object(_) => "object",
        }
    }

    /// Ends the expression if this is a string that a snapshot has withheld, wholly or in part.
    pub(super) fn require_known(&self) {
        if let Self::Text(text) = self {
            text.require_known();
        }
    }
}

impl From<bool> for Value {
    fn from(truth: bool) -> Self {
        Self::Bool(truth)
    }
}

impl From<f64> for Value {
    fn from(value: f64) -> Self {
        Self::Number(Number::computed(value))
    }
}

impl From<usize> for Value {
    fn from(count: usize) -> Self {
        (count as f64).into()
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl From<Vec<Value>> for Value {
    fn from(items: Vec<Value>) -> Self {
        Self::List(List::new(items))
    }
}

impl From<Map> for Value {
    fn from(entries: Map) -> Self {
        Self::Object(Object::new(entries))
    }
}

/// Builds a list within the limits. Only for a running expression.
impl FromIterator<Value> for Value {
    fn from_iter<T: IntoIterator<Item = Value>>(values: T) -> Self {
        let values = values.into_iter();
        let mut items = Vec::with_capacity(values.size_hint().0.min(MAX_ENTRIES));
        values.for_each(|value| push(&mut items, value));
        items.into()
    }
}

/// Adds to a list within the limits.
pub(super) fn push(items: &mut Vec<Value>, item: Value) {
    spend(1);
    Limit::Entries.stop_if(items.len() >= MAX_ENTRIES);
    items.push(item);
}

/// Sets a key within the limits.
pub(super) fn insert(entries: &mut Map, key: Text, value: Value) {
    key.read();
    entries.insert(key, value);
    Limit::Entries.stop_if(entries.len() > MAX_ENTRIES);
}
