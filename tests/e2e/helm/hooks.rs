//! A hook's Job runs once. No controller runs here, so the tests end the Jobs.

use anyhow::Result;
use pawl_sandbox::kinds::{CONFIG_MAP, JOB};
use pawl_sandbox::{Fault, Method, Object, Pod, Request, Tool, seconds_ago};
use serde_json::{Value, json};

use super::charts::*;
use crate::harness::exits;
use crate::harness::trial::{Trial, assert_says};

const WAITING: &str = "this hook is still at work";

fn hook(name: &str, event: &str) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "hook", "image": "shell"}]});
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": {"template": {"spec": pod}}});
    annotated(job, "helm.sh/hook", event)
}

fn tidy(hook: Value) -> Value {
    annotated(hook, "helm.sh/hook-delete-policy", "before-hook-creation,hook-succeeded")
}

impl Shop<'_> {
    /// Waits until the Job is at work.
    async fn job(&self, name: &str) -> Result<Value> {
        self.trial.api.until(JOB, &self.key(name), |job| job["status"]["conditions"].is_null()).await
    }

    async fn end(&self, name: &str, succeeds: bool) -> Result<()> {
        self.job(name).await?;
        let (mut status, kinds) = match succeeds {
            true => (json!({"succeeded": 1, "completionTime": seconds_ago(0)}), ["SuccessCriteriaMet", "Complete"]),
            false => (json!({"failed": 1}), ["FailureTarget", "Failed"]),
        };
        status["startTime"] = json!(seconds_ago(1));
        status["conditions"] = json!(kinds.map(|kind| json!({"type": kind, "status": "True"})));
        self.trial.api.patch_status(JOB, &self.key(name), status).await.map(drop)
    }

    /// How often the Job was created.
    fn runs(&self, name: &str) -> usize {
        let creates = |write: &&Request| write.writes(JOB, &self.key(name)) && write.status == Some(201);
        self.trial.proxy.writes().iter().filter(creates).count()
    }

    /// The next pod dies as soon as it has written this object.
    fn kill_after(&self, kind: pawl_sandbox::Kind, name: &str) {
        let key = self.key(name);
        self.trial.proxy.inject(Fault::KillAfter.on(move |it| it.writes(kind, &key) && it.method != Method::DELETE));
    }

    async fn await_kill(&self, pod: Pod) -> Result<()> {
        let outcome = pod.wait().await?;
        assert_eq!(outcome.code, 137, "{outcome}");
        let journal = self.trial.api.select(CONFIG_MAP, &self.namespace, "pawl/journal").await?.remove(0);
        let mut stored: Value = serde_json::from_str(journal.text("/data/journal.json"))?;
        stored["holder"] = Value::Null;
        self.trial
            .api
            .patch(CONFIG_MAP, &journal.key(), json!({"data": {"journal.json": stored.to_string()}}))
            .await
            .map(drop)
    }
}

async fn ends_with(code: i32, pod: Pod) -> Result<String> {
    let outcome = pod.wait().await?;
    assert_eq!(outcome.code, code, "{outcome}");
    Ok(outcome.stderr)
}

