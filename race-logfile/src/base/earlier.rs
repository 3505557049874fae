//! A base that a mirror had before its source's retention overtook it. The states among the parts that
//! follow it begin there. It never changes again, so it is one file, laid out as in format 1.

use super::{Base, RunWriter};
use crate::{Directory, LogId, Offset, Result, layout::earlier_base_name};

impl Base {
    /// Opens the earlier base of the log `id` that ends in the part `number`, if there is one.
    pub fn open_earlier(dir: &Directory, id: LogId, number: u32) -> Result<Option<Self>> {
        let found = Self::open_named(dir, &earlier_base_name(number), id)?;
        Ok(found.filter(|base| base.header.end.part == number))
    }

    /// Durably keeps a copy of this base, before another replaces it.
    pub fn keep_as_earlier(&mut self, dir: &Directory) -> Result<()> {
        let mut header = self.header;
        dir.replace(&earlier_base_name(header.end.part), |file| {
            let mut writer = RunWriter::inline(file.clone(), header.id);
            for index in 0..self.runs.len() {
                if !self.scan_run(index, |offset, entry| writer.add(offset, entry))? {
                    header.cast_doubt([Offset::ZERO, header.end]);
                }
            }
            file.write_at(&header.encode_for_inline(&writer.finish()?), 0)
        })
    }
}
