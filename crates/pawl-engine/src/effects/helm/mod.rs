//! Helm operations that survive a kill.
//!
//! An attempt is journalled with the number of the revision that it will create, its chart and its values. Afterwards
//! the release's revisions show what became of it: deployed means done; pending means that pawl's own Helm was killed,
//! so that revision is marked failed and the attempt is made again. An upgrade never rolls back.

mod attempt;
mod rollback;
mod run;
mod upgrade;

pub(super) use self::attempt::{Attempt, Outcome};
pub(crate) use self::rollback::HelmRollback;
pub(super) use self::run::unlock;
pub(crate) use self::upgrade::HelmUpgrade;
