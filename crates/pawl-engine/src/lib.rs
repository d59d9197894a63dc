//! What happens in a run: the loop over the steps, the journal, effects and waits.
//!
//! The engine emits [`Event`]s and never prints. Its futures are not `Send`: run them on one thread.
//!
//! The modules are layers, from the top down. Each imports only from those after it, and a test holds that.

mod offline;

mod operator;

mod run;

mod steps;

mod effects;

mod waits;

mod sources;

mod journal;

mod helm;

mod view;

mod retry;

mod connection;

mod programs;

mod cluster;

mod reporter;

mod secret;

mod event;

mod stop;

#[cfg(test)]
mod simulation;

pub use cluster::{ClusterFiles, about_kubeconfig};
pub use connection::{Connection, Link, Settings};
pub use event::{CheckResult, Diagnosis, Event, Finding, Progress, Summary, Tried, Verb, Versions};
pub use journal::{Entry, FORMAT as JOURNAL_FORMAT, Happening, State, StepState};
pub use offline::{Scene, snapshot};
pub use operator::{Operator, Order, Receipt, RunHistory, RunStatus, StepStatus, Unmatched};
pub use run::{Options, Runner, check, plan, run};
pub use secret::{keys_of_written_credentials, may_hold_credentials, passwords_of_addresses};
pub use sources::Inputs;
pub use stop::{Reason, Stop};
