//! Reads a stream on a thread of its own, so that unpacking it and hashing it can each have a core.

use std::{
    io::{self, Cursor, Read},
    sync::mpsc,
    thread::Scope,
};

const CHUNK: usize = 128 << 10;
const QUEUED_CHUNKS: usize = 4;

/// Gives what its source gives, and then its source's error, if any.
pub(super) struct ReadAhead {
    filled: mpsc::Receiver<io::Result<Vec<u8>>>,
    /// Takes buffers back to the thread. New ones would each cost the kernel a fault for every page.
    spent: mpsc::Sender<Vec<u8>>,
    current: Cursor<Vec<u8>>,
}

impl ReadAhead {
    /// The thread ends with its source, or at its next chunk once this has been dropped.
    pub(super) fn of<'scope>(mut source: impl Read + Send + 'scope, threads: &'scope Scope<'scope, '_>) -> Self {
        let ((sender, filled), (spent, returned)) = (mpsc::sync_channel(QUEUED_CHUNKS), mpsc::channel());
        let mut next_chunk = move || {
            let mut chunk: Vec<u8> = returned.try_recv().unwrap_or_default();
            chunk.resize(CHUNK, 0);
            let length = source.read(&mut chunk)?;
            chunk.truncate(length);
            Ok(chunk)
        };
        threads.spawn(move || {
            loop {
                let chunk = next_chunk();
                let is_last = chunk.as_ref().map_or(true, Vec::is_empty);
                if sender.send(chunk).is_err() || is_last {
                    return;
                }
            }
        });
        Self { filled, spent, current: Cursor::default() }
    }
}

impl Read for ReadAhead {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.position() == self.current.get_ref().len() as u64 {
            let Ok(next) = self.filled.recv() else { return Ok(0) };
            self.spent.send(std::mem::replace(&mut self.current, Cursor::new(next?)).into_inner()).ok();
        }
        self.current.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Broken;

    impl Read for Broken {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::other("broken"))
        }
    }

    #[test]
    fn every_byte_comes_before_the_error_that_followed_it() {
        let whole: Vec<u8> = (0..10 * CHUNK + 17).map(|at| (at % 251) as u8).collect();
        let mut read = Vec::new();
        let outcome = std::thread::scope(|threads| ReadAhead::of(whole.chain(Broken), threads).read_to_end(&mut read));
        assert_eq!(outcome.unwrap_err().to_string(), "broken");
        assert!(read == whole);
    }

    #[test]
    fn a_reader_that_leaves_early_ends_the_thread() {
        let mut start = [0; 3];
        std::thread::scope(|threads| ReadAhead::of(io::repeat(7), threads).read_exact(&mut start)).unwrap();
        assert_eq!(start, [7; 3]);
    }
}
