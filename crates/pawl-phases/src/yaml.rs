//! YAML as Helm and kubectl read it, within stated limits.

mod message;
mod stream;

use std::fmt;

use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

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

impl From<serde_saphyr::Error> for Error {
    fn from(error: serde_saphyr::Error) -> Self {
        let position = error.location().map(|at| (at.line() as usize, at.column() as usize));
        Self { message: error.render_with_formatter(&message::Plain), position }
    }
}

fn options(text: &str) -> Result<serde_saphyr::Options, Error> {
    if text.len() > MAX_BYTES {
        return Err(Error { message: format!("larger than the limit of {} MiB", MAX_BYTES >> 20), position: None });
    }
    Ok(serde_saphyr::options! {
        legacy_octal_numbers: true,
        // A snippet would quote the document, which may hold secrets.
        with_snippet: false,
        // A commit such as 1234e567 is text, not an infinite number.
        non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::AsString,
        budget: serde_saphyr::budget! { max_depth: MAX_DEPTH, max_nodes: MAX_NODES },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_NODES },
    })
}

/// Parses one document. Empty ones before and after it are ignored.
pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, Error> {
    let options = options(text)?;
    Ok(serde_saphyr::from_str_with_options(&stream::only_document(text)?, options)?)
}

/// Parses every document of a stream, leaving out the empty ones.
pub fn documents(text: &str) -> Result<Vec<Value>, Error> {
    Ok(serde_saphyr::from_str_multiple_with_options(text, options(text)?)?)
}

/// Parses one document and keeps each scalar as it was written, so that `1.10` and `00123456` survive.
pub fn verbatim(text: &str) -> Result<Value, Error> {
    let shape = parse(text)?;
    let read = |deserializer: serde_saphyr::Deserializer| Verbatim(&shape).deserialize(deserializer);
    let document = stream::only_document(text)?;
    Ok(serde_saphyr::with_deserializer_from_str_with_options(&document, options(text)?, read)?)
}

/// Writes a value as one document.
pub fn print(value: &Value) -> String {
    let mut text = String::new();
    write(&mut text, value);
    text
}

/// As [`print`], to an output that never fails.
pub(crate) fn write(output: &mut impl fmt::Write, value: &Value) {
    serde_saphyr::to_fmt_writer(output, value).expect("every JSON value has a YAML form");
}

/// Reads a document of a known shape again, asking for a string wherever the shape has a scalar.
struct Verbatim<'a>(&'a Value);

impl<'de> DeserializeSeed<'de> for Verbatim<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        match self.0 {
            Value::Object(_) => deserializer.deserialize_map(self),
            Value::Array(_) => deserializer.deserialize_seq(self),
            Value::Null => serde::Deserialize::deserialize(deserializer),
            _ => serde::Deserialize::deserialize(deserializer).map(Value::String),
        }
    }
}

