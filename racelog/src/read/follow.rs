//! Lets readers wait for their logs to grow.

use std::time::{Duration, Instant};

use super::watch::Watch;
use crate::{Error, ErrorKind, Reach, Reader, Result};

impl Reader {
    /// Sleeps until the log has grown beyond this reader, across part switches and restarts of the
    /// writer. Returns false if `timeout` or a signal comes first.
    pub fn wait(&mut self, timeout: Duration) -> Result<bool> {
        let mut watch = self.watch.take();
        let has_grown = wait_for_any(&mut [&mut *self], &mut watch, timeout);
        self.watch = watch;
        has_grown
    }

    /// Extends the reader to what the log has now, and returns whether there is more to read.
    fn catch_up(&mut self) -> Result<bool> {
        if self.first.is_some() || self.scan.chain.parts.is_in_batch() {
            return Ok(true);
        }
        self.catalog.let_go();
        self.scan.leave_index();
        let position = self.scan.chain.parts.position();
        self.scan.chain.parts.refresh()?;
        let end = self.query.reach.end(self.scan.chain.log());
        if end <= position {
            return Ok(false);
        }
        self.scan.seek(position..end);
        // The repeats may have declarations among them.
        self.scan.has_jumped |= self.repeats.is_some();
        let has_more = self.repeats.as_mut().map_or(Ok(true), |it| it.skip(&mut self.scan))?;
        self.repeats.take_if(|_| has_more);
        Ok(has_more)
    }
}

/// Like [`Reader::wait`], until any of the logs has grown. `watch` is kept from call to call.
pub fn wait_for_any(
    readers: &mut [&mut Reader],
    watch: &mut Option<Watch>,
    timeout: Duration,
) -> Result<bool> {
    if readers.iter().any(|reader| reader.query.reach == Reach::All) {
        let message = "a follower needs Reach::Written or Reach::Durable, or it would meet a dead writer's last entries twice";
        return Err(Error::new(ErrorKind::InvalidArgument, message));
    }
    let deadline = Instant::now().checked_add(timeout);
    let dirs = readers.iter().map(|reader| reader.scan.chain.log().dir().clone());
    let watch = watch.get_or_insert_with(|| Watch::new(dirs.collect()));
    loop {
        // Armed before looking, so that no change falls between the look and the sleep.
        watch.arm();
        let mut has_grown = false;
        for reader in &mut *readers {
            let caught_up = reader.catch_up();
            reader.is_gone =
                caught_up.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotALog);
            has_grown |= caught_up?;
        }
        if has_grown || !watch.sleep(deadline)? {
            return Ok(has_grown);
        }
    }
}
