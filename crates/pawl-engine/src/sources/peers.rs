//! The sources that ask a cluster's other servers. Each is asked once, and one that does not answer fails nothing.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use pawl_images::network::served_certificate;
use pawl_phases::certificate;
use pawl_phases::jq::Data;
use pawl_phases::model::{Source, Template};
use serde_json::{Map, Value, json};
use tokio::time::timeout;

use super::Scope;
use crate::cluster::Selection;
use crate::stop::Result;

const DEADLINE: Duration = Duration::from_secs(10);
const AT_ONCE: usize = 8;

pub(super) async fn kubelets<'a>(scope: &mut Scope<'a, '_>, source: &'a Source, path: &'a Template) -> Result<Value> {
    let (path, keep) = (scope.text(path).await?, scope.maybe_bind(source.keep.as_ref()).await?);
    let (cluster, all) = (&scope.connection().cluster, Selection::all("nodes", None));
    let list = async || {
        let mut names = Vec::new();
        let name_of = |node: Value| node["metadata"]["name"].as_str().map(String::from);
        cluster.list(&all, |node| node.parse().map(|node| names.extend(name_of(node)))).await?;
        Ok(names)
    };
    let keeping = source.keep.as_ref().map(|keep| format!(", as `{}` keeps it", keep.text())).unwrap_or_default();
    let ask_live = async |node: &str| {
        let answer = timeout(DEADLINE, cluster.ask_kubelet(node, &path)).await.ok().and_then(|answer| answer.ok());
        let kept = match (answer, &keep) {
            (Some(answer), Some(keep)) => keep.shown(&Data::from(&answer))?.into_iter().next(),
            (answer, _) => answer,
        };
        Ok(kept.unwrap_or_default())
    };
    let ask = async |node: String| {
        let question = format!("{path} of the kubelet of {node}{keeping}");
        let answer = cluster.ask_elsewhere(question, ask_live(&node)).await?;
        Ok((node, answer))
    };
    let nodes = match &source.name {
        Some(name) => scope.maybe_text(Some(name)).await?.into_iter().collect(),
        None => scope.retry.request(&all, list).await?,
    };
    stream::iter(nodes).map(|node| ask(node)).buffered(AT_ONCE).try_collect::<Map<_, _>>().await.map(Value::Object)
}

pub(super) async fn certificates<'a>(scope: &mut Scope<'a, '_>, addresses: &'a Template) -> Result<Value> {
    let cluster = &scope.connection().cluster;
    let ask_live = async |address: &str| {
        let served = served_certificate(address, DEADLINE).await;
        Ok(json!(served.and_then(|served| certificate::expiry(&served)).map(|expiry| [expiry])))
    };
    let ask = async |address: String| {
        let answer = cluster.ask_elsewhere(format!("the certificate of {address}"), ask_live(&address)).await?;
        Result::Ok((address, answer))
    };
    let addresses = stream::iter(scope.texts(addresses).await?);
    let answers: Vec<_> = addresses.map(|address| ask(address)).buffered(AT_ONCE).try_collect().await?;
    Ok(answers.into_iter().filter(|(_, answer)| !answer.is_null()).collect())
}
