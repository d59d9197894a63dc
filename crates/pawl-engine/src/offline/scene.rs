//! What a test of a pipeline says there is: a whole cluster, the inputs, and stand-ins for files and charts.

use std::collections::BTreeMap;

use anyhow::Context;
use jiff::Timestamp;
use pawl_phases::unknown;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::cluster::{ClusterFiles, Contents, StandIns, laid_over};
use crate::helm::Revision;
use crate::sources::line;

/// The time in a test that gives none, so that it has the same result on every day.
const NOW: Timestamp = Timestamp::constant(1_767_225_600, 0);
const SERVER: &str = "https://kubernetes.default.svc";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Scene {
    inputs: Map<String, Value>,
    objects: Vec<Value>,
    /// Merge patches, by `RESOURCE NAMESPACE/NAME`. `null` removes the object.
    patches: Map<String, Value>,
    /// The revisions of Helm releases, by `NAMESPACE/NAME`.
    releases: BTreeMap<String, Vec<SceneRevision>>,
    unserved: Vec<String>,
    sources: Map<String, Value>,
    charts: Map<String, Value>,
    now: Option<Timestamp>,
    server: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct SceneRevision {
    status: Option<String>,
    description: String,
    deployed_at: Option<String>,
    version: String,
    app_version: String,
    values: Value,
    defaults: Value,
    hooks: Vec<Value>,
    objects: Vec<Value>,
}

impl Scene {
    /// The inputs of some scenes, as `--set` would give them. A later scene wins.
    pub fn inputs(scenes: &[&Self]) -> Vec<(String, String)> {
        let as_text = |value: &Value| if value.is_null() { String::new() } else { line(value) };
        scenes.iter().flat_map(|scene| &scene.inputs).map(|(name, value)| (name.clone(), as_text(value))).collect()
    }

    /// The variables of the sources that it stands in for.
    pub fn sources(&self) -> impl Iterator<Item = &String> {
        self.sources.keys()
    }

    /// The cluster that some scenes make, each laid over those before it.
    pub fn cluster(scenes: &[&Self]) -> anyhow::Result<ClusterFiles> {
        let mut contents = Contents { taken_at: Some(NOW), server: SERVER.into(), ..Contents::default() };
        let (mut stand_ins, mut releases) = (StandIns { sources: Map::new(), charts: Map::new() }, BTreeMap::new());
        for scene in scenes {
            for object in &scene.objects {
                contents.add(&Contents::resource_of(object)?, object.clone());
            }
            scene.patches.iter().try_for_each(|(address, patch)| apply_patch(&mut contents, address, patch))?;
            contents.kinds.extend(scene.unserved.iter().map(|resource| (resource.clone(), None)));
            contents.taken_at = scene.now.or(contents.taken_at);
            contents.server = scene.server.clone().unwrap_or(contents.server);
            releases.extend(&scene.releases);
            stand_ins.sources.extend(scene.sources.clone());
            stand_ins.charts.extend(scene.charts.clone());
        }
        for (release, revisions) in releases {
            let names =
                release.split_once('/').with_context(|| format!("release `{release}` must be NAMESPACE/NAME"))?;
            for (revision, number) in revisions.iter().zip(1..) {
                contents.add("secrets", revision.clone().of(names, number).as_secret());
            }
        }
        Ok(ClusterFiles::of(contents, Some(stand_ins)))
    }
}

fn apply_patch(contents: &mut Contents, address: &str, patch: &Value) -> anyhow::Result<()> {
    let (resource, name) = address.split_once(' ').unwrap_or((address, ""));
    let Some(object) = contents.objects.get_mut(resource).and_then(|objects| objects.remove(name)) else {
        let of_resource = |(resource, objects): (&String, &BTreeMap<String, Value>)| {
            objects.keys().map(|name| format!("{resource} {name}")).collect::<Vec<_>>()
        };
        anyhow::bail!(unknown("object", address, contents.objects.iter().flat_map(of_resource)));
    };
    if !patch.is_null() {
        let patched = laid_over(&object, patch);
        contents.add(&Contents::resource_of(&patched).with_context(|| format!("the patch of {address}"))?, patched);
    }
    Ok(())
}

impl SceneRevision {
    fn of(self, (namespace, release): (&str, &str), revision: u64) -> Revision {
        let Self { status, description, deployed_at, version, app_version, values, defaults, hooks, objects } = self;
        Revision {
            release: release.into(),
            namespace: namespace.into(),
            revision,
            status: status.unwrap_or_else(|| "deployed".into()),
            description,
            deployed_at,
            version,
            app_version,
            values,
            defaults,
            hooks,
            objects,
            labels: json!({}),
        }
    }
}
