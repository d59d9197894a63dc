//! Helm operations that survive a kill.
//!
//! An attempt is journalled with the number of the revision that it will create, its chart and its values. On
//! resume, the release's history shows what became of it: deployed means done; pending means that pawl's own Helm
//! was killed, so that revision is marked failed and the attempt is made again. An upgrade never rolls back.

mod program;
mod release;

use std::time::Duration;

use pawl_phases::model::{Helm, HelmRollback};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use self::program::Complaint;
pub(crate) use self::release::{History, Revision};
use crate::cluster::Address;
use crate::preview;
use crate::retry::Retries;
use crate::step::Task;
use crate::stop::Result;
use crate::write::Write;
use crate::{Diagnosis, Event, Reason, Tried, Verb};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Attempt {
    /// The revision that this attempt creates.
    revision: u64,
    version: String,
    /// Of the chart, where it is a file.
    chart_digest: Option<String>,
    values: Value,
}

/// What became of an attempt.
enum Fate<'a> {
    NotDeployed,
    LeftPending(&'a Revision),
    Deployed,
    /// Someone else has made a revision since.
    Overtaken(&'a Revision),
}

impl Attempt {
    fn fate<'a>(&self, history: &'a History) -> Fate<'a> {
        let Some(last) = history.last().filter(|last| last.revision >= self.revision) else { return Fate::NotDeployed };
        let alike = last.version == self.version && last.has_values(&self.values);
        match last.status.as_str() {
            "deployed" if alike => Fate::Deployed,
            "failed" if alike => Fate::NotDeployed,
            _ if alike && last.is_pending() && last.revision == self.revision => Fate::LeftPending(last),
            _ => Fate::Overtaken(last),
        }
    }
}

