//! The tightest level of the grammar: literals, paths, strings, objects and the constructs that start with a keyword.

use super::lexer::Kind;
use super::parser::{Parsed, Parser};
use super::{Fold, Term};
use crate::jq::value::arithmetic::Operator;
use crate::jq::value::parse::escaped;
use crate::jq::value::{Number, Value};
use crate::jq::{Mistake, natives};

pub(super) fn string_literal(text: &str) -> Term {
    Term::Literal(text.into())
}

impl<'s> Parser<'s, '_> {
    pub(super) fn term(&mut self) -> Parsed<'s> {
        self.chain(|parser| {
            let mut term = parser.primary()?;
            while parser.lexer.kind == Kind::Field || matches!(parser.lexer.token, "." | "[" | "?") {
                parser.link()?;
                term = parser.suffix(term)?;
            }
            if parser.lexer.token == "?//" {
                return parser.expected("a space between `?` and `//`, as jq does");
            }
            Ok(term)
        })
    }

    fn suffix(&mut self, target: Term) -> Parsed<'s> {
        if self.take("?") {
            return Ok(Term::Try { body: target.into(), handler: Term::Empty.into() });
        }
        let start = self.lexer.offset();
        let key = if self.lexer.kind == Kind::Field {
            Some(string_literal(&self.lexer.advance()[1..]))
        } else if self.take(".") && self.lexer.token != "[" {
            Some(self.string()?)
        } else {
            self.expect("[")?;
            self.bracketed(Self::subscript)?
        };
        if let (Term::Global(number), Some(Term::Literal(Value::Text(_)))) = (&target, &key)
            && self.found.variables[*number] == "inputs"
        {
            self.found.inputs.push(self.lexer.since(start).trim_matches(['.', '[', ']', '"', ' ']));
        }
        let optional = self.take("?");
        Ok(match key {
            Some(key) => Term::Index { target: target.into(), key: key.into(), optional },
            None => Term::Each { target: target.into(), optional },
        })
    }

    /// The key that follows `[`, if there is any.
    fn subscript(&mut self) -> Parsed<'s, Option<Term>> {
        if self.take("]") {
            return Ok(None);
        }
        let start = if self.lexer.token == ":" { None } else { Some(self.query()?) };
        if !self.take(":") {
            return self.expect("]").map(|()| start);
        }
        let end = if start.is_some() && self.take("]") { None } else { Some(self.query_until("]")?) };
        let bound = |bound: Option<Term>| bound.unwrap_or(Term::Literal(Value::Null));
        Ok(Some(Term::Object(vec![string_literal("start"), bound(start), string_literal("end"), bound(end)])))
    }

    fn primary(&mut self) -> Parsed<'s> {
        let next_is = |start: char| self.lexer.after_token().trim_start().starts_with(start);
        match (self.lexer.kind, self.lexer.token) {
            (Kind::Field, _) => Ok(Term::Identity),
            (_, ".") if next_is('"') => Ok(Term::Identity),
            (_, "\"") => self.string(),
            (Kind::Format, _) if next_is('"') => self.string(),
            (Kind::Format, _) => self.format(),
            (Kind::Variable, _) => Ok(self.variable()),
            (Kind::Number, digits) => {
                self.lexer.advance();
                Ok(Term::Literal(Value::Number(Number::parse(digits).expect("the lexer knows a number"))))
            }
            _ if self.is_at_name() => self.call(),
            _ => self.introduced(),
        }
    }

    /// What starts with a symbol or a keyword.
    fn introduced(&mut self) -> Parsed<'s> {
        let parse: fn(&mut Self) -> Parsed<'s> = match self.lexer.token {
            "." => |_| Ok(Term::Identity),
            ".." => |parser| Ok(parser.function("_descendants", Vec::new())),
            "(" => |parser| parser.bracketed(|parser| parser.query_until(")")),
            "[" => |parser| parser.bracketed(Self::list),
            "{" => |parser| parser.bracketed(Self::object),
            "-" => |parser| parser.nested(Self::negation),
            "if" => |parser| parser.nested(Self::conditional),
            "try" => |parser| parser.nested(Self::attempt),
            "reduce" => |parser| parser.nested(|parser| parser.fold(false)),
            "foreach" => |parser| parser.nested(|parser| parser.fold(true)),
            "break" => Self::break_to_label,
            _ => return self.expected("a term"),
        };
        self.lexer.advance();
        parse(self)
    }

    fn call(&mut self) -> Parsed<'s> {
        let name = self.lexer.advance();
        let mut arguments = Vec::new();
        if self.take("(") {
            while arguments.is_empty() || self.take(";") {
                arguments.push(self.bracketed(Self::query)?);
                self.limit(arguments.len())?;
            }
            self.expect(")")?;
        }
        Ok(self.function(name, arguments))
    }

    fn list(&mut self) -> Parsed<'s> {
        Ok(Term::Collect(if self.take("]") { Term::Empty } else { self.query_until("]")? }.into()))
    }

    fn negation(&mut self) -> Parsed<'s> {
        Ok(match self.term()? {
            Term::Literal(Value::Number(number)) => Term::Literal(Value::Number(number.negated())),
            term => Term::Pipe(term.into(), self.function("_negate", Vec::new()).into()),
        })
    }

    fn conditional(&mut self) -> Parsed<'s> {
        let condition = self.query_until("then")?.into();
        let then = self.query()?.into();
        let otherwise = if self.take("elif") {
            self.nested(Self::conditional)?
        } else if self.take("else") {
            self.query_until("end")?
        } else {
            self.expect("end").map(|()| Term::Identity)?
        };
        Ok(Term::If { condition, then, otherwise: otherwise.into() })
    }

    fn attempt(&mut self) -> Parsed<'s> {
        let body = self.term()?.into();
        let handler = if self.take("catch") { self.term()? } else { Term::Empty };
        Ok(Term::Try { body, handler: handler.into() })
    }

    fn fold(&mut self, is_foreach: bool) -> Parsed<'s> {
        let source = self.operation()?;
        self.expect("as")?;
        let (binding, names) = self.binding(source)?;
        self.expect("(")?;
        self.bracketed(|parser| {
            let start = parser.query_until(";")?;
            let outer = parser.scope.len();
            parser.scope.extend(names);
            let fold = Box::new(Fold { binding, start, update: parser.query()? });
            let extract = if is_foreach && parser.take(";") { parser.query()? } else { Term::Identity };
            parser.scope.truncate(outer);
            parser.expect(")")?;
            Ok(if is_foreach { Term::Foreach(fold, extract.into()) } else { Term::Reduce(fold) })
        })
    }

    fn object(&mut self) -> Parsed<'s> {
        let mut parts = Vec::new();
        while !self.take("}") {
            parts.extend(self.entry()?);
            if !self.take(",") && self.lexer.token != "}" {
                return self.expected("`,` or `}`");
            }
        }
        Ok(Term::Object(parts))
    }

    fn entry(&mut self) -> Parsed<'s, [Term; 2]> {
        let token = self.lexer.token;
        let is_variable = self.lexer.kind == Kind::Variable;
        let key = if is_variable { self.variable() } else { self.key()? };
        if self.take(":") {
            Ok([key, self.value_of_entry()?])
        } else if is_variable {
            Ok([string_literal(&token[1..]), key])
        } else if token == "(" {
            self.expected("`:`")
        } else {
            Ok([key, Term::SameKey])
        }
    }

    /// A key of an object or of a pattern.
    pub(super) fn key(&mut self) -> Parsed<'s> {
        if self.lexer.kind == Kind::Word {
            return Ok(string_literal(self.lexer.advance()));
        }
        if self.lexer.kind == Kind::Format || self.lexer.token == "\"" {
            return self.string();
        }
        let bracket = self.lexer.token;
        if !self.take("(") {
            return self.expected("a key");
        }
        match self.bracketed(|parser| parser.query_until(")"))? {
            Term::Literal(Value::Null | Value::Bool(_) | Value::Number(_)) => {
                Err(Mistake::new(bracket, "bad expression: a key must be a string".into()))
            }
            key => Ok(key),
        }
    }

    fn value_of_entry(&mut self) -> Parsed<'s> {
        let left = self.operation()?;
        Ok(if self.take("|") { Term::Pipe(left.into(), self.nested(Self::value_of_entry)?.into()) } else { left })
    }

    fn format(&mut self) -> Parsed<'s> {
        let name = self.lexer.advance();
        Ok(self.function(name, Vec::new()))
    }

    /// A string, perhaps after a format. It is the sum of its parts, so the last interpolation varies most slowly.
    fn string(&mut self) -> Parsed<'s> {
        let format = if self.lexer.kind == Kind::Format { self.lexer.advance() } else { natives::PLAIN_FORMAT };
        if self.lexer.token != "\"" {
            return self.expected("a string");
        }
        let quote = self.lexer.token;
        let mut rest = self.lexer.after_token();
        let mut parts = Vec::new();
        let mut text = String::new();
        loop {
            let unclosed = || Mistake::new(quote, "bad expression: expected a closing quote".into());
            let (plain, special) = rest.split_at(rest.find(['"', '\\']).ok_or_else(unclosed)?);
            text.push_str(plain);
            if let Some((character, after)) = escaped(special) {
                text.push(character);
                rest = after;
                continue;
            }
            if !text.is_empty() || (parts.is_empty() && special.starts_with('"')) {
                parts.push(string_literal(&std::mem::take(&mut text)));
            }
            if let Some(after) = special.strip_prefix('"') {
                self.lexer.resume(after);
                return Ok(sum(parts));
            }
            let bad_escape =
                || Mistake::new(special, "bad expression: expected an escape such as `\\n` or `\\\\`".into());
            self.lexer.resume(special.strip_prefix("\\(").ok_or_else(bad_escape)?);
            let inner = self.bracketed(Self::query)?;
            parts.push(Term::Pipe(inner.into(), self.function(format, Vec::new()).into()));
            if self.lexer.token != ")" {
                return self.expected("`)`");
            }
            rest = self.lexer.after_token();
        }
    }
}

/// Adds the parts in a balanced tree, so that a string may have any number of them.
fn sum(mut parts: Vec<Term>) -> Term {
    if parts.len() == 1 {
        return parts.remove(0);
    }
    let later = parts.split_off(parts.len().div_ceil(2));
    Term::Binary(Operator::Add, sum(parts).into(), sum(later).into())
}
