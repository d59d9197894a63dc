//! A bundle's metadata and lists.

use futures::{StreamExt, TryStreamExt, stream};
use pawl_phases::{image::normalise, yaml};
use serde::Deserialize;

use crate::{Error, Missing, Repository};

const METADATA: &str = "bundle/metadata.yaml";
const ARCHIVE_LIMIT: usize = 100;
const LISTS_AT_ONCE: usize = 4;

/// The image archives of a repository, and the names that each one is listed to hold.
#[derive(Clone, Debug)]
pub struct Bundle {
    pub(crate) repository: Repository,
    pub(crate) archives: Vec<Archive>,
}

#[derive(Clone, Debug)]
pub(crate) struct Archive {
    pub(crate) group: Group,
    pub(crate) file: Member,
    pub(crate) list: Member,
    /// Normalised, in the list's order.
    pub(crate) images: Vec<String>,
}

/// What a node does with an archive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Group {
    Common,
    Rke2,
    Agent,
}

/// A file that the metadata names.
#[derive(Clone, Debug)]
pub(crate) struct Member {
    pub(crate) location: Repository,
    /// The last part of its path, which is safe to use as a file name.
    pub(crate) name: String,
}

#[derive(Deserialize)]
struct Metadata {
    images: Groups,
}

#[derive(Deserialize)]
struct Groups {
    common: Option<Vec<Paths>>,
    rke2: Option<Vec<Paths>>,
    agent: Option<Vec<Paths>>,
}

#[derive(Deserialize)]
struct Paths {
    list: String,
    archive: String,
}

impl Bundle {
    /// Reads `bundle/metadata.yaml` and every list that it names.
    pub async fn open(repository: &Repository) -> Result<Self, Error> {
        let invalid = |cause: String| Error::invalid(repository.join(METADATA), cause);
        let text = repository.read(METADATA).await?;
        let Metadata { images } = yaml::authored(&text).map_err(|error| invalid(error.to_string()))?;
        let mut members = Vec::new();
        for (group, entries) in
            [(Group::Common, images.common), (Group::Rke2, images.rke2), (Group::Agent, images.agent)]
        {
            for Paths { list, archive } in entries.into_iter().flatten() {
                let member = |path| Member::new(repository, path).map_err(invalid);
                members.push((group, member(&archive)?, member(&list)?));
            }
        }
        if !(1..=ARCHIVE_LIMIT).contains(&members.len()) {
            return Err(invalid(format!("names {} archives, and must name 1 to {ARCHIVE_LIMIT}", members.len())));
        }
        let reads: Vec<_> = members.into_iter().map(|(group, file, list)| Archive::open(group, file, list)).collect();
        let archives = stream::iter(reads).buffered(LISTS_AT_ONCE).try_collect().await?;
        Ok(Self { repository: repository.clone(), archives })
    }
}

impl Archive {
    async fn open(group: Group, file: Member, list: Member) -> Result<Self, Error> {
        let images =
            parse_list(&list.location.read("").await?).map_err(|cause| Error::invalid(&list.location, cause))?;
        Ok(Self { group, file, list, images })
    }

    /// The images of the list that are not among `held`.
    pub(crate) fn absent_from(&self, held: &[String]) -> Vec<Missing> {
        self.images.iter().filter_map(|image| Missing::among(held, image, true)).collect()
    }
}

impl Member {
    fn new(repository: &Repository, path: &str) -> Result<Self, String> {
        let name = path.rsplit('/').next().unwrap_or_default();
        if matches!(name, "" | ".") || path.split('/').any(|part| part == "..") || path.contains(char::is_control) {
            return Err(format!("{path:?} is not the path of a file inside the bundle"));
        }
        Ok(Self { location: repository.join("bundle").join(path), name: name.to_owned() })
    }
}

fn parse_list(text: &str) -> Result<Vec<String>, String> {
    let mut images = Vec::new();
    for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        let name = line.split('#').next().unwrap_or_default().trim();
        if !name.chars().all(|c| c.is_ascii_alphanumeric() || "._-/:@".contains(c)) {
            return Err(format!("line {number}: \"{:.100}\" is not an image name", name.escape_debug().to_string()));
        }
        if !name.is_empty() {
            images.push(normalise(name));
        }
    }
    // An empty list would read as "every image is present".
    if images.is_empty() { Err("the list names no image".into()) } else { Ok(images) }
}
