//! The data that goes when Helm deletes some objects, or scales a StatefulSet down.
//!
//! Data is what a claim, a volume, a namespace or a CRD holds. The search begins at all of those that a deletion could
//! reach, and follows their owners upwards. What the caller may not read counts as a loss, since it may be one.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde_json::{Value, json};

use super::owners::{CRDS, Fate, NAMESPACES, Owners};
use crate::cluster::{Address, Selection};
use crate::event::first_few;
use crate::retry::RetryPolicy;
use crate::stop::Result;

const CLAIMS: &str = "persistentvolumeclaims";
const VOLUMES: &str = "persistentvolumes";
const STATEFUL_SETS: &str = "statefulsets.apps";
const HOLDS_DATA: [&str; 4] = [CLAIMS, VOLUMES, NAMESPACES, CRDS];
/// Helm does not delete an object that a manifest drops if, in the cluster, this annotation is exactly `keep`.
pub(super) const RESOURCE_POLICY: &str = "helm.sh/resource-policy";

/// Something that Helm does to an object, and that may cost data.
pub(super) struct Threat {
    /// Without a version.
    pub(super) target: Address,
    pub(super) live: Value,
    pub(super) how: How,
}

pub(super) enum How {
    Dropped,
    /// It has the name of a hook's object.
    ReplacedByHook,
    /// It becomes this.
    Changed(Value),
}

/// The data that one threat costs.
pub(crate) struct Loss {
    pub(crate) cause: Address,
    /// What goes with it.
    pub(crate) with: Vec<Address>,
    /// Why more may go than is known.
    pub(crate) unknown: Option<String>,
    pub(super) is_by_hook: bool,
    deed: String,
}

/// How an operator names an object in an order.
pub(crate) fn order_name(object: &Address) -> String {
    format!("{}/{}", object.resource, object.reference())
}

impl Loss {
    /// Whether it is only the loss of a CRD that has no objects.
    pub(crate) fn is_of_unused_kind(&self) -> bool {
        self.cause.resource == CRDS && self.with.is_empty() && self.unknown.is_none()
    }
}

impl std::fmt::Display for Loss {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "data would be lost: {}", self.deed)?;
        if !self.with.is_empty() {
            let names: Vec<_> = self.with.iter().map(Address::to_string).collect();
            write!(f, ", and with it {}", first_few(&names).join(", "))?;
        }
        self.unknown.iter().try_for_each(|why| write!(f, ", and it is unknown what goes with it ({why})"))
    }
}

/// What has been read of the cluster.
struct Search<'r> {
    retry: &'r RetryPolicy<'r>,
    owners: Owners,
    /// The objects that hold data, or are the data of a CRD. Each with its owners and, for a volume, its claim.
    data: BTreeMap<Address, Value>,
    /// The lists that were refused, each with the reason.
    refused: Vec<(Selection, String)>,
}

pub(super) async fn losses(threats: &[Threat], retry: &RetryPolicy<'_>) -> Result<Vec<Loss>> {
    let threats: Vec<_> = threats.iter().filter(|threat| threat.deletes() || threat.scales_claims_away()).collect();
    let deleted = threats.iter().filter(|threat| threat.deletes()).map(|threat| threat.target.clone()).collect();
    let owners = Owners { deleted, ..Owners::default() };
    let mut search = Search { retry, owners, data: BTreeMap::new(), refused: Vec::new() };
    let mut selections: BTreeSet<_> = threats.iter().flat_map(|threat| threat.reach()).collect();
    if selections.contains(&Selection::all(CLAIMS, None)) {
        selections.retain(|selection| selection.namespace.is_none());
    }
    for selection in selections {
        search.list(selection).await?;
    }
    search.read_owners().await?;
    let is_doomed = |it: &&Address| it.resource == CRDS && matches!(search.owners.fate(it), Fate::Goes(_));
    let definitions = search.data.keys().chain(&search.owners.deleted).filter(is_doomed);
    for resource in definitions.map(|definition| definition.name.clone()).collect::<BTreeSet<_>>() {
        search.list(Selection::all(&resource, None)).await?;
    }

    let fates: Vec<_> = search.data.keys().map(|address| (address, search.owners.fate(address))).collect();
    let mut losses = Vec::new();
    for threat in threats {
        let goes = |(address, fate): &&(&Address, Fate)| {
            **address != threat.target && (*fate == Fate::Goes(threat.target.clone()) || threat.takes_claim(address))
        };
        let mut with: Vec<_> = fates.iter().filter(goes).map(|(address, _)| (*address).clone()).collect();
        let claims = with.iter().chain([&threat.target]).filter_map(|address| search.data.get(address));
        with.extend(
            search.volumes_deleted_with(claims).await?.into_iter().filter(|it| !search.owners.deleted.contains(it)),
        );
        let unknown = search.blind_spot(threat, &with, &fates);
        if HOLDS_DATA.contains(&threat.target.resource.as_str()) || !with.is_empty() || unknown.is_some() {
            let is_by_hook = matches!(threat.how, How::ReplacedByHook);
            losses.push(Loss { cause: threat.target.clone(), with, unknown, is_by_hook, deed: threat.deed() });
        }
    }
    Ok(losses)
}

