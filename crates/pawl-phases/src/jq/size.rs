//! The size of a value as it would be written out, with each shared part counted wherever it appears.

use super::limits::{self, Limit, MAX_BYTES, MAX_WORKING_DEPTH};
use super::value::Value;

const BYTES_OF_A_VALUE: usize = 16;
const EXTRA_BYTES_OF_AN_OBJECT: usize = 64;

#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    pub(super) bytes: usize,
    /// The levels of lists and objects.
    pub(super) depth: usize,
}

impl Size {
    /// Gives up at the limits, so it is quick however much is shared.
    pub(super) fn of(value: &Value) -> Result<Self, Limit> {
        let mut size = Self::default();
        size.include(value, 0)?;
        Ok(size)
    }

    /// As [`Self::of`], in a running expression, which pays for it and ends at a limit.
    pub(super) fn metered(value: &Value) -> Self {
        let size = Self::of(value).unwrap_or_else(|limit| limit.stop());
        limits::read_bytes(size.bytes);
        size
    }

    fn include(&mut self, value: &Value, levels_above: usize) -> Result<(), Limit> {
        self.bytes += BYTES_OF_A_VALUE;
        match value {
            Value::Null | Value::Bool(_) => {}
            Value::Number(number) => self.bytes += number.extra_digits(),
            Value::Text(text) => self.bytes += text.as_str().len(),
            Value::List(items) => {
                self.reach(levels_above + 1)?;
                items.iter().try_for_each(|item| self.include(item, levels_above + 1))?;
            }
            Value::Object(entries) => {
                self.reach(levels_above + 1)?;
                self.bytes += EXTRA_BYTES_OF_AN_OBJECT;
                for (key, item) in entries.iter() {
                    self.bytes += BYTES_OF_A_VALUE + key.as_str().len();
                    self.include(item, levels_above + 1)?;
                }
            }
        }
        if self.bytes > MAX_BYTES { Err(Limit::Size) } else { Ok(()) }
    }

    fn reach(&mut self, level: usize) -> Result<(), Limit> {
        self.depth = self.depth.max(level);
        if level > MAX_WORKING_DEPTH { Err(Limit::WorkingDepth) } else { Ok(()) }
    }
}
