//! Reading and updating the parts of a value.
//!
//! jaq's errors hold the values at fault and cannot be taken apart, so they are made again here, in the same words.

use std::mem::take;

use jaq_core::box_iter::{BoxIter, box_once};
use jaq_core::path::Opt;
use jaq_core::val::Range;
use jaq_core::{ValT, ValX};
use jaq_json::{Map, Num, Rc, Val};

use super::{Error, Metered, Outcome};
use crate::jq::{cost, limits};

const ITERABLE: &str = "iterable (array or object)";
const STEPS_TO_BUILD_AN_ENTRY: usize = 2;

impl Metered {
    fn is_iterable(&self) -> bool {
        matches!(self.val, Val::Arr(_) | Val::Obj(_))
    }

    fn is_sliceable(&self) -> bool {
        matches!(self.val, Val::Arr(_) | Val::TStr(_) | Val::BStr(_))
    }

    /// The bounds in an index such as `{start: 1, end: 2}`, where it slices this value.
    fn slice_bounds(&self, index: &Self) -> Option<Range<Self>> {
        let Val::Obj(bounds) = &index.val else { return None };
        let bound = |name: &'static str| bounds.get(&Val::utf8_str(name)).cloned().map(index.part(1));
        self.is_sliceable().then(|| bound("start")..bound("end"))
    }
}

impl ValT for Metered {
    fn from_num(text: &str) -> Outcome {
        cost::calculate(text.len());
        let number = Val::from_num(text).map_err(Error::str)?;
        Ok(Self::built(number, 0))
    }

    fn from_map<I: IntoIterator<Item = (Self, Self)>>(source: I) -> Outcome {
        let source = source.into_iter();
        let mut entries = Map::with_capacity_and_hasher(source.size_hint().0, Default::default());
        let mut deepest = 0;
        for (key, item) in source {
            limits::spend(STEPS_TO_BUILD_AN_ENTRY);
            cost::look_up(&key.val, &entries);
            deepest = key.depth.max(item.depth).max(deepest);
            entries.insert(key.val, item.val);
        }
        Ok(Self::built(Val::obj(entries), deepest + 1))
    }

