//! One attempt to make a revision, and the pure reasoning about what became of it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::hooks::TakenOver;
use crate::cluster::Address;
use crate::effects::protocol::{Decision, Intent};
use crate::event::Verb;
use crate::helm::{Forecast, Release, Revision};
use crate::stop::{Reason, Stop};

/// So many of the objects that Helm is to write are noted. It writes them in their order.
const MOST_DUE: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Attempt {
    /// The revision that this attempt creates. The one before it is its base.
    pub(super) revision: u64,
    pub(super) version: String,
    /// Of the chart, where it is a file.
    pub(super) chart_digest: Option<String>,
    pub(super) values: Value,
    /// The digests of the first objects that Helm is to create or change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) due: Vec<String>,
    /// With these, Helm runs no hooks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) hooks: Option<TakenOver>,
}

impl Intent for Attempt {
    fn is_confidential(&self) -> bool {
        true
    }
}

pub(crate) enum Outcome<'r> {
    NotDeployed,
    LeftPending(&'r Revision),
    Deployed,
    /// Someone else has made this revision since.
    Overtaken(&'r Revision),
    /// Someone else made this revision in the moment before Helm began, and pawl's has replaced it.
    Replaced(&'r Revision),
}

fn due(forecast: &Forecast) -> impl Iterator<Item = String> {
    let written = forecast.changes.iter().filter(|change| matches!(change.verb, Some(Verb::Create | Verb::Change)));
    written.map(|change| change.target.digest())
}

impl Attempt {
    /// The same attempt, for the next revision.
    pub(super) fn anew(self, release: &Release, forecast: &Forecast) -> Self {
        Self { revision: release.next(), due: due(forecast).take(MOST_DUE).collect(), ..self }
    }

    /// Whether Helm has written any of the release's own objects, going by what it would still have to write.
    pub(super) fn has_progressed(&self, forecast: &Forecast) -> bool {
        self.due.iter().any(|object| due(forecast).all(|still| still != *object))
    }

    /// The release without the revisions that this attempt, and those like it before, have left.
    pub(super) fn without_own(&self, release: &Release) -> Release {
        let own = release.0.iter().rev().take_while(|it| !it.is_deployed() && self.is_like(it)).count();
        Release(release.0[..release.0.len() - own].to_vec())
    }

    fn is_like(&self, revision: &Revision) -> bool {
        revision.version == self.version && revision.has_values(&self.values)
    }

    pub(crate) fn outcome<'r>(&self, release: &'r Release) -> Outcome<'r> {
        let mut since = release.0.iter().filter(|revision| revision.revision >= self.revision);
        let Some(last) = since.next_back() else { return Outcome::NotDeployed };
        match (last.status.as_str(), since.find(|earlier| !self.is_like(earlier))) {
            _ if !self.is_like(last) => Outcome::Overtaken(last),
            ("deployed", Some(foreign)) => Outcome::Replaced(foreign),
            (_, Some(foreign)) => Outcome::Overtaken(foreign),
            ("deployed", None) => Outcome::Deployed,
            ("failed", None) => Outcome::NotDeployed,
            _ if last.is_pending() && last.revision == self.revision => Outcome::LeftPending(last),
            _ => Outcome::Overtaken(last),
        }
    }

    /// Whether the release is still as it was when the attempt was computed.
    pub(super) fn builds_on(&self, release: &Release) -> bool {
        release.next() == self.revision
    }

    /// For an upgrade.
    pub(super) fn decide(&self, target: &Address, release: &Release, in_doubt: bool) -> Decision<Self> {
        let outcome = in_doubt.then(|| self.outcome(release));
        match (outcome, release.last().filter(|last| last.is_pending())) {
            (Some(Outcome::Deployed), _) if self.hooks.is_some() => Decision::Send,
            (Some(Outcome::Deployed), _) => Decision::Done(self.clone()),
            (Some(Outcome::LeftPending(_)), _) => Decision::Send,
            (Some(outcome), _) if let Some(stop) = outcome.doubt(target) => Decision::Doubt(stop),
            (_, Some(locked)) => Decision::Wait(format!("another operation holds the release: {locked}")),
            (None, None) if !self.builds_on(release) => Decision::Replan,
            _ => Decision::Send,
        }
    }
}

impl Outcome<'_> {
    /// Why an operator must decide, if one must.
    pub(super) fn doubt(&self, target: &Address) -> Option<Stop> {
        let cause = match self {
            Self::Overtaken(theirs) => format!("{target}: since pawl's attempt, someone else's {theirs}"),
            Self::Replaced(theirs) => format!(
                "{target}: pawl's upgrade is deployed, but someone else made revision {} as it began, and it does not build on that",
                theirs.revision
            ),
            _ => return None,
        };
        Some(Reason::InDoubt.because(cause))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Revision 1 and then these, each with its status and whether it is like the attempt.
    fn decision(later: &[(&str, bool)], in_doubt: bool) -> Decision<Attempt> {
        let revision = |(&(status, is_ours), number): (&(&str, bool), u64)| Revision {
            revision: number,
            status: status.into(),
            version: "2.0.0".into(),
            values: json!({"ours": is_ours}),
            ..Revision::default()
        };
        let release = Release([("superseded", false)].iter().chain(later).zip(1..).map(revision).collect());
        let attempt =
            Attempt { revision: 2, version: "2.0.0".into(), values: json!({"ours": true}), ..Attempt::default() };
        attempt.decide(&Release::address("shop", "shop"), &release, in_doubt)
    }

    #[test]
    fn an_attempt_that_was_never_sent_is_computed_afresh_on_a_new_base() {
        assert_eq!([decision(&[], false), decision(&[("deployed", false)], false)], [Decision::Send, Decision::Replan]);
        assert!(matches!(decision(&[("pending-upgrade", true)], false), Decision::Wait(_)));
    }

    #[test]
    fn an_attempt_in_doubt_is_done_if_deployed_and_is_made_again_if_it_failed_or_was_killed() {
        assert!(matches!(decision(&[("failed", true), ("deployed", true)], true), Decision::Done(_)));
        for later in [&[][..], &[("failed", true)], &[("pending-upgrade", true)]] {
            assert_eq!(decision(later, true), Decision::Send, "{later:?}");
        }
    }

    #[test]
    fn someone_else_s_revision_is_never_written_over_or_passed_in_silence() {
        let theirs = ("superseded", false);
        for later in [
            &[("deployed", false)][..],
            &[theirs, ("deployed", true)],
            &[theirs, ("failed", true)],
            &[("pending-upgrade", false)],
        ] {
            assert!(matches!(decision(later, true), Decision::Doubt(_)), "{later:?}");
        }
    }
}