#[tokio::test]
async fn each_hook_runs_once_and_in_order_through_a_kill_after_each() -> Result<()> {
    let trial = Trial::start(&[]).await?;
    for (helm, action) in [(Tool::Helm3, "install"), (Tool::Helm4, "upgrade")] {
        let shop = Shop::open(&trial, "kills", helm).await?;
        let pre = format!("pre-{action}");
        let post = format!("post-{action}");
        let script = tidy(annotated(settings("a-script", "a"), "helm.sh/hook", &post));
        shop.chart(
            "new",
            &[settings("settings", "b"), tidy(hook("first", &pre)), hook("second", &pre), script, hook("last", &post)],
        )?;
        if action == "upgrade" {
            shop.chart("old", &[settings("settings", "a")])?;
            shop.deploy("old").await?;
        }
        shop.steps(&[shop.upgrade(json!({"values": ".count += 1"}))])?;
        shop.kill_after(JOB, "first");
        shop.await_kill(shop.run(&[]).spawn().await?).await?;
        for (at_work, next) in [("first", "second"), ("second", "last")] {
            shop.kill_after(JOB, next);
            let resume = shop.run(&[]).spawn().await?;
            resume.wait_for_output(WAITING).await?;
            assert_eq!(shop.runs(next), 0);
            shop.end(at_work, true).await?;
            shop.await_kill(resume).await?;
        }
        trial.api.get(CONFIG_MAP, &shop.key("a-script")).await?;
        shop.end("last", true).await?;
        exits(0, shop.run(&[])).await?;

        assert_eq!(["first", "second", "last"].map(|name| shop.runs(name)), [1, 1, 1]);
        assert_eq!(trial.api.find(JOB, &shop.key("first")).await?, None);
        assert_eq!(trial.api.find(CONFIG_MAP, &shop.key("a-script")).await?, None);
        let last = trial.api.helm_history(&shop.key("shop")).await?.pop().expect("a revision");
        assert_eq!((last.status(), last.values()), ("deployed", &json!({"count": 1})));
    }
    Ok(())
}

#[tokio::test]
async fn a_hook_that_helm_has_cleared_away_is_known_by_what_helm_did_next() -> Result<()> {
    let trial = Trial::start(&[]).await?;
    let shop = Shop::open(&trial, "cleared", Tool::Helm4).await?;
    shop.between(&[settings("settings", "a")], &[settings("settings", "b"), tidy(hook("migrate", "pre-upgrade"))])
        .await?;
    shop.kill_after(CONFIG_MAP, "settings");
    let run = shop.run(&[]).spawn().await?;
    shop.end("migrate", true).await?;
    shop.await_kill(run).await?;
    exits(0, shop.run(&[])).await?;
    assert_eq!(shop.runs("migrate"), 1);
    Ok(())
}

#[tokio::test]
async fn a_hook_that_is_gone_without_a_sign_waits_for_an_order() -> Result<()> {
    let trial = Trial::start(&[]).await?;
    for (helm, runs) in [(Tool::Helm3, 1), (Tool::Helm4, 2)] {
        let shop = Shop::open(&trial, "gone", helm).await?;
        shop.between(&[settings("settings", "a")], &[settings("settings", "b"), hook("migrate", "pre-upgrade")])
            .await?;
        shop.kill_after(JOB, "migrate");
        shop.await_kill(shop.run(&[]).spawn().await?).await?;
        trial.api.delete(JOB, &shop.key("migrate")).await?;
        assert_says(&exits(4, shop.run(&[])).await?.stderr, &["this hook may have run", "pawl retry helm"]);

        let name = format!("jobs.batch/{}", shop.key("migrate"));
        let order = if runs == 1 { vec!["accept", "helm", &name, "--reason", "it ran"] } else { vec!["retry", "helm"] };
        exits(0, shop.order(&order)).await?;
        let resume = shop.run(&[]).spawn().await?;
        if runs == 2 {
            shop.end("migrate", true).await?;
        }
        ends_with(0, resume).await?;
        assert_eq!(shop.runs("migrate"), runs);
    }
    Ok(())
}

#[tokio::test]
async fn an_outage_just_as_helm_creates_a_hook_needs_no_order() -> Result<()> {
    let trial = Trial::start(&[]).await?;
    for (name, fault) in
        [("dropped", Fault::Status(504, "gateway timeout".into())), ("landed", Fault::ReplaceReply(504))]
    {
        let shop = Shop::open(&trial, name, Tool::Helm3).await?;
        shop.between(&[], &[tidy(hook("migrate", "pre-upgrade"))]).await?;
        let is_creation = |it: &Request| it.by_helm && it.method == Method::POST && it.resource == JOB.resource();
        let outage = trial.proxy.inject(fault.on(is_creation));
        let run = shop.run(&[]).spawn().await?;
        shop.end("migrate", true).await?;
        ends_with(0, run).await?;
        assert_eq!(outage.hits().len(), 1);
    }
    Ok(())
}

