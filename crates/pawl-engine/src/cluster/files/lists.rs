//! Parses what kubectl and the support bundle write. Such a file can be far larger than one YAML document may be, so it
//! is cut into its documents and their `items` first, and each of those is held to the limits.

use anyhow::{Context, anyhow};
use pawl_phases::yaml;
use serde_json::Value;

pub(super) fn documents(text: &str) -> anyhow::Result<Vec<Value>> {
    let text = text.trim_start_matches('\u{feff}');
    let json_fault = match text.trim_start().starts_with('{').then(|| serde_json::from_str(text)) {
        Some(Ok(document)) => return Ok(vec![document]),
        Some(Err(error)) if error.is_eof() => return Err(anyhow!("it is cut short")),
        Some(Err(error)) => Some(error),
        None => None,
    };
    let mut documents = Vec::new();
    for piece in cut_before(text, |line| line.starts_with("---")) {
        let parsed = document(piece, text);
        documents.extend(parsed.map_err(|error| json_fault.as_ref().map_or(error, |fault| anyhow!("{fault}")))?);
    }
    Ok(documents)
}

/// `piece` is a part of `whole`, in which lines are counted.
fn document(piece: &str, whole: &str) -> anyhow::Result<Option<Value>> {
    let (mut rest, mut items, mut in_items) = (String::new(), Vec::new(), false);
    // Each part is a key of the document with all that it holds, or an entry of a list at the margin.
    for part in cut_before(piece, |line| line.starts_with(|c: char| !c.is_whitespace() && c != '#')) {
        in_items = part.trim_end() == "items:" || (in_items && part.starts_with("- "));
        if in_items && part.starts_with("- ") {
            items.push(parse(part, part, whole)?[0].take());
        } else {
            rest += part;
        }
    }
    let mut document = parse(&rest, piece, whole)?;
    if !items.is_empty() {
        document.as_object_mut().context("a document is not a map")?.insert("items".into(), items.into());
    }
    Ok(Some(document).filter(|document| !document.is_null()))
}

/// `place` is the part of `whole` in which a fault is said to lie.
fn parse(text: &str, place: &str, whole: &str) -> anyhow::Result<Value> {
    yaml::parse(text).map_err(|error| {
        let line = whole[..place.as_ptr().addr() - whole.as_ptr().addr()].matches('\n').count() + 1;
        anyhow!("in the part that begins at line {line}: {error}")
    })
}

fn cut_before(text: &str, begins_a_piece: impl Fn(&str) -> bool) -> Vec<&str> {
    let (mut pieces, mut start, mut offset) = (Vec::new(), 0, 0);
    for line in text.split_inclusive('\n') {
        if offset > start && begins_a_piece(line) {
            pieces.push(&text[start..offset]);
            start = offset;
        }
        offset += line.len();
    }
    pieces.push(&text[start..]);
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    const STREAM: &str = "# a dump\napiVersion: v1\nitems:\n- a: |\n    - text\n\n    ---\n# note\n- b: [1]\nkind: List\n\
                          ---\n---\nitems:\n  - c: 1\nrules:\n- d\n---\n{items: []}\n";

    #[test]
    fn cutting_changes_nothing_and_neither_does_windows() {
        let whole = yaml::documents(STREAM).unwrap();
        assert_eq!((documents(STREAM).unwrap(), whole.len()), (whole.clone(), 3));
        assert_eq!(documents(&format!("\u{feff}{}", STREAM.replace('\n', "\r\n"))).unwrap(), whole);
    }

    #[test]
    fn a_fault_is_placed_in_the_whole_file() {
        let error = documents("a: 1\n---\nitems:\n- a: 1\n- a: [\n").unwrap_err().to_string();
        assert!(error.contains("begins at line 5"), "{error}");
        assert_eq!(documents("{\"items\": [").unwrap_err().to_string(), "it is cut short");
    }
}
