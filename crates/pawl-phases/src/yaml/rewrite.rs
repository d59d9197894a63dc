//! Edits a text so that it reads as another value, and leaves alone what need not change.
//!
//! The tree is walked beside the wanted value, and each difference becomes a splice. No result is given out before it
//! has been read back. If it reads otherwise, a plainer way is tried, and last the document is printed afresh with
//! the spelling that each unchanged scalar had.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;
use std::ops::Range;

use serde_json::{Map, Value};
use serde_saphyr::granit_parser::ScalarStyle;

use super::align::align;
use super::layout::{Layout, Part};
use super::print::{self, Printer, Spelt, values_by_key};
use super::read::{Reading, same};
use super::tree::{Document, Entry, Kind, Node};
use super::{Error, stream};

const READING: Reading = Reading::Kubernetes;

/// Changes `text` as little as it takes for [`parse`](super::parse) to read it as `wanted`.
///
/// ```
/// let text = "tag: 1.30 # pinned\nreplicas: 1\n";
/// let wanted = serde_json::json!({"tag": 1.3, "replicas": 2});
/// assert_eq!(pawl_phases::yaml::rewrite(text, &wanted).unwrap(), "tag: 1.30 # pinned\nreplicas: 2\n");
/// ```
pub fn rewrite(text: &str, wanted: &Value) -> Result<String, Error> {
    let reads_right = |text: &str| super::value(text, READING).map(|value| same(&value, wanted));
    if reads_right(text)? {
        return Ok(text.into());
    }
    let body = text.strip_prefix('\u{feff}').unwrap_or(text);
    let mark = &text[..text.len() - body.len()];
    let line_break = if body.contains("\r\n") { "\r\n" } else { "\n" };
    let is_open_ended = !body.is_empty() && !body.ends_with(['\n', '\r']);
    let closed = format!("{body}{}", if is_open_ended { line_break } else { "" });

    // A block at the very end reads otherwise once its last line is closed, so the tree of each text is tried.
    for (read_from, allows_blocks) in [(body, true), (&closed, true), (&closed, false)] {
        let source = stream::only_document(read_from)?;
        let document = super::first_document(&source)?;
        let splices = Editor::new(&closed, allows_blocks).document(document.as_ref(), wanted)?;
        let Some(edited) = splice(&closed, splices, line_break) else { continue };
        let reopened = edited.strip_suffix(line_break).filter(|_| is_open_ended);
        if let Some(right) = reopened.into_iter().chain([&*edited]).find(|text| reads_right(text).unwrap_or(false)) {
            return Ok(format!("{mark}{right}"));
        }
    }

    let source = stream::only_document(body)?;
    let document = super::first_document(&source)?;
    let spelt = Spelt { value: wanted, before: document.as_ref().map(|document| &*document.root) };
    let afresh = Editor::new("", true).printed(|printer| printer.block(spelt, 0)).replace('\n', line_break);
    match reads_right(&afresh)? {
        true => Ok(format!("{mark}{afresh}")),
        false => Err(Error { message: "the value has no form in YAML".into(), position: None }),
    }
}

type Splice = (Range<usize>, String);

/// `None` if two splices overlap. Of two insertions at one place, the earlier comes first.
fn splice(text: &str, mut splices: Vec<Splice>, line_break: &str) -> Option<String> {
    splices.sort_by_key(|(range, _)| (range.start, range.end));
    let mut edited = String::new();
    let mut at = 0;
    for (range, new) in splices {
        edited += text.get(at..range.start)?;
        edited += &new.replace('\n', line_break);
        at = range.end;
    }
    Some(edited + text.get(at..)?)
}

/// What a value follows.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Root,
    /// The colon of a key at this column.
    Colon(usize),
    /// A dash at this column.
    Dash(usize),
    FlowColon,
    FlowItem,
}

/// An entry or an item to add.
struct Addition<'a> {
    /// The index of the old part that it follows.
    after: Option<usize>,
    key: Option<&'a str>,
    value: Spelt<'a>,
}

