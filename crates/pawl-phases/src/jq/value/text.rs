//! Strings, which know which of their bytes are secret and whether a snapshot has withheld any.

use std::borrow::Borrow;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::rc::Rc;

use crate::jq::limits::{self, Limit, MAX_BYTES};
use crate::jq::{RunError, WITHHELD};

#[derive(Clone, Default)]
pub(in crate::jq) struct Text(Rc<Inner>);

#[derive(Clone, Default)]
struct Inner {
    string: String,
    /// Absent from an ordinary string, which so pays one word for it.
    notes: Option<Box<Notes>>,
}

#[derive(Clone, Default)]
struct Notes {
    /// In order, not empty, not overlapping, and on the boundaries of characters.
    secret: Vec<Range<usize>>,
    withheld: bool,
}

impl From<String> for Text {
    fn from(string: String) -> Self {
        limits::copy_bytes(string.len());
        let is_withheld = string.len() >= WITHHELD.len() && string.contains(WITHHELD);
        let notes = is_withheld.then(|| Box::new(Notes { secret: Vec::new(), withheld: true }));
        Self(Rc::new(Inner { string, notes }))
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl Text {
    /// The characters, for copying. What looks into them must use [`Self::read`].
    pub(in crate::jq) fn as_str(&self) -> &str {
        &self.0.string
    }

    /// The characters, for a result that depends on them. This pays for going through them once.
    pub(in crate::jq) fn read(&self) -> &str {
        self.require_known();
        limits::read_bytes(self.0.string.len());
        &self.0.string
    }

    pub(in crate::jq) fn require_known(&self) {
        if self.is_withheld() {
            limits::abort(RunError::Withheld);
        }
    }

    fn is_withheld(&self) -> bool {
        self.0.notes.as_ref().is_some_and(|notes| notes.withheld)
    }

    /// Whether both are one value in memory.
    pub(in crate::jq) fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    pub(in crate::jq) fn secret_ranges(&self) -> &[Range<usize>] {
        self.0.notes.as_ref().map_or(&[], |notes| &notes.secret)
    }

    pub(in crate::jq) fn has_secret(&self) -> bool {
        !self.secret_ranges().is_empty()
    }

    pub(in crate::jq) fn is_wholly_secret(&self) -> bool {
        matches!(self.secret_ranges(), [only] if only.len() == self.as_str().len())
    }

    /// The same characters with exactly these bytes secret. Ranges may overlap, and grow to whole characters.
    pub(in crate::jq) fn with_secret_ranges(mut self, mut ranges: Vec<Range<usize>>) -> Self {
        if ranges == self.secret_ranges() {
            return self;
        }
        ranges.sort_by_key(|range| range.start);
        let mut merged: Vec<Range<usize>> = Vec::new();
        for range in ranges {
            let start = self.as_str().floor_char_boundary(range.start);
            let end = self.as_str().ceil_char_boundary(range.end);
            match merged.last_mut() {
                Some(last) if start < last.end => last.end = last.end.max(end),
                _ if start < end => merged.push(start..end),
                _ => {}
            }
        }
        self.edit().notes.get_or_insert_default().secret = merged;
        self
    }

    pub(in crate::jq) fn into_secret(self) -> Self {
        let whole = 0..self.as_str().len();
        self.with_secret_ranges(vec![whole])
    }

    /// The string in pieces, each with whether it is secret.
    pub(in crate::jq) fn pieces(&self) -> impl Iterator<Item = (&str, bool)> {
        let bounds = self.secret_ranges().iter().flat_map(|range| [(range.start, false), (range.end, true)]);
        let mut start = 0;
        bounds.chain([(self.as_str().len(), false)]).map(move |(end, is_secret)| {
            let piece = &self.as_str()[start..end];
            start = end;
            (piece, is_secret)
        })
    }

    /// Appends text that is neither secret nor withheld.
    pub(in crate::jq) fn push_str(&mut self, more: &str) {
        limits::copy_bytes(more.len());
        self.edit().string.push_str(more);
    }

    /// Appends a string with all that is known of it, within the limit on size.
    pub(in crate::jq) fn push(&mut self, more: &Self) {
        let offset = self.as_str().len();
        Limit::Size.stop_if(offset + more.as_str().len() > MAX_BYTES);
        self.push_str(more.as_str());
        if let Some(theirs) = &more.0.notes {
            limits::copy_items(theirs.secret.len());
            let ours = self.edit().notes.get_or_insert_default();
            ours.withheld |= theirs.withheld;
            ours.secret.extend(theirs.secret.iter().map(|range| range.start + offset..range.end + offset));
        }
    }

    /// Appends a string that `write` spells differently, such as with escapes. What was secret or withheld stays so.
    pub(in crate::jq) fn push_rewritten(&mut self, more: &Self, write: impl Fn(&str, &mut String)) {
        limits::read_bytes(more.as_str().len());
        limits::copy_items(more.secret_ranges().len());
        let inner = self.edit();
        for (piece, is_secret) in more.pieces() {
            let start = inner.string.len();
            write(piece, &mut inner.string);
            if is_secret {
                inner.notes.get_or_insert_default().secret.push(start..inner.string.len());
            }
        }
        if more.is_withheld() {
            inner.notes.get_or_insert_default().withheld = true;
        }
    }

    /// The first bytes, up to a boundary of characters, with all that is known of them.
    pub(in crate::jq) fn beginning(&self, bytes: usize) -> Self {
        let string = self.as_str()[..self.as_str().floor_char_boundary(bytes)].to_owned();
        let notes = self.0.notes.as_ref().map(|notes| {
            let kept = notes.secret.iter().take_while(|range| range.start < string.len());
            let secret = kept.map(|range| range.start..range.end.min(string.len())).collect();
            Box::new(Notes { secret, withheld: notes.withheld })
        });
        Self(Rc::new(Inner { string, notes }))
    }

    fn edit(&mut self) -> &mut Inner {
        if Rc::strong_count(&self.0) > 1 {
            limits::copy_bytes(self.as_str().len() + 16 * self.secret_ranges().len());
        }
        Rc::make_mut(&mut self.0)
    }
}

/// As a key, a string is only its characters.
impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Text {}

impl Hash for Text {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}

impl Borrow<str> for Text {
    fn borrow(&self) -> &str {
        self.as_str()
    }
}
