//! The parser's state, and the loosest level of the grammar: pipes, commas, definitions and bindings.

use std::rc::Rc;

use super::input::InputUse;
use super::lexer::{Kind, Lexer};
use super::names::{Functions, Name};
use super::{Binding, Function, Pattern, Term};
use crate::jq::Mistake;
use crate::jq::value::arithmetic::Operator;

const MAX_BRACKETS: usize = 64;
/// Bounds the recursion of the parser, and of everything that walks a term.
const MAX_DEPTH: usize = 256;

pub(super) const KEYWORDS: [&str; 18] = [
    "and", "as", "break", "catch", "def", "elif", "else", "end", "foreach", "if", "import", "include", "label",
    "module", "or", "reduce", "then", "try",
];

pub(super) type Parsed<'s, T = Term> = Result<T, Mistake<'s>>;

/// What the parser has learnt about an expression.
#[derive(Default)]
pub(in crate::jq) struct Found<'s> {
    /// The step's variables that it uses, without `$`, in the order of their numbers.
    pub(in crate::jq) variables: Vec<&'s str>,
    /// Each `name` of `$inputs.name`.
    pub(in crate::jq) inputs: Vec<&'s str>,
    /// The texts of `A` and `B`, if the whole is `A == B`.
    pub(in crate::jq) sides: Option<(&'s str, &'s str)>,
    /// Names that mean nothing. Unlike a fault of grammar, they do not end the parsing.
    pub(in crate::jq) mistakes: Vec<Mistake<'s>>,
}

pub(in crate::jq) fn expression<'s>(
    text: &'s str,
    functions: &Functions<'s>,
    variables: &[&str],
) -> Parsed<'s, (Term, Found<'s>)> {
    let mut parser = Parser::new(Lexer::new(text), functions, variables);
    let term = parser.query()?;
    if parser.lexer.kind != Kind::End {
        return parser.expected("an operator, or the end");
    }
    if !matches!(term, Term::Binary(Operator::Equal, ..)) {
        parser.found.sides = None;
    }
    Ok((term, parser.found))
}

/// Adds a file of definitions to `functions`, and gives its mistakes.
pub(in crate::jq) fn definitions<'s>(text: &'s str, functions: &mut Functions<'s>) -> Vec<Mistake<'s>> {
    let mut mistakes = Vec::new();
    let mut lexer = Lexer::new(text);
    while lexer.kind != Kind::End {
        let mut parser = Parser::new(lexer, functions, &[]);
        let parsed = parser.expect("def").and_then(|()| parser.definition());
        mistakes.append(&mut parser.found.mistakes);
        let (name, arity, body) = match parsed {
            Ok(definition) => definition,
            Err(mistake) => return vec![mistake],
        };
        let function = Function { calls_itself: parser.calls_outermost, input_use: InputUse::of(&body, arity), body };
        lexer = parser.lexer;
        functions.insert((name, arity), Rc::new(function));
    }
    mistakes
}

pub(super) struct Parser<'s, 'a> {
    pub(super) lexer: Lexer<'s>,
    pub(super) functions: &'a Functions<'s>,
    /// The variables of the step, without `$`.
    pub(super) globals: &'a [&'a str],
    /// The stack of bindings, as it will be when the present term runs.
    pub(super) scope: Vec<Name<'s>>,
    /// Whether anything calls the function at the bottom of that stack.
    pub(super) calls_outermost: bool,
    pub(super) found: Found<'s>,
    brackets: usize,
    /// The level of the present term in the tree, and the lowest level in the present [chain](Self::chain).
    depth: usize,
    deepest: usize,
}

impl<'s, 'a> Parser<'s, 'a> {
    fn new(lexer: Lexer<'s>, functions: &'a Functions<'s>, globals: &'a [&'a str]) -> Self {
        let found = Found::default();
        let scope = Vec::new();
        Self { lexer, functions, globals, scope, calls_outermost: false, found, brackets: 0, depth: 0, deepest: 0 }
    }

    /// Takes the next token if it is this one.
    pub(super) fn take(&mut self, token: &str) -> bool {
        let is_next = self.lexer.token == token;
        if is_next {
            self.lexer.advance();
        }
        is_next
    }

    pub(super) fn expect(&mut self, token: &str) -> Parsed<'s, ()> {
        if self.take(token) { Ok(()) } else { self.expected(&format!("`{token}`")) }
    }

