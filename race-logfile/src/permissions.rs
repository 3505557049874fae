//! Who may read and write a log. New files take after those that the log has, whoever writes them.

use crate::{Directory, Result, STATUS_NAME, part_name};

/// A user and a group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Owner {
    /// The user's id.
    pub user: u32,
    /// The group's id.
    pub group: u32,
}

/// What a new file gets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Permissions {
    /// The permission bits. Without them it is 0640, less the umask.
    pub mode: Option<u32>,
    /// The owner, as far as the process may give it. Without one the file is the process's own.
    pub owner: Option<Owner>,
}

impl Permissions {
    /// Those of the log in `dir`: the status file's, with no bit that the newest part lacks.
    pub fn of_log(dir: &Directory) -> Result<Self> {
        let part = dir.parts()?.last().map_or(Ok(None), |&last| dir.examine(&part_name(last)))?;
        let Some(model) = dir.examine(STATUS_NAME)?.or(part) else { return Self::of_new_log(dir) };
        let mode = model.mode & part.map_or(!0, |part| part.mode) & 0o666 | 0o600;
        Ok(Self { mode: Some(mode), owner: Some(model.owner) })
    }

    /// A directory that was made for a group to write its log in is as good as another user's.
    fn of_new_log(dir: &Directory) -> Result<Self> {
        let is_root = rustix::process::geteuid().is_root();
        match dir.examine(".")? {
            Some(dir) if is_root && dir.mode & 0o022 == 0o020 => {
                Ok(Self { mode: None, owner: Some(dir.owner) })
            }
            _ => Self::of_new(dir),
        }
    }

    /// What root makes in another user's directory is that user's: it is the service that root is
    /// about to become, or whose log root is looking after.
    pub(crate) fn of_new(dir: &Directory) -> Result<Self> {
        let is_root = rustix::process::geteuid().is_root();
        let owner = dir.examine(".")?.map(|dir| dir.owner);
        Ok(Self { mode: None, owner: owner.filter(|owner| is_root && owner.user != 0) })
    }

    /// These, unless the user has chosen a mode.
    #[must_use]
    pub fn unless_chosen(self, mode: Option<u32>) -> Self {
        Self { mode: mode.or(self.mode), ..self }
    }
}
