//! A document as it was written: each node with its text, its style and its place.
//!
//! The limits are enforced here, with aliases counted as what they expand to. So whatever walks a tree may recurse,
//! and may follow aliases.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use serde_saphyr::granit_parser::{self, Event, Marker, Parser, ScalarStyle, Span, StrInput, StructureStyle, Tag};

use super::{Error, MAX_BYTES, MAX_DEPTH, MAX_NODES, message};

/// The most nodes in all the documents of a text.
const MAX_NODES_IN_A_STREAM: usize = 4 * MAX_NODES;
/// The most text that the scalars of a stream may expand to.
const MAX_EXPANDED_BYTES: usize = 8 * MAX_BYTES;

pub(super) struct Node<'a> {
    pub(super) kind: Kind<'a>,
    /// In bytes. It is exact only for an alias, and for a scalar that is neither empty nor a block.
    pub(super) span: Range<usize>,
    /// Line and column, counted from 1.
    pub(super) position: (usize, usize),
    /// The number of the anchor that it defines, or 0.
    pub(super) anchor: usize,
}

pub(super) enum Kind<'a> {
    Scalar(Scalar<'a>),
    List { is_flow: bool, items: Vec<Rc<Node<'a>>> },
    Map { is_flow: bool, entries: Vec<Entry<'a>> },
    Alias(Rc<Node<'a>>),
}

pub(super) struct Entry<'a> {
    pub(super) key: Rc<Node<'a>>,
    pub(super) value: Rc<Node<'a>>,
}

pub(super) struct Scalar<'a> {
    pub(super) text: Cow<'a, str>,
    pub(super) style: ScalarStyle,
    /// `int` for `!!int`, and so on. It is empty for a tag that is not YAML's own.
    pub(super) tag: Option<String>,
}

pub(super) struct Document<'a> {
    pub(super) root: Rc<Node<'a>>,
    /// The offset after its `---`, if it has one.
    pub(super) after_marker: Option<usize>,
}

impl<'a> Node<'a> {
    /// The node itself, or the one that an alias stands for.
    pub(super) fn target(&self) -> &Self {
        match &self.kind {
            Kind::Alias(target) => target,
            _ => self,
        }
    }

    /// Its text, if it is a scalar.
    pub(super) fn text(&self) -> Option<&str> {
        if let Kind::Scalar(scalar) = &self.target().kind { Some(&scalar.text) } else { None }
    }

    /// Its text, if its type depends on how that text looks.
    pub(super) fn plain_text(&self) -> Option<&str> {
        match &self.target().kind {
            Kind::Scalar(Scalar { text, style: ScalarStyle::Plain, tag: None }) => Some(text),
            _ => None,
        }
    }

    /// Calls `visit` for this node and for each that is written inside it.
    pub(super) fn walk<'n>(&'n self, visit: &mut impl FnMut(&'n Self)) {
        visit(self);
        match &self.kind {
            Kind::List { items, .. } => items.iter().for_each(|item| item.walk(visit)),
            Kind::Map { entries, .. } => {
                for entry in entries {
                    entry.key.walk(visit);
                    entry.value.walk(visit);
                }
            }
            Kind::Scalar(_) | Kind::Alias(_) => {}
        }
    }

    pub(super) fn error(&self, message: &str) -> Error {
        Error::at(self.position, message)
    }
}

impl Entry<'_> {
    /// Whether it is a `<<`, which takes in the entries of other maps.
    pub(super) fn is_merge(&self) -> bool {
        let Kind::Scalar(Scalar { text, style, tag }) = &self.key.kind else { return false };
        text == "<<" && tag.as_ref().map_or(*style == ScalarStyle::Plain, |tag| tag == "merge")
    }
}

/// The documents of a text, one at a time. It ends after an error.
pub(super) fn documents(text: &str) -> impl Iterator<Item = Result<Document<'_>, Error>> {
    // The first two are what libyaml does, and so Helm and kubectl.
    let options = granit_parser::options! {
        block_scalar_eof_without_line_feed: true,
        bom_inside_document_as_content: true,
        emit_comments: false,
    };
    let mut builder = Some(Builder {
        text,
        events: Parser::new_from_str_with_options(text, options),
        anchors: HashMap::new(),
        total: Size::default(),
        nodes_before_document: 0,
    });
    std::iter::from_fn(move || {
        let document = builder.as_mut()?.document().transpose();
        if !matches!(document, Some(Ok(_))) {
            builder = None;
        }
        document
    })
}

