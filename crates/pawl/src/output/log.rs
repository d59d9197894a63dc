//! Log lines on standard error. Whatever any crate logs through `tracing` becomes a [`Line`] here.

use std::fmt::{Debug, Write};
use std::sync::LazyLock;

use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{EnvFilter, Layer};

use super::{Line, Screen, Tone};

/// On a terminal the bars show the time, and 80 columns are better spent on the message.
static WITH_TIME: LazyLock<bool> = LazyLock::new(|| !console::user_attended_stderr());

pub(crate) fn start() {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("pawl=info"));
    tracing_subscriber::registry().with(filter).with(Lines).init();
}

/// Logs a line whatever `RUST_LOG` says.
pub(crate) fn always(level: Level, message: &Line) {
    let tone = match level {
        Level::ERROR => Tone::Bad,
        Level::WARN => Tone::Warning,
        Level::INFO => Tone::Good,
        _ => Tone::Faint,
    };
    let level = Line::new(format_args!("{level:>5}")).toned(tone).painted(console::colors_enabled_stderr());
    let time = if *WITH_TIME { format!("{:.6} ", jiff::Timestamp::now()) } else { String::new() };
    Screen::above_bars(|| super::offer_progress(format!("{time}{level} {message}\n")));
}

struct Lines;

impl<S: Subscriber> Layer<S> for Lines {
    fn on_event(&self, event: &Event, _: Context<S>) {
        let mut message = String::new();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            let written = match field.name() {
                "message" => write!(message, "{value:?}"),
                // Where a crate that uses `log` keeps its source.
                name if name.starts_with("log.") => Ok(()),
                name => write!(message, " {name}={value:?}"),
            };
            written.ok();
        });
        always(*event.metadata().level(), &Line::new(message));
    }
}
