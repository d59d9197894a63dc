//! Helm operations that survive a kill.
//!
//! An attempt is journalled with the number of the revision that it will create, its chart and its values. Afterwards
//! the release's revisions show what became of it: deployed means done; pending means that pawl's own Helm was killed,
//! so that revision is marked failed and the attempt is made again. An upgrade never rolls back.
//!
//! Before each attempt, `verdict` judges what Helm would do, and `hooks` sees to it that no hook runs twice.

mod attempt;
mod hook_run;
mod hooks;
mod rollback;
mod run;
mod upgrade;
mod verdict;

pub(super) use self::attempt::{Attempt, Outcome};
pub(crate) use self::rollback::HelmRollback;
pub(crate) use self::run::Side;
pub(crate) use self::upgrade::HelmUpgrade;
