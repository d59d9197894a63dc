//! The outcome of one look at a condition. Readiness is never a bare boolean.

use serde_json::{Value, json};

use crate::cluster::Address;
use crate::event::{Diagnosis, Progress};

pub(super) enum Verdict {
    /// With the UID and generation of what was judged. A stability window restarts when they change.
    Holds(Vec<Value>),
    Pending(Box<Pending>),
}

#[derive(Default)]
pub(super) struct Pending {
    pub(super) diagnosis: Diagnosis,
    /// Where the search for a cause begins, as `depends_on` in `phases/causes.jq` names objects.
    pub(super) suspects: Vec<Value>,
    /// The objects that an operator could accept.
    pub(super) at_fault: Vec<String>,
    pub(super) progress: Option<Progress>,
}

impl Pending {
    pub(super) fn on(object: &Address, clause: &str, observed: impl ToString) -> Self {
        let diagnosis = Diagnosis::new("", Some(object.to_string()), clause, observed);
        Self { diagnosis, suspects: vec![json!(object)], ..Self::default() }
    }
}
