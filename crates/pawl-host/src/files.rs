//! The files under a host's root, by the paths that they have on the host.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use crate::draft::{Draft, Drafted, Unforeseen};

const MOST_BYTES: u64 = 1 << 20;
const MOST_MATCHES: usize = 10_000;
/// As many as Linux follows.
const MOST_LINKS: usize = 40;
const NEW_FILE_MODE: u32 = 0o644;
const OWNER_ONLY: u32 = 0o700;
const OTHERS_READ: u32 = 0o004;
const OTHERS_LIST_AND_ENTER: u32 = 0o005;

#[derive(Clone)]
pub struct Host {
    root: PathBuf,
    draft: Draft,
}

/// A file system, in bytes.
#[derive(Serialize)]
pub struct Disk {
    pub size: u64,
    /// What root may still use.
    pub free: u64,
}

impl Host {
    pub fn at(root: impl Into<PathBuf>) -> Result<Self> {
        let root = root.into();
        ensure!(root.is_dir(), "the host is not mounted at {}", root.display());
        Ok(Self { root, draft: Draft::default() })
    }

    /// The host as a plan has left it: whatever looks at a file sees the draft first.
    pub fn with_draft(self, draft: &Draft) -> Self {
        Self { draft: draft.clone(), ..self }
    }

    /// Notes in the draft what a step would leave at a path, and changes nothing.
    pub fn pretend(&self, path: &str, drafted: Drafted) -> Result<()> {
        // As in a run, a removal takes a link away, and a write goes through it.
        let located = if matches!(drafted, Drafted::Absent) { self.entry(path)? } else { self.locate(path)? };
        self.draft.put(located, drafted);
        Ok(())
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    /// Where this process finds a path of the host. Links and `..` mean what they mean there, and never lead out.
    pub fn locate(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let path = path.as_ref();
        ensure!(path.is_absolute(), "{} is not an absolute path", path.display());
        let (mut found, mut rest, mut links) = (PathBuf::new(), path.to_owned(), 0);
        loop {
            let mut parts = rest.components();
            let Some(part) = parts.next() else { return Ok(self.root.join(found)) };
            let mut after = parts.as_path().to_owned();
            match part {
                Component::RootDir => found.clear(),
                Component::ParentDir => _ = found.pop(),
                Component::Normal(name) => match self.link_at(&self.root.join(&found).join(name)) {
                    Some(target) => (links, after) = (links + 1, target.join(after)),
                    None => found.push(name),
                },
                Component::CurDir | Component::Prefix(_) => {}
            }
            ensure!(links <= MOST_LINKS, "{}: more than the limit of {MOST_LINKS} links", path.display());
            rest = after;
        }
    }

    fn link_at(&self, located: &Path) -> Option<PathBuf> {
        located.read_link().ok().filter(|_| self.draft.get(located).is_none())
    }

    /// Whether other users of the host are kept from a file: by its own mode, or by that of a folder above it. For a
    /// file that does not exist, the folders decide.
    pub fn is_private(&self, path: &str) -> Result<bool> {
        let located = self.locate(path)?;
        let lacks = |path: &Path, bits: u32| -> Result<bool> {
            let found = unless_absent(path.metadata()).with_context(|| format!("cannot look at {}", path.display()))?;
            Ok(found.is_some_and(|found| found.mode() & bits != bits))
        };
        for folder in located.ancestors().skip(1).take_while(|folder| *folder != self.root) {
            if lacks(folder, OTHERS_LIST_AND_ENTER)? {
                return Ok(true);
            }
        }
        match self.draft.get(&located) {
            Some(Drafted::Text { is_private, .. }) => Ok(is_private),
            Some(Drafted::Absent) => Ok(false),
            _ => lacks(&located, OTHERS_READ),
        }
    }

    /// The mode of a file, or `None` if there is no file. A drafted one has none yet, and counts as having all.
    pub fn mode(&self, path: &str) -> Result<Option<u32>> {
        let located = self.locate(path)?;
        match self.draft.get(&located) {
            Some(Drafted::Text { .. } | Drafted::Unread(_)) => Ok(Some(0o777)),
            Some(Drafted::Absent) => Ok(None),
            Some(Drafted::Unknown(reason)) => Err(Unforeseen(reason).into()),
            None => {
                let found = unless_absent(located.metadata());
                let found = found.with_context(|| format!("cannot look for the host's {path}"))?;
                ensure!(!found.as_ref().is_some_and(fs::Metadata::is_dir), "the host's {path} is a folder");
                Ok(found.map(|found| found.mode()))
            }
        }
    }

    /// A file's text, or `None` if it does not exist.
    pub fn read(&self, path: &str) -> Result<Option<String>> {
        let read = || {
            let located = self.locate(path)?;
            match self.draft.get(&located) {
                Some(Drafted::Text { text, .. }) => return Ok(Some(text)),
                Some(Drafted::Absent) => return Ok(None),
                Some(Drafted::Unread(reason) | Drafted::Unknown(reason)) => return Err(Unforeseen(reason).into()),
                None => {}
            }
            let Some(file) = unless_absent(File::open(located))? else { return Ok(None) };
            let mut bytes = Vec::new();
            file.take(MOST_BYTES + 1).read_to_end(&mut bytes)?;
            ensure!(bytes.len() as u64 <= MOST_BYTES, "it is larger than the limit of {} MiB", MOST_BYTES >> 20);
            String::from_utf8(bytes).ok().context("it is not UTF-8 text").map(Some)
        };
        read().with_context(|| format!("cannot read the host's {path}"))
    }

    /// The texts of the files that match, by their paths. Each part of the pattern may have one `*`.
    pub fn read_matching(&self, pattern: &str) -> Result<BTreeMap<String, String>> {
        let mut paths = vec![String::new()];
        for part in pattern.split('/').filter(|part| !part.is_empty()) {
            let mut longer = Vec::new();
            for folder in &paths {
                longer.extend(self.names(folder, part)?.into_iter().map(|name| format!("{folder}/{name}")));
                ensure!(longer.len() <= MOST_MATCHES, "{pattern} matches more than the limit of {MOST_MATCHES} paths");
            }
            paths = longer;
        }
        let with_text = |path: String| self.read(&path).map(|text| Some((path, text?))).transpose();
        paths.into_iter().filter_map(with_text).collect()
    }

    fn names(&self, folder: &str, pattern: &str) -> Result<Vec<String>> {
        let Some((start, end)) = pattern.split_once('*') else { return Ok(vec![pattern.into()]) };
        let list = || -> Result<Vec<String>> {
            let located = self.locate(format!("{folder}/"))?;
            let entries = unless_absent(fs::read_dir(&located))?.into_iter().flatten();
            let present = entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into()));
            present.chain(self.draft.names_in(&located).into_iter().map(Ok)).collect()
        };
        let mut names = list().with_context(|| format!("cannot list the host's {folder}"))?;
        names.retain(|name| name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)));
        Ok(names)
    }

    /// Writes a file whole or not at all, and durably. One that exists keeps its owner and mode.
    pub fn write(&self, path: &str, text: &str) -> Result<()> {
        self.replace(path, text, |old| old.unwrap_or(NEW_FILE_MODE))
    }

    /// Like [`Self::write`], for a text that other users must not read at any moment. A new file is its owner's alone,
    /// and so becomes one that everybody could read. Any other keeps its mode, since someone has chosen its readers.
    pub fn write_private(&self, path: &str, text: &str) -> Result<()> {
        self.replace(path, text, |old| match old.unwrap_or(NEW_FILE_MODE) {
            mode if mode & OTHERS_READ == 0 => mode,
            mode => mode & OWNER_ONLY,
        })
    }

    /// `mode` takes that of the file that is replaced. The temporary file has the result before it has any text.
    fn replace(&self, path: &str, text: &str, mode: impl Fn(Option<u32>) -> u32) -> Result<()> {
        let write = || -> Result<()> {
            let destination = self.locate(path)?;
            let folder = destination.parent().context("it is not a file")?;
            fs::create_dir_all(folder)?;
            // Whatever reads a folder of configuration picks files by their extension, so it passes this one over.
            let mut file = tempfile::Builder::new().prefix(".pawl-").tempfile_in(folder)?;
            let old = unless_absent(destination.metadata())?;
            if let Some(old) = &old {
                fchown(&file, Some(old.uid()), Some(old.gid()))?;
            }
            file.as_file().set_permissions(Permissions::from_mode(mode(old.map(|old| old.mode()))))?;
            file.write_all(text.as_bytes())?;
            file.as_file().sync_all()?;
            file.persist(&destination)?;
            Ok(sync_folder_of(&destination)?)
        };
        write().with_context(|| format!("cannot write the host's {path}"))
    }

    /// Whether anything has this name, even a link that leads nowhere.
    pub fn has(&self, path: &str) -> Result<bool> {
        let entry = self.entry(path)?;
        match self.draft.get(&entry) {
            Some(Drafted::Unknown(reason)) => return Err(Unforeseen(reason).into()),
            Some(drafted) => return Ok(!matches!(drafted, Drafted::Absent)),
            None => {}
        }
        let found = unless_absent(entry.symlink_metadata());
        Ok(found.with_context(|| format!("cannot look for the host's {path}"))?.is_some())
    }

    /// Removes a file or a link, if it exists.
    pub fn remove(&self, path: &str) -> Result<()> {
        let entry = self.entry(path)?;
        let removed = unless_absent(fs::remove_file(&entry).and_then(|()| sync_folder_of(&entry)));
        removed.map(drop).with_context(|| format!("cannot remove the host's {path}"))
    }

    /// Like [`Self::locate`], but it does not follow the last part.
    fn entry(&self, path: &str) -> Result<PathBuf> {
        let (folder, name) = Path::new(path).parent().zip(Path::new(path).file_name()).context("not a file's path")?;
        Ok(self.locate(folder)?.join(name))
    }

    /// The file system that holds a path, or `None` if that does not exist.
    pub fn disk(&self, path: &str) -> Result<Option<Disk>> {
        let found = unless_absent(rustix::fs::statvfs(self.locate(path)?).map_err(io::Error::from));
        let found = found.with_context(|| format!("cannot measure the host's {path}"))?;
        Ok(found.map(|disk| Disk { size: disk.f_blocks * disk.f_frsize, free: disk.f_bfree * disk.f_frsize }))
    }
}

