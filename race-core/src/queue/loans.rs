//! Hands a caller's own buffers to the logger thread, for as long as the caller waits.

use std::sync::{Condvar, Mutex, PoisonError};

use crate::AppendError;
use crate::sys::{lock, timeout::SLICE};

/// The pieces of a payload, and then the key.
type Pieces<'a> = &'a [&'a [u8]];

#[derive(Clone, Copy)]
enum Loan {
    /// The lender may still take it back.
    Offered(Pieces<'static>),
    /// The logger thread is reading the pieces.
    Taken,
    Returned(Result<(), AppendError>),
}

pub struct Loans {
    open: Mutex<(u64, Vec<(u64, Loan)>)>,
    returned: Condvar,
}

impl Loans {
    pub fn new() -> Self {
        Self { open: Mutex::new((0, Vec::with_capacity(64))), returned: Condvar::new() }
    }

    /// Lends `pieces`. `send` gets the loan's serial number, and puts it into the queue. Until the
    /// logger takes the loan, `give_up` is asked now and then whether to go on waiting.
    pub fn lend<T>(
        &self,
        pieces: Pieces<'_>,
        send: impl FnOnce(u64) -> Result<T, AppendError>,
        mut give_up: impl FnMut() -> Option<AppendError>,
    ) -> Result<T, AppendError> {
        // SAFETY: only the lifetime changes. The logger can take the loan only once `send` has
        // succeeded, and from then on this function returns only with the loan withdrawn or
        // returned, under the lock.
        let pieces = unsafe { std::mem::transmute::<Pieces<'_>, Pieces<'static>>(pieces) };
        let serial = {
            let (last, loans) = &mut *lock(&self.open);
            *last += 1;
            loans.push((*last, Loan::Offered(pieces)));
            *last
        };
        let sent = send(serial);
        let mut open = lock(&self.open);
        let outcome = loop {
            match open.1.iter().find(|loan| loan.0 == serial).map(|loan| loan.1) {
                Some(Loan::Returned(outcome)) => break outcome,
                Some(Loan::Taken) => {}
                _ if let Some(error) = sent.as_ref().err().copied().or_else(&mut give_up) => {
                    break Err(error);
                }
                _ => {}
            }
            open =
                self.returned.wait_timeout(open, SLICE).unwrap_or_else(PoisonError::into_inner).0;
        };
        open.1.retain(|loan| loan.0 != serial);
        outcome.and(sent)
    }

    /// Runs `write` on a loan's pieces, unless the lender has taken them back.
    pub fn borrow(&self, serial: u64, write: impl FnOnce(Pieces<'_>) -> Result<(), AppendError>) {
        /// Lets the lender go even if `write` panics.
        struct Return<'a>(&'a Loans, u64, Result<(), AppendError>);
        impl Drop for Return<'_> {
            fn drop(&mut self) {
                self.0.replace(self.1, Loan::Returned(self.2));
                self.0.returned.notify_all();
            }
        }
        if let Some(Loan::Offered(pieces)) = self.replace(serial, Loan::Taken) {
            let mut outcome = Return(self, serial, Err(AppendError::Stopped));
            outcome.2 = write(pieces);
        }
    }

    fn replace(&self, serial: u64, state: Loan) -> Option<Loan> {
        let mut open = lock(&self.open);
        let loan = open.1.iter_mut().find(|loan| loan.0 == serial)?;
        Some(std::mem::replace(&mut loan.1, state))
    }
}

#[cfg(test)]
mod tests {
    use std::{sync::mpsc, thread};

    use super::*;

    #[test]
    fn a_lender_that_gives_up_frees_no_buffer_that_is_being_read() {
        let (loans, (serials, sent), (reading, is_read)) =
            (&Loans::new(), mpsc::channel(), mpsc::channel());
        thread::scope(|scope| {
            scope.spawn(move || {
                loans.borrow(sent.recv().unwrap(), |pieces| {
                    reading.send(()).unwrap();
                    thread::sleep(2 * SLICE);
                    assert_eq!(pieces.concat(), b"payloadkey");
                    Ok(())
                });
            });
            let send = |serial| {
                serials.send(serial).unwrap();
                is_read.recv().map_err(|_| AppendError::Stopped)
            };
            let payload = b"payload".to_vec();
            assert_eq!(loans.lend(&[&payload, b"key"], send, || Some(AppendError::Closed)), Ok(()));
        });
    }

    #[test]
    fn a_loan_that_was_taken_back_is_not_read() {
        let (loans, mut sent) = (Loans::new(), None);
        let send = |serial| Ok(sent.replace(serial));
        let outcome = loans.lend(&[b"payload"], send, || Some(AppendError::Closed));
        assert_eq!(outcome, Err(AppendError::Closed));
        loans.borrow(sent.unwrap(), |_| panic!("the buffer is gone"));
    }
}
