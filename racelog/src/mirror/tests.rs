//! Peers that fall silent. In these tests the timeouts are a fraction of a second.

use std::{cell::Cell, time::Duration};

use zerocopy::FromZeros;

use super::link::{OPENING_TIMEOUT, WORKING_TIMEOUT};
use super::message::{Message, Offer, Standing};
use super::{MirrorLink, MirrorPipes, MirrorSource, MirrorTarget, pipe::SLICE};
use crate::{ErrorKind, Logger, Offset, Result};

/// Runs an end whose peer has said `words`, or not even greeted, and then stays silent. Returns why
/// it failed, and the limit that it kept to.
///
/// The end asks whether to stop after each slice of a wait. Counting those measures the wait however
/// busy the machine is.
fn outwait(
    words: Option<impl Message>,
    end: impl FnOnce(MirrorLink<'_>) -> Result<Offset>,
) -> (ErrorKind, Option<Duration>) {
    let ([near, far], mut ignore) = (MirrorPipes::pair().unwrap(), |_: super::MirrorEvent<'_>| {});
    let mut peer = MirrorLink::new(far, &|| true, &mut ignore).unwrap();
    if let Some(words) = words {
        // It gets no answer yet.
        peer.greet().unwrap_err();
        peer.send(words).and_then(|()| peer.flush()).unwrap();
    }
    let (waited, slack) = (Cell::new(Duration::ZERO), 3 * SLICE);
    let stop = || waited.replace(waited.get() + SLICE) > OPENING_TIMEOUT + slack;
    let error = end(MirrorLink::new(near, &stop, &mut |_| {}).unwrap()).unwrap_err();
    let kept_to = |&limit: &Duration| (limit..=limit + slack + SLICE).contains(&waited.get());
    (error.kind(), [OPENING_TIMEOUT, WORKING_TIMEOUT].into_iter().find(kept_to))
}

#[test]
fn a_target_gives_up_on_a_silent_source_and_frees_its_lock() {
    let dir = tempfile::tempdir().unwrap();
    let receive = |link: MirrorLink<'_>| MirrorTarget::new(dir.path()).receive(link);
    assert_eq!(outwait(None::<Offer>, receive), (ErrorKind::TimedOut, Some(OPENING_TIMEOUT)));
    let offer = Some(Offer::new_zeroed());
    assert_eq!(outwait(offer, receive), (ErrorKind::TimedOut, Some(WORKING_TIMEOUT)));
    Logger::open(&dir).unwrap();
}

#[test]
fn a_source_gives_up_on_a_silent_target_only_if_it_follows() {
    let dir = tempfile::tempdir().unwrap();
    Logger::open(&dir).unwrap().close().unwrap();
    let send = |follow, words: Option<Standing>| {
        outwait(words, |link| MirrorSource { follow, ..MirrorSource::new(dir.path()) }.send(link))
    };
    let standing = Some(Standing::new_zeroed());
    assert_eq!(send(true, None), (ErrorKind::TimedOut, Some(OPENING_TIMEOUT)));
    assert_eq!(send(true, standing), (ErrorKind::TimedOut, Some(WORKING_TIMEOUT)));
    assert_eq!(send(false, standing), (ErrorKind::Closed, None));
}
