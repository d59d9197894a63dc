//! The parts of a document, such as a plan, which can be set as plain text or as Markdown.

use super::{Line, Tone, markdown};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Markup {
    Text,
    Markdown,
}

pub(crate) enum Block {
    Heading(Line),
    Paragraph(Line),
    /// An entry of a list. Under it come `listing`, whose layout matters, as in a diff, and then `notes`.
    Entry {
        title: Line,
        listing: Vec<Line>,
        notes: Vec<Line>,
    },
    Table(Table),
    /// Sets the next paragraph apart from what came before.
    Gap,
}

/// The first column holds names, and the others hold figures.
pub(crate) struct Table {
    pub(crate) header: Vec<Line>,
    pub(crate) rows: Vec<Vec<Line>>,
}

impl Block {
    pub(crate) fn entry(title: impl Into<Line>, notes: Vec<Line>) -> Self {
        Self::Entry { title: title.into(), listing: Vec::new(), notes }
    }

    pub(crate) fn print(&self, markup: Markup) {
        super::print_all(match markup {
            Markup::Text => self.as_text(super::width()),
            Markup::Markdown => markdown::lines(self),
        });
    }

    fn as_text(&self, width: usize) -> Vec<Line> {
        let lines = match self {
            Self::Heading(title) => vec![Line::default(), title.clone().toned(Tone::Strong)],
            Self::Paragraph(text) => vec![text.clone()],
            Self::Entry { title, listing, notes } => {
                let under = listing.iter().chain(notes).map(|line| line.clone().indented(6));
                [title.clone().indented(2)].into_iter().chain(under).collect()
            }
            Self::Table(table) => return table.as_text(),
            Self::Gap => vec![Line::default()],
        };
        lines.iter().flat_map(|line| line.wrapped(width)).collect()
    }
}

impl Table {
    fn as_text(&self) -> Vec<Line> {
        let rows = || [&self.header].into_iter().chain(&self.rows);
        let column_width = |column: usize| rows().map(|row| row[column].width()).max().unwrap_or_default();
        let widths: Vec<usize> = (0..self.header.len()).map(column_width).collect();
        let set = |row: &Vec<Line>| {
            let mut text = format!("  {:<width$}", row[0], width = widths[0]);
            text.extend(row.iter().zip(&widths).skip(1).map(|(cell, &width)| format!("  {cell:>width$}")));
            Line::new(text)
        };
        rows().map(set).collect()
    }
}
