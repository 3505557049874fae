//! RACE's errors as Python's exceptions.

use pyo3::exceptions::{PyFileNotFoundError, PyOSError, PyTimeoutError, PyValueError};
use pyo3::{PyErr, PyResult, import_exception};
use racelog::ErrorKind;

import_exception!(racelog._errors, Error);
import_exception!(racelog._errors, DamageError);
import_exception!(racelog._errors, ExpiredError);
import_exception!(racelog._errors, ForkedError);
import_exception!(racelog._errors, LockedError);

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T, E: Into<racelog::Error>> OrRaise<T> for Result<T, E> {
    #[inline]
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| exception(&error.into()))
    }
}

pub fn exception(error: &racelog::Error) -> PyErr {
    let message = error.to_string();
    match error.kind() {
        ErrorKind::Io | ErrorKind::DiskFull => match error.os_error() {
            Some(errno) => PyOSError::new_err((errno, message)),
            None => PyOSError::new_err(message),
        },
        ErrorKind::NotALog => PyFileNotFoundError::new_err(message),
        ErrorKind::InvalidOption | ErrorKind::InvalidArgument => PyValueError::new_err(message),
        ErrorKind::TimedOut => PyTimeoutError::new_err(message),
        ErrorKind::Damaged => DamageError::new_err(message),
        ErrorKind::Expired => ExpiredError::new_err(message),
        ErrorKind::Forked => ForkedError::new_err(message),
        ErrorKind::Locked => LockedError::new_err(message),
        _ => Error::new_err(message),
    }
}
