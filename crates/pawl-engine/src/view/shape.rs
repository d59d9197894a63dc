//! What a view keeps of each object.

use pawl_phases::jq::{Data, Marks, RunError, Sharing};
use pawl_phases::model::Expr;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{KeepMemo, Objects};
use crate::cluster::{Selection, reference};
use crate::secret::{Masker, holds_secrets};
use crate::stop::{Reason, Result};

#[derive(Clone, Copy)]
pub(crate) enum Shape<'a> {
    Whole,
    /// Whole, but as JSON text. One that may hold secrets has that text in a list, and is marked when it is read.
    /// Read it only through [`View::as_data`](super::View::as_data), which may use it up.
    Compact,
    /// The first output of a source's `keep`, as JSON text, which takes a fifth of the memory of a value. If it holds a
    /// secret, it is a pair of that text and its marks.
    Keep(&'a Expr, &'a KeepMemo),
    Labels,
    /// What a function makes of it. The name tells it from other shapes.
    Decoded(&'static str, fn(&Value) -> anyhow::Result<Value>),
}

impl<'a> Shape<'a> {
    pub(super) fn name(self) -> &'a str {
        match self {
            Self::Whole => "",
            Self::Compact => "compact",
            Self::Keep(expr, _) => expr.text(),
            Self::Labels => "labels",
            Self::Decoded(name, _) => name,
        }
    }

    /// What the view holds of an object, as an expression sees it.
    pub(crate) fn data<'h>(self, held: &'h Value, sharing: &mut Sharing<'h>, masker: &Masker) -> Data {
        match (self, held) {
            (Self::Keep(..) | Self::Compact, Value::String(text)) => sharing.data(text),
            (Self::Keep(..), marked) => {
                let marks = Marks::deserialize(&marked[1]).expect("the view wrote these marks");
                Data::from_json_text(kept_text(marked)).with_marks(&marks)
            }
            (Self::Compact, wrapped) => {
                let text = kept_text(wrapped);
                sharing.count_apart(text);
                masker.listed_object(&serde_json::from_str(text).expect("the view wrote this JSON"))
            }
            _ => masker.listed_object(held),
        }
    }

    /// Tells whether what is kept has changed.
    pub(super) fn put(
        self,
        objects: &mut Objects,
        selection: &Selection,
        mut object: Value,
        masker: &Masker,
    ) -> Result<bool> {
        let key = reference(&object);
        let about = |error: &dyn std::fmt::Display| format!("{} {key}: {error}", selection.resource);
        if let (None, Some(metadata)) = (&selection.name, object["metadata"].as_object_mut()) {
            metadata.remove("managedFields");
        }
        let kept = match self {
            Self::Compact if holds_secrets(&object) => Some(json!([object.to_string()])),
            Self::Compact => Some(object.to_string().into()),
            Self::Whole => Some(object),
            Self::Labels => Some(object["metadata"]["labels"].take()),
            Self::Decoded(_, decode) => Some(decode(&object).map_err(|error| Reason::Failed.because(about(&error)))?),
            Self::Keep(expr, _) => {
                let outputs = expr.program().run(&masker.listed_object(&object), Vec::new());
                outputs.and_then(|all| all.first().map(as_held).transpose()).map_err(|error| {
                    let reason = match error {
                        RunError::Interrupted => Reason::Interrupted,
                        RunError::Withheld => Reason::Unknown,
                        _ => Reason::Failed,
                    };
                    reason.because(about(&error))
                })?
            }
        };
        let has_changed = objects.get(&key) != kept.as_ref();
        match kept {
            // A text that was printed has up to twice the room that it needs, and its copy has none to spare.
            Some(Value::String(text)) => objects.insert(key, text.as_str().into()),
            Some(kept) => objects.insert(key, kept),
            None => objects.remove(&key),
        };
        Ok(has_changed)
    }
}

fn as_held(kept: &Data) -> std::result::Result<Value, RunError> {
    let text = kept.json_text()?;
    Ok(if kept.has_secret() { json!([text, kept.marks()]) } else { text.into() })
}

/// The JSON text of what [`Shape::Keep`] or [`Shape::Compact`] holds.
pub(crate) fn kept_text(held: &Value) -> &str {
    held.as_str().or(held[0].as_str()).expect("the view wrote this text")
}
