//! The sending end. It only reads its log, and writes its cursor.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use race_logfile::{Permissions, Survey, TimelineId};

use super::link::{OPENING_TIMEOUT, WORKING_TIMEOUT};
use super::message::{CursorList, DigestReply, DigestRequest, Farewell, Offer, RoundEnd, Standing};
use super::round::RoundState;
use super::{MirrorEvent, MirrorLink, cursors, fork, takeover};
use crate::read::{Watch, bytes_between, cursor::check_name};
use crate::{Cursor, Error, ErrorKind, Log, Offset, Reach, Result, Withheld};

/// How often a follower sends the cursors, and a round even if it is empty.
const HEARTBEAT: Duration = Duration::from_millis(500);

/// A log to be mirrored.
#[derive(Clone, Debug)]
pub struct MirrorSource {
    /// Its directory.
    pub dir: PathBuf,
    /// Whether to wait for more at its end.
    pub follow: bool,
    /// A cursor of that log, to be kept at the end of what the target has synced.
    pub cursor: Option<String>,
}

impl MirrorSource {
    /// All that is durable in `dir` when the copying begins.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into(), follow: false, cursor: None }
    }

    /// Sends the target at the other end of `link` what it lacks. Returns the target's end.
    pub fn send(&self, mut link: MirrorLink<'_>) -> Result<Offset> {
        // A single run waits for as long as the target's retention and packing take.
        let timeout = |limit| if self.follow { limit } else { Duration::MAX };
        link.set_timeout(timeout(OPENING_TIMEOUT));
        link.run(|link| {
            let (log, mut withheld) = (Log::open(&self.dir)?, Withheld::new(Reach::Durable));
            let (notice, dir) = (withheld.notice(&log), log.directory().clone());
            // It holds a dead writer's queue.
            drop(log);
            let (log, name) = (Survey::open(dir)?, self.cursor.as_deref());
            name.map_or(Ok(()), |name| check_is_free(&log, name))?;
            let standing = offer(link, &log)?;
            link.set_timeout(timeout(WORKING_TIMEOUT));
            let mut sending = Sending {
                cursor: name.map(|name| take(&log, name, standing)).transpose()?,
                offered: log.ancestry().latest(),
                round: RoundState::new(&log, standing.end),
                listed: None,
                is_cursor_synced: true,
                link,
                log,
                standing,
            };
            notice.map_or(Ok(()), |notice| sending.link.tell(MirrorEvent::Notice(&notice)))?;
            sending.tell_progress(standing.tail)?;
            // The target's retention must know of the cursors before it folds.
            sending.send_cursors()?;
            if self.follow { sending.follow(withheld) } else { sending.catch_up() }
        })
    }
}

/// A consumer whose cursor the mirror took would lose all entries from then on.
fn check_is_free(log: &Survey, name: &str) -> Result<()> {
    check_name(name)?;
    let record = cursors::look(log)?.remove(name).and_then(|seen| seen.record);
    if record.is_none_or(|record| record.is_of_mirror()) {
        return Ok(());
    }
    let path = log.dir().path().display();
    let message =
        format!("the cursor {name} of {path} is a consumer's: choose another name, or remove it");
    Err(Error::new(ErrorKind::InvalidArgument, message))
}

/// Describes the log, and answers questions until the target has accepted it.
fn offer(link: &mut MirrorLink<'_>, log: &Survey) -> Result<Standing> {
    let offer = Offer {
        id: log.id(),
        start: log.start(),
        end: log.end(),
        absent_before: log.absent_before(),
        file_mode: Permissions::of_log(log.dir())?.mode.unwrap_or(0).into(),
        place: takeover::place_of(log.dir()),
    };
    link.send_with(offer, log.ancestry().encode())?;
    loop {
        let message = link.receive()?;
        let Some((DigestRequest { from, size_bytes }, _)) = message.open() else {
            let standing = message.open().map(|(standing, _)| standing);
            return standing.ok_or_else(|| link.garbled("the offer was not answered"));
        };
        let digest = fork::digest(log, from, size_bytes)?;
        link.send(DigestReply { digest: digest.unwrap_or(0), is_known: digest.is_some().into() })?;
    }
}

/// Takes the cursor, and sets it to the target's real end, whatever it said.
fn take(log: &Survey, name: &str, standing: Standing) -> Result<Cursor> {
    let mut cursor = Cursor::take(log, name)?;
    match cursor.load(log) {
        Err(error) if error.kind() != ErrorKind::Damaged => return Err(error),
        _ => {}
    }
    // Nothing shows that the target ever had what has expired there.
    cursor.skip(cursor.position().unwrap_or_default()..standing.start);
    cursor.skip(standing.end..standing.tail);
    cursor.publish(standing.end, log.ancestry().at(standing.end))?;
    cursor.sync().map(|()| cursor)
}

