//! Tokens. The parser reads the inside of a string itself, from [`Lexer::after_token`].

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// A name or a keyword.
    Word,
    /// `.name`.
    Field,
    /// `$name`.
    Variable,
    /// `@name`.
    Format,
    Number,
    /// An operator, a bracket, a quote, or a character that has no meaning.
    Symbol,
    End,
}

const LONG_SYMBOLS: [&str; 14] = ["?//", "//=", "//", "|=", "+=", "-=", "*=", "/=", "%=", "==", "!=", "<=", ">=", ".."];

pub(super) struct Lexer<'s> {
    source: &'s str,
    /// The kind and the text of the next token.
    pub(super) kind: Kind,
    pub(super) token: &'s str,
    /// Where the token before it ended.
    previous_end: usize,
}

impl<'s> Lexer<'s> {
    pub(super) fn new(source: &'s str) -> Self {
        let mut lexer = Self { source, kind: Kind::End, token: source, previous_end: 0 };
        lexer.resume(source);
        lexer
    }

    /// Takes the next token.
    pub(super) fn advance(&mut self) -> &'s str {
        let token = self.token;
        self.resume(self.after_token());
        token
    }

    pub(super) fn after_token(&self) -> &'s str {
        &self.source[self.offset() + self.token.len()..]
    }

    /// Goes on with `rest`, which is an end of the source.
    pub(super) fn resume(&mut self, rest: &'s str) {
        self.previous_end = self.source.len() - rest.len();
        let rest = skip_space(rest);
        let (kind, length) = recognise(rest);
        self.kind = kind;
        self.token =
            if kind == Kind::End { &self.source[self.source.trim_end().len()..][..0] } else { &rest[..length] };
    }

    /// Where the next token starts.
    pub(super) fn offset(&self) -> usize {
        self.token.as_ptr().addr() - self.source.as_ptr().addr()
    }

    /// The text from an earlier offset to the end of the last token that was taken.
    pub(super) fn since(&self, offset: usize) -> &'s str {
        &self.source[offset..self.previous_end]
    }

    pub(super) fn line(&self) -> usize {
        1 + self.source[..self.offset()].matches('\n').count()
    }
}

fn skip_space(mut text: &str) -> &str {
    loop {
        text = text.trim_start_matches([' ', '\t', '\r', '\n']);
        if !text.starts_with('#') {
            return text;
        }
        // A comment goes on in the next line if it ends in an odd number of backslashes.
        while let (line, rest) = text.split_once('\n').unwrap_or((text, ""))
            && !text.is_empty()
        {
            text = rest;
            if line.trim_end_matches('\r').chars().rev().take_while(|last| *last == '\\').count() % 2 == 0 {
                break;
            }
        }
    }
}

fn recognise(text: &str) -> (Kind, usize) {
    let name_from = |start: usize| start + count(&text[start..], |byte| byte.is_ascii_alphanumeric() || *byte == b'_');
    match text.as_bytes() {
        [] => (Kind::End, 0),
        [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => (Kind::Word, name_from(0)),
        [b'.', b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => (Kind::Field, name_from(1)),
        [b'$', b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => (Kind::Variable, name_from(1)),
        [b'@', ..] => (Kind::Format, name_from(1)),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Kind::Number, number_length(text)),
        _ => {
            let long = LONG_SYMBOLS.iter().find(|symbol| text.starts_with(**symbol));
            (Kind::Symbol, long.map_or(text.ceil_char_boundary(1), |symbol| symbol.len()))
        }
    }
}

fn number_length(text: &str) -> usize {
    let digits_from = |start: usize| start + count(&text[start..], u8::is_ascii_digit);
    let whole = digits_from(0);
    let mantissa = if text[whole..].starts_with('.') { digits_from(whole + 1) } else { whole };
    match text.as_bytes()[mantissa..] {
        [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => digits_from(mantissa + 2),
        _ => mantissa,
    }
}

fn count(text: &str, accepts: impl Fn(&u8) -> bool) -> usize {
    text.bytes().take_while(accepts).count()
}
