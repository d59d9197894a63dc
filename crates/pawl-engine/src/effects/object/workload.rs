//! The create of an object that does work by coming into being, and may be cleared away afterwards: a Job or a pod.
//!
//! While such a create is in doubt, an absent object may never have been made, or may have run and gone. So the intent
//! has a version of the cluster from before the create, and it is sent again only if the API server vouches that no such
//! object has existed since.

use super::{Kind, ObjectIntent, ObjectWrite};
use crate::stop::{Reason, Result, Stop};

/// Gives the create of a workload the version from which the server is to vouch for it.
pub(super) async fn note_absence(write: &ObjectWrite<'_>, intent: &mut ObjectIntent) -> Result<()> {
    if intent.target.is_workload()
        && let Kind::Create { absent_at: version @ None, .. } = &mut intent.kind
    {
        let cluster = &write.retry.connection.cluster;
        let target = &intent.target;
        *version = write.retry.request(target, async || cluster.absent_at(target).await).await?;
    }
    Ok(())
}

/// Whether an intent in doubt may have made a workload, which is absent now.
pub(super) async fn may_have_run(write: &ObjectWrite<'_>, intent: &ObjectIntent) -> Result<bool> {
    let Kind::Create { uid, absent_at, .. } = &intent.kind else { return Ok(false) };
    if !intent.target.is_workload() {
        return Ok(false);
    }
    let was_made = !uid.is_null() || write.reply.is_some();
    let Some(since) = absent_at.as_ref().filter(|_| !was_made) else { return Ok(true) };
    let cluster = &write.retry.connection.cluster;
    let target = &intent.target;
    let has_stayed_absent =
        write.retry.request(target, async || cluster.has_stayed_absent(target, since).await).await?;
    Ok(!has_stayed_absent)
}

pub(super) fn doubt(intent: &ObjectIntent) -> Stop {
    let what_became_of_it = match &intent.kind {
        Kind::Create { uid, .. } if uid.is_null() => "may have been created and then deleted",
        _ => "was deleted before its end was seen",
    };
    Reason::InDoubt.because(format!("{} {what_became_of_it}, so it may or may not have done its work", intent.target))
}
