//! Tests with a real containerd, buildah and kubelet. They need root; docs/images.md has the command.

mod benchmark;
mod buildah;
mod cluster;
mod dns;
#[path = "../../crates/pawl-images/tests/images/fixture/mod.rs"]
mod fixture;
mod isolation;
mod job;
mod node;
mod node_stage;
mod preload;
mod program;
#[path = "../e2e/harness/snapshot.rs"]
mod snapshot;
