//! Runs a term.
//!
//! A term is a generator. It hands its outputs to a *sink*, except that it may return the last one instead. So a term
//! with one output is a plain function call. That lets a tail call run in a loop, and lets the last output take over
//! its input, which is how `reduce` and `+=` change a large value in place.

mod assign;
mod bindings;
mod control;
mod scope;
mod trail;

use std::cell::Cell;

use scope::Scope;
use trail::Item;

use super::error::{Result, fail};
use super::limits;
use super::natives::Native;
use super::syntax::Term;
use super::value::arithmetic::Operator;
use super::value::{self, Map, Value, access};

type Sink<'a> = &'a mut dyn FnMut(Item) -> Result<()>;
/// The last output, unless it went to the sink.
type Last = Result<Option<Item>>;

pub(super) fn run(term: &Term, input: Value, globals: Vec<Value>, output: &mut dyn FnMut(Value)) -> Result<()> {
    let machine = Machine { globals, labels: Cell::new(0) };
    machine.all(term, &Scope::default(), input.into(), &mut |item| {
        output(item.value);
        Ok(())
    })
}

struct Machine {
    globals: Vec<Value>,
    /// How many labels have been made.
    labels: Cell<usize>,
}

/// Hands a last output to the sink, because more may follow it.
fn flush(last: Option<Item>, sink: Sink) -> Result<()> {
    last.map_or(Ok(()), sink)
}

/// What is left to do once a term has been taken apart.
enum Step<'t> {
    Done(Option<Item>),
    /// The remaining outputs are those of another term.
    Tail(&'t Term, Item),
}

