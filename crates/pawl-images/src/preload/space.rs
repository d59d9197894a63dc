//! Whether the images fit, and will stay: above its threshold, the kubelet deletes images that no pod uses yet.

use std::{collections::BTreeMap, os::unix::fs::MetadataExt, path::Path};

use crate::Error;

const MIB: u64 = 1 << 20;

/// Bytes that are about to be written below a folder, which need not exist yet.
pub(super) struct Demand<'a> {
    pub(super) folder: &'a Path,
    pub(super) bytes: u64,
    /// How full the folder's disk may get, in percent.
    pub(super) limit: u8,
}

/// Describes the first disk that cannot meet the demands on it.
pub(super) fn shortage(demands: &[Demand]) -> Result<Option<String>, Error> {
    let mut disks = BTreeMap::new();
    for demand in demands {
        let folder = demand.folder.ancestors().find(|folder| folder.exists()).unwrap_or(Path::new("."));
        let device = folder.metadata().map_err(Error::file(folder))?.dev();
        let disk = disks.entry(device).or_insert(Demand { folder, bytes: 0, limit: 100 });
        disk.bytes = disk.bytes.saturating_add(demand.bytes);
        disk.limit = disk.limit.min(demand.limit);
    }
    for demand in disks.values() {
        let disk = rustix::fs::statvfs(demand.folder).map_err(|errno| Error::file(demand.folder)(errno.into()))?;
        if let shortage @ Some(_) = demand.shortage(disk.f_blocks * disk.f_frsize, disk.f_bavail * disk.f_frsize) {
            return Ok(shortage);
        }
    }
    Ok(None)
}

impl Demand<'_> {
    fn shortage(&self, capacity: u64, available: u64) -> Option<String> {
        let reserve = capacity / 100 * u64::from(100_u8.saturating_sub(self.limit));
        let lacking = self.bytes.saturating_add(reserve).saturating_sub(available);
        let why = match reserve {
            0 => String::new(),
            _ => format!(", and the kubelet deletes unused images once it is {}% full", self.limit),
        };
        (lacking > 0).then(|| {
            let (folder, free, needed) = (self.folder.display(), available / MIB, self.bytes.div_ceil(MIB));
            let lacking = lacking.div_ceil(MIB);
            format!("free {lacking} MiB on the disk of {folder}: it has {free} MiB left for {needed} MiB more{why}")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bytes_to_free_keep_the_disk_under_the_threshold() {
        let shortage =
            |mib, limit| Demand { folder: Path::new("/d"), bytes: mib * MIB, limit }.shortage(1000 * MIB, 200 * MIB);
        assert_eq!(shortage(50, 85), None);
        assert!(shortage(60, 85).unwrap().starts_with("free 10 MiB on the disk of /d"));
        assert_eq!(shortage(200, 100), None);
        assert!(shortage(201, 100).unwrap().starts_with("free 1 MiB"));
        assert!(shortage(0, 70).unwrap().starts_with("free 100 MiB"));
    }
}
