//! The terms that decide what runs next, and how often.

use super::scope::{Bound, Scope};
use super::{Item, Last, Machine, Sink, Step, flush};
use crate::jq::error::{Error, Result, fail};
use crate::jq::limits;
use crate::jq::syntax::Term;
use crate::jq::value::{Number, Value};

impl Machine {
    pub(super) fn pipe<'t>(
        &self,
        left: &'t Term,
        right: &'t Term,
        scope: &Scope<'t>,
        input: Item,
        sink: Sink,
    ) -> Result<Step<'t>> {
        let last = self.eval(left, scope, input, &mut |item| self.all(right, scope, item, sink))?;
        Ok(last.map_or(Step::Done(None), |item| Step::Tail(right, item)))
    }

    pub(super) fn comma<'t>(&self, parts: &'t [Term], scope: &Scope<'t>, input: Item, sink: Sink) -> Result<Step<'t>> {
        let (last, earlier) = parts.split_last().expect("a comma has two sides");
        earlier.iter().try_for_each(|part| self.all(part, scope, input.clone(), sink))?;
        Ok(Step::Tail(last, input))
    }

    pub(super) fn branch<'t>(
        &self,
        condition: &'t Term,
        [then, otherwise]: [&'t Term; 2],
        scope: &Scope<'t>,
        input: Item,
        sink: Sink,
    ) -> Result<Step<'t>> {
        let choose = |answer: Item| if answer.value.is_true() { then } else { otherwise };
        let mut go_on = |answer| self.all(choose(answer), scope, input.clone(), sink);
        let last = self.eval(condition, scope, input.untracked(), &mut go_on)?;
        Ok(last.map_or(Step::Done(None), |answer| Step::Tail(choose(answer), input)))
    }

    /// `left // right`. An error on the left is not caught.
    pub(super) fn alternative<'t>(
        &self,
        left: &'t Term,
        right: &'t Term,
        scope: &Scope<'t>,
        input: Item,
        sink: Sink,
    ) -> Result<Step<'t>> {
        let mut found = false;
        let last = self.eval(left, scope, input.clone(), &mut |item| {
            found |= item.value.is_true();
            if item.value.is_true() { sink(item) } else { Ok(()) }
        })?;
        let last = last.filter(|item| item.value.is_true());
        Ok(if found || last.is_some() { Step::Done(last) } else { Step::Tail(right, input) })
    }

    /// `and` or `or`. `decisive` is the truth of a left side that makes the right one needless.
    pub(super) fn logic<'t>(
        &self,
        decisive: bool,
        left: &'t Term,
        right: &'t Term,
        scope: &Scope<'t>,
        input: Item,
        sink: Sink,
    ) -> Last {
        self.then(left, scope, input.clone(), input.value, sink, |input, answer, sink| {
            if answer.value.is_true() == decisive {
                return Ok(Some(answer.with(decisive.into())));
            }
            self.then(right, scope, answer.with(input), (), sink, |(), answer, _| {
                let truth = answer.value.is_true();
                Ok(Some(answer.with(truth.into())))
            })
        })
    }

    /// An error that comes back from the sink arose outside the `try`, and is not caught.
    pub(super) fn attempt<'t>(
        &self,
        body: &'t Term,
        handler: &'t Term,
        scope: &Scope<'t>,
        input: Item,
        sink: Sink,
    ) -> Last {
        let trail = input.trail.clone();
        let mut sink_failed = false;
        let outcome = self.eval(body, scope, input, &mut |item| {
            let outcome = sink(item);
            sink_failed = outcome.is_err();
            outcome
        });
        match (outcome, handler) {
            (Err(error), _) if sink_failed => Err(error),
            (Err(_), Term::Empty) => Ok(None),
            (Err(error), _) => self.eval(handler, scope, Item::made(error.into_value(), trail), sink),
            (last, _) => last,
        }
    }

    fn new_label(&self) -> usize {
        self.labels.replace(self.labels.get() + 1)
    }

    pub(super) fn label<'t>(&self, body: &'t Term, scope: &Scope<'t>, input: Item, sink: Sink) -> Last {
        let label = self.new_label();
        match self.eval(body, &scope.with(Bound::Label(label)), input, sink) {
            Err(error) if error.breaks_to(label) => Ok(None),
            outcome => outcome,
        }
    }

    /// The first output. Nothing after it is evaluated.
    pub(super) fn first<'t>(&self, term: &'t Term, scope: &Scope<'t>, input: Item) -> Last {
        let label = self.new_label();
        let mut first = None;
        let outcome = self.eval(term, scope, input, &mut |item| {
            first = Some(item);
            Err(Error::Break(label))
        });
        if first.is_some() { Ok(first) } else { outcome }
    }

    pub(super) fn last<'t>(&self, term: &'t Term, scope: &Scope<'t>, input: Item) -> Last {
        let trail = input.trail.clone();
        let mut last = None;
        self.all(term, scope, input, &mut |item| {
            last = Some(item.value);
            Ok(())
        })?;
        Ok(last.map(|value| Item { value, trail }))
    }

    pub(super) fn range<'t>(&self, bounds: &'t [Term], scope: &Scope<'t>, input: Item, sink: Sink) -> Last {
        self.with_all(bounds, scope, input, sink, |input, bounds, sink| {
            bounds.iter().for_each(Value::require_known);
            let [Value::Number(start), Value::Number(end)] = &bounds[..] else {
                return fail("Range bounds must be numeric", []);
            };
            let is_secret = start.is_secret() || end.is_secret();
            let mut next = start.clone();
            let mut last = None;
            // As in jq, `nan` never reaches the end.
            while next.as_f64().partial_cmp(&end.as_f64()).is_none_or(|order| order.is_lt()) {
                limits::spend(1);
                let following = Number::computed(next.as_f64() + 1.0);
                let item = Item::made(Value::Number(next.with_secrecy(is_secret)), input.trail.clone());
                flush(last.replace(item), sink)?;
                next = following;
            }
            Ok(last)
        })
    }
}
