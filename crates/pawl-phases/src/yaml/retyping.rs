//! The one rule for unquoted words in what people type: none is retyped in silence.
//!
//! YAML reads `1.30` as 1.3, `007` as 7 and `no` as false. Such a word is *altered*: printed again, it is another word.
//!
//! - Where only text can stand, it is the text that was typed.
//! - In an object, `no`, `defaultMode: 0644` and `limits: {cpu: 1.0}` mean what they mean to kubectl.
//! - Anywhere else pawl cannot know what was meant, so it is an error.
//!
//! The rule is applied to the text, by adding quotes, before that is read.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::Error;
use super::places::{Judge, Part, Place};
use super::scalar::{self, Meaning};
use super::tree::{Kind, Node};

/// Gives `text`, whose tree is `root`, with quotes around each word that is to stay text.
pub(super) fn prevent<'t>(text: &'t str, root: &Node, place: Place, shows_values: bool) -> Result<Cow<'t, str>, Error> {
    let mut review = Review { verdicts: BTreeMap::new(), shows_values };
    review.node(root, place)?;
    let mut quoted = String::new();
    let mut at = 0;
    for ((start, end), _) in review.verdicts.into_iter().filter(|(_, verdict)| *verdict == Verdict::Quote) {
        quoted += &format!("{}\"{}\"", &text[at..start], &text[start..end]);
        at = end;
    }
    Ok(if at == 0 { text.into() } else { (quoted + &text[at..]).into() })
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Leave,
    Quote,
    Refuse,
}

struct Review {
    /// By the span of the word. An alias may bring one word to several places.
    verdicts: BTreeMap<(usize, usize), Verdict>,
    shows_values: bool,
}

impl Review {
    fn node(&mut self, node: &Node, place: Place) -> Result<(), Error> {
        match &node.kind {
            Kind::Alias(target) => self.node(target, place),
            Kind::List { items, .. } => items.iter().try_for_each(|item| self.node(item, place)),
            Kind::Map { entries, .. } => entries.iter().try_for_each(|entry| {
                let key = entry.key.text().unwrap_or_default();
                self.node(&entry.value, if entry.is_merge() { place } else { place.inside(node, key) })
            }),
            Kind::Scalar(_) => node.plain_text().map_or(Ok(()), |word| self.word(node, word, place)),
        }
    }

    fn word(&mut self, node: &Node, word: &str, place: Place) -> Result<(), Error> {
        let meaning = Meaning::of(word);
        let verdict = match meaning {
            // Readers disagree on `1234e567`, `inf` and `nO`.
            Meaning::Text if scalar::might_be_retyped(word) || word.parse::<f64>().is_ok() => Verdict::Quote,
            Meaning::Text | Meaning::Null => return Ok(()),
            _ => verdict(word, meaning, place),
        };
        let earlier = self.verdicts.entry((node.span.start, node.span.end)).or_insert(verdict);
        let has_two_meanings = *earlier != verdict;
        if has_two_meanings && !is_altered(word, meaning) {
            *earlier = Verdict::Leave;
        } else if has_two_meanings || verdict == Verdict::Refuse {
            return Err(node.error(&self.complaint(word, meaning)));
        }
        Ok(())
    }

    fn complaint(&self, word: &str, meaning: Meaning) -> String {
        match meaning.json(word) {
            _ if !self.shows_values => "YAML would alter a number that is written like this: quote the value".into(),
            Some(value) => format!("YAML reads `{word}` as {value}: write \"{word}\" for the text, or else {value}"),
            None => format!("YAML reads `{word}` as a number that JSON lacks: write \"{word}\" for the text"),
        }
    }
}

fn verdict(word: &str, meaning: Meaning, place: Place) -> Verdict {
    let is_boolean = matches!(meaning, Meaning::Boolean(_));
    let is_octal = matches!(meaning, Meaning::Integer(_)) && word.starts_with('0');
    let is_true_or_false = ["true", "false"].contains(&&*word.to_ascii_lowercase());
    match place {
        Place::Text | Place::Object(Part::Text, Judge::Nobody) => Verdict::Quote,
        _ if !is_altered(word, meaning) => Verdict::Leave,
        Place::Object(Part::Text, _) => Verdict::Quote,
        Place::Object(part, _) if is_boolean || (is_octal && part == Part::Mode) => Verdict::Leave,
        Place::Object(Part::Quantity, _) if matches!(meaning, Meaning::Float(it) if it.is_finite()) => Verdict::Leave,
        Place::Anything | Place::Untyped if is_true_or_false => Verdict::Leave,
        Place::Untyped if is_boolean => Verdict::Refuse,
        Place::Object(..) | Place::Anything => Verdict::Refuse,
        _ => Verdict::Quote,
    }
}

/// kubectl itself prints a float such as `1e+06`, so that spelling is no alteration.
fn is_altered(word: &str, meaning: Meaning) -> bool {
    let is_as_go_prints =
        matches!(meaning, Meaning::Float(float) if float.is_finite() && scalar::go_float(float) == word);
    !is_as_go_prints && meaning.json(word).is_none_or(|value| format!("{value}") != word)
}
