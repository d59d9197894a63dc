//! A run's journal, read and damaged past the proxy.

use anyhow::{Context, Result};
use pawl_sandbox::kinds::CONFIG_MAP;
use pawl_sandbox::{Object, Request, Sandbox, eventually};
use serde_json::{Value, json};

/// The ConfigMap of a sandbox's only run.
pub(crate) struct Journal(pub(crate) Value);

impl Journal {
    pub(crate) async fn of(sandbox: &Sandbox) -> Result<Self> {
        Self::find(sandbox).await?.context("there is no journal")
    }

    async fn find(sandbox: &Sandbox) -> Result<Option<Self>> {
        Ok(sandbox.api.select(CONFIG_MAP, "", "pawl/journal").await?.pop().map(Self))
    }

    /// Waits until the journal's content passes `test`, and gives that content.
    pub(crate) async fn until(sandbox: &Sandbox, test: impl Fn(&Value) -> bool) -> Result<Value> {
        eventually("the journal", || async { Ok(Self::find(sandbox).await?.map(|it| it.content()).filter(&test)) })
            .await
    }

    /// The content that a request would store; null if it is not a checkpoint.
    pub(crate) fn sent_by(request: &Request) -> Value {
        Self(serde_json::from_slice(&request.body).unwrap_or_default()).content()
    }

    /// Also the key of its Secret.
    pub(crate) fn key(&self) -> String {
        self.0.key()
    }

    pub(crate) fn content(&self) -> Value {
        serde_json::from_str(self.0.text("/data/journal.json")).unwrap_or_default()
    }

    pub(crate) async fn overwrite(&self, sandbox: &Sandbox, text: &str) -> Result<Self> {
        sandbox.api.patch(CONFIG_MAP, &self.key(), json!({"data": {"journal.json": text}})).await.map(Self)
    }

    /// Strikes out a dead holder, which saves its successor the takeover time.
    pub(crate) async fn forget_holder(sandbox: &Sandbox) -> Result<()> {
        let journal = Self::of(sandbox).await?;
        let mut content = journal.content();
        content["holder"] = Value::Null;
        journal.overwrite(sandbox, &content.to_string()).await.map(drop)
    }
}
