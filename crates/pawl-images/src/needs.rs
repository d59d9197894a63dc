//! What a release needs, by the lists in `images/`, against what its bundle holds.

use std::{collections::BTreeMap, fmt};

use include_dir::{Dir, include_dir};
use pawl_phases::{image::normalise, yaml};
use semver::{Version, VersionReq};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Bundle, Error, Repository};

static LISTS: Dir = include_dir!("$CARGO_MANIFEST_DIR/images");

const RELEASE_FILE: &str = "harvester-release.yaml";

/// An image that should be there and is not.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Missing {
    pub image: String,
    /// Whether an upgrade would hang without it.
    pub blocking: bool,
    /// The most similar image of the same name that is there.
    pub nearest: Option<String>,
}

/// One file of `images/`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct List {
    when: BTreeMap<String, VersionReq>,
    blocking: Vec<String>,
    expected: Vec<String>,
}

/// Reads a repository's release file. A version stays text, even a commit that looks like a number.
pub(crate) async fn read_release(repository: &Repository) -> Result<Value, Error> {
    let text = repository.read(RELEASE_FILE).await?;
    yaml::verbatim(&text).map_err(|error| Error::invalid(repository.join(RELEASE_FILE), error))
}

impl Bundle {
    /// The images that `release` needs and no list of the bundle names, blocking ones first. `also` adds blocking ones.
    pub fn missing(&self, release: &Value, also: &[String]) -> Result<Vec<Missing>, Error> {
        let mut needed: Vec<_> = also.iter().map(|image| (image.clone(), true)).collect();
        for file in LISTS.files() {
            let list: List = yaml::parse(file.contents_utf8().unwrap_or_default())
                .map_err(|error| Error::invalid(format!("images/{}", file.path().display()), error))?;
            needed.extend(
                list.needed(release).map_err(|cause| Error::invalid(self.repository.join(RELEASE_FILE), cause))?,
            );
        }
        let held: Vec<_> = self.archives.iter().flat_map(|archive| archive.images.iter().cloned()).collect();
        let mut missing: Vec<_> =
            needed.iter().filter_map(|(image, blocking)| Missing::among(&held, image, *blocking)).collect();
        missing.sort_by(|a, b| (!a.blocking, &a.image).cmp(&(!b.blocking, &b.image)));
        missing.dedup();
        Ok(missing)
    }
}

impl Missing {
    /// `None` when `held`, which is normalised, has the image. A leading `*/` stands for any registry and path.
    pub(crate) fn among(held: &[String], image: &str, blocking: bool) -> Option<Self> {
        let image = if image.starts_with("*/") { image.to_owned() } else { normalise(image) };
        let fits = |name: &String| image.strip_prefix('*').map_or(*name == image, |end| name.ends_with(end));
        if held.iter().any(fits) {
            return None;
        }
        let namesakes = held.iter().filter(|name| short_name(name) == short_name(&image));
        let nearest = namesakes.min_by_key(|name| strsim::levenshtein(name, &image)).cloned();
        Some(Self { image, blocking, nearest })
    }
}

impl fmt::Display for Missing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.nearest {
            Some(nearest) => write!(f, "{} (nearest: {nearest})", self.image),
            None => write!(f, "{} (no other tag either)", self.image),
        }
    }
}

/// `fleet` of `docker.io/rancher/fleet:v1`.
fn short_name(image: &str) -> Option<&str> {
    image.rsplit('/').next()?.split([':', '@']).next()
}

impl List {
    /// Each image, and whether it blocks.
    fn needed(&self, release: &Value) -> Result<Vec<(String, bool)>, String> {
        for (path, range) in &self.when {
            let version = Version::parse(field(release, path)?.trim_start_matches('v'));
            // A range never matches a pre-release, but a release candidate needs what its release needs.
            if !version.is_ok_and(|v| range.matches(&Version::new(v.major, v.minor, v.patch))) {
                return Ok(Vec::new());
            }
        }
        let blocking = self.blocking.iter().map(|template| (template, true));
        let expected = self.expected.iter().map(|template| (template, false));
        blocking.chain(expected).map(|(template, blocks)| Ok((fill(template, release)?, blocks))).collect()
    }
}

fn fill(template: &str, release: &Value) -> Result<String, String> {
    let Some((before, (path, after))) = template.split_once('{').and_then(|(a, b)| Some((a, b.split_once('}')?)))
    else {
        return Ok(template.to_owned());
    };
    Ok(format!("{before}{}{}", field(release, path)?, fill(after, release)?))
}

/// A field of the release file as it appears in image names, which can hold neither a space nor a `+`.
fn field(release: &Value, path: &str) -> Result<String, String> {
    let text = match path.split('.').fold(release, |value, key| &value[key]) {
        Value::String(text) => text.clone(),
        Value::Number(number) => number.to_string(),
        _ => String::new(),
    };
    let word = text.split_whitespace().next_back().ok_or_else(|| format!("`{path}` is missing or empty"))?;
    Ok(word.replace('+', "-"))
}
