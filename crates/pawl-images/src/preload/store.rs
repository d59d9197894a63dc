//! Writes an archive's blobs straight into containerd's content store.
//!
//! `ctr` would hash each blob once more, wait for an answer after each MiB, and send again what containerd already
//! has. Here containerd is told the digest first. So it declines a blob that it has, which makes a resume quick, and it
//! refuses one that does not match. `ctr` then only has to name the images.

use std::{
    io::{self, Write},
    path::Path,
    time::Duration,
};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, future, stream};
use jiff::Timestamp;
use tokio::{
    sync::{OnceCell, mpsc, oneshot},
    task::JoinSet,
};
use tonic::{Code, Status};

use super::protocol::{Action, Client, WriteRequest};
use crate::Error;

/// How long containerd keeps the blobs of an import that was broken off. `ctr` chooses the same.
const KEPT_FOR: Duration = Duration::from_hours(24);
const CHUNK: usize = 1 << 20;
const QUEUED_CHUNKS: usize = 8;
/// The next blob is sent while containerd syncs the last one to its disk.
const AT_ONCE: usize = 3;

/// One archive's use of the store. Dropping it ends the writes, and leaves what they stored for the next attempt.
pub(super) struct Store {
    client: Client,
    _writes: JoinSet<()>,
}

/// The end of a [`Store`] that blocking code hands its blobs to.
pub(super) struct Intake {
    blobs: mpsc::Sender<Blob>,
    outcome: oneshot::Receiver<Result<(), Error>>,
}

struct Blob {
    digest: String,
    size: u64,
    chunks: mpsc::Receiver<Bytes>,
}

impl Store {
    pub(super) fn open(socket: &Path) -> Result<(Self, Intake), Error> {
        let client = Client::new(socket, format!("pawl-preload-{:016x}", fastrand::u64(..)));
        let client = client.map_err(|error| Error::Containerd(format!("{}: {error}", socket.display())))?;
        let ((blobs, queue), (report, outcome)) = (mpsc::channel(1), oneshot::channel());
        let (mut writes, writer) = (JoinSet::new(), client.clone());
        writes.spawn(async move { _ = report.send(write_all(&writer, queue).await) });
        Ok((Self { client, _writes: writes }, Intake { blobs, outcome }))
    }

    /// Lets containerd collect the blobs that no image names. If this fails, it does so after [`KEPT_FOR`].
    pub(super) async fn release(self, patience: Duration) {
        tokio::time::timeout(patience, self.client.delete_lease()).await.ok();
    }
}

async fn write_all(client: &Client, mut queue: mpsc::Receiver<Blob>) -> Result<(), Error> {
    let lease = &OnceCell::new();
    let store = |blob| async move {
        lease.get_or_try_init(|| client.create_lease(Timestamp::now() + KEPT_FOR)).await?;
        match write(client, blob).await {
            Err(status) if status.code() == Code::AlreadyExists => Ok(None),
            // The work goes on, since the check at the archive's end can say which image the corrupt blob is in.
            Err(status) if status.code() == Code::FailedPrecondition => Ok(Some(status)),
            other => other.map(|()| None),
        }
    };
    let writes = stream::poll_fn(|context| queue.poll_recv(context)).map(store).buffer_unordered(AT_ONCE);
    match writes.try_fold(None, |first, refusal| future::ok(first.or(refusal))).await {
        Ok(None) => Ok(()),
        Ok(Some(status)) | Err(status) => Err(Error::Containerd(status.message().into())),
    }
}

/// A blob whose chunks end early is left unfinished.
async fn write(client: &Client, Blob { digest, size, chunks }: Blob) -> Result<(), Status> {
    let reference = format!("pawl-{digest}");
    let opening =
        WriteRequest { action: Action::Stat.into(), reference, total: size, expected: digest, ..Default::default() };
    let (go_on, is_wanted) = oneshot::channel();
    let rest = stream::once(is_wanted).filter_map(|chunks| future::ready(chunks.ok())).flat_map(move |chunks| {
        stream::unfold(Some((chunks, 0)), move |state: Option<(mpsc::Receiver<Bytes>, u64)>| async move {
            let (mut chunks, offset) = state?;
            let (action, data) =
                if offset == size { (Action::Commit, Bytes::new()) } else { (Action::Write, chunks.recv().await?) };
            let next = (offset < size).then_some((chunks, offset + data.len() as u64));
            Some((WriteRequest { action: action.into(), offset, data, ..Default::default() }, next))
        })
    });
    let mut answers = client.write(stream::iter([opening]).chain(rest)).await?;
    answers.message().await?;
    go_on.send(chunks).ok();
    while answers.message().await?.is_some() {}
    Ok(())
}

impl Intake {
    /// Gives the place for the blob's bytes.
    pub(super) fn blob(&mut self, sha256: &str, size: u64) -> io::Result<impl Write + use<>> {
        let (sender, chunks) = mpsc::channel(QUEUED_CHUNKS);
        match self.blobs.blocking_send(Blob { digest: format!("sha256:{sha256}"), size, chunks }) {
            Ok(()) => Ok(Chunker { sender, chunk: Vec::new(), left: size }),
            Err(_) => Err(verdict(&mut self.outcome).err().unwrap_or_else(given_up)),
        }
    }

    /// Waits until containerd has every blob.
    pub(super) fn finish(mut self) -> io::Result<()> {
        drop(self.blobs);
        verdict(&mut self.outcome)
    }
}

fn verdict(outcome: &mut oneshot::Receiver<Result<(), Error>>) -> io::Result<()> {
    Ok(futures::executor::block_on(outcome).map_err(|_| given_up())??)
}

fn given_up() -> io::Error {
    Error::Containerd("the import was given up".into()).into()
}

/// Never fails. Once containerd has declined the blob or failed, its bytes go nowhere, and [`Intake`] tells which.
struct Chunker {
    sender: mpsc::Sender<Bytes>,
    chunk: Vec<u8>,
    left: u64,
}

impl Write for Chunker {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.sender.is_closed() {
            return Ok(bytes.len());
        }
        if self.chunk.is_empty() {
            self.chunk.reserve_exact(self.left.min(CHUNK as u64) as usize);
        }
        let taken = bytes.len().min(CHUNK - self.chunk.len());
        self.chunk.extend_from_slice(&bytes[..taken]);
        self.left -= taken as u64;
        if self.chunk.len() == CHUNK || self.left == 0 {
            self.flush()?;
        }
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        if !self.chunk.is_empty() {
            self.sender.blocking_send(std::mem::take(&mut self.chunk).into()).ok();
        }
        Ok(())
    }
}
