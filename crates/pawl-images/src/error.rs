use std::{fmt::Display, io, path::Path, time::Duration};

/// A failure. Its message is complete: it names the file or address, and the cause.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The server could not be reached, or broke off.
    #[error("{location}: {cause}")]
    Network { location: String, cause: String },
    /// The server answered with an error.
    #[error("{location}: HTTP {status}")]
    Status { location: String, status: reqwest::StatusCode },
    /// A local file could not be read or written.
    #[error("{path}: {cause}")]
    File { path: String, cause: io::Error },
    /// A file was read, and is not what it should be.
    #[error("{location}: {cause}")]
    Invalid { location: String, cause: String },
    /// What has been read of a file is not known to belong with the rest.
    #[error("{location}: it has changed while it was read, or its server cannot tell")]
    Changed { location: String },
    /// The bytes of an archive arrived, but whatever consumes them stopped.
    #[error("{location}: no progress for {patience:?} in storing it")]
    Stalled { location: String, patience: Duration },
    /// `ctr` failed, or containerd does not hold what it should.
    #[error("containerd: {0}")]
    Containerd(String),
    /// A check failed before anything was changed.
    #[error("{0}")]
    Refused(String),
    /// What has been loaded so far left the disk too full.
    #[error("{0}")]
    DiskFilled(String),
}

impl Error {
    /// Whether trying again later could succeed. A 404 counts, because the repository may still be starting.
    pub fn may_pass(&self) -> bool {
        match self {
            Self::Network { .. } | Self::Changed { .. } | Self::Stalled { .. } => true,
            Self::Status { status, .. } => status.is_server_error() || matches!(status.as_u16(), 404 | 408 | 429),
            _ => false,
        }
    }

    pub(crate) fn invalid(location: impl Display, cause: impl Display) -> Self {
        Self::Invalid { location: location.to_string(), cause: cause.to_string() }
    }

    pub(crate) fn changed(location: impl Display) -> Self {
        Self::Changed { location: location.to_string() }
    }

    pub(crate) fn file(path: &Path) -> impl Fn(io::Error) -> Self + use<> {
        let path = path.display().to_string();
        move |cause| Self::File { path: path.clone(), cause }
    }
}

/// Carries an error through the readers that an archive passes, so that a full disk is not taken for a bad archive.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}
