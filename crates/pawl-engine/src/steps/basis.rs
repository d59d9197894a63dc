//! Whether the phase files have changed under a step that has begun.
//!
//! The answer of `when`, the items of `forEach` and a change that was computed are journalled, so that a world which
//! has moved cannot alter them. An author who corrects the files can, though. So each is journalled with a digest of
//! its *basis*: its own text, and that of every source, library function and input that the text leads to.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use pawl_phases::Pipeline;
use pawl_phases::model::Step;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::journal::{Basis, Journal, Stored};
use crate::sources::Frame;

pub(super) struct Bases {
    /// The text of the functions in the pipeline's own libraries, by name.
    functions: HashMap<String, String>,
    by_step: RefCell<HashMap<*const Step, Rc<Basis>>>,
}

impl Bases {
    pub(super) fn of(pipeline: &Pipeline) -> Self {
        let libraries = pipeline.own_files.iter().filter(|(path, _)| path.ends_with(".jq"));
        Self { functions: functions(libraries.map(|(_, text)| text.as_str())), by_step: RefCell::default() }
    }

    pub(super) fn of_step(&self, step: &Step, frame: &Frame, journal: &Journal) -> Rc<Basis> {
        let digest = |text: String| self.digest(text, frame, journal);
        let compute = || Basis {
            when: digest(json!(step.when).to_string()),
            items: digest(json!(step.for_each).to_string()),
            action: digest(step.action_text()),
        };
        self.by_step.borrow_mut().entry(step).or_insert_with(|| compute().into()).clone()
    }

    /// It goes by words, so a namesake may count that is not meant. That errs towards taking a change for one.
    fn digest(&self, text: String, frame: &Frame, journal: &Journal) -> String {
        let mut reached = BTreeMap::from([(String::new(), text.clone())]);
        let mut unread = vec![text];
        while let Some(text) = unread.pop() {
            for word in words(&text) {
                let input = match journal.inputs.get(word) {
                    Some(Stored::Plain(value)) if text.contains("$inputs") => Some(value.to_string()),
                    _ => None,
                };
                reached.extend(input.map(|value| (format!("$inputs.{word}"), value)));
                if reached.contains_key(word) {
                    continue;
                }
                let meanings = frame.definition(word).into_iter().chain(self.functions.get(word).cloned());
                let meaning = meanings.collect::<Vec<_>>().join(" ");
                reached.insert(word.into(), meaning.clone());
                unread.push(meaning);
            }
        }
        reached.retain(|_, meaning| !meaning.is_empty());
        hex::encode(&Sha256::digest(json!(reached).to_string())[..6])
    }
}

/// The names in jq, also where that stands in JSON, whose line breaks would join the next word.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.split("\\n").flat_map(|line| line.split("\\t"));
    lines.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_')).filter(|word| !word.is_empty())
}

/// Each function reaches from a `def` at the start of a line to the next. Lines of comment take no part.
fn functions<'t>(libraries: impl Iterator<Item = &'t str>) -> HashMap<String, String> {
    let mut functions = HashMap::<String, String>::new();
    for library in libraries {
        let mut names = Vec::new();
        for line in library.lines().filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#')) {
            if line.starts_with("def ") {
                names.clear();
            }
            names.extend(line.split("def ").skip(1).filter_map(|rest| words(rest).next()));
            for name in &names {
                let text = functions.entry((*name).into()).or_default();
                text.extend([line.trim(), " "]);
            }
        }
    }
    functions
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_s_text_leaves_out_its_neighbours_comments_and_line_endings() {
        let found = functions(["# One.\r\ndef one:\r\n  1;\r\n\r\n# Two.\r\ndef two($x): one + $x;\r\n"].into_iter());
        assert_eq!([&found["one"], &found["two"]], ["def one: 1; ", "def two($x): one + $x; "]);
    }
}
