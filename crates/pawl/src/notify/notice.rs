//! Which events are worth a notice, and the JSON that is posted for each.

use std::collections::HashSet;

use pawl_engine::{Diagnosis, Event, Stop};
use serde_json::{Value, json};

use crate::display::stop;
use crate::output::Line;

const APPROVAL: &str = Diagnosis::APPROVAL;
/// Slack splits a text of more than 4,000 characters, and with it the block of code.
const MAX_DETAILS: usize = 8;
const MAX_DETAIL_BYTES: usize = 300;

pub(super) struct Notices {
    pipeline: String,
    subject: Option<String>,
    journal: Option<String>,
    /// Each kind of notice is given once for a step, however often its diagnosis changes or it is tried again.
    told: HashSet<(&'static str, String)>,
}

struct Notice<'a> {
    kind: &'static str,
    /// pawl's own words.
    headline: &'a str,
    step: Option<&'a str>,
    details: Vec<Line>,
}

impl Notices {
    pub(super) fn new(pipeline: &str) -> Self {
        Self { pipeline: pipeline.into(), subject: None, journal: None, told: HashSet::new() }
    }

    pub(super) fn about(&mut self, event: &Event, context: Option<&str>) -> Option<Value> {
        let lines = |texts: &[String]| texts.iter().map(Line::new).collect();
        let notice = match event {
            Event::Started { pipeline, subject, journal, resumed, .. } => {
                self.pipeline.clone_from(pipeline);
                (self.subject, self.journal) = (Some(subject.clone()), Some(journal.clone()));
                let headline = if *resumed { "has resumed" } else { "has started" };
                Notice { kind: "started", headline, step: None, details: Vec::new() }
            }
            Event::Waiting(wait) if wait.clause == APPROVAL || wait.overdue => {
                let (kind, headline) =
                    if wait.clause == APPROVAL { ("approval", "needs approval") } else { ("overdue", "is overdue") };
                Notice { kind, headline, step: Some(&wait.step), details: lines(&wait.lines()) }
            }
            Event::Holding(held) => Notice {
                kind: "holding",
                headline: "is holding",
                step: held.step.as_deref(),
                details: stop::lines(held),
            },
            Event::Finished(summary) => {
                let headline = match summary.until {
                    _ if summary.already_done => "was already done",
                    Some(_) => "has paused, as it was told to",
                    None => "is done",
                };
                Notice { kind: "finished", headline, step: None, details: lines(&summary.warnings) }
            }
            _ => return None,
        };
        let is_news = self.told.insert((notice.kind, notice.step.unwrap_or_default().into()));
        is_news.then(|| self.as_json(&notice, context))
    }

    pub(super) fn stopped(&self, stop: &Stop, context: Option<&str>) -> Value {
        let headline = format!("has stopped with exit code {}", stop.reason.exit_code());
        let notice =
            Notice { kind: "stopped", headline: &headline, step: stop.step.as_deref(), details: stop::lines(stop) };
        let mut json = self.as_json(&notice, context);
        json["reason"] = json!(stop.reason);
        json["exitCode"] = stop.reason.exit_code().into();
        json
    }

    fn as_json(&self, notice: &Notice, context: Option<&str>) -> Value {
        let named = |label: &str, name: Option<&str>| name.map(|name| format!(" {label} `{}`", literal(&name.into())));
        let mut text = format!("pawl: `{}`", literal(&self.pipeline.as_str().into()));
        text.extend([named("for", self.subject.as_deref()), named("on", context)].into_iter().flatten());
        text.extend([" ", notice.headline]);
        text.extend(named("at step", notice.step));
        if !notice.details.is_empty() {
            let details: Vec<_> = notice.details.iter().take(MAX_DETAILS).map(literal).collect();
            text.extend(["\n```\n", &details.join("\n"), "\n```"]);
        }
        json!({
            "text": text, "event": notice.kind, "time": jiff::Timestamp::now(), "step": notice.step,
            "pipeline": self.pipeline, "subject": self.subject, "journal": self.journal, "context": context,
        })
    }
}

/// Text to go between backticks. Slack reads `<…>` as a link or a mention even there.
fn literal(line: &Line) -> String {
    let line = line.clone().shortened(MAX_DETAIL_BYTES);
    line.as_str().replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('`', "'")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn waiting(clause: &str, observed: &str, overdue: bool) -> Event {
        let observed = vec![observed.into()];
        Event::Waiting(Diagnosis {
            step: "gate".into(),
            clause: clause.into(),
            observed,
            overdue,
            ..Default::default()
        })
    }

    #[test]
    fn a_wait_is_told_of_once_when_it_is_overdue_or_needs_approval() {
        let mut notices = Notices::new("shop");
        let waits = [
            ("open", "a", false),
            ("open", "a", true),
            ("open", "b", true),
            (APPROVAL, "", false),
            (APPROVAL, "", true),
        ];
        let told =
            waits.iter().filter_map(|&(clause, seen, overdue)| notices.about(&waiting(clause, seen, overdue), None));
        assert_eq!(told.map(|notice| notice["event"].clone()).collect::<Vec<_>>(), ["overdue", "approval"]);
    }

    #[test]
    fn text_from_the_cluster_stays_text() {
        let notice = Notices::new("shop").about(&waiting("open", "```\n<!channel> & *b*", true), Some("prod"));
        let expected = "pawl: `shop` on `prod` is overdue at step `gate`\n\
            ```\nwaiting for [open]: '''\\n&lt;!channel&gt; &amp; *b*\n```";
        assert_eq!(notice.unwrap()["text"], expected);
    }
}
