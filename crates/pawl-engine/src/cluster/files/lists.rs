//! Parses what kubectl and the support bundle write.
//!
//! As one value, such a file would take fifteen times its size. So it is cut into its documents and their `items`, and
//! each item stays text until its turn comes.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail};
use pawl_phases::yaml;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Contents, budget};

/// A document up to this size is parsed whole, so that one item may have an alias of another.
const SMALL: usize = 256 << 10;

pub(super) struct Document<'t> {
    /// All but the fields below.
    pub(super) head: Value,
    /// `None` unless it is a list.
    pub(super) items: Option<Vec<Item<'t>>>,
    /// The `objects` of a snapshot in JSON.
    pub(super) objects: Option<&'t RawValue>,
}

pub(super) enum Item<'t> {
    Json(&'t RawValue),
    /// A list of this one item, which is a part of the whole text.
    Yaml {
        part: &'t str,
        whole: &'t str,
    },
    Parsed(Value),
}

impl Item<'_> {
    pub(super) fn parse(self) -> Result<Value> {
        match self {
            Self::Json(json) => {
                budget::check_object(json.get())?;
                Ok(serde_json::from_str(json.get())?)
            }
            Self::Yaml { part, whole } => Ok(parse(part, part, whole)?[0].take()),
            Self::Parsed(value) => Ok(value),
        }
    }
}

/// Hands over each document that is not empty, and counts them.
pub(super) fn each_document(text: &str, mut take: impl FnMut(Document) -> Result<()>) -> Result<usize> {
    let text = text.trim_start_matches('\u{feff}');
    let json = || serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let mut json_fault = None;
    if text.trim_start().starts_with('{') {
        match json().find_map(Result::err) {
            Some(fault) if fault.is_eof() => bail!("it is cut short"),
            Some(fault) => json_fault = Some(fault),
            None => return json().try_fold(0, |count, document| take(of_json(document?)?).map(|()| count + 1)),
        }
    }
    let mut count = 0;
    for piece in cut_before(text, |line| line.starts_with("---")) {
        let parsed = of_yaml(piece, text, SMALL);
        let is_no_yaml = |error: anyhow::Error| match &json_fault {
            Some(fault) => anyhow!("it is neither JSON ({fault}) nor YAML ({error})"),
            None => error,
        };
        if let Some(document) = parsed.map_err(is_no_yaml)? {
            take(document)?;
            count += 1;
        }
    }
    Ok(count)
}

fn of_json(json: &RawValue) -> Result<Document<'_>> {
    budget::check_outline(json.get())?;
    let mut fields: BTreeMap<String, &RawValue> =
        serde_json::from_str(json.get()).ok().context("a document is not a map")?;
    let kind: String = fields.get("kind").and_then(|kind| serde_json::from_str(kind.get()).ok()).unwrap_or_default();
    let objects = if kind == Contents::KIND { fields.remove("objects") } else { None };
    let items = fields.get("items").filter(|_| kind.ends_with("List"));
    let items = items.and_then(|items| serde_json::from_str::<Vec<&RawValue>>(items.get()).ok());
    if items.is_some() {
        fields.remove("items");
    }
    let head = serde_json::to_string(&fields)?;
    budget::check_object(&head)?;
    let items = items.map(|items| items.into_iter().map(Item::Json).collect());
    Ok(Document { head: serde_json::from_str(&head)?, items, objects })
}

/// `piece` is a part of `whole`, in which lines are counted.
fn of_yaml<'t>(piece: &'t str, whole: &'t str, small: usize) -> Result<Option<Document<'t>>> {
    let mut rest = String::new();
    let mut items = Vec::new();
    let begins_a_key = |line: &str| line.starts_with(|c: char| !c.is_whitespace() && !"#-".contains(c));
    for field in cut_before(piece, begins_a_key) {
        let Some((key, list)) = list_of_items(field).filter(|_| piece.len() > small) else {
            rest += field;
            continue;
        };
        rest += key;
        let margin = list.len() - list.trim_start_matches(' ').len();
        for part in cut_before(list, |line| has_a_dash_at(line, margin)) {
            items.push(Item::Yaml { part, whole });
            budget::check_count(items.len())?;
        }
    }
    let mut head = parse(&rest, piece, whole)?;
    let is_a_list = head["kind"].as_str().is_some_and(|kind| kind.ends_with("List"));
    let is_cut_short = head["kind"].is_null();
    let items = match head.get_mut("items") {
        Some(Value::Array(parsed)) if is_a_list => Some(parsed.drain(..).map(Item::Parsed).collect()),
        _ if items.is_empty() => None,
        _ if is_a_list => Some(items),
        _ if is_cut_short => None,
        _ => return Ok(Some(Document { head: parse(piece, piece, whole)?, items: None, objects: None })),
    };
    Ok((!head.is_null()).then_some(Document { head, items, objects: None }))
}