impl Search<'_> {
    async fn list(&mut self, selection: Selection) -> Result<()> {
        let connection = self.retry.connection;
        let outline = |object: Value| {
            let Value::String(name) = &object["metadata"]["name"] else { return None };
            let address = Address::new(&selection.resource, object["metadata"]["namespace"].as_str(), name);
            let outline =
                json!({"owners": object["metadata"]["ownerReferences"], "volume": object["spec"]["volumeName"]});
            object["metadata"]["deletionTimestamp"].is_null().then_some((address, outline))
        };
        let list = async || {
            let mut found = Vec::new();
            let listing = connection.cluster.list(&selection, |listed| {
                found.extend(connection.overlay.over(&selection, listed.parse()?).and_then(outline));
                Ok(())
            });
            match listing.await {
                Err(error) if error.not_permitted() => Ok(Err(format!("the caller may not list {selection}"))),
                listed => listed.map(|_| Ok(found)),
            }
        };
        match self.retry.request(&selection, list).await? {
            Ok(found) => self.data.extend(found),
            Err(why) => self.refused.push((selection.clone(), why)),
        }
        self.data.extend(connection.overlay.created(&selection).into_iter().filter_map(outline));
        Ok(())
    }

    /// Reads the owners of the data, their owners, and so on.
    async fn read_owners(&mut self) -> Result<()> {
        let mut open: Vec<_> = self.data.iter().map(|(address, it)| (address.clone(), it["owners"].clone())).collect();
        let mut uids: BTreeMap<Address, Value> = BTreeMap::new();
        while let Some((address, references)) = open.pop() {
            let mut owners = Vec::new();
            for reference in references.as_array().into_iter().flatten() {
                let Some(owner) = self.address_of(reference, &address).await? else { continue };
                if !uids.contains_key(&owner) {
                    let metadata = match read(&owner, self.retry).await? {
                        Ok(object) => {
                            let mut object = object.unwrap_or_default();
                            self.data.retain(|claim, _| !is_scratch_space(claim, &owner, &object));
                            object["metadata"].take()
                        }
                        Err(why) => {
                            self.owners.unread.insert(owner.clone(), why);
                            json!({"uid": reference["uid"]})
                        }
                    };
                    uids.insert(owner.clone(), metadata["uid"].clone());
                    open.push((owner.clone(), metadata["ownerReferences"].clone()));
                }
                // A namesake of an owner that has gone owns nothing.
                owners.extend((uids[&owner] == reference["uid"]).then_some(owner));
            }
            self.owners.of.insert(address, owners);
        }
        Ok(())
    }

    async fn address_of(&self, reference: &Value, dependent: &Address) -> Result<Option<Address>> {
        let text = |field: &str| reference[field].as_str().unwrap_or_default();
        let group = text("apiVersion").rsplit_once('/').unwrap_or_default().0;
        let find = async || self.retry.connection.cluster.served_kind(group, None, text("kind")).await;
        let served = self.retry.request(text("kind"), find).await?;
        let served = served.filter(|served| !served.namespaced || dependent.namespace.is_some());
        Ok(served.map(|it| {
            Address::new(&it.resource, dependent.namespace.as_deref().filter(|_| it.namespaced), text("name"))
        }))
    }

    /// The claims are a loss already, so a volume that cannot be read is only left unnamed.
    async fn volumes_deleted_with(&self, claims: impl Iterator<Item = &Value>) -> Result<Vec<Address>> {
        let mut volumes = Vec::new();
        for volume in claims.filter_map(|claim| claim["volume"].as_str()).map(|name| Address::new(VOLUMES, None, name))
        {
            let live = read(&volume, self.retry).await?.ok().flatten().unwrap_or_default();
            volumes.extend((live["spec"]["persistentVolumeReclaimPolicy"] == "Delete").then_some(volume));
        }
        Ok(volumes)
    }

    /// Why more may go with the threat's object than `with`.
    fn blind_spot(&self, threat: &Threat, with: &[Address], fates: &[(&Address, Fate)]) -> Option<String> {
        let reaches = |resource: &str, namespace: &Option<String>| {
            let is_defined = with.iter().chain([&threat.target]).any(|it| it.resource == CRDS && it.name == resource);
            let overlaps = |it: &Selection| it.namespace.is_none() || namespace.is_none() || it.namespace == *namespace;
            is_defined || threat.reach().iter().any(|it| it.resource == resource && overlaps(it))
        };
        let refused = self.refused.iter().find(|(selection, _)| reaches(&selection.resource, &selection.namespace));
        let unread = fates.iter().find_map(|(address, fate)| match fate {
            Fate::Unknown(why) if threat.deletes() && reaches(&address.resource, &address.namespace) => {
                Some(format!("{why}, which {address} depends on"))
            }
            _ => None,
        });
        refused.map(|(_, why)| why.clone()).or(unread)
    }
}

