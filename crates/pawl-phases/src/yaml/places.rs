//! What kind of value each place in a file takes. [`retyping`](super::retyping) judges an unquoted word by that.

use super::tree::{Kind, Node};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    /// One of pawl's own fields. Those that take a number or a boolean also take it in quotes.
    Field,
    /// A map whose keys the author chooses, and whose values are fields.
    Named,
    /// Only text can stand here.
    Text,
    /// Any value can: an item, or an argument of an include.
    Anything,
    /// The inputs of a pipeline, and one of them.
    Inputs,
    Input,
    /// The default of an input without a `type`. It is text, yet its author may have meant a boolean.
    Untyped,
    /// Kubernetes' own object, or a part of it.
    Object(Part, Judge),
    /// A file of tests or a part of it, and what a test is `given`.
    Tests,
    Scene,
    Revisions,
    Patches,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    Whole,
    Metadata,
    Container,
    Text,
    /// A file's permissions, which are written in octal.
    Mode,
    /// A container's share of a resource, for which `1.0` and `1` are the same.
    Quantity,
    Other,
}

/// Who would notice a number where Kubernetes wants text.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Judge {
    ApiServer,
    Nobody,
}

impl Place {
    /// The place of the value of `key`, in a `map` that stands here. A list's items have the place of the list.
    pub(super) fn inside(self, map: &Node, key: &str) -> Self {
        let without_server = |part| Self::Object(part, Judge::Nobody);
        match (self, key) {
            (Self::Field, "forEach" | "with") => Self::Anything,
            (Self::Field, "objects") => Self::Object(Part::Whole, Judge::ApiServer),
            (Self::Field, "spec" | "configuration") => Self::Object(Part::Other, Judge::ApiServer),
            (Self::Field, "command" | "name" | "namespace" | "release" | "version" | "node") => Self::Text,
            (Self::Field, "read" | "capture" | "until" | "guard" | "env" | "labels" | "versions") => Self::Named,
            (Self::Field, "inputs") => Self::Inputs,
            (Self::Inputs, _) => Self::Input,
            (Self::Input, "default" | "preview") => match text_under(map, "type") {
                None => Self::Untyped,
                Some("boolean") => Self::Object(Part::Other, Judge::Nobody),
                Some("integer") => Self::Anything,
                Some(_) => Self::Text,
            },
            (Self::Named | Self::Input, _) => Self::Field,

            (Self::Tests, "given") => Self::Scene,
            (Self::Tests, "expect") | (Self::Scene, "inputs" | "charts") => Self::Text,
            (Self::Scene | Self::Revisions, "objects" | "hooks") | (Self::Patches, _) => without_server(Part::Whole),
            (Self::Revisions, "values" | "defaults") => without_server(Part::Other),
            (Self::Scene, "patches") => Self::Patches,
            (Self::Scene, "releases") => Self::Revisions,
            (Self::Scene, "sources") => without_server(Part::Other),

            (Self::Object(part, judge), _) => Self::Object(part.inside(map, key), judge),
            _ => self,
        }
    }
}

impl Part {
    fn inside(self, map: &Node, key: &str) -> Self {
        let has_text_as_data = || matches!(text_under(map, "kind"), None | Some("ConfigMap" | "Secret"));
        let lowered = |end: &str| key.to_ascii_lowercase().ends_with(end);
        match (self, key) {
            (Self::Text, _) => Self::Text,
            (Self::Whole, "items") => Self::Whole,
            (Self::Whole, "data" | "stringData") if has_text_as_data() => Self::Text,
            (Self::Metadata, "name" | "namespace" | "labels" | "annotations" | "resourceVersion" | "uid") => Self::Text,
            (Self::Container, "name" | "image" | "command" | "args" | "value") => Self::Text,
            (Self::Container, "env") | (_, "containers" | "initContainers") => Self::Container,
            (_, "limits" | "requests") | (Self::Quantity, _) => Self::Quantity,
            (_, "metadata") => Self::Metadata,
            (_, "matchLabels") => Self::Text,
            // A condition's `True` is text.
            (Self::Other, "status") if text_under(map, "type").is_some() && text_under(map, key).is_some() => {
                Self::Text
            }
            _ if ["mode", "permissions", "umask"].into_iter().any(lowered) => Self::Mode,
            _ => Self::Other,
        }
    }
}

fn text_under<'n>(map: &'n Node, key: &str) -> Option<&'n str> {
    let Kind::Map { entries, .. } = &map.kind else { return None };
    entries.iter().rfind(|entry| entry.key.text() == Some(key))?.value.text()
}