struct Editor<'a> {
    layout: Layout<'a>,
    allows_blocks: bool,
    /// The text is JSON, and may have a reader that takes nothing else.
    is_json: bool,
    splices: Vec<Splice>,
    /// The splices that would put each unchanged block in quotes.
    blocks: Vec<Splice>,
    /// What each anchor that is still there stands for after the edit.
    anchors: HashMap<usize, Value>,
}

impl<'a> Editor<'a> {
    fn new(text: &'a str, allows_blocks: bool) -> Self {
        let is_json = text.trim_start().starts_with(['{', '[']) && serde_json::from_str::<Value>(text).is_ok();
        Self {
            layout: Layout(text),
            allows_blocks,
            is_json,
            splices: Vec::new(),
            blocks: Vec::new(),
            anchors: HashMap::new(),
        }
    }

    fn document(mut self, document: Option<&Document>, wanted: &Value) -> Result<Vec<Splice>, Error> {
        match document.filter(|document| document.root.plain_text() != Some("")) {
            Some(Document { root, after_marker }) => {
                // Before a document without a marker there are only comments, and the markers of empty documents.
                let slot = after_marker.unwrap_or_else(|| self.layout.after_markers());
                self.node(root, wanted, slot, Place::Root)?;
            }
            None => self.insert(self.layout.0.len(), self.printed(|printer| printer.block(Spelt::anew(wanted), 0))),
        }
        // A block would take in the blank lines and comments that an edit brings next to it.
        let starts: BTreeSet<_> = self.splices.iter().map(|(range, _)| range.start).collect();
        let meets_an_edit = |(block, _): &Splice| starts.range(block.end..=self.layout.token(block.end)).count() > 0;
        let blocks = self.blocks.into_iter().filter(|_| !self.allows_blocks).filter(meets_an_edit);
        Ok(blocks.chain(self.splices).collect())
    }

    /// Makes the node that follows `slot` read as `wanted`.
    fn node(&mut self, node: &Node, wanted: &Value, slot: usize, place: Place) -> Result<(), Error> {
        let is_kept = match (&node.kind, wanted) {
            (Kind::Alias(target), _) => self.anchors.get(&target.anchor).is_some_and(|value| same(value, wanted)),
            (Kind::Scalar(_), _) => same(&READING.value(node)?, wanted) || self.respell(node, wanted, place),
            (Kind::Map { entries, .. }, Value::Object(new)) if entries.is_empty() && new.is_empty() => true,
            (Kind::List { items, .. }, Value::Array(new)) if items.is_empty() && new.is_empty() => true,
            (Kind::Map { entries, .. }, Value::Object(new)) => self.map(node, entries, new, slot)?,
            (Kind::List { items, .. }, Value::Array(new)) => self.list(node, items, new, slot)?,
            _ => false,
        };
        if !is_kept {
            self.replace(node, Spelt { value: wanted, before: Some(node) }, slot, place);
        } else if node.anchor != 0 {
            self.anchors.insert(node.anchor, wanted.clone());
        }
        if let (Kind::Scalar(old), Some(text), true) = (&node.kind, wanted.as_str(), is_kept)
            && matches!(old.style, ScalarStyle::Literal | ScalarStyle::Folded)
        {
            self.blocks.push((self.layout.content(slot)..self.layout.end(node, slot), print::double_quoted(text)));
        }
        Ok(())
    }

    /// Puts one scalar in the place of another, within the same quotes. Says whether that could be done.
    fn respell(&mut self, node: &Node, wanted: &Value, place: Place) -> bool {
        let Kind::Scalar(old) = &node.kind else { return false };
        let is_left_out = node.plain_text() == Some("");
        if is_left_out || old.tag.is_some() || wanted.is_array() || wanted.is_object() {
            return false;
        }
        let in_flow = matches!(place, Place::FlowColon | Place::FlowItem);
        let new = match (old.style, wanted.as_str()) {
            (ScalarStyle::Literal | ScalarStyle::Folded, _) => return false,
            (ScalarStyle::DoubleQuoted, Some(text)) => print::double_quoted(text),
            (ScalarStyle::SingleQuoted, Some(text)) if !text.contains(print::needs_escape) => {
                format!("'{}'", text.replace('\'', "''"))
            }
            (_, Some(text)) if text.contains('\n') && !in_flow => return false,
            _ => self.inline(Spelt::anew(wanted), in_flow, node.span.start),
        };
        self.splices.push((node.span.clone(), new));
        true
    }

