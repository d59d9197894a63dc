//! Where a bundle lives: a web server or a folder.

use std::{
    fmt,
    io::SeekFrom,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::Duration,
};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use reqwest::{
    Method, Response, StatusCode, Url,
    header::{CONTENT_LENGTH, CONTENT_RANGE, RANGE},
};
use tokio::io::AsyncSeekExt;
use tokio_util::io::ReaderStream;

use crate::Error;
use crate::network::{self, Proxies};
use crate::version::Version;

const TEXT_LIMIT: usize = 1 << 20;
const DEADLINE: Duration = Duration::from_secs(30);
const FILE_CHUNK: usize = 512 << 10;

/// An unpacked Harvester ISO, or any other tree of files. It displays without the credentials of its URL.
#[derive(Clone)]
pub struct Repository(Place);

#[derive(Clone)]
enum Place {
    Web(Url),
    Disk(PathBuf),
}

/// A file that is being read.
pub(crate) struct Body {
    /// Where `chunks` begins. A server that ignores ranges begins at 0, whatever was asked.
    pub(crate) start: u64,
    /// The size of the whole file.
    pub(crate) total: Option<u64>,
    pub(crate) version: Option<Version>,
    pub(crate) chunks: BoxStream<'static, Result<Bytes, Error>>,
}

impl Repository {
    /// Takes an `http` or `https` URL, or else a path.
    pub fn new(location: &str) -> Self {
        match Url::parse(location) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Self(Place::Web(url)),
            _ => Self(Place::Disk(location.into())),
        }
    }

    /// Whether it can be read without the network.
    pub fn is_on_disk(&self) -> bool {
        matches!(self.0, Place::Disk(_))
    }

    /// Whether it is a local file that other users may not read.
    pub fn is_private(&self) -> bool {
        matches!(&self.0, Place::Disk(path) if path.metadata().is_ok_and(|file| file.mode() & 0o004 == 0))
    }

    /// The whole location, with its query and its credentials.
    pub(crate) fn in_full(&self) -> String {
        match &self.0 {
            Place::Web(url) => url.to_string(),
            Place::Disk(path) => path.display().to_string(),
        }
    }

    /// Reads a UTF-8 file of at most 1 MiB, in one attempt of at most 30 s. An empty `path` is the location itself.
    pub async fn read(&self, path: &str) -> Result<String, Error> {
        let file = self.join(path);
        let bytes = file.within(DEADLINE, async {
            let (mut body, mut bytes) = (file.open(0).await?, Vec::new());
            while let Some(chunk) = body.chunks.try_next().await? {
                bytes.extend_from_slice(&chunk);
                if bytes.len() > TEXT_LIMIT {
                    return Err(Error::invalid(&file, "larger than the limit of 1 MiB"));
                }
            }
            Ok(bytes)
        });
        String::from_utf8(bytes.await?).map_err(|_| Error::invalid(&file, "not UTF-8 text"))
    }

    /// The location of a file below this one.
    pub(crate) fn join(&self, path: &str) -> Self {
        let mut joined = self.clone();
        for part in path.split('/').filter(|part| !part.is_empty()) {
            match &mut joined.0 {
                Place::Web(url) => {
                    url.path_segments_mut().expect("an http URL has a path").pop_if_empty().push(part);
                }
                Place::Disk(path) => path.push(part),
            }
        }
        joined
    }

    /// Starts to read the file at this location from `offset`.
    pub(crate) async fn open(&self, offset: u64) -> Result<Body, Error> {
        let url = match &self.0 {
            Place::Web(url) => url,
            Place::Disk(path) => return open_file(path, offset).await.map_err(Error::file(path)),
        };
        let response = self.request(Method::GET, url, offset).await?;
        let (start, total) = match response.status() {
            StatusCode::PARTIAL_CONTENT => {
                content_range(&response).unwrap_or((offset, response.content_length().map(|rest| offset + rest)))
            }
            _ => (0, response.content_length()),
        };
        if start > offset {
            return Err(Error::invalid(self, format!("asked for byte {offset}, the server begins at {start}")));
        }
        let version = Version::of_response(response.headers());
        let file = self.clone();
        let chunks = response.bytes_stream().map_err(move |error| file.network(error)).boxed();
        Ok(Body { start, total, version, chunks })
    }

    /// The size of the file at this location, if the server tells.
    pub(crate) async fn size(&self) -> Result<Option<u64>, Error> {
        Ok(self.size_and_version().await?.0)
    }

    pub(crate) async fn size_and_version(&self) -> Result<(Option<u64>, Option<Version>), Error> {
        match &self.0 {
            Place::Web(url) => {
                let response = self.within(DEADLINE, self.request(Method::HEAD, url, 0)).await?;
                let size = response.headers().get(CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse().ok());
                Ok((size, Version::of_response(response.headers())))
            }
            Place::Disk(path) => {
                let file = tokio::fs::metadata(path).await.map_err(Error::file(path))?;
                Ok((Some(file.len()), Version::of_file(&file)))
            }
        }
    }

    /// Fails `work` on this file when it takes longer than `limit`.
    pub(crate) async fn within<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let silent = || Error::Network { location: self.to_string(), cause: format!("no answer for {limit:?}") };
        tokio::time::timeout(limit, work).await.map_err(|_| silent())?
    }

    async fn request(&self, method: Method, url: &Url, offset: u64) -> Result<Response, Error> {
        let client = network::client_for(url)?.build().map_err(|error| self.network(error))?;
        let mut request = client.request(method, url.clone());
        if offset > 0 {
            request = request.header(RANGE, format!("bytes={offset}-"));
        }
        let response = request.send().await.map_err(|error| self.network(error))?;
        match response.status() {
            status if status.is_success() => Ok(response),
            StatusCode::RANGE_NOT_SATISFIABLE if offset > 0 => Err(Error::changed(self)),
            status => Err(Error::Status { location: self.to_string(), status }),
        }
    }

    fn network(&self, error: reqwest::Error) -> Error {
        let proxy = match &self.0 {
            Place::Web(url) => Proxies::from_environment().for_url(url).ok().flatten(),
            Place::Disk(_) => None,
        };
        let route = proxy.map(|proxy| format!(" (through the proxy {proxy})")).unwrap_or_default();
        Error::Network { location: self.to_string(), cause: format!("{}{route}", network::cause_of(error)) }
    }
}

