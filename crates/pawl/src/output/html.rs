//! HTML in which no text can become markup: names of elements and attributes are literals, and the rest is escaped.

use std::fmt;

use super::{Block, Line, Table, Tone};

/// A piece of a page.
pub(crate) struct Html(String);

/// An element that can still be given attributes and content.
pub(crate) struct Element {
    name: &'static str,
    attributes: String,
    content: String,
}

impl Html {
    pub(crate) fn element(name: &'static str) -> Element {
        Element { name, attributes: String::new(), content: String::new() }
    }

    /// Markup that is part of the program.
    pub(crate) fn own(markup: &'static str) -> Self {
        Self(markup.into())
    }
}

impl Element {
    pub(crate) fn attribute(mut self, name: &'static str, value: &Line) -> Self {
        self.attributes += &format!(r#" {name}="{}""#, escaped(value));
        self
    }

    pub(crate) fn class(self, class: &'static str) -> Self {
        self.attribute("class", &class.into())
    }

    pub(crate) fn text(mut self, text: &Line) -> Self {
        self.content += &escaped(text);
        self
    }

    pub(crate) fn children(mut self, children: impl IntoIterator<Item = impl Into<Html>>) -> Self {
        self.content.extend(children.into_iter().map(|child| child.into().0));
        self
    }
}

impl From<Element> for Html {
    /// The line break after an element also ends each line of a listing.
    fn from(Element { name, attributes, content }: Element) -> Self {
        Self(format!("<{name}{attributes}>{content}</{name}>\n"))
    }
}

impl From<&Block> for Html {
    fn from(block: &Block) -> Self {
        match block {
            Block::Heading(title) => Self::element("h2").text(title).into(),
            Block::Paragraph(text) => toned("p", text).into(),
            Block::Entry { title, listing, notes } => entry(title, listing, notes).into(),
            Block::Table(rows) => table(rows).into(),
            Block::Gap => Self::own(""),
        }
    }
}

impl fmt::Display for Html {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

fn escaped(text: &Line) -> String {
    text.as_str().replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn toned(name: &'static str, line: &Line) -> Element {
    let element = Html::element(name).text(line);
    match line.tone() {
        Tone::Plain => element,
        Tone::Strong => element.class("strong"),
        Tone::Faint => element.class("faint"),
        Tone::Good => element.class("good"),
        Tone::Warning => element.class("warning"),
        Tone::Bad => element.class("bad"),
    }
}

/// A listing is folded away under its title.
fn entry(title: &Line, listing: &[Line], notes: &[Line]) -> Element {
    let head = if listing.is_empty() {
        toned("p", title)
    } else {
        let listing = Html::element("pre").children(listing.iter().map(|line| toned("span", line)));
        Html::element("details").children([toned("summary", title), listing])
    };
    let notes = notes.iter().map(|note| Html::element("p").class("note").text(note));
    Html::element("div").class("entry").children([head]).children(notes)
}

fn table(Table { header, rows }: &Table) -> Element {
    let row =
        |cell: &'static str, texts: &[Line]| Html::element("tr").children(texts.iter().map(|text| toned(cell, text)));
    Html::element("table").children([row("th", header)]).children(rows.iter().map(|texts| row("td", texts)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_can_leave_neither_an_attribute_nor_an_element() {
        let text = Line::new("\"></i><b>&lt;\n");
        let escaped = r"&quot;&gt;&lt;/i&gt;&lt;b&gt;&amp;lt;\n";
        let html = Html::from(Html::element("i").attribute("title", &text).text(&text));
        assert_eq!(html.to_string(), format!("<i title=\"{escaped}\">{escaped}</i>\n"));
    }
}