impl<'a> Task<'a, '_> {
    pub(crate) async fn helm_upgrade(&mut self, helm: &'a Helm) -> Result<()> {
        let (namespace, release) = (self.scope.text(&helm.namespace).await?, self.scope.text(&helm.release).await?);
        let (key, target, ledger) = (self.operation("helm"), History::address(&namespace, &release), self.run.ledger);
        if ledger.is_written(&key) {
            return Ok(());
        }
        if self.run.holder.is_none() {
            return self.plan_upgrade(helm, &target).await;
        }
        let patience = self.scope.patience.clone();
        let mut retries = patience.begin(&target);
        loop {
            let history = self.history(&target).await?;
            let earlier: Option<Attempt> = ledger.intent(&key)?;
            match earlier.as_ref().map(|attempt| attempt.fate(&history)) {
                Some(Fate::Deployed) => break,
                Some(Fate::LeftPending(revision)) => self.mark_failed(revision).await?,
                Some(Fate::Overtaken(revision)) => {
                    ledger.leave_to_operator(&key);
                    return Err(
                        Reason::InDoubt.because(format!("{target}: since pawl's attempt, someone else's {revision}"))
                    );
                }
                _ if let Some(locked) = history.last().filter(|last| last.is_pending()) => {
                    retries
                        .pause(&format!("another operation holds the release: {locked}"), Duration::from_secs(1))
                        .await?;
                    continue;
                }
                _ => {}
            }
            // In this order, since getting at the chart can take minutes.
            let upgrade = self.scope.upgrade(helm).await?;
            self.recheck().await?;
            let chart_digest =
                std::fs::read(&upgrade.chart.reference).ok().map(|bytes| hex::encode(Sha256::digest(bytes)));
            let values = match earlier {
                Some(earlier) if earlier.version != upgrade.version() || earlier.chart_digest != chart_digest => {
                    ledger.leave_to_operator(&key);
                    return Err(Reason::InDoubt
                        .because(format!("{target}: the chart is not the one that this step began with")));
                }
                Some(earlier) => earlier.values,
                None => self.scope.helm_values(helm, &history).await?.1,
            };
            self.scope.learn_values(&values);
            let attempt = Attempt { revision: history.next(), version: upgrade.version().into(), chart_digest, values };
            match self.attempt(&key, &target, &attempt, &upgrade.chart.binary, &upgrade.arguments(&[])).await? {
                None => break,
                Some(complaint) => self.after_failure(&key, &target, &complaint, &mut retries).await?,
            }
        }
        self.finish_helm(&key, &target, Some("upgraded"));
        Ok(())
    }

    pub(crate) async fn helm_rollback(&mut self, rollback: &'a HelmRollback) -> Result<()> {
        let (namespace, release) =
            (self.scope.text(&rollback.namespace).await?, self.scope.text(&rollback.release).await?);
        let (key, target, ledger) = (self.operation("helm"), History::address(&namespace, &release), self.run.ledger);
        if ledger.is_written(&key) {
            return Ok(());
        }
        if self.run.holder.is_none() {
            return Err(Reason::Unknown.because(format!("it rolls {target} back if a revision is pending by then")));
        }
        let patience = self.scope.patience.clone();
        let mut retries = patience.begin(&target);
        let outcome = loop {
            let history = self.history(&target).await?;
            let earlier: Option<Attempt> = ledger.intent(&key)?;
            match earlier.as_ref().map(|attempt| attempt.fate(&history)) {
                // Whoever made a later revision found the release unlocked, which is all that was wanted.
                Some(Fate::Deployed | Fate::Overtaken(_)) => break Some("rolled back"),
                Some(Fate::LeftPending(revision)) => self.mark_failed(revision).await?,
                None if !history.last().is_some_and(Revision::is_pending) => break None,
                _ => {}
            }
            let Some(good) = history.last_deployed() else {
                if let Some(locked) = history.last() {
                    self.mark_failed(locked).await?;
                }
                break None;
            };
            self.scope.learn_values(&good.values);
            let attempt = Attempt {
                revision: history.next(),
                version: good.version.clone(),
                chart_digest: None,
                values: good.values.clone(),
            };
            let arguments =
                ["rollback", "--namespace", &namespace, "--", &release, &good.revision.to_string()].map(String::from);
            let binary = self.scope.helm_binary(rollback.binary.as_ref()).await?;
            match self.attempt(&key, &target, &attempt, &binary, &arguments).await? {
                None => break Some("rolled back"),
                Some(complaint) => self.after_failure(&key, &target, &complaint, &mut retries).await?,
            }
        };
        self.finish_helm(&key, &target, outcome);
        Ok(())
    }

    async fn history(&mut self, target: &Address) -> Result<History> {
        self.scope.view.forget();
        History::read(
            self.scope.view,
            target.namespace.as_deref().unwrap_or_default(),
            &target.name,
            &self.scope.patience,
        )
        .await
    }

    async fn attempt(
        &self,
        key: &str,
        target: &Address,
        attempt: &Attempt,
        binary: &str,
        arguments: &[String],
    ) -> Result<Option<Complaint>> {
        let Some(holder) = self.run.holder else { return Ok(None) };
        holder.permit(key, target, attempt, true, false).await?;
        let observed = vec![format!("Helm is making revision {} at {}", attempt.revision, attempt.version)];
        let (step, object) = (self.key.clone(), Some(target.to_string()));
        let diagnosis = Diagnosis { step, object, clause: "helm".into(), observed, ..Diagnosis::default() };
        tokio::select! {
            biased;
            never = self.keep_explaining(target, diagnosis) => match never {},
            // Its standard output is left unread: a chart's notes may print what is derived from its values.
            outcome = self.scope.helm(binary, arguments, Some(&attempt.values)) => Ok(outcome?.err()),
        }
    }

    async fn after_failure(
        &mut self,
        key: &str,
        target: &Address,
        complaint: &Complaint,
        retries: &mut Retries<'_>,
    ) -> Result<()> {
        let history = self.history(target).await?;
        match self.run.ledger.intent::<Attempt>(key)?.map(|attempt| attempt.fate(&history)) {
            // Whatever its words, a Helm that could not even record its failure was cut off from the cluster.
            Some(Fate::LeftPending(_) | Fate::Deployed) => return retries.pause(&complaint.0, Duration::ZERO).await,
            _ if complaint.may_pass() => return retries.pause(&complaint.0, Duration::ZERO).await,
            // Helm has ended and left no lock, so the next run may compute its values afresh.
            Some(Fate::NotDeployed) => self.run.ledger.forget_intent(key),
            _ => {}
        }
        let mut details: Vec<String> = complaint.0.lines().map(Into::into).collect();
        if history.last().is_some_and(|last| !last.hooks.is_empty()) {
            let mut diagnosis = Diagnosis { causes: self.causes(vec![json!(target)]).await, ..Diagnosis::default() };
            self.run.link.masker.diagnosis(&mut diagnosis);
            details.extend(diagnosis.details());
        }
        Err(Reason::Failed.because(format!("{target}: Helm failed")).with(details))
    }

    async fn mark_failed(&mut self, revision: &Revision) -> Result<()> {
        let write = Write {
            repeatable: true,
            ..Write::new(self.operation(&format!("unlock-{}", revision.revision)), revision.secret())
        };
        let marked = |live: Option<&Value>| {
            live.map(release::marked_failed).transpose().map_err(|error| Reason::Failed.because(error))
        };
        self.write(&write, marked).await.map(drop)
    }

    fn finish_helm(&self, key: &str, target: &Address, outcome: Option<&str>) {
        self.run.ledger.finish(key, target, outcome.map(|_| Verb::Change));
        let (step, object) = (self.key.clone(), target.to_string());
        self.run.link.emit(match outcome {
            Some(outcome) => {
                Event::Changed { step, object, verb: Verb::Change, fields: vec![outcome.into()], found: false }
            }
            None => Event::Unchanged { step, object },
        });
    }

    async fn plan_upgrade(&mut self, helm: &'a Helm, target: &Address) -> Result<()> {
        self.aims_at = Some(target.clone());
        let (upgrade, history) = (self.scope.upgrade(helm).await?, self.history(target).await?);
        let (old, new) = self.scope.helm_values(helm, &history).await?;
        let before =
            history.last_deployed().map(|deployed| json!({"spec": {"version": deployed.version, "values": old}}));
        let after = json!({"spec": {"version": upgrade.version(), "values": new}});
        let diff =
            preview::diff(target, before.as_ref(), Some(&after), &self.run.pipeline.definition.public_values, false);
        let tried = self.scope.rehearse(helm).await?.map_or(Tried::Accepted, Tried::Refused);
        let verb = if before.is_some() { Verb::Change } else { Verb::Create };
        self.run.link.overlay.unsettle(target.clone(), &self.key);
        self.planned(verb, target.to_string(), diff, tried);
        Ok(())
    }
}
