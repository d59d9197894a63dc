//! What each `keep` expression made of the objects that it last saw.
//!
//! Each step lists afresh, but few objects change between two steps, and `keep` depends on nothing but its object. On a
//! large cluster, parsing and running it again would be most of a run's CPU.

use std::cell::RefCell;
use std::collections::HashMap;

use crate::cluster::Fingerprint;

/// For each object, its `NAMESPACE/NAME` and what was kept as JSON text, unless nothing was.
pub(super) type Kept = HashMap<Fingerprint, Option<(Box<str>, Box<str>)>>;

/// For one pipeline, since an expression calls that pipeline's functions. It holds one list for each resource and
/// expression, so it does not grow in a loop.
#[derive(Default)]
pub(crate) struct KeepMemo(RefCell<HashMap<(String, String), Kept>>);

impl KeepMemo {
    pub(super) fn take(&self, resource: &str, keep: &str) -> Kept {
        self.0.borrow_mut().remove(&(resource.into(), keep.into())).unwrap_or_default()
    }

    pub(super) fn put(&self, resource: &str, keep: &str, kept: Kept) {
        self.0.borrow_mut().insert((resource.into(), keep.into()), kept);
    }
}
