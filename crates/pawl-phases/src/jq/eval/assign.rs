//! Assignments. The paths are those of the input as it was, and each is changed in turn.

use super::scope::Scope;
use super::{Item, Last, Machine, Sink};
use crate::jq::error::Result;
use crate::jq::limits::{Limit, MAX_ENTRIES};
use crate::jq::syntax::{Assignment, Term};
use crate::jq::value::{Value, access, edit};

impl Machine {
    pub(super) fn assign<'t>(
        &self,
        assignment: Assignment,
        target: &'t Term,
        source: &'t Term,
        scope: &Scope<'t>,
        input: Item,
        sink: Sink,
    ) -> Last {
        if assignment == Assignment::Update {
            let update = |old: Value| Ok(self.first(source, scope, old.into())?.map(|new| new.value));
            let changed = self.modify(target, scope, input.value, &update)?;
            return Ok(Some(Item::made(changed, input.trail)));
        }
        // The right side sees the whole input, and each of its values gives one output.
        self.with_each(source, scope, input, sink, |input, operand, _| {
            let update = |old: Value| match assignment {
                Assignment::Calculate(operator) => operator.apply(old, &operand).map(Some),
                Assignment::Default if old.is_true() => Ok(Some(old)),
                _ => Ok(Some(operand.clone())),
            };
            Ok(Some(Item::made(self.modify(target, scope, input.value, &update)?, input.trail)))
        })
    }

    /// Replaces the value at each path. Where `update` gives none, the path is deleted, but only at the end, so that
    /// the later indices still hold.
    fn modify<'t>(
        &self,
        target: &'t Term,
        scope: &Scope<'t>,
        mut root: Value,
        update: &dyn Fn(Value) -> Result<Option<Value>>,
    ) -> Result {
        let mut paths = Vec::new();
        let search = self.all(target, scope, Item::root(root.clone()), &mut |found| {
            Limit::Entries.stop_if(paths.len() >= MAX_ENTRIES);
            paths.push(found.into_path());
            Ok(())
        });
        let mut doomed = Vec::new();
        let mut paths = paths.into_iter().peekable();
        while let Some(path) = paths.next() {
            // The old value can be taken out, and changed in place, unless a later path may still need it.
            let is_last = paths.peek().is_none() && doomed.is_empty();
            let old = if is_last { edit::take_path(&mut root, &path)? } else { access::get_path(&root, &path)? };
            match update(old)? {
                Some(new) => root = edit::set_path(root, &path, new)?,
                None => doomed.push(path.into()),
            }
        }
        // jq meets an error in the search only after the paths before it.
        search?;
        edit::delete_paths(root, &doomed)
    }
}
