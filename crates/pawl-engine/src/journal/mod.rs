//! A run's memory: a ConfigMap, and a Secret for what is secret or large.

mod announce;
mod format;
mod holder;
mod leaving;
mod ledger;
mod record;
mod secret;
mod takeover;

pub(crate) use format::{Identity, Journal, Order, Repaired, StepRecord, belongs_to};
pub use format::{State, StepState};
pub(crate) use holder::{Guard, Holder, Permit};
pub(crate) use ledger::Ledger;
pub(crate) use record::Record;
