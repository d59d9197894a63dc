//! Image archives as `docker image save | zstd` makes them.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::json;

use crate::object::sha256;

/// A tar file of executable files.
pub(super) fn tar(files: &[(&str, &[u8])]) -> Result<Vec<u8>> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o755);
        builder.append_data(&mut header, name, *content)?;
    }
    Ok(builder.into_inner()?)
}

/// An archive of images, each given as its name and its layers.
pub(super) fn save(images: Vec<(String, Vec<Vec<u8>>)>) -> Result<Vec<u8>> {
    let mut blobs = BTreeMap::new();
    let mut store = |blob: Vec<u8>| {
        let digest = sha256(&blob);
        blobs.insert(format!("blobs/sha256/{digest}"), blob);
        digest
    };
    let mut manifest = Vec::new();
    for (name, layers) in images {
        let digests: Vec<_> = layers.into_iter().map(&mut store).collect();
        let prefixed = |prefix| digests.iter().map(|digest| format!("{prefix}{digest}")).collect::<Vec<_>>();
        let config = json!({
            "architecture": "amd64", "os": "linux", "rootfs": {"type": "layers", "diff_ids": prefixed("sha256:")},
        });
        manifest.push(json!({
            "Config": format!("blobs/sha256/{}", store(config.to_string().into_bytes())),
            "RepoTags": [name.trim_start_matches("docker.io/")], "Layers": prefixed("blobs/sha256/"),
        }));
    }
    blobs.insert("manifest.json".into(), serde_json::to_vec(&manifest)?);
    let files: Vec<_> = blobs.iter().map(|(name, blob)| (name.as_str(), blob.as_slice())).collect();
    Ok(zstd::encode_all(tar(&files)?.as_slice(), 1)?)
}
