//! What the author of a pipeline writes: the model, its loading, expressions and diagnostics.

pub mod image;
mod version;
pub mod yaml;

pub use version::Version;
