//! Writes values in kubectl's layout, so that readers of YAML 1.1 and of 1.2 all read them back unchanged.

use std::borrow::Cow;
use std::fmt::{self, Write};

use serde_json::{Map, Number, Value};

use super::read::{Reading, same};
use super::scalar::might_be_retyped;
use super::tree::{Kind, Node};

/// A reader looks only so far for the `:` that makes a key of what precedes it.
const LONGEST_SIMPLE_KEY: usize = 1000;

/// A value to write, with the node that stood for it before. Scalars that are unchanged keep that node's spelling.
#[derive(Clone, Copy)]
pub(super) struct Spelt<'a> {
    pub(super) value: &'a Value,
    pub(super) before: Option<&'a Node<'a>>,
}

impl<'a> Spelt<'a> {
    pub(super) fn anew(value: &'a Value) -> Self {
        Self { value, before: None }
    }

    fn items(self, items: &'a [Value]) -> impl Iterator<Item = Self> {
        items.iter().enumerate().map(move |(index, value)| {
            let before = self.before.and_then(|node| match &node.target().kind {
                Kind::List { items, .. } => items.get(index),
                _ => None,
            });
            Self { value, before: before.map(|node| &**node) }
        })
    }

    fn entries(self, entries: &'a Map<String, Value>) -> impl Iterator<Item = (&'a str, Self)> {
        let before = self.before.map(values_by_key).unwrap_or_default();
        entries.iter().map(move |(key, value)| (key.as_str(), Self { value, before: before.get(key).copied() }))
    }

    /// How a number or a boolean was typed, if it is unchanged.
    fn old_spelling(self) -> Option<&'a str> {
        let before = self.before.filter(|_| self.value.is_number() || self.value.is_boolean())?;
        before.plain_text().filter(|_| Reading::Kubernetes.value(before).is_ok_and(|old| same(&old, self.value)))
    }
}

/// The node that gives each key of a map its value.
pub(super) fn values_by_key<'a>(map: &'a Node<'a>) -> std::collections::HashMap<String, &'a Node<'a>> {
    let mut values = std::collections::HashMap::new();
    let Kind::Map { entries, .. } = &map.target().kind else { return values };
    for entry in entries {
        match (&entry.value.kind, entry.is_merge()) {
            (Kind::List { items, .. }, true) => values.extend(items.iter().rev().flat_map(|item| values_by_key(item))),
            (_, true) => values.extend(values_by_key(&entry.value)),
            (_, false) => values.extend(Reading::Kubernetes.key(&entry.key).map(|key| (key, &*entry.value))),
        }
    }
    values
}

pub(super) struct Printer<'w, W> {
    pub(super) output: &'w mut W,
    /// Whether text of several lines may be written as a `|` block. Else it is quoted.
    pub(super) allows_blocks: bool,
}

impl<W: Write> Printer<'_, W> {
    /// Writes whole lines, the first from where the output stands and the others at `column`.
    pub(super) fn block(&mut self, spelt: Spelt, column: usize) -> fmt::Result {
        match spelt.value {
            Value::Object(entries) if !entries.is_empty() => {
                for (index, (key, value)) in spelt.entries(entries).enumerate() {
                    self.indent(if index == 0 { 0 } else { column })?;
                    self.entry(key, value, column)?;
                }
                Ok(())
            }
            Value::Array(items) if !items.is_empty() => {
                for (index, item) in spelt.items(items).enumerate() {
                    self.indent(if index == 0 { 0 } else { column })?;
                    self.output.write_str("- ")?;
                    self.block(item, column + 2)?;
                }
                Ok(())
            }
            Value::String(text) if self.allows_blocks && suits_a_block(text) => self.literal(text, column.max(2)),
            _ => writeln!(self.output, "{}", inline(spelt, false)),
        }
    }

    pub(super) fn entry(&mut self, key: &str, value: Spelt, column: usize) -> fmt::Result {
        let key = string(key, false);
        if key.len() > LONGEST_SIMPLE_KEY {
            writeln!(self.output, "? {key}")?;
            self.indent(column)?;
        } else {
            self.output.write_str(&key)?;
        }
        self.output.write_char(':')?;
        self.after_colon(value, column)
    }

    /// Writes the value of a key that stands at `column`.
    pub(super) fn after_colon(&mut self, spelt: Spelt, column: usize) -> fmt::Result {
        let own_lines = match spelt.value {
            Value::Object(entries) if !entries.is_empty() => Some(column + 2),
            Value::Array(items) if !items.is_empty() => Some(column),
            _ => None,
        };
        self.output.write_char(if own_lines.is_some() { '\n' } else { ' ' })?;
        self.indent(own_lines.unwrap_or(0))?;
        self.block(spelt, own_lines.unwrap_or(column + 2))
    }

    fn literal(&mut self, text: &str, column: usize) -> fmt::Result {
        let chomping = match text.len() - text.trim_end_matches('\n').len() {
            0 => "-",
            1 => "",
            _ => "+",
        };
        writeln!(self.output, "|{chomping}")?;
        for line in text.lines() {
            self.indent(if line.is_empty() { 0 } else { column })?;
            writeln!(self.output, "{line}")?;
        }
        Ok(())
    }

    fn indent(&mut self, columns: usize) -> fmt::Result {
        write!(self.output, "{:columns$}", "")
    }
}

