//! Parsing, and the one walk over a syntax tree.

use jaq_core::load::lex::{Lexer, StrPart};
use jaq_core::load::parse::{self, BinaryOp, Def, Parser, Pattern, Term};
use jaq_core::path::Part;

use super::Mistake;

const MAX_BRACKETS: usize = 64;
const MAX_DEPTH: usize = 256;

pub(super) fn parse<'s, T: Default>(
    text: &'s str,
    what: impl for<'t> FnOnce(&mut Parser<'s, 't>) -> parse::Result<'s, 't, T>,
) -> Result<T, Mistake<'s>> {
    // The lexer recurses on brackets, so they are counted before it sees them.
    let mut depths = text.chars().scan(0usize, |depth, c| {
        *depth = (*depth + usize::from("([{".contains(c))).saturating_sub(")]}".contains(c).into());
        Some(*depth)
    });
    if depths.any(|depth| depth > MAX_BRACKETS) {
        return Err(Mistake::new(text, format!("brackets nest deeper than the limit of {MAX_BRACKETS}")));
    }
    let expected = |what: &str, at| Mistake::new(at, format!("bad expression: expected {what}"));
    let tokens = Lexer::new(text).lex().map_err(|errors| expected(errors[0].0.as_str(), errors[0].1))?;
    let end = &text[text.trim_end().len()..];
    Parser::new(&tokens).parse(what).map_err(|errors| expected(errors[0].0.as_str(), errors[0].1.map_or(end, |t| t.0)))
}

/// What a piece of jq refers to.
#[derive(Default)]
pub(super) struct Uses<'s> {
    pub(super) calls: Vec<&'s str>,
    /// Each `name` of `$inputs.name`.
    pub(super) inputs: Vec<&'s str>,
    too_deep: bool,
}

/// Lists what a definition uses, and makes each recursive function in it count its calls.
pub(super) fn prepare<'s>(def: &mut Def<&'s str>, at: &'s str) -> Result<Uses<'s>, Mistake<'s>> {
    let mut uses = Uses::default();
    uses.definition(def, 0);
    if uses.too_deep {
        return Err(Mistake::new(at, format!("the expression nests deeper than the limit of {MAX_DEPTH}")));
    }
    Ok(uses)
}

impl<'s> Uses<'s> {
    fn definition(&mut self, def: &mut Def<&'s str>, depth: usize) {
        let first = self.calls.len();
        self.term(&mut def.body, depth);
        if self.calls[first..].contains(&def.name) {
            // `pawl_tick as $_ | body` leaves paths and tail calls as they were.
            let (tick, body) = (Term::Call("pawl_tick", Vec::new()), std::mem::take(&mut def.body));
            def.body = Term::BinOp(tick.into(), BinaryOp::Pipe(Some(Pattern::Var("$pawl_tick"))), body.into());
        }
    }

    fn term(&mut self, term: &mut Term<&'s str>, depth: usize) {
        if depth > MAX_DEPTH {
            self.too_deep = true;
            return;
        }
        let mut children: Vec<&mut Term<&'s str>> = Vec::new();
        match term {
            Term::Id | Term::Recurse | Term::Num(_) | Term::Break(_) | Term::Var(_) => {}
            Term::Str(format, parts) => {
                self.calls.extend(*format);
                children.extend(parts.iter_mut().filter_map(|part| match part {
                    StrPart::Term(term) => Some(term),
                    _ => None,
                }));
            }
            Term::Arr(items) => children.extend(items.as_deref_mut()),
            Term::Obj(entries) => children.extend(entries.iter_mut().flat_map(|(k, v)| [k].into_iter().chain(v))),
            Term::Neg(inner) | Term::Label(_, inner) => children.push(inner),
            Term::BinOp(left, operator, right) => {
                if let BinaryOp::Pipe(Some(pattern)) = operator {
                    pattern_keys(pattern, &mut children);
                }
                children.extend([&mut **left, right]);
            }
            Term::Fold(_, source, pattern, arguments) => {
                pattern_keys(pattern, &mut children);
                children.extend(arguments.iter_mut().chain([&mut **source]));
            }
            Term::TryCatch(body, handler) => children.extend(handler.as_deref_mut().into_iter().chain([&mut **body])),
            Term::IfThenElse(branches, otherwise) => {
                children.extend(branches.iter_mut().flat_map(|(a, b)| [a, b]).chain(otherwise.as_deref_mut()));
            }
            Term::Def(defs, body) => {
                defs.iter_mut().for_each(|def| self.definition(def, depth + 1));
                children.push(body);
            }
            Term::Call(name, arguments) => {
                self.calls.push(name);
                children.extend(arguments);
            }
            Term::Path(head, path) => {
                if let (Term::Var("$inputs"), Some((Part::Index(Term::Str(None, key)), _))) = (&**head, path.0.first())
                    && let [StrPart::Str(name)] = key[..]
                {
                    self.inputs.push(name);
                }
                children.push(head);
                for (part, _) in &mut path.0 {
                    match part {
                        Part::Index(index) => children.push(index),
                        Part::Range(from, to) => children.extend(from.iter_mut().chain(to)),
                    }
                }
            }
        }
        children.into_iter().for_each(|child| self.term(child, depth + 1));
    }
}

fn pattern_keys<'a, 's>(pattern: &'a mut Pattern<&'s str>, keys: &mut Vec<&'a mut Term<&'s str>>) {
    match pattern {
        Pattern::Var(_) => {}
        Pattern::Arr(items) => items.iter_mut().for_each(|item| pattern_keys(item, keys)),
        Pattern::Obj(entries) => {
            for (key, value) in entries {
                keys.push(key);
                pattern_keys(value, keys);
            }
        }
    }
}