    fn key_values(self) -> BoxIter<'static, Result<(Self, Self), Error>> {
        if !self.is_iterable() {
            return box_once(Err(Error::typ(self, ITERABLE)));
        }
        cost::take_over(&self.val);
        let child = self.part(1);
        Box::new(self.val.key_values().map(move |entry| {
            limits::descend();
            entry.map(|(key, item)| (child(key), child(item))).map_err(Error::str)
        }))
    }

    fn values(self) -> BoxIter<'static, Outcome> {
        if !self.is_iterable() {
            return box_once(Err(Error::typ(self, ITERABLE)));
        }
        cost::take_over(&self.val);
        let child = self.part(1);
        Box::new(self.val.values().map(move |item| {
            limits::descend();
            item.map(child).map_err(Error::str)
        }))
    }

    fn index(self, index: &Self) -> Outcome {
        limits::descend();
        if let Some(bounds) = self.slice_bounds(index) {
            return self.range(bounds.start.as_ref()..bounds.end.as_ref());
        }
        match (&self.val, &index.val) {
            (Val::Obj(entries), key) => cost::look_up(key, entries),
            (Val::Arr(_), Val::Arr(_)) => cost::search(&self.val, &index.val),
            (Val::Null, _) | (Val::Arr(_) | Val::BStr(_), Val::Num(Num::Int(_) | Num::BigInt(_))) => {}
            _ => return Err(Error::index(self, index.clone())),
        }
        let child = self.part(1);
        self.val.index(&index.val).map(child).map_err(Error::str)
    }

    fn range(self, range: Range<&Self>) -> Outcome {
        limits::descend();
        if !self.is_sliceable() {
            return Err(Error::typ(self, "rangeable (array or string)"));
        }
        let farthest_bound = distance(range.start)?.max(distance(range.end)?);
        if let Val::TStr(text) = &self.val {
            cost::read_bytes(farthest_bound.min(text.len()));
        }
        let wrap = self.part(0);
        let slice = self.val.range(bare(&range)).map_err(Error::str)?;
        if let Val::Arr(items) = &slice {
            cost::copy_items(items.len());
        }
        Ok(wrap(slice))
    }

    fn map_values<'a, I: Iterator<Item = ValX<'a, Self>>>(self, opt: Opt, f: impl Fn(Self) -> I) -> ValX<'a, Self> {
        match self.val {
            Val::Arr(_) => self.values().flatten().flat_map(f).collect(),
            Val::Obj(_) => {
                let mut entries = Vec::new();
                for (key, old) in self.key_values().flatten() {
                    entries.extend(f(old).next().transpose()?.map(|new| (key, new)));
                }
                Ok(Self::from_map(entries)?)
            }
            _ => opt.fail(self, |value| Error::typ(value, ITERABLE).into()),
        }
    }

    fn map_index<'a, I: Iterator<Item = ValX<'a, Self>>>(
        mut self,
        index: &Self,
        opt: Opt,
        f: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        limits::descend();
        if let Some(bounds) = self.slice_bounds(index) {
            return self.map_range(bounds.start.as_ref()..bounds.end.as_ref(), opt, f);
        }
        let child = self.part(1);
        let mut depth = self.depth.max(index.depth + 1);
        // The old child is moved out, so that it is not shared and can itself be changed in place.
        let mut update = |old: Val| -> ValX<'a, Option<Val>, Self> {
            let Some(new) = f(child(old)).next().transpose()? else { return Ok(None) };
            depth = depth.max(new.depth + 1);
            Ok(Some(new.val))
        };
        cost::take_over(&self.val);
        match &mut self.val {
            Val::Obj(entries) => {
                cost::look_up(&index.val, entries);
                let entries = Rc::make_mut(entries);
                let old = entries.get_mut(&index.val).map(take).unwrap_or_default();
                match update(old)? {
                    Some(new) => entries.insert(index.val.clone(), new),
                    None => entries.swap_remove(&index.val),
                };
            }
            Val::Arr(items) => {
                let at = match position(index, items.len()) {
                    Ok(at) => at,
                    Err(error) => return opt.fail(self, |_| error.into()),
                };
                let items = Rc::make_mut(items);
                match update(take(&mut items[at]))? {
                    Some(new) => items[at] = new,
                    None => {
                        cost::copy_bytes(size_of_val(&items[at..]));
                        items.remove(at);
                    }
                }
            }
            _ => return opt.fail(self, |value| Error::typ(value, ITERABLE).into()),
        }
        Ok(Self::built(self.val, depth))
    }

    fn map_range<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        range: Range<&Self>,
        opt: Opt,
        f: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        if !self.is_sliceable() {
            return opt.fail(self, |value| Error::typ(value, "array").into());
        }
        let old = match self.clone().range(range.clone()) {
            Ok(old) => old,
            Err(error) => return opt.fail(self, |_| error.into()),
        };
        let new = f(old).next().transpose()?;
        let mut depth = self.depth;
        if let Some(new) = &new {
            depth = depth.max(new.depth);
            match (&self.val, &new.val) {
                (Val::Arr(_), Val::Arr(_)) | (Val::TStr(_), Val::TStr(_)) | (Val::BStr(_), Val::BStr(_)) => {}
                (Val::Arr(_), _) => return Err(Error::typ(new.clone(), "array").into()),
                _ => return Err(Error::typ(new.clone(), "string").into()),
            }
        }
        let replacement = |_| new.iter().map(|new| Ok(new.val.clone()));
        let spliced = self.val.map_range(bare(&range), opt, replacement);
        let spliced = spliced.map_err(|_| Error::str("cannot replace the slice"))?;
        match &spliced {
            Val::Arr(items) => cost::copy_items(items.len()),
            Val::TStr(text) | Val::BStr(text) => cost::copy_bytes(text.len()),
            _ => {}
        }
        Ok(Self::built(spliced, depth))
    }

    fn as_bool(&self) -> bool {
        self.val.as_bool()
    }

    fn into_string(self) -> Self {
        if !matches!(self.val, Val::TStr(_) | Val::BStr(_)) {
            cost::print(&self.val);
        }
        Self::built(self.val.into_string(), 0)
    }
}

fn bare<'a>(range: &Range<&'a Metered>) -> Range<&'a Val> {
    range.start.map(|bound| &bound.val)..range.end.map(|bound| &bound.val)
}

fn integer(value: &Metered) -> Result<isize, Error> {
    jaq_std::ValT::as_isize(&value.val).ok_or_else(|| Error::typ(value.clone(), "integer"))
}

/// How far the bound of a slice lies from the end that it is counted from.
fn distance(bound: Option<&Metered>) -> Result<usize, Error> {
    let given = bound.filter(|bound| !matches!(bound.val, Val::Null));
    given.map_or(Ok(0), |bound| Ok(integer(bound)?.unsigned_abs()))
}

/// The place that an index names in a list. A negative one counts from the end.
fn position(index: &Metered, length: usize) -> Result<usize, Error> {
    let index = integer(index)?;
    let at = usize::try_from(index).ok().or_else(|| length.checked_add_signed(index));
    at.filter(|at| *at < length).ok_or_else(|| Error::str(format_args!("index {index} out of bounds")))
}
