//! The errors of the language, which `try` can catch.

use super::value::{Text, Value, print};
use super::{RunError, marks};

pub(super) type Result<T = Value> = std::result::Result<T, Error>;

pub(super) enum Error {
    /// By `error`.
    Raised(Box<Value>),
    /// By an operator or a built-in function.
    Failed(Box<Fault>),
    /// By `break`, on its way to the label with this number.
    Break(usize),
}

/// A message that is put together only when somebody reads it. `catch` gets jq's own wording, which quotes values.
/// An operator gets only their types, since a value that was cut short can no longer be recognised as a secret.
///
/// Each placeholder in the wording takes the next of the values:
///
/// | Placeholder | For `catch` | For an operator |
/// |---|---|---|
/// | `{}` | `string ("a")` | `a string` |
/// | `{key}` | `string ("a")` | `"a"` |
/// | `{type}` | `string` | `string` |
/// | `{text}` | `a` | `a` |
/// | `{private}` | `a` | `…` |
pub(super) struct Fault {
    wording: &'static str,
    pub(super) values: Vec<Value>,
}

#[cold]
pub(super) fn fail<T, const N: usize>(wording: &'static str, values: [&Value; N]) -> Result<T> {
    Err(Error::Failed(Box::new(Fault { wording, values: values.into_iter().cloned().collect() })))
}

/// The key of the object that stands for a `break` which `try` has caught.
const LABEL_KEY: &str = "__jq";

impl Error {
    /// What `catch` gets.
    pub(super) fn into_value(self) -> Value {
        match self {
            Self::Raised(value) => *value,
            Self::Failed(fault) => Value::Text(fault.word(for_catch)),
            Self::Break(label) => Value::object([(LABEL_KEY, label.into())]),
        }
    }

    /// Whether it is a `break` to this label, even one that was caught and raised again.
    pub(super) fn breaks_to(&self, label: usize) -> bool {
        match self {
            Self::Break(target) => *target == label,
            Self::Raised(value) => {
                matches!(**value, Value::Object(_)) && value.equals(&Self::Break(label).into_value())
            }
            Self::Failed(_) => false,
        }
    }
}

impl From<Error> for RunError {
    fn from(error: Error) -> Self {
        let masked = |text: Text| marks::masked_text(&text, &|_| false);
        match error {
            Error::Failed(fault) => Self::Failed(masked(fault.word(for_an_operator))),
            raised => Self::Raised(masked(print::text(&raised.into_value()))),
        }
    }
}

impl Fault {
    fn word(&self, describe: fn(&str, &Value, &mut Text)) -> Text {
        let mut message = Text::default();
        let mut rest = self.wording;
        for value in &self.values {
            let (before, placeholder) = rest.split_once('{').expect("each value has a placeholder");
            let (name, after) = placeholder.split_once('}').expect("each placeholder is closed");
            message.push_str(before);
            describe(name, value, &mut message);
            rest = after;
        }
        message.push_str(rest);
        message
    }
}

fn for_catch(placeholder: &str, value: &Value, message: &mut Text) {
    match placeholder {
        "type" => message.push_str(value.type_name()),
        "text" | "private" => message.push(&print::text(value)),
        _ => {
            message.push_str(value.type_name());
            message.push_str(" (");
            message.push(&print::excerpt(value));
            message.push_str(")");
        }
    }
}

fn for_an_operator(placeholder: &str, value: &Value, message: &mut Text) {
    match (placeholder, value) {
        ("type" | "text", _) => for_catch(placeholder, value, message),
        ("private", _) => message.push_str("…"),
        ("key", Value::Text(_) | Value::Number(_)) => message.push(&print::json(value)),
        (_, Value::Null) => message.push_str("null"),
        (_, Value::List(_) | Value::Object(_)) => message.push_str(&format!("an {}", value.type_name())),
        _ => message.push_str(&format!("a {}", value.type_name())),
    }
}
