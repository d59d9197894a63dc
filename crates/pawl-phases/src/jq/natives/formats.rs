//! `@base64`, `@csv` and the other formats.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use super::strings::quoted_text;
use super::{Native, PLAIN_FORMAT, find, native};
use crate::jq::error::{Result, fail};
use crate::jq::limits::{self, Limit, MAX_BYTES};
use crate::jq::value::{Value, print};

pub(super) const ALL: &[Native] = &[
    native(PLAIN_FORMAT, 0, |input, _| Ok(Value::Text(print::text(&input)))).minding_marks(),
    native("@json", 0, |input, _| Ok(Value::Text(print::json(&input)))).minding_marks(),
    native("@html", 0, |input, _| Ok(escape(print::text(&input).read(), HTML).into())),
    native("@uri", 0, encode_uri),
    native("@urid", 0, decode_uri),
    native("@base64", 0, |input, _| limited(BASE64.encode(print::text(&input).read()))),
    native("@base64d", 0, decode_base64),
    native("@csv", 0, |input, _| row(&input, &CSV)).piecewise(),
    native("@tsv", 0, |input, _| row(&input, &TSV)).piecewise(),
    native("@sh", 0, |input, _| row(&if let Value::List(_) = input { input } else { vec![input].into() }, &SHELL))
        .piecewise(),
    native("format", 1, format).minding_marks(),
];

type Escapes = &'static [(char, &'static str)];

const HTML: Escapes = &[('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('\'', "&apos;"), ('"', "&quot;")];

/// As lenient as jq: padding is optional, and spare bits are ignored.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

/// How a list of scalars becomes one line.
struct RowFormat {
    separator: &'static str,
    quote: &'static str,
    escapes: Escapes,
    /// Also for `nan`.
    null: &'static str,
    bad_row: &'static str,
    bad_field: &'static str,
}

const CSV: RowFormat = RowFormat {
    separator: ",",
    quote: "\"",
    escapes: &[('"', "\"\"")],
    null: "",
    bad_row: "{} cannot be csv-formatted, only array",
    bad_field: "{} is not valid in a csv row",
};
const TSV: RowFormat = RowFormat {
    separator: "\t",
    quote: "",
    escapes: &[('\t', "\\t"), ('\r', "\\r"), ('\n', "\\n"), ('\\', "\\\\")],
    bad_row: "{} cannot be tsv-formatted, only array",
    ..CSV
};
const SHELL: RowFormat = RowFormat {
    separator: " ",
    quote: "'",
    escapes: &[('\'', "'\\''")],
    null: "null",
    bad_field: "{} can not be escaped for shell",
    ..CSV
};

fn format(input: Value, name: &[Value]) -> Result {
    match find(&format!("@{}", quoted_text(&name[0], "{} is not a valid format")?), 0) {
        Some(format) => format.call(input, &[]),
        None => fail("{text} is not a valid format", [&name[0]]),
    }
}

fn limited(text: String) -> Result {
    Limit::Size.stop_if(text.len() > MAX_BYTES);
    Ok(text.into())
}

fn escape(text: &str, escapes: Escapes) -> String {
    limits::spend(text.len() / 4);
    let mut escaped = String::new();
    for character in text.chars() {
        match escapes.iter().chain(&[('\0', "\\0")]).find(|(special, _)| *special == character) {
            Some((_, replacement)) => escaped.push_str(replacement),
            None => escaped.push(character),
        }
        Limit::Size.stop_if(escaped.len() > MAX_BYTES);
    }
    escaped
}

fn row(input: &Value, format: &RowFormat) -> Result {
    let Value::List(fields) = input else { return fail(format.bad_row, [input]) };
    let mut line = String::new();
    for (position, field) in fields.iter().enumerate() {
        line += if position == 0 { "" } else { format.separator };
        match field {
            Value::Null => line += format.null,
            Value::Number(number) if number.as_f64().is_nan() => line += format.null,
            Value::Bool(_) | Value::Number(_) => line += print::json(field).as_str(),
            Value::Text(text) => line.extend([format.quote, &escape(text.read(), format.escapes), format.quote]),
            _ => return fail(format.bad_field, [field]),
        }
        Limit::Size.stop_if(line.len() > MAX_BYTES);
    }
    Ok(line.into())
}

fn encode_uri(input: Value, _: &[Value]) -> Result {
    let mut encoded = String::new();
    for byte in print::text(&input).read().bytes() {
        if byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) {
            encoded.push(byte.into());
        } else {
            limits::spend(1);
            encoded += &format!("%{byte:02X}");
        }
    }
    limited(encoded)
}

fn decode_uri(input: Value, _: &[Value]) -> Result {
    let text = print::text(&input);
    let decode = |text: &str| {
        let mut pieces = text.split('%');
        let mut bytes = pieces.next()?.as_bytes().to_vec();
        for piece in pieces {
            limits::spend(1);
            let (digits, rest) = piece.as_bytes().split_at_checked(2)?;
            bytes.extend(hex::decode(digits).ok()?);
            bytes.extend(rest);
        }
        String::from_utf8(bytes).ok()
    };
    match decode(text.read()) {
        Some(decoded) => Ok(decoded.into()),
        None => fail("{} is not a valid uri encoding", [&Value::Text(text)]),
    }
}

/// Whatever follows the first `=` is ignored.
fn decode_base64(input: Value, _: &[Value]) -> Result {
    let text = print::text(&input);
    let digits = text.read().split('=').next().unwrap_or_default();
    match BASE64.decode(digits) {
        Ok(bytes) => limited(replace_invalid(&bytes)),
        Err(_) if digits.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(&byte)) => {
            fail("{} trailing base64 byte found", [&Value::Text(text)])
        }
        Err(_) => fail("{} is not valid base64 data", [&Value::Text(text)]),
    }
}

/// Puts U+FFFD for what is not UTF-8. jq takes more bytes for one such character than Rust does.
fn replace_invalid(mut bytes: &[u8]) -> String {
    let mut text = String::new();
    while let Some(chunk) = bytes.utf8_chunks().next() {
        limits::spend(1);
        text += chunk.valid();
        bytes = &bytes[chunk.valid().len()..];
        let Some(first) = bytes.first() else { break };
        let announced = if (0xC2..=0xF4).contains(first) { first.leading_ones() as usize } else { 1 };
        let following = bytes.get(1..announced).map(|it| it.iter().take_while(|byte| byte.leading_ones() == 1).count());
        text.push(char::REPLACEMENT_CHARACTER);
        bytes = &bytes[following.map_or(bytes.len(), |count| 1 + count)..];
    }
    text
}
