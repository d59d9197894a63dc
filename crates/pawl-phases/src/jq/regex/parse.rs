//! From a pattern in Oniguruma's dialect for Perl to a tree.

use std::rc::Rc;

use super::classes::{self, Set};
use super::{Options, unsupported};

const MAX_PATTERN_BYTES: usize = 64 << 10;
const MAX_NESTED_GROUPS: usize = 32;
const MAX_REPEATS: usize = 100_000;
/// A large class takes a few KiB, and a while to build.
const MAX_CLASSES: usize = 1000;

pub(super) enum Node {
    Character(char),
    Set(Rc<Set>),
    Anchor(Anchor),
    Sequence(Vec<Node>),
    Choice(Vec<Node>),
    /// With the number of the group, from 0.
    Group(usize, Box<Node>),
    BackReference(usize),
    Repeat {
        inner: Box<Node>,
        least: usize,
        most: Option<usize>,
        is_lazy: bool,
    },
    /// Something that is matched on its own, and never gone back into.
    Apart(Apart, Box<Node>),
}

#[derive(Clone, Copy)]
pub(super) enum Anchor {
    Start,
    End,
    /// The end, or before a last newline.
    EndOfLastLine,
    StartOfLine,
    EndOfLine,
    WordBoundary,
    NoWordBoundary,
}

#[derive(Clone, Copy)]
pub(super) enum Apart {
    Atomic,
    Ahead { must_match: bool },
    Behind { must_match: bool },
}

pub(super) struct Pattern {
    pub(super) root: Node,
    pub(super) group_names: Vec<Option<String>>,
    pub(super) folds_case: bool,
}

/// The error is Oniguruma's wording.
type Parsed<T = Node> = Result<T, &'static str>;

pub(super) fn pattern(text: &str, options: Options) -> Parsed<Pattern> {
    if text.len() > MAX_PATTERN_BYTES {
        unsupported(&format!("more than {} KiB", MAX_PATTERN_BYTES >> 10));
    }
    let mut parser = Parser { rest: text, options, groups: Vec::new(), folds_case: false, depth: 0, classes: 0 };
    let root = parser.choice()?;
    if !parser.rest.is_empty() {
        return Err("unmatched close parenthesis");
    }
    let group_names = parser.groups.into_iter().map(|group| group.name).collect();
    Ok(Pattern { root, group_names, folds_case: parser.folds_case })
}

struct Group {
    name: Option<String>,
    is_closed: bool,
}

struct Parser<'p> {
    rest: &'p str,
    options: Options,
    groups: Vec<Group>,
    folds_case: bool,
    depth: usize,
    classes: usize,
}

/// What stands between brackets, or after a backslash.
enum Member {
    Character(char),
    Set(Set),
}

impl<'p> Parser<'p> {
    fn take(&mut self, start: &str) -> bool {
        self.rest.strip_prefix(start).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    /// Takes the text up to `end`, and that too.
    fn until(&mut self, end: &str) -> &'p str {
        let (taken, rest) = self.rest.split_once(end).unwrap_or_else(|| unsupported(&format!("a missing `{end}`")));
        self.rest = rest;
        taken
    }

