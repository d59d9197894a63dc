//! A run's memory.
//!
//! - The *checkpoint* ([`Journal`], stored by [`Holder`] in a ConfigMap) holds what the next step needs.
//! - The *vault* (Secrets) holds values that are secret or large, and the *archive* of finished work that has left the
//!   checkpoint. A resume needs both.
//! - The *history* (numbered ConfigMaps) tells people what happened. No decision depends on it.

mod approvals;
mod config_map;
mod format;
mod history;
mod holder;
mod kubernetes_event;
mod ledger;
mod migration;
mod order;
mod parse;
mod path;
mod queries;
mod records;
mod replaced;
mod standby;
mod stored;
mod transition;
mod used_secrets;
mod vault;

pub(crate) use self::approvals::{Approval, GateKind};
pub(crate) use self::config_map::JournalMap;
pub(crate) use self::format::{Basis, Identity, Items, Journal, Outline, Pending, Written};
pub use self::format::{FORMAT, State, StepState};
pub(crate) use self::history::read_history;
pub use self::history::{Entry, Happening};
pub(crate) use self::holder::{Guard, Holder, Permit};
pub(crate) use self::ledger::Ledger;
pub(crate) use self::order::{Instruction, Order};
pub(crate) use self::path::StepPath;
pub(crate) use self::replaced::ReplacedRun;
pub(crate) use self::standby::{ensure_not_lost, stand_by};
pub(crate) use self::stored::Stored;
pub(crate) use self::transition::Transition;
pub(crate) use self::vault::Vault;
