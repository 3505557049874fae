//! `race.status` while the log is open. The logger thread and the sync thread both write it.

use race_logfile::{LogId, Result, Status, StatusFile};

use crate::sys::{Mutex, lock};

pub struct LiveStatus {
    id: LogId,
    file: StatusFile,
    status: Mutex<Status>,
}

impl LiveStatus {
    pub fn new(file: StatusFile, status: Status) -> Self {
        Self { id: status.id, file, status: Mutex::new(status) }
    }

    pub fn id(&self) -> LogId {
        self.id
    }

    pub fn file(&self) -> &StatusFile {
        &self.file
    }

    pub fn current(&self) -> Status {
        *lock(&self.status)
    }

    /// Changes the status and writes it. Nothing is synced.
    pub fn update(&self, change: impl FnOnce(&mut Status)) -> Result<()> {
        let mut status = lock(&self.status);
        change(&mut status);
        self.file.write(&status)
    }

    pub fn update_durably(&self, change: impl FnOnce(&mut Status)) -> Result<()> {
        self.update(change).and_then(|()| self.file.file().sync())
    }
}
