//! The Job, and the ConfigMap that carries a user's own folder and a private CA to it.

use std::path::Path;

use anyhow::{Context as _, ensure};
use pawl_phases::Pipeline;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::invocation::Invocation;
use super::names::{Names, labels, object, unexpanded};
use super::{Arguments, patch};
use crate::context::Context;
use crate::recorded::Flag;

const PHASES_MOUNT: &str = "/phases";
const CA_MOUNT: &str = "/ca";
const CA_FILE: &str = "ca.crt";
const USER: u32 = 65532;
/// A ConfigMap holds 1 MiB, but `kubectl apply` copies it into an annotation, and those hold 256 KiB.
const MAX_FILES_BYTES: usize = 200 << 10;
/// Stands for the ConfigMap's name until that is known.
const UNNAMED: &str = "";

pub(super) fn manifests(
    pipeline: &Pipeline,
    names: &Names,
    arguments: &Arguments,
    context: &Context,
) -> anyhow::Result<Vec<Value>> {
    let Invocation { mut flags, variables: secrets } = Invocation::new(pipeline, names, &arguments.run, context)?;
    let mut variables = [vec![json!({"name": "HOME", "value": "/tmp"})], secrets].concat();
    variables.extend(arguments.proxy.variables(names)?);

    let mut disk = Disk::new();
    let mut folder = arguments.run.selection.pipeline.as_str();
    if !pipeline.own_files.is_empty() {
        disk.mount("phases", PHASES_MOUNT, &pipeline.own_files);
        folder = PHASES_MOUNT;
    }
    if let Some(file) = &context.options.repository_ca {
        disk.mount("ca", CA_MOUNT, &[(CA_FILE.into(), certificates(file)?)]);
        flags.push(Flag::new("repository-ca", format!("{CA_MOUNT}/{CA_FILE}")));
        // Helm fetches charts by itself, and trusts what it finds in these folders.
        variables.push(json!({"name": "SSL_CERT_DIR", "value": format!("/etc/ssl/certs:{CA_MOUNT}")}));
    }
    let size: usize = disk.files.values().filter_map(Value::as_str).map(str::len).sum();
    let most = MAX_FILES_BYTES >> 10;
    ensure!(size <= MAX_FILES_BYTES, "the Job's files are larger than the {most} KiB that can travel in a ConfigMap");

    let words = ["run".to_owned(), folder.to_owned()].into_iter().chain(flags.iter().map(Flag::as_word));
    let container = json!({
        "name": "pawl", "image": arguments.image, "imagePullPolicy": "IfNotPresent", "command": ["pawl"],
        "args": words.map(|word| unexpanded(&word)).collect::<Vec<_>>(),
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
    let digest = Sha256::digest(json!([job, disk.files]).to_string());
    let name = format!("{}-{}", names.account, hex::encode(&digest[..4]));
    fill_in(&name, &mut job);
    let has_files = !disk.files.is_empty();
    let files =
        has_files.then(|| object("v1", "ConfigMap", Some(&names.namespace), &name, json!({"data": disk.files})));
    Ok(files.into_iter().chain([job]).collect())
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
    files: Map<String, Value>,
    volumes: Vec<Value>,
    mounts: Vec<Value>,
}

impl Disk {
    fn new() -> Self {
        Self {
            files: Map::new(),
            volumes: vec![json!({"name": "tmp", "emptyDir": {}})],
            mounts: vec![json!({"name": "tmp", "mountPath": "/tmp"})],
        }
    }

    /// `files` are paths below `folder`, each with its text.
    fn mount(&mut self, volume: &str, folder: &str, files: &[(String, String)]) {
        let mut items = Vec::new();
        for (path, text) in files {
            let key = format!("file-{}", self.files.len());
            items.push(json!({"key": key, "path": path}));
            self.files.insert(key, json!(text));
        }
        self.volumes.push(json!({"name": volume, "configMap": {"name": UNNAMED, "items": items}}));
        self.mounts.push(json!({"name": volume, "mountPath": folder, "readOnly": true}));
    }
}
