//! What `test`, `match`, `capture`, `sub` and `splits` are built on. Offsets count characters.

use std::ops::Range;
use std::rc::Rc;

use super::strings::quoted_text;
use super::{Native, native};
use crate::jq::error::{Result, fail};
use crate::jq::limits;
use crate::jq::regex::{Match, Options, Regex};
use crate::jq::value::Value;

/// Each takes a pattern and its flags.
pub(super) const ALL: &[Native] =
    &[native("test", 2, test), native("_matches", 2, matches), native("_cut", 2, cut).piecewise()];

const STEPS_TO_DESCRIBE_A_GROUP: usize = 8;

struct Search {
    regex: Rc<Regex>,
    text: Vec<char>,
    is_global: bool,
}

impl Search {
    fn new(input: &Value, arguments: &[Value]) -> Result<Self> {
        let text = quoted_text(input, "{} cannot be matched, as it is not a string")?;
        let pattern = quoted_text(&arguments[0], "{} is not a string")?;
        let flags = if arguments[1].is_null() { "" } else { quoted_text(&arguments[1], "{} is not a string")? };
        if !flags.chars().all(|flag| "gimnpsxl".contains(flag)) {
            return fail("{text} is not a valid modifier string", [&arguments[1]]);
        }
        if flags.contains('l') {
            limits::refuse("pawl does not support the flag `l` of a regular expression");
        }
        let options = Options {
            ignores_case: flags.contains('i'),
            ignores_space: flags.contains('x'),
            dot_matches_newline: flags.contains(['m', 'p']),
            anchors_at_lines: false,
            skips_empty_matches: flags.contains('n'),
        };
        let regex = Regex::cached(pattern, options).or_else(|why| fail("Regex failure: {text}", [&why.into()]))?;
        limits::spend(text.len() / 4);
        Ok(Self { regex, text: text.chars().collect(), is_global: flags.contains('g') })
    }

    fn matches(&self) -> Vec<Match> {
        self.regex.find(&self.text, self.is_global)
    }

    fn piece(&self, range: Range<usize>) -> Value {
        limits::spend(1 + range.len() / 4);
        self.text[range].iter().collect::<String>().into()
    }

    fn describe(&self, found: &Match) -> Value {
        let whole = &found.whole;
        let groups = found.groups.iter().zip(self.regex.group_names());
        let captures = groups.map(|(group, name)| self.describe_group(whole, group.clone(), name.as_deref())).collect();
        limits::spend(STEPS_TO_DESCRIBE_A_GROUP);
        Value::object([
            ("offset", whole.start.into()),
            ("length", whole.len().into()),
            ("string", self.piece(whole.clone())),
            ("captures", captures),
        ])
    }

    /// The keys are in jq's order, which is another for a group that is empty.
    fn describe_group(&self, whole: &Range<usize>, group: Option<Range<usize>>, name: Option<&str>) -> Value {
        limits::spend(STEPS_TO_DESCRIBE_A_GROUP);
        let group = as_jq_reports(whole, group);
        let length = group.as_ref().map_or(0, Range::len);
        let mut entries = [
            ("offset", group.as_ref().map_or((-1.0).into(), |group| group.start.into())),
            ("length", length.into()),
            ("string", group.map_or(Value::Null, |group| self.piece(group))),
            ("name", name.map_or(Value::Null, Value::from)),
        ];
        if length == 0 {
            entries.swap(1, 2);
        }
        Value::object(entries)
    }

    fn named_groups(&self, found: &Match) -> Value {
        let groups = found.groups.iter().zip(self.regex.group_names());
        Value::object(groups.filter_map(|(group, name)| {
            let group = as_jq_reports(&found.whole, group.clone());
            Some((name.as_deref()?, group.map_or(Value::Null, |group| self.piece(group))))
        }))
    }
}

/// In an empty match, jq reports even a group inside a look-ahead as empty.
fn as_jq_reports(whole: &Range<usize>, group: Option<Range<usize>>) -> Option<Range<usize>> {
    group.map(|group| if whole.is_empty() { whole.clone() } else { group })
}

fn test(input: Value, arguments: &[Value]) -> Result {
    let search = Search::new(&input, arguments)?;
    Ok((!search.regex.find(&search.text, false).is_empty()).into())
}

fn matches(input: Value, arguments: &[Value]) -> Result {
    let search = Search::new(&input, arguments)?;
    Ok(search.matches().iter().map(|found| search.describe(found)).collect())
}

/// `gaps` has the text before, between and after the matches, and `groups` has the named groups of each match.
fn cut(input: Value, arguments: &[Value]) -> Result {
    let search = Search::new(&input, arguments)?;
    let matches = search.matches();
    let starts = [0].into_iter().chain(matches.iter().map(|found| found.whole.end));
    let ends = matches.iter().map(|found| found.whole.start).chain([search.text.len()]);
    let gaps = starts.zip(ends).map(|(start, end)| search.piece(start..end)).collect();
    let groups = matches.iter().map(|found| search.named_groups(found)).collect();
    Ok(Value::object([("gaps", gaps), ("groups", groups)]))
}
