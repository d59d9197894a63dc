//! The steps that write one object: edit, delete, managedChart and nodePlan.

use pawl_phases::jq::Data;
use pawl_phases::model::{Delete, Edit, IfAbsent, IfRewritten, ManagedChart, NodePlan, OnAbort, Target, Template};
use serde_json::{Value, json};

use super::Task;
use crate::Reason;
use crate::cluster::Address;
use crate::scope::Bound;
use crate::stop::Result;
use crate::wait::Condition;
use crate::write::{Wish, Write};

/// What a ManagedChart gets if it has no timeout. Without one, Fleet does not wait for a chart's workloads.
const CHART_TIMEOUT_SECONDS: u64 = 600;
/// Rancher gives the Bundle of a ManagedChart with a longer name a shortened one, which the wait would not find.
const LONGEST_CHART_NAME: usize = 48;
/// system-upgrade-controller uses a Plan's name in a label's key, and does not shorten it.
const LONGEST_PLAN_NAME: usize = 63;

impl<'a> Task<'a, '_> {
    /// Makes a write, or in a plan shows it. Gives the server's reply, if there was one.
    pub(crate) async fn write(&mut self, write: &Write, wish: impl Wish) -> Result<Option<Value>> {
        if self.run.ledger.is_written(&write.key) {
            return Ok(None);
        }
        let masker = &self.run.link.masker;
        let wish = |live: Option<&Value>| {
            let wanted = wish(live)?;
            live.into_iter()
                .chain(&wanted)
                .filter(|_| write.target.resource == "secrets")
                .for_each(|secret| masker.learn_secret(secret));
            Ok(wanted)
        };
        self.scope.view.forget();
        self.aims_at = Some(write.target.clone());
        let reply = match self.run.holder {
            Some(holder) => write.make(holder, &self.scope.patience, wish).await?,
            None => self.plan_write(write, wish).await.map(|()| None)?,
        };
        self.aims_at = None;
        Ok(reply)
    }

    pub(super) fn describe(&self, operation: &str, target: &Address) -> Write {
        let (restorable, sensitive) = (self.step.on_abort == OnAbort::Restore, self.is_sensitive());
        Write { restorable, sensitive, ..Write::new(self.operation(operation), target.clone()) }
    }

    async fn aim(&mut self, target: &'a Target) -> Result<Address> {
        let target = self.scope.address(self.scope.source(target)).await?;
        Ok(self.aims_at.insert(target).clone())
    }

    async fn aim_by_name(
        &mut self,
        resource: &str,
        namespace: &'a Template,
        name: &'a Template,
        longest: usize,
    ) -> Result<Address> {
        let target = Address::new(resource, Some(&self.scope.text(namespace).await?), &self.scope.text(name).await?);
        if target.name.len() > longest {
            return Err(self.scope.bad(format!("{target}: its name is longer than {longest} characters")));
        }
        Ok(self.aims_at.insert(target).clone())
    }

    pub(super) async fn edit(&mut self, edit: &'a Edit) -> Result<()> {
        let target = self.aim(&edit.target).await?;
        let jq = self.scope.bind(&edit.jq).await?;
        let repeatable = edit.if_rewritten == IfRewritten::Replan;
        let write = Write { status: edit.status, repeatable, ..self.describe("edit", &target) };
        self.edit_with(&write, edit.if_absent, |object| edited(&jq, object)).await.map(drop)
    }

    async fn edit_with(
        &mut self,
        write: &Write,
        if_absent: IfAbsent,
        change: impl Fn(&Value) -> Result<Value>,
    ) -> Result<Option<Value>> {
        let target = &write.target;
        let blank = if if_absent == IfAbsent::Create { Some(self.blank(target).await?) } else { None };
        let absent = match self.run.holder {
            Some(_) => Reason::Failed.because(format!("{target} does not exist")),
            None => Reason::Unknown.because("it does not exist now, and must by then"),
        };
        self.write(write, |live| match live.or(blank.as_ref()) {
            Some(object) => change(object).map(Some),
            None if if_absent == IfAbsent::Skip => Ok(None),
            None => Err(absent.clone()),
        })
        .await
    }

    /// An object with only its kind and its name.
    async fn blank(&self, target: &Address) -> Result<Value> {
        let cluster = &self.run.link.cluster;
        let served = self.await_kind(&target.resource, async || cluster.served(&target.resource, None).await).await?;
        let mut blank =
            json!({"apiVersion": served.api_version, "kind": served.kind, "metadata": {"name": target.name}});
        if let Some(namespace) = &target.namespace {
            blank["metadata"]["namespace"] = namespace.as_str().into();
        }
        Ok(blank)
    }

    pub(super) async fn delete(&mut self, delete: &'a Delete) -> Result<()> {
        let target = self.aim(&delete.target).await?;
        let only_if = self.scope.maybe_bind(delete.only_if.as_ref()).await?;
        self.write(&self.describe("delete", &target), |live| match (live, &only_if) {
            (Some(live), Some(only_if)) if !only_if.truth(&Data::from(live))? => Ok(Some(live.clone())),
            _ => Ok(None),
        })
        .await
        .map(drop)
    }

    pub(super) async fn managed_chart(&mut self, chart: &'a ManagedChart) -> Result<()> {
        let target = self
            .aim_by_name("managedcharts.management.cattle.io", &chart.namespace, &chart.name, LONGEST_CHART_NAME)
            .await?;
        let version = self.scope.maybe_text(chart.version.as_ref()).await?;
        let jq = self.scope.maybe_bind(chart.jq.as_ref()).await?;
        let deployed = |live: &Value| {
            let mut wanted = jq.as_ref().map_or_else(|| Ok(live.clone()), |jq| edited(jq, live))?;
            let spec = &mut wanted["spec"];
            if !spec.is_object() {
                return Err(Reason::Failed.because(format!("{target}: its spec must be a map")));
            }
            version.iter().for_each(|version| spec["version"] = version.as_str().into());
            // Removed rather than set to false, which Rancher would drop the next time that it writes the object.
            spec.as_object_mut().and_then(|spec| spec.remove("paused"));
            if spec["timeoutSeconds"].as_u64().unwrap_or(0) == 0 {
                spec["timeoutSeconds"] = CHART_TIMEOUT_SECONDS.into();
            }
            Ok(wanted)
        };
        let stored = self.edit_with(&self.describe("deploy", &target), chart.if_absent, deployed).await?;
        self.wait(Condition::ManagedChart { chart: target.clone(), version }, stored.map(|stored| (target, stored)))
            .await
    }

    pub(super) async fn node_plan(&mut self, plan: &'a NodePlan) -> Result<()> {
        let target =
            self.aim_by_name("plans.upgrade.cattle.io", &plan.namespace, &plan.name, LONGEST_PLAN_NAME).await?;
        let mut manifest = json!({"spec": self.scope.render(&plan.spec).await?});
        if let Some(labels) = &plan.labels {
            manifest["metadata"]["labels"] = self.scope.render(labels).await?;
        }
        let create = Write { restorable: true, repeatable: true, ..self.describe("create", &target) };
        let stored = self
            .edit_with(&create, IfAbsent::Create, |object| Ok(super::manifest::laid_over(object, &manifest)))
            .await?;
        let delete = Write { restorable: false, ..self.describe("delete", &target) };
        // Once the delete is journalled, the Plan had completed, and may be gone.
        if !self.run.ledger.has_begun_writing(&delete.key) {
            self.wait(Condition::NodePlan(target.clone()), stored.map(|stored| (target, stored))).await?;
        }
        self.write(&delete, |_| Ok(None)).await.map(drop)
    }
}

/// Runs an edit, which must give the same object back.
fn edited(jq: &Bound, object: &Value) -> Result<Value> {
    let wanted = jq.one(&Data::from(object))?;
    let identity =
        ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace", "/metadata/uid", "/metadata/resourceVersion"];
    match identity.iter().find(|pointer| wanted.pointer(pointer) != object.pointer(pointer)) {
        Some(pointer) => Err(jq.complaint(&format!("it must give the whole object, and may not change {pointer}"))),
        None => Ok(wanted),
    }
}
