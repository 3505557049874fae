//! Why an append fails.

use std::{fmt, io};

use race_logfile::{Error, ErrorKind};

/// Half of the largest queue.
pub const MAX_BATCH_BYTES: u32 = 512 << 20;

/// Why an entry was not accepted. Making one allocates nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AppendError {
    /// The entry was discardable and the queue was filling. A gap records that.
    Discarded,
    /// The queue is full, and the caller may not wait.
    Full,
    /// The queue is full, and has not drained at all for `full-timeout`.
    TimedOut,
    /// The queue is full, or the entry too large for it, and writes fail with this `errno`.
    Disk(i32),
    /// The logging has stopped, by the queue-level strategy's choice or after a fault.
    Stopped,
    /// The logger is closed.
    Closed,
    /// The logger belongs to the parent of this process.
    Forked,
    /// The payload is over 1 GiB, or a delete has one.
    PayloadTooLarge,
    /// The key is over 65,535 bytes.
    KeyTooLong,
    /// The keys of the type are declared as an integer, and this one has another length, or is out of range.
    KeyMisfit,
    /// The type is one of RACE's own.
    ReservedType,
    /// The entry needs more than half the queue, and this way of appending cannot bypass it.
    TooLargeForQueue,
    /// The batch needs more than half the queue.
    BatchTooLarge {
        /// The most that a batch may take in this queue.
        limit_bytes: u32,
    },
}

impl AppendError {
    /// The cause, in words.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Discarded => "the entry was discarded, because the queue is filling",
            Self::Full => "the queue is full",
            Self::TimedOut => "the queue stayed full for the whole full-timeout",
            Self::Disk(_) => "the log cannot be written",
            Self::Stopped => "the logging has stopped",
            Self::Closed => "the logger is closed",
            Self::Forked => "the logger belongs to the parent process: after a fork, open another",
            Self::PayloadTooLarge => {
                "the payload is too large: the limit is 1 GiB, and a delete has none"
            }
            Self::KeyTooLong => "the key is longer than the limit of 65,535 bytes",
            Self::KeyMisfit => "the key does not fit the integer that its type declares",
            Self::ReservedType => "types from 0x80000000 up are RACE's own",
            Self::TooLargeForQueue => {
                "the entry needs more than half the queue: raise queue-size, or use a plain append"
            }
            Self::BatchTooLarge { .. } => "the batch is too large for the queue",
        }
    }
}

impl fmt::Display for AppendError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())?;
        match *self {
            Self::Disk(errno) => write!(f, ": {}", io::Error::from_raw_os_error(errno)),
            Self::BatchTooLarge { limit_bytes: MAX_BATCH_BYTES } => {
                write!(f, ": no queue takes over {MAX_BATCH_BYTES} bytes")
            }
            Self::BatchTooLarge { limit_bytes } => {
                write!(f, ": the limit is {limit_bytes} bytes, and a larger queue-size raises it")
            }
            _ => Ok(()),
        }
    }
}

impl std::error::Error for AppendError {}

impl From<AppendError> for Error {
    fn from(error: AppendError) -> Self {
        let kind = match error {
            AppendError::Disk(errno) => {
                return Self::io("write", "the log".as_ref(), io::Error::from_raw_os_error(errno));
            }
            AppendError::Discarded | AppendError::Full | AppendError::Stopped => ErrorKind::Refused,
            AppendError::TimedOut => ErrorKind::TimedOut,
            AppendError::Closed => ErrorKind::Closed,
            AppendError::Forked => ErrorKind::Forked,
            _ => ErrorKind::InvalidArgument,
        };
        Self::new(kind, error.to_string())
    }
}
