//! The run as a chart: a row for the processes, one for each phase, and rows for the stalls, changes and orders.

use jiff::{SignedDuration, Timestamp};

use super::clock::Clock;
use super::time::{Ending, Span};
use super::{Report, sections};
use crate::display::seconds;
use crate::output::{Html, Line};

/// Into how many parts the axis is divided.
const DIVISIONS: u32 = 5;

const LEGEND: [(&str, &str); 7] = [
    ("work", "at work"),
    ("stall", "stalled"),
    ("vanished", "killed or cut off"),
    ("stop", "failed"),
    ("change", "change"),
    ("found", "change found stored, and not sent again"),
    ("order", "order"),
];

struct Chart {
    whole: Span,
    clock: Clock,
}

pub(super) fn timeline(report: &Report) -> Html {
    let Report { time, facts, .. } = report;
    let chart = Chart { whole: time.whole, clock: Clock::for_run(time.whole) };

    let attempts = time.attempts.iter().map(|it| chart.bar("process", it.span, &sections::attempt(it)));
    let vanished = time.attempts.iter().filter(|attempt| attempt.ending == Ending::Vanished);
    let vanished = vanished.map(|it| chart.mark("vanished", it.span.to, &sections::attempt(it)));
    let stops = facts.stops.iter().map(|it| chart.mark("stop", it.at, &it.what.stop.cause));
    let mut rows = vec![row("Processes", attempts.chain(vanished).chain(stops))];

    for (name, phase) in &time.phases {
        let bar = |span: &Span| chart.bar("work", *span, &format!("{name}: {}", seconds(span.seconds)));
        rows.push(row(name, phase.spans.iter().map(bar)));
    }

    let changes = facts.changes.iter().map(|it| {
        let class = if it.what.found { "found" } else { "change" };
        chart.mark(class, it.what.sent.unwrap_or(it.at), &sections::changed(&it.what))
    });
    let orders = facts.orders.iter().map(|it| chart.mark("order", it.what.given.unwrap_or(it.at), &it.what.command));
    rows.extend([
        row("Stalls", time.stalls.iter().map(|it| chart.bar("stall", it.span, &sections::waited(it)))),
        row("Changes", changes),
        row("Orders", orders),
        chart.axis(),
        legend(),
    ]);
    Html::element("figure").class("timeline").children(rows).into()
}

fn row(name: &str, shapes: impl Iterator<Item = Html>) -> Html {
    let name = Html::element("span").class("name").text(&name.into());
    let track = Html::element("div").class("track").children(shapes);
    Html::element("div").class("row").children([name, track]).into()
}

fn legend() -> Html {
    let key = |(class, meaning): (&'static str, &str)| {
        Html::element("span").children([Html::element("i").class(class)]).text(&meaning.into())
    };
    Html::element("figcaption").children(LEGEND.map(key)).into()
}

impl Chart {
    /// In per cent of the width.
    fn position(&self, at: Timestamp) -> f64 {
        let elapsed = at.duration_since(self.whole.from).as_secs_f64();
        (100.0 * elapsed / self.whole.seconds.max(f64::EPSILON)).clamp(0.0, 100.0)
    }

    fn bar(&self, class: &'static str, span: Span, about: &str) -> Html {
        let (left, right) = (self.position(span.from), self.position(span.to));
        self.shape(class, span.from, about, &format!("left:{left:.3}%;width:{:.3}%", right - left))
    }

    fn mark(&self, class: &'static str, at: Timestamp, about: &str) -> Html {
        self.shape(class, at, about, &format!("left:{:.3}%", self.position(at)))
    }

    fn shape(&self, class: &'static str, at: Timestamp, about: &str, style: &str) -> Html {
        let tooltip = Line::new(format!("{} {about}", self.clock.show(at))).shortened(400);
        Html::element("i").class(class).attribute("style", &style.into()).attribute("title", &tooltip).into()
    }

    fn axis(&self) -> Html {
        let label = |division: u32| {
            let elapsed = self.whole.seconds * f64::from(division) / f64::from(DIVISIONS);
            let at = self.whole.from.checked_add(SignedDuration::from_secs_f64(elapsed)).unwrap_or(self.whole.to);
            Html::element("time").text(&self.clock.show(at).into())
        };
        let labels = Html::element("div").class("axis").children((0..=DIVISIONS).map(label));
        let name = Html::element("span").class("name").text(&"UTC".into());
        Html::element("div").class("row").children([name, labels]).into()
    }
}
