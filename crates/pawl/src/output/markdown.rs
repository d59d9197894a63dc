//! [`Block`]s as GitHub-flavoured Markdown, in which no text can become markup, a link, a mention or HTML.

use super::{Block, Line, Table};

pub(super) fn lines(block: &Block) -> Vec<Line> {
    let lines = match block {
        Block::Heading(title) => vec![String::new(), format!("## {}", escaped(title))],
        Block::Paragraph(text) => vec![String::new(), escaped(text)],
        Block::Entry { title, listing, notes } => {
            let listing = fenced(listing).into_iter().map(|line| format!("  {line}"));
            let notes = notes.iter().map(|note| format!("  - {}", escaped(note)));
            [format!("- {}", escaped(title))].into_iter().chain(listing).chain(notes).collect()
        }
        Block::Table(table) => table_rows(table),
        Block::Gap => Vec::new(),
    };
    lines.into_iter().map(Line::from).collect()
}

fn table_rows(Table { header, rows }: &Table) -> Vec<String> {
    let row = |cells: &Vec<Line>| format!("| {} |", cells.iter().map(escaped).collect::<Vec<_>>().join(" | "));
    let rule = format!("|---|{}", "--:|".repeat(header.len() - 1));
    [String::new(), row(header), rule].into_iter().chain(rows.iter().map(row)).collect()
}

/// The fence is longer than any run of backticks inside, so nothing inside can close it.
fn fenced(listing: &[Line]) -> Vec<String> {
    let runs = listing.iter().flat_map(|line| line.as_str().split(|character| character != '`'));
    let Some(longest_run) = runs.map(str::len).max() else { return Vec::new() };
    let fence = "`".repeat(longest_run.max(2) + 1);
    [format!("{fence}diff")].into_iter().chain(listing.iter().map(Line::to_string)).chain([fence]).collect()
}

/// A line as inline Markdown that shows just its text.
fn escaped(line: &Line) -> String {
    let text = line.as_str().trim().split(' ').map(escaped_word).collect::<Vec<_>>().join(" ");
    // At the start of a line, these would begin a list or underline a heading.
    let after_number = text.trim_start_matches(|character: char| character.is_ascii_digit());
    let is_numbered = after_number.len() < text.len() && after_number.starts_with(['.', ')']);
    if is_numbered {
        format!("{}\\{after_number}", &text[..text.len() - after_number.len()])
    } else if text.starts_with(['-', '+', '=']) {
        format!("\\{text}")
    } else {
        text
    }
}

fn escaped_word(word: &str) -> String {
    // Trackers make links of these even when they are escaped, but not inside a code span.
    let would_link = ["://", "www.", "@", "#"].iter().any(|sign| word.to_lowercase().contains(sign));
    if would_link {
        let pieces = word.split_inclusive(['`', '|', '\\']).map(|piece| {
            let (code, delimiter) = piece.split_at(piece.trim_end_matches(['`', '|', '\\']).len());
            let span = if code.is_empty() { String::new() } else { format!("`{code}`") };
            span + &delimiter.chars().map(|delimiter| format!("&#{};", u32::from(delimiter))).collect::<String>()
        });
        return pieces.collect();
    }
    let mut text = String::new();
    for character in word.chars() {
        if r"\`*_[]<>&|~$".contains(character) {
            text.push('\\');
        }
        text.push(character);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_become_markup_html_a_link_or_a_mention() {
        for (text, markdown) in [
            ("web: change deployments.apps shop/web", "web: change deployments.apps shop/web"),
            ("<img src=x> ![a](b) *c* a|b &lt;", r"\<img src=x\> !\[a\](b) \*c\* a\|b \&lt;"),
            ("ask @all at https://a.test", "ask `@all` at `https://a.test`"),
            ("@a`<b>|c", "`@a`&#96;`<b>`&#124;`c`"),
            ("    # title", "`#` title"),
            ("- item", r"\- item"),
            ("12. item", r"12\. item"),
            ("a\n# b", r"`a`&#92;`n#` b"),
        ] {
            assert_eq!(escaped(&Line::new(text)), markdown);
        }
    }

    #[test]
    fn a_listing_cannot_close_its_fence() {
        assert_eq!(fenced(&[Line::new("````"), Line::new("<b>")]), ["`````diff", "````", "<b>", "`````"]);
    }
}
