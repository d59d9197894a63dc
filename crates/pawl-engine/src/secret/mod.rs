//! Keeps secrets out of everything that people read.
//!
//! A value is secret by where it comes from: a Secret's data, Helm values outside the pipeline's `publicValues`,
//! sensitive inputs and a host's private files. It is followed from there in two ways.
//!
//! - Inside expressions it carries a mark, and so does whatever is computed from it. See [`marking`].
//! - Text from a server or a program has no marks, so the [`Masker`] searches it for the secrets that it has learnt.
//!   The journal keeps those that the run has put to use, so that a resume knows them too.
//!
//! Every exit (the event listener, the checkpoint, the history, Kubernetes Events and the error of a run) accepts only
//! a [`Masked`] value, and only the masker makes one.

mod addresses;
mod dictionary;
mod diff;
mod fields;
mod helm_values;
mod marking;
mod masked;
mod masker;
mod words;

pub(crate) use pawl_phases::jq::MASK;
use serde_json::Value;

pub use self::addresses::{may_hold_credentials, passwords_of_addresses};
pub(crate) use self::diff::SERVER_METADATA;
pub use self::fields::keys_of_written_credentials;
pub(crate) use self::helm_values::{VALUES_FIELDS, path_in_values};
pub(crate) use self::masked::{Mask, Masked};
pub(crate) use self::masker::Masker;

/// kubectl's copy of a whole manifest.
pub(crate) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// How base64 of gzip begins. Some controllers annotate an object with itself in this form.
const PACKED: &str = "H4sI";

/// Whether an object may be the origin of a secret.
pub(crate) fn holds_secrets(object: &Value) -> bool {
    object["kind"] == "Secret" || helm_values::may_hold_helm_values(object)
}

/// Whether an annotation repeats its object, secrets included.
pub(crate) fn is_copy_of_its_object(key: &str, text: &str) -> bool {
    key == LAST_APPLIED || text.starts_with(PACKED)
}