/// The object as a plan has left it. The inner error says that the caller may not read it.
pub(super) async fn read(
    address: &Address,
    retry: &RetryPolicy<'_>,
) -> Result<std::result::Result<Option<Value>, String>> {
    let connection = retry.connection;
    let get = async || match connection.cluster.get(address).await {
        Err(error) if error.not_permitted() => Ok(Err(format!("the caller may not read {address}"))),
        live => live.map(|live| Ok(connection.overlay.seen(address, live.as_ref()))),
    };
    retry.request(address, get).await
}

impl Threat {
    fn deletes(&self) -> bool {
        !matches!(self.how, How::Changed(_))
    }

    /// Where the data is that it could take. An owner in a namespace owns nothing outside it.
    fn reach(&self) -> Vec<Selection> {
        match self.target.namespace.as_deref() {
            None => HOLDS_DATA.map(|resource| Selection::all(resource, None)).into(),
            namespace => vec![Selection::all(CLAIMS, namespace)],
        }
    }

    fn scales_claims_away(&self) -> bool {
        let How::Changed(after) = &self.how else { return false };
        let old = ordinals(&self.live);
        let new = ordinals(after);
        let loses_pods = !old.is_empty() && (old.start < new.start || old.end > new.end);
        self.target.resource == STATEFUL_SETS && loses_pods && deletes_claims(after, "whenScaled")
    }

    /// Whether it is a StatefulSet whose retention policy deletes this claim. The claims are known by their names, since
    /// the controller gives them an owner only shortly before.
    fn takes_claim(&self, claim: &Address) -> bool {
        if self.target.resource != STATEFUL_SETS || claim.resource != CLAIMS || claim.namespace != self.target.namespace
        {
            return false;
        }
        let templates = self.live["spec"]["volumeClaimTemplates"].as_array().into_iter().flatten();
        let mut claim_ordinals = templates.filter_map(|template| {
            let prefix = format!("{}-{}-", template["metadata"]["name"].as_str()?, self.target.name);
            claim.name.strip_prefix(&prefix)?.parse::<u64>().ok()
        });
        claim_ordinals.any(|ordinal| match &self.how {
            How::Changed(after) => ordinals(&self.live).contains(&ordinal) && !ordinals(after).contains(&ordinal),
            _ => deletes_claims(&self.live, "whenDeleted"),
        })
    }

    fn deed(&self) -> String {
        let target = &self.target;
        match self.how {
            How::Dropped => format!("Helm deletes {target} (unless you annotate it with {RESOURCE_POLICY}=keep)"),
            How::ReplacedByHook => format!("a hook's delete policy removes {target}"),
            How::Changed(_) => format!("Helm scales {target} down"),
        }
    }
}

/// Whether the claim is that of an ephemeral volume, which is meant to go with its pod.
fn is_scratch_space(claim: &Address, owner: &Address, pod: &Value) -> bool {
    if owner.resource != "pods" || claim.resource != CLAIMS || claim.namespace != owner.namespace {
        return false;
    }
    let volumes = pod["spec"]["volumes"].as_array().into_iter().flatten();
    let mut names = volumes.filter(|volume| volume["ephemeral"].is_object()).filter_map(|it| it["name"].as_str());
    names.any(|volume| claim.name == format!("{}-{volume}", owner.name))
}

fn deletes_claims(stateful_set: &Value, when: &str) -> bool {
    stateful_set["spec"]["persistentVolumeClaimRetentionPolicy"][when] == "Delete"
}

fn ordinals(stateful_set: &Value) -> Range<u64> {
    let start = stateful_set["spec"]["ordinals"]["start"].as_u64().unwrap_or(0);
    start..start + stateful_set["spec"]["replicas"].as_u64().unwrap_or(1)
}
