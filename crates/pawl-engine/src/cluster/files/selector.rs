//! Label and field selectors, judged as the API server judges them.

use std::borrow::Cow;

use serde_json::Value;

use crate::cluster::Selection;

/// The server leaves out a field that has one of these values.
const ZERO_VALUES: [&str; 3] = ["", "false", "0"];

/// The part of an object that a requirement is about.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Subject {
    Labels,
    Field(String),
}

/// Something that an object has: a label or a field with this value, or a label with any.
#[derive(Hash)]
pub(super) struct Clue<'a> {
    key: &'a str,
    value: Option<Cow<'a, str>>,
}

impl Subject {
    pub(super) fn clues_of<'a>(&'a self, object: &'a Value) -> Vec<Clue<'a>> {
        match self {
            Self::Field(key) => vec![Clue { key, value: field(object, key) }],
            Self::Labels => {
                let labels = object["metadata"]["labels"].as_object().into_iter().flatten();
                let clues = |(key, value): (&'a String, &'a Value)| {
                    [None, value.as_str().map(Cow::from)].map(|value| Clue { key, value })
                };
                labels.flat_map(clues).collect()
            }
        }
    }
}

fn field<'a>(object: &'a Value, key: &str) -> Option<Cow<'a, str>> {
    match key.split('.').fold(object, |value, key| &value[key]) {
        Value::Null => None,
        Value::String(text) => Some(text.into()),
        other => Some(other.to_string().into()),
    }
}

/// The label and field selectors of a selection. Its namespace and its name take no part.
pub(crate) struct Selector<'a> {
    labels: Vec<Requirement<'a>>,
    fields: Vec<Requirement<'a>>,
}

struct Requirement<'a> {
    key: &'a str,
    /// `None` asks only whether the key is there.
    values: Option<Vec<&'a str>>,
    negated: bool,
}

impl<'a> Selector<'a> {
    pub(crate) fn of(selection: &'a Selection) -> Result<Self, String> {
        let parse = |text: &'a Option<String>| -> Result<Vec<_>, String> {
            let terms = terms(text.as_deref().unwrap_or_default());
            terms.map(|term| Requirement::parse(term).ok_or_else(|| format!("`{term}` is not a selector"))).collect()
        };
        Ok(Self { labels: parse(&selection.labels)?, fields: parse(&selection.fields)? })
    }

    pub(super) fn selects_all(&self) -> bool {
        self.labels.is_empty() && self.fields.is_empty()
    }

    /// For each requirement that asks for something to be there, the clues of which a match has at least one.
    pub(super) fn clues(&self) -> Vec<(Subject, Vec<Clue<'a>>)> {
        let clues = |Requirement { key, values, .. }: &Requirement<'a>| match values {
            Some(values) => values.iter().map(|value| Clue { key, value: Some((*value).into()) }).collect(),
            None => vec![Clue { key, value: None }],
        };
        let labels = self.labels.iter().filter(|label| !label.negated).map(|label| (Subject::Labels, clues(label)));
        let fields = self.fields.iter().filter(|field| !field.negated && field.values.is_some() && !field.names_zero());
        labels.chain(fields.map(|field| (Subject::Field(field.key.into()), clues(field)))).collect()
    }

    /// Whether it compares a label or a field of this object that holds `part`.
    pub(super) fn reads(&self, part: &str, object: &Value) -> bool {
        let compared_labels = self.labels.iter().filter(|label| label.values.is_some());
        let labels =
            compared_labels.filter_map(|label| object["metadata"]["labels"][label.key].as_str().map(Cow::from));
        let fields = self.fields.iter().filter_map(|requirement| field(object, requirement.key));
        labels.chain(fields).any(|text| text.contains(part))
    }

    pub(crate) fn matches(&self, object: &Value) -> bool {
        let field_holds = |requirement: &Requirement| match field(object, requirement.key) {
            None => requirement.names_zero() != requirement.negated,
            Some(text) => requirement.allows(Some(&text)),
        };
        let labels = &object["metadata"]["labels"];
        self.fields.iter().all(field_holds) && self.labels.iter().all(|label| label.allows(labels[label.key].as_str()))
    }
}

/// Splits at the commas that stand outside brackets.
fn terms(selector: &str) -> impl Iterator<Item = &str> {
    let mut in_brackets = false;
    let separates = move |character| {
        in_brackets = (in_brackets || character == '(') && character != ')';
        character == ',' && !in_brackets
    };
    selector.split(separates).map(str::trim).filter(|term| !term.is_empty())
}

impl<'a> Requirement<'a> {
    fn parse(term: &'a str) -> Option<Self> {
        let (key, values, negated) = if let Some((head, list)) = term.split_once('(') {
            let (key, operator) = head.trim().rsplit_once(' ').filter(|(_, word)| ["in", "notin"].contains(word))?;
            (key, Some(list.strip_suffix(')')?.split(',').map(str::trim).collect()), operator == "notin")
        } else if let Some((key, value)) = term.split_once('=') {
            (key.trim_end_matches('!'), Some(vec![value.trim_start_matches('=').trim()]), key.ends_with('!'))
        } else {
            (term.trim_start_matches('!'), None, term.starts_with('!'))
        };
        let key = key.trim();
        let is_key = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
        is_key.then_some(Self { key, values, negated })
    }

    fn names_zero(&self) -> bool {
        self.values.iter().flatten().any(|value| ZERO_VALUES.contains(value))
    }

    fn allows(&self, found: Option<&str>) -> bool {
        found.is_some_and(|found| self.values.as_ref().is_none_or(|values| values.contains(&found))) != self.negated
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn selects(labels: &str, fields: &str) -> Result<bool, String> {
        let pod =
            json!({"metadata": {"labels": {"app": "shop", "tier": ""}}, "spec": {"nodeName": "a", "hostPID": true}});
        let selection = Selection { fields: Some(fields.into()), ..Selection::all("pods", None).labelled(labels) };
        Ok(Selector::of(&selection)?.matches(&pod))
    }

    #[test]
    fn every_form_of_label_selector_is_judged() {
        for labels in
            ["", "app", "!zone", "app=shop,tier=", "app == shop", "zone!=a", "app in (a, shop),zone notin (a)"]
        {
            assert_eq!(selects(labels, ""), Ok(true), "{labels}");
        }
        for labels in ["zone", "!app", "app=shop,zone=a", "app!=shop", "app notin (a,shop)", "zone in (a)"] {
            assert_eq!(selects(labels, ""), Ok(false), "{labels}");
        }
        for labels in ["app shop", "app within (a)", "=a", "app in (a"] {
            assert!(selects(labels, "").is_err(), "{labels}");
        }
    }

    #[test]
    fn a_field_that_is_left_out_has_its_zero_value() {
        assert_eq!(
            selects("", "spec.nodeName=a,spec.hostPID=true,spec.hostNetwork=false,status.phase!=Failed"),
            Ok(true)
        );
        assert_eq!([selects("", "spec.nodeName="), selects("", "status.phase=Failed")], [Ok(false), Ok(false)]);
    }
}
