//! Who holds a lock, and whether that process is about to lose it.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{fs, path::Path};

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

use crate::host;

/// Release 0.1 gives its pid alone.
const NO_NAMESPACE: u64 = 0;
/// `/proc` is missing, so nobody can tell what the pid means.
const UNKNOWN_NAMESPACE: u64 = 1;
const NAMESPACE_BITS: u64 = (1 << 30) - 1;

/// The kernel's `PF_EXITING` and `PF_SIGNALED`.
const DYING_FLAGS: u64 = 0x4 | 0x400;
const KILL_BIT: u64 = 1 << (libc::SIGKILL - 1);

/// What this process, which has the id `pid`, is called in a lock.
pub(crate) fn name_of(pid: u32) -> u64 {
    // Followers ask with each wake-up. A forked child has another pid, and looks again.
    static KNOWN: AtomicU64 = AtomicU64::new(0);
    let mut name = KNOWN.load(Relaxed);
    if name as u32 != pid {
        let inode = rustix::fs::stat("/proc/self/ns/pid").map(|found| found.st_ino);
        name = (inode.unwrap_or(UNKNOWN_NAMESPACE) & NAMESPACE_BITS) << 32 | u64::from(pid);
        KNOWN.store(name, Relaxed);
    }
    name
}

/// The pid in a name, or zero if it would mean another process here.
pub(crate) fn pid_of(name: u64) -> u32 {
    let is_local = match name >> 32 {
        NO_NAMESPACE => true,
        UNKNOWN_NAMESPACE => false,
        namespace => namespace == name_of(std::process::id()) >> 32,
    };
    if is_local { name as u32 } else { 0 }
}

/// Whether the process has been killed, is exiting, or is gone.
pub(crate) fn is_dying(pid: u32) -> bool {
    let Some(known) = i32::try_from(pid).ok().and_then(Pid::from_raw) else { return false };
    // The main thread may have ended long ago, and left the others to work.
    let look = || {
        let threads = fs::read_dir(format!("/proc/{pid}/task"));
        threads.is_ok_and(|threads| threads.flatten().all(|it| is_thread_dying(&it.path())))
    };
    host::aside(look) || test_kill_process(known) == Err(Errno::SRCH)
}

/// One whose files have gone meanwhile counts too.
fn is_thread_dying(thread: &Path) -> bool {
    let text = |file| {
        String::from_utf8_lossy(&fs::read(thread.join(file)).unwrap_or_default()).into_owned()
    };
    let is_killed = text("status").lines().any(|line| {
        let pending = line.strip_prefix("SigPnd:").or(line.strip_prefix("ShdPnd:"));
        pending.is_some_and(|set| u64::from_str_radix(set.trim(), 16).unwrap_or(0) & KILL_BIT != 0)
    });
    // The flags are the seventh field after the name, which may hold anything.
    let flags = || text("stat").rsplit_once(')')?.1.split_whitespace().nth(6)?.parse::<u64>().ok();
    is_killed || flags().is_none_or(|flags| flags & DYING_FLAGS != 0)
}

/// How a message names the holder of a lock, whose pid is zero if it is unknown.
pub fn describe_process(pid: u32) -> String {
    match pid {
        0 => "another process, perhaps in another container".into(),
        _ => format!("process {pid}"),
    }
}
