//! The end of a pod's container, as the node's own container runtime tells it. No API server is needed.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::program::{command, run};

pub struct Container {
    pub crictl: PathBuf,
    /// The runtime's socket, as a URL.
    pub endpoint: String,
    pub namespace: String,
    pub pod: String,
    pub name: String,
}

impl Container {
    /// `None` while it runs. It is an error if the runtime does not answer, or has no record of it.
    pub fn exit_code(&self) -> Result<Option<i64>> {
        let labels = [("pod.namespace", &self.namespace), ("pod.name", &self.pod), ("container.name", &self.name)];
        let mut list = vec!["ps".to_owned(), "--all".into(), "--quiet".into()];
        list.extend(labels.iter().flat_map(|(key, value)| ["--label".into(), format!("io.kubernetes.{key}={value}")]));
        let ids = self.ask(&list)?;
        let newest = ids.lines().next().with_context(|| format!("pod {} has no container {}", self.pod, self.name))?;
        let record: Value = serde_json::from_str(&self.ask(&["inspect".into(), newest.into()])?)?;
        let status = &record["status"];
        Ok(status["exitCode"].as_i64().filter(|_| status["state"] == "CONTAINER_EXITED"))
    }

    fn ask(&self, arguments: &[String]) -> Result<String> {
        run(command(&self.crictl).args(["--runtime-endpoint", &self.endpoint]).args(arguments))
    }
}
