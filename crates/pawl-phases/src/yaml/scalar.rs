//! What type an unquoted word has.
//!
//! Helm and kubectl read YAML with go-yaml v2 and then turn it into JSON. That is mostly YAML 1.1, with Go's own
//! spellings of integers. Times and numbers in base 60 stay text, and so does a number too large for a float.

use std::fmt::{Display, LowerExp};

use serde_json::{Number, Value};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Meaning {
    Null,
    Boolean(bool),
    Integer(i128),
    Float(f64),
    Text,
}

impl Meaning {
    pub(super) fn of(word: &str) -> Self {
        match word {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Self::Boolean(true),
            "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
                Self::Boolean(false)
            }
            ".nan" | ".NaN" | ".NAN" => Self::Float(f64::NAN),
            ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Self::Float(f64::INFINITY),
            "-.inf" | "-.Inf" | "-.INF" => Self::Float(f64::NEG_INFINITY),
            _ => number(word).unwrap_or(Self::Text),
        }
    }

    /// `None` for a number that JSON lacks.
    pub(super) fn json(self, word: &str) -> Option<Value> {
        Some(match self {
            Self::Null => Value::Null,
            Self::Boolean(truth) => truth.into(),
            Self::Integer(integer) => Number::from_i128(integer)?.into(),
            // Go writes a whole float without a point, so the next reader sees an integer.
            Self::Float(float) => {
                let whole = float.to_string().parse().ok().and_then(Number::from_i128);
                whole.or_else(|| Number::from_f64(float))?.into()
            }
            Self::Text => word.into(),
        })
    }

    /// What the word becomes as the key of a map. `None` if it cannot be one.
    pub(super) fn key(self, word: &str) -> Option<String> {
        match self {
            Self::Null => None,
            Self::Boolean(truth) => Some(truth.to_string()),
            Self::Integer(integer) => i64::try_from(integer).ok().map(|integer| integer.to_string()),
            Self::Float(float) => Some(go_float(float as f32)),
            Self::Text => Some(word.into()),
        }
    }
}

fn number(word: &str) -> Option<Meaning> {
    let is_digit = |c: char| c.is_ascii_digit();
    let float = |digits: &str| digits.parse().ok().filter(|float: &f64| float.is_finite()).map(Meaning::Float);
    match word.chars().next()? {
        '0'..='9' | '+' | '-' => {
            let digits = word.replace('_', "");
            integer(&digits).map(Meaning::Integer).or_else(|| float(&digits))
        }
        // After a leading point, `_` may stand only between digits.
        '.' => {
            let parts_digits = |(at, _)| word[..at].ends_with(is_digit) && word[at + 1..].starts_with(is_digit);
            float(&word.replace('_', "")).filter(|_| word.match_indices('_').all(parts_digits))
        }
        _ => None,
    }
}

fn integer(word: &str) -> Option<i128> {
    let unsigned = word.strip_prefix(['+', '-']).unwrap_or(word);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'b', b'+' | b'-', ..] if word == unsigned => {
            return i64::from_str_radix(&word[2..], 2).ok().map(i128::from);
        }
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let size = i128::from(u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?);
    let value = if word.starts_with('-') { -size } else { size };
    (word == unsigned || i64::try_from(value).is_ok()).then_some(value)
}

/// As Go's `%g`.
pub(super) fn go_float(float: impl Display + LowerExp) -> String {
    let scientific = format!("{float:e}");
    let Some((digits, exponent)) = scientific.split_once('e') else {
        return scientific.to_lowercase().replace("inf", ".inf").replace("nan", ".nan");
    };
    match exponent.parse::<i32>().unwrap_or_default() {
        -4..6 => float.to_string(),
        exponent => format!("{digits}e{exponent:+03}"),
    }
}

/// Whether any reader of YAML 1.1 or 1.2 might take the unquoted word for something other than text.
pub(super) fn might_be_retyped(word: &str) -> bool {
    const KEYWORDS: [&str; 15] =
        ["", "~", "null", "y", "yes", "true", "on", "n", "no", "false", "off", ".inf", ".nan", "<<", "="];
    let is_keyword = |word: &str| KEYWORDS.iter().any(|keyword| keyword.eq_ignore_ascii_case(word));
    if !word.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) {
        return is_keyword(word);
    }
    let bare = word.strip_prefix(['+', '-']).unwrap_or(word).replace('_', "").to_ascii_lowercase();
    let is_hex = |digits: &str| digits.chars().all(|c| c.is_ascii_hexdigit() || "+-".contains(c));
    let has_radix = ["0x", "0o", "0b"].iter().any(|prefix| bare.strip_prefix(prefix).is_some_and(is_hex));
    let is_base_60 = bare.contains(':') && bare.chars().all(|c| c.is_ascii_digit() || ":.".contains(c));
    let is_time = matches!(word.as_bytes(), [a, b, c, d, b'-', e, ..] if [a, b, c, d, e].iter().all(|b| b.is_ascii_digit()))
        && bare.chars().all(|c| c.is_ascii_digit() || "-+:. \ttz".contains(c));
    matches!(&*bare, "" | "." | ".inf" | ".nan") || bare.parse::<f64>().is_ok() || has_radix || is_base_60 || is_time
}
