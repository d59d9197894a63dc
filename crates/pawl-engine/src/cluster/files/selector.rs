//! Label and field selectors, judged as the API server judges them.

use serde_json::Value;

use crate::cluster::Selection;

pub(super) struct Selector<'a> {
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
    pub(super) fn of(selection: &'a Selection) -> Result<Self, String> {
        let parse = |text: &'a Option<String>| -> Result<Vec<_>, String> {
            let terms = terms(text.as_deref().unwrap_or_default());
            terms.map(|term| Requirement::parse(term).ok_or_else(|| format!("`{term}` is not a selector"))).collect()
        };
        let (labels, mut fields) = (parse(&selection.labels)?, parse(&selection.fields)?);
        for (key, value) in [("metadata.namespace", &selection.namespace), ("metadata.name", &selection.name)] {
            fields.extend(value.as_deref().map(|value| Requirement { key, values: Some(vec![value]), negated: false }));
        }
        Ok(Self { labels, fields })
    }

    pub(super) fn matches(&self, object: &Value) -> bool {
        let field_holds = |field: &Requirement| match field.key.split('.').fold(object, |value, key| &value[key]) {
            // The server leaves out a field that has its zero value.
            Value::Null => field.values.iter().flatten().any(|it| ["", "false", "0"].contains(it)) != field.negated,
            Value::String(text) => field.allows(Some(text)),
            other => field.allows(Some(&other.to_string())),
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
