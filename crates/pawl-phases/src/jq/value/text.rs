//! How jq's standard functions and its error messages see a value: as text, as a number or as a sequence.

use std::fmt;

use jaq_core::ValT as _;
use jaq_json::Val;

use super::Metered;
use crate::jq::{cost, size};

impl jaq_std::ValT for Metered {
    fn into_seq<S: FromIterator<Self>>(self) -> Result<S, Self> {
        if matches!(self.val, Val::Arr(_)) { Ok(self.values().flatten().collect()) } else { Err(self) }
    }

    fn is_int(&self) -> bool {
        self.val.is_int()
    }

    fn as_isize(&self) -> Option<isize> {
        self.val.as_isize()
    }

    fn as_f64(&self) -> Option<f64> {
        cost::read_bytes(size::own_bytes(&self.val));
        self.val.as_f64()
    }

    fn is_utf8_str(&self) -> bool {
        self.val.is_utf8_str()
    }

    /// Serves the functions that look at one end of a string.
    fn as_bytes(&self) -> Option<&[u8]> {
        self.val.as_bytes().inspect(|bytes| cost::copy_bytes(bytes.len()))
    }

    /// Serves the functions that go through a string.
    fn as_utf8_bytes(&self) -> Option<&[u8]> {
        self.val.as_utf8_bytes().inspect(|bytes| cost::read_bytes(bytes.len()))
    }

    fn as_sub_str(&self, part: &[u8]) -> Self {
        Self::scalar(self.val.as_sub_str(part))
    }

    fn from_utf8_bytes(bytes: impl AsRef<[u8]> + Send + 'static) -> Self {
        cost::read_bytes(bytes.as_ref().len());
        Self::built(Val::from_utf8_bytes(bytes), 0)
    }
}

impl fmt::Display for Metered {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        cost::print(&self.val);
        self.val.fmt(f)
    }
}
