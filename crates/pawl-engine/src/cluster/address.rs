//! Names for objects and for sets of them.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::secret::{Mask, Masker};

/// One object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Address {
    /// `PLURAL` or `PLURAL.GROUP`.
    pub(crate) resource: String,
    pub(crate) namespace: Option<String>,
    pub(crate) name: String,
    /// The API version that a manifest was written for. Without it, the server's preferred one is used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) version: Option<String>,
}

impl Address {
    pub(crate) fn new(resource: &str, namespace: Option<&str>, name: &str) -> Self {
        Self { resource: resource.into(), namespace: namespace.map(Into::into), name: name.into(), version: None }
    }

    /// The `resource` of a Helm release, which messages and the journal name in the same form as an object.
    pub(crate) const HELM: &str = "helm";
    /// The `resource` of a program.
    pub(crate) const PROGRAM: &str = "program";
    /// The `resource` of something on the host.
    pub(crate) const HOST: &str = "host";

    pub(crate) fn is_object(&self) -> bool {
        ![Self::HELM, Self::PROGRAM, Self::HOST].contains(&self.resource.as_str())
    }

    /// Stands for the address where its name may not be shown.
    pub(crate) fn digest(&self) -> String {
        hex::encode(&Sha256::digest(self.to_string())[..8])
    }

    /// `NAMESPACE/NAME`, or the name alone.
    pub(crate) fn reference(&self) -> String {
        self.namespace.as_ref().map_or_else(|| self.name.clone(), |namespace| format!("{namespace}/{}", self.name))
    }

    pub(crate) fn selection(&self) -> Selection {
        let name = Some(self.name.clone());
        Selection { name, ..Selection::all(&self.resource, self.namespace.as_deref()) }
    }

    /// Whether the object does work by coming into being.
    pub(crate) fn is_workload(&self) -> bool {
        ["jobs.batch", "pods"].contains(&self.resource.as_str())
    }
}

/// A pipeline may have made the name out of a secret.
impl Mask for Address {
    fn mask(&mut self, masker: &Masker) {
        let Self { namespace, name, resource: _, version: _ } = self;
        namespace.mask(masker);
        name.mask(masker);
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.resource, self.reference())
    }
}

/// The objects of one resource that match some selectors.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Selection {
    pub(crate) resource: String,
    pub(crate) namespace: Option<String>,
    pub(crate) name: Option<String>,
    pub(crate) labels: Option<String>,
    pub(crate) fields: Option<String>,
}

impl Selection {
    pub(crate) fn all(resource: &str, namespace: Option<&str>) -> Self {
        Self { resource: resource.into(), namespace: namespace.map(Into::into), name: None, labels: None, fields: None }
    }

    pub(crate) fn labelled(self, labels: impl Into<String>) -> Self {
        Self { labels: Some(labels.into()), ..self }
    }

    pub(crate) fn address(&self) -> Option<Address> {
        Some(Address::new(&self.resource, self.namespace.as_deref(), self.name.as_ref()?))
    }

    /// The selectors as a query string.
    pub(super) fn query(&self) -> String {
        let escaped = |name: &String| name.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
        let by_name = self.name.as_ref().map(|name| format!("metadata.name={}", escaped(name)));
        let pairs = [("labelSelector", self.labels.clone()), ("fieldSelector", by_name.or(self.fields.clone()))];
        pairs.iter().filter_map(|(key, value)| Some(format!("&{key}={}", encode(value.as_ref()?)))).collect()
    }
}

impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(address) = self.address() {
            return address.fmt(f);
        }
        f.write_str(&self.resource)?;
        self.namespace.iter().try_for_each(|namespace| write!(f, " in {namespace}"))?;
        self.labels.iter().chain(&self.fields).try_for_each(|selector| write!(f, " with {selector}"))
    }
}

/// An object's `NAMESPACE/NAME`, or its name alone.
pub(crate) fn reference(object: &Value) -> String {
    let parts = ["namespace", "name"].map(|field| object["metadata"][field].as_str());
    parts.into_iter().flatten().collect::<Vec<_>>().join("/")
}

/// Makes text safe as one segment of a path, or one value of a query.
pub(super) fn encode(text: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    percent_encoding::utf8_percent_encode(text, RESERVED).to_string()
}
