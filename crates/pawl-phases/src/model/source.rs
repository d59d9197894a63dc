//! What steps read, and what they aim at.

use std::fmt;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde::{Deserialize, Serialize};

use super::{Chart, Expr, Helm, Template, expressions_of};

/// Sources by the names of their variables. A source may use the ones before it.
pub type Reads = IndexMap<String, Source>;

/// One thing to read. Give exactly one of `resource`, `release`, `file`, `manifests`, `files`, `chart`,
/// `rehearse`, `missingImages`, `missingPermissions`, `hostFile`, `hostFiles`, `hostDisk`, `kubelets`,
/// `certificates` and `jq`.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Source {
    /// `PLURAL` or `PLURAL.GROUP`. With `name` it gives that object or `null`; without, a list.
    resource: Option<Template>,
    /// The namespace of the object or the release. A list without one covers all.
    pub namespace: Option<Template>,
    /// The name of one object. If it is `null`, so is the source.
    pub name: Option<Template>,
    /// A label selector, as kubectl's `-l` takes it.
    pub labels: Option<Template>,
    /// A field selector.
    pub fields: Option<Template>,
    /// Runs on each object of a list as it arrives; only its output is kept. It sees no variables.
    pub keep: Option<Expr>,
    /// What `keep` gives is no secret, though it comes from Secrets or Helm values. Their whole values are still masked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keep_is_public: bool,
    /// An earlier list of what `keep` gave. The source is then `{was, is}`: the entries of that list that no object
    /// gives any more, and what objects give that is not in it. The earlier list is computed once for each step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes_since: Option<Expr>,
    /// Takes a kind that is not served, or a folder that does not exist, as empty.
    #[serde(default)]
    pub optional: bool,

    /// The Helm release of this name in `namespace`, as the list of its revisions, oldest first.
    release: Option<Template>,

    /// A YAML file, with every scalar as a string. It is a path or a URL, or a path under `repository`.
    file: Option<Template>,
    /// A URL or a folder under which `file` lies.
    pub repository: Option<Template>,
    /// The list of the objects in a YAML file, or in the `.yaml` files of a folder.
    manifests: Option<Template>,
    /// The paths of the files under a folder, at any depth, relative to it.
    files: Option<Template>,
    /// The input that says where a file or folder is. If it was not given, a plan does without, and shows "unknown".
    pub input: Option<String>,

    /// The content of a chart's `Chart.yaml`.
    chart: Option<Chart>,
    /// Helm's complaint about a dry run of this upgrade, or `null`.
    rehearse: Option<Helm>,
    /// The images of `images/` that a bundle lacks, as a list of `{image, blocking, nearest}`.
    missing_images: Option<ImageQuery>,
    /// With `true`: the pipeline's `permissions` that the caller lacks, as a list of texts.
    missing_permissions: Option<bool>,
    /// The text of a file on the host, or `null`.
    host_file: Option<Template>,
    /// The texts of the host's files that match, by their paths. Each part of the pattern may have one `*`.
    host_files: Option<Template>,
    /// The `{size, free}`, in bytes, of the host's file system that holds this path; or `null`.
    host_disk: Option<Template>,
    /// What each node's kubelet answers at this path, by the node's name. One that does not answer gives `null`.
    /// With `name`, only that node is asked.
    kubelets: Option<Template>,
    /// Takes a list of `HOST:PORT`. Gives, for each that answers, when the certificates that it serves expire.
    certificates: Option<Template>,
    /// A value computed from other variables.
    jq: Option<Expr>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ImageQuery {
    /// The unpacked ISO, as a URL or a folder.
    pub repository: Template,
    /// The content of the release file, which fills the lists' placeholders.
    pub release: Template,
    /// A list of further images that must be there.
    pub also: Option<Template>,
}

/// The kind of a [`Source`], with the field that names it.
pub enum Read<'a> {
    Resource(&'a Template),
    Release(&'a Template),
    File(&'a Template),
    Manifests(&'a Template),
    /// Its value is [`crate::files::list`] of this folder.
    Files(&'a Template),
    Chart(&'a Chart),
    Rehearse(&'a Helm),
    MissingImages(&'a ImageQuery),
    MissingPermissions,
    HostFile(&'a Template),
    HostFiles(&'a Template),
    HostDisk(&'a Template),
    Kubelets(&'a Template),
    Certificates(&'a Template),
    Jq(&'a Expr),
}

impl Source {
    pub(crate) fn kinds(&self) -> Vec<Read<'_>> {
        let kinds = [
            self.resource.as_ref().map(Read::Resource),
            self.release.as_ref().map(Read::Release),
            self.file.as_ref().map(Read::File),
            self.manifests.as_ref().map(Read::Manifests),
            self.files.as_ref().map(Read::Files),
            self.chart.as_ref().map(Read::Chart),
            self.rehearse.as_ref().map(Read::Rehearse),
            self.missing_images.as_ref().map(Read::MissingImages),
            (self.missing_permissions == Some(true)).then_some(Read::MissingPermissions),
            self.host_file.as_ref().map(Read::HostFile),
            self.host_files.as_ref().map(Read::HostFiles),
            self.host_disk.as_ref().map(Read::HostDisk),
            self.kubelets.as_ref().map(Read::Kubelets),
            self.certificates.as_ref().map(Read::Certificates),
            self.jq.as_ref().map(Read::Jq),
        ];
        kinds.into_iter().flatten().collect()
    }

    pub fn kind(&self) -> Read<'_> {
        self.kinds().pop().expect("loading refuses a source of no kind")
    }

    /// Every expression but `keep`, which has a scope of its own.
    pub(crate) fn expressions(&self) -> Vec<&Expr> {
        let shared = [&self.namespace, &self.name, &self.labels, &self.fields, &self.repository];
        let mut all = expressions_of(shared.map(Option::as_ref));
        all.extend(&self.changes_since);
        for kind in self.kinds() {
            all.extend(match kind {
                Read::Resource(main)
                | Read::Release(main)
                | Read::File(main)
                | Read::Manifests(main)
                | Read::HostFile(main)
                | Read::HostFiles(main)
                | Read::HostDisk(main)
                | Read::Kubelets(main)
                | Read::Certificates(main)
                | Read::Files(main) => main.expressions().collect(),
                Read::Chart(chart) => chart.expressions(),
                Read::Rehearse(helm) => helm.expressions(),
                Read::MissingImages(q) => expressions_of([Some(&q.repository), Some(&q.release), q.also.as_ref()]),
                Read::MissingPermissions => Vec::new(),
                Read::Jq(expr) => vec![expr],
            });
        }
        all
    }
}

/// The name of a source under `read`, or a source written in place.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Target {
    Named(String),
    Inline(Box<Source>),
}

// An untagged enum would buffer its input, and lose the lines of everything in it.
impl<'de> Deserialize<'de> for Target {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;

        impl<'de> Visitor<'de> for Either {
            type Value = Target;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("the name of a source, or a map with `resource`")
            }

            fn visit_str<E>(self, name: &str) -> Result<Target, E> {
                Ok(Target::Named(name.into()))
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Target, A::Error> {
                Deserialize::deserialize(MapAccessDeserializer::new(map)).map(Target::Inline)
            }
        }

        deserializer.deserialize_any(Either)
    }
}
