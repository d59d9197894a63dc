//! How the checkpoint holds a value. This is part of the [format](super::format).

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A value in the ConfigMap, or the key under which the vault holds it because it is secret or large.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Stored {
    Plain(Value),
    Secret(String),
    Large(String),
    /// It is secret where its marks say so, which are another value in the vault.
    Marked {
        value: String,
        marks: String,
        /// It was computed by a step that had read a Secret or a sensitive input.
        sensitive: bool,
    },
}

impl Stored {
    pub(crate) fn key(&self) -> Option<&String> {
        match self {
            Self::Plain(_) => None,
            Self::Secret(key) | Self::Large(key) | Self::Marked { value: key, .. } => Some(key),
        }
    }

    pub(super) fn key_of_marks(&self) -> Option<&String> {
        if let Self::Marked { marks, .. } = self { Some(marks) } else { None }
    }

    pub(crate) fn is_secret(&self) -> bool {
        matches!(self, Self::Secret(_) | Self::Marked { .. })
    }

    /// Whether a step that reads it counts as sensitive.
    pub(crate) fn is_sensitive(&self) -> bool {
        matches!(self, Self::Secret(_) | Self::Marked { sensitive: true, .. })
    }
}
