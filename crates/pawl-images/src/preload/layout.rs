//! Makes an OCI layout of an archive that has only Docker's `manifest.json`.
//!
//! `ctr` looks for the files that `manifest.json` names in the stream that it reads. It finds a blob that is already in
//! containerd's store only through an OCI manifest, which names it by its digest.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::archive::{Image, OCI_INDEX, OCI_LAYOUT, Stored};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const CONFIG: &str = "application/vnd.oci.image.config.v1+json";
const LAYER: &str = "application/vnd.oci.image.layer.v1.tar";
const NAME: &str = "io.containerd.image.name";

/// The path and content of each file that the layout needs besides the archive's own. The two that name images are last.
pub(super) fn files(images: &[Image]) -> Vec<(String, String)> {
    let (mut files, mut index) = (Vec::new(), Vec::new());
    for image in images {
        let layers: Vec<_> = image.stored_layers.iter().map(|layer| descriptor(LAYER, layer)).collect();
        let config = descriptor(CONFIG, &image.stored_config);
        let manifest = json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": layers});
        let manifest = manifest.to_string();
        let (sha256, size) = (hex::encode(Sha256::digest(&manifest)), manifest.len());
        index.extend(image.names.iter().map(|name| {
            json!({"mediaType": MANIFEST, "digest": format!("sha256:{sha256}"), "size": size, "annotations": {NAME: name}})
        }));
        files.push((format!("blobs/sha256/{sha256}"), manifest));
    }
    files.push((OCI_INDEX.into(), json!({"schemaVersion": 2, "manifests": index}).to_string()));
    files.push((OCI_LAYOUT.into(), json!({"imageLayoutVersion": "1.0.0"}).to_string()));
    files
}

fn descriptor(media_type: &str, Stored { digest, size, compression }: &Stored) -> Value {
    let suffix = compression.map(|name| format!("+{name}")).unwrap_or_default();
    json!({"mediaType": format!("{media_type}{suffix}"), "digest": digest, "size": size})
}
