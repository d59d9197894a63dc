//! Parsing, and the one walk over a syntax tree.

use jaq_core::load::lex::{Lexer, StrPart};
use jaq_core::load::parse::{self, BinaryOp, Def, Parser, Pattern, Term};
use jaq_core::path::Part;

use super::Mistake;

const MAX_BRACKETS: usize = 64;
const MAX_DEPTH: usize = 256;
/// More than the lexer and the parser take for text that nests at every byte.
const STACK_FOR_A_BYTE: usize = 2 << 10;
const BASE_STACK_BYTES: usize = 1 << 20;

pub(super) fn expression(text: &str) -> Result<Term<&str>, Mistake<'_>> {
    with_room_to_parse(text, || {
        let term = parse(text, |parser| parser.term())?;
        refuse_too_deep(&term, text)?;
        Ok(term)
    })
}

pub(super) fn definitions(text: &str) -> Result<Vec<Def<&str>>, Mistake<'_>> {
    with_room_to_parse(text, || {
        let defs = parse(text, |parser| parser.defs())?;
        defs.iter().try_for_each(|def| refuse_too_deep(&def.body, def.name))?;
        Ok(defs)
    })
}

/// jaq's parser recurses without a limit, so it gets a stack that no text of this length can exhaust.
fn with_room_to_parse<'s, T: Send>(
    text: &'s str,
    parse: impl FnOnce() -> Result<T, Mistake<'s>> + Send,
) -> Result<T, Mistake<'s>> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(BASE_STACK_BYTES + text.len() * STACK_FOR_A_BYTE);
        let parser = thread.spawn_scoped(scope, parse);
        let parser = parser.map_err(|error| Mistake::new(text, format!("no room to parse it: {error}")))?;
        parser.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn refuse_too_deep<'s>(term: &Term<&'s str>, at: &'s str) -> Result<(), Mistake<'s>> {
    let mut uses = Uses::default();
    uses.term(&mut term.clone(), 0);
    if uses.too_deep {
        return Err(Mistake::new(at, format!("the expression nests deeper than the limit of {MAX_DEPTH}")));
    }
    Ok(())
}

fn parse<'s, T: Default>(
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
    /// Each call's name and number of arguments.
    calls: Vec<(&'s str, usize)>,
    /// Each `name` of `$inputs.name`.
    pub(super) inputs: Vec<&'s str>,
    too_deep: bool,
}

/// Lists what a definition uses, and makes each recursive function in it count its calls.
pub(super) fn prepare<'s>(def: &mut Def<&'s str>) -> Uses<'s> {
    let mut uses = Uses::default();
    uses.definition(def, 0);
    uses
}

/// The function that counts. Calls of it are added here, and are not among the [`Uses`].
pub(super) const ROUND: &str = "pawl_round";

/// Makes a recursive function count its calls.
fn count_rounds(def: &mut Def<&str>) {
    let mut body = std::mem::take(&mut def.body);
    if def.args.iter().any(|argument| !argument.starts_with('$')) {
        // Each call's filter arguments keep those of the call before alive, and jaq frees that chain by recursion.
        // `body | .` has no tail call, so the limit on the stack keeps the chain short.
        body = Term::BinOp(body.into(), BinaryOp::Pipe(None), Term::Id.into());
    }
    // `pawl_round as $_ | body` leaves paths and tail calls as they were.
    let round = Term::Call(ROUND, Vec::new());
    def.body = Term::BinOp(round.into(), BinaryOp::Pipe(Some(Pattern::Var("$pawl_round"))), body.into());
}

impl<'s> Uses<'s> {
    /// The names of the functions that it calls.
    pub(super) fn names(&self) -> Vec<&'s str> {
        self.calls.iter().map(|(name, _)| *name).collect()
    }

    fn definition(&mut self, def: &mut Def<&'s str>, depth: usize) {
        let first = self.calls.len();
        self.term(&mut def.body, depth);
        if self.calls[first..].contains(&(def.name, def.args.len())) {
            count_rounds(def);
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
                self.calls.extend(format.map(|name| (name, 0)));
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
                self.calls.push((name, arguments.len()));
                self.too_deep |= arguments.len() > MAX_DEPTH;
                children.extend(arguments);
            }
            Term::Path(head, path) => {
                if let (Term::Var("$inputs"), Some((Part::Index(Term::Str(None, key)), _))) = (&**head, path.0.first())
                    && let [StrPart::Str(name)] = key[..]
                {
                    self.inputs.push(name);
                }
                // jaq recurses once for each key of a path, as it does for each argument of a call.
                self.too_deep |= path.0.len() > MAX_DEPTH;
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
