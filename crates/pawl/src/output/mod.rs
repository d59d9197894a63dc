//! The exits. Results go to standard output, and progress to standard error.
//!
//! What is for people must be a [`Line`], which cannot hold a control character. What is for programs must be a JSON
//! value, whose texts stay as they are. No function here waits long for a reader, or fails for the lack of one.

mod block;
mod html;
mod line;
pub(crate) mod log;
mod markdown;
mod screen;
mod stream;
mod termination_log;

use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::LazyLock;
use std::time::Duration;

use serde_json::Value;

pub(crate) use self::block::{Block, Markup, Table};
pub(crate) use self::html::Html;
pub(crate) use self::line::{Line, Tone};
pub(crate) use self::screen::Screen;
use self::stream::Stream;
pub(crate) use self::termination_log::write_termination_log;
use crate::own_name;

/// The width of text that does not go to a terminal.
pub(crate) const PAGE_WIDTH: usize = 80;
/// How long an ending process waits for a reader that takes nothing.
const LAST_WAIT: Duration = Duration::from_secs(5);

static STDOUT: LazyLock<Stream> = LazyLock::new(|| stream_to(std::io::stdout().as_fd()));
/// Under `2>&1` and on a terminal, both streams share one queue, which keeps their lines in order.
static STDERR: LazyLock<Stream> = LazyLock::new(|| {
    let identity = |stream: BorrowedFd| rustix::fs::fstat(stream).ok().map(|file| (file.st_dev, file.st_ino));
    if identity(std::io::stdout().as_fd()) == identity(std::io::stderr().as_fd()) {
        STDOUT.clone()
    } else {
        stream_to(std::io::stderr().as_fd())
    }
});

fn stream_to(descriptor: BorrowedFd) -> Stream {
    match descriptor.try_clone_to_owned() {
        Ok(descriptor) => Stream::new(File::from(descriptor)),
        Err(_) => Stream::new(std::io::sink()),
    }
}

/// Prints one line of a result.
pub(crate) fn print(line: impl Into<Line>) {
    STDOUT.keep(own_name::in_message(line.into().painted(console::colors_enabled())) + "\n");
}

pub(crate) fn print_all(lines: impl IntoIterator<Item = Line>) {
    lines.into_iter().for_each(print);
}

/// Prints a text that is part of the program, such as a completion script, as it is.
pub(crate) fn print_own(text: &'static str) {
    STDOUT.keep(format!("{}\n", text.trim_end()));
}

pub(crate) fn print_page(page: &Html) {
    STDOUT.keep(format!("<!doctype html>\n{page}"));
}

pub(crate) fn print_json_line(value: &Value) {
    STDOUT.keep(format!("{value}\n"));
}

pub(crate) fn print_json_document(value: &Value) {
    STDOUT.keep(format!("{value:#}\n"));
}

pub(crate) fn print_yaml_document(value: &Value) {
    STDOUT.keep(format!("---\n{}\n", pawl_phases::yaml::print(value).trim_end()));
}

/// Prints one event of a run, with the time. A reader that has fallen far behind gets only the last event for certain.
pub(crate) fn print_event(mut event: Value) {
    let stamp = |event: &mut Value| event["time"] = jiff::Timestamp::now().to_string().into();
    stamp(&mut event);
    if event["event"] == "finished" || event["event"] == "stopped" {
        return print_json_line(&event);
    }
    STDOUT.offer(format!("{event}\n"), move |count| {
        let mut warning = serde_json::json!({"event": "warning", "step": "output", "message": gap(count)});
        stamp(&mut warning);
        format!("{warning}\n")
    });
}

/// Prints a line of the closing error.
pub(crate) fn print_error(line: &Line) {
    STDERR.keep(own_name::in_message(line.painted(console::colors_enabled_stderr())) + "\n");
}

fn offer_progress(text: String) {
    STDERR.offer(own_name::in_message(text), |count| format!("{}\n", gap(count)));
}

fn gap(count: usize) -> String {
    format!("{count} lines were dropped here, because the reader of this output fell behind")
}

/// Clears standard output, if it is a terminal.
pub(crate) fn clear_screen() {
    if console::user_attended() {
        STDOUT.keep("\r\x1b[2J\x1b[H".into());
    }
}

/// The columns that a result may take.
pub(crate) fn width() -> usize {
    console::Term::stdout().size_checked().map_or(PAGE_WIDTH, |(_, columns)| columns.into())
}

/// Waits until the results have been read, for as long as a pager may like, or until a signal.
pub(crate) fn await_reader() {
    while !STDOUT.drain(Duration::from_millis(100)) && crate::signals::received().is_none() {}
}

/// Waits until everything has been written, unless a reader has stopped reading.
pub(crate) fn flush() {
    let limit = if crate::signals::received().is_some() { LAST_WAIT / 5 } else { LAST_WAIT };
    std::thread::scope(|threads| {
        threads.spawn(|| STDERR.drain(limit));
        STDOUT.drain(limit);
    });
}
