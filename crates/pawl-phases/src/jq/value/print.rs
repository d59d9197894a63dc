//! Values as JSON text, spelled as jq spells them. Exactly the secret parts of a value are secret in its text.

use std::fmt::Write;

use super::{Text, Value};
use crate::jq::limits::{self, Limit, MAX_BYTES};

/// The most bytes of a value that jq quotes in an error.
const EXCERPT_BYTES: usize = 29;
const STEPS_TO_PRINT_A_VALUE: usize = 2;

/// What `tojson` gives.
pub(in crate::jq) fn json(value: &Value) -> Text {
    let text = up_to(MAX_BYTES, value);
    Limit::Size.stop_if(text.as_str().len() > MAX_BYTES);
    text
}

/// What `tostring` gives.
pub(in crate::jq) fn text(value: &Value) -> Text {
    if let Value::Text(text) = value { text.clone() } else { json(value) }
}

/// The JSON, with `...` for the rest if it is long.
pub(in crate::jq) fn excerpt(value: &Value) -> Text {
    let text = up_to(EXCERPT_BYTES, value);
    if text.as_str().len() <= EXCERPT_BYTES {
        return text;
    }
    let ending = match value {
        Value::Text(_) => "...\"",
        Value::List(_) => "...]",
        Value::Object(_) => "...}",
        _ => "...",
    };
    let mut excerpt = text.beginning(EXCERPT_BYTES - ending.len());
    excerpt.push_str(ending);
    excerpt
}

/// The JSON, or a beginning of it that is longer than `bytes`.
pub(in crate::jq) fn up_to(bytes: usize, value: &Value) -> Text {
    let mut printer = Printer { output: Text::default(), bytes };
    printer.value(value);
    printer.output
}

struct Printer {
    output: Text,
    bytes: usize,
}

impl Printer {
    /// Gives `None` once the output is long enough.
    fn value(&mut self, value: &Value) -> Option<()> {
        limits::descend();
        limits::spend(STEPS_TO_PRINT_A_VALUE);
        match value {
            Value::Null => self.write("null"),
            Value::Bool(truth) => self.write(if *truth { "true" } else { "false" }),
            Value::Number(number) if number.is_secret() => {
                self.output.push_rewritten(&Text::from(number.to_string()).into_secret(), escape);
                self.write("")
            }
            Value::Number(number) => self.write(&number.to_string()),
            Value::Text(text) => self.string(text),
            Value::List(items) => {
                self.write("[")?;
                for (position, item) in items.iter().enumerate() {
                    self.write(if position == 0 { "" } else { "," })?;
                    self.value(item)?;
                }
                self.write("]")
            }
            Value::Object(entries) => {
                self.write("{")?;
                for (position, (key, item)) in entries.iter().enumerate() {
                    self.write(if position == 0 { "" } else { "," })?;
                    self.string(key)?;
                    self.write(":")?;
                    self.value(item)?;
                }
                self.write("}")
            }
        }
    }

    fn string(&mut self, text: &Text) -> Option<()> {
        self.write("\"")?;
        let enough = self.bytes.saturating_add(char::MAX.len_utf8());
        let needed = if text.as_str().len() > enough { &text.beginning(enough) } else { text };
        self.output.push_rewritten(needed, escape);
        self.write("\"")
    }

    fn write(&mut self, text: &str) -> Option<()> {
        self.output.push_str(text);
        (self.output.as_str().len() <= self.bytes).then_some(())
    }
}

fn escape(text: &str, output: &mut String) {
    let needs_escape = |byte: u8| byte.is_ascii_control() || byte == b'"' || byte == b'\\';
    if !text.bytes().any(needs_escape) {
        return output.push_str(text);
    }
    for character in text.chars() {
        match character {
            '"' => output.push_str("\\\""),
            '\\' => output.push_str("\\\\"),
            '\n' => output.push_str("\\n"),
            '\r' => output.push_str("\\r"),
            '\t' => output.push_str("\\t"),
            '\u{8}' => output.push_str("\\b"),
            '\u{c}' => output.push_str("\\f"),
            _ if character.is_ascii_control() => write!(output, "\\u{:04x}", character as u32).expect("strings grow"),
            _ => output.push(character),
        }
    }
}
