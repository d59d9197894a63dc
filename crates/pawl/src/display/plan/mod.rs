//! A plan or a check: each step as it is worked out and an overview at the end, or one JSON document.

mod entry;
mod overview;
mod record;

use std::cell::RefCell;
use std::rc::Rc;

use pawl_engine::{Event, Stop};

use self::record::Record;
use super::{Outline, lines};
use crate::context::Form;
use crate::output::{self, Block, Markup};

/// How much is shown.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Detail {
    Checks,
    Plan,
    /// Of a plan, only what needs attention, and the overview.
    Summary,
    /// What an abort would restore.
    Abort,
}

pub(crate) struct Preview {
    /// `None` for JSON.
    markup: Option<Markup>,
    detail: Detail,
    outline: Outline,
    record: RefCell<Record>,
    /// The phase whose heading was printed last.
    headed: RefCell<Option<String>>,
}

impl Preview {
    pub(crate) fn new(form: Form, detail: Detail, outline: Outline) -> Rc<Self> {
        let markup = match form {
            Form::Text | Form::Html => Some(Markup::Text),
            Form::Markdown => Some(Markup::Markdown),
            Form::Json => None,
        };
        Rc::new(Self { markup, detail, outline, record: RefCell::default(), headed: RefCell::default() })
    }

    pub(crate) fn listener(self: &Rc<Self>) -> impl Fn(Event) + use<> {
        let preview = Rc::clone(self);
        move |event| preview.show(event)
    }

    fn show(&self, event: Event) {
        if matches!(event, Event::Waiting(_) | Event::Warning { .. } | Event::DataLoss { .. }) {
            lines::log(&event);
        }
        let is_wanted = self.detail != Detail::Summary || entry::needs_attention(&event);
        if let Some(markup) = self.markup.filter(|_| is_wanted)
            && let Some(entry) = entry::describe(&event, &self.outline, self.detail != Detail::Summary)
        {
            self.heading().iter().chain([&entry]).for_each(|block| block.print(markup));
        }
        self.record.borrow_mut().add(event);
    }

    /// The heading of the current phase, unless it has been printed.
    fn heading(&self) -> Vec<Block> {
        let phase = self.record.borrow().phase().map(String::from);
        let is_new = self.headed.replace(phase.clone()) != phase;
        let Some(phase) = phase.filter(|_| is_new) else { return Vec::new() };
        let about = self.outline.about_phase(&phase).cloned().map(Block::Paragraph);
        [Block::Heading(phase.into())].into_iter().chain(about).collect()
    }

    /// `remarks` are what an abort could not undo.
    pub(crate) fn finish(&self, failure: Option<&Stop>, remarks: &[String]) {
        let record = &*self.record.borrow();
        let Some(markup) = self.markup else {
            return output::print_json_document(&record.as_json(failure, remarks));
        };
        let mut blocks: Vec<Block> = remarks.iter().map(|remark| Block::entry(remark, Vec::new())).collect();
        blocks.extend(overview::blocks(record, &self.outline, self.detail, failure));
        blocks.iter().for_each(|block| block.print(markup));
    }
}
