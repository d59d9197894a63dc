//! Harvester's image bundles: what they list, what their archives hold, and how they reach a node.
//!
//! Archives are streamed, never held in memory. Progress goes to callbacks; nothing here prints. Blocking work runs on
//! tokio's blocking pool and ends soon after its future is dropped.

mod archive;
mod bundle;
mod download;
mod error;
mod event;
mod extract;
mod needs;
pub mod network;
mod preload;
mod repository;
mod verify;
mod version;

pub use bundle::Bundle;
pub use download::Progress;
pub use error::Error;
pub use event::Event;
pub use needs::Missing;
pub use preload::{Destination, Loaded, Preload};
pub use repository::Repository;
pub use verify::{Report, Verdict, verify};
