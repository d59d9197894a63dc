//! Finds the one real document among empty ones.
//!
//! A line that begins with `---` or `...` is a marker wherever it stands, even inside a scalar, so no parser is needed.

use std::borrow::Cow;

use super::Error;

#[derive(PartialEq)]
enum Line {
    /// Blank, a comment or a directive.
    Empty,
    /// `---`
    Start,
    /// `...`
    End,
    /// `---` followed by content.
    StartWithContent,
    Content,
}

impl Line {
    fn classify(line: &str) -> Self {
        let is_blank = |text: &str| matches!(text.trim_ascii_start().chars().next(), None | Some('#'));
        let after =
            |marker| line.strip_prefix(marker).filter(|rest| rest.bytes().take(1).all(|b| b.is_ascii_whitespace()));
        match (after("---"), after("...")) {
            (Some(rest), _) if is_blank(rest) => Self::Start,
            (Some(_), _) => Self::StartWithContent,
            (_, Some(rest)) if is_blank(rest) => Self::End,
            _ if is_blank(line) || line.starts_with('%') => Self::Empty,
            _ => Self::Content,
        }
    }
}

/// Gives the text without the empty documents around its real one, which stays on its lines.
pub(super) fn only_document(text: &str) -> Result<Cow<'_, str>, Error> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let mut lines = text.split_inclusive(['\n', '\r']).scan(0, |next_offset, line| {
        let offset = std::mem::replace(next_offset, *next_offset + line.len());
        Some((offset, Line::classify(line)))
    });

    // A document's own `---` stays, because a directive needs it.
    let (mut own_start, mut idle_markers) = (None, Vec::new());
    for (offset, line) in lines.by_ref() {
        match line {
            Line::Empty => {}
            Line::Start => idle_markers.extend(own_start.replace(offset)),
            Line::End => idle_markers.extend(own_start.take().into_iter().chain([offset])),
            Line::StartWithContent => {
                idle_markers.extend(own_start);
                break;
            }
            Line::Content => break,
        }
    }

    let mut rest = lines.skip_while(|(_, line)| matches!(line, Line::Empty | Line::Content)).peekable();
    let end = rest.peek().map_or(text.len(), |(offset, _)| *offset);
    if let Some((offset, _)) = rest.find(|(_, line)| matches!(line, Line::Content | Line::StartWithContent)) {
        let line = text[..offset].replace("\r\n", "\n").split(['\n', '\r']).count();
        let message = format!("expected one YAML document, but a second begins at line {line}");
        return Err(Error { message, position: Some((line, 1)) });
    }

    let mut document = Cow::Borrowed(&text[..end]);
    for offset in idle_markers {
        document.to_mut().replace_range(offset..=offset, "#");
    }
    Ok(document)
}
