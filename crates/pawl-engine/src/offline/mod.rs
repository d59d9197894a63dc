//! The ways to a cluster that is only files: a snapshot of a real one, and the scene of a test.

mod redaction;
mod scene;

use jiff::Timestamp;
use pawl_phases::Pipeline;
use serde_json::Value;

use self::redaction::withhold_secrets;
pub use self::scene::Scene;
use crate::connection::Connection;
use crate::event::Event;
use crate::operator::Operator;
use crate::run::{Options, Runner};
use crate::sources::Inputs;
use crate::stop::{Reason, Result};

/// What a check and a plan with these inputs read, and the journals, without the secrets.
///
/// A cluster on which they fail is the one most worth a snapshot, so that is only a warning.
pub async fn snapshot(connection: &Connection, pipeline: &Pipeline, inputs: &Inputs) -> Result<Value> {
    let (definition, options) = (&pipeline.definition, Options { new: true, ..Options::default() });
    let (runner, started) = (Runner::new(connection, pipeline, inputs, &options), Timestamp::now());
    connection.cluster.start_recording();
    let failure = runner.plan().await.err().filter(|stop| stop.reason != Reason::Refused);
    if let Some(stop) = failure {
        if stop.reason.is_signal() || !connection.cluster.has_recorded_a_read() {
            return Err(stop);
        }
        let message = format!("the snapshot has only what a plan read before it stopped: {stop}");
        connection.reporter.emit(Event::Warning { step: "snapshot".into(), message });
    }
    // A caller may be allowed to list ConfigMaps in the journal's namespace alone.
    for namespace in [None, Some(definition.journal.namespace.clone())] {
        if Operator::new(connection, namespace, None).history().await.is_ok() {
            break;
        }
    }

    let mut contents = connection.cluster.take_recording();
    contents.taken_at = Some(started);
    withhold_secrets(&mut contents, connection.masker());
    Ok(contents.into_snapshot())
}
