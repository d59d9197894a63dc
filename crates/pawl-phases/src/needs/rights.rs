//! The requests that each kind of source and step makes, as permissions.
//!
//! Nothing is granted on a guess that could reach too far: a namespace that is not known never becomes all of them.

use serde_json::Value;

use super::foresight::{Foresight, is_known};
use super::{Survey, objects_in};
use crate::model::{Action, IfAbsent, OnAbort, Permission, Read, Source, Step, Template};

const READ: &[&str] = &["get", "list", "watch"];
const WRITE: &[&str] = &["get", "list", "watch", "create", "update", "patch", "delete"];
/// Of the kinds in Kubernetes' oldest groups, those that have no namespace.
const CLUSTER_WIDE: [&str; 3] = ["Namespace", "Node", "PersistentVolume"];
const OLDEST_GROUPS: [&str; 5] = ["", "apps", "autoscaling", "batch", "policy"];

#[derive(Clone, Default, PartialEq)]
enum Namespace {
    /// Also for a kind that has none.
    All,
    Named(String),
    #[default]
    Unknown,
}

/// Some objects, as far as they are known.
#[derive(Clone, Default)]
pub(super) struct Place {
    resource: Option<String>,
    namespace: Namespace,
}

impl Namespace {
    fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::All,
            Value::String(name) if is_known(name) => Self::Named(name.clone()),
            _ => Self::Unknown,
        }
    }

    fn in_template(template: &Template, foresight: &Foresight) -> Self {
        Self::of(&foresight.partly(template))
    }

    fn with(&self, resource: &str) -> Place {
        Place { resource: Some(resource.into()), namespace: self.clone() }
    }
}

impl Place {
    /// Only a cluster knows a kind's plural. This is the rule by which nearly all are formed.
    fn of_manifest(manifest: &Value) -> Self {
        let known = |field: &str| manifest[field].as_str().filter(|text| is_known(text));
        let Some((kind, version)) = known("kind").zip(known("apiVersion")) else { return Self::default() };
        let group = version.rsplit_once('/').map_or("", |(group, _)| group);
        let name = kind.to_lowercase();
        let plural = match name.strip_suffix('y') {
            _ if name == "endpoints" => name.clone(),
            Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
            _ if ["s", "x", "ch", "sh"].iter().any(|end| name.ends_with(end)) => format!("{name}es"),
            _ => format!("{name}s"),
        };
        let has_namespaces = OLDEST_GROUPS.contains(&group) && !CLUSTER_WIDE.contains(&kind);
        let namespace = match Namespace::of(&manifest["metadata"]["namespace"]) {
            _ if !manifest["metadata"].is_object() => Namespace::Unknown,
            Namespace::All if has_namespaces => Namespace::Named("default".into()),
            namespace => namespace,
        };
        namespace.with(format!("{plural}.{group}").trim_end_matches('.'))
    }

    fn subresource(&self, name: &str) -> Self {
        Self { resource: self.resource.as_ref().map(|resource| format!("{resource}/{name}")), ..self.clone() }
    }
}

/// Where the namespace is unknown, a rule for any will do: its author knows better.
fn allows(rule: &Permission, namespace: &Namespace, resource: &str, verb: &str) -> bool {
    let whole = resource.split('/').next().unwrap_or_default();
    let all_of_its_group = whole.split_once('.').map_or_else(|| "*".into(), |(_, group)| format!("*.{group}"));
    let is_there = match (&rule.namespace, namespace) {
        (None, _) | (_, Namespace::Unknown) => true,
        (Some(own), Namespace::Named(name)) => own == name,
        (Some(_), Namespace::All) => false,
    };
    is_there
        && rule.resources.iter().any(|name| [resource, &all_of_its_group, "*.*"].contains(&name.as_str()))
        && rule.verbs.iter().any(|own| own == verb || own == "*")
}

