//! Turns what a view holds of a list into one value for jq.

use pawl_phases::jq::{Data, Sharing};
use serde_json::Value;

use super::{Shape, kept_text};
use crate::secret::Masker;

/// So many objects share their equal parts, and then give up their texts together.
const BATCH: usize = 2048;

pub(super) struct ForJq {
    pub(super) list: Data,
    /// The memory that it takes, less that of the texts which it has used up.
    pub(super) bytes: usize,
}

impl ForJq {
    /// `None` if it would take more than `room`. With `uses_up`, it leaves null in place of each object.
    pub(super) fn of(
        mut objects: Vec<&mut Value>,
        shape: Shape,
        masker: &Masker,
        room: usize,
        uses_up: bool,
    ) -> Option<Self> {
        let mut items = Vec::with_capacity(objects.len());
        let mut built = 0;
        let mut freed = 0;
        for batch in objects.chunks_mut(BATCH) {
            let mut sharing = Sharing::default();
            for held in batch.iter() {
                items.push(shape.data(held, &mut sharing, masker));
                // With `keep`, the known secrets fit in the room that the texts of whole objects would have taken.
                let secrets = if uses_up { masker.bytes() } else { 0 };
                if (built + sharing.bytes() + secrets).saturating_sub(freed) > room {
                    return None;
                }
            }
            built += sharing.bytes();
            if uses_up {
                freed += batch.iter_mut().map(|held| kept_text(&held.take()).len()).sum::<usize>();
            }
        }
        Some(Self { list: items.into_iter().collect(), bytes: built.saturating_sub(freed) })
    }
}