#[tokio::test]
async fn a_slow_hook_fails_the_step_and_neither_a_resume_nor_a_retry_deletes_it() -> Result<()> {
    let trial = Trial::start(&[]).await?;
    for helm in [Tool::Helm3, Tool::Helm4] {
        let shop = Shop::open(&trial, "slow", helm).await?;
        shop.between(&[], &[hook("migrate", "pre-upgrade")]).await?;
        shop.use_helm("[ \"$1\" = upgrade ] && shift && exec helm upgrade --timeout=1s \"$@\"")?;
        assert_says(&exits(1, shop.run(&[])).await?.stderr, &["pre-upgrade hooks failed"]);

        if helm == Tool::Helm3 {
            exits(0, shop.order(&["retry", "helm"])).await?;
            assert_says(&exits(1, shop.run(&["--max-wait=1s"])).await?.stderr, &[WAITING]);
        } else {
            let resume = shop.run(&[]).spawn().await?;
            resume.wait_for_output(WAITING).await?;
            shop.end("migrate", true).await?;
            ends_with(0, resume).await?;
        }
        assert_eq!(shop.runs("migrate"), 1);
    }
    Ok(())
}

#[tokio::test]
async fn a_stranger_s_hook_delays_neither_a_refusal_nor_an_upgrade_without_hooks() -> Result<()> {
    let trial = Trial::start(&[]).await?;
    let shop = Shop::open(&trial, "stranger", Tool::Helm4).await?;
    shop.chart("old", &[claim("data"), hook("seed", "post-install")])?;
    assert!(shop.by_hand(&["install", "shop", &shop.file("old"), "--timeout=1s"]).await.is_err());
    shop.chart("new", &[hook("migrate", "pre-upgrade")])?;
    assert_says(&exits(1, shop.run(&[])).await?.stderr, &["data would be lost"]);

    shop.chart("new", &[claim("data")])?;
    exits(0, shop.run(&[])).await?;
    assert_eq!(shop.statuses().await?, ["superseded", "deployed"]);
    shop.job("seed").await.map(drop)
}

#[tokio::test]
async fn a_resume_repeats_the_hook_that_failed_and_not_the_one_before_it() -> Result<()> {
    let trial = Trial::start(&[]).await?;
    let shop = Shop::open(&trial, "failed", Tool::Helm4).await?;
    let script = tidy(annotated(settings("a-script", "a"), "helm.sh/hook", "pre-upgrade"));
    shop.between(&[], &[script, tidy(hook("first", "pre-upgrade")), hook("second", "pre-upgrade")]).await?;
    let run = shop.run(&[]).spawn().await?;
    shop.end("first", true).await?;
    shop.end("second", false).await?;
    assert_says(&ends_with(1, run).await?, &["a resume repeats no hook that has succeeded"]);

    let resume = shop.run(&[]).spawn().await?;
    shop.job("second").await?;
    trial.api.get(CONFIG_MAP, &shop.key("a-script")).await?;
    shop.end("second", true).await?;
    ends_with(0, resume).await?;
    assert_eq!([shop.runs("first"), shop.runs("second")], [1, 2]);
    Ok(())
}

#[tokio::test]
async fn a_rollback_waits_for_the_hook_of_the_pending_revision_and_runs_its_own_once() -> Result<()> {
    let trial = Trial::start(&[]).await?;
    let shop = Shop::open(&trial, "back", Tool::Helm3).await?;
    shop.between(&[hook("undo", "pre-rollback")], &[hook("migrate", "pre-upgrade")]).await?;
    shop.kill_after(JOB, "migrate");
    assert!(shop.deploy("new").await.is_err());
    shop.steps(&[shop.rollback(json!({}))])?;

    let run = shop.run(&[]).spawn().await?;
    run.wait_for_output(WAITING).await?;
    assert_eq!(shop.statuses().await?, ["deployed", "pending-upgrade"]);
    shop.kill_after(JOB, "undo");
    shop.end("migrate", true).await?;
    shop.await_kill(run).await?;
    shop.end("undo", true).await?;
    exits(0, shop.run(&[])).await?;
    assert_eq!(shop.statuses().await?.last().map(String::as_str), Some("deployed"));
    assert_eq!(shop.runs("undo"), 1);
    Ok(())
}
