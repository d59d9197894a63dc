//! Writes a large file past the kernel's cache.
//!
//! An OS image is not read again soon, so it should not take memory from the node's workloads. Filling the cache would
//! also be half of the CPU that its download takes.

use std::{
    fs::File,
    io::{self, Write},
};

/// In bytes. Direct writes start at a multiple of this in the file, and have this length.
const BLOCK: usize = 1 << 20;
/// Their source must start at a multiple of this in memory.
const ALIGNMENT: usize = 4096;
/// This much of a file is written as it comes, so that a small one loses nothing to a kill.
const PLAIN_START: u64 = 8 << 20;

/// Appends to a file. What is left of the last block is written by `flush`.
pub(super) struct Uncached<'f> {
    file: &'f File,
    /// How long the file is.
    length: u64,
    /// The next block is what follows `start`.
    buffer: Vec<u8>,
    start: usize,
}

impl<'f> Uncached<'f> {
    pub(super) fn new(file: &'f File, length: u64) -> Self {
        let mut buffer = Vec::<u8>::with_capacity(ALIGNMENT + BLOCK);
        let start = buffer.as_ptr().align_offset(ALIGNMENT);
        buffer.resize(start, 0);
        Self { file, length, buffer, start }
    }

    fn append(file: &File, bytes: &[u8], directly: bool) -> io::Result<()> {
        // A file system that has no direct writes refuses the flag, and caches the block.
        #[cfg(target_os = "linux")]
        {
            use rustix::fs::{OFlags, fcntl_setfl};
            fcntl_setfl(file, if directly { OFlags::APPEND | OFlags::DIRECT } else { OFlags::APPEND }).ok();
        }
        (&*file).write_all(bytes)
    }
}

impl Write for Uncached<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let past_boundary = (self.length % BLOCK as u64) as usize;
        let room = BLOCK - past_boundary - (self.buffer.len() - self.start);
        let taken = bytes.len().min(room);
        self.buffer.extend_from_slice(&bytes[..taken]);
        if taken == room || self.length < PLAIN_START {
            self.flush()?;
        }
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        let block = &self.buffer[self.start..];
        Self::append(self.file, block, block.len() == BLOCK)?;
        self.length += block.len() as u64;
        self.buffer.truncate(self.start);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_arrives_whatever_was_kept_and_however_it_is_cut() {
        let whole: Vec<u8> = (0..PLAIN_START as usize + 3 * BLOCK + 17).map(|at| (at % 251) as u8).collect();
        let late = PLAIN_START as usize;
        for (kept, cut) in [(0, 400_001), (5, 3 * BLOCK), (late, BLOCK), (late + 1, 4097), (whole.len() - 1, 9)] {
            // Beside the test's binary, since a temporary folder is often in memory, where nothing is aligned.
            let folder = tempfile::tempdir_in(std::env::current_exe().unwrap().parent().unwrap()).unwrap();
            let path = folder.path().join("copy");
            std::fs::write(&path, &whole[..kept]).unwrap();
            let file = File::options().append(true).open(&path).unwrap();
            let mut writer = Uncached::new(&file, kept as u64);
            whole[kept..].chunks(cut).for_each(|chunk| writer.write_all(chunk).unwrap());
            assert!(path.metadata().unwrap().len() > (whole.len() - BLOCK) as u64, "a kill loses less than a block");
            writer.flush().unwrap();
            assert!(std::fs::read(&path).unwrap() == whole, "{kept} bytes kept, in chunks of {cut}");
        }
    }
}
