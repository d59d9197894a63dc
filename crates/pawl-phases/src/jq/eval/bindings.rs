//! `as`, with its patterns, and the two loops that are built on it.

use std::cell::Cell;

use super::scope::{Bound, Scope};
use super::trail::Trail;
use super::{Item, Last, Machine, Sink, Step, flush};
use crate::jq::error::{Error, Result};
use crate::jq::limits;
use crate::jq::syntax::{Binding, Fold, Pattern, Term};
use crate::jq::value::Value;

/// What runs once the variables are bound. Taking a value apart moves along its path, so it gets the trail too.
type Body<'a, 't> = &'a dyn Fn(&Scope<'t>, Trail, Sink) -> Last;

/// A pattern that is being matched.
#[derive(Clone, Copy)]
struct Matching<'a, 't> {
    pattern: &'t Pattern,
    variables: usize,
    scope: &'a Scope<'t>,
    body: Body<'a, 't>,
}

impl Binding {
    /// Whether it is a plain `as $name`.
    fn is_simple(&self) -> bool {
        matches!(&self.patterns[..], [only] if only.lookups.is_empty())
    }
}

impl Machine {
    pub(super) fn bind<'t>(
        &self,
        binding: &'t Binding,
        body: &'t Term,
        scope: &mut Scope<'t>,
        input: Item,
        sink: Sink,
    ) -> Result<Step<'t>> {
        let run_body = |found: Item, sink: Sink| {
            let run = |scope: &Scope<'t>, trail, sink: Sink| {
                self.eval(body, scope, Item { value: input.value.clone(), trail }, sink)
            };
            self.destructure(binding, scope, Item { value: found.value, trail: input.trail.clone() }, sink, &run)
        };
        let last =
            self.eval(&binding.source, scope, input.untracked(), &mut |found| flush(run_body(found, sink)?, sink))?;
        let Some(found) = last else { return Ok(Step::Done(None)) };
        if binding.is_simple() {
            *scope = scope.with(Bound::Variable(found.value));
            return Ok(Step::Tail(body, input));
        }
        // The body may be the only holder of the input, if the pattern gives one set of variables.
        if let Some((inner, trail)) =
            self.only_match(binding, scope, Item { value: found.value.clone(), trail: input.trail.clone() })?
        {
            *scope = inner;
            return Ok(Step::Tail(body, Item { value: input.value, trail }));
        }
        run_body(found, sink).map(Step::Done)
    }

    /// The scope and the trail after a pattern that has no alternative and no computed key.
    fn only_match<'t>(
        &self,
        binding: &'t Binding,
        scope: &Scope<'t>,
        whole: Item,
    ) -> Result<Option<(Scope<'t>, Trail)>> {
        let [pattern] = &binding.patterns[..] else { return Ok(None) };
        if !pattern.lookups.iter().all(|(_, key)| matches!(key, Term::Literal(_))) {
            return Ok(None);
        }
        let matched = Cell::new(None);
        self.destructure(binding, scope, whole, &mut |_| Ok(()), &|scope, trail, _| {
            matched.set(Some((scope.clone(), trail)));
            Ok(None)
        })?;
        Ok(matched.take())
    }

    /// Tries the patterns in turn. As in jq, any error that follows a pattern leads to the next, even the sink's.
    fn destructure<'t>(
        &self,
        binding: &'t Binding,
        scope: &Scope<'t>,
        whole: Item,
        sink: Sink,
        body: Body<'_, 't>,
    ) -> Last {
        if binding.is_simple() {
            return body(&scope.with(Bound::Variable(whole.value)), whole.trail, sink);
        }
        let attempt = |pattern, sink: Sink| {
            let matching = Matching { pattern, variables: binding.variables, scope, body };
            self.take_apart(matching, vec![whole.value.clone()], whole.trail.clone(), sink)
        };
        let (last, earlier) = binding.patterns.split_last().expect("a binding has a pattern");
        for pattern in earlier {
            match attempt(pattern, sink).and_then(|last| flush(last, sink)) {
                Ok(()) => return Ok(None),
                // jq would take the break for an error, and run on with the next pattern.
                Err(Error::Break(_)) => limits::refuse("`?//` cannot be used inside `first`, `limit`, `label` or `|=`"),
                Err(_) => {}
            }
        }
        attempt(last, sink)
    }

    /// Makes the next lookup of a pattern, or runs the body if `parts` has them all.
    fn take_apart<'t>(&self, matching: Matching<'_, 't>, parts: Vec<Value>, trail: Trail, sink: Sink) -> Last {
        limits::descend();
        let Matching { pattern, variables, scope, body } = matching;
        let Some((part, key)) = pattern.lookups.get(parts.len() - 1) else {
            limits::spend(variables);
            let inner = (0..variables).fold(scope.clone(), |scope, variable| {
                let bound = pattern.variables.iter().find(|(number, _)| *number == variable);
                scope.with(Bound::Variable(bound.map_or(Value::Null, |(_, part)| parts[*part].clone())))
            });
            drop(parts);
            return body(&inner, trail, sink);
        };
        let parent = Item { value: parts[*part].clone(), trail };
        self.then(key, scope, parent.untracked(), parts, sink, |mut parts, key, sink| {
            let found = parent.at(key.value)?;
            parts.push(found.value);
            self.take_apart(matching, parts, found.trail, sink)
        })
    }

    /// An update without an output leaves null as the state, and of several the last counts.
    pub(super) fn reduce<'t>(&self, fold: &'t Fold, scope: &Scope<'t>, input: Item, sink: Sink) -> Last {
        // jq gives the input to the source only once. After any later start, the source gets null.
        let for_source = Cell::new(input.value.clone());
        self.then(&fold.start, scope, input, (), sink, |(), start, _| {
            let state = Cell::new(start.value);
            let update = |scope: &Scope<'t>, trail, _: Sink| {
                self.all(&fold.update, scope, Item { value: state.take(), trail }, &mut |new| {
                    state.set(new.value);
                    Ok(())
                })?;
                Ok(None)
            };
            let source_input = Item { value: for_source.take(), trail: start.trail.clone() };
            self.all(&fold.binding.source, scope, source_input, &mut |found| {
                self.destructure(&fold.binding, scope, found, &mut |_| Ok(()), &update).map(drop)
            })?;
            Ok(Some(Item { value: state.take(), trail: start.trail }))
        })
    }

    pub(super) fn foreach<'t>(
        &self,
        fold: &'t Fold,
        extract: &'t Term,
        scope: &Scope<'t>,
        input: Item,
        sink: Sink,
    ) -> Last {
        self.then(&fold.start, scope, input.clone(), input.value, sink, |input, start, sink| {
            let state = Cell::new(start.value);
            let update = |scope: &Scope<'t>, trail, sink: Sink| {
                self.then(&fold.update, scope, Item { value: state.take(), trail }, (), sink, |(), new, sink| {
                    state.set(new.value.clone());
                    self.eval(extract, scope, new, sink)
                })
            };
            self.then(
                &fold.binding.source,
                scope,
                Item { value: input, trail: start.trail },
                (),
                sink,
                |(), found, sink| self.destructure(&fold.binding, scope, found, sink, &update),
            )
        })
    }
}
