//! jaq-json's functions. They take only jaq's own values, so each is paid for here and then run without the meter.

use std::sync::LazyLock;

use jaq_core::data::JustLut;
use jaq_core::load::{Arena, File, Loader};
use jaq_core::native::{Filter, bome, unary, v};
use jaq_core::{Compiler, Ctx, RunPtr, ValT as _, ValXs, Vars};
use jaq_json::Val;
use jaq_std::ValT as _;

use crate::jq::limits::{self, Limit, MAX_DIGITS, MAX_ENTRIES, MAX_WORKING_DEPTH};
use crate::jq::value::{Error, Metered, Outcome};
use crate::jq::{Kind, cost, size};

const STEPS_TO_PARSE_A_VALUE: usize = 4;

pub(super) fn all() -> [Filter<RunPtr<Kind>>; 8] {
    [
        ("fromjson", v(0), |(_, input)| from_json(input)),
        ("tojson", v(0), |(_, input)| bome(to_json(input))),
        ("tobytes", v(0), |(_, input)| bome(to_bytes(input))),
        ("length", v(0), |(_, input)| bome(length(input))),
        ("has", v(1), |call| unary(call, has)),
        ("contains", v(1), |call| unary(call, |whole, part| Ok(contains(&whole.val, &part.val).into()))),
        ("indices", v(1), |call| unary(call, indices)),
        ("bsearch", v(1), |call| unary(call, binary_search)),
    ]
}

/// One call of a function of jaq-json, which may name `$argument`.
struct Call(jaq_core::Filter<JustLut<Val>>);

impl Call {
    fn compile(code: &str) -> Self {
        let arena = Arena::default();
        let modules = Loader::new([]).load(&arena, File { code, path: () }).expect("one call always parses");
        let compiler = Compiler::default().with_funs(jaq_json::funs()).with_global_vars(["$argument"]);
        Self(compiler.compile(modules).expect("jaq-json has the function"))
    }

    /// Gives `None` for an error. These functions give a scalar or a flat list.
    fn run(&self, input: &Val, argument: &Val) -> Option<Metered> {
        let context = Ctx::<JustLut<Val>>::new(&self.0.lut, Vars::new([argument.clone()]));
        let output = self.0.id.run((context, input.clone())).next()?.ok()?;
        let depth = matches!(output, Val::Arr(_)).into();
        Some(Metered::built(output, depth))
    }
}

fn to_json(input: Metered) -> Outcome {
    static CALL: LazyLock<Call> = LazyLock::new(|| Call::compile("tojson"));
    cost::print(&input.val);
    CALL.run(&input.val, &Val::Null).ok_or_else(|| Error::typ(input, "JSON"))
}

fn to_bytes(input: Metered) -> Outcome {
    static CALL: LazyLock<Call> = LazyLock::new(|| Call::compile("tobytes"));
    let size = cost::read_whole(&input.val);
    cost::copy_bytes(size.bytes * size.depth);
    CALL.run(&input.val, &Val::Null).ok_or_else(|| Error::typ(input, "bytes"))
}

fn length(input: Metered) -> Outcome {
    static CALL: LazyLock<Call> = LazyLock::new(|| Call::compile("length"));
    match &input.val {
        Val::Arr(items) => Ok(items.len().into()),
        Val::Obj(entries) => Ok(entries.len().into()),
        scalar => {
            cost::read_bytes(size::own_bytes(scalar));
            CALL.run(scalar, &Val::Null).ok_or_else(|| Error::str(format_args!("{scalar} has no length")))
        }
    }
}

fn has(input: Metered, key: Metered) -> Outcome {
    static CALL: LazyLock<Call> = LazyLock::new(|| Call::compile("has($argument)"));
    // Indexing does the same work and fails in the same cases.
    input.clone().index(&key)?;
    CALL.run(&input.val, &key.val).ok_or_else(|| Error::index(input, key))
}

