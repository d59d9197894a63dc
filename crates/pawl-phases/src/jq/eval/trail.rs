//! Values on their way through a term, and the paths that they came by.
//!
//! Inside `path(f)`, and on the left of an assignment, each value has a *trail*: the keys so far, and the value that
//! they lead to. As in jq, a term may go further or end the path only with that very value in hand. Any other is not
//! part of the input, so there is no path to it.

use std::rc::Rc;

use super::scope::Scope;
use super::{Last, Machine, Sink, flush};
use crate::jq::error::Result;
use crate::jq::limits::{self, Limit, MAX_WORKING_DEPTH};
use crate::jq::syntax::Term;
use crate::jq::value::{Value, access};

#[derive(Clone)]
pub(super) struct Item {
    pub(super) value: Value,
    pub(super) trail: Trail,
}

/// `None` where no path is wanted.
pub(super) type Trail = Option<Rc<Place>>;

#[derive(Clone)]
pub(super) struct Place {
    /// The place before this one, and the key that leads from there to here.
    way: Option<(Rc<Place>, Value)>,
    length: usize,
    /// `None` once nothing can be that value any more.
    value: Option<Value>,
}

impl From<Value> for Item {
    fn from(value: Value) -> Self {
        Self { value, trail: None }
    }
}

impl Item {
    /// The start of a path.
    pub(super) fn root(value: Value) -> Self {
        let place = Place { way: None, length: 0, value: Some(value.clone()) };
        Self { value, trail: Some(Rc::new(place)) }
    }

    /// A value that a term has made, rather than found.
    pub(super) fn made(value: Value, mut trail: Trail) -> Self {
        // jq tells two written numbers apart by their addresses. Here they have none.
        if let (Some(place), Value::Number(number)) = (&mut trail, &value)
            && number.is_written()
            && place.holds(&value)
        {
            Rc::make_mut(place).value = None;
        }
        Self { value, trail }
    }

    pub(super) fn with(self, value: Value) -> Self {
        Self { value, trail: self.trail }
    }

    /// The value alone, for an operand or a condition.
    pub(super) fn untracked(&self) -> Self {
        self.value.clone().into()
    }

    /// The place of the value, if a path is wanted.
    fn place(&self) -> Option<&Rc<Place>> {
        let place = self.trail.as_ref()?;
        if !place.holds(&self.value) {
            let kind = self.value.type_name();
            limits::refuse(format_args!(
                "invalid path expression: it computes a new {kind}, which is no part of its input"
            ));
        }
        Some(place)
    }

    /// `.[key]`.
    pub(super) fn at(&self, key: Value) -> Result<Self> {
        let place = self.place();
        let value = access::index(&self.value, &key)?;
        let trail = place.map(|place| place.further(key, &value));
        Ok(Self { value, trail })
    }

    /// `getpath(path)`.
    pub(super) fn at_path(self, path: &Value) -> Result<Self> {
        let keys = access::keys_of_path(path)?;
        if self.trail.as_ref().is_some_and(|place| place.holds(&self.value)) {
            return keys.iter().try_fold(self, |item, key| item.at(key.clone()));
        }
        let value = access::get_path(&self.value, keys)?;
        Ok(self.with(value))
    }

    /// `.[]`.
    pub(super) fn each(self, optional: bool, sink: Sink) -> Last {
        let place = self.place();
        if optional && !matches!(self.value, Value::List(_) | Value::Object(_)) {
            return Ok(None);
        }
        let mut last = None;
        for (position, member) in access::members(&self.value)?.enumerate() {
            let trail = place.map(|place| place.further(access::key_at(&self.value, position), member));
            flush(last.replace(Self { value: member.clone(), trail }), sink)?;
        }
        Ok(last)
    }

    /// The keys that lead to the value.
    pub(super) fn into_path(self) -> Vec<Value> {
        let mut place = self.place().expect("it has come from a root");
        limits::copy_items(place.length);
        let mut keys = Vec::with_capacity(place.length);
        while let Some((before, key)) = &place.way {
            keys.push(key.clone());
            place = before;
        }
        keys.reverse();
        keys
    }
}

impl Place {
    fn further(self: &Rc<Self>, key: Value, value: &Value) -> Rc<Self> {
        Limit::WorkingDepth.stop_if(self.length >= MAX_WORKING_DEPTH);
        Rc::new(Self { way: Some((self.clone(), key)), length: self.length + 1, value: Some(value.clone()) })
    }

    /// Whether this is the very value that is here, and not only an equal one.
    fn holds(&self, value: &Value) -> bool {
        match (&self.value, value) {
            (Some(Value::Null), Value::Null) => true,
            (Some(Value::Bool(ours)), Value::Bool(theirs)) => ours == theirs,
            (Some(Value::Number(ours)), Value::Number(theirs)) => {
                ours.is_written() == theirs.is_written() && ours.as_f64().to_bits() == theirs.as_f64().to_bits()
            }
            (Some(Value::Text(ours)), Value::Text(theirs)) => ours.is(theirs),
            (Some(Value::List(ours)), Value::List(theirs)) => ours.is(theirs),
            (Some(Value::Object(ours)), Value::Object(theirs)) => ours.is(theirs),
            _ => false,
        }
    }
}

impl Machine {
    /// `path(term)`.
    pub(super) fn path<'t>(&self, term: &'t Term, scope: &Scope<'t>, input: Item, sink: Sink) -> Last {
        self.then(term, scope, Item::root(input.value), input.trail, sink, |trail, found, _| {
            Ok(Some(Item::made(found.into_path().into(), trail)))
        })
    }
}
