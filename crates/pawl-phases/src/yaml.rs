//! YAML as Helm and kubectl read it, within stated limits.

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
        Self { message: error.to_string(), position }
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

/// Parses one document.
pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, Error> {
    Ok(serde_saphyr::from_str_with_options(text, options(text)?)?)
}

/// Parses every document of a stream, leaving out the empty ones.
pub fn documents(text: &str) -> Result<Vec<Value>, Error> {
    Ok(serde_saphyr::from_str_multiple_with_options(text, options(text)?)?)
}

/// Parses one document and keeps each scalar as it was written, so that `1.10` and `00123456` survive.
pub fn verbatim(text: &str) -> Result<Value, Error> {
    let shape = parse(text)?;
    let read = |deserializer: serde_saphyr::Deserializer| Verbatim(&shape).deserialize(deserializer);
    Ok(serde_saphyr::with_deserializer_from_str_with_options(text, options(text)?, read)?)
}

/// Writes a value as one document.
pub fn print(value: &Value) -> String {
    serde_saphyr::to_string(value).expect("every JSON value has a YAML form")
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
            assert!(parse::<Value>(&text).is_err());
        }
    }
}
