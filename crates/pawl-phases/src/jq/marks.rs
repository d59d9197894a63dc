//! How secrets are followed through expressions.
//!
//! A string knows which of its bytes are secret, and a number whether it is. What only moves values about, or joins
//! strings, keeps those marks as they are. Every other operation on strings and numbers goes through [`derived`], which
//! marks all of its result, or through [`piecewise`], which leaves unmarked what came from the public parts.
//!
//! Three things that are computed from a secret have no mark: a truth value, the length of a list, and the keys of a
//! document that is parsed from a secret text. They are the structure that is left to show.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::error::{Error, Result};
use super::value::order::in_key_order;
use super::value::{Map, Text, Value};
use super::{MASK, limits};

/// Runs an operation that looks into its input and arguments.
///
/// If any of them holds a secret, so does every string and number that comes out, in an error too. If any holds what a
/// snapshot has withheld, the expression ends.
pub(super) fn derived(input: Value, arguments: &[Value], operation: impl FnOnce(Value) -> Result) -> Result {
    let mut is_secret = false;
    for value in arguments.iter().chain([&input]) {
        visit(value, &mut |scalar| {
            scalar.require_known();
            is_secret |= is_marked(scalar);
        });
    }
    inherit(is_secret, operation(input))
}

/// Runs an operation that cuts, parses or prints text, and marks only what the secrets have contributed.
///
/// To find that out, it runs the operation a second time, with [`MASK`] for each secret. What that run gives too, in
/// the same place, tells nothing that the masked input does not.
pub(super) fn piecewise(input: Value, arguments: &[Value], operation: impl Fn(Value, &[Value]) -> Result) -> Result {
    if !has_secret(&input) && !arguments.iter().any(has_secret) {
        return operation(input, arguments);
    }
    let outcome = operation(input.clone(), arguments);
    let has_no_public_part = matches!(&input, Value::Text(text) if text.is_wholly_secret());
    if let Ok(result) = &outcome
        && !has_no_public_part
    {
        let mask = |value: &Value| masked(value, &|_| false);
        let masked_arguments: Vec<Value> = arguments.iter().map(mask).collect();
        if let Ok(public) = operation(mask(&input), &masked_arguments) {
            return Ok(secret_unless_in(result, &public));
        }
    }
    inherit(true, outcome)
}

/// Marks whatever `public` does not have in the same place.
fn secret_unless_in(value: &Value, public: &Value) -> Value {
    limits::descend();
    match (value, public) {
        (Value::Number(ours), Value::Number(theirs)) if ours.to_string() == theirs.to_string() => value.clone(),
        (Value::Text(text), Value::Text(public)) => match behind_masks(text.as_str(), public.as_str()) {
            Some(ranges) => with_ranges(value, ranges),
            None => into_secret(value),
        },
        (Value::List(items), Value::List(public)) if items.len() == public.len() => {
            items.iter().zip(&**public).map(|(item, public)| secret_unless_in(item, public)).collect()
        }
        (Value::Object(entries), Value::Object(public)) => {
            let mark = |(key, item): (&Text, &Value)| match public.get(key) {
                Some(public) => (key.clone(), secret_unless_in(item, public)),
                None => (key.clone().into_secret(), into_secret(item)),
            };
            entries.iter().map(mark).collect::<Map>().into()
        }
        _ => into_secret(value),
    }
}

/// The parts of `text` for which `public` has [`MASK`], if the two agree in all the rest.
fn behind_masks(text: &str, public: &str) -> Option<Vec<Range<usize>>> {
    limits::read_bytes(text.len() + public.len());
    let pieces: Vec<&str> = public.split(MASK).collect();
    let [first, middle @ .., last] = &pieces[..] else { return (text == public).then(Vec::new) };
    let mut start = first.len();
    let end = start + text.strip_prefix(first)?.strip_suffix(last)?.len();
    let mut ranges = Vec::new();
    for piece in middle {
        let length = text[start..end].find(piece)?;
        ranges.push(start..start + length);
        start += length + piece.len();
    }
    ranges.push(start..end);
    Some(ranges)
}

/// Marks all of an outcome, if what it was computed from is secret.
fn inherit(is_secret: bool, outcome: Result) -> Result {
    match outcome {
        Ok(value) if is_secret => Ok(into_secret(&value)),
        Err(Error::Failed(mut fault)) if is_secret => {
            fault.values = fault.values.iter().map(into_secret).collect();
            Err(Error::Failed(fault))
        }
        outcome => outcome,
    }
}

fn is_marked(scalar: &Value) -> bool {
    match scalar {
        Value::Text(text) => text.has_secret(),
        Value::Number(number) => number.is_secret(),
        _ => false,
    }
}

pub(super) fn has_secret(value: &Value) -> bool {
    let mut found = false;
    visit(value, &mut |scalar| found |= is_marked(scalar));
    found
}

/// Marks every string and number. Keys stay as they are, since they are the structure that is left to show.
pub(super) fn into_secret(value: &Value) -> Value {
    rebuild(value, &mut |key| key.clone(), &mut |scalar| match scalar {
        Value::Text(text) => Value::Text(text.clone().into_secret()),
        Value::Number(number) => Value::Number(number.clone().with_secrecy(true)),
        other => other.clone(),
    })
}

pub(super) fn without_marks(value: &Value) -> Value {
    let plain = |text: &Text| text.clone().with_secret_ranges(Vec::new());
    rebuild(value, &mut |key| plain(key), &mut |scalar| with_ranges(scalar, Vec::new()))
}

