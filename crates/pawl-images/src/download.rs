//! Feeds a large file to blocking code, across broken connections.

use std::{
    io::{self, Read, Write},
    time::Duration,
};

use bytes::{Buf, Bytes};
use futures::TryStreamExt;
use serde::Serialize;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, timeout},
};

use crate::{Error, Repository, version::Version};

/// A connection that is silent for this long is replaced.
const SILENCE: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_secs(2);
const QUEUED_CHUNKS: usize = 4;

/// How much of a file has been read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Progress {
    pub bytes: u64,
    /// Absent when the server does not say.
    pub total: Option<u64>,
}

/// What happens during a download.
pub(crate) enum Step<'a> {
    Advanced(Progress),
    Retrying(&'a Error),
}

pub(crate) struct Download<'a> {
    pub(crate) file: &'a Repository,
    /// The first byte wanted.
    pub(crate) offset: u64,
    /// How long it may go on without a new byte.
    pub(crate) patience: Duration,
    /// Whether to retry before the first byte too, when giving up would lose nothing.
    pub(crate) insists: bool,
    /// That of the bytes before `offset`. A connection that brings another version ends the download.
    pub(crate) version: Option<Version>,
    /// Whether the consumer checks the content against digests, and so would notice parts of two files by itself.
    /// If not, a file that has no version must come over one connection.
    pub(crate) is_verified: bool,
}

/// The blocking end of a download. Its reads fail once the download's future is gone.
pub(crate) struct Incoming {
    /// `None` marks the end of the file, which a closed channel could not.
    chunks: mpsc::Receiver<Option<Bytes>>,
    current: Option<Bytes>,
}

impl Incoming {
    /// Writes each chunk as it came, and gives the number of bytes. `io::copy` would copy each once more, in small pieces.
    pub(crate) fn write_to(mut self, mut file: impl Write) -> io::Result<u64> {
        let mut written = 0;
        while let Some(chunk) = self.unread()?.map(std::mem::take) {
            file.write_all(&chunk)?;
            written += chunk.len() as u64;
        }
        Ok(written)
    }

    /// What is left of the current chunk, or else the next one. `None` at the end of the file.
    fn unread(&mut self) -> io::Result<Option<&mut Bytes>> {
        while self.current.as_ref().is_some_and(Bytes::is_empty) {
            self.current = self.chunks.blocking_recv().ok_or_else(|| io::Error::other("the download was given up"))?;
        }
        Ok(self.current.as_mut())
    }
}

impl Read for Incoming {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.unread()?.map_or(Ok(0), |chunk| chunk.reader().read(buffer))
    }
}

impl<'a> Download<'a> {
    /// Of an archive, whose every part is checked against its digest.
    pub(crate) fn of_archive(file: &'a Repository, patience: Duration) -> Self {
        Self { file, offset: 0, patience, insists: true, version: None, is_verified: true }
    }

    /// Runs `consume` on a blocking thread. Unless its error wraps an [`Error`], the file's content takes the blame.
    pub(crate) async fn feed<T: Send + 'static>(
        mut self,
        mut observe: impl FnMut(Step),
        consume: impl FnOnce(Incoming) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let (sender, chunks) = mpsc::channel(QUEUED_CHUNKS);
        let consumer = tokio::task::spawn_blocking(|| consume(Incoming { chunks, current: Some(Bytes::new()) }));
        let (mut total, mut advanced) = (None, Instant::now());
        loop {
            match self.attempt(&sender, &mut total, &mut advanced, &mut observe).await {
                Ok(()) => break,
                Err(error @ Error::Changed { .. }) => return Err(error),
                Err(error) if !self.insists && self.offset == 0 => return Err(error),
                Err(error) if error.may_pass() && advanced.elapsed() < self.patience => observe(Step::Retrying(&error)),
                Err(error) => return Err(error),
            }
            sleep(pause(self.patience)).await;
        }
        let outcome = timeout(self.patience, consumer).await.map_err(|_| self.stalled())?;
        let outcome = outcome.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        outcome.map_err(|error| error.downcast().unwrap_or_else(|error| self.blame(&error)))
    }

    /// Sends the rest of the file over one connection. A consumer that has left ends it early, with its own verdict.
    async fn attempt(
        &mut self,
        sender: &mpsc::Sender<Option<Bytes>>,
        total: &mut Option<u64>,
        advanced: &mut Instant,
        observe: &mut impl FnMut(Step),
    ) -> Result<(), Error> {
        let silence = SILENCE.min(self.patience);
        let mut body = self.file.within(silence, self.file.open(self.offset)).await?;
        if total.zip(body.total).is_some_and(|(before, now)| before != now) || !self.belongs(body.version.as_ref()) {
            return Err(Error::changed(self.file));
        }
        self.version = body.version;
        *total = total.or(body.total);
        let mut position = body.start;
        loop {
            let mut chunk = self.file.within(silence, body.chunks.try_next()).await?;
            if let Some(chunk) = &mut chunk {
                let seen = self.offset.saturating_sub(position).min(chunk.len() as u64);
                position += chunk.len() as u64;
                chunk.advance(seen as usize);
                if chunk.is_empty() {
                    continue;
                }
                self.offset = position;
            }
            let ended = chunk.is_none();
            if let Some(total) = total.filter(|total| ended && position < *total && !self.file.is_on_disk()) {
                let cause = format!("the answer ended after {position} of {total} bytes");
                return Err(Error::Network { location: self.file.to_string(), cause });
            }
            let sent = timeout(self.patience, sender.send(chunk)).await.map_err(|_| self.stalled())?;
            if ended || sent.is_err() {
                return Ok(());
            }
            *advanced = Instant::now();
            observe(Step::Advanced(Progress { bytes: self.offset, total: *total }));
        }
    }

    /// Whether the bytes of this version may follow those that have been read.
    fn belongs(&self, version: Option<&Version>) -> bool {
        match self.version.as_ref().zip(version) {
            Some((known, now)) => known == now,
            None => self.offset == 0 || self.is_verified,
        }
    }

    fn stalled(&self) -> Error {
        Error::Stalled { location: self.file.to_string(), patience: self.patience }
    }

    fn blame(&self, error: &io::Error) -> Error {
        let verdict = if error.kind() == io::ErrorKind::UnexpectedEof { "truncated" } else { "bad" };
        Error::invalid(self.file, format!("{verdict} archive: {error}"))
    }
}

/// The time between two attempts.
pub(crate) fn pause(patience: Duration) -> Duration {
    PAUSE.min(patience / 20)
}
