//! What the author of a pipeline writes: the model, its loading, expressions and diagnostics.

pub mod certificate;
mod explainers;
pub mod files;
mod history;
pub mod image;
pub mod jq;
mod load;
pub mod model;
pub mod needs;
pub mod paths;
mod problem;
mod version;
pub mod yaml;

pub use explainers::explainers_of;
pub use load::Pipeline;
pub use problem::{Problem, Problems, nearest, unknown};
pub use version::Version;
