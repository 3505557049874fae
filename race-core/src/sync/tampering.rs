//! Notices what other programs do to a live log: `rm`, logrotate and their like.

use std::time::{Duration, Instant};

use race_logfile::{Directory, Error, ErrorKind, LogFile, Offset, Result, STATUS_NAME, part_name};

/// How often the files are looked at.
const INTERVAL: Duration = Duration::from_millis(500);
/// An entry's header and a little more, so that these bytes are not zeros.
const SAMPLE_BYTES: usize = 32;

/// Looks at the writer's files now and then.
pub struct Inspector {
    last_look: Instant,
    /// The last bytes of the part at the last look. If a truncation takes them, later writes leave
    /// zeros there, and a file that is as long as it should be.
    sample: Option<(Offset, [u8; SAMPLE_BYTES])>,
}

impl Inspector {
    pub fn new() -> Self {
        Self { last_look: Instant::now(), sample: None }
    }

    /// How long until the next look is due.
    pub fn time_left(&self) -> Duration {
        INTERVAL.saturating_sub(self.last_look.elapsed())
    }

    /// Fails if the log as a whole has gone: without its status it has neither a lock nor an end.
    pub fn check_log(&mut self, dir: &Directory, status: &LogFile) -> Result<()> {
        self.last_look = Instant::now();
        if has_name(dir, STATUS_NAME, status) {
            return Ok(());
        }
        let what = match dir.parts() {
            Ok(parts) if parts.is_empty() => harm(dir.path(), "deleted"),
            _ => harm(status.path(), "deleted or replaced"),
        };
        Err(what.and("the logging has stopped"))
    }

    /// Fails if the part that is being written, and reaches `end`, is not what the writer made it.
    pub fn check_part(&mut self, dir: &Directory, part: &LogFile, end: Offset) -> Result<()> {
        if !has_name(dir, &part_name(end.part), part) {
            return Err(lost_part(part));
        }
        let sample = |byte: u32| {
            let mut bytes = [0; SAMPLE_BYTES];
            let start = u64::from(byte) - SAMPLE_BYTES as u64;
            part.read_at(&mut bytes, start).map(|count| (count == SAMPLE_BYTES).then_some(bytes))
        };
        let earlier = self.sample.filter(|(at, _)| at.part == end.part);
        let latest = sample(end.byte);
        self.sample = latest.clone().ok().flatten().map(|bytes| (end, bytes));
        let is_cut = matches!(latest, Ok(None))
            || matches!(sample(SAMPLE_BYTES as u32), Ok(Some(header)) if header == [0; SAMPLE_BYTES])
            || earlier.is_some_and(|(at, then)| sample(at.byte).is_ok_and(|now| now != Some(then)));
        if is_cut { Err(harm(part.path(), "truncated").and(ROTATION)) } else { Ok(()) }
    }
}

const ROTATION: &str =
    "its entries are lost. If logrotate did it, keep its rules away from the log";

pub fn lost_part(part: &LogFile) -> Error {
    harm(part.path(), "deleted or renamed").and(ROTATION)
}

fn harm(path: &std::path::Path, what: &str) -> Error {
    let path = path.display();
    Error::new(ErrorKind::Damaged, format!("{path} was {what} while it was being written"))
}

/// Whether `name` still leads to `file`. If that cannot be found out, it is assumed.
fn has_name(dir: &Directory, name: &str, file: &LogFile) -> bool {
    match (dir.examine(name), file.info()) {
        (Ok(named), Ok(own)) => named.is_some_and(|named| named.inode == own.inode),
        _ => true,
    }
}