/// The first byte and the size of the whole file, from `Content-Range: bytes FIRST-LAST/SIZE`.
fn content_range(response: &Response) -> Option<(u64, Option<u64>)> {
    let (range, size) =
        response.headers().get(CONTENT_RANGE)?.to_str().ok()?.strip_prefix("bytes ")?.split_once('/')?;
    Some((range.split_once('-')?.0.parse().ok()?, size.parse().ok()))
}

async fn open_file(path: &Path, start: u64) -> std::io::Result<Body> {
    let mut file = tokio::fs::File::open(path).await?;
    let opened = file.metadata().await?;
    if start > 0 {
        file.seek(SeekFrom::Start(start)).await?;
    }
    let version = Version::of_file(&opened);
    let twin = file.try_clone().await?;
    let location = path.display().to_string();
    // A file that is written to while it is read ends in an error.
    let last_look = futures::stream::once(async move {
        let written = |file: &std::fs::Metadata| (file.len(), file.modified().ok());
        let is_intact = !opened.is_file() || twin.metadata().await.is_ok_and(|now| written(&now) == written(&opened));
        if is_intact { Ok(Bytes::new()) } else { Err(Error::changed(location)) }
    });
    let total = Some(file.metadata().await?.len());
    let chunks = ReaderStream::with_capacity(file, FILE_CHUNK).map_err(Error::file(path)).chain(last_look).boxed();
    Ok(Body { start, total, version, chunks })
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Place::Web(url) => write!(f, "{}{}", url.origin().ascii_serialization(), url.path()),
            Place::Disk(path) => path.display().fmt(f),
        }
    }
}

impl fmt::Debug for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
