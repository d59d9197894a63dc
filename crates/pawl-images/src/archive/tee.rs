//! Copies of a stream, taken while something else reads it.

use std::io::{self, Read, Write};

use sha2::{Digest, Sha256};

/// Reads from the first field, and writes what it read to the second.
pub(crate) struct Tee<R, W>(pub(crate) R, pub(crate) W);

impl<R: Read, W: Write> Read for Tee<R, W> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        self.1.write_all(&buffer[..length])?;
        Ok(length)
    }
}

#[derive(Default)]
pub(super) struct Hasher(Sha256);

impl Hasher {
    pub(super) fn digest(self) -> String {
        format!("sha256:{}", hex::encode(self.0.finalize()))
    }
}

impl Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
