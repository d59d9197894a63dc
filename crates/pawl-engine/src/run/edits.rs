//! A process keeps to the files that it has loaded. An author who edits one while the run waits or holds is told so.

use std::convert::Infallible;
use std::fs;
use std::time::Duration;

use tokio::time::sleep;

use super::Runner;
use crate::event::Event;

const LOOK: Duration = Duration::from_secs(2);

/// Warns once of each file that changes.
pub(super) async fn warn_of_edits(runner: &Runner<'_>) -> Infallible {
    let pipeline = runner.pipeline;
    let read = |name: &String| fs::read(pipeline.folder.as_ref()?.join(name)).ok();
    let mut unchanged: Vec<_> = pipeline.own_files.iter().filter_map(|(name, _)| Some((name, read(name)?))).collect();
    while !unchanged.is_empty() {
        sleep(LOOK).await;
        for (name, _) in unchanged.extract_if(.., |(name, first)| read(name).is_some_and(|now| now != *first)) {
            let message = format!("{name} has changed, which counts only once pawl is stopped and started again");
            runner.connection.reporter.emit(Event::Warning { step: "pipeline".into(), message });
        }
    }
    std::future::pending().await
}