    pub(super) fn expected<T>(&self, what: &str) -> Parsed<'s, T> {
        Err(Mistake::new(self.lexer.token, format!("bad expression: expected {what}")))
    }

    /// Parses something that stands one level lower in the tree.
    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<'s, T>) -> Parsed<'s, T> {
        self.depth += 1;
        self.reach(self.depth)?;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    /// Parses something like `a + b + c` or `.a.b.c`, where each [link](Self::link) pushes the earlier ones down.
    pub(super) fn chain(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<'s>) -> Parsed<'s> {
        let outside = std::mem::replace(&mut self.deepest, self.depth);
        let parsed = parse(self);
        self.deepest = self.deepest.max(outside);
        parsed
    }

    pub(super) fn link(&mut self) -> Parsed<'s, ()> {
        self.reach(self.deepest + 1)
    }

    fn reach(&mut self, depth: usize) -> Parsed<'s, ()> {
        self.deepest = self.deepest.max(depth);
        self.limit(depth)
    }

    /// Refuses too many levels, or too many of something that is evaluated by recursion.
    pub(super) fn limit(&self, count: usize) -> Parsed<'s, ()> {
        if count > MAX_DEPTH {
            let message = format!("the expression nests deeper than the limit of {MAX_DEPTH}");
            return Err(Mistake::new(self.lexer.token, message));
        }
        Ok(())
    }

    /// Parses what stands after an opening bracket, up to the closing one.
    pub(super) fn bracketed<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<'s, T>) -> Parsed<'s, T> {
        self.brackets += 1;
        if self.brackets > MAX_BRACKETS {
            let message = format!("brackets nest deeper than the limit of {MAX_BRACKETS}");
            return Err(Mistake::new(self.lexer.token, message));
        }
        let parsed = self.nested(parse);
        self.brackets -= 1;
        parsed
    }

    /// A whole expression, and then this token.
    pub(super) fn query_until(&mut self, end: &str) -> Parsed<'s> {
        let term = self.query()?;
        self.expect(end)?;
        Ok(term)
    }

    pub(super) fn query(&mut self) -> Parsed<'s> {
        let mut parts = vec![self.between_commas()?];
        while self.take(",") {
            parts.push(self.between_commas()?);
        }
        let left = if parts.len() == 1 { parts.remove(0) } else { Term::Comma(parts) };
        if !self.take("|") {
            return Ok(left);
        }
        Ok(Term::Pipe(left.into(), self.nested(Self::query)?.into()))
    }

    /// What introduces a name takes all the rest of the query as its scope.
    fn between_commas(&mut self) -> Parsed<'s> {
        let outer = self.scope.len();
        let term = if self.take("def") {
            let (_, _, body) = self.nested(Self::definition)?;
            Term::Define { body: body.into(), rest: self.nested(Self::query)?.into() }
        } else if self.take("label") {
            let name = self.variable_name()?;
            self.scope.push(Name::Label(name));
            self.expect("|")?;
            Term::Label(self.nested(Self::query)?.into())
        } else {
            let source = self.operation()?;
            if !self.take("as") {
                return Ok(source);
            }
            let (binding, names) = self.binding(source)?;
            self.scope.extend(names);
            self.expect("|")?;
            Term::Bind(binding.into(), self.nested(Self::query)?.into())
        };
        self.scope.truncate(outer);
        Ok(term)
    }

    /// What follows `def`. Gives the name, the number of parameters and the body, and leaves the function in scope.
    fn definition(&mut self) -> Parsed<'s, (&'s str, usize, Term)> {
        if !self.is_at_name() {
            return self.expected("the name of a function");
        }
        let name = self.lexer.advance();
        let parameters = self.parameters()?;
        self.expect(":")?;
        self.scope.push(Name::Function(name, parameters.len()));
        let outer = self.scope.len();
        self.scope.extend(parameters.iter().map(|name| Name::Parameter(name)));

        // `def f($a): body` stands for `def f(a): a as $a | body`.
        let mut distances = Vec::new();
        for (position, name) in parameters.iter().enumerate().filter(|(_, name)| name.starts_with('$')) {
            distances.push(self.scope.len() - 1 - (outer + position));
            self.scope.push(Name::Variable(name));
        }
        self.depth += distances.len();
        let mut body = self.nested(|parser| parser.query_until(";"))?;
        self.depth -= distances.len();
        for distance in distances.into_iter().rev() {
            let whole = Pattern { lookups: Vec::new(), variables: vec![(0, 0)] };
            let binding = Binding { source: Term::CallParameter(distance), patterns: vec![whole], variables: 1 };
            body = Term::Bind(binding.into(), body.into());
        }
        self.scope.truncate(outer);
        Ok((name, parameters.len(), body))
    }

    fn parameters(&mut self) -> Parsed<'s, Vec<&'s str>> {
        let mut parameters = Vec::new();
        if !self.take("(") {
            return Ok(parameters);
        }
        while parameters.is_empty() || self.take(";") {
            if self.lexer.kind != Kind::Variable && !self.is_at_name() {
                return self.expected("the name of a parameter");
            }
            parameters.push(self.lexer.advance());
            self.limit(parameters.len())?;
        }
        self.expect(")")?;
        Ok(parameters)
    }

    pub(super) fn is_at_name(&self) -> bool {
        self.lexer.kind == Kind::Word && !KEYWORDS.contains(&self.lexer.token)
    }

    pub(super) fn variable_name(&mut self) -> Parsed<'s, &'s str> {
        if self.lexer.kind == Kind::Variable { Ok(self.lexer.advance()) } else { self.expected("a `$name`") }
    }
}
