//! `racelog._native`. The package around it, in `python/racelog`, has the interface that users see.
//!
//! All that reads or waits runs without the GIL, and comes back a few times a second to look for Ctrl-C.

mod arrow;
mod entry;
mod error;
mod gap;
mod huge_pages;
mod reader;
mod selection;
mod source;
mod value;
mod writer;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::entry::PyEntry;
    #[pymodule_export]
    use crate::gap::PyGap;
    #[pymodule_export]
    use crate::reader::{PyReader, cursors, remove_cursor};
    #[pymodule_export]
    use crate::selection::{PySelection, check_log};
    #[pymodule_export]
    use crate::writer::PyWriter;
}
