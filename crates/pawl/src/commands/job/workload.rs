//! The Job, and the ConfigMap that carries a user's own folder and a private CA to it.

use std::path::Path;

use anyhow::{Context as _, ensure};
use base64::prelude::*;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::invocation::Invocation;
use super::luggage::{self, File, Files};
use super::names::{Names, labels, object, unexpanded};
use super::{Arguments, patch};
use crate::context::Context;
use crate::recorded::Flag;

const PHASES_MOUNT: &str = "/phases";
const CA_MOUNT: &str = "/ca";
const CA_FILE: &str = "ca.crt";
const USER: u32 = 65532;
const EXECUTABLE: u32 = 0o755;
/// Stands for the ConfigMap's name until that is known.
const UNNAMED: &str = "";

pub(super) fn manifests(
    invocation: Invocation,
    files: Files,
    names: &Names,
    arguments: &Arguments,
    context: &Context,
) -> anyhow::Result<Vec<Value>> {
    let Invocation { mut flags, expanded_words, variables: secrets, .. } = invocation;
    let mut variables = [vec![json!({"name": "HOME", "value": "/tmp"})], secrets].concat();
    variables.extend(arguments.proxy.variables(names)?);

    let mut disk = Disk::new();
    let mut folder = arguments.run.selection.pipeline.as_str();
    if !files.is_empty() {
        disk.mount("phases", PHASES_MOUNT, &files);
        folder = PHASES_MOUNT;
    }
    let mut authority = Files::new();
    if let Some(file) = &context.options.repository_ca {
        authority.insert(CA_FILE.into(), File::of_text(&certificates(file)?));
        disk.mount("ca", CA_MOUNT, &authority);
        flags.push(Flag::new("repository-ca", format!("{CA_MOUNT}/{CA_FILE}")));
        // Helm fetches charts by itself, and trusts what it finds in these folders.
        variables.push(json!({"name": "SSL_CERT_DIR", "value": format!("/etc/ssl/certs:{CA_MOUNT}")}));
    }
    luggage::ensure_room(files.values().chain(authority.values()))?;

    let words = ["run".to_owned(), folder.to_owned()].into_iter().chain(flags.iter().map(Flag::as_word));
    let container = json!({
        "name": "pawl", "image": arguments.image, "imagePullPolicy": "IfNotPresent", "command": ["pawl"],
        "args": words.map(|word| unexpanded(&word)).chain(expanded_words).collect::<Vec<_>>(),
        "env": variables,
        "resources": arguments.placement.resources(),
        "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}, "readOnlyRootFilesystem": true},
        "volumeMounts": disk.mounts,
    });
    let mut pod = json!({
        "serviceAccountName": names.account, "restartPolicy": "Never", "containers": [container], "volumes": disk.volumes,
        "securityContext": {"runAsNonRoot": true, "runAsUser": USER, "runAsGroup": USER, "seccompProfile": {"type": "RuntimeDefault"}},
    });
    arguments.placement.apply_to(&mut pod);
    let mut job = object("batch/v1", "Job", Some(&names.namespace), UNNAMED, json!({"spec": job_spec(pod)}));
    for file in &arguments.patch {
        patch::apply(file, &mut job).with_context(|| format!("patch {}", file.display()))?;
    }

    // A Job cannot be changed, so one that differs gets another name.
    let content = disk.content();
    let digest = Sha256::digest(json!([job, content]).to_string());
    let name = format!("{}-{}", names.account, hex::encode(&digest[..4]));
    fill_in(&name, &mut job);
    let map = content.map(|content| object("v1", "ConfigMap", Some(&names.namespace), &name, content));
    Ok(map.into_iter().chain([job]).collect())
}

fn job_spec(pod: Value) -> Value {
    let on_exit = |action, codes: &[u8]| json!({"action": action, "onExitCodes": {"containerName": "pawl", "operator": "In", "values": codes}});
    let rules = [
        json!({"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]}),
        on_exit("Ignore", &[143]),
        on_exit("FailJob", &[2, 3, 4]),
    ];
    let template = json!({"metadata": {"labels": labels()}, "spec": pod});
    json!({"backoffLimit": 6, "podReplacementPolicy": "Failed", "podFailurePolicy": {"rules": rules}, "template": template})
}

/// Gives the name to the Job, unless a patch has named it, and to the volumes that come from its ConfigMap.
fn fill_in(name: &str, job: &mut Value) {
    let fill = |slot: Option<&mut Value>| {
        slot.into_iter().filter(|slot| **slot == UNNAMED).for_each(|slot| *slot = name.into())
    };
    fill(job.pointer_mut("/metadata/name"));
    let volumes = job.pointer_mut("/spec/template/spec/volumes").and_then(Value::as_array_mut);
    volumes.into_iter().flatten().for_each(|volume| fill(volume.pointer_mut("/configMap/name")));
}

fn certificates(file: &Path) -> anyhow::Result<String> {
    let pem = std::fs::read_to_string(file).with_context(|| file.display().to_string())?;
    ensure!(!pem.contains("PRIVATE KEY"), "{} holds a private key, which would show in the Job", file.display());
    Ok(pem)
}

/// What a pod has mounted.
struct Disk {
    /// The ConfigMap's `data`.
    texts: Map<String, Value>,
    /// Its `binaryData`.
    binaries: Map<String, Value>,
    volumes: Vec<Value>,
    mounts: Vec<Value>,
}

impl Disk {
    fn new() -> Self {
        Self {
            texts: Map::new(),
            binaries: Map::new(),
            volumes: vec![json!({"name": "tmp", "emptyDir": {}})],
            mounts: vec![json!({"name": "tmp", "mountPath": "/tmp"})],
        }
    }

    /// The ConfigMap's fields, if one is needed.
    fn content(&self) -> Option<Value> {
        let fields = [("data", &self.texts), ("binaryData", &self.binaries)];
        let mut filled = fields.into_iter().filter(|(_, files)| !files.is_empty()).peekable();
        filled.peek().is_some().then(|| filled.map(|(field, files)| (field, json!(files))).collect())
    }

    fn mount(&mut self, volume: &str, folder: &str, files: &Files) {
        let mut items = Vec::new();
        for (path, file) in files {
            let key = format!("file-{}", self.texts.len() + self.binaries.len());
            let mut item = json!({"key": key, "path": path.to_string_lossy()});
            if file.is_executable {
                item["mode"] = EXECUTABLE.into();
            }
            items.push(item);
            match str::from_utf8(&file.content) {
                Ok(text) => self.texts.insert(key, text.into()),
                Err(_) => self.binaries.insert(key, BASE64_STANDARD.encode(&file.content).into()),
            };
        }
        self.volumes.push(json!({"name": volume, "configMap": {"name": UNNAMED, "items": items}}));
        self.mounts.push(json!({"name": volume, "mountPath": folder, "readOnly": true}));
    }
}
