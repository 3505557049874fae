//! Where readers get a part's bytes from, however the part is stored.

use std::{path::Path, sync::Arc, sync::PoisonError};

use crate::{Directory, LogFile, PackedPart, Result, Survey, part_name};

/// The bytes of a part, at the positions that its offsets name.
pub trait PartSource: Send + Sync {
    /// The file behind it, for messages.
    fn path(&self) -> &Path;
    /// How many bytes there are.
    fn size_bytes(&self) -> Result<u64>;
    /// Fills `buffer`, or as much of it as there are bytes for.
    fn read_at(&self, buffer: &mut [u8], position: u64) -> Result<usize>;
    /// The file, if it holds just these bytes.
    fn plain_file(&self) -> Option<&LogFile> {
        None
    }
    /// The part, if it is packed.
    fn packed(&self) -> Option<&PackedPart> {
        None
    }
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

    fn plain_file(&self) -> Option<&LogFile> {
        Some(self)
    }
}

impl Directory {
    /// The bytes of the part with this number, if there is one. They stay readable if it is then
    /// packed or deleted.
    pub fn open_part(&self, number: u32) -> Result<Option<Arc<dyn PartSource>>> {
        self.open_source(&part_name(number))
    }

    /// The one place where a part's file becomes its bytes.
    pub(crate) fn open_source(&self, name: &str) -> Result<Option<Arc<dyn PartSource>>> {
        let Some(file) = self.open(name)? else { return Ok(None) };
        Ok(Some(match PackedPart::open(&file)? {
            Some(packed) => Arc::new(packed),
            None => Arc::new(file),
        }))
    }
}

impl Survey {
    /// How many bytes of the log a part holds, however it is stored. Zero if it is not there. For a
    /// finished part it is looked up once.
    pub fn part_bytes(&self, number: u32) -> Result<u64> {
        let known = || self.plain_sizes.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&size_bytes) = known().get(&number) {
            return Ok(size_bytes);
        }
        let size_bytes = self.dir().open_part(number)?.map_or(Ok(0), |it| it.size_bytes())?;
        known().extend((number < self.end().part).then_some((number, size_bytes)));
        Ok(size_bytes)
    }
}