impl Machine {
    /// Hands every output to the sink.
    fn all<'t>(&self, term: &'t Term, scope: &Scope<'t>, input: Item, sink: Sink) -> Result<()> {
        flush(self.eval(term, scope, input, sink)?, sink)
    }

    fn eval<'t>(&self, mut term: &'t Term, scope: &Scope<'t>, mut input: Item, sink: Sink) -> Last {
        let mut scope = scope.clone();
        loop {
            limits::descend();
            let step = match term {
                Term::Pipe(left, right) => self.pipe(left, right, &scope, input, sink),
                Term::Comma(parts) => self.comma(parts, &scope, input, sink),
                Term::If { condition, then, otherwise } => {
                    self.branch(condition, [then, otherwise], &scope, input, sink)
                }
                Term::Alternative(left, right) => self.alternative(left, right, &scope, input, sink),
                Term::Bind(binding, body) => self.bind(binding, body, &mut scope, input, sink),
                Term::Define { .. } | Term::CallLocal(..) | Term::CallParameter(_) | Term::CallLibrary(..) => {
                    term = scope.enter(term);
                    continue;
                }
                _ => return self.produce(term, &scope, input, sink),
            };
            match step? {
                Step::Done(last) => return Ok(last),
                Step::Tail(next, item) => {
                    term = next;
                    input = item;
                }
            }
        }
    }

    /// Runs a term that has no tail call.
    fn produce<'t>(&self, term: &'t Term, scope: &Scope<'t>, input: Item, sink: Sink) -> Last {
        match term {
            Term::Identity | Term::SameKey => Ok(Some(input)),
            Term::Empty => Ok(None),
            Term::Literal(value) => Ok(Some(Item::made(value.clone(), input.trail))),
            Term::Variable(distance) => Ok(Some(input.with(scope.variable(*distance)))),
            Term::Global(number) => Ok(Some(input.with(self.globals[*number].clone()))),
            Term::Index { target, key, optional } => self.index(target, key, *optional, scope, input, sink),
            Term::Each { target, optional } => {
                self.then(target, scope, input, (), sink, |(), item, sink| item.each(*optional, sink))
            }
            Term::Collect(inner) => self.collect(inner, scope, input),
            Term::Object(parts) => self.object(parts, scope, input, sink),
            Term::Binary(operator, left, right) => self.binary(*operator, left, right, scope, input, sink),
            Term::And(left, right) => self.logic(false, left, right, scope, input, sink),
            Term::Or(left, right) => self.logic(true, left, right, scope, input, sink),
            Term::Assign(assignment, target, source) => self.assign(*assignment, target, source, scope, input, sink),
            Term::Try { body, handler } => self.attempt(body, handler, scope, input, sink),
            Term::Label(body) => self.label(body, scope, input, sink),
            Term::Break(distance) => Err(scope.break_to(*distance)),
            Term::Reduce(fold) => self.reduce(fold, scope, input, sink),
            Term::Foreach(fold, extract) => self.foreach(fold, extract, scope, input, sink),
            Term::CallNative(native, arguments) => self.native(native, arguments, scope, input, sink),
            Term::Path(inner) => self.path(inner, scope, input, sink),
            Term::GetPath(path) => {
                self.with_each(path, scope, input, sink, |input, path, _| input.at_path(&path).map(Some))
            }
            Term::First(inner) => self.first(inner, scope, input),
            Term::Last(inner) => self.last(inner, scope, input),
            Term::Range(bounds) => self.range(bounds, scope, input, sink),
            _ => unreachable!("`eval` runs the terms that have a tail call"),
        }
    }

    /// Goes on with `next` for each output of a term. Each gets a copy of `state`, and the last gets the original.
    fn then<'t, S: Clone>(
        &self,
        term: &'t Term,
        scope: &Scope<'t>,
        input: Item,
        state: S,
        sink: Sink,
        next: impl Fn(S, Item, Sink) -> Last,
    ) -> Last {
        let last = self.eval(term, scope, input, &mut |item| flush(next(state.clone(), item, sink)?, sink))?;
        last.map_or(Ok(None), |item| next(state, item, sink))
    }

    /// Goes on with the input and each value of an operand. An operand is no part of a path.
    fn with_each<'t>(
        &self,
        operand: &'t Term,
        scope: &Scope<'t>,
        input: Item,
        sink: Sink,
        next: impl Fn(Item, Value, Sink) -> Last,
    ) -> Last {
        if let Term::Literal(value) = operand {
            return next(input, value.clone(), sink);
        }
        self.then(operand, scope, input.untracked(), input, sink, |input, item, sink| next(input, item.value, sink))
    }

    /// Folds each combination of the values of some operands into a copy of `state`. The first varies most slowly.
    fn combine<'t, S: Clone>(
        &self,
        mut operands: &'t [Term],
        scope: &Scope<'t>,
        input: &Item,
        mut state: S,
        add: &impl Fn(S, &Term, Value) -> Result<S>,
        sink: &mut dyn FnMut(S) -> Result<()>,
    ) -> Result<Option<S>> {
        while let [operand, rest @ ..] = operands {
            let last = self.eval(operand, scope, input.untracked(), &mut |item| {
                let state = add(state.clone(), operand, item.value)?;
                self.combine(rest, scope, input, state, add, sink)?.map_or(Ok(()), &mut *sink)
            })?;
            let Some(item) = last else { return Ok(None) };
            state = add(state, operand, item.value)?;
            operands = rest;
        }
        Ok(Some(state))
    }

    /// Goes on with the input and each combination of the values of some operands.
    fn with_all<'t>(
        &self,
        operands: &'t [Term],
        scope: &Scope<'t>,
        input: Item,
        sink: Sink,
        next: impl Fn(Item, Vec<Value>, Sink) -> Last,
    ) -> Last {
        let add = |mut values: Vec<Value>, _: &Term, value| {
            values.push(value);
            Ok(values)
        };
        let mut go_on = |values| flush(next(input.clone(), values, sink)?, sink);
        let last = self.combine(operands, scope, &input, Vec::new(), &add, &mut go_on)?;
        last.map_or(Ok(None), |values| next(input, values, sink))
    }

    fn index<'t>(
        &self,
        target: &'t Term,
        key: &'t Term,
        optional: bool,
        scope: &Scope<'t>,
        input: Item,
        sink: Sink,
    ) -> Last {
        let look_up =
            |key, item: Item| item.at(key).map(Some).or_else(|error| if optional { Ok(None) } else { Err(error) });
        self.with_each(key, scope, input, sink, |input, key, sink| match target {
            Term::Identity => look_up(key, input),
            _ => self.then(target, scope, input, key, sink, |key, item, _| look_up(key, item)),
        })
    }

    fn collect<'t>(&self, inner: &'t Term, scope: &Scope<'t>, input: Item) -> Last {
        let trail = input.trail.clone();
        let mut items = Vec::new();
        self.all(inner, scope, input, &mut |item| {
            value::push(&mut items, item.value);
            Ok(())
        })?;
        Ok(Some(Item::made(items.into(), trail)))
    }

    fn object<'t>(&self, parts: &'t [Term], scope: &Scope<'t>, input: Item, sink: Sink) -> Last {
        let finish = |(entries, _): (Map, Option<Value>)| Item::made(entries.into(), input.trail.clone());
        let empty = (Map::with_capacity_and_hasher(parts.len() / 2, Default::default()), None);
        let last = self.combine(parts, scope, &input, empty, &add_to_object, &mut |state| {
            limits::copy_items(parts.len());
            sink(finish(state))
        })?;
        Ok(last.map(finish))
    }

    /// As in jq, the right side varies most slowly.
    fn binary<'t>(
        &self,
        operator: Operator,
        left: &'t Term,
        right: &'t Term,
        scope: &Scope<'t>,
        input: Item,
        sink: Sink,
    ) -> Last {
        self.with_each(right, scope, input, sink, |Item { value, trail }, right, sink| {
            self.then(left, scope, value.into(), trail, sink, |trail, left, _| {
                Ok(Some(Item::made(operator.apply(left.value, &right)?, trail)))
            })
        })
    }

    fn native<'t>(&self, native: &Native, arguments: &'t [Term], scope: &Scope<'t>, input: Item, sink: Sink) -> Last {
        let call =
            |input: Item, arguments: &[Value]| Ok(Some(Item::made(native.call(input.value, arguments)?, input.trail)));
        match arguments {
            [] => call(input, &[]),
            [only] => self.with_each(only, scope, input, sink, |input, argument, _| call(input, &[argument])),
            _ => self.with_all(arguments, scope, input, sink, |input, mut values, _| {
                values.reverse();
                call(input, &values)
            }),
        }
    }
}

/// Takes the next key or value of an object that is being built. The state holds a key that waits for its value.
fn add_to_object((mut entries, key): (Map, Option<Value>), term: &Term, value: Value) -> Result<(Map, Option<Value>)> {
    let Some(key) = key else { return Ok((entries, Some(value))) };
    let value = if matches!(term, Term::SameKey) { access::index(&value, &key)? } else { value };
    let Value::Text(key) = key else { return fail("Cannot use {} as object key", [&key]) };
    value::insert(&mut entries, key, value);
    Ok((entries, None))
}
