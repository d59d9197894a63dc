//! The size of a value as it would be written out, with each shared part counted wherever it appears.

use jaq_json::{Num, Val};

use super::limits::{Limit, MAX_BYTES};

const BYTES_OF_A_VALUE: usize = 16;
const EXTRA_BYTES_OF_AN_OBJECT: usize = 64;

#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    pub(super) bytes: usize,
    /// The levels of lists and objects.
    pub(super) depth: usize,
}

impl Size {
    /// Gives up at the limit, so it is quick however much is shared.
    pub(super) fn of(value: &Val) -> Result<Self, Limit> {
        let mut size = Self::default();
        size.include(value, 0)?;
        Ok(size)
    }

    fn include(&mut self, value: &Val, levels_above: usize) -> Result<(), Limit> {
        self.bytes += BYTES_OF_A_VALUE + own_bytes(value);
        if self.bytes > MAX_BYTES {
            return Err(Limit::Size);
        }
        if matches!(value, Val::Arr(_) | Val::Obj(_)) {
            self.depth = self.depth.max(levels_above + 1);
        }
        let mut include = |child| self.include(child, levels_above + 1);
        match value {
            Val::Arr(items) => items.iter().try_for_each(include),
            Val::Obj(entries) => entries.iter().try_for_each(|(key, item)| include(key).and_then(|()| include(item))),
            _ => Ok(()),
        }
    }
}

/// The bytes that a value has apart from its children.
#[inline]
pub(super) fn own_bytes(value: &Val) -> usize {
    match value {
        Val::TStr(text) | Val::BStr(text) => text.len(),
        Val::Num(number) => digits(number),
        Val::Obj(_) => EXTRA_BYTES_OF_AN_OBJECT,
        _ => 0,
    }
}

/// About how many decimal digits a number has. One that fits a machine word counts as none.
#[inline]
pub(super) fn digits(number: &Num) -> usize {
    match number {
        Num::Int(_) | Num::Float(_) => 0,
        Num::BigInt(integer) => integer.bits() as usize * 3 / 10,
        Num::Dec(text) => text.len(),
    }
}
