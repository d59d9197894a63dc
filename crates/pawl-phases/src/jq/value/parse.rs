//! JSON text as `fromjson` reads it. Numbers keep their digits, and may be spelled as for `tonumber`.

use super::{Map, Number, Value, insert};
use crate::jq::error::{Result, fail};
use crate::jq::limits::{self, Limit, MAX_ENTRIES, MAX_WORKING_DEPTH};

const STEPS_TO_PARSE_A_VALUE: usize = 4;
const WHITESPACE: [char; 4] = [' ', '\t', '\r', '\n'];

pub(in crate::jq) fn json(text: &str) -> Result {
    let mut parser = Parser { rest: text.strip_prefix('\u{feff}').unwrap_or(text), values: 0 };
    let parsed = parser.value(0);
    let rest = parser.rest.trim_start_matches(WHITESPACE);
    match parsed {
        Some(value) if rest.is_empty() => Ok(value),
        _ => fail("Invalid JSON text at byte {text}", [&(text.len() - rest.len()).into()]),
    }
}

struct Parser<'t> {
    rest: &'t str,
    values: usize,
}

impl Parser<'_> {
    fn value(&mut self, levels_above: usize) -> Option<Value> {
        limits::descend();
        limits::spend(STEPS_TO_PARSE_A_VALUE);
        self.values += 1;
        Limit::Entries.stop_if(self.values > MAX_ENTRIES);
        Limit::WorkingDepth.stop_if(levels_above > MAX_WORKING_DEPTH);
        if self.take('[') {
            let mut items = Vec::new();
            self.members(']', |parser| parser.value(levels_above + 1).map(|item| items.push(item)))?;
            Some(items.into())
        } else if self.take('{') {
            let mut entries = Map::default();
            self.members('}', |parser| {
                let key = parser.take('"').then(|| parser.string())??;
                let item = parser.take(':').then(|| parser.value(levels_above + 1))??;
                insert(&mut entries, key.into(), item);
                Some(())
            })?;
            Some(entries.into())
        } else if self.take('"') {
            self.string().map(Value::from)
        } else {
            self.word()
        }
    }

    fn members(&mut self, end: char, mut member: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        if self.take(end) {
            return Some(());
        }
        member(self)?;
        while self.take(',') {
            member(self)?;
        }
        self.take(end).then_some(())
    }

    fn take(&mut self, wanted: char) -> bool {
        self.rest = self.rest.trim_start_matches(WHITESPACE);
        self.rest.strip_prefix(wanted).map(|rest| self.rest = rest).is_some()
    }

    fn word(&mut self) -> Option<Value> {
        let length = self.rest.find(|c| WHITESPACE.contains(&c) || "[]{}:,\"".contains(c)).unwrap_or(self.rest.len());
        let value = match &self.rest[..length] {
            "null" => Value::Null,
            "true" => true.into(),
            "false" => false.into(),
            number => Value::Number(Number::parse(number)?),
        };
        self.rest = &self.rest[length..];
        Some(value)
    }

    /// Reads on from the opening quote.
    fn string(&mut self) -> Option<String> {
        let mut string = String::new();
        loop {
            let (plain, rest) = self.rest.split_at(self.rest.find(|c| matches!(c, '"' | '\\' | ..' '))?);
            string.push_str(plain);
            self.rest = rest;
            if let Some(after) = rest.strip_prefix('"') {
                self.rest = after;
                return Some(string);
            }
            let (character, after) = escaped(rest)?;
            string.push(character);
            self.rest = after;
        }
    }
}

/// The character that the escape at the start of `text` stands for, and the text after it.
pub(in crate::jq) fn escaped(text: &str) -> Option<(char, &str)> {
    let character = match text.strip_prefix('\\')?.chars().next()? {
        same @ ('"' | '\\' | '/') => same,
        'b' => '\u{8}',
        'f' => '\u{c}',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        _ => {
            let (first, rest) = utf16_unit(text)?;
            if !(0xD800..0xDC00).contains(&first) {
                return Some((char::from_u32(first.into()).unwrap_or(char::REPLACEMENT_CHARACTER), rest));
            }
            let (second, rest) = utf16_unit(rest)?;
            return Some((char::decode_utf16([first, second]).next()?.ok()?, rest));
        }
    };
    Some((character, &text[2..]))
}

fn utf16_unit(text: &str) -> Option<(u16, &str)> {
    let (digits, rest) = text.strip_prefix("\\u")?.split_at_checked(4)?;
    Some((u16::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))?, rest))
}