    /// Says whether the map could be edited in place. If not, nothing was done.
    fn map(&mut self, node: &Node, entries: &[Entry], new: &Map<String, Value>, slot: usize) -> Result<bool, Error> {
        let old = values_by_key(node);
        let is_bracketed = self.layout.is_bracketed(node, slot);
        let is_bare_pair = matches!(node.kind, Kind::Map { is_flow: true, .. }) && !is_bracketed;
        if entries.is_empty() || new.is_empty() || is_bare_pair {
            return Ok(is_bare_pair && self.keep(node, |value| same(&value, &new.clone().into()))?);
        }

        let parts = self.layout.parts(node, slot);
        let mut kept = Vec::new();
        // For each key that the edited entries give, whether they give the wanted value.
        let mut given = HashMap::new();
        for (entry, part) in entries.iter().zip(&parts) {
            if entry.is_merge() {
                let brought = self.merged(&entry.value)?.filter(|map| map.keys().all(|key| new.contains_key(key)));
                kept.push(brought.is_some());
                given.extend(brought.iter().flatten().map(|(key, value)| (key.clone(), same(value, &new[key]))));
                continue;
            }
            let key = READING.key(&entry.key)?;
            let is_kept = new.contains_key(&key) && self.keep(&entry.key, |_| true)?;
            kept.push(is_kept);
            if is_kept {
                let is_overridden = !std::ptr::eq(old[&key], &*entry.value);
                let own = if is_overridden { &READING.value(&entry.value)? } else { &new[&key] };
                let place = if is_bracketed { Place::FlowColon } else { Place::Colon(self.layout.column(part.start)) };
                self.node(&entry.value, own, part.slot, place)?;
                given.insert(key.clone(), same(own, &new[&key]));
            }
        }

        // A value that comes under a new key keeps its spelling too.
        let dropped = old.iter().filter(|(key, _)| !new.contains_key(*key)).map(|(_, node)| *node);
        let dropped = by_value(dropped)?;
        let missing = new.iter().filter(|(key, _)| given.get(*key) != Some(&true));
        let additions = missing.map(|(key, value)| {
            let before = old.get(key).or_else(|| dropped.get(value)).copied();
            Addition { after: Some(parts.len() - 1), key: Some(key), value: Spelt { value, before } }
        });
        self.rearrange(&parts, &kept, additions.collect(), is_bracketed);
        Ok(true)
    }

    /// What the value of a `<<` brings after the edit. `None` if an anchor that it needs is gone.
    fn merged(&mut self, node: &Node) -> Result<Option<Map<String, Value>>, Error> {
        match &node.kind {
            Kind::Alias(target) => Ok(self.anchors.get(&target.anchor).and_then(Value::as_object).cloned()),
            Kind::List { items, .. } => {
                let maps: Option<Vec<_>> = items.iter().map(|item| self.merged(item)).collect::<Result<_, _>>()?;
                Ok(maps.map(|maps| maps.into_iter().rev().flatten().collect()))
            }
            _ => self.keep(node, |_| true)?.then(|| READING.merged(node)).transpose(),
        }
    }

    /// As [`Self::map`].
    fn list(&mut self, node: &Node, items: &[std::rc::Rc<Node>], new: &[Value], slot: usize) -> Result<bool, Error> {
        if items.is_empty() || new.is_empty() {
            return Ok(false);
        }
        let old: Vec<_> = items.iter().map(|item| READING.value(item)).collect::<Result<_, _>>()?;
        let moved = by_value(items.iter().map(|item| &**item))?;
        let is_bracketed = self.layout.is_bracketed(node, slot);
        let parts = self.layout.parts(node, slot);
        let mut kept = vec![false; items.len()];
        let mut additions = Vec::new();
        let mut after = None;
        for (value, origin) in new.iter().zip(align(&old, new)) {
            // An item that only moved is written anew in its own spelling, rather than over another item.
            let before = moved.get(value).copied();
            match origin.filter(|index| before.is_none() || old[*index] == *value) {
                Some(index) => {
                    let Part { start, slot, .. } = parts[index];
                    let place = if is_bracketed { Place::FlowItem } else { Place::Dash(self.layout.column(start)) };
                    self.node(&items[index], value, slot, place)?;
                    kept[index] = true;
                    after = Some(index);
                }
                None => additions.push(Addition { after, key: None, value: Spelt { value, before } }),
            }
        }
        self.rearrange(&parts, &kept, additions, is_bracketed);
        Ok(true)
    }

