//! Sets of characters. As in jq, `\d`, `\w`, `\s` and the POSIX classes cover all of Unicode.

use std::sync::LazyLock;

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

use super::unsupported;

pub(super) type Set = ClassUnicode;

const WORD: &str = r"[\p{Alphabetic}\p{M}\p{Nd}\p{Pc}]";

/// Outside brackets, Oniguruma takes a few more characters of Latin-1 for those of a word.
pub(super) static BARE_WORD: LazyLock<Set> = LazyLock::new(|| table(&format!("[{WORD}²³¹¼½¾]")).expect("it is valid"));

/// The names of `\p{…}` that mean the same in both libraries.
const PROPERTIES: &str = "L Lu Ll Lt Lm Lo M Mn Mc Me N Nd Nl No P Pc Pd Ps Pe Pi Pf Po S Sm Sc Sk So Z Zs Zl Zp Cc Cf \
    Letter Number Latin Greek Cyrillic Arabic Hebrew Han Hiragana Katakana Hangul Thai Devanagari";

/// Each letter whose other case is several letters of ASCII, with those.
pub(super) const LIGATURES: [(char, &str); 7] =
    [('ß', "ss"), ('ﬀ', "ff"), ('ﬁ', "fi"), ('ﬂ', "fl"), ('ﬃ', "ffi"), ('ﬄ', "ffl"), ('ﬆ', "st")];

fn table(class: &str) -> Option<Set> {
    match regex_syntax::parse(class).ok()?.into_kind() {
        HirKind::Class(Class::Unicode(set)) => Some(set),
        HirKind::Literal(only) => str::from_utf8(&only.0).ok()?.chars().next().map(|only| range(only, only)),
        _ => None,
    }
}

pub(super) fn range(first: char, last: char) -> Set {
    Set::new([ClassUnicodeRange::new(first, last)])
}

pub(super) fn contains(set: &Set, character: char) -> bool {
    let ranges = set.ranges();
    ranges.get(ranges.partition_point(|range| range.end() < character)).is_some_and(|range| range.start() <= character)
}

pub(super) fn negated_if(is_negated: bool, mut set: Set) -> Set {
    if is_negated {
        set.negate();
    }
    set
}

/// `[:name:]`.
pub(super) fn posix(name: &str) -> Option<Set> {
    table(match name {
        "alpha" => r"\p{Alphabetic}",
        "digit" => r"\p{Nd}",
        "alnum" => r"[\p{Alphabetic}\p{Nd}]",
        "upper" => r"\p{Uppercase}",
        "lower" => r"\p{Lowercase}",
        "space" => r"\p{White_Space}",
        "blank" => r"[\p{Zs}\t]",
        "cntrl" => r"\p{Cc}",
        "punct" => r"[\p{P}\p{S}]",
        "graph" => r"[^\p{White_Space}\p{Cc}\p{Cn}]",
        "print" => r"[[^\p{White_Space}\p{Cc}\p{Cn}]\p{Z}\x{85}]",
        "xdigit" => "[0-9a-fA-F]",
        "ascii" => r"[\x00-\x7F]",
        "word" => WORD,
        _ => return None,
    })
}

/// `\p{name}`.
pub(super) fn property(name: &str) -> Set {
    let found = match name {
        "Alpha" | "Digit" | "Alnum" | "Upper" | "Lower" | "Space" => posix(&name.to_ascii_lowercase()),
        _ if PROPERTIES.split_whitespace().any(|known| known == name) => table(&format!(r"\p{{{name}}}")),
        _ => None,
    };
    found.unwrap_or_else(|| unsupported(r"a `\p{…}` that is no general category and no common script"))
}

/// `\d`, `\s` and `\w`, and their opposites.
pub(super) fn shorthand(letter: char, is_in_brackets: bool) -> Option<Set> {
    let set = match letter.to_ascii_lowercase() {
        'd' => posix("digit")?,
        's' => posix("space")?,
        'w' if is_in_brackets => posix("word")?,
        'w' => BARE_WORD.clone(),
        _ => return None,
    };
    Some(negated_if(letter.is_ascii_uppercase(), set))
}

pub(super) fn in_any_case(mut set: Set) -> Set {
    set.case_fold_simple();
    set
}

pub(super) fn folds_to_several(character: char) -> bool {
    let several = |it: char| it.to_uppercase().len() > 1;
    !character.is_ascii() && (character.to_lowercase().len() > 1 || character.to_lowercase().any(several))
}
