//! The limit on open files.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// For a merge, whose inputs are open together. If this fails, the one that is too many is reported.
pub fn allow_many_files() {
    let files = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
}