pub struct Sending<'s, 'l> {
    pub link: &'s mut MirrorLink<'l>,
    pub log: Survey,
    /// The latest timeline that the target knows of. No byte of a later one may go.
    pub offered: TimelineId,
    pub standing: Standing,
    pub round: RoundState,
    cursor: Option<Cursor>,
    is_cursor_synced: bool,
    /// The cursors as they were last sent.
    listed: Option<String>,
}

impl Sending<'_, '_> {
    fn catch_up(&mut self) -> Result<Offset> {
        let goal = self.log.durable();
        loop {
            self.exchange()?;
            self.send_cursors()?;
            if self.standing.end >= goal {
                break;
            }
        }
        self.link.send(Farewell {})?;
        self.link.expect::<Farewell>().map(|_| self.standing.end)
    }

    fn follow(&mut self, mut withheld: Withheld) -> Result<Offset> {
        let (mut watch, mut beat) = (Watch::new(vec![self.log.dir().clone()]), Instant::now());
        let (mut has_changed, mut told) = (true, None);
        loop {
            if has_changed {
                self.log.refresh()?;
            }
            // Arming takes time, so it is left until there is nothing to send. It then needs
            // another look, so that no change falls between the look and the sleep. It also lets go
            // of cached parts, so a mirror that is always behind does it at each beat.
            let is_armed = self.standing.end >= self.log.durable();
            if is_armed && has_changed || beat <= Instant::now() {
                watch.arm();
                self.log.refresh()?;
            }
            let news = Some((self.log.ancestry().latest(), self.closed_at()));
            let is_behind = self.standing.end < self.log.durable();
            let is_due = beat <= Instant::now();
            if is_behind || is_due || news != told {
                self.exchange()?;
                told = news;
            }
            if is_due {
                self.send_cursors()?;
                if self.log.writer().is_none()
                    && let Some(notice) = withheld.look_again(self.standing.end)
                {
                    self.link.tell(MirrorEvent::Notice(&notice))?;
                }
                self.link.flush()?;
                beat = Instant::now() + HEARTBEAT;
            }
            has_changed =
                !is_armed || self.standing.end < self.log.durable() || watch.sleep(Some(beat))?;
        }
    }

    /// One round, and its answer.
    fn exchange(&mut self) -> Result<()> {
        if self.log.ancestry().latest() != self.offered {
            self.standing = offer(self.link, &self.log)?;
            self.offered = self.log.ancestry().latest();
        }
        let (from, until) = (self.standing.tail, self.send_round()?);
        if until > from {
            self.tell_progress(until)?;
        }
        self.link.send(RoundEnd { closed_at: self.closed_at() })?;
        self.standing = self.link.expect()?;
        if self.cursor.as_ref().and_then(Cursor::position) != Some(self.standing.end) {
            self.publish_cursor()?;
        }
        self.review_round(from..until)
    }

    fn closed_at(&self) -> Offset {
        if self.log.is_clean() { self.log.end() } else { Offset::ZERO }
    }

    fn tell_progress(&mut self, at: Offset) -> Result<()> {
        let until = self.log.durable();
        let left_bytes = if at < until { bytes_between(&self.log, at, until) } else { 0 };
        self.link.tell(MirrorEvent::Progress { sent_bytes: self.round.sent_bytes, left_bytes })
    }

    /// Waiters see it at once. Its sync can wait, since a cursor that lags is harmless.
    fn publish_cursor(&mut self) -> Result<()> {
        let (end, Some(cursor)) = (self.standing.end, &mut self.cursor) else { return Ok(()) };
        self.is_cursor_synced = false;
        cursor.publish(end, self.log.ancestry().at(end))
    }

    /// The cursor says so before the target can get past them, in case this process dies.
    pub fn will_miss(&mut self, from: Offset, to: Offset) -> Result<()> {
        self.cursor.iter_mut().for_each(|cursor| cursor.skip(from..to));
        self.publish_cursor()
    }

    fn send_cursors(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.is_cursor_synced, true) {
            self.cursor.iter().try_for_each(Cursor::sync)?;
        }
        let list = cursors::list(&self.log, self.standing.end)?;
        if self.listed.as_ref() != Some(&list) {
            self.link.send_with(CursorList {}, self.listed.insert(list).as_bytes())?;
        }
        Ok(())
    }
}
