//! Regular expressions as jq's library, Oniguruma, reads and matches them.
//!
//! The `regex` crate has no look-around, means other things by `$` and by several escapes, and cannot be metered or
//! interrupted. So this is a small backtracking matcher, which takes only its Unicode tables from there. Whatever it
//! does not know for certain to mean the same as in jq ends the expression with an error.

mod classes;
mod compile;
mod parse;
mod search;

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use super::limits::{self, Limit, MAX_MATCHES};
use compile::Instruction;

const MAX_CACHED: usize = 64;
const STEPS_TO_COMPILE_A_BYTE: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Options {
    pub(super) ignores_case: bool,
    pub(super) ignores_space: bool,
    pub(super) dot_matches_newline: bool,
    pub(super) anchors_at_lines: bool,
    pub(super) skips_empty_matches: bool,
}

pub(super) struct Regex {
    program: Vec<Instruction>,
    /// Two for each group, and one for each loop that could go round without moving.
    slots: usize,
    group_names: Vec<Option<String>>,
    skips_empty_matches: bool,
    /// Whether any part of it ignores case.
    folds_case: bool,
    /// Whether what happens from an instruction on depends on the slots, and not only on the position.
    reads_slots: bool,
}

pub(super) struct Match {
    pub(super) whole: Range<usize>,
    pub(super) groups: Vec<Option<Range<usize>>>,
}

thread_local! {
    static CACHE: RefCell<HashMap<(String, Options), Rc<Regex>>> = RefCell::default();
}

/// Ends an expression whose pattern might match differently than in jq.
fn unsupported(what: &str) -> ! {
    limits::refuse(format_args!("a regular expression has {what}, which pawl does not support"))
}

impl Regex {
    /// The error is Oniguruma's, for a pattern that it refuses too.
    pub(super) fn cached(pattern: &str, options: Options) -> Result<Rc<Self>, &'static str> {
        // The price is the same from the cache, so that a limit does not depend on what ran before.
        limits::spend(STEPS_TO_COMPILE_A_BYTE * pattern.len());
        let key = (pattern.to_owned(), options);
        let regex = match CACHE.with_borrow(|cache| cache.get(&key).cloned()) {
            Some(regex) => regex,
            None => {
                let regex = Rc::new(compile::regex(parse::pattern(pattern, options)?, options));
                CACHE.with_borrow_mut(|cache| {
                    if cache.len() >= MAX_CACHED {
                        cache.clear();
                    }
                    cache.insert(key, regex.clone());
                });
                regex
            }
        };
        limits::spend(regex.program.len());
        Ok(regex)
    }

    pub(super) fn group_names(&self) -> &[Option<String>] {
        &self.group_names
    }

    /// The first match, or all of them.
    pub(super) fn find(&self, text: &[char], all: bool) -> Vec<Match> {
        if self.folds_case && text.iter().any(|character| classes::folds_to_several(*character)) {
            unsupported("the flag `i` on a text with a letter such as ß, whose other case is several letters");
        }
        let mut matches = Vec::new();
        let mut start = 0;
        while let Some(found) = search::first(self, text, start..=text.len()) {
            start = found.whole.end;
            if all && found.whole.is_empty() {
                self.refuse_a_match_inside(text, start);
                start += 1;
            }
            matches.push(found);
            Limit::Matches.stop_if(matches.len() * (1 + self.group_names.len()) > MAX_MATCHES);
            if !all {
                break;
            }
        }
        matches
    }

    /// After an empty match jq moves on by one byte, and so may find a match in the middle of a character.
    fn refuse_a_match_inside(&self, text: &[char], position: usize) {
        let Some(character) = text.get(position).filter(|character| !character.is_ascii()) else { return };
        limits::copy_items(text.len() / 16);
        let later_bytes: Vec<char> = character.to_string().bytes().skip(1).map(char::from).collect();
        let as_jq_sees_it = [&text[..=position], &later_bytes, &text[position + 1..]].concat();
        if search::first(self, &as_jq_sees_it, position + 1..=position + later_bytes.len()).is_some() {
            unsupported("an empty match before a character outside ASCII, in a search for all matches");
        }
    }
}