/// Parts the field `items` before the line of its first dash.
fn list_of_items(field: &str) -> Option<(&str, &str)> {
    let is_blank = |line: &str| matches!(line.trim_start().chars().next(), None | Some('#'));
    let blank = field.strip_prefix("items:")?.split_inclusive('\n').take_while(|line| is_blank(line));
    let (key, list) = field.split_at("items:".len() + blank.map(str::len).sum::<usize>());
    (key.ends_with('\n') && has_a_dash_at(list.trim_start_matches(' '), 0)).then_some((key, list))
}

fn has_a_dash_at(line: &str, column: usize) -> bool {
    let rest = line.trim_start_matches(' ');
    line.len() - rest.len() == column && rest.strip_prefix('-').is_some_and(|it| it.starts_with(char::is_whitespace))
}

/// `place` is the part of `whole` in which a fault is said to lie.
fn parse(text: &str, place: &str, whole: &str) -> Result<Value> {
    yaml::object(text).map_err(|error| {
        match whole[..place.as_ptr().addr() - whole.as_ptr().addr()].matches('\n').count() {
            0 if text.len() == place.len() => error.into(),
            lines => anyhow!("in the part that begins at line {}: {error}", lines + 1),
        }
    })
}

fn cut_before(text: &str, begins_a_piece: impl Fn(&str) -> bool) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let mut lines = rest.split_inclusive('\n');
        let first = lines.next()?.len();
        let others: usize = lines.take_while(|line| !begins_a_piece(line)).map(str::len).sum();
        let piece;
        (piece, rest) = rest.split_at(first + others);
        Some(piece)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const LISTS: [&str; 4] = [
        "# a dump\napiVersion: v1\nitems:\n- a: |\n    - text\n\n    ---\n# note\n-\n  b: [1]\nkind: List\n",
        "kind: List\nitems: # all\n\n  # first\n  - c:\n    - 1\n  - d: 2\nrules:\n- e\n",
        "{kind: List, items: [f]}\n",
        "kind: Cart\nitems:\n- g\n",
    ];

    fn whole(Document { mut head, items, .. }: Document) -> Value {
        if let Some(items) = items {
            head["items"] = items.into_iter().map(|item| item.parse().unwrap()).collect();
        }
        head
    }

    fn read(text: &str) -> Result<Vec<Value>> {
        let mut documents = Vec::new();
        let keep = |document: Document| {
            documents.push(whole(document));
            Ok(())
        };
        each_document(text, keep)?;
        Ok(documents)
    }

    #[test]
    fn cutting_changes_nothing_and_neither_does_windows() {
        for list in LISTS {
            for text in [list.into(), list.replace('\n', "\r\n")] {
                assert_eq!(whole(of_yaml(&text, &text, 0).unwrap().unwrap()), yaml::parse::<Value>(list).unwrap());
            }
        }
        let stream = LISTS.join("---\n---\n");
        let documents = yaml::documents(&stream).unwrap();
        assert_eq!(read(&format!("\u{feff}{stream}")).unwrap(), documents);
        assert_eq!(read(&documents.iter().map(|it| format!("{it:#}\n")).collect::<String>()).unwrap(), documents);
    }

    #[test]
    fn a_fault_is_placed_in_the_whole_file() {
        let error = read("a: 1\n---\nitems:\n- a: 1\n- a: [\n").unwrap_err().to_string();
        assert!(error.contains("begins at line 2"), "{error}");
        assert_eq!(read("{\"items\": [").unwrap_err().to_string(), "it is cut short");
    }
}
