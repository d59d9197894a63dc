//! What happens in a run: the loop over the phases, the journal, the write protocol, waits and Helm.
//!
//! The engine emits [`Event`]s and never prints. Its futures are not `Send`: run them on one thread.

mod child;
mod cluster;
mod event;
mod helm;
mod journal;
mod link;
mod mask;
mod operator;
mod pace;
mod preview;
mod retry;
mod run;
mod scope;
mod status;
mod step;
mod stop;
mod view;
mod wait;
mod write;

pub use event::{CheckResult, Diagnosis, Event, Finding, Progress, Summary, Tried, Verb, Versions};
pub use journal::{State, StepState};
pub use link::{Link, Settings};
pub use operator::Operator;
pub use preview::{check, plan};
pub use run::{Inputs, Options, run};
pub use status::{RunStatus, StepStatus};
pub use stop::{Reason, Stop};
