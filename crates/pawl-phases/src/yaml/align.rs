//! Finds which item of a list became which, so that each keeps its text and its comments.

use std::collections::{HashMap, VecDeque};

use serde_json::Value;

/// How many of the following items are looked at for the one that is most alike.
const REACH: usize = 32;

/// For each new item, the index of the old one that it stands for. The indices rise.
pub(super) fn align(old: &[Value], new: &[Value]) -> Vec<Option<usize>> {
    let mut origins = unchanged(old, new);
    let mut old_start = 0;
    let mut new_start = 0;
    for new_end in 0..=new.len() {
        let Some(old_end) = origins.get(new_end).map_or(Some(old.len()), |origin| *origin) else { continue };
        for (from, to) in pair_changed(&old[old_start..old_end], &new[new_start..new_end]) {
            origins[new_start + to] = Some(old_start + from);
        }
        old_start = old_end + 1;
        new_start = new_end + 1;
    }
    origins
}

/// The longest run of equal items that kept their order. Among repeated items, the first goes with the first.
fn unchanged(old: &[Value], new: &[Value]) -> Vec<Option<usize>> {
    let mut places: HashMap<&Value, VecDeque<usize>> = HashMap::new();
    for (index, item) in old.iter().enumerate() {
        places.entry(item).or_default().push_back(index);
    }
    let equals: Vec<_> = new.iter().map(|item| places.get_mut(item)?.pop_front()).collect();

    // `tails[n]` ends the best rising run of n + 1 items so far.
    let mut tails: Vec<usize> = Vec::new();
    let mut previous = vec![None; new.len()];
    for index in (0..new.len()).filter(|index| equals[*index].is_some()) {
        let length = tails.partition_point(|tail| equals[*tail] < equals[index]);
        previous[index] = length.checked_sub(1).map(|before| tails[before]);
        match tails.get_mut(length) {
            Some(tail) => *tail = index,
            None => tails.push(index),
        }
    }
    let mut origins = vec![None; new.len()];
    for index in std::iter::successors(tails.last().copied(), |index| previous[*index]) {
        origins[index] = equals[index];
    }
    origins
}

/// Gives each item of the shorter side the partner that is most like it, in order.
fn pair_changed(old: &[Value], new: &[Value]) -> Vec<(usize, usize)> {
    if old.len() < new.len() {
        return pair_changed(new, old).into_iter().map(|(to, from)| (from, to)).collect();
    }
    let mut first = 0;
    let partner = |(to, item): (usize, &Value)| {
        let last = (old.len() - new.len() + to).min(first + REACH);
        let from = (first..=last).rev().max_by_key(|from| likeness(&old[*from], item)).unwrap_or(first);
        first = from + 1;
        (from, to)
    };
    new.iter().enumerate().map(partner).collect()
}

fn likeness(left: &Value, right: &Value) -> usize {
    match (left, right) {
        (Value::Object(left), Value::Object(right)) => {
            left.iter().filter_map(|(key, value)| Some(likeness(value, right.get(key)?))).sum()
        }
        (Value::Array(left), Value::Array(right)) => left.iter().zip(right).map(|(a, b)| likeness(a, b)).sum(),
        _ => usize::from(left == right),
    }
}
