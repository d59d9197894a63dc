//! Where progress bars are drawn: standard error, through its queue, so that a frozen terminal stalls nothing.

use std::io;
use std::sync::{LazyLock, Mutex, PoisonError};

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle, TermLike};

const FRAMES_PER_SECOND: u8 = 20;

static BARS: LazyLock<Option<MultiProgress>> = LazyLock::new(|| {
    let target = || ProgressDrawTarget::term_like_with_hz(Box::new(Screen::default()), FRAMES_PER_SECOND);
    Screen::exists().then(|| MultiProgress::with_draw_target(target()))
});

#[derive(Debug, Default)]
pub(crate) struct Screen {
    /// What has been drawn since the last flush. A frame is shown whole, or not at all.
    frame: Mutex<String>,
}

impl Screen {
    /// Whether standard error can show bars.
    pub(crate) fn exists() -> bool {
        console::user_attended_stderr() && !console::is_dumb()
    }

    /// A new bar, which is hidden if there is no screen, and goes when it is dropped.
    pub(crate) fn bar(template: &'static str) -> ProgressBar {
        let style = ProgressStyle::with_template(template).expect("the templates are fixed").progress_chars("=> ");
        let bar = ProgressBar::hidden().with_style(style).with_finish(ProgressFinish::AndClear);
        match &*BARS {
            Some(bars) => bars.add(bar),
            None => bar,
        }
    }

    /// Has what `print` prints appear above the bars.
    pub(super) fn above_bars(print: impl FnOnce()) {
        match &*BARS {
            Some(bars) => bars.suspend(print),
            None => print(),
        }
    }

    fn move_cursor(&self, count: usize, direction: char) -> io::Result<()> {
        if count == 0 { Ok(()) } else { self.write_str(&format!("\x1b[{count}{direction}")) }
    }
}

impl TermLike for Screen {
    fn width(&self) -> u16 {
        console::Term::stderr().size().1
    }

    fn height(&self) -> u16 {
        console::Term::stderr().size().0
    }

    fn move_cursor_up(&self, count: usize) -> io::Result<()> {
        self.move_cursor(count, 'A')
    }

    fn move_cursor_down(&self, count: usize) -> io::Result<()> {
        self.move_cursor(count, 'B')
    }

    fn move_cursor_right(&self, count: usize) -> io::Result<()> {
        self.move_cursor(count, 'C')
    }

    fn move_cursor_left(&self, count: usize) -> io::Result<()> {
        self.move_cursor(count, 'D')
    }

    fn write_line(&self, text: &str) -> io::Result<()> {
        self.write_str(&format!("{text}\n"))
    }

    fn write_str(&self, text: &str) -> io::Result<()> {
        self.frame.lock().unwrap_or_else(PoisonError::into_inner).push_str(text);
        Ok(())
    }

    fn clear_line(&self) -> io::Result<()> {
        self.write_str("\r\x1b[2K")
    }

    fn flush(&self) -> io::Result<()> {
        let frame = std::mem::take(&mut *self.frame.lock().unwrap_or_else(PoisonError::into_inner));
        if !frame.is_empty() {
            super::offer_progress(frame);
        }
        Ok(())
    }
}