pub(crate) fn unless_absent<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}

/// Makes a rename or a removal outlast a loss of power.
pub(crate) fn sync_folder_of(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    fn host() -> (tempfile::TempDir, Host) {
        let folder = tempfile::tempdir().unwrap();
        let host = Host::at(folder.path()).unwrap();
        (folder, host)
    }

    #[test]
    fn links_and_parents_never_lead_out_of_the_host() {
        let (folder, host) = host();
        host.write("/usr/lib/release", "inside").unwrap();
        symlink("/usr/lib", folder.path().join("absolute")).unwrap();
        symlink("../../../usr/lib/release", folder.path().join("usr/relative")).unwrap();
        symlink("circle", folder.path().join("circle")).unwrap();
        for path in ["/absolute/release", "/usr/relative", "/../../usr/./lib/release"] {
            assert_eq!(host.read(path).unwrap().as_deref(), Some("inside"), "{path}");
        }
        assert!(format!("{:#}", host.read("/circle").unwrap_err()).contains("limit of 40 links"));
        assert!(host.read("usr/lib/release").is_err());

        host.remove("/usr/relative").unwrap();
        assert!(!host.has("/usr/relative").unwrap() && host.has("/usr/lib/release").unwrap());
    }

    #[test]
    fn a_file_that_is_written_again_keeps_its_mode() {
        let (folder, host) = host();
        let mode = || folder.path().join("a").metadata().unwrap().mode() & 0o777;
        host.write("/a", "one").unwrap();
        assert_eq!(mode(), 0o644);
        fs::set_permissions(folder.path().join("a"), Permissions::from_mode(0o600)).unwrap();
        host.write("/a", "two").unwrap();
        assert_eq!((mode(), host.read("/a").unwrap().unwrap().as_str()), (0o600, "two"));
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn a_secret_text_is_never_left_for_everybody_to_read() {
        let (folder, host) = host();
        let file = folder.path().join("a");
        for (before, after) in [(None, 0o600), (Some(0o644), 0o600), (Some(0o755), 0o700), (Some(0o640), 0o640)] {
            before.into_iter().for_each(|mode| fs::set_permissions(&file, Permissions::from_mode(mode)).unwrap());
            host.write_private("/a", "token").unwrap();
            assert_eq!(file.metadata().unwrap().mode() & 0o777, after);
            assert!(host.is_private("/a").unwrap());
        }
    }

    #[test]
    fn a_file_is_private_by_a_folder_above_it_even_through_a_link() {
        let (folder, host) = host();
        host.write("/keys/below/a", "x").unwrap();
        host.write("/open", "x").unwrap();
        symlink("/keys/below/a", folder.path().join("link")).unwrap();
        fs::set_permissions(folder.path().join("keys"), Permissions::from_mode(0o700)).unwrap();
        let paths = ["/keys/below/a", "/link", "/keys/absent", "/open", "/absent"];
        assert_eq!(paths.map(|path| host.is_private(path).unwrap()), [true, true, true, false, false]);
    }

    #[test]
    fn a_draft_is_seen_by_every_look_and_changes_nothing() {
        let (folder, real) = host();
        real.write("/etc/old", "old").unwrap();
        real.write("/etc/kept", "kept").unwrap();
        symlink("/etc/kept", folder.path().join("etc/link")).unwrap();
        let host = real.clone().with_draft(&Draft::default());
        host.pretend("/etc/../etc/new", Drafted::Text { text: "new".into(), is_private: false }).unwrap();
        host.pretend("/etc/old", Drafted::Absent).unwrap();
        host.pretend("/etc/link", Drafted::Absent).unwrap();
        assert_eq!(host.read_matching("/etc/*").unwrap().into_values().collect::<Vec<_>>(), ["kept", "new"]);
        assert_eq!(["/etc/new", "/etc/old"].map(|path| host.has(path).unwrap()), [true, false]);

        host.pretend("/etc/copy", Drafted::Unread("it is downloaded".into())).unwrap();
        assert!(host.has("/etc/copy").unwrap());
        assert!(host.read_matching("/etc/*").unwrap_err().is::<Unforeseen>());
        assert_eq!(real.read_matching("/etc/*").unwrap().into_values().collect::<Vec<_>>(), ["kept", "kept", "old"]);
    }

    #[test]
    fn a_pattern_gives_the_files_that_exist() {
        let (_folder, host) = host();
        for path in ["/net/eno1/address", "/net/eno2/speed", "/net/lo/address", "/net/ensure"] {
            host.write(path, "x").unwrap();
        }
        assert_eq!(host.read_matching("/net/en*/address").unwrap().keys().collect::<Vec<_>>(), ["/net/eno1/address"]);
        assert!(host.read_matching("/absent/*").unwrap().is_empty());
    }

    #[test]
    fn a_file_that_is_too_large_or_no_text_is_refused() {
        let (folder, host) = host();
        fs::write(folder.path().join("large"), vec![b'a'; (1 << 20) + 1]).unwrap();
        fs::write(folder.path().join("binary"), [0xff]).unwrap();
        assert!(format!("{:#}", host.read("/large").unwrap_err()).ends_with("limit of 1 MiB"));
        assert!(format!("{:#}", host.read("/binary").unwrap_err()).ends_with("/binary: it is not UTF-8 text"));
    }
}
