//! One line of text for people.

use std::fmt::{self, Display};

use console::Style;
use textwrap::core::Word;
use textwrap::{Options, WordSeparator, WordSplitter};

/// What marks the later lines of a text that came with line breaks of its own.
const GUTTER: &str = "| ";
/// How much deeper than its first row the later rows of a wrapped line begin.
const HANG: &str = "    ";
/// A longer word fits on no indented row of a page, so it may be broken, into pieces of [`PIECE`] bytes.
const LONGEST_WORD: usize = 70;
const PIECE: usize = 32;

/// Text that stays on one line and cannot steer a terminal, because every way of making it escapes what could.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Line {
    text: String,
    tone: Tone,
}

/// How a line is coloured on a terminal.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Tone {
    #[default]
    Plain,
    Strong,
    Faint,
    Good,
    Warning,
    Bad,
}

impl Line {
    pub(crate) fn new(text: impl Display) -> Self {
        let text = text.to_string();
        if !text.contains(needs_escape) {
            return Self { text, tone: Tone::Plain };
        }
        let mut escaped = String::new();
        for character in text.chars() {
            if needs_escape(character) { escaped.extend(character.escape_default()) } else { escaped.push(character) }
        }
        Self { text: escaped, tone: Tone::Plain }
    }

    /// Prose that its author broke into lines, as one line.
    pub(crate) fn prose(text: &str) -> Self {
        Self::new(text.split_ascii_whitespace().collect::<Vec<_>>().join(" "))
    }

    /// A line for each line of `text`. All but the first are marked, so that none can pass for one of pawl's own.
    pub(crate) fn quoting(text: &str) -> Vec<Self> {
        let mut lines = text.trim_end().split('\n');
        let first = lines.next().map(Self::new);
        first.into_iter().chain(lines.map(|line| Self::new(format!("  {GUTTER}{line}")))).collect()
    }

    pub(crate) fn toned(self, tone: Tone) -> Self {
        Self { tone, ..self }
    }

    pub(super) fn tone(&self) -> Tone {
        self.tone
    }

    pub(crate) fn indented(self, columns: usize) -> Self {
        Self { text: " ".repeat(columns) + &self.text, ..self }
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }

    pub(crate) fn width(&self) -> usize {
        textwrap::core::display_width(&self.text)
    }

    /// Leaves out the middle of a line that is longer than `bytes`. A message's cause tends to be at its end.
    pub(crate) fn shortened(self, bytes: usize) -> Self {
        if self.text.len() <= bytes {
            return self;
        }
        let start = self.text.floor_char_boundary(bytes / 2);
        let end = self.text.ceil_char_boundary(self.text.len() - bytes / 2);
        let left_out = self.text[start..end].chars().count();
        let text = format!("{} [… {left_out} characters …] {}", &self.text[..start], &self.text[end..]);
        Self { text, ..self }
    }

    /// Breaks the line between words. A command stays whole, so that it can be pasted.
    pub(crate) fn wrapped(&self, width: usize) -> Vec<Self> {
        if self.width() <= width {
            return vec![self.clone()];
        }
        let content = self.text.trim_start_matches(' ');
        let indent = &self.text[..self.text.len() - content.len()];
        let later_indent = format!("{indent}{}", if indent.is_empty() { &HANG[2..] } else { HANG });
        let options = Options::new(width)
            .initial_indent(indent)
            .subsequent_indent(&later_indent)
            .break_words(false)
            .word_splitter(WordSplitter::NoHyphenation)
            .word_separator(WordSeparator::Custom(|text| Box::new(words(text).into_iter())));
        textwrap::wrap(content, options).into_iter().map(|row| Self { text: row.into(), tone: self.tone }).collect()
    }

    /// The text with its colour, if `colours` are wanted.
    pub(crate) fn painted(&self, colours: bool) -> String {
        let style = Style::new().force_styling(colours);
        let style = match self.tone {
            Tone::Plain => style,
            Tone::Strong => style.bold(),
            Tone::Faint => style.dim(),
            Tone::Good => style.green(),
            Tone::Warning => style.yellow(),
            Tone::Bad => style.red(),
        };
        style.apply_to(&self.text).to_string()
    }
}

impl Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.text)
    }
}

impl<T: AsRef<str>> From<T> for Line {
    fn from(text: T) -> Self {
        Self::new(text.as_ref())
    }
}

/// C0, DEL and C1, Unicode's separators of lines and paragraphs, and whatever changes the direction of writing.
fn needs_escape(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The pieces between which a line may be broken. Each has the spaces that follow it.
fn words(mut text: &str) -> Vec<Word<'_>> {
    let mut words = Vec::new();
    while !text.is_empty() {
        let end_of_word = |from: usize| text[from..].find(' ').map_or(text.len(), |space| from + space);
        let length = match command_length(text) {
            Some(length) => end_of_word(length),
            None => end_of_word(0),
        };
        let rest = text[length..].trim_start_matches(' ');
        let mut word = &text[..text.len() - rest.len()];
        if length > LONGEST_WORD && command_length(text).is_none() {
            while word.trim_end().len() > PIECE {
                let (piece, more) = word.split_at(word.floor_char_boundary(PIECE));
                words.push(Word::from(piece));
                word = more;
            }
        }
        words.push(Word::from(word));
        text = rest;
    }
    words
}

/// The length of the command with which `text` begins: one in backticks, or a bare one that runs to the end.
fn command_length(text: &str) -> Option<usize> {
    match text.strip_prefix('`') {
        Some(quoted) if ["pawl ", "kubectl ", "helm "].iter().any(|program| quoted.starts_with(program)) => {
            quoted.find('`').map(|closing| closing + 2)
        }
        _ => text.starts_with("kubectl -").then_some(text.len()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(lines: &[Line]) -> Vec<&str> {
        lines.iter().map(Line::as_str).collect()
    }

    #[test]
    fn whatever_could_steer_a_terminal_is_escaped_and_other_text_is_not() {
        let line = Line::new("a\x1b[2J\x07\r\n\t\x7f\u{9b}\u{202e}\u{2066}\u{2028} é 界 \\");
        assert_eq!(line.as_str(), r"a\u{1b}[2J\u{7}\r\n\t\u{7f}\u{9b}\u{202e}\u{2066}\u{2028} é 界 \");
    }

    #[test]
    fn the_later_lines_of_a_quoted_text_are_marked() {
        assert_eq!(texts(&Line::quoting("bad\nDone.\r\nx\n")), ["bad", r"  | Done.\r", "  | x"]);
    }

    #[test]
    fn wrapping_keeps_names_and_commands_whole() {
        let line = Line::new("  see fleet-local/a-rather-long-name or `pawl skip a --run b`, then kubectl -n a get b");
        let rows = [
            "  see",
            "      fleet-local/a-rather-long-name",
            "      or",
            "      `pawl skip a --run b`,",
            "      then",
            "      kubectl -n a get b",
        ];
        assert_eq!(texts(&line.wrapped(20)), rows);
    }

    #[test]
    fn a_blob_is_broken_or_shortened() {
        let blob = Line::new(format!("start {} end", "界".repeat(1000)));
        let rows = blob.wrapped(80);
        assert!(rows.iter().all(|row| row.width() <= 80));
        assert_eq!(texts(&rows).concat().matches('界').count(), 1000);
        assert_eq!(blob.shortened(20).as_str(), "start 界 [… 997 characters …] 界界 end");
    }
}
