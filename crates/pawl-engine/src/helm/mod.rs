//! What pawl knows of Helm: its releases, its command line, and what an upgrade does to a release's objects.

mod cli;
mod manifest;
mod release;
mod stored;

pub(crate) use self::cli::{Answer, Chart, Complaint, HelmCli, Rendered, Upgrade};
pub(crate) use self::manifest::{ObjectChange, Refusal, compare};
pub(crate) use self::release::{Release, Revision, marked_failed};
