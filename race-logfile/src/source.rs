//! Where readers get a part's bytes from, however the part is stored.

use std::path::Path;

use crate::{LogFile, Result};

/// The bytes of a part, at the positions that its offsets name.
/// [`Survey`](crate::Survey) picks each part's source.
pub trait PartSource: Send + Sync {
    /// The file behind it, for messages.
    fn path(&self) -> &Path;
    /// How many bytes there are.
    fn size_bytes(&self) -> Result<u64>;
    /// Fills `buffer`, or as much of it as there are bytes for.
    fn read_at(&self, buffer: &mut [u8], position: u64) -> Result<usize>;
}

impl PartSource for LogFile {
    fn path(&self) -> &Path {
        self.path()
    }

    fn size_bytes(&self) -> Result<u64> {
        Ok(self.info()?.size_bytes)
    }

    fn read_at(&self, buffer: &mut [u8], position: u64) -> Result<usize> {
        self.read_at(buffer, position)
    }
}
