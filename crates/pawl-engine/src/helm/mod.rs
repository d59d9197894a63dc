//! What pawl knows of Helm: its releases, its command line, and what an upgrade does to a release's objects.

mod cli;
mod contents;
mod documents;
mod loss;
mod manifest;
mod owners;
mod release;
mod stored;
mod write;

pub(crate) use self::cli::{Answer, Chart, Complaint, HelmCli, Upgrade, is_about_a_slow_hook};
pub(crate) use self::contents::{Action, Hook, Phase, Stage, definitions_in};
pub(crate) use self::loss::order_name;
pub(crate) use self::manifest::{Forecast, ObjectChange, Refusal, compare};
pub(crate) use self::release::{Release, Revision, marked_failed};
pub(crate) use self::write::without_own_claims;
