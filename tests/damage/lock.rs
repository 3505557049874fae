//! The lock follows the life of the process that holds it.
#![allow(unsafe_code)]

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Child, Stdio};

use race_tests::{Contents, options};
use racelog::{ErrorKind, Log};

use crate::specimen::*;
use race_tests::child;

const READY: &str = "the log is open";

/// Another process, which holds the log open until its input ends. Dropping it kills it.
struct Writer(Child);

impl Writer {
    fn act(dir: &Path) {
        let logger = options(ONE_PART).open(dir).unwrap();
        record(&logger, 0..10);
        logger.flush().unwrap();
        record(&logger, 10..20);
        println!("{READY}");
        io::stdin().read_to_end(&mut Vec::new()).unwrap();
        logger.close().unwrap();
    }

    fn start(dir: &Path) -> Self {
        let mut command = child::command(dir);
        let mut writer =
            Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
        let mut lines = BufReader::new(writer.0.stdout.as_mut().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().ends_with(READY)));
        writer
    }

    /// Sends a signal, and waits for the change of state that it brings. A dead child stays a zombie.
    fn signal(&self, signal: i32, change: i32) {
        // SAFETY: the pid is that of our own child, and `waitid` gets room for its answer.
        unsafe {
            assert_eq!(libc::kill(self.0.id() as i32, signal), 0);
            let mut info = std::mem::zeroed();
            assert_eq!(
                libc::waitid(libc::P_PID, self.0.id(), &mut info, change | libc::WNOWAIT),
                0
            );
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn a_stopped_writer_keeps_its_lock_and_its_log_can_be_read() {
    if let Some(dir) = child::dir() {
        return Writer::act(&dir);
    }
    let dir = tempfile::tempdir().unwrap();
    let mut writer = Writer::start(dir.path());
    writer.signal(libc::SIGSTOP, libc::WSTOPPED);
    let (before, pid) = (files(dir.path()), writer.0.id());

    let error = options("").open(&dir).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Locked);
    assert!(error.to_string().contains(&format!("process {pid}")), "{error}");
    assert_eq!(Log::open(&dir).unwrap().writer(), Some(pid));
    assert!(without_offsets(&Contents::of(&dir).entries).starts_with(&steps(0..10)));
    assert!(files(dir.path()) == before);

    writer.signal(libc::SIGCONT, libc::WCONTINUED);
    assert!(writer.0.wait().unwrap().success());
    assert!(options(ONE_PART).open(&dir).unwrap().opening().clean);
    assert_eq!(without_offsets(&Contents::of(&dir).entries), steps(0..20));
}

#[test]
fn a_killed_writer_frees_its_lock_at_once() {
    if let Some(dir) = child::dir() {
        return Writer::act(&dir);
    }
    for is_stopped_first in [false, true] {
        let dir = tempfile::tempdir().unwrap();
        let writer = Writer::start(dir.path());
        if is_stopped_first {
            writer.signal(libc::SIGSTOP, libc::WSTOPPED);
        }
        writer.signal(libc::SIGKILL, libc::WEXITED);
        assert_eq!(Log::open(&dir).unwrap().writer(), None);
        assert!(!options(ONE_PART).open(&dir).unwrap().opening().clean);
        assert_eq!(without_offsets(&Contents::of(&dir).entries), steps(0..20));
    }
}

#[test]
fn an_open_right_after_the_kill_gets_the_lock_of_a_writer_that_is_still_dying() {
    if let Some(dir) = child::dir() {
        return Writer::act(&dir);
    }
    for _ in 0..5 {
        let dir = tempfile::tempdir().unwrap();
        let mut writer = Writer::start(dir.path());
        writer.0.kill().unwrap();
        assert!(!options(ONE_PART).open(&dir).unwrap().opening().clean);
    }
}
