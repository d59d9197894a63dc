//! The objects of a list, which stay text until somebody needs them.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::{ApiError, Served};

/// Two listed objects with the same fingerprint are equal in every field.
///
/// A `resourceVersion` would not do: what is served of a stored object changes with its CRD's defaults and conversion.
pub(crate) type Fingerprint = [u8; 32];

#[derive(Deserialize)]
pub(super) struct Page<'p> {
    #[serde(default)]
    pub(super) metadata: Value,
    #[serde(borrow)]
    pub(super) items: Option<Vec<&'p RawValue>>,
}

pub(crate) enum Listed<'p> {
    Sent(&'p RawValue, &'p Served),
    Parsed(Value),
}

impl Listed<'_> {
    /// `None` for an object that no server has sent.
    pub(crate) fn fingerprint(&self) -> Option<Fingerprint> {
        let Self::Sent(text, served) = self else { return None };
        Some(Sha256::new().chain_update(&served.api_version).chain_update(text.get()).finalize().into())
    }

    pub(crate) fn parse(self) -> Result<Value, ApiError> {
        match self {
            Self::Parsed(object) => Ok(object),
            Self::Sent(text, served) => {
                let mut object: Value = serde_json::from_str(text.get()).map_err(ApiError::unanswered)?;
                // The items of a list of built-in objects lack both.
                object["apiVersion"] = served.api_version.as_str().into();
                object["kind"] = served.kind.as_str().into();
                Ok(object)
            }
        }
    }
}
