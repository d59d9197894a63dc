//! Types, keys, entries and paths.

use super::{Native, native};
use crate::jq::error::{Error, Result, fail};
use crate::jq::limits;
use crate::jq::value::access::{self, index, members};
use crate::jq::value::order::in_key_order;
use crate::jq::value::{Map, Number, Text, Value, edit, insert};

pub(super) const ALL: &[Native] = &[
    native("not", 0, |input, _| Ok((!input.is_true()).into())).minding_marks(),
    native("error", 0, |input, _| Err(Error::Raised(input.into()))).minding_marks(),
    native("type", 0, |input, _| Ok(known_type(&input).into())).minding_marks(),
    native("isnumber", 0, |input, _| Ok((known_type(&input) == "number").into())).minding_marks(),
    native("isstring", 0, |input, _| Ok((known_type(&input) == "string").into())).minding_marks(),
    native("isboolean", 0, |input, _| Ok(matches!(input, Value::Bool(_)).into())).minding_marks(),
    native("isarray", 0, |input, _| Ok(matches!(input, Value::List(_)).into())).minding_marks(),
    native("isobject", 0, |input, _| Ok(matches!(input, Value::Object(_)).into())).minding_marks(),
    native("length", 0, length).minding_marks(),
    native("keys", 0, sorted_keys).minding_marks(),
    native("keys_unsorted", 0, |input, _| Ok(keys(&input)?.collect())).minding_marks(),
    native("has", 1, |input, key| has(&input, &key[0]).map(Value::from)).minding_marks(),
    native("contains", 1, contains).minding_marks(),
    native("to_entries", 0, to_entries).minding_marks(),
    native("from_entries", 0, from_entries).minding_marks(),
    native("setpath", 2, set_path).minding_marks(),
    native("delpaths", 1, delete_paths).minding_marks(),
];

/// A snapshot withholds numbers too, so the type of what is wholly withheld is not known.
fn known_type(value: &Value) -> &'static str {
    if matches!(value, Value::Text(text) if text.as_str() == crate::jq::WITHHELD) {
        value.require_known();
    }
    value.type_name()
}

/// That of a secret string is secret, since it narrows a guess. That of a list or an object is not.
pub(super) fn length(input: Value, _: &[Value]) -> Result {
    Ok(match &input {
        Value::Null => 0usize.into(),
        Value::Bool(_) => return fail("{} has no length", [&input]),
        Value::Number(number) => Value::Number(number.magnitude()),
        Value::Text(text) => {
            let characters = Number::computed(text.read().chars().count() as f64);
            Value::Number(characters.with_secrecy(text.has_secret()))
        }
        Value::List(items) => items.len().into(),
        Value::Object(entries) => entries.len().into(),
    })
}

fn keys(input: &Value) -> Result<impl Iterator<Item = Value>> {
    let count = match input {
        Value::List(items) => items.len(),
        Value::Object(entries) => entries.len(),
        _ => return fail("{} has no keys", [input]),
    };
    Ok((0..count).map(|position| access::key_at(input, position)))
}

fn sorted_keys(input: Value, _: &[Value]) -> Result {
    match &input {
        Value::Object(entries) => {
            Ok(in_key_order(entries).into_iter().map(|(key, _)| Value::Text(key.clone())).collect())
        }
        _ => Ok(keys(&input)?.collect()),
    }
}

fn has(input: &Value, key: &Value) -> Result<bool> {
    key.require_known();
    match (input, key) {
        (Value::Null, _) => Ok(false),
        (Value::Object(entries), Value::Text(key)) => Ok(entries.contains_key(key.read())),
        (Value::List(items), Value::Number(at)) => Ok((0.0..items.len() as f64).contains(&at.as_f64().trunc())),
        _ => fail("Cannot check whether {type} has a {type} key", [input, key]),
    }
}

fn contains(input: Value, arguments: &[Value]) -> Result {
    let part = &arguments[0];
    input.require_known();
    part.require_known();
    if input.rank() != part.rank() {
        return fail("{} and {} cannot have their containment checked", [&input, part]);
    }
    Ok(input.contains(part).into())
}

fn to_entries(input: Value, _: &[Value]) -> Result {
    let names = ["key", "value"].map(Text::from);
    let entry = |(key, value): (Value, &Value)| {
        limits::spend(2);
        Value::from(names.iter().cloned().zip([key, value.clone()]).collect::<Map>())
    };
    Ok(keys(&input)?.zip(members(&input)?).map(entry).collect())
}

fn from_entries(input: Value, _: &[Value]) -> Result {
    let key_names = ["key", "Key", "name", "Name"].map(Value::from);
    let [value_name, other_value_name] = ["value", "Value"].map(Value::from);
    let mut entries = Map::default();
    for entry in members(&input)? {
        let mut key = Value::Null;
        for name in &key_names {
            if !key.is_true() {
                key = index(entry, name)?;
            }
        }
        let value = index(entry, if has(entry, &value_name)? { &value_name } else { &other_value_name })?;
        let Value::Text(key) = key else { return fail("Cannot use {} as object key", [&key]) };
        insert(&mut entries, key, value);
    }
    Ok(entries.into())
}

fn set_path(input: Value, arguments: &[Value]) -> Result {
    edit::set_path(input, access::keys_of_path(&arguments[0])?, arguments[1].clone())
}

fn delete_paths(input: Value, arguments: &[Value]) -> Result {
    let Value::List(paths) = &arguments[0] else { return fail("Paths must be specified as an array", []) };
    edit::delete_paths(input, paths)
}
