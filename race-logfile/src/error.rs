//! The one error type of all RACE crates.

use std::{fmt, io, path::Path};

/// A result whose error is RACE's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for programs. The [`Error`]'s text is for people.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The operating system reported a failure.
    Io,
    /// A file cannot grow: the disk, a quota or the file size limit is exhausted.
    DiskFull,
    /// Another writer holds the log, or another consumer the cursor.
    Locked,
    /// The directory holds no log.
    NotALog,
    /// A later release wrote the log, in a format that this one does not know.
    NewerFormat,
    /// Damage stands between the caller and a sound answer.
    Damaged,
    /// Retention has deleted what the answer needs.
    Expired,
    /// An option's name or value is wrong.
    InvalidOption,
    /// An argument is wrong.
    InvalidArgument,
    /// A wait saw no progress for its whole timeout.
    TimedOut,
    /// The logger is closed.
    Closed,
    /// The logger belongs to the parent of this process.
    Forked,
    /// A callback made a call that would wait for its own thread.
    InCallback,
    /// The queue did not take the entry, or a mirror the log.
    Refused,
    /// A cursor has passed an entry without delivering it.
    Missed,
}

/// A failure, in words that name the file, the cause and, where there is one, the way out.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: Box<str>,
    os_error: Option<i32>,
}

impl Error {
    /// An error that did not come from the operating system.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into().into(), os_error: None }
    }

    /// A failed system call. `action` completes "cannot …".
    pub fn io(action: &str, path: &Path, cause: io::Error) -> Self {
        use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
        let full = matches!(cause.kind(), StorageFull | QuotaExceeded | FileTooLarge);
        Self {
            kind: if full { ErrorKind::DiskFull } else { ErrorKind::Io },
            message: format!("cannot {action} {}: {cause}", path.display()).into(),
            os_error: cause.raw_os_error(),
        }
    }

    /// The failure to find a log in `dir`.
    pub fn not_a_log(dir: &Path) -> Self {
        Self::new(ErrorKind::NotALog, format!("{} holds no RACE log", dir.display()))
    }

    /// Adds what follows from the failure, or what to do about it.
    #[must_use]
    pub fn and(self, consequence: &str) -> Self {
        Self { message: format!("{}; {consequence}", self.message).into(), ..self }
    }

    /// The kind of failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The `errno` behind the failure, if there is one.
    pub fn os_error(&self) -> Option<i32> {
        self.os_error
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
