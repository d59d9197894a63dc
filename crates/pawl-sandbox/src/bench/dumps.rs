//! A cluster from files: a plan of many edits, and a dump at the limit of its size.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use pawl_sandbox::{Sandbox, Seed, Usage, pawl_binary};
use serde_json::{Value, json};

use super::{row, seconds};

const LARGEST_FILE: usize = 256 << 20;
const PIPELINE: &str = "
name: dump
journal: {namespace: default, subject: dump}
read: {pods: {resource: pods, namespace: default}}
phases: [label.yaml]
";
const PHASE: &str = "
phase: label
steps:
  - id: label
    read: {names: {resource: pods, namespace: default, keep: .metadata.name}}
    forEach: ${ $names }
    edit:
      target: {resource: pods, namespace: default, name: '${ $item }'}
      jq: put(.metadata.labels.seen; \"yes\")
";

/// How a list begins, how each of its items is written, what parts them, and how it ends.
struct Form {
    name: &'static str,
    start: &'static str,
    item: fn(&Value) -> Result<String>,
    between: &'static str,
    end: &'static str,
}

const JSON: Form = Form {
    name: "JSON",
    start: r#"{"apiVersion": "v1", "kind": "List", "items": ["#,
    item: |pod| Ok(pod.to_string()),
    between: ",",
    end: "]}",
};
const YAML: Form = Form {
    name: "YAML",
    start: "apiVersion: v1\nitems:\n",
    item: |pod| Ok(serde_saphyr::to_string(&[pod])?),
    between: "",
    end: "kind: List\n",
};

pub(super) async fn from_files() -> Result<()> {
    tokio::task::spawn_blocking(pawl_binary).await??;
    let sandbox = Sandbox::start(Seed::bare()).await?;
    let folder = sandbox.folder.path();
    fs::write(folder.join("pipeline.yaml"), PIPELINE)?;
    fs::write(folder.join("label.yaml"), PHASE)?;
    let dump = folder.join("dump");
    let measure = async |command: &str, more: &[&str]| {
        let words = [command, &folder.to_string_lossy(), "--from", &dump.to_string_lossy()].map(String::from);
        let pod = sandbox.pawl(words.iter().map(String::as_str).chain(more.iter().copied())).spawn().await?;
        let usage = Usage::until_end(&pod).await;
        let outcome = pod.wait().await?;
        ensure!(outcome.code == 0, "{}", outcome.stderr);
        Ok(usage)
    };

    let mut times: Vec<Duration> = Vec::new();
    for pods in [1_000, 10_000] {
        write_dump(&dump, &JSON, pods)?;
        let cpu = measure("plan", &[]).await?.own_cpu;
        row(&format!("A plan of {pods} edits from a dump: CPU"), seconds(cpu), "");
        times.push(cpu);
    }
    row("  ratio", format!("{:.1}", times[1].div_duration_f64(times[0])), "at most 13");

    for form in [JSON, YAML] {
        let pods = write_dump(&dump, &form, usize::MAX)?;
        let usage = measure("eval", &["$pods | length"]).await?;
        row(&format!("Reading 256 MiB of {}, {pods} pods: CPU", form.name), seconds(usage.own_cpu), "");
        row("  peak memory", format!("{} MiB", usage.peak_kib >> 10), "under 1024 MiB");
    }
    Ok(())
}

/// Writes as many of the pods as the limit allows, and gives their number.
fn write_dump(path: &Path, form: &Form, pods: usize) -> Result<usize> {
    let mut file = BufWriter::new(File::create(path)?);
    file.write_all(form.start.as_bytes())?;
    let mut size = form.start.len() + form.end.len();
    let mut written = 0;
    while written < pods {
        let between = if written == 0 { "" } else { form.between };
        let item = format!("{between}{}", (form.item)(&pod(written))?);
        size += item.len();
        if size > LARGEST_FILE {
            break;
        }
        file.write_all(item.as_bytes())?;
        written += 1;
    }
    file.write_all(form.end.as_bytes())?;
    file.flush()?;
    Ok(written)
}

/// About 2 KB. Ten pods are replicas of one another.
fn pod(number: usize) -> Value {
    let app = format!("app-{}", number / 10);
    let variable = |index| json!({"name": format!("SETTING_{index}"), "value": format!("https://{app}.default.svc")});
    let env: Vec<_> = (0..20).map(variable).collect();
    let conditions = ["Initialized", "Ready", "ContainersReady", "PodScheduled"]
        .map(|kind| json!({"type": kind, "status": "True", "lastTransitionTime": "2026-01-01T00:00:00Z"}));
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"namespace": "default", "name": format!("pod-{number}"), "labels": {"app": app}},
        "spec": {"containers": [{"name": "app", "image": format!("{app}:1"), "env": env}]},
        "status": {"phase": "Running", "conditions": conditions},
    })
}