/// Goes through lists and objects under the meter, since the work can be anything up to the product of their sizes.
fn contains(whole: &Val, part: &Val) -> bool {
    static CALL: LazyLock<Call> = LazyLock::new(|| Call::compile("contains($argument)"));
    limits::descend();
    match (whole, part) {
        (Val::Arr(items), Val::Arr(wanted_items)) => {
            let is_present = |wanted| items.iter().any(|item| contains(item, wanted));
            wanted_items.iter().all(is_present)
        }
        (Val::Obj(entries), Val::Obj(wanted_entries)) => wanted_entries.iter().all(|(key, wanted)| {
            cost::look_up(key, entries);
            entries.get(key).is_some_and(|item| contains(item, wanted))
        }),
        _ => {
            cost::read_bytes(size::own_bytes(whole) + size::own_bytes(part));
            match (whole.as_bytes(), part.as_bytes()) {
                (Some(text), Some(wanted)) if wanted.len() < text.len() => {
                    CALL.run(whole, part).is_some_and(|found| found.as_bool())
                }
                _ => whole == part,
            }
        }
    }
}

fn indices(input: Metered, part: Metered) -> Outcome {
    static CALL: LazyLock<Call> = LazyLock::new(|| Call::compile("indices($argument)"));
    match (&input.val, &part.val) {
        (Val::Arr(_), Val::Arr(_)) => return input.index(&part),
        (Val::Arr(_), _) => {
            let places = input.values().flatten().enumerate();
            return Ok(places.filter(|(_, item)| *item == part).map(|(place, _)| Metered::from(place)).collect());
        }
        (Val::TStr(text), Val::TStr(needle)) | (Val::BStr(text), Val::BStr(needle)) => {
            cost::read_bytes(text.len().saturating_mul(2 + needle.len() / 256));
            cost::list_occurrences(text, needle);
        }
        _ => {}
    }
    CALL.run(&input.val, &part.val).ok_or_else(|| Error::index(input, part))
}

fn binary_search(input: Metered, wanted: Metered) -> Outcome {
    static CALL: LazyLock<Call> = LazyLock::new(|| Call::compile("bsearch($argument)"));
    let Val::Arr(items) = &input.val else { return Err(Error::typ(input, "array")) };
    let comparisons = 1 + items.len().checked_ilog2().unwrap_or(0) as usize;
    cost::read_bytes(cost::read_whole(&wanted.val).bytes * comparisons);
    CALL.run(&input.val, &wanted.val).ok_or_else(|| Error::typ(input, "array"))
}

fn from_json<'a>(input: Metered) -> ValXs<'a, Metered> {
    let Ok(text) = input.val.try_as_utf8_bytes_owned() else { return bome(Err(Error::typ(input, "string"))) };
    let depth = survey(&text);
    let parsed = jaq_json::bytes_valrs(text, |text| {
        // jaq's own message would quote the text, which may be secret.
        let complain = |error| jaq_json::Error::str(format_args!("cannot parse a string as JSON: {error}"));
        Box::new(jaq_json::read::parse_many(text).map(move |value| value.map_err(complain)))
    });
    // The parser does not move on from an error, and the survey holds only for text that parses.
    Box::new(parsed.scan(false, move |failed, value| {
        limits::spend(STEPS_TO_PARSE_A_VALUE);
        if std::mem::replace(failed, value.is_err()) {
            return None;
        }
        Some(match value {
            Ok(value) => Ok(Metered::built(value, depth)),
            Err(error) => Err(Error::new(Metered::built(error.into_val(), 0)).into()),
        })
    }))
}

/// Pays for parsing JSON text, refuses what is beyond the limits, and gives its depth. jaq's parser has no limits.
fn survey(text: &[u8]) -> u16 {
    cost::read_bytes(2 * text.len());
    let (mut depth, mut deepest, mut values, mut digits) = (0u16, 0, 0, 0);
    let mut bytes = text.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => skip_string(&mut bytes),
            b'#' => drop(bytes.find(|byte| **byte == b'\n')),
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if byte.is_ascii_digit() {
            digits += 1;
        } else {
            cost::calculate(std::mem::take(&mut digits));
        }
        values += usize::from(b"[{,:".contains(byte));
        deepest = depth.max(deepest);
        Limit::WorkingDepth.stop_if(depth > MAX_WORKING_DEPTH);
        Limit::Digits.stop_if(digits > MAX_DIGITS);
    }
    Limit::Entries.stop_if(values > MAX_ENTRIES);
    limits::spend(values * STEPS_TO_PARSE_A_VALUE);
    deepest
}

fn skip_string(bytes: &mut std::slice::Iter<u8>) {
    while bytes.find(|byte| matches!(byte, b'"' | b'\\')) == Some(&b'\\') {
        bytes.next();
    }
}
