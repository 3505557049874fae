//! A log as it was before its present base, for the states among the parts that stand before that.

use super::Survey;
use crate::base::{Base, BaseHeader};
use crate::{Offset, Result};

impl Survey {
    /// The log from an earlier base on, or else as if nothing had expired, if all its entries from
    /// there up to `until` are there.
    pub fn unfolded(&self, until: Offset) -> Result<Option<(Self, Option<Base>)>> {
        let (mut end, mut base) = (until.min(self.start()), None);
        while end.part > 0 {
            let earlier = Base::open_earlier(&self.dir, self.id, end.part)?;
            base = earlier.filter(|base| base.header().end <= until);
            if base.is_some() {
                break;
            }
            // A mirror may have got only the beginning of a part.
            let is_whole = self.part_bytes(end.part)? >= end.byte.into();
            let Some(header) = self.part_header(end.part)?.filter(|_| is_whole) else {
                return Ok(None);
            };
            end = header.previous_end;
        }
        let header = base.as_ref().map_or(BaseHeader::empty(self.id), |base| *base.header());
        let earlier_base = base.as_ref().map(|_| header.end.part);
        Ok(Some((Self { base: header, earlier_base, is_unfolded: true, ..self.clone() }, base)))
    }

    /// Whether this came from [`unfolded`](Self::unfolded).
    pub fn is_unfolded(&self) -> bool {
        self.is_unfolded
    }
}
