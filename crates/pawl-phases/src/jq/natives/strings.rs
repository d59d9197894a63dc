//! Strings, and conversions from and to them.

use super::{Native, native};
use crate::jq::error::{Result, fail};
use crate::jq::limits;
use crate::jq::value::{Number, Value, arithmetic, parse, print};

pub(super) const ALL: &[Native] = &[
    native("tostring", 0, |input, _| Ok(Value::Text(print::text(&input)))).minding_marks(),
    native("tojson", 0, |input, _| Ok(Value::Text(print::json(&input)))).minding_marks(),
    native("fromjson", 0, |input, _| document(&input, parse::json)).piecewise(),
    native("tonumber", 0, to_number),
    native("toboolean", 0, to_boolean),
    native("utf8bytelength", 0, |input, _| {
        Ok(quoted_text(&input, "{} only strings have UTF-8 byte length")?.len().into())
    }),
    native("startswith", 1, |input, start| both(&input, start, NEEDS_START).map(|(a, b)| a.starts_with(b).into())),
    native("endswith", 1, |input, end| both(&input, end, NEEDS_END).map(|(a, b)| a.ends_with(b).into())),
    native("ltrimstr", 1, |input, start| {
        both(&input, start, NEEDS_START).map(|(a, b)| part(&input, a.strip_prefix(b)))
    })
    .piecewise(),
    native("rtrimstr", 1, |input, end| both(&input, end, NEEDS_END).map(|(a, b)| part(&input, a.strip_suffix(b))))
        .piecewise(),
    native("trim", 0, |input, _| trim(&input, str::trim)).piecewise(),
    native("ltrim", 0, |input, _| trim(&input, str::trim_start)).piecewise(),
    native("rtrim", 0, |input, _| trim(&input, str::trim_end)).piecewise(),
    native("split", 1, split).piecewise(),
    native("explode", 0, |input, _| Ok(text(&input, NEEDS_CHARACTERS)?.chars().map(|c| (c as usize).into()).collect())),
    native("implode", 0, implode),
    native("ascii_downcase", 0, |input, _| Ok(text(&input, NEEDS_CHARACTERS)?.to_ascii_lowercase().into())),
    native("ascii_upcase", 0, |input, _| Ok(text(&input, NEEDS_CHARACTERS)?.to_ascii_uppercase().into())),
    native("_text_indices", 1, indices),
];

const NEEDS_START: &str = "startswith() requires string inputs";
const NEEDS_END: &str = "endswith() requires string inputs";
const NEEDS_CHARACTERS: &str = "explode input must be a string";

pub(super) fn text<'v>(value: &'v Value, complaint: &'static str) -> Result<&'v str> {
    if let Value::Text(text) = value { Ok(text.read()) } else { fail(complaint, []) }
}

/// As [`text`], with a complaint that has a placeholder for the value.
pub(super) fn quoted_text<'v>(value: &'v Value, complaint: &'static str) -> Result<&'v str> {
    if let Value::Text(text) = value { Ok(text.read()) } else { fail(complaint, [value]) }
}

pub(super) fn both<'v>(
    input: &'v Value,
    arguments: &'v [Value],
    complaint: &'static str,
) -> Result<(&'v str, &'v str)> {
    Ok((text(input, complaint)?, text(&arguments[0], complaint)?))
}

/// Parses a string. A snapshot may have withheld values inside the document, which then stay withheld.
pub(super) fn document(input: &Value, parse: fn(&str) -> Result) -> Result {
    let Value::Text(text) = input else { return fail("{} only strings can be parsed", [input]) };
    limits::read_bytes(text.as_str().len());
    let parsed = parse(text.as_str());
    if !matches!(parsed, Ok(Value::List(_) | Value::Object(_))) {
        text.require_known();
    }
    parsed
}

fn part(whole: &Value, part: Option<&str>) -> Value {
    part.map_or_else(|| whole.clone(), Value::from)
}

fn trim(input: &Value, trim: fn(&str) -> &str) -> Result {
    let text = text(input, "trim input must be a string")?;
    Ok(part(input, Some(trim(text)).filter(|trimmed| trimmed.len() < text.len())))
}

fn to_number(input: Value, _: &[Value]) -> Result {
    let number = match &input {
        Value::Number(number) => Some(number.clone()),
        Value::Text(text) => Number::parse(text.read()),
        _ => None,
    };
    number.map_or_else(|| fail("{} cannot be parsed as a number", [&input]), |number| Ok(Value::Number(number)))
}

fn to_boolean(input: Value, _: &[Value]) -> Result {
    match &input {
        Value::Bool(_) => Ok(input),
        Value::Text(text) if matches!(text.read(), "true" | "false") => Ok((text.read() == "true").into()),
        _ => fail("{} cannot be parsed as a boolean", [&input]),
    }
}

fn split(input: Value, separator: &[Value]) -> Result {
    let (text, separator) = both(&input, separator, "split input and separator must be strings")?;
    Ok(arithmetic::split(text, separator))
}

fn implode(input: Value, _: &[Value]) -> Result {
    let Value::List(codes) = &input else { return fail("implode input must be an array", []) };
    let character = |code: &Value| match code {
        Value::Number(number) if !number.as_f64().is_nan() => {
            let character = u32::try_from(number.as_f64() as i64).ok().and_then(char::from_u32);
            Ok(character.unwrap_or(char::REPLACEMENT_CHARACTER))
        }
        _ => fail("{} can't be imploded, unicode codepoint needs to be numeric", [code]),
    };
    codes.iter().map(character).collect::<Result<String>>().map(Value::from)
}

/// Where a string stands in another, counted in characters. The places may overlap.
fn indices(input: Value, wanted: &[Value]) -> Result {
    let (text, wanted) = both(&input, wanted, "only a string can be searched for in a string")?;
    let is_here = |offset: usize| {
        limits::read_bytes(wanted.len());
        !wanted.is_empty() && text[offset..].starts_with(wanted)
    };
    let places = text.char_indices().enumerate().filter(|(_, (offset, _))| is_here(*offset));
    Ok(places.map(|(position, _)| position.into()).collect())
}