    fn skip_what_is_ignored(&mut self) {
        while self.options.ignores_space {
            self.rest = self.rest.trim_start_matches([' ', '\t', '\n', '\r', '\u{c}']);
            if !self.take("#") {
                return;
            }
            self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest);
        }
    }

    fn choice(&mut self) -> Parsed {
        let mut branches = vec![self.sequence()?];
        while self.take("|") {
            branches.push(self.sequence()?);
        }
        Ok(if branches.len() == 1 { branches.remove(0) } else { Node::Choice(branches) })
    }

    fn sequence(&mut self) -> Parsed {
        let mut parts = Vec::new();
        loop {
            self.skip_what_is_ignored();
            if self.rest.is_empty() || self.rest.starts_with(['|', ')']) {
                return Ok(if parts.len() == 1 { parts.remove(0) } else { Node::Sequence(parts) });
            }
            if self.quantifier().is_some() {
                return Err("target of repeat operator is not specified");
            }
            let atom = self.atom()?;
            parts.push(self.repeated(atom));
        }
    }

    /// `None` stands for a change of options.
    fn repeated(&mut self, atom: Option<Node>) -> Node {
        self.skip_what_is_ignored();
        let Some((least, most)) = self.quantifier() else { return atom.unwrap_or(Node::Sequence(Vec::new())) };
        let Some(inner) = atom.filter(|atom| !atom.is_an_anchor()) else { unsupported("a quantifier on an anchor") };
        let is_lazy = self.take("?");
        let repeat = Node::Repeat { inner: inner.into(), least, most, is_lazy };
        let is_possessive = !is_lazy && self.take("+");
        self.skip_what_is_ignored();
        if self.quantifier().is_some() || (is_lazy && most == Some(least)) {
            unsupported("a quantifier on a quantifier");
        }
        if is_possessive { Node::Apart(Apart::Atomic, repeat.into()) } else { repeat }
    }

    /// The least and the most. Braces that hold anything else than `n`, `n,` or `n,m` are ordinary characters.
    fn quantifier(&mut self) -> Option<(usize, Option<usize>)> {
        let signs = [("*", (0, None)), ("+", (1, None)), ("?", (0, Some(1)))];
        if let Some((_, bounds)) = signs.into_iter().find(|(sign, _)| self.take(sign)) {
            return Some(bounds);
        }
        let inside = self.rest.strip_prefix('{')?;
        let (counts, rest) = inside.split_at(inside.find(|it: char| !it.is_ascii_digit() && it != ',')?);
        let (least, most) = counts.split_once(',').unwrap_or((counts, counts));
        if least.is_empty() || most.contains(',') {
            return None;
        }
        self.rest = rest.strip_prefix('}')?;
        let count = |digits: &str| digits.parse().ok().filter(|count| *count <= MAX_REPEATS);
        match (count(least), count(most)) {
            (Some(least), None) if most.is_empty() => Some((least, None)),
            (Some(least), Some(most)) if least <= most => Some((least, Some(most))),
            _ => unsupported("a count of repeats that is too large, or out of order"),
        }
    }

    fn atom(&mut self) -> Parsed<Option<Node>> {
        let Options { anchors_at_lines, dot_matches_newline, .. } = self.options;
        Ok(Some(match self.next().expect("the caller has looked") {
            '(' => return self.group(),
            '[' => self.brackets()?,
            '\\' => self.escape()?,
            '^' => Node::Anchor(if anchors_at_lines { Anchor::StartOfLine } else { Anchor::Start }),
            '$' => Node::Anchor(if anchors_at_lines { Anchor::EndOfLine } else { Anchor::EndOfLastLine }),
            '.' if dot_matches_newline => Node::Set(classes::range('\0', char::MAX).into()),
            '.' => Node::Set(classes::negated_if(true, classes::range('\n', '\n')).into()),
            character => self.literal(character),
        }))
    }

    fn literal(&mut self, character: char) -> Node {
        if !self.options.ignores_case {
            return Node::Character(character);
        }
        self.folds_case = true;
        if classes::folds_to_several(character) {
            unsupported("the flag `i` on a letter such as ß, whose other case is several letters");
        }
        any_case(character)
    }

    /// What follows `(`.
    fn group(&mut self) -> Parsed<Option<Node>> {
        let kinds = [
            ("?>", Apart::Atomic),
            ("?=", Apart::Ahead { must_match: true }),
            ("?!", Apart::Ahead { must_match: false }),
            ("?<=", Apart::Behind { must_match: true }),
            ("?<!", Apart::Behind { must_match: false }),
        ];
        if let Some((_, kind)) = kinds.into_iter().find(|(opening, _)| self.take(opening)) {
            return Ok(Some(Node::Apart(kind, self.inside_group(self.options)?.into())));
        }
        if self.rest.starts_with("?P<") {
            return Err("undefined group option");
        }
        if self.rest.starts_with('*') {
            unsupported("a group that starts with `(*`");
        }
        let name = self.take("?<").then(|| self.group_name());
        if name.is_none() && self.take("?") {
            return self.change_of_options();
        }
        let number = self.groups.len();
        self.groups.push(Group { name, is_closed: false });
        let inner = self.inside_group(self.options)?;
        self.groups[number].is_closed = true;
        Ok(Some(Node::Group(number, inner.into())))
    }

    fn group_name(&mut self) -> String {
        let name = self.until(">");
        let is_plain = name.chars().all(|it| it.is_alphabetic() || it.is_ascii_digit() || it == '_');
        if !is_plain || !name.starts_with(|first: char| !first.is_ascii_digit()) {
            unsupported("a group whose name is not a word");
        }
        name.into()
    }

    fn inside_group(&mut self, options: Options) -> Parsed {
        self.depth += 1;
        if self.depth > MAX_NESTED_GROUPS {
            unsupported(&format!("more than {MAX_NESTED_GROUPS} levels of groups"));
        }
        let outer = std::mem::replace(&mut self.options, options);
        let inner = self.choice()?;
        self.options = outer;
        self.depth -= 1;
        if self.take(")") { Ok(inner) } else { Err("end pattern with unmatched parenthesis") }
    }

    /// `(?i:…)`, or `(?i)`, which holds to the end of the group around it.
    fn change_of_options(&mut self) -> Parsed<Option<Node>> {
        let mut options = self.options;
        let mut is_on = true;
        let is_empty = self.rest.starts_with(')');
        loop {
            match self.next() {
                Some('i') => options.ignores_case = is_on,
                Some('x') => options.ignores_space = is_on,
                Some('s') => options.dot_matches_newline = is_on,
                Some('m') => options.anchors_at_lines = is_on,
                Some('-') if is_on => is_on = false,
                Some(':') => return self.inside_group(options).map(Some),
                Some(')') if !is_empty => break,
                _ => unsupported("a kind of `(?…)` group"),
            }
        }
        self.options = options;
        Ok(None)
    }

    /// What follows a backslash outside brackets.
    fn escape(&mut self) -> Parsed {
        let anchors = [
            ("A", Anchor::Start),
            ("z", Anchor::End),
            ("Z", Anchor::EndOfLastLine),
            ("b", Anchor::WordBoundary),
            ("B", Anchor::NoWordBoundary),
        ];
        if let Some((_, anchor)) = anchors.into_iter().find(|(letter, _)| self.take(letter)) {
            return Ok(Node::Anchor(anchor));
        }
        if self.rest.starts_with("k<") || self.rest.starts_with(|first| matches!(first, '1'..='9')) {
            return Ok(self.back_reference());
        }
        Ok(match self.escaped_member(false)? {
            Member::Character(character) => self.literal(character),
            Member::Set(set) => Node::Set(set.into()),
        })
    }

    fn back_reference(&mut self) -> Node {
        let numbers: Vec<usize> = if self.take("k<") {
            let name = self.until(">");
            (0..self.groups.len()).filter(|number| self.groups[*number].name.as_deref() == Some(name)).collect()
        } else {
            let digit = self.next().and_then(|digit| digit.to_digit(10)).map(|digit| digit as usize - 1);
            digit.filter(|_| !self.rest.starts_with(|next: char| next.is_ascii_digit())).into_iter().collect()
        };
        match numbers[..] {
            [number] if self.groups.get(number).is_some_and(|it| it.is_closed) && !self.options.ignores_case => {
                Node::BackReference(number)
            }
            _ => unsupported("a back-reference that ignores case, or is not to one earlier group"),
        }
    }

    fn count_class(&mut self) {
        self.classes += 1;
        if self.classes > MAX_CLASSES {
            unsupported(&format!("more than {MAX_CLASSES} classes"));
        }
    }

    fn escaped_member(&mut self, is_in_brackets: bool) -> Parsed<Member> {
        let letter = self.next().ok_or("end pattern at escape")?;
        if let Some(set) = classes::shorthand(letter, is_in_brackets) {
            self.count_class();
            return Ok(Member::Set(set));
        }
        Ok(Member::Character(match letter {
            'p' | 'P' if self.take("{") => {
                self.count_class();
                let is_negated = (letter == 'P') != self.take("^");
                return Ok(Member::Set(classes::negated_if(is_negated, classes::property(self.until("}")))));
            }
            't' => '\t',
            'n' => '\n',
            'r' => '\r',
            'f' => '\u{c}',
            'a' => '\u{7}',
            'e' => '\u{1b}',
            'b' => '\u{8}',
            'x' => self.code().unwrap_or_else(|| unsupported(r"a `\x` that is not `\x{…}` or two digits of ASCII")),
            _ if letter.is_ascii_alphanumeric() => unsupported("an uncommon escape of a letter or a digit"),
            _ => letter,
        }))
    }

    /// What follows `\x`.
    fn code(&mut self) -> Option<char> {
        let hexadecimal = |digits: &str| {
            let is_plain = digits.len() <= 8 && !digits.starts_with('+');
            char::from_u32(u32::from_str_radix(digits, 16).ok().filter(|_| is_plain)?)
        };
        if self.take("{") {
            return hexadecimal(self.until("}"));
        }
        let (digits, rest) = self.rest.split_at_checked(2)?;
        self.rest = rest;
        hexadecimal(digits).filter(char::is_ascii)
    }

    /// What follows `[`. A `]` that comes first is an ordinary character.
    fn brackets(&mut self) -> Parsed {
        self.count_class();
        let is_negated = self.take("^");
        if self.rest.starts_with(']') && !self.rest[1..].contains(']') {
            return Err("empty char-class");
        }
        let mut set = self.member_or_range()?;
        while !self.take("]") {
            set.union(&self.member_or_range()?);
        }
        if !self.options.ignores_case {
            return Ok(Node::Set(classes::negated_if(is_negated, set).into()));
        }
        // Where case is ignored, a class with ß also matches "ss".
        self.folds_case = true;
        let set = classes::in_any_case(set);
        let ligatures = classes::LIGATURES.iter().filter(|(it, _)| !is_negated && classes::contains(&set, *it));
        let mut branches: Vec<_> =
            ligatures.map(|(_, it)| Node::Sequence(it.chars().map(any_case).collect())).collect();
        branches.insert(0, Node::Set(classes::negated_if(is_negated, set).into()));
        Ok(if branches.len() == 1 { branches.remove(0) } else { Node::Choice(branches) })
    }

    fn member_or_range(&mut self) -> Parsed<Set> {
        let first = match self.member()? {
            Member::Set(set) if !self.rest.starts_with("--") => return Ok(set),
            Member::Set(_) => unsupported("`--` after a class in brackets"),
            Member::Character(first) => first,
        };
        if self.rest.starts_with("-]") || !self.take("-") {
            return Ok(classes::range(first, first));
        }
        match self.member()? {
            Member::Set(_) => Err("char-class value at end of range"),
            Member::Character(last) if last < first => Err("empty range in char class"),
            Member::Character(_) if self.rest.starts_with("--") => unsupported("`--` after a range in brackets"),
            Member::Character(last) => Ok(classes::range(first, last)),
        }
    }

    fn member(&mut self) -> Parsed<Member> {
        if self.take("[:") {
            self.count_class();
            let is_negated = self.take("^");
            let set = classes::posix(self.until(":]")).unwrap_or_else(|| unsupported("an unknown `[:class:]`"));
            return Ok(Member::Set(classes::negated_if(is_negated, set)));
        }
        match self.next().ok_or("premature end of char-class")? {
            '\\' => self.escaped_member(true),
            character => Ok(Member::Character(character)),
        }
    }
}

fn any_case(character: char) -> Node {
    Node::Set(classes::in_any_case(classes::range(character, character)).into())
}

impl Node {
    /// Whether Oniguruma may refuse to repeat it.
    fn is_an_anchor(&self) -> bool {
        match self {
            Self::Anchor(_) | Self::Apart(Apart::Ahead { .. } | Apart::Behind { .. }, _) => true,
            Self::Choice(branches) => branches.iter().any(Self::is_an_anchor),
            _ => false,
        }
    }
}