impl Survey<'_> {
    fn is_declared(&self, namespace: &Namespace, resource: &str, verb: &str) -> bool {
        self.pipeline.definition.permissions.iter().any(|rule| allows(rule, namespace, resource, verb))
    }

    fn need(&mut self, Place { resource, namespace }: &Place, verbs: &[&'static str]) {
        let Some(resource) = resource else {
            return self.need_unknown(namespace, "objects of a kind that only the run will know");
        };
        let lacking: Vec<_> = verbs.iter().copied().filter(|it| !self.is_declared(namespace, resource, it)).collect();
        let namespace = match namespace {
            _ if lacking.is_empty() => return,
            Namespace::All => None,
            Namespace::Named(name) => Some(name.clone()),
            Namespace::Unknown => {
                let what = format!("{} on {resource}, in a namespace that only the run will know", lacking.join(", "));
                return self.doubt(&format!("lacks {what}: add that to `permissions`"));
            }
        };
        self.verbs.entry((namespace, resource.clone())).or_default().extend(lacking);
    }

    fn need_unknown(&mut self, namespace: &Namespace, what: &str) {
        if !self.is_declared(namespace, "*.*", "*") {
            self.doubt(&format!("gets no rights to {what}: see to it that `permissions` has them"));
        }
    }

    pub(super) fn permissions(&self) -> Vec<Permission> {
        let mut permissions = Vec::new();
        for ((namespace, resource), verbs) in &self.verbs {
            let verbs = verbs.iter().map(ToString::to_string).collect();
            permissions.push(Permission {
                resources: vec![resource.clone()],
                verbs,
                namespace: namespace.clone(),
                why: None,
            });
        }
        permissions
    }

    /// Gives what the source selects.
    pub(super) fn rights_of_source(&mut self, source: &Source, foresight: &Foresight) -> Place {
        let namespace = source.namespace.as_ref().map_or(Namespace::All, |it| Namespace::in_template(it, foresight));
        match source.kind() {
            Read::Resource(resource) => {
                let place = Place { resource: foresight.text(resource), namespace };
                self.need(&place, READ);
                return place;
            }
            Read::Release(_) => self.need(&namespace.with("secrets"), READ),
            Read::Rehearse(helm) => self.release(&Namespace::in_template(&helm.namespace, foresight)),
            Read::Kubelets(_) => {
                self.need(&Namespace::All.with("nodes"), &["list"]);
                self.need(&Namespace::All.with("nodes/proxy"), &["get"]);
            }
            _ => {}
        }
        Place::default()
    }

    /// Helm keeps a release in Secrets. The rest tells whether a deletion would lose data.
    fn release(&mut self, namespace: &Namespace) {
        self.need(&namespace.with("secrets"), WRITE);
        self.need(&namespace.with("persistentvolumeclaims"), &["list"]);
        self.need(&namespace.with("namespaces"), &["get"]);
        self.need_unknown(namespace, "the objects of its chart");
    }

    fn edit(&mut self, step: &Step, target: &Place, may_create: bool) {
        self.need(target, &["get", "patch"]);
        if may_create {
            self.need(target, if step.on_abort == OnAbort::Restore { &["create", "delete"] } else { &["create"] });
        }
    }

    pub(super) fn rights_of_step(&mut self, step: &Step, target: &Place, foresight: &Foresight) {
        let namespace = |template: &Template| Namespace::in_template(template, foresight);
        let everywhere = |resource: &str| Namespace::All.with(resource);
        match step.action() {
            Action::Edit(edit) if edit.status => self.need(&target.subresource("status"), &["patch"]),
            Action::Edit(edit) => self.edit(step, target, edit.if_absent == IfAbsent::Create),
            Action::Delete(_) => self.need(target, &["delete"]),
            Action::Probe(_) => self.need(target, &["patch"]),
            Action::Apply(apply) => {
                for manifest in objects_in(&foresight.partly(&apply.objects)) {
                    let place = Place::of_manifest(manifest);
                    self.edit(step, &place, true);
                    if place.resource.is_some_and(|it| it.ends_with(".rbac.authorization.k8s.io")) {
                        self.need_unknown(&place.namespace, "what its roles allow, which only a holder may grant");
                    }
                }
            }
            Action::Helm(helm) => self.release(&namespace(&helm.namespace)),
            Action::HelmRollback(rollback) => self.release(&namespace(&rollback.namespace)),
            Action::ManagedChart(chart) => {
                let charts = namespace(&chart.namespace).with("managedcharts.management.cattle.io");
                self.need(&charts, READ);
                self.edit(step, &charts, chart.if_absent == IfAbsent::Create);
                self.need(&charts.namespace.with("bundles.fleet.cattle.io"), READ);
                self.need(&everywhere("bundledeployments.fleet.cattle.io"), READ);
            }
            Action::NodePlan(plan) => {
                self.need(&namespace(&plan.namespace).with("plans.upgrade.cattle.io"), WRITE);
                self.need(&everywhere("nodes"), READ);
            }
            Action::Drain(drain) => {
                self.need(&everywhere("nodes"), &["get", "list", "watch", "patch"]);
                self.need(&everywhere("pods"), READ);
                self.need(&everywhere("daemonsets.apps"), &["get"]);
                self.need(&everywhere("poddisruptionbudgets.policy"), &["list", "watch"]);
                let (resource, verb) =
                    if drain.disable_eviction { ("pods", "delete") } else { ("pods/eviction", "create") };
                self.need(&everywhere(resource), &[verb]);
            }
            Action::Job(job) => {
                let jobs = namespace(&job.namespace).with("jobs.batch");
                self.need(&jobs, &["get", "list", "watch", "create"]);
                self.need(&jobs, if step.on_abort == OnAbort::Restore { &["delete"] } else { &[] });
                self.need(&jobs.namespace.with("pods"), READ);
                self.need(&jobs.namespace.with("pods/log"), &["get"]);
            }
            Action::Exec(_) if self.pipeline.definition.permissions.is_empty() => {
                self.need_unknown(&Namespace::Unknown, "whatever its program asks of the cluster");
            }
            Action::Exec(_) | Action::Extract(_) | Action::HostFile(_) | Action::OsImage(_) => {}
            Action::Capture(_) | Action::Check(_) | Action::Wait(_) | Action::Approve(_) | Action::Group(_) => {}
        }
    }
}
