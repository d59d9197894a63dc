//! A node's host, as a privileged pod sees it: its files, the swap of its OS image, and its reboot.
//!
//! Everything here blocks, prints nothing, and knows of no journal. What has been done is read from the host itself.

mod draft;
mod files;
mod os;
mod program;
mod reboot;

pub use draft::{Draft, Drafted, Unforeseen};
pub use files::{Disk, Host};
pub use os::{Failure, Standing, Swap};
pub use reboot::Container;
