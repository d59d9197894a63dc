//! What a view keeps of each object.

use pawl_phases::jq::{Data, RunError, Sharing};
use pawl_phases::model::Expr;
use serde_json::Value;

use super::{KeepMemo, Objects};
use crate::cluster::{Selection, reference};
use crate::secret::{Masker, holds_helm_values, holds_secrets};
use crate::stop::{Reason, Result};

#[derive(Clone, Copy)]
pub(crate) enum Shape<'a> {
    Whole,
    /// Whole, but as JSON text. One that may hold secrets stays a value, to be shown to the masker at each read.
    Compact,
    /// The first output of a source's `keep`, as JSON text, which takes a fifth of the memory of a value.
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
    pub(crate) fn value(self, held: &Value) -> Value {
        match (self, held) {
            (Self::Keep(..) | Self::Compact, Value::String(text)) => {
                serde_json::from_str(text).expect("the view wrote this JSON")
            }
            _ => held.clone(),
        }
    }

    pub(super) fn data<'h>(self, held: &'h Value, sharing: &mut Sharing<'h>) -> Data {
        match (self, held) {
            (Self::Keep(..) | Self::Compact, Value::String(text)) => sharing.data(text),
            _ => Data::from(held),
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
            Self::Compact if !holds_secrets(&object) => Some(object.to_string().into()),
            Self::Whole | Self::Compact => Some(object),
            Self::Labels => Some(object["metadata"]["labels"].take()),
            Self::Decoded(_, decode) => Some(decode(&object).map_err(|error| Reason::Failed.because(about(&error)))?),
            Self::Keep(expr, _) => {
                // What is kept no longer shows where it came from, and a view may serve later steps too.
                masker.learn_object(&object);
                let outputs = expr.program().run(&Data::from(&object), Vec::new());
                let kept = outputs.and_then(|all| all.first().map(Data::json_text).transpose()).map_err(|error| {
                    let reason = match error {
                        RunError::Interrupted => Reason::Interrupted,
                        RunError::Withheld => Reason::Unknown,
                        _ => Reason::Failed,
                    };
                    reason.because(about(&error))
                })?;
                if holds_helm_values(&object) {
                    kept.iter().for_each(|kept| _ = masker.keeps_secret(kept));
                }
                kept.map(Value::String)
            }
        };
        let has_changed = objects.get(&key) != kept.as_ref();
        match kept {
            Some(kept) => objects.insert(key, kept),
            None => objects.remove(&key),
        };
        Ok(has_changed)
    }
}
