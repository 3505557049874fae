//! Where a log comes from: whether it is a mirror, and which run of a writer gave out each offset.

use crate::{Ancestry, Log, Reader};

impl Log {
    /// Whether it is a mirror whose source may have more. Opening it for writing ends that.
    pub fn is_mirror(&self) -> bool {
        self.file.is_mirror()
    }

    /// The log's timelines.
    pub fn ancestry(&self) -> &Ancestry {
        self.file.ancestry()
    }
}

impl Reader {
    /// The log's timelines, as of the last [`wait`](Self::wait).
    pub fn ancestry(&self) -> &Ancestry {
        self.scan.chain.log().ancestry()
    }
}
