//! Reads a checkpoint that this release or an earlier one has stored.

use serde::Deserialize;
use serde_json::Value;

use super::{FORMAT, Journal, migration};

impl Journal {
    /// Reads a stored journal of any format so far, or says why it cannot be used.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Head {
            #[serde(default)]
            format: Value,
        }
        let head: Head = serde_json::from_str(text).map_err(|error| format!("it is not JSON: {error}"))?;
        let read = || {
            // The values in it are bounded when they are stored. One in format 1 can be a few levels deeper than that.
            let mut reader = serde_json::Deserializer::from_str(text);
            if is_shallow(text) {
                reader.disable_recursion_limit();
            }
            Self::deserialize(&mut reader).map_err(|error| format!("it is damaged, or from a newer pawl: {error}"))
        };
        match head.format.as_u64() {
            Some(1) => read().map(migration::from_format_1),
            Some(FORMAT) => read(),
            Some(newer @ FORMAT..) => {
                Err(format!("it has format {newer}, and this pawl reads up to {FORMAT}: use a newer pawl"))
            }
            _ => Err("it has no format number".into()),
        }
    }
}

/// Whether JSON text nests so little that reading it cannot overflow the stack.
fn is_shallow(text: &str) -> bool {
    const DEEPEST: usize = 160;
    let (mut depth, mut in_string, mut escaped) = (0usize, false, false);
    text.bytes().all(|byte| {
        match byte {
            _ if std::mem::take(&mut escaped) => {}
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth <= DEEPEST
    })
}
