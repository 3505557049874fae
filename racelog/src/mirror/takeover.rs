//! Decides whether a directory may be the mirror of the log that is offered, and makes it one.

use race_core::{LockedLog, Salvage};
use race_logfile::{Ancestry, Directory, STATUS_NAME, Survey};

use super::{MirrorEvent, MirrorLink, MirrorTarget, aside, cursors, fork};
use super::{message::Offer, replica::Replica};
use crate::{Error, ErrorKind, Offset, Result};

/// What tells a directory from all others, whichever host name and path lead to it.
pub fn place_of(dir: &Directory) -> [u64; 3] {
    let stat = dir.descriptor().and_then(|dir| rustix::fs::fstat(dir).ok());
    stat.map_or([0; 3], |stat| [dir.page_cache().boot_id, stat.st_dev, stat.st_ino])
}

pub fn take_over(
    link: &mut MirrorLink<'_>,
    target: &MirrorTarget,
    offer: Offer,
    ancestry: &Ancestry,
) -> Result<Replica> {
    let (dir, mut may_set_aside) = (open_dir(target, offer)?, target.set_aside);
    loop {
        let (locked, mut kept) = (LockedLog::acquire(dir.clone())?, Offset::ZERO);
        if let Some(log) = locked.log() {
            let (fork, queue) = (shared_end(link, log, offer, ancestry)?, Salvage::read(log)?);
            let has_tail = fork < log.end() || queue.entries() > 0;
            if has_tail && !std::mem::take(&mut may_set_aside) {
                return Err(forked(log, fork));
            }
            let mirrored = log.status().map_or(Offset::ZERO, |status| status.mirrored);
            if !log.is_mirror() && mirrored == Offset::ZERO {
                cursors::hand_over(log)?;
            }
            if has_tail {
                let log = log.clone().with_queue(queue);
                let (path, count) = aside::set_aside(locked, &log, fork, &|| link.is_stopped())?;
                let path = path.display();
                let notice = format!(
                    "the target's tail from {fork} on is now the log {path} (entries: {count})"
                );
                link.tell(MirrorEvent::Notice(&notice))?;
                continue;
            }
            // A leap that was interrupted goes on, if it leads to this source's base too.
            let is_on_the_way = mirrored.part > log.end().part
                && log.listed_parts().contains(&mirrored.part)
                && mirrored <= offer.start
                && log.ancestry().common_end(ancestry) >= Some(mirrored);
            kept = if is_on_the_way { mirrored } else { kept };
        }
        let mut replica = Replica::open(locked, offer.id, kept)?;
        return replica.adopt(ancestry, offer.absent_before).map(|()| replica);
    }
}

/// For an offer that follows the first.
pub fn check_again(
    link: &mut MirrorLink<'_>,
    log: &Survey,
    offer: Offer,
    ancestry: &Ancestry,
) -> Result<()> {
    let fork = shared_end(link, log, offer, ancestry)?;
    if fork < log.end() { Err(forked(log, fork)) } else { Ok(()) }
}

/// A new mirror may be read by those who may read its source.
fn open_dir(target: &MirrorTarget, offer: Offer) -> Result<Directory> {
    let root = target.options.root();
    let found = root.find_dir(&target.dir)?;
    if offer.place != [0; 3] && found.as_ref().map(place_of) == Some(offer.place) {
        let message = "the source and the target are the same directory";
        return Err(Error::new(ErrorKind::InvalidArgument, message));
    }
    let mut permissions = root.permissions();
    if found.map_or(Ok(None), |dir| dir.examine(STATUS_NAME))?.is_none() && offer.file_mode != 0 {
        permissions.mode.get_or_insert(offer.file_mode as u32 & 0o666 | 0o600);
    }
    root.with_permissions(permissions).create_dir(&target.dir)
}

fn shared_end(
    link: &mut MirrorLink<'_>,
    log: &Survey,
    offer: Offer,
    ancestry: &Ancestry,
) -> Result<Offset> {
    if log.id() == offer.id {
        return fork::shared_end(link, log, ancestry, offer.end);
    }
    let (path, own, other) = (log.dir().path().display(), log.id(), offer.id);
    let message = format!(
        "{path} holds another log ({own}) than its source ({other}), so they part at {}: mirror into an empty directory",
        Offset::ZERO
    );
    Err(Error::new(ErrorKind::Refused, message))
}

fn forked(log: &Survey, fork: Offset) -> Error {
    let message = format!(
        "{} and its source part at {fork}: the target has entries from there on that the source lacks. If the source is the one to keep, --set-aside moves them into a log of their own",
        log.dir().path().display()
    );
    Error::new(ErrorKind::Refused, message)
}
