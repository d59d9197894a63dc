//! The files that a Job carries: the pipeline's own, and those beside it that its steps name.

use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context as _, bail, ensure};
use indexmap::IndexMap;
use pawl_phases::needs::Needs;
use pawl_phases::{Pipeline, files};
use tracing::warn;

use super::secrecy::secret_in;

/// A ConfigMap holds 1 MiB, but `kubectl apply` copies it into an annotation, and those hold 256 KiB.
const MAX_BYTES: usize = 200 << 10;

pub(super) struct File {
    pub(super) content: Vec<u8>,
    pub(super) is_executable: bool,
}

/// By their paths in the pipeline's folder.
pub(super) type Files = IndexMap<PathBuf, File>;

impl File {
    pub(super) fn of_text(text: &str) -> Self {
        Self { content: text.into(), is_executable: false }
    }

    /// What is no text travels in base64.
    fn size(&self) -> usize {
        if str::from_utf8(&self.content).is_ok() { self.content.len() } else { self.content.len().div_ceil(3) * 4 }
    }
}

pub(super) fn ensure_room<'f>(files: impl IntoIterator<Item = &'f File>) -> anyhow::Result<()> {
    ensure!(files.into_iter().map(File::size).sum::<usize>() <= MAX_BYTES, too_large());
    Ok(())
}

fn too_large() -> String {
    format!("the Job's files would be larger than the {} KiB that can travel in a ConfigMap", MAX_BYTES >> 10)
}

/// A named file that cannot be carried is an error, unless the Job `is_patched`, since a patch may mount it.
pub(super) fn pack(pipeline: &Pipeline, needs: &Needs, is_patched: bool) -> anyhow::Result<Files> {
    let Some(folder) = &pipeline.folder else { return Ok(Files::new()) };
    let mut packed = own_files(pipeline, needs)?;
    for (path, user) in &needs.files {
        match named_files(folder, path, &packed, &pipeline.definition.public_values) {
            Ok(files) => packed.extend(files),
            Err(why) => {
                let shown = path.strip_prefix(folder).unwrap_or(path).display();
                let lack = format!("{user} reads {shown}, which the Job cannot carry: {why:#}");
                ensure!(is_patched, "{lack}; give a URL, or mount it with --patch");
                warn!("{lack}; the patch must mount it");
            }
        }
    }
    Ok(packed)
}

fn own_files(pipeline: &Pipeline, needs: &Needs) -> anyhow::Result<Files> {
    const REMEDY: &str = "which would show in the Job: take it from a sensitive input or a Secret";
    let mut inputs = pipeline.definition.inputs.iter();
    let has_text = |value: &serde_json::Value| !value.is_null() && value != "";
    if let Some((name, _)) = inputs.find(|(_, input)| input.sensitive && input.default.as_ref().is_some_and(has_text)) {
        bail!("the sensitive input {name} has a default, which would show in the Job");
    }
    if let Some(step) = needs.steps_with_secrets.first() {
        bail!("step {step} holds a Secret's data, {REMEDY}");
    }
    let mut files = Files::new();
    for (path, text) in &pipeline.own_files {
        if let Some(secret) = secret_in(text, &pipeline.definition.public_values) {
            bail!("{path} holds {secret}, {REMEDY}");
        }
        let path = Path::new(path).components().filter(|part| *part != Component::CurDir);
        files.insert(path.collect(), File::of_text(text));
    }
    Ok(files)
}

/// The file, or all that is in the folder, as far as it is not packed yet.
fn named_files(folder: &Path, path: &Path, packed: &Files, public_values: &[String]) -> anyhow::Result<Files> {
    let inside = path.strip_prefix(folder).ok().filter(|it| it.components().all(|part| part != Component::ParentDir));
    let inside = inside.context("it lies outside the pipeline's folder")?;
    let mut names = match path.is_dir() {
        true => files::list(path, false)?.iter().map(|name| inside.join(name)).collect(),
        false => vec![inside.to_owned()],
    };
    ensure!(!names.is_empty(), "a ConfigMap cannot hold an empty folder");
    names.retain(|name| !packed.contains_key(name));
    let mut files = Files::new();
    for name in names {
        let file = read(&folder.join(&name))?;
        if let Some(secret) = secret_in(&String::from_utf8_lossy(&file.content), public_values) {
            bail!("{} holds {secret}, which would show in the Job", name.display());
        }
        files.insert(name, file);
        ensure_room(packed.values().chain(files.values()))?;
    }
    Ok(files)
}

fn read(path: &Path) -> anyhow::Result<File> {
    let metadata = path.metadata()?;
    ensure!(metadata.is_file(), "{} is no regular file", path.display());
    ensure!(metadata.len() <= MAX_BYTES as u64, too_large());
    Ok(File { content: std::fs::read(path)?, is_executable: metadata.permissions().mode() & 0o111 != 0 })
}
