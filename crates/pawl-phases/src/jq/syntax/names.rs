//! What a name means where it stands.

use std::collections::HashMap;
use std::rc::Rc;

use super::parser::{Parsed, Parser};
use super::{Function, Term};
use crate::jq::value::Value;
use crate::jq::{Mistake, natives};
use crate::problem::unknown;

/// The functions of a library, by their name and their number of arguments.
pub(in crate::jq) type Functions<'s> = HashMap<(&'s str, usize), Rc<Function>>;

/// An entry in the stack of bindings. Each name has its `$`, if it was written with one.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Name<'s> {
    Variable(&'s str),
    Label(&'s str),
    Parameter(&'s str),
    Function(&'s str, usize),
}

/// The built-in functions that are terms of their own.
const PRIMITIVES: [&str; 6] = ["empty", "first", "getpath", "last", "path", "range"];

impl<'s> Parser<'s, '_> {
    fn distance(&self, is_wanted: impl Fn(Name) -> bool) -> Option<usize> {
        self.scope.iter().rev().position(|name| is_wanted(*name))
    }

    /// Notes a mistake, and gives a term with which the parsing can go on.
    fn undefined(&mut self, name: &'s str, message: String) -> Term {
        if self.found.mistakes.iter().all(|known| known.message != message) {
            self.found.mistakes.push(Mistake::new(name, message));
        }
        Term::Empty
    }

    pub(super) fn variable(&mut self) -> Term {
        if self.lexer.token == "$__loc__" {
            let place = Value::object([("file", "<top-level>".into()), ("line", self.lexer.line().into())]);
            self.lexer.advance();
            return Term::Literal(place);
        }
        let name = self.lexer.advance();
        if let Some(distance) = self.distance(|it| it == Name::Variable(name)) {
            return Term::Variable(distance);
        }
        let bare = &name[1..];
        if !self.globals.contains(&bare) {
            return self.undefined(name, unknown("variable", name, self.globals.iter().map(|it| format!("${it}"))));
        }
        let used = &mut self.found.variables;
        Term::Global(used.iter().position(|it| *it == bare).unwrap_or_else(|| {
            used.push(bare);
            used.len() - 1
        }))
    }

    pub(super) fn break_to_label(&mut self) -> Parsed<'s> {
        let name = self.variable_name()?;
        let distance = self.distance(|it| it == Name::Label(name));
        Ok(distance.map_or_else(|| self.undefined(name, format!("unknown label `{name}`")), Term::Break))
    }

    pub(super) fn function(&mut self, name: &'s str, mut arguments: Vec<Term>) -> Term {
        let arity = arguments.len();
        match (name, arity) {
            ("null", 0) => return Term::Literal(Value::Null),
            ("true" | "false", 0) => return Term::Literal((name == "true").into()),
            _ => {}
        }
        let is_callee = |it: Name| match it {
            Name::Parameter(parameter) => arity == 0 && parameter.trim_start_matches('$') == name,
            _ => it == Name::Function(name, arity),
        };
        if let Some(distance) = self.distance(is_callee) {
            let position = self.scope.len() - 1 - distance;
            if let Name::Parameter(parameter) = self.scope[position] {
                return self.parameter(name, parameter, distance);
            }
            self.calls_outermost |= position == 0;
            return Term::CallLocal(distance, arguments);
        }
        if let Some(function) = self.functions.get(&(name, arity)) {
            return Term::CallLibrary(function.clone(), arguments);
        }
        if let Some(native) = natives::find(name, arity) {
            arguments.reverse();
            return Term::CallNative(native, arguments);
        }
        match (name, arity) {
            ("empty", 0) => Term::Empty,
            ("path", 1) => Term::Path(arguments.remove(0).into()),
            ("getpath", 1) => Term::GetPath(arguments.remove(0).into()),
            ("first", 1) => Term::First(arguments.remove(0).into()),
            ("last", 1) => Term::Last(arguments.remove(0).into()),
            ("range", 2) => Term::Range(arguments),
            _ => self.undefined(name, self.why_unknown(name, arity)),
        }
    }

    /// In jq, a parameter `$name` also defines `name`. Whoever calls that where it hides a function means the function.
    fn parameter(&mut self, name: &'s str, declared: &str, distance: usize) -> Term {
        let hides_a_function = self.scope.contains(&Name::Function(name, 0))
            || self.functions.contains_key(&(name, 0))
            || natives::find(name, 0).is_some();
        if declared.starts_with('$') && hides_a_function {
            let message = format!("the parameter `{declared}` hides the function `{name}`; give it another name");
            return self.undefined(name, message);
        }
        Term::CallParameter(distance)
    }

    fn why_unknown(&self, name: &str, arity: usize) -> String {
        let mut known: Vec<&str> = self.functions.keys().map(|(name, _)| *name).chain(PRIMITIVES).collect();
        known.extend(natives::all().map(|native| -> &str { native.name }));
        known.retain(|name| !name.starts_with('_'));
        if known.contains(&name) {
            return format!("no function `{name}` takes {arity} arguments");
        }
        unknown("function", name, known)
    }
}
