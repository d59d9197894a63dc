//! Sorting, grouping, joining and flattening.

use std::cmp::Ordering;

use super::{Native, native, structure};
use crate::jq::error::{Result, fail};
use crate::jq::limits;
use crate::jq::value::access::{index, members};
use crate::jq::value::arithmetic::{Operator, add};
use crate::jq::value::order::sorted_positions;
use crate::jq::value::{Value, print, push};

/// Those that end in `_by` get the list of the items' keys.
pub(super) const ALL: &[Native] = &[
    native("add", 0, |input, _| members(&input)?.try_fold(Value::Null, add)).minding_marks(),
    native("join", 1, join).minding_marks(),
    native("reverse", 0, reverse).minding_marks(),
    native("flatten", 0, |input, _| flatten(&input, &(-1.0).into())).minding_marks(),
    native("flatten", 1, flatten_to_depth).minding_marks(),
    native("sort", 0, |input, _| sort(&input, None)).minding_marks(),
    native("_sort_by", 1, |input, keys| sort(&input, keys.first())).minding_marks(),
    native("unique", 0, |input, _| groups(&input, None, first_of_group)).minding_marks(),
    native("_unique_by", 1, |input, keys| groups(&input, keys.first(), first_of_group)).minding_marks(),
    native("_group_by", 1, |input, keys| groups(&input, keys.first(), whole_group)).minding_marks(),
    native("min", 0, |input, _| extreme(&input, &input, Ordering::is_lt)).minding_marks(),
    native("max", 0, |input, _| extreme(&input, &input, Ordering::is_ge)).minding_marks(),
    native("_min_by", 1, |input, keys| extreme(&input, &keys[0], Ordering::is_lt)).minding_marks(),
    native("_max_by", 1, |input, keys| extreme(&input, &keys[0], Ordering::is_ge)).minding_marks(),
    native("bsearch", 1, binary_search).minding_marks(),
];

fn join(input: Value, separator: &[Value]) -> Result {
    let mut joined = Value::from("");
    for (position, item) in members(&input)?.enumerate() {
        if position > 0 {
            joined = add(joined, &separator[0])?;
        }
        joined = match item {
            Value::Bool(_) | Value::Number(_) => add(joined, &Value::Text(print::json(item)))?,
            _ => add(joined, item)?,
        };
    }
    Ok(joined)
}

/// Of the other values, jq accepts those whose length is 0.
fn reverse(input: Value, _: &[Value]) -> Result {
    if let Value::List(items) = &input {
        return Ok(items.iter().rev().cloned().collect());
    }
    let length = structure::length(input.clone(), &[])?;
    if length.equals(&0usize.into()) {
        return Ok(Vec::new().into());
    }
    index(&input, &Operator::Subtract.apply(length, &1usize.into())?)
}

fn flatten_to_depth(input: Value, depth: &[Value]) -> Result {
    if depth[0].compare(&0usize.into()).is_lt() {
        return fail("flatten depth must not be negative", []);
    }
    flatten(&input, &depth[0])
}

fn flatten(input: &Value, depth: &Value) -> Result {
    let mut flat = Vec::new();
    flatten_into(&mut flat, input, depth)?;
    Ok(flat.into())
}

fn flatten_into(flat: &mut Vec<Value>, container: &Value, depth: &Value) -> Result<()> {
    limits::descend();
    for item in members(container)? {
        if matches!(item, Value::List(_)) && !depth.equals(&0usize.into()) {
            flatten_into(flat, item, &Operator::Subtract.apply(depth.clone(), &1usize.into())?)?;
        } else {
            push(flat, item.clone());
        }
    }
    Ok(())
}

/// The items, and what they are sorted by.
fn items_and_keys<'v>(input: &'v Value, keys: Option<&'v Value>) -> Result<(&'v [Value], &'v [Value])> {
    match (input, keys) {
        (Value::List(items), None) => Ok((items, items)),
        (Value::List(items), Some(Value::List(keys))) if keys.len() == items.len() => Ok((items, keys)),
        (_, None) => fail("{} cannot be sorted, as it is not an array", [input]),
        (_, Some(keys)) => fail("{} and {} cannot be sorted, as they are not both arrays", [input, keys]),
    }
}

fn sort(input: &Value, keys: Option<&Value>) -> Result {
    let (items, keys) = items_and_keys(input, keys)?;
    Ok(whole_group(items, &sorted_positions(keys)))
}

/// What `summarise` makes of each set of items with equal keys, in the order of the keys.
fn groups(input: &Value, keys: Option<&Value>, summarise: fn(&[Value], &[usize]) -> Value) -> Result {
    let (items, keys) = items_and_keys(input, keys)?;
    let positions = sorted_positions(keys);
    Ok(positions.chunk_by(|a, b| keys[*a].equals(&keys[*b])).map(|group| summarise(items, group)).collect())
}

fn first_of_group(items: &[Value], group: &[usize]) -> Value {
    items[group[0]].clone()
}

fn whole_group(items: &[Value], group: &[usize]) -> Value {
    group.iter().map(|position| items[*position].clone()).collect()
}

/// `displaces` gets the order of a later key to the best one so far.
fn extreme(input: &Value, keys: &Value, displaces: fn(Ordering) -> bool) -> Result {
    let (Value::List(items), Value::List(keys)) = (input, keys) else {
        return fail("{} and {} cannot be iterated over", [input, keys]);
    };
    let best =
        items.iter().zip(&**keys).reduce(|best, next| if displaces(next.1.compare(best.1)) { next } else { best });
    Ok(best.map_or(Value::Null, |(item, _)| item.clone()))
}

/// The position of the value, or -1 less the position at which it would belong.
fn binary_search(input: Value, wanted: &[Value]) -> Result {
    let Value::List(items) = &input else { return fail("{} cannot be searched from", [&input]) };
    let mut left = 0..items.len();
    while !left.is_empty() {
        let middle = left.start.midpoint(left.end);
        match wanted[0].compare(&items[middle]) {
            Ordering::Equal => return Ok(middle.into()),
            Ordering::Less => left.end = middle,
            Ordering::Greater => left.start = middle + 1,
        }
    }
    Ok((-1.0 - left.start as f64).into())
}
