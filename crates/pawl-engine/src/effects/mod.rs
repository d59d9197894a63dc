//! Effects: everything that changes the world, under one protocol.
//!
//! Each kind answers the questions of [`Effect`], and the [`Driver`] does the rest, for a run, a plan and an abort.
//!
//! | | Object | Helm | Program |
//! |---|---|---|---|
//! | observe | the object | the release's revisions | the step's evidence |
//! | decide | values before and after, and the UID | base revision, chart and values | evidence, or `rerunIsSafe` |
//! | send | pinned to the version read | only while the base is the newest revision | in a session of its own |
//! | preview | a diff, tried by dry run | diffs of the values and the manifest | the command |
//! | undo | the reverse change, on the same UID | none | none |

mod driver;
mod helm;
mod host;
mod object;
mod program;
mod protocol;
mod restart;
mod undo;

pub(crate) use self::driver::{Driver, Operation, Plan};
pub(crate) use self::helm::{HelmRollback, HelmUpgrade, Side};
pub(crate) use self::host::{FileCopy, FileEdit, FileRemoval, OsSwap};
pub(crate) use self::object::ObjectWrite;
pub(crate) use self::object::{Eviction, EvictionOptions, JobRun};
pub(crate) use self::program::ProgramRun;
pub(crate) use self::undo::{remarks, settle_last_round, undo_all, verify_journal};