/// With aliases expanded.
#[derive(Clone, Copy, Default)]
struct Size {
    nodes: usize,
    bytes: usize,
}

struct Anchored<'a> {
    node: Rc<Node<'a>>,
    size: Size,
    height: usize,
}

struct Builder<'a> {
    text: &'a str,
    events: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Anchored<'a>>,
    total: Size,
    nodes_before_document: usize,
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Span), Error> {
        let event = self.events.next_event().unwrap_or(Ok((Event::StreamEnd, Span::default())));
        event.map_err(|error| Error::at(position(error.marker()), &message::of_syntax(&error)))
    }

    fn document(&mut self) -> Result<Option<Document<'a>>, Error> {
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => return Ok(None),
                (Event::DocumentStart(is_marked, _), span) => {
                    self.anchors.clear();
                    self.nodes_before_document = self.total.nodes;
                    let after_marker = span.end.byte_offset().filter(|_| is_marked);
                    return Ok(self.node(0)?.map(|(root, _)| Document { root, after_marker }));
                }
                _ => {}
            }
        }
    }

    /// The next node and the levels of nesting in it, or `None` where a list or a map ends.
    fn node(&mut self, depth: usize) -> Result<Option<(Rc<Node<'a>>, usize)>, Error> {
        let (event, span) = self.next()?;
        let position = position(&span.start);
        let before = self.total;
        let mut height = 0;
        let mut children = |builder: &mut Self| {
            builder.count(Size { nodes: 1, bytes: 0 }, depth + 1, position)?;
            height = 1;
            let mut children = Vec::new();
            while let Some((child, below)) = builder.node(depth + 1)? {
                children.push(child);
                height = height.max(below + 1);
            }
            Ok::<_, Error>(children)
        };
        let (kind, anchor) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                self.count(Size { nodes: 1, bytes: text.len() }, depth, position)?;
                // The parser spells a value that was left out as `~`.
                let is_left_out = style == ScalarStyle::Plain && text == "~" && span.slice(self.text) != Some("~");
                let text = if is_left_out { "".into() } else { text };
                (Kind::Scalar(Scalar { text, style, tag: tag.as_deref().map(tag_name) }), anchor)
            }
            Event::SequenceStart(style, anchor, _) => {
                (Kind::List { is_flow: style == StructureStyle::Flow, items: children(self)? }, anchor)
            }
            Event::MappingStart(style, anchor, _) => {
                let mut nodes = children(self)?.into_iter();
                let entries = std::iter::from_fn(|| Some(Entry { key: nodes.next()?, value: nodes.next()? }));
                (Kind::Map { is_flow: style == StructureStyle::Flow, entries: entries.collect() }, anchor)
            }
            Event::Alias(anchor) => {
                let circular = || Error::at(position, "an alias stands inside its own anchor");
                let anchored = self.anchors.get(&anchor).ok_or_else(circular)?;
                let target = anchored.node.clone();
                height = anchored.height;
                self.count(anchored.size, depth + height, position)?;
                (Kind::Alias(target), 0)
            }
            _ => return Ok(None),
        };
        let node = Rc::new(Node { kind, span: span.byte_range().unwrap_or_default(), position, anchor });
        if anchor != 0 {
            let size = Size { nodes: self.total.nodes - before.nodes, bytes: self.total.bytes - before.bytes };
            self.anchors.insert(anchor, Anchored { node: node.clone(), size, height });
        }
        Ok(Some((node, height)))
    }

    fn count(&mut self, more: Size, depth: usize, position: (usize, usize)) -> Result<(), Error> {
        self.total.nodes += more.nodes;
        self.total.bytes += more.bytes;
        let complaint = if depth > MAX_DEPTH {
            message::too_deep()
        } else if self.total.nodes - self.nodes_before_document > MAX_NODES {
            message::too_many_nodes()
        } else if self.total.nodes > MAX_NODES_IN_A_STREAM {
            format!("more nodes than the limit of {MAX_NODES_IN_A_STREAM} for all documents together")
        } else if self.total.bytes > MAX_EXPANDED_BYTES {
            format!("its aliases expand to more than the limit of {} MiB", MAX_EXPANDED_BYTES >> 20)
        } else {
            return Ok(());
        };
        Err(Error::at(position, &complaint))
    }
}

fn position(marker: &Marker) -> (usize, usize) {
    (marker.line(), marker.col() + 1)
}

fn tag_name(tag: &Tag) -> String {
    tag.suffix_in_namespace("tag:yaml.org,2002:").unwrap_or_default().into_owned()
}
