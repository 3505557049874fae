//! A copy that is too large for the queue is lent to the logger thread instead, and written from
//! the caller's own buffers while the caller waits. A parcel holds its place in the order.

use race_logfile::{Header, Offset};
use smallvec::SmallVec;

use super::{Appended, Draft, draft::total_bytes};
use crate::sys::timeout::{LEAST_TIMEOUT, Timeout};
use crate::{AppendError, queue::parcel::Parcel};

impl Draft<'_> {
    #[cold]
    #[inline(never)]
    pub(super) fn lend<'p>(
        self,
        header: Header,
        pieces: impl Iterator<Item = &'p [u8]>,
        inform_offset: Option<impl FnOnce(Offset) + Send + 'static>,
    ) -> Appended {
        let (appender, queue) = (self.appender, &self.appender.queue);
        if queue.is_forked() {
            return Err(AppendError::Forked);
        }
        if self.terms.no_wait || queue.is_consumer_thread() {
            return Err(appender.refuse(self.terms, AppendError::TooLargeForQueue));
        }
        let mut lent: SmallVec<[&[u8]; 32]> = pieces.map(|piece| piece as &[u8]).collect();
        assert_eq!(total_bytes(lent.iter().copied()), header.payload_bytes(), "the pieces changed");
        lent.push(self.key.unwrap_or_default());

        let mut is_queued = false;
        let send = |serial| {
            let make = move || Parcel::Loan(serial, inform_offset.map(|call| Box::new(call) as _));
            let sent = self.send(Some(header), make).inspect(|_| queue.wake_consumer());
            is_queued = sent.is_ok();
            sent
        };
        let mut timeout = Timeout::new(appender.full_timeout.max(LEAST_TIMEOUT));
        let give_up = || {
            let [written, _] = appender.progress.marks();
            timeout.notice(written.position);
            if queue.is_abandoned() {
                return Some(appender.blame_disk(appender.why_ended()));
            }
            timeout.left().is_none().then(|| appender.blame_disk(AppendError::TimedOut))
        };
        let outcome = queue.loans.lend(&lent, send, give_up);
        outcome.map_err(|error| if is_queued { appender.refuse(self.terms, error) } else { error })
    }
}