    /// Leaves a node as it is if its value `suits`, and its aliases still mean what they did. Says whether it did so.
    fn keep(&mut self, node: &Node, suits: impl Fn(Value) -> bool) -> Result<bool, Error> {
        let mut inside = Vec::new();
        node.walk(&mut |node| inside.push(node));
        let mut defined = HashMap::new();
        for node in inside {
            if node.anchor != 0 {
                defined.insert(node.anchor, READING.value(node)?);
            } else if let Kind::Alias(target) = &node.kind {
                let now = defined.get(&target.anchor).or(self.anchors.get(&target.anchor));
                if now != Some(&READING.value(target)?) {
                    return Ok(false);
                }
            }
        }
        // As a key, `.inf` is fine.
        let is_kept = READING.value(node).map_or(true, suits);
        self.anchors.extend(defined.into_iter().filter(|_| is_kept));
        Ok(is_kept)
    }

    /// Writes a value in the place of a whole node.
    fn replace(&mut self, node: &Node, spelt: Spelt, slot: usize, place: Place) {
        let end = self.layout.end(node, slot);
        let start = self.layout.token(slot).min(end);
        let colon = if self.layout.between(0, slot).ends_with(':') { "" } else { ":" };
        // An empty `{}` or `[]` says nothing about the style that its author likes.
        let is_flow = self.layout.is_bracketed(node, slot) && !self.layout.parts(node, slot).is_empty();
        let (start, lines) = match place {
            Place::FlowColon if start == end => {
                return self.splices.push((slot..end, format!("{colon} {}", self.inline(spelt, true, slot))));
            }
            Place::FlowColon | Place::FlowItem => {
                return self.splices.push((start..end, self.inline(spelt, true, start)));
            }
            _ if self.is_json || is_flow => return self.splices.push((start..end, self.inline(spelt, false, start))),
            Place::Root => (start, self.printed(|printer| printer.block(spelt, 0))),
            Place::Colon(column) => (slot, self.printed(|printer| printer.after_colon(spelt, column))),
            Place::Dash(column) => (slot, format!(" {}", self.printed(|printer| printer.block(spelt, column + 2)))),
        };
        // A comment after the old value stays on the first line.
        let (first, others) = lines.split_once('\n').unwrap_or((&lines, ""));
        self.splices.push((start..end, first.into()));
        self.insert(self.layout.next_line(end), others.into());
    }

    /// Takes out the parts that are not kept, and puts in the new ones.
    fn rearrange(&mut self, parts: &[Part], kept: &[bool], additions: Vec<Addition>, is_bracketed: bool) {
        if is_bracketed {
            self.rearrange_flow(parts, kept, &additions);
        } else {
            self.rearrange_block(parts, kept, &additions);
        }
    }

    fn rearrange_block(&mut self, parts: &[Part], kept: &[bool], additions: &[Addition]) {
        let layout = self.layout;
        let column = layout.column(parts[0].start);
        let margin = " ".repeat(column);
        let first_kept = kept.iter().position(|is_kept| *is_kept);
        let mut leading = String::new();
        for Addition { after, key, value } in additions {
            let lines = self.printed(|printer| match key {
                Some(key) => printer.entry(key, *value, column),
                None => printer.output.write_str("- ").and_then(|()| printer.block(*value, column + 2)),
            });
            match after.filter(|_| first_kept.is_some()) {
                Some(index) => self.insert(layout.next_line(parts[index].end), format!("{margin}{lines}")),
                None => leading += &format!("{margin}{lines}"),
            }
        }

        // The first part may share its line with a dash. What takes its place must then begin right there.
        let start = parts[0].start;
        let shares_its_line = layout.between(layout.line_start(start), start) != margin;
        let mut whole_lines_from = 0;
        if shares_its_line {
            whole_lines_from = first_kept.unwrap_or(parts.len());
            match first_kept {
                Some(index) => {
                    let comments = parts[..index].last().map(|last| layout.next_line(last.end));
                    let resumes = comments.map_or(start, |line| line + layout.indentation(line));
                    self.splices.push((start..resumes, (leading + &margin).split_off(column)));
                }
                None => {
                    let end = layout.next_line(parts[parts.len() - 1].end);
                    self.splices.push((start..end, leading.split_off(column)));
                }
            }
        } else {
            self.insert(layout.line_start(start), leading);
        }
        for (part, _) in parts.iter().zip(kept).skip(whole_lines_from).filter(|(_, is_kept)| !**is_kept) {
            self.splices.push((layout.line_start(part.start)..layout.next_line(part.end), String::new()));
        }
    }