/// A value on one line. `in_flow` says that it stands inside brackets or braces.
pub(super) fn inline(spelt: Spelt, in_flow: bool) -> String {
    if let Some(spelling) = spelt.old_spelling() {
        return spelling.into();
    }
    match spelt.value {
        Value::Array(items) => {
            let items: Vec<_> = spelt.items(items).map(|item| inline(item, true)).collect();
            format!("[{}]", items.join(", "))
        }
        Value::Object(entries) => {
            let entries: Vec<_> = spelt.entries(entries).map(|(key, value)| flow_entry(key, value)).collect();
            format!("{{{}}}", entries.join(", "))
        }
        Value::String(text) => string(text, in_flow).into(),
        Value::Number(value) => number(value),
        other => other.to_string(),
    }
}

pub(super) fn flow_entry(key: &str, value: Spelt) -> String {
    let key = string(key, true);
    let mark = if key.len() > LONGEST_SIMPLE_KEY { "? " } else { "" };
    format!("{mark}{key}: {}", inline(value, true))
}

/// YAML 1.1 takes an exponent only with a sign, and after a point.
fn number(number: &Number) -> String {
    let text = number.to_string();
    let Some((digits, exponent)) = text.split_once('e') else { return text };
    let point = if digits.contains('.') { "" } else { ".0" };
    let sign = if exponent.starts_with(['+', '-']) { "" } else { "+" };
    format!("{digits}{point}e{sign}{exponent}")
}

fn string(text: &str, in_flow: bool) -> Cow<'_, str> {
    let starts_like_syntax = match text.as_bytes() {
        [b'-'] | [b'-', b' ', ..] | [b'-', b'-', b'-', ..] | [b'.', b'.', b'.', ..] => true,
        _ => text.starts_with(|c| " ?:,[]{}#&*!|>'\"%@`".contains(c)),
    };
    let holds_syntax = text.ends_with([' ', ':']) || text.contains(": ") || text.contains(" #");
    let ends_a_flow_scalar = in_flow && text.contains([',', '[', ']', '{', '}', '?', ':']);
    if starts_like_syntax || holds_syntax || ends_a_flow_scalar || text.contains(needs_escape) || might_be_retyped(text)
    {
        double_quoted(text).into()
    } else {
        text.into()
    }
}

/// It is also a string of JSON.
pub(super) fn double_quoted(text: &str) -> String {
    escape_unprintable(&Value::from(text).to_string())
}

/// Escapes what JSON may hold as it is, and YAML may not.
pub(super) fn escape_unprintable(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if c != '\n' && needs_escape(c) {
            escaped += &format!("\\u{:04x}", c as u32);
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// YAML 1.1 ends a line at U+2028 and U+2029 too.
pub(super) fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// A block's indentation is taken from its first line, so that must begin with something else.
fn suits_a_block(text: &str) -> bool {
    text.contains('\n')
        && text.trim_start_matches('\n').starts_with(|c| c != ' ' && c != '\t')
        && !text.contains(|c| needs_escape(c) && c != '\n' && c != '\t')
}