impl<'de> Visitor<'de> for Verbatim<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map or a list")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut entries = serde_json::Map::new();
        while let Some(key) = map.next_key::<String>()? {
            let value = map.next_value_seed(Verbatim(&self.0[&key]))?;
            entries.insert(key, value);
        }
        Ok(entries.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = seq.next_element_seed(Verbatim(&self.0[items.len()]))? {
            items.push(item);
        }
        Ok(items.into())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn verbatim_keeps_versions_that_look_like_numbers() {
        let text = "a: 1.10\nb: {c: 00123456, d: [1234e567, 12345e78]}\ne:\n";
        let wanted = json!({"a": "1.10", "b": {"c": "00123456", "d": ["1234e567", "12345e78"]}, "e": null});
        assert_eq!(verbatim(text).unwrap(), wanted);
    }

    #[test]
    fn a_file_as_windows_saves_it_reads_like_a_clean_one() {
        let saved = "\u{feff}# note\r\n\r\na: |\r\n  one\r\n  two\r\nb: 1";
        assert_eq!(parse::<Value>(saved).unwrap(), json!({"a": "one\ntwo\n", "b": 1}));
        assert_eq!(documents(&format!("{saved}\r\n---\r\n# empty\r\n---\r\nc: 2")).unwrap().len(), 2);
    }

    #[test]
    fn strings_that_look_like_other_types_survive_printing() {
        let value = json!({"a": ["true", "yes", "on", "1.10", "010", "null", "", "02:00:00:03:3D:61", "x: y\nz"]});
        assert_eq!(parse::<Value>(&print(&value)).unwrap(), value);
    }

    #[test]
    fn deep_nesting_alias_bombs_and_huge_files_are_refused() {
        let bomb = (1..12).fold("a0: &a0 [x, x]\n".to_owned(), |text, n| {
            format!("{text}a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(", "))
        });
        for text in [format!("{}{}", "[".repeat(70), "]".repeat(70)), bomb, "#".repeat(MAX_BYTES + 1)] {
            let message = parse::<Value>(&text).unwrap_err().to_string();
            assert!(message.contains("the limit of"), "{message}");
        }
    }

    #[test]
    fn empty_documents_around_the_real_one_are_ignored() {
        let before =
            ["", "---\n", "---\n---\n", "# a\n--- # b\n...\n", "\u{feff}---\n\n---\n", "...\n%YAML 1.2\n---\n"];
        let after = ["", "---", "---\n", "...\n", "...\n---\n...\n", "--- # end\n  # of it\n\n---\t\n"];
        for (before, after) in before.iter().flat_map(|before| after.map(|after| (before, after))) {
            for line_end in ["\n", "\r\n"] {
                let file = |body: &str| format!("{before}{body}{after}").replace('\n', line_end);
                let text = file("a: 1.10\nb: |\n  ---\n");
                assert_eq!(parse::<Value>(&text).unwrap(), json!({"a": 1.1, "b": "---\n"}), "{text:?}");
                assert_eq!(verbatim(&text).unwrap(), json!({"a": "1.10", "b": "---\n"}), "{text:?}");

                let (line, _) = parse::<Value>(&file("a: 1\na: 2\n")).unwrap_err().position.unwrap();
                assert_eq!(line, before.lines().count() + 2, "{text:?}");
            }
        }
    }

    #[test]
    fn a_text_of_only_empty_documents_is_null() {
        for text in ["", "---", "---\n---\n", "# a\n...\n---\n# b\n"] {
            assert_eq!(verbatim(text).unwrap(), Value::Null, "{text:?}");
        }
    }

    #[test]
    fn a_second_real_document_is_refused_with_its_line() {
        for (text, line) in [("a: 1\n---\n---\n# c\nb: 2", 5), ("a: 1\r\n--- [b]", 2), ("--- a\n...\nb: 2\n", 3)] {
            let error = parse::<Value>(text).unwrap_err();
            assert_eq!(error.to_string(), format!("expected one YAML document, but a second begins at line {line}"));
            assert_eq!(error.position, Some((line, 1)));
        }
    }

    #[test]
    fn an_error_names_neither_a_value_nor_the_parsers_interface() {
        #[derive(Debug, serde::Deserialize)]
        enum Choice {
            Yes,
        }
        #[derive(Debug, serde::Deserialize)]
        #[expect(dead_code)]
        struct Typed {
            number: Option<std::num::NonZeroU8>,
            choice: Option<Choice>,
            names: Option<Vec<String>>,
            #[serde(flatten)]
            others: std::collections::BTreeMap<String, bool>,
        }
        for text in [
            "number: hunter2",
            "choice: !hunter2 Yes",
            "names: hunter2",
            "names: [~]",
            "names: [!!binary /w==]",
            "names: [*hunter2]",
            "names: [\"hunter2]",
            "names: [!hunter2!x y]",
            "other: hunter2",
            "other: 2222",
            "other: \"x, expected hunter2\"",
            "a: true\na: hunter2",
            "<<: hunter2",
        ] {
            let message = parse::<Typed>(text).unwrap_err().to_string();
            for word in ["hunter2", "2222", "Option", "Policy", "from_str", "deserialize"] {
                assert!(!message.contains(word), "{text}: {message}");
            }
        }
    }
}
