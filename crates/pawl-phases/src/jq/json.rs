//! jq's values to and from serde.

use std::fmt;

use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::value::order::in_key_order;
use super::value::{Map, Number, Value};

/// Refuses what JSON cannot hold, and puts keys in order, so that equal values have equal texts.
pub(super) struct AsJson<'v>(pub(super) &'v Value);

impl Serialize for AsJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Null => serializer.serialize_unit(),
            Value::Bool(truth) => serializer.serialize_bool(*truth),
            Value::Number(number) => number.to_json().map_err(S::Error::custom)?.serialize(serializer),
            Value::Text(text) => serializer.serialize_str(text.as_str()),
            Value::List(items) => serializer.collect_seq(items.iter().map(AsJson)),
            Value::Object(entries) => serializer
                .collect_map(in_key_order(entries).into_iter().map(|(key, item)| (key.as_str(), AsJson(item)))),
        }
    }
}

pub(super) struct FromJson(pub(super) Value);

impl<'de> Deserialize<'de> for FromJson {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Builder).map(Self)
    }
}

struct Builder;

impl<'de> Visitor<'de> for Builder {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Value, E> {
        Ok(truth.into())
    }

    fn visit_i64<E>(self, integer: i64) -> Result<Value, E> {
        Ok(Value::Number(Number::integer(integer.into())))
    }

    fn visit_u64<E>(self, integer: u64) -> Result<Value, E> {
        Ok(Value::Number(Number::integer(integer.into())))
    }

    /// The number is what jq would read from serde's text for it.
    fn visit_f64<E>(self, double: f64) -> Result<Value, E> {
        let written = serde_json::Number::from_f64(double).and_then(|number| Number::parse(&number.to_string()));
        Ok(written.map_or(double.into(), Value::Number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let mut items = Vec::with_capacity(source.size_hint().unwrap_or(0));
        while let Some(FromJson(item)) = source.next_element()? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let mut entries = Map::with_capacity_and_hasher(source.size_hint().unwrap_or(0), Default::default());
        while let Some((key, FromJson(item))) = source.next_entry::<String, _>()? {
            entries.insert(key.into(), item);
        }
        Ok(entries.into())
    }
}
