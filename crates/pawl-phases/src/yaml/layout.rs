//! Where the parts of a tree stand in its text.
//!
//! The parser places scalars and aliases exactly. What lies between them is only punctuation, anchors, tags, blanks and
//! comments, so the rest is found by reading on from the last known place. All offsets are in bytes.

use serde_saphyr::granit_parser::ScalarStyle;

use super::tree::{Kind, Node};

/// An entry of a map, or an item of a list.
#[derive(Clone, Copy)]
pub(super) struct Part {
    /// At its key or its dash.
    pub(super) start: usize,
    /// After its colon or its dash. The value follows.
    pub(super) slot: usize,
    pub(super) end: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Layout<'a>(pub(super) &'a str);

impl Layout<'_> {
    /// The parts of a list or a map that is the first node after `from`.
    pub(super) fn parts(self, node: &Node, from: usize) -> Vec<Part> {
        let is_bracketed = self.is_bracketed(node, from);
        let mut at = match &node.kind {
            // An anchor in front of a map without braces may be its first key's.
            Kind::Map { entries, .. } if !is_bracketed => self.first_key(&entries[0].key, from),
            _ => self.content(from) + usize::from(is_bracketed),
        };
        let mut next = |key: Option<&Node>, value: &Node| {
            let start = self.token(self.past(at, ","));
            let slot = match key {
                Some(key) => self.past(self.end(key, self.past(start, "? ")), ":"),
                None if is_bracketed => start,
                None => start + 1,
            };
            at = self.end(value, slot);
            Part { start, slot, end: at }
        };
        match &node.kind {
            Kind::List { items, .. } => items.iter().map(|item| next(None, item)).collect(),
            Kind::Map { entries, .. } => entries.iter().map(|entry| next(Some(&entry.key), &entry.value)).collect(),
            Kind::Scalar(_) | Kind::Alias(_) => Vec::new(),
        }
    }

    /// Where the first node after `from` ends.
    pub(super) fn end(self, node: &Node, from: usize) -> usize {
        match &node.kind {
            Kind::Alias(_) => node.span.end,
            Kind::Scalar(scalar) => match scalar.style {
                ScalarStyle::Plain if scalar.text.is_empty() => self.after_properties_in_line(from),
                ScalarStyle::Literal | ScalarStyle::Folded => self.end_of_block(node, &scalar.text),
                _ => node.span.end,
            },
            Kind::List { .. } | Kind::Map { .. } => {
                let inside = self.parts(node, from).last().map_or_else(|| self.content(from) + 1, |part| part.end);
                if self.is_bracketed(node, from) { self.token(self.past(inside, ",")) + 1 } else { inside }
            }
        }
    }

    /// The pair in `[a: 1]` is a map in flow style, and yet has no braces.
    pub(super) fn is_bracketed(self, node: &Node, from: usize) -> bool {
        matches!(node.kind, Kind::List { is_flow: true, .. } | Kind::Map { is_flow: true, .. })
            && self.rest(self.content(from)).starts_with(['[', '{'])
    }

    /// The next place that is neither blank nor in a comment.
    pub(super) fn token(self, mut at: usize) -> usize {
        loop {
            at += self.length_while(at, |c| c.is_ascii_whitespace());
            if !self.rest(at).starts_with('#') {
                return at;
            }
            at = self.line_end(at);
        }
    }

    /// The next token that is neither an anchor nor a tag.
    pub(super) fn content(self, from: usize) -> usize {
        let mut at = self.token(from);
        while let Some(after) = self.after_property(at) {
            at = self.token(after);
        }
        at
    }

    pub(super) fn line_start(self, at: usize) -> usize {
        self.0.get(..at).and_then(|before| before.rfind(['\n', '\r'])).map_or(0, |end| end + 1)
    }

    pub(super) fn line_end(self, at: usize) -> usize {
        at + self.length_while(at, |c| c != '\n' && c != '\r')
    }

    pub(super) fn next_line(self, at: usize) -> usize {
        let end = self.line_end(at);
        self.0.len().min(end + if self.rest(end).starts_with("\r\n") { 2 } else { 1 })
    }

    /// The length of the blanks that begin this line.
    pub(super) fn indentation(self, line: usize) -> usize {
        self.length_while(line, |c| c == ' ' || c == '\t')
    }

    /// After the empty documents that begin the text.
    pub(super) fn after_markers(self) -> usize {
        let mut at = 0;
        while ["---", "..."].contains(&self.rest(self.token(at)).split_ascii_whitespace().next().unwrap_or_default()) {
            at = self.token(at) + 3;
        }
        at
    }

    pub(super) fn column(self, at: usize) -> usize {
        at - self.line_start(at)
    }

    pub(super) fn between(&self, start: usize, end: usize) -> &str {
        self.0.get(start..end).unwrap_or_default()
    }

    fn rest(&self, at: usize) -> &str {
        self.between(at, self.0.len())
    }

    fn length_while(self, at: usize, holds: impl Fn(char) -> bool) -> usize {
        let rest = self.rest(at);
        rest.find(|c| !holds(c)).unwrap_or(rest.len())
    }

    /// After `mark` if that is the next token, and else `at` itself.
    fn past(self, at: usize, mark: &str) -> usize {
        let token = self.token(at);
        if self.rest(token).starts_with(mark) { token + mark.len() } else { at }
    }

    fn after_property(self, at: usize) -> Option<usize> {
        let is_verbatim_tag = self.rest(at).starts_with("!<");
        let belongs = |c: char| !c.is_ascii_whitespace() && (is_verbatim_tag || !",]}".contains(c));
        self.rest(at).starts_with(['&', '!']).then(|| at + self.length_while(at, belongs))
    }

    fn after_properties_in_line(self, mut at: usize) -> usize {
        while let Some(after) = self.after_property(at + self.indentation(at)) {
            at = after;
        }
        at
    }

    /// Anchors and tags on the line of the key are the key's. Those on earlier lines are the map's.
    fn first_key(self, key: &Node, from: usize) -> usize {
        self.token(from.max(self.line_start(key.span.start))).min(self.content(from))
    }

    /// The parser's span runs on over blank lines, which are part of the block only if its text keeps them.
    fn end_of_block(self, node: &Node, text: &str) -> usize {
        let last_word = self.between(0, node.span.end).trim_ascii_end().len();
        let kept_lines = text[text.trim_ascii_end().len()..].matches('\n').count().saturating_sub(1);
        self.line_end((0..kept_lines).fold(last_word, |at, _| self.next_line(at)))
    }
}
