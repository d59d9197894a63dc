//! The `edit` step.

use pawl_phases::model::{Edit, IfAbsent, IfRewritten, Target};
use serde_json::{Value, json};

use super::context::StepContext;
use crate::cluster::Address;
use crate::effects::ObjectWrite;
use crate::sources::Bound;
use crate::stop::Result;

pub(super) async fn edit<'a>(context: &mut StepContext<'a, '_>, edit: &'a Edit) -> Result<()> {
    let target = aim(context, &edit.target).await?;
    if edit.if_absent == IfAbsent::Skip {
        look_for_kind(context, &edit.target, &target).await?;
    }
    let jq = context.scope.bind(&edit.jq).await?;
    let mut write = editing(context, &target, edit.if_absent, |object| edited(&jq, object)).await?;
    (write.status, write.repeatable) = (edit.status, edit.if_rewritten == IfRewritten::Replan);
    context.write(&context.operation("edit"), write).await.map(drop)
}

pub(super) async fn aim<'a>(context: &mut StepContext<'a, '_>, target: &'a Target) -> Result<Address> {
    let address = context.scope.address(target).await?;
    Ok(context.aim(address))
}

/// An object of a kind that is not served is absent too, but that may be a slip of the pen.
pub(super) async fn look_for_kind<'a>(
    context: &StepContext<'a, '_>,
    target: &'a Target,
    address: &Address,
) -> Result<()> {
    let (scope, resource) = (&context.scope, &address.resource);
    let find = async || scope.connection().cluster.served(resource, None).await;
    if scope.target(target).source.optional || scope.retry.request(resource, find).await?.is_some() {
        return Ok(());
    }
    scope.pass_over_unserved(resource).await
}

/// The write that changes an object with a function.
pub(super) async fn editing<'a: 'w, 'w>(
    context: &StepContext<'a, '_>,
    target: &Address,
    if_absent: IfAbsent,
    change: impl Fn(&Value) -> Result<Value> + 'w,
) -> Result<ObjectWrite<'w>> {
    let blank = if if_absent == IfAbsent::Create { Some(blank(context, target).await?) } else { None };
    let absent = context.mode.lacks(target);
    Ok(ObjectWrite::new(target.clone(), context.scope.retry.clone(), move |live| match live.or(blank.as_ref()) {
        Some(object) => change(object).map(Some),
        None if if_absent == IfAbsent::Skip => Ok(None),
        None => Err(absent.clone()),
    }))
}

/// An object with only its kind and its name.
async fn blank(context: &StepContext<'_, '_>, target: &Address) -> Result<Value> {
    let cluster = &context.scope.connection().cluster;
    let served = context.await_kind(&target.resource, async || cluster.served(&target.resource, None).await).await?;
    let mut blank = json!({"apiVersion": served.api_version, "kind": served.kind, "metadata": {"name": target.name}});
    if let Some(namespace) = &target.namespace {
        blank["metadata"]["namespace"] = namespace.as_str().into();
    }
    Ok(blank)
}

/// Runs an edit, which must give the same object back.
pub(super) fn edited(jq: &Bound, object: &Value) -> Result<Value> {
    let wanted = jq.applied_to(object)?;
    let identity =
        ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace", "/metadata/uid", "/metadata/resourceVersion"];
    match identity.iter().find(|pointer| wanted.pointer(pointer) != object.pointer(pointer)) {
        Some(pointer) => Err(jq.complaint(&format!("it must give the whole object, and may not change {pointer}"))),
        None => Ok(wanted),
    }
}
