//! `pawl job`: the manifests that run a pipeline in the cluster.

use std::collections::BTreeMap;

use anyhow::{Context as _, bail};
use pawl_engine::Inputs;
use pawl_phases::model::Permission;
use pawl_phases::{Pipeline, yaml};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::run::assignment;
use crate::Context;
use crate::display::print;

const PHASES_MOUNT: &str = "/phases";
const USER: u32 = 65532;
/// A ConfigMap holds 1 MiB, but `kubectl apply` copies it into an annotation, and those hold 256 KiB.
const MAX_PHASES_BYTES: usize = 200 << 10;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// `harvester`, `rancher`, or a folder with a pipeline.yaml
    pipeline: String,
    /// The image that holds pawl. `harvester` needs the overlay image, which has the share folder
    #[arg(long)]
    image: String,
    /// Give an input
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// Override a pre-check
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    skip_check: Vec<String>,
}

pub(super) fn run(arguments: &Arguments, context: &Context) -> anyhow::Result<()> {
    let pipeline = Pipeline::load(&arguments.pipeline)?;
    let printer = Printer { pipeline: &pipeline, account: format!("pawl-{}", &*pipeline.definition.name) };
    let manifests = [printer.access(), printer.workload(arguments)?].concat();
    if context.json {
        print(format!("{:#}", json!({"apiVersion": "v1", "kind": "List", "items": manifests})));
        return Ok(());
    }
    let reasons = pipeline.definition.permissions.iter().filter_map(|rule| rule.why.as_ref());
    reasons
        .flat_map(|why| why.split(char::is_control))
        .filter(|line| !line.is_empty())
        .for_each(|line| print(format!("# {line}")));
    manifests.iter().for_each(|manifest| print(format!("---\n{}", yaml::print(manifest).trim_end())));
    Ok(())
}

struct Printer<'a> {
    pipeline: &'a Pipeline,
    /// The name of the ServiceAccount and of its roles.
    account: String,
}

