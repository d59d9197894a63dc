//! What a plan has pretended so far, laid over what the cluster holds.

use std::cell::RefCell;
use std::collections::BTreeMap;

use serde_json::Value;

use super::{Address, Selection};
use crate::stop::{Reason, Result};

enum Fate {
    Written {
        object: Value,
        created: bool,
    },
    Deleted,
    /// With the reason.
    Unknown(String),
}

#[derive(Default)]
pub(crate) struct Overlay {
    objects: RefCell<BTreeMap<Address, Fate>>,
}

fn plain(address: &Address) -> Address {
    Address { version: None, ..address.clone() }
}

impl Overlay {
    pub(crate) fn put(&self, address: &Address, object: Option<Value>, created: bool) {
        self.objects
            .borrow_mut()
            .insert(plain(address), object.map_or(Fate::Deleted, |object| Fate::Written { object, created }));
    }

    /// Notes that a controller will rewrite the object in answer to a step.
    pub(crate) fn unsettle(&self, address: Address, step: &str) {
        let reason = format!("it depends on what controllers make of {address} after {step}");
        self.doubt(address, &reason);
    }

    pub(crate) fn doubt(&self, address: Address, reason: &str) {
        self.objects.borrow_mut().insert(plain(&address), Fate::Unknown(reason.into()));
    }

    pub(crate) fn ensure_settled(&self, selection: &Selection) -> Result<()> {
        match selection.address().and_then(|address| self.objects.borrow().get(&address).and_then(Fate::reason)) {
            Some(reason) => Err(Reason::Unknown.because(reason)),
            None => Ok(()),
        }
    }

    /// Whether the plan has pretended anything about an object of this resource.
    pub(crate) fn touches(&self, resource: &str) -> bool {
        self.objects.borrow().keys().any(|address| address.resource == resource)
    }

    /// A live object as the plan has left it.
    pub(crate) fn over(&self, selection: &Selection, live: Value) -> Option<Value> {
        let address = Address::new(
            &selection.resource,
            live["metadata"]["namespace"].as_str(),
            live["metadata"]["name"].as_str()?,
        );
        match self.objects.borrow().get(&address) {
            Some(Fate::Written { object, .. }) => Some(object.clone()),
            Some(Fate::Deleted) => None,
            Some(Fate::Unknown(_)) | None => Some(live),
        }
    }

    /// One object as the plan has left it, given what the server holds.
    pub(crate) fn seen(&self, address: &Address, live: Option<&Value>) -> Option<Value> {
        match self.objects.borrow().get(&plain(address)) {
            Some(Fate::Written { object, .. }) => Some(object.clone()),
            Some(Fate::Deleted) => None,
            Some(Fate::Unknown(_)) | None => live.cloned(),
        }
    }

    /// The objects of a selection that exist only in the plan.
    pub(crate) fn created(&self, selection: &Selection) -> Vec<Value> {
        let within = |address: &Address| {
            address.resource == selection.resource
                && selection.namespace.as_ref().is_none_or(|_| selection.namespace == address.namespace)
                && selection.name.as_ref().is_none_or(|name| *name == address.name)
        };
        // Only `key=value` selectors are followed here. An object is left out of a list that uses other forms.
        let labelled = |object: &Value| {
            let mut pairs =
                selection.labels.iter().flat_map(|labels| labels.split(',')).map(|pair| pair.split_once('='));
            selection.fields.is_none()
                && pairs.all(|pair| pair.is_some_and(|(key, value)| object["metadata"]["labels"][key] == value))
        };
        let objects = self.objects.borrow();
        let created = objects.iter().filter_map(|(address, fate)| match fate {
            Fate::Written { object, created: true } if within(address) && labelled(object) => Some(object.clone()),
            _ => None,
        });
        created.collect()
    }
}

impl Fate {
    fn reason(&self) -> Option<String> {
        if let Self::Unknown(reason) = self { Some(reason.clone()) } else { None }
    }
}
