//! Plain log lines, for a pod or a pipe.

use pawl_engine::{CheckResult, Event, Finding, Verb};
use tracing::{debug, info, warn};

use super::stop::{self, searchable};

pub(crate) fn log(event: &Event) {
    match event {
        Event::Started { pipeline, subject, journal, resumed, .. } => {
            info!(
                "{} {pipeline} for {subject}, with journal {journal}",
                if *resumed { "resuming" } else { "starting" }
            );
        }
        Event::StandingBy { holder } => info!("standing by: the journal is held by {holder}"),
        Event::Phase { phase } => info!("phase {phase}"),
        Event::Step { step, .. } => debug!("{step}: begins"),
        Event::StepDone { step, seconds } => debug!("{step}: done in {}", super::seconds(*seconds)),
        Event::Skipped { step, reason } => info!("{step}: skipped ({reason})"),
        Event::Changed { step, verb, object, fields, found } => {
            let listed = fields.iter().take(4).map(String::as_str).chain((fields.len() > 4).then_some("…"));
            let listed =
                if fields.is_empty() { String::new() } else { format!(" ({})", listed.collect::<Vec<_>>().join(", ")) };
            let done = match (found, verb) {
                (false, _) => past(*verb).to_owned(),
                (true, Verb::Run) => "not sent again: had already run".to_owned(),
                (true, _) => format!("not sent again: had already {}", past(*verb)),
            };
            info!("{step}: {done} {object}{listed}");
        }
        Event::Unchanged { step, object } => info!("{step}: no change to {object}"),
        Event::Waiting(diagnosis) => {
            let headline =
                format!("{}for {diagnosis}", if diagnosis.overdue { "overdue, still waiting " } else { "waiting " });
            let details = diagnosis.details().into_iter().map(|line| format!("  {line}"));
            for line in [headline].into_iter().chain(details).map(|line| searchable(&line.into())) {
                if diagnosis.overdue {
                    warn!("{}: {line}", diagnosis.step)
                } else {
                    info!("{}: {line}", diagnosis.step)
                }
            }
        }
        Event::Progress { step, progress } => debug!("{step}: {progress:?}"),
        Event::Checked { check, result: CheckResult::Passed, .. } => debug!("{check}: passed"),
        Event::Checked { check, result, findings } => {
            let (word, serious) = (super::label(*result), matches!(result, CheckResult::Warned | CheckResult::Blocked));
            for line in Finding::lines(findings).iter().map(|line| searchable(&line.into())) {
                if serious { warn!("{check}: {word}: {line}") } else { info!("{check}: {word}: {line}") }
            }
        }
        Event::Repair { step, run } => warn!("{step}: stuck, so trying a repair: {}", run.join(", ")),
        Event::Warning { step, message } | Event::DataLoss { step, message } => {
            warn!("{step}: {}", searchable(&message.into()))
        }
        Event::Output { step, line } => info!("{step}: {line}"),
        Event::Holding(held) => {
            stop::lines(held).iter().map(searchable).for_each(|line| warn!("{line}"));
            warn!("holding: pawl keeps trying, and obeys orders");
        }
        Event::AtFault { .. } | Event::Finished(_) => {}
        Event::Planned { .. } | Event::Awaits { .. } | Event::MayRepair { .. } | Event::Unknown { .. } => {}
    }
}

pub(crate) fn past(verb: Verb) -> &'static str {
    match verb {
        Verb::Create => "created",
        Verb::Change => "changed",
        Verb::Delete => "deleted",
        Verb::Run => "ran",
    }
}
