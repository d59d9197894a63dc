//! Lists and objects: shared, copied on write, and freed without deep recursion.

use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::rc::Rc;

use indexmap::IndexMap;

use super::{Text, Value};
use crate::jq::limits;

/// As in jq, keys stay in the order in which they were first set.
pub(in crate::jq) type Map = IndexMap<Text, Value, foldhash::fast::RandomState>;
pub(in crate::jq) type List = Shared<Vec<Value>>;
pub(in crate::jq) type Object = Shared<Map>;

pub(in crate::jq) trait Contents: Clone + Default {
    fn count(&self) -> usize;
    fn into_values(self) -> impl Iterator<Item = Value>;
}

impl Contents for Vec<Value> {
    fn count(&self) -> usize {
        self.len()
    }

    fn into_values(self) -> impl Iterator<Item = Value> {
        self.into_iter()
    }
}

impl Contents for Map {
    fn count(&self) -> usize {
        self.len()
    }

    fn into_values(self) -> impl Iterator<Item = Value> {
        IndexMap::into_values(self)
    }
}

#[derive(Clone, Default)]
pub(in crate::jq) struct Shared<T: Contents>(Rc<Owned<T>>);

#[derive(Clone, Default)]
struct Owned<T: Contents>(T);

impl<T: Contents> Shared<T> {
    pub(in crate::jq) fn new(contents: T) -> Self {
        Self(Rc::new(Owned(contents)))
    }

    /// The contents, which are copied first if anything else holds them.
    pub(in crate::jq) fn edit(&mut self) -> &mut T {
        if Rc::strong_count(&self.0) > 1 {
            limits::copy_items(self.count());
        }
        &mut Rc::make_mut(&mut self.0).0
    }

    /// Whether both are one value in memory.
    pub(in crate::jq) fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl<T: Contents> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0.0
    }
}

const MAX_LEVELS_FREED_AT_ONCE: usize = 64;

thread_local! {
    static LEVELS_BEING_FREED: Cell<usize> = const { Cell::new(0) };
    static ANY_PUT_OFF: Cell<bool> = const { Cell::new(false) };
    static PUT_OFF: RefCell<Vec<Value>> = const { RefCell::new(Vec::new()) };
}

/// A loop can nest a value to any depth. So what lies too deep is put off, and the outermost container frees it.
impl<T: Contents> Drop for Owned<T> {
    fn drop(&mut self) {
        let contents = std::mem::take(&mut self.0);
        let levels = LEVELS_BEING_FREED.get();
        if levels >= MAX_LEVELS_FREED_AT_ONCE {
            let values: Vec<Value> = contents.into_values().collect();
            PUT_OFF.with_borrow_mut(|put_off| put_off.extend(values));
            return ANY_PUT_OFF.set(true);
        }
        LEVELS_BEING_FREED.set(levels + 1);
        drop(contents);
        while levels == 0 && ANY_PUT_OFF.replace(false) {
            drop(PUT_OFF.take());
        }
        LEVELS_BEING_FREED.set(levels);
    }
}
