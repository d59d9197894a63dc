//! Bytes and rate on standard error: a bar on a terminal, and plain lines in a log.

use std::time::{Duration, Instant};

use indicatif::{HumanBytes, ProgressBar};
use pawl_images::{Event, Progress};

use crate::output::{Line, Screen};

const LINE_EVERY: Duration = Duration::from_secs(10);
const TEMPLATE: &str = "{wide_msg} {bar:20} {bytes} of {total_bytes}, {bytes_per_sec}, {eta} left";

pub(super) struct Meter {
    bar: ProgressBar,
    /// When the last line was written, and the bytes at that time.
    last_line: (Instant, u64),
}

impl Meter {
    pub(super) fn new() -> Self {
        Self { bar: Screen::bar(TEMPLATE), last_line: (Instant::now(), 0) }
    }

    pub(super) fn show(&mut self, event: Event) {
        match event {
            Event::Started(archive) if self.bar.is_hidden() => tracing::info!("reading {archive}"),
            Event::Started(archive) => self.bar.set_message(Line::new(archive).to_string()),
            Event::Warning(message) => tracing::warn!("{message}"),
            Event::Advanced(progress) if self.bar.is_hidden() => self.line(progress),
            Event::Advanced(Progress { bytes, total }) => {
                self.bar.set_length(total.unwrap_or(bytes));
                self.bar.set_position(bytes);
            }
        }
    }

    fn line(&mut self, Progress { bytes, total }: Progress) {
        let (then, before) = self.last_line;
        if then.elapsed() >= LINE_EVERY || total == Some(bytes) {
            let rate = HumanBytes((bytes.saturating_sub(before) as f64 / then.elapsed().as_secs_f64()) as u64);
            let total = total.map(|total| format!(" of {}", HumanBytes(total))).unwrap_or_default();
            tracing::info!("read {}{total}, {rate}/s", HumanBytes(bytes));
            self.last_line = (Instant::now(), bytes);
        }
    }
}
