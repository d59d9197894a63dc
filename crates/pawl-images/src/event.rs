//! What `verify` and `preload` tell their caller while they work.

use crate::{Progress, download::Step};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// The archive with this file name is next.
    Started(String),
    /// Counts the bytes of all the archives that have to be read.
    Advanced(Progress),
    /// Something is wrong, but the work goes on.
    Warning(String),
}

/// Adds up the downloads of several archives into one figure.
pub(crate) struct Reporter<'a> {
    listener: &'a mut (dyn FnMut(Event) + Send),
    /// The bytes of the archives before the current one.
    earlier: u64,
    current: u64,
    total: Option<u64>,
    last_warning: String,
}

impl<'a> Reporter<'a> {
    pub(crate) fn new(listener: &'a mut (dyn FnMut(Event) + Send)) -> Self {
        Self { listener, earlier: 0, current: 0, total: None, last_warning: String::new() }
    }

    pub(crate) fn expect(&mut self, sizes: impl Iterator<Item = Option<u64>>) {
        self.total = sizes.sum();
    }

    pub(crate) fn start(&mut self, archive: &str) {
        self.earlier += std::mem::take(&mut self.current);
        (self.listener)(Event::Started(archive.to_owned()));
    }

    pub(crate) fn step(&mut self, step: Step) {
        match step {
            Step::Advanced(Progress { bytes, .. }) => {
                self.current = bytes;
                (self.listener)(Event::Advanced(Progress { bytes: self.earlier + bytes, total: self.total }));
            }
            Step::Retrying(error) => self.warn(format!("{error}; trying again")),
        }
    }

    /// Says nothing if that was the last warning too.
    pub(crate) fn warn(&mut self, message: String) {
        if message != self.last_warning {
            self.last_warning.clone_from(&message);
            (self.listener)(Event::Warning(message));
        }
    }
}