/// A scalar with exactly these bytes secret. Any range makes a number secret.
pub(super) fn with_ranges(scalar: &Value, ranges: Vec<Range<usize>>) -> Value {
    match scalar {
        Value::Text(text) => Value::Text(text.clone().with_secret_ranges(ranges)),
        Value::Number(number) => Value::Number(number.clone().with_secrecy(!ranges.is_empty())),
        other => other.clone(),
    }
}

/// The value with [`MASK`] for each secret piece that is not public after all.
pub(super) fn masked(value: &Value, is_public: &dyn Fn(&str) -> bool) -> Value {
    rebuild(value, &mut |key| masked_text(key, is_public).into(), &mut |scalar| match scalar {
        Value::Text(text) if text.has_secret() => masked_text(text, is_public).into(),
        Value::Number(number) if number.is_secret() && !is_public(&number.to_string()) => MASK.into(),
        other => other.clone(),
    })
}

pub(super) fn masked_text(text: &Text, is_public: &dyn Fn(&str) -> bool) -> String {
    text.pieces().map(|(piece, is_secret)| if is_secret && !is_public(piece) { MASK } else { piece }).collect()
}

pub(super) fn secret_texts(value: &Value) -> Vec<String> {
    let mut texts = Vec::new();
    visit(value, &mut |scalar| match scalar {
        Value::Text(text) => texts.extend(text.secret_ranges().iter().map(|range| text.as_str()[range.clone()].into())),
        Value::Number(number) if number.is_secret() => texts.push(number.to_string()),
        _ => {}
    });
    texts
}

/// Goes through every scalar and every key.
fn visit(value: &Value, each: &mut dyn FnMut(&Value)) {
    limits::descend();
    match value {
        Value::List(items) => items.iter().for_each(|item| visit(item, each)),
        Value::Object(entries) => entries.iter().for_each(|(key, item)| {
            each(&Value::Text(key.clone()));
            visit(item, each);
        }),
        scalar => each(scalar),
    }
}

/// A copy with other keys and scalars. Keys that have become the same are numbered, so that no entry is lost.
fn rebuild(
    value: &Value,
    new_key: &mut dyn FnMut(&Text) -> Text,
    new_scalar: &mut dyn FnMut(&Value) -> Value,
) -> Value {
    limits::descend();
    match value {
        Value::List(items) => items.iter().map(|item| rebuild(item, new_key, new_scalar)).collect::<Vec<_>>().into(),
        Value::Object(entries) => {
            let mut copy = Map::with_capacity_and_hasher(entries.len(), Default::default());
            for (position, (key, item)) in entries.iter().enumerate() {
                let mut key = new_key(key);
                while copy.contains_key(&key) {
                    key.push_str(&format!(" {}", position + 1));
                }
                copy.insert(key, rebuild(item, new_key, new_scalar));
            }
            copy.into()
        }
        scalar => new_scalar(scalar),
    }
}

/// Where a value's secrets are, apart from the value, so that both can be stored and put together again.
///
/// A *place* is the number of a key or a scalar in the value's JSON text, in which keys are sorted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Marks {
    /// Runs of places that are wholly secret: the first, and the one after the last.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    whole: Vec<(usize, usize)>,
    /// The secret parts of other strings: the place, the first byte, and the one after the last.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    parts: Vec<(usize, usize, usize)>,
}

impl Marks {
    pub fn is_empty(&self) -> bool {
        self.whole.is_empty() && self.parts.is_empty()
    }

    pub(super) fn of(value: &Value) -> Self {
        let mut marks = Self::default();
        if has_secret(value) {
            by_place(value, &mut 0, &mut |place, scalar| {
                marks.note(place, scalar);
                scalar.clone()
            });
        }
        marks
    }

    fn note(&mut self, place: usize, scalar: &Value) {
        match (scalar, self.whole.last_mut()) {
            _ if !is_marked(scalar) => {}
            (Value::Text(text), _) if !text.is_wholly_secret() => {
                self.parts.extend(text.secret_ranges().iter().map(|range| (place, range.start, range.end)));
            }
            (_, Some((_, end))) if *end == place => *end += 1,
            _ => self.whole.push((place, place + 1)),
        }
    }

    /// The value with these marks, as well as those that it has.
    pub(super) fn put_on(&self, value: &Value) -> Value {
        by_place(value, &mut 0, &mut |place, scalar| {
            let run = self.whole.get(self.whole.partition_point(|(_, end)| *end <= place));
            if run.is_some_and(|(start, _)| *start <= place) {
                return into_secret(scalar);
            }
            let Value::Text(text) = scalar else { return scalar.clone() };
            let later = &self.parts[self.parts.partition_point(|part| part.0 < place)..];
            let ranges = later.iter().take_while(|part| part.0 == place).map(|&(_, start, end)| start..end);
            with_ranges(scalar, ranges.chain(text.secret_ranges().iter().cloned()).collect())
        })
    }
}

/// A copy in which `change` has seen each key and scalar with its place.
fn by_place(value: &Value, next_place: &mut usize, change: &mut dyn FnMut(usize, &Value) -> Value) -> Value {
    match value {
        Value::List(items) => items.iter().map(|item| by_place(item, next_place, change)).collect::<Vec<_>>().into(),
        Value::Object(entries) => {
            let mut copy = Map::with_capacity_and_hasher(entries.len(), Default::default());
            for (key, item) in in_key_order(entries) {
                let Value::Text(key) = by_place(&Value::Text(key.clone()), next_place, change) else {
                    unreachable!("a string stays a string")
                };
                copy.insert(key, by_place(item, next_place, change));
            }
            copy.into()
        }
        scalar => {
            *next_place += 1;
            change(*next_place - 1, scalar)
        }
    }
}
