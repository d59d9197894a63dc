//! How much one command may read of files, so that it fits in 1 GiB.
//!
//! While a file is read, memory holds its text and the objects so far. Afterwards it holds each object at most twice: as
//! compact JSON in the store, and in a step's view, where the form for jq takes the place of the text.

use anyhow::{Result, ensure};

const MOST_BYTES_OF_A_FILE: usize = 256 << 20;
const MOST_BYTES_READ: usize = 512 << 20;
/// Of all objects, as compact JSON.
const MOST_BYTES_HELD: usize = 256 << 20;
const MOST_OBJECTS: usize = 250_000;
/// A value is a scalar, a list or a map.
const MOST_VALUES_IN_AN_OBJECT: usize = 250_000;
/// Enough for etcd's largest, even when it is indented.
const MOST_BYTES_OF_AN_OBJECT: usize = 32 << 20;
/// For the objects in all their forms. The rest of the GiB is for pawl itself, and for an expression's work.
const MEMORY_FOR_OBJECTS: usize = 784 << 20;
/// For its name and its place in the indexes.
const OVERHEAD_OF_AN_OBJECT: usize = 400;

#[derive(Default)]
pub(super) struct Budget {
    bytes_read: usize,
    bytes_held: usize,
    objects: usize,
}

impl Budget {
    pub(super) fn room_for_a_file(&self) -> usize {
        MOST_BYTES_OF_A_FILE.min(MOST_BYTES_READ - self.bytes_read)
    }

    pub(super) fn room_for_lists(&self) -> usize {
        MEMORY_FOR_OBJECTS.saturating_sub(2 * self.bytes_held + self.objects * OVERHEAD_OF_AN_OBJECT)
    }

    pub(super) fn check_file(&self, bytes: u64) -> Result<()> {
        ensure!(bytes <= MOST_BYTES_OF_A_FILE as u64, "larger than the limit of {} MiB", MOST_BYTES_OF_A_FILE >> 20);
        let fits = bytes <= self.room_for_a_file() as u64;
        ensure!(fits, "with it, the files are larger than the limit of {} MiB", MOST_BYTES_READ >> 20);
        Ok(())
    }

    pub(super) fn read(&mut self, bytes: usize) -> Result<()> {
        self.check_file(bytes as u64)?;
        self.bytes_read += bytes;
        Ok(())
    }

    /// Counts one more object, given as JSON.
    pub(super) fn hold(&mut self, json: &str) -> Result<()> {
        self.bytes_held += json.len();
        self.objects += 1;
        let fits = self.bytes_held <= MOST_BYTES_HELD;
        ensure!(fits, "as compact JSON, the objects are larger than the limit of {} MiB", MOST_BYTES_HELD >> 20);
        check_count(self.objects)
    }
}

pub(super) fn check_count(objects: usize) -> Result<()> {
    ensure!(objects <= MOST_OBJECTS, "there are more objects than the limit of {MOST_OBJECTS}");
    Ok(())
}

/// For JSON that is about to be cut into its fields, and those into their objects.
pub(super) fn check_outline(json: &str) -> Result<()> {
    // The exact count comes later, so this one may leave room for the fields beside the objects.
    check_count(values_in(json, 2) / 2)
}

/// For JSON that is about to become a value, which takes far more memory.
pub(super) fn check_object(json: &str) -> Result<()> {
    let fits = json.len() <= MOST_BYTES_OF_AN_OBJECT;
    ensure!(fits, "an object is larger than the limit of {} MiB", MOST_BYTES_OF_AN_OBJECT >> 20);
    let is_small = json.len() <= MOST_VALUES_IN_AN_OBJECT || values_in(json, usize::MAX) <= MOST_VALUES_IN_AN_OBJECT;
    ensure!(is_small, "an object has more values than the limit of {MOST_VALUES_IN_AN_OBJECT}");
    Ok(())
}

/// Counts those inside at most so many lists and maps. Each follows a comma or an opening bracket.
fn values_in(json: &str, most_levels: usize) -> usize {
    let mut values = 0;
    let mut level = 0;
    let mut is_in_text = false;
    let mut is_escaped = false;
    for byte in json.as_bytes() {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => is_in_text = !is_in_text,
            _ if is_in_text => {}
            b']' | b'}' => level -= 1,
            b'[' | b'{' | b',' => {
                level += usize::from(*byte != b',');
                values += usize::from(level <= most_levels);
            }
            _ => {}
        }
    }
    values
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_counted_by_their_level_and_never_inside_a_text() {
        let json = r#"{"a": "[,\",{", "items": [{"b": [1, 2]}, 3]}"#;
        assert_eq!([1, 2, 3, usize::MAX].map(|levels| values_in(json, levels)), [2, 4, 5, 7]);
    }

    #[test]
    fn files_that_each_fit_are_refused_together() {
        let mut budget = Budget::default();
        assert!(budget.read(MOST_BYTES_OF_A_FILE + 1).is_err());
        assert!(budget.read(MOST_BYTES_OF_A_FILE).and(budget.read(MOST_BYTES_OF_A_FILE)).is_ok());
        assert!(budget.read(1).unwrap_err().to_string().contains("512 MiB"));
    }
}