    fn rearrange_flow(&mut self, parts: &[Part], kept: &[bool], additions: &[Addition]) {
        let layout = self.layout;
        let last = parts[parts.len() - 1];
        let is_tight = self.is_json && !layout.0.contains(": ") && !layout.0.contains(", ");
        let space = if is_tight { "" } else { " " };
        let margin = layout.between(layout.line_start(last.start), last.start);
        let separator = if margin.trim().is_empty() { format!(",\n{margin}") } else { format!(",{space}") };
        let text = |editor: &Self, Addition { key, value, .. }: &Addition| match key {
            Some(key) if editor.is_json => {
                format!("{}:{space}{}", print::double_quoted(key), editor.inline(*value, true, last.start))
            }
            Some(key) => print::flow_entry(key, *value),
            None => editor.inline(*value, true, last.start),
        };
        let Some(last_kept) = kept.iter().rposition(|is_kept| *is_kept) else {
            let all: Vec<_> = additions.iter().map(|addition| text(self, addition)).collect();
            return self.splices.push((parts[0].start..last.end, all.join(&separator)));
        };
        for addition in additions {
            let text = text(self, addition);
            match addition.after {
                Some(index) => self.insert(parts[index.min(last_kept)].end, format!("{separator}{text}")),
                None => self.insert(parts[0].start, format!("{text}{separator}")),
            }
        }
        for index in (0..last_kept).filter(|index| !kept[*index]) {
            self.splices.push((parts[index].start..parts[index + 1].start, String::new()));
        }
        self.splices.push((parts[last_kept].end..last.end, String::new()));
    }

    fn insert(&mut self, at: usize, text: String) {
        self.splices.push((at..at, text));
    }

    /// A value in flow style, to stand in the line of `at`. Only JSON that is laid out in lines gets more than one.
    fn inline(&self, spelt: Spelt, in_flow: bool, at: usize) -> String {
        if !self.is_json {
            return print::inline(spelt, in_flow);
        }
        let is_unchanged = |node: &&Node| READING.value(node).is_ok_and(|old| same(&old, spelt.value));
        if let Some(moved) = spelt.before.filter(is_unchanged) {
            let text = self.layout.between(moved.span.start, self.layout.end(moved, moved.span.start));
            return text.replace("\r\n", "\n");
        }
        if !self.layout.0.trim().contains('\n') {
            return print::escape_unprintable(&spelt.value.to_string());
        }
        let line = self.layout.line_start(at);
        let margin = self.layout.between(line, line + self.layout.indentation(line));
        print::escape_unprintable(&format!("{:#}", spelt.value)).replace('\n', &format!("\n{margin}"))
    }

    fn printed(&self, print: impl FnOnce(&mut Printer<String>) -> std::fmt::Result) -> String {
        let mut text = String::new();
        print(&mut Printer { output: &mut text, allows_blocks: self.allows_blocks }).expect("a string takes any text");
        text
    }
}

/// Of several nodes with one value, the first.
fn by_value<'a>(nodes: impl Iterator<Item = &'a Node<'a>>) -> Result<HashMap<Value, &'a Node<'a>>, Error> {
    let mut found: HashMap<Value, &Node> = HashMap::new();
    for node in nodes {
        let first = found.entry(READING.value(node)?).or_insert(node);
        if node.position < first.position {
            *first = node;
        }
    }
    Ok(found)
}