impl Printer<'_> {
    fn namespace(&self) -> &str {
        &self.pipeline.definition.journal.namespace
    }

    fn object(&self, api_version: &str, kind: &str, namespace: Option<&str>, name: &str, mut body: Value) -> Value {
        (body["apiVersion"], body["kind"]) = (api_version.into(), kind.into());
        body["metadata"] = json!({"name": name, "labels": {"app.kubernetes.io/name": "pawl"}});
        namespace.iter().for_each(|namespace| body["metadata"]["namespace"] = (*namespace).into());
        body
    }

    /// The ServiceAccount, with what the pipeline declares and what every run needs for its journal.
    fn access(&self) -> Vec<Value> {
        let journal = vec![
            json!({"apiGroups": [""], "resources": ["configmaps", "secrets"], "verbs": ["get", "list", "watch", "create", "update", "patch", "delete"]}),
            json!({"apiGroups": [""], "resources": ["events"], "verbs": ["create"]}),
        ];
        let mut roles = BTreeMap::from([(Some(self.namespace()), journal)]);
        for permission in &self.pipeline.definition.permissions {
            roles.entry(permission.namespace.as_deref()).or_default().extend(rules(permission));
        }
        let mut objects = vec![self.object("v1", "ServiceAccount", Some(self.namespace()), &self.account, json!({}))];
        for (namespace, rules) in roles {
            let (rbac, kind) =
                ("rbac.authorization.k8s.io/v1", if namespace.is_some() { "Role" } else { "ClusterRole" });
            let binding = json!({
                "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": self.account},
                "subjects": [{"kind": "ServiceAccount", "namespace": self.namespace(), "name": self.account}],
            });
            objects.push(self.object(rbac, kind, namespace, &self.account, json!({"rules": rules})));
            objects.push(self.object(rbac, &format!("{kind}Binding"), namespace, &self.account, binding));
        }
        objects
    }

    /// The Job and, for a user's own folder, the ConfigMap that carries it.
    fn workload(&self, arguments: &Arguments) -> anyhow::Result<Vec<Value>> {
        let files = &self.pipeline.own_files;
        let (options, secrets) = self.inputs(arguments)?;
        let pipeline = if files.is_empty() { &arguments.pipeline } else { PHASES_MOUNT };
        // The kubelet expands $(NAME) in arguments, and $$ stands for $.
        let words: Vec<_> = ["run".into(), pipeline.into()]
            .into_iter()
            .chain(options)
            .map(|word: String| word.replace('$', "$$"))
            .collect();
        // A Job cannot be changed, so one that differs gets another name.
        let name = format!(
            "{}-{}",
            self.account,
            hex::encode(&Sha256::digest(json!([arguments.image, words, files]).to_string())[..4])
        );
        let (mut objects, mut volumes) = (Vec::new(), vec![json!({"name": "tmp", "emptyDir": {}})]);
        let mut mounts = vec![json!({"name": "tmp", "mountPath": "/tmp"})];
        if !files.is_empty() {
            if files.iter().map(|(_, text)| text.len()).sum::<usize>() > MAX_PHASES_BYTES {
                bail!(
                    "the pipeline's files are larger than the {} KiB that can travel in a ConfigMap",
                    MAX_PHASES_BYTES >> 10
                );
            }
            let keyed = || files.iter().enumerate().map(|(index, file)| (format!("file-{index}"), file));
            let data: Value = keyed().map(|(key, (_, text))| (key, json!(text))).collect();
            let items: Vec<_> = keyed().map(|(key, (path, _))| json!({"key": key, "path": path})).collect();
            objects.push(self.object("v1", "ConfigMap", Some(self.namespace()), &name, json!({"data": data})));
            volumes.push(json!({"name": "phases", "configMap": {"name": name, "items": items}}));
            mounts.push(json!({"name": "phases", "mountPath": PHASES_MOUNT, "readOnly": true}));
        }
        let container = json!({
            "name": "pawl", "image": arguments.image, "imagePullPolicy": "IfNotPresent", "command": ["pawl"], "args": words,
            "env": ([vec![json!({"name": "HOME", "value": "/tmp"})], secrets].concat()),
            "resources": {"requests": {"cpu": "100m", "memory": "256Mi"}},
            "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}, "readOnlyRootFilesystem": true},
            "volumeMounts": mounts,
        });
        let pod = json!({
            "serviceAccountName": self.account, "restartPolicy": "Never", "containers": [container], "volumes": volumes,
            "securityContext": {"runAsNonRoot": true, "runAsUser": USER, "runAsGroup": USER, "seccompProfile": {"type": "RuntimeDefault"}},
        });
        let on_exit = |action, codes: &[u8]| json!({"action": action, "onExitCodes": {"containerName": "pawl", "operator": "In", "values": codes}});
        let rules = [
            json!({"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]}),
            on_exit("Ignore", &[143]),
            on_exit("FailJob", &[2, 3, 4]),
        ];
        let template = json!({"metadata": {"labels": {"app.kubernetes.io/name": "pawl"}}, "spec": pod});
        let spec = json!({"backoffLimit": 6, "podReplacementPolicy": "Failed", "podFailurePolicy": {"rules": rules}, "template": template});
        objects.push(self.object("batch/v1", "Job", Some(self.namespace()), &name, json!({"spec": spec})));
        Ok(objects)
    }

    /// The options of `pawl run`, and the variables that take sensitive inputs from a Secret that the operator makes.
    fn inputs(&self, arguments: &Arguments) -> anyhow::Result<(Vec<String>, Vec<Value>)> {
        let secret = format!("{}-inputs", self.account);
        let (mut set, mut options, mut variables) = (arguments.set.clone(), Vec::new(), Vec::new());
        for (name, input) in &self.pipeline.definition.inputs {
            let given = arguments.set.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.clone());
            if !input.sensitive {
                let value = given.or_else(|| std::env::var(input.env.as_ref()?).ok());
                options.extend(value.map(|value| format!("--set={name}={value}")));
                continue;
            }
            if given.is_some() {
                bail!(
                    "input {name} is sensitive, and would show in the Job: put it under the key {name} of Secret {}/{secret}",
                    self.namespace()
                );
            }
            let variable = input
                .env
                .as_ref()
                .with_context(|| format!("input {name} is sensitive, so it needs an `env` to reach a Job"))?;
            variables.push(json!({"name": variable, "valueFrom": {"secretKeyRef": {"name": secret, "key": name, "optional": !input.required}}}));
            set.extend(input.required.then(|| (name.clone(), "from the Secret".into())));
        }
        Inputs::resolve(self.pipeline, &set, |name| std::env::var(name).ok(), false)?;
        pawl_engine::Options { skip_checks: arguments.skip_check.clone(), ..Default::default() }
            .validate(self.pipeline)?;
        options.extend(arguments.skip_check.iter().map(|id| format!("--skip-check={id}")));
        Ok((options, variables))
    }
}

/// One rule for each API group.
fn rules(permission: &Permission) -> Vec<Value> {
    let mut groups = BTreeMap::<&str, Vec<String>>::new();
    for name in &permission.resources {
        let (resource, subresource) = name.split_at(name.find('/').unwrap_or(name.len()));
        let (plural, group) = resource.split_once('.').unwrap_or((resource, ""));
        groups.entry(group).or_default().push(format!("{plural}{subresource}"));
    }
    groups
        .iter()
        .map(|(group, resources)| json!({"apiGroups": [group], "resources": resources, "verbs": permission.verbs}))
        .collect()
}
