//! The two places where jq appears in YAML, and text that remembers its line.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::Deref;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::Spanned;

use crate::jq::{Data, Program};

/// Line and column, counted from 1.
pub(crate) type Position = (usize, usize);

fn located<'de, T: Deserialize<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<(T, Position), D::Error> {
    let Spanned { value, defined, .. } = Spanned::deserialize(deserializer)?;
    Ok((value, (defined.line() as usize, defined.column() as usize)))
}

/// A name, such as a step's id.
#[derive(Clone, Default, Serialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline)]
pub struct Name {
    text: String,
    #[serde(skip)]
    pub(crate) position: Position,
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        located(deserializer).map(|(text, position)| Self { text, position })
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

/// A jq expression.
pub struct Expr {
    text: String,
    pub(crate) position: Position,
    pub(crate) program: OnceCell<Program>,
    /// It is a `${ … }` in a [`Template`].
    pub(crate) is_in_template: bool,
}

impl Expr {
    pub(crate) fn new(text: &str, position: Position) -> Self {
        Self { text: text.trim().into(), position, program: OnceCell::new(), is_in_template: false }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn program(&self) -> &Program {
        self.program.get().expect("loading compiles every expression")
    }

    /// What stands inside a text that is wholly `${ … }`.
    pub(crate) fn unwrapped(text: &str) -> Option<&str> {
        text.trim().strip_prefix("${")?.strip_suffix('}')
    }
}

impl<'de> Deserialize<'de> for Expr {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (text, position): (String, _) = located(deserializer)?;
        Ok(Self::new(Self::unwrapped(&text).unwrap_or(&text), position))
    }
}

impl Serialize for Expr {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.text.serialize(serializer)
    }
}

impl JsonSchema for Expr {
    fn schema_name() -> Cow<'static, str> {
        "Expression".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"description": "A jq expression.", "type": ["string", "boolean", "number"]})
    }
}

/// Any YAML value. Wherever a whole string in it is `${ … }`, the result of that jq expression takes its place.
#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
pub struct Template {
    value: Value,
    /// Each expression, with the JSON pointer of its place.
    #[serde(skip)]
    holes: Vec<(String, Expr)>,
    #[serde(skip)]
    pub(crate) position: Position,
}

impl Template {
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.holes.iter().map(|(_, expr)| expr)
    }

    /// The value, if it holds no expression.
    pub fn literal(&self) -> Option<&Value> {
        self.holes.is_empty().then_some(&self.value)
    }

    /// Puts the results of [`Self::expressions`] in their places.
    pub fn fill(&self, results: Vec<Value>) -> Value {
        let mut value = self.value.clone();
        for ((pointer, _), result) in self.holes.iter().zip(results) {
            *value.pointer_mut(pointer).expect("the pointer was taken from this value") = result;
        }
        value
    }

    /// The same for results whose secrets must stay marked.
    pub fn fill_marked(&self, results: Vec<Data>) -> Data {
        let mut value = Data::from(&self.value);
        for ((pointer, _), result) in self.holes.iter().zip(results) {
            value.set_at(pointer, result);
        }
        value
    }
}

fn find_holes(value: &Value, pointer: &str, position: Position, holes: &mut Vec<(String, Expr)>) {
    let mut under = |key: &str, child| {
        find_holes(child, &format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")), position, holes);
    };
    match value {
        Value::Array(items) => items.iter().enumerate().for_each(|(index, item)| under(&index.to_string(), item)),
        Value::Object(entries) => entries.iter().for_each(|(key, item)| under(key, item)),
        Value::String(text) => {
            let hole = |jq| (pointer.into(), Expr { is_in_template: true, ..Expr::new(jq, position) });
            holes.extend(Expr::unwrapped(text).map(hole));
        }
        _ => {}
    }
}

impl<'de> Deserialize<'de> for Template {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (value, position) = located(deserializer)?;
        let mut holes = Vec::new();
        find_holes(&value, "", position, &mut holes);
        Ok(Self { value, holes, position })
    }
}
