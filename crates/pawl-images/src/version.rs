//! What tells one content of a file from another, without reading it.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

use reqwest::header::{DATE, ETAG, HeaderMap, LAST_MODIFIED};

/// Two reads of one location that have the same version have read the same bytes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Version(pub(crate) String);

impl Version {
    /// `None` unless the server gives a strong validator, as HTTP defines one for ranges.
    pub(crate) fn of_response(headers: &HeaderMap) -> Option<Self> {
        let header = |name| headers.get(name)?.to_str().ok();
        let tag = header(ETAG).filter(|tag| !tag.starts_with("W/"));
        // A file that was written in this very second may be written again under the same time.
        let time = header(LAST_MODIFIED).filter(|time| Some(*time) != header(DATE));
        tag.or(time).map(|validator| Self(validator.into()))
    }

    /// The time of the last change cannot be set back, as that of the last write can.
    pub(crate) fn of_file(file: &Metadata) -> Option<Self> {
        file.is_file().then(|| Self(format!("{} {} {}.{}", file.ino(), file.len(), file.ctime(), file.ctime_nsec())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(headers: &[(&'static str, &str)]) -> Option<String> {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        Version::of_response(&headers).map(|version| version.0)
    }

    #[test]
    fn a_weak_validator_is_no_version() {
        assert_eq!(version(&[("etag", "\"a\""), ("last-modified", "then")]).unwrap(), "\"a\"");
        assert_eq!(version(&[("etag", "W/\"a\""), ("last-modified", "then"), ("date", "now")]).unwrap(), "then");
        assert_eq!(version(&[("etag", "W/\"a\""), ("last-modified", "now"), ("date", "now")]), None);
    }
}
