//! What a plan has pretended so far, laid over what the cluster holds.

use std::cell::RefCell;
use std::collections::BTreeMap;

use serde_json::Value;

use super::files::selector::Selector;
use super::files::shelf::{Found, Shelf};
use super::{Address, Selection};
use crate::stop::{Reason, Result};

enum Fate {
    /// The object is on its resource's shelf.
    Written {
        created: bool,
    },
    Deleted,
    /// With the reason.
    Unknown(String),
}

#[derive(Default)]
pub(crate) struct Overlay {
    objects: RefCell<BTreeMap<Address, Fate>>,
    /// By resource.
    shelves: RefCell<BTreeMap<String, Shelf>>,
}

fn plain(address: &Address) -> Address {
    Address { version: None, ..address.clone() }
}

fn address_in(selection: &Selection, object: &Value) -> Option<Address> {
    let metadata = &object["metadata"];
    Some(Address::new(&selection.resource, metadata["namespace"].as_str(), metadata["name"].as_str()?))
}

impl Overlay {
    pub(crate) fn put(&self, address: &Address, object: Option<Value>, created: bool) {
        self.note(address, if object.is_some() { Fate::Written { created } } else { Fate::Deleted }, object);
    }

    fn note(&self, address: &Address, fate: Fate, object: Option<Value>) {
        self.objects.borrow_mut().insert(plain(address), fate);
        let mut shelves = self.shelves.borrow_mut();
        let shelf = shelves.entry(address.resource.clone()).or_default();
        match object {
            Some(object) => shelf.put(address.reference().into(), &object, &object.to_string()),
            None => shelf.remove(&address.reference()),
        }
    }

    /// Notes that a controller will rewrite the object in answer to a step.
    pub(crate) fn unsettle(&self, address: Address, step: &str) {
        let reason = format!("it depends on what controllers make of {address} after {step}");
        self.doubt(address, &reason);
    }

    pub(crate) fn doubt(&self, address: Address, reason: &str) {
        self.note(&address, Fate::Unknown(reason.into()), None);
    }

    pub(crate) fn ensure_settled(&self, selection: &Selection) -> Result<()> {
        match selection.address().and_then(|address| self.objects.borrow().get(&address).and_then(Fate::reason)) {
            Some(reason) => Err(Reason::Unknown.because(reason)),
            None => Ok(()),
        }
    }

    /// Whether the plan has pretended anything about an object of this resource.
    pub(crate) fn touches(&self, resource: &str) -> bool {
        self.shelves.borrow().contains_key(resource)
    }

    /// A live object of a selection as the plan has left it. `None` if it is gone, or no longer selected.
    pub(crate) fn over(&self, selection: &Selection, live: Value) -> Option<Value> {
        let address = address_in(selection, &live)?;
        match self.objects.borrow().get(&address) {
            Some(Fate::Written { .. }) => {
                // A server knows some fields that are no path in the object. They select neither of the two here.
                let selects = |object: &Value| Selector::of(selection).is_ok_and(|selector| selector.matches(object));
                self.written(&address).filter(|written| selects(written) || !selects(&live))
            }
            Some(Fate::Deleted) => None,
            Some(Fate::Unknown(_)) | None => Some(live),
        }
    }

    /// One object as the plan has left it, given what the server holds.
    pub(crate) fn seen(&self, address: &Address, live: Option<&Value>) -> Option<Value> {
        match self.objects.borrow().get(&plain(address)) {
            Some(Fate::Written { .. }) => self.written(address),
            Some(Fate::Deleted) => None,
            Some(Fate::Unknown(_)) | None => live.cloned(),
        }
    }

    fn written(&self, address: &Address) -> Option<Value> {
        self.shelves.borrow().get(&address.resource)?.get(&address.reference())
    }

    /// The objects of a selection that exist only in the plan.
    pub(crate) fn created(&self, selection: &Selection) -> Vec<Value> {
        let is_created = |object: &Value| {
            let fate = |address| matches!(self.objects.borrow().get(&address), Some(Fate::Written { created: true }));
            address_in(selection, object).is_some_and(fate)
        };
        self.written_in(selection).filter(is_created).collect()
    }

    /// The objects of a selection that the plan has created or changed. The server may not list them there.
    pub(crate) fn written_in(&self, selection: &Selection) -> impl Iterator<Item = Value> + use<> {
        let mut shelves = self.shelves.borrow_mut();
        let found = shelves.get_mut(&selection.resource).and_then(|shelf| shelf.matching(selection).ok());
        found.unwrap_or(Found::NOTHING).into_iter()
    }
}

impl Fate {
    fn reason(&self) -> Option<String> {
        if let Self::Unknown(reason) = self { Some(reason.clone()) } else { None }
    }
}
