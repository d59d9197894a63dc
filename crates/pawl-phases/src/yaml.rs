//! YAML, within stated limits.
//!
//! | Text | Is read by | Rule |
//! |---|---|---|
//! | What Helm or kubectl wrote, or will read | [`parse`], [`documents`] | Exactly as they read it |
//! | What people write for pawl | `phase_file`, [`test_file`], [`object`] | No word is retyped in silence |
//! | Versions and inputs | [`verbatim`] | Every scalar is the text that was typed |
//!
//! [`print`] quotes whatever any reader might retype, and [`rewrite`] edits a text in place.

mod align;
mod layout;
mod message;
mod places;
mod print;
mod read;
mod retyping;
mod rewrite;
mod scalar;
mod stream;
#[cfg(test)]
mod tests;
mod tree;

use std::borrow::Cow;
use std::fmt;

use serde::de::DeserializeOwned;
use serde_json::Value;

use self::places::{Judge, Part, Place};
use self::print::{Printer, Spelt};
use self::read::Reading;
pub use self::rewrite::rewrite;

/// The largest document, in bytes.
pub const MAX_BYTES: usize = 8 << 20;
/// The deepest nesting of maps and lists.
const MAX_DEPTH: usize = 64;
/// The most nodes in a document, and the most that aliases may expand to.
const MAX_NODES: usize = 250_000;

/// Why a text is not the YAML that was wanted.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
    /// Line and column, counted from 1.
    pub position: Option<(usize, usize)>,
}

impl Error {
    fn at(position: (usize, usize), message: &str) -> Self {
        let (line, column) = position;
        Self { message: format!("{message} at line {line}, column {column}"), position: Some(position) }
    }
}

impl From<serde_saphyr::Error> for Error {
    fn from(error: serde_saphyr::Error) -> Self {
        let position = error.location().map(|at| (at.line() as usize, at.column() as usize));
        Self { message: error.render_with_formatter(&message::Plain), position }
    }
}

/// Parses one document as Helm and kubectl do. Empty ones before and after it are ignored.
pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, Error> {
    // serde's own words would quote a value, which may be secret.
    let misshapen = |_| Error { message: "the document is not of the expected shape".into(), position: None };
    serde_json::from_value(value(text, Reading::Kubernetes)?).map_err(misshapen)
}

/// Parses every document of a stream as Helm and kubectl do, leaving out the empty ones.
pub fn documents(text: &str) -> Result<Vec<Value>, Error> {
    check_size(text)?;
    let values = tree::documents(text).map(|document| Reading::Kubernetes.value(&document?.root));
    values.filter(|value| !matches!(value, Ok(Value::Null))).collect()
}

/// Parses one document and keeps each scalar as it was written, so that `1.10` and `00123456` survive.
pub fn verbatim(text: &str) -> Result<Value, Error> {
    value(text, Reading::Verbatim)
}

/// Parses a `pipeline.yaml` or a file of steps.
pub(crate) fn phase_file<T: DeserializeOwned>(text: &str) -> Result<T, Error> {
    authored_at(Place::Field, text)
}

/// Parses a file of a pipeline's tests.
pub fn test_file<T: DeserializeOwned>(text: &str) -> Result<T, Error> {
    authored_at(Place::Tests, text)
}

fn authored_at<T: DeserializeOwned>(place: Place, text: &str) -> Result<T, Error> {
    check_size(text)?;
    let text = stream::only_document(text)?;
    match first_document(&text) {
        Ok(Some(document)) => authored(&retyping::prevent(&text, &document.root, place, true)?),
        Ok(None) => authored(&text),
        // The typed reader may find an earlier fault.
        Err(error) => authored::<T>(&text).and(Err(error)),
    }
}

/// Parses an object or a list of them as kubectl does, for a reader that has no API server to refuse a mistyped word.
pub fn object(text: &str) -> Result<Value, Error> {
    check_size(text)?;
    let text = stream::only_document(text)?;
    let Some(document) = first_document(&text)? else { return Ok(Value::Null) };
    match retyping::prevent(&text, &document.root, Place::Object(Part::Whole, Judge::Nobody), false)? {
        Cow::Borrowed(_) => Reading::Kubernetes.value(&document.root),
        Cow::Owned(quoted) => value(&quoted, Reading::Kubernetes),
    }
}

/// Parses one document into one of pawl's own types. A field that takes text gets what was typed.
pub fn authored<T: DeserializeOwned>(text: &str) -> Result<T, Error> {
    check_size(text)?;
    let options = serde_saphyr::options! {
        legacy_octal_numbers: true,
        // A snippet would quote the document, which may hold secrets.
        with_snippet: false,
        // A commit such as 1234e567 is text, not an infinite number.
        non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::AsString,
        budget: serde_saphyr::budget! { max_depth: MAX_DEPTH, max_nodes: MAX_NODES },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_NODES },
    };
    Ok(serde_saphyr::from_str_with_options(&stream::only_document(text)?, options)?)
}

/// Writes a value as one document.
pub fn print(value: &Value) -> String {
    let mut text = String::new();
    write(&mut text, value);
    text
}

/// As [`print`], to an output that never fails.
pub(crate) fn write(output: &mut impl fmt::Write, value: &Value) {
    Printer { output, allows_blocks: true }.block(Spelt::anew(value), 0).expect("the output never fails");
}

fn value(text: &str, reading: Reading) -> Result<Value, Error> {
    check_size(text)?;
    let text = stream::only_document(text)?;
    first_document(&text)?.map_or(Ok(Value::Null), |document| reading.value(&document.root))
}

/// The rest of the text is read too, since a fault may follow the document.
fn first_document(text: &str) -> Result<Option<tree::Document<'_>>, Error> {
    Ok(tree::documents(text).collect::<Result<Vec<_>, _>>()?.into_iter().next())
}

fn check_size(text: &str) -> Result<(), Error> {
    if text.len() > MAX_BYTES {
        return Err(Error { message: format!("larger than the limit of {} MiB", MAX_BYTES >> 20), position: None });
    }
    Ok(())
}
