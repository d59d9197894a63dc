//! End-to-end tests. Each one has a sandbox to itself: see `docs/sandbox.md`.

mod harness;
mod sandbox;
