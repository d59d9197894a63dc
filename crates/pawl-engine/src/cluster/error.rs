//! A failed request, and what may be concluded from it.

use std::fmt;
use std::time::Duration;

use serde::de::IgnoredAny;
use serde_json::Value;

use crate::stop::{Reason, Stop};

/// In bytes. It leaves room for the longest name and for a webhook's URL.
const LONGEST_QUOTE: usize = 300;

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) struct ApiError {
    /// The HTTP status, or `None` if no answer arrived.
    pub(crate) code: Option<u16>,
    message: String,
    pub(crate) retry_after: Duration,
    /// The name of the object that the answer is about. With one, its kind is served at this version.
    object: Option<String>,
    /// It comes from a cluster that is read from files, and is what the work stops for.
    of_files: Option<Reason>,
}

impl ApiError {
    pub(crate) fn unanswered(error: impl Into<anyhow::Error>) -> Self {
        Self {
            code: None,
            message: format!("{:#}", error.into()),
            retry_after: Duration::ZERO,
            object: None,
            of_files: None,
        }
    }

    /// From an error reply, which a proxy or an unknown path gives as plain text rather than as a Status.
    pub(crate) fn answered(code: u16, body: &[u8], retry_after: Duration) -> Self {
        let status: Value = serde_json::from_slice(body).unwrap_or_default();
        let message = status["message"].as_str().map_or_else(|| String::from_utf8_lossy(body), Into::into);
        let object = status["details"]["name"].as_str().map(Into::into);
        Self { code: Some(code), message: without_documents(message.trim()), retry_after, object, of_files: None }
    }

    /// The files that stand for the cluster do not have the answer.
    pub(super) fn unknown(why: impl ToString) -> Self {
        Self { of_files: Some(Reason::Unknown), ..Self::unanswered(anyhow::Error::msg(why.to_string())) }
    }

    /// One of those files cannot be read.
    pub(super) fn damaged(why: anyhow::Error) -> Self {
        Self { of_files: Some(Reason::BadInput), ..Self::unanswered(why) }
    }

    pub(crate) fn stop_of_files(&self) -> Option<Stop> {
        self.of_files.map(|reason| reason.because(&self.message))
    }

    pub(crate) fn is(&self, code: u16) -> bool {
        self.code == Some(code)
    }

    /// The path itself is unknown: the kind is not served at this version.
    pub(crate) fn unserved(&self) -> bool {
        self.is(404) && self.object.is_none()
    }

    pub(crate) fn may_pass(&self) -> bool {
        match self.code {
            None if self.of_files.is_some() => false,
            None => !self.message.contains("invalid peer certificate"),
            // An admission webhook chooses its own code, and its no is final unless it says that the object is busy.
            Some(_) if self.denied() => self.message.contains("in progress"),
            Some(408 | 409 | 410 | 429 | 500 | 502..=504) => true,
            // The kind may have moved to another version.
            Some(_) => self.unserved(),
        }
    }

    /// The write was certainly not stored. After any other error, it may have been.
    pub(crate) fn refused(&self) -> bool {
        matches!(self.code, Some(400..=407 | 409..=499)) || self.denied() || self.webhook_down()
    }

    pub(crate) fn webhook_down(&self) -> bool {
        self.message.contains("failed calling webhook")
    }

    /// The object would be larger than the server stores.
    pub(crate) fn too_large(&self) -> bool {
        self.is(413) || (self.is(422) && self.message.contains("Too long"))
    }

    /// The object of this name has changed or gone since it was read.
    pub(crate) fn outdated(&self, name: &str) -> bool {
        !self.denied() && (self.is(409) || self.is(404) && self.object.as_deref() == Some(name))
    }

    /// RBAC said no, as opposed to admission.
    pub(crate) fn not_permitted(&self) -> bool {
        self.is(403) && self.message.contains(" cannot ") && !self.denied()
    }

    pub(crate) fn dry_run_unsupported(&self) -> bool {
        self.of_files.is_some() || self.is(400) && self.message.contains("does not support dry run")
    }

    /// An admission webhook said no.
    pub(crate) fn denied(&self) -> bool {
        self.message.contains("denied the request")
    }
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.code {
            Some(code) => write!(f, "the API server answered {code}: {}", self.message),
            None if self.of_files.is_some() => f.write_str(&self.message),
            None => write!(f, "no answer from the API server: {}", self.message),
        }
    }
}

/// The server quotes a whole object when it refuses a patch, with whatever is secret in it. This leaves out each
/// quoted object or long string, and keeps what is said about it.
fn without_documents(mut message: &str) -> String {
    let mut plain = String::new();
    while let Some(start) = message.find(['"', '{']) {
        let (before, rest) = message.split_at(start);
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<IgnoredAny>();
        let length = match values.next() {
            Some(Ok(_)) => values.byte_offset(),
            // Go quotes some characters as JSON does not.
            _ => quoted_length(rest).unwrap_or(1),
        };
        let quoted = &rest[..length];
        let is_document = quoted.len() > LONGEST_QUOTE || quoted.starts_with("\"{");
        plain.extend([before, if is_document { "(left out)" } else { quoted }]);
        message = &rest[length..];
    }
    plain + message
}

/// The length of the string in double quotes with which the text begins.
fn quoted_length(text: &str) -> Option<usize> {
    let mut characters = text.strip_prefix('"')?.char_indices();
    while let Some((index, character)) = characters.next() {
        match character {
            '\\' => drop(characters.next()),
            '"' => return Some(index + 2),
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_keeps_its_cause_and_loses_the_object_that_it_quotes() {
        let message = r#"patch: Invalid value: "{\"spec\":\"hunter2\x00\"}": unknown field "spec.enabeld""#;
        assert_eq!(without_documents(message), r#"patch: Invalid value: (left out): unknown field "spec.enabeld""#);
        let long = format!(r#"Invalid value: {{"key":"{}"}}: field is immutable"#, "x".repeat(400));
        assert_eq!(without_documents(&long), "Invalid value: (left out): field is immutable");
    }

    #[test]
    fn a_quote_that_never_ends_is_kept() {
        assert_eq!(without_documents(r#"a "b {c"#), r#"a "b {c"#);
    }
}
