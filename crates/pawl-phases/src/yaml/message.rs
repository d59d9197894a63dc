//! The words of a YAML error. They may name a key or a misspelt keyword, but no other value: it may be secret.

use std::borrow::Cow;

use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::granit_parser::{ErrorKind, ScanError};
use serde_saphyr::{Error, MessageFormatter, UserMessageFormatter};

use super::{MAX_DEPTH, MAX_NODES};

pub(super) struct Plain;

impl MessageFormatter for Plain {
    fn format_message<'a>(&self, error: &'a Error) -> Cow<'a, str> {
        Cow::Owned(match error {
            Error::SerdeInvalidType { expected, .. } => format!("invalid type: expected {expected}"),
            Error::SerdeInvalidValue { expected, .. } => format!("invalid value: expected {expected}"),
            Error::UnsupportedTag { .. }
            | Error::TaggedEnumMismatch { .. }
            | Error::TaggedStructFieldName { .. }
            | Error::TaggedScalarCannotDeserializeIntoString { .. } => {
                "a tag is not allowed here; quote a value that begins with `!`".into()
            }
            Error::NonFiniteFloat { .. } => "expected a finite number".into(),
            Error::Budget { breach, .. } => limit_passed(breach),
            Error::AliasReplayLimitExceeded { .. } | Error::AliasExpansionLimitExceeded { .. } => too_many_nodes(),
            other => return UserMessageFormatter.format_message(other),
        })
    }
}

fn limit_passed(breach: &BudgetBreach) -> String {
    let defaults = serde_saphyr::Budget::default();
    match breach {
        BudgetBreach::Depth { .. } => too_deep(),
        BudgetBreach::Nodes { .. } | BudgetBreach::Events { .. } => too_many_nodes(),
        BudgetBreach::Documents { .. } => format!("more documents than the limit of {}", defaults.max_documents),
        BudgetBreach::SequenceUnbalanced => "a list or a map is not closed".into(),
        _ => "its anchors, aliases or merge keys pass the limit of what they may expand to".into(),
    }
}

pub(super) fn of_syntax(error: &ScanError) -> String {
    match error.kind() {
        ErrorKind::RecursionLimitExceeded => too_deep(),
        _ => error.info(),
    }
}

pub(super) fn too_deep() -> String {
    format!("nested deeper than the limit of {MAX_DEPTH} levels")
}

pub(super) fn too_many_nodes() -> String {
    format!("more nodes than the limit of {MAX_NODES}, with aliases expanded")
}
