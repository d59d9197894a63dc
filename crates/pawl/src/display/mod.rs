//! The engine's events, for people and for programs. Results go to standard output, progress to standard error.

mod bars;
pub(crate) mod json;
pub(crate) mod lines;
mod preview;

use std::fmt::Display;
use std::io::Write;

use pawl_engine::{Event, Summary};
use tracing_subscriber::EnvFilter;

pub(crate) use self::preview::Preview;

pub(crate) fn start_logging() {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("pawl=info"));
    let format = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_target(false);
    let format = format.with_ansi(console::colors_enabled_stderr());
    // On a terminal the bars show the time, and 80 columns are better spent on the message.
    if console::user_attended_stderr() { format.without_time().init() } else { format.init() }
}

/// Prints a result. A reader that has gone, such as `head`, is no reason to stop an upgrade.
pub(crate) fn print(text: impl Display) {
    writeln!(std::io::stdout(), "{text}").ok();
}

pub(crate) fn seconds(seconds: f64) -> String {
    if seconds < 60.0 {
        format!("{seconds:.1}s")
    } else {
        format!("{:#}", jiff::SignedDuration::from_secs(seconds as i64))
    }
}

/// The display of a run.
pub(crate) enum Live {
    Bars(bars::Bars),
    Lines,
    Json,
}

impl Live {
    pub(crate) fn new(json: bool) -> Self {
        match (json, console::user_attended_stderr()) {
            (true, _) => Self::Json,
            (false, true) => Self::Bars(bars::Bars::new()),
            (false, false) => Self::Lines,
        }
    }

    pub(crate) fn show(&self, event: Event) {
        match self {
            Self::Json => return json::line(serde_json::json!(event)),
            Self::Bars(bars) => bars.show(&event),
            Self::Lines => lines::log(&event),
        }
        if let Event::Finished(summary) = &event {
            print(summarise(summary));
        }
    }
}

fn summarise(summary: &Summary) -> String {
    let mut out = vec![match &summary.until {
        _ if summary.already_done => "Already done; nothing was changed.".to_owned(),
        Some(phase) => format!("Paused after {phase}. Run again to go on."),
        None => "Done.".to_owned(),
    }];
    let known = |version: &Option<String>| version.clone().unwrap_or_else(|| "none".into());
    let versions =
        summary.versions.iter().map(|(name, v)| format!("{name:<20} {} -> {}", known(&v.before), known(&v.after)));
    let times = summary.phase_seconds.iter().map(|(phase, time)| format!("{phase:<20} {:>8}", seconds(*time)));
    let sections = [
        ("Versions", versions.collect()),
        ("Time", times.collect()),
        ("Warnings", summary.warnings.clone()),
        ("Repairs", summary.repairs.clone()),
    ];
    for (title, entries) in sections.iter().filter(|(_, entries): &&(_, Vec<String>)| !entries.is_empty()) {
        out.push(format!("{title}:"));
        out.extend(entries.iter().map(|entry| format!("  {entry}")));
    }
    out.join("\n")
}
