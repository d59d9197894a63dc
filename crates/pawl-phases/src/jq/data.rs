//! Values as jq holds them.

use std::collections::BTreeMap;
use std::fmt;

use jaq_json::{Num, Val};
use serde::ser::Error as _;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Number, Value};

use super::RunError;
use super::limits::{Limit, MAX_DEPTH};
use super::size::Size;
use super::value::Metered;

/// A JSON value that is cheap to clone and to hand to a program.
#[derive(Clone, Default)]
pub struct Data(pub(super) Metered);

impl From<&Value> for Data {
    fn from(value: &Value) -> Self {
        Self(Metered::document(Val::deserialize(value).expect("jq holds every JSON value")))
    }
}

impl FromIterator<Data> for Data {
    fn from_iter<T: IntoIterator<Item = Data>>(items: T) -> Self {
        Self(Metered::document(items.into_iter().map(|item| item.0.val).collect()))
    }
}

impl Data {
    /// # Panics
    ///
    /// If the text is not JSON. This is for what pawl has written itself.
    pub fn from_json_text(text: &str) -> Self {
        Self(Metered::document(serde_json::from_str(text).expect("pawl wrote this JSON")))
    }

    /// `None` unless it is a list.
    pub fn items(&self) -> Option<impl Iterator<Item = Self>> {
        let Val::Arr(items) = &self.0.val else { return None };
        Some(items.iter().map(|item| Self(Metered::document(item.clone()))))
    }

    /// Fails for what only jq can hold, such as `nan` or a key that is not a string, and for a value that is deeper
    /// than [`MAX_DEPTH`] or larger than 64 MiB.
    pub fn json(&self) -> Result<Value, RunError> {
        self.convert(|json| serde_json::to_value(json))
    }

    /// The text of what [`Self::json`] gives. It takes a fraction of that value's memory, and does not build it.
    pub fn json_text(&self) -> Result<String, RunError> {
        self.convert(|json| serde_json::to_string(&json))
    }

    fn convert<T>(&self, serialize: impl FnOnce(AsJson) -> serde_json::Result<T>) -> Result<T, RunError> {
        if Size::of(&self.0.val)?.depth > MAX_DEPTH {
            return Err(Limit::ResultDepth.into());
        }
        let refusal = |what| RunError::Failed(format!("the result is not JSON: it holds {what}"));
        serialize(AsJson(&self.0.val)).map_err(refusal)
    }
}

/// Refuses what JSON cannot hold, and puts keys in order, so that equal values have equal texts.
struct AsJson<'v>(&'v Val);

impl Serialize for AsJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Val::Null => serializer.serialize_unit(),
            Val::Bool(truth) => serializer.serialize_bool(*truth),
            Val::Num(number) => match to_number(number) {
                Some(number) => number.serialize(serializer),
                None => Err(S::Error::custom("a number that JSON cannot, such as nan")),
            },
            Val::TStr(text) => serializer.serialize_str(&String::from_utf8_lossy(text)),
            Val::BStr(_) => Err(S::Error::custom("a string of bytes")),
            Val::Arr(items) => serializer.collect_seq(items.iter().map(AsJson)),
            Val::Obj(entries) => {
                let mut in_order = BTreeMap::new();
                for (key, item) in entries.iter() {
                    let Val::TStr(key) = key else { return Err(S::Error::custom("a key that is not a string")) };
                    in_order.insert(String::from_utf8_lossy(key), AsJson(item));
                }
                in_order.serialize(serializer)
            }
        }
    }
}

fn to_number(number: &Num) -> Option<Number> {
    match number {
        Num::Int(integer) => Some((*integer).into()),
        Num::Float(float) => Number::from_f64(*float),
        Num::BigInt(integer) => integer.to_string().parse().ok(),
        Num::Dec(text) => text.parse().ok(),
    }
}

/// A string as its text, anything else as JSON.
impl fmt::Display for Data {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.0.val {
            Val::TStr(text) => f.write_str(&String::from_utf8_lossy(text)),
            other => other.fmt(f),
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
