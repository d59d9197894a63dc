//! Values as the rest of pawl hands them to jq, and gets them back.

use std::fmt;
use std::ops::Range;

use serde::Deserialize;
use serde_json::Value as Json;

use super::RunError;
use super::json::{AsJson, FromJson};
use super::limits::{Limit, MAX_DEPTH};
use super::marks::{self, Marks};
use super::size::Size;
use super::value::{Map, Text, Value, print};

/// A JSON value that is cheap to clone and to hand to a program. It knows which of its parts are secret.
#[derive(Clone, Default)]
pub struct Data(pub(super) Value);

impl From<&Json> for Data {
    fn from(value: &Json) -> Self {
        Self(FromJson::deserialize(value).expect("jq holds every JSON value").0)
    }
}

impl FromIterator<Data> for Data {
    fn from_iter<T: IntoIterator<Item = Data>>(items: T) -> Self {
        Self(items.into_iter().map(|item| item.0).collect::<Vec<_>>().into())
    }
}

/// An object.
impl<K: AsRef<str>> FromIterator<(K, Data)> for Data {
    fn from_iter<T: IntoIterator<Item = (K, Data)>>(entries: T) -> Self {
        Self(entries.into_iter().map(|(key, item)| (key.as_ref().into(), item.0)).collect::<Map>().into())
    }
}

impl Data {
    /// # Panics
    ///
    /// If the text is not JSON. This is for what pawl has written itself.
    pub fn from_json_text(text: &str) -> Self {
        Self(serde_json::from_str::<FromJson>(text).expect("pawl wrote this JSON").0)
    }

    /// `None` unless it is a list.
    pub fn items(&self) -> Option<impl Iterator<Item = Self>> {
        let Value::List(items) = &self.0 else { return None };
        Some(items.iter().cloned().map(Self))
    }

    /// What an object has under this key. Otherwise null.
    pub fn get(&self, key: &str) -> Self {
        let Value::Object(entries) = &self.0 else { return Self::default() };
        Self(entries.get(key).cloned().unwrap_or_default())
    }

    /// Replaces what a JSON pointer leads to. The last key of the pointer may be new to its object.
    ///
    /// # Panics
    ///
    /// If the pointer leads nowhere. This is for one that was taken from the same value.
    pub fn set_at(&mut self, pointer: &str, new: Self) {
        let mut place = &mut self.0;
        for key in pointer.split('/').skip(1) {
            place = match place {
                Value::Object(entries) => {
                    entries.edit().entry(key.replace("~1", "/").replace("~0", "~").into()).or_default()
                }
                Value::List(items) => &mut items.edit()[key.parse::<usize>().expect("a list has an index")],
                _ => panic!("the pointer was not taken from this value"),
            };
        }
        *place = new.0;
    }

    /// Fails for what only jq can hold, such as `nan`, and for a value that is deeper than [`MAX_DEPTH`] or larger
    /// than 64 MiB. Secrets are in it as they are.
    pub fn json(&self) -> Result<Json, RunError> {
        self.convert(|json| serde_json::to_value(json))
    }

    /// The text of what [`Self::json`] gives. It takes a fraction of that value's memory, and does not build it.
    pub fn json_text(&self) -> Result<String, RunError> {
        self.convert(|json| serde_json::to_string(&json))
    }

    fn convert<T>(&self, serialize: impl FnOnce(AsJson) -> serde_json::Result<T>) -> Result<T, RunError> {
        if Size::of(&self.0)?.depth > MAX_DEPTH {
            return Err(Limit::ResultDepth.into());
        }
        let refusal = |what| RunError::Failed(format!("the result is not JSON: it holds {what}"));
        serialize(AsJson(&self.0)).map_err(refusal)
    }
}

/// Secrets.
impl Data {
    /// A value in which `secret_ranges` says which bytes of each string or printed number are secret. It gets the keys
    /// that lead there, without the indices of lists. Ranges may overlap, and any range makes a number secret.
    pub fn marked(value: &Json, mut secret_ranges: impl FnMut(&[&str], &str) -> Vec<Range<usize>>) -> Self {
        Self(mark(value, &mut Vec::new(), &mut secret_ranges))
    }

    /// Marks every string and number, but no key.
    pub fn into_secret(self) -> Self {
        Self(marks::into_secret(&self.0))
    }

    pub fn without_marks(self) -> Self {
        if self.has_secret() { Self(marks::without_marks(&self.0)) } else { self }
    }

    pub fn has_secret(&self) -> bool {
        marks::has_secret(&self.0)
    }

    /// As [`Self::json`], with [`MASK`](super::MASK) for each secret piece of which `is_public` is not true.
    pub fn shown(&self, is_public: impl Fn(&str) -> bool) -> Result<Json, RunError> {
        if self.has_secret() { Self(marks::masked(&self.0, &is_public)).json() } else { self.json() }
    }

    /// Each secret piece.
    pub fn secret_texts(&self) -> Vec<String> {
        marks::secret_texts(&self.0)
    }

    /// They hold for this value's [`Self::json_text`], when that is read back.
    pub fn marks(&self) -> Marks {
        Marks::of(&self.0)
    }

    pub fn with_marks(self, marks: &Marks) -> Self {
        if marks.is_empty() { self } else { Self(marks.put_on(&self.0)) }
    }
}

fn mark<'v>(
    value: &'v Json,
    path: &mut Vec<&'v str>,
    secret_ranges: &mut impl FnMut(&[&str], &str) -> Vec<Range<usize>>,
) -> Value {
    match value {
        Json::Null | Json::Bool(_) => Data::from(value).0,
        Json::Number(number) => marks::with_ranges(&Data::from(value).0, secret_ranges(path, &number.to_string())),
        Json::String(text) => Value::Text(Text::from(text.as_str()).with_secret_ranges(secret_ranges(path, text))),
        Json::Array(items) => items.iter().map(|item| mark(item, path, secret_ranges)).collect::<Vec<_>>().into(),
        Json::Object(entries) => Value::object(entries.iter().map(|(key, item)| {
            path.push(key);
            let marked = mark(item, path, secret_ranges);
            path.pop();
            (key.as_str(), marked)
        })),
    }
}

/// A string as its text, anything else as JSON. Secrets are in it as they are.
impl fmt::Display for Data {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.0 {
            Value::Text(text) => f.write_str(text.as_str()),
            other => f.write_str(print::up_to(usize::MAX, other).as_str()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_text_of_a_value_does_not_depend_on_the_order_of_its_keys() {
        let data = Data::from_json_text(r#"{"b": [1, 2.5, null, {"y": "\"é", "x": true}], "a": {}}"#);
        let text = r#"{"a":{},"b":[1,2.5,null,{"x":true,"y":"\"é"}]}"#;
        assert_eq!(data.json_text().unwrap(), text);
        assert_eq!(data.json().unwrap().to_string(), text);
    }
}
