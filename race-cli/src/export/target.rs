//! Where an export goes. It is written beside that place and moved there when it is complete.

use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use racelog::Log;
use tempfile::{TempDir, TempPath};

use crate::report::Usage;

/// Permission bits, as they are for others. Those for the group lie three bits higher.
const READ: u32 = 0o4;
const SEARCH: u32 = 0o1;

#[derive(Clone, Copy)]
pub enum TargetKind {
    Parquet,
    Log,
}

impl TargetKind {
    /// An ending such as `.csv` promises a format that the output would not have, so it is refused.
    pub fn of(out: &Path) -> Result<Self> {
        ensure!(
            out.as_os_str() != "-",
            Usage(
                "cannot export to standard output: name a .parquet file or a directory, or print with `race cat --format`"
                    .into()
            )
        );
        let is_directory = out.is_dir() || out.as_os_str().as_encoded_bytes().ends_with(b"/");
        let ending = out.extension().filter(|_| !is_directory).unwrap_or_default();
        match ending.to_string_lossy().to_ascii_lowercase().as_str() {
            "parquet" => Ok(Self::Parquet),
            ending if ending == "race" || !ending.starts_with(char::is_alphabetic) => Ok(Self::Log),
            ending => bail!(Usage(format!(
                "cannot export as .{ending}: name a .parquet file, or a directory for a log, such as {}/; \
                 `race cat --format` prints jsonl and pcap",
                out.display()
            ))),
        }
    }
}

/// Who may read an export's files.
#[derive(Clone, Copy)]
pub enum Audience {
    Owner,
    /// The group too, if the umask allows it.
    Group,
}

pub struct Target {
    out: PathBuf,
    kind: TargetKind,
    force: bool,
    source: PathBuf,
    /// Holds the draft, and then what it replaced. It is removed on every path.
    scratch: TempDir,
}

impl Target {
    pub fn prepare(out: &Path, kind: TargetKind, force: bool, source: &Path) -> Result<Self> {
        // Through a link, the export goes where the link points.
        let out = out.canonicalize().or_else(|_| std::path::absolute(out))?;
        let parent = out.parent().context("cannot export to the root directory")?;
        let failure = format!("cannot export to {}", out.display());
        ensure!(parent.is_dir(), "{failure}: there is no directory {}", parent.display());
        let scratch = tempfile::Builder::new()
            .prefix(".race-export-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent)
            .context(failure)?;
        let target = Self { out, kind, force, source: source.canonicalize()?, scratch };
        target.replaces_log()?;
        Ok(target)
    }

    /// Where to write.
    pub fn draft(&self) -> PathBuf {
        self.scratch.path().join("new")
    }

    /// The export's group is let in only if it can read the source, and the file that the export replaces.
    pub fn audience(&self) -> Result<Audience> {
        let group = self.scratch.path().metadata()?.gid();
        let grants = |found: &Metadata, bit: u32| {
            found.mode() & if found.gid() == group { bit << 3 } else { bit } != 0
        };
        let own = names_in(&self.source)?.into_iter().filter(|name| Log::has_file_named(name));
        let paths = own.map(|name| self.source.join(name)).chain([self.out.clone()]);
        // Retention may delete a part meanwhile.
        let mut files = paths.filter_map(|path| path.metadata().ok()).filter(Metadata::is_file);
        let is_shared =
            grants(&self.source.metadata()?, SEARCH) && files.all(|file| grants(&file, READ));
        Ok(if is_shared { Audience::Group } else { Audience::Owner })
    }

    pub fn publish(self) -> Result<()> {
        // Asked again, as an export can take long.
        let replaces_log = self.replaces_log()?;
        self.rename(replaces_log)
            .with_context(|| format!("cannot move the export to {}", self.out.display()))
    }

    fn rename(&self, replaces_log: bool) -> io::Result<()> {
        if let Some(existing) = self.out.metadata().ok().filter(Metadata::is_dir) {
            // A directory cannot be moved unless its owner may write to it.
            fs::set_permissions(self.draft(), Permissions::from_mode(existing.mode() | 0o700))?;
        }
        if replaces_log {
            fs::rename(&self.out, self.scratch.path().join("old"))?;
        }
        match self.kind {
            TargetKind::Parquet if !self.force => {
                TempPath::try_from_path(self.draft())?.persist_noclobber(&self.out)?
            }
            // Of directories, this replaces only an empty one.
            _ => fs::rename(self.draft(), &self.out)?,
        }
        File::open(self.scratch.path().join(".."))?.sync_all()
    }

    /// Whether a log has to make way. Fails if something is there that must stay.
    fn replaces_log(&self) -> Result<bool> {
        let out = self.out.display();
        let Ok(found) = self.out.symlink_metadata() else { return Ok(false) };
        if let TargetKind::Parquet = self.kind {
            ensure!(found.is_file(), "{out} exists, and is not a file");
            ensure!(self.force, "{out} exists; --force replaces it");
            return Ok(false);
        }
        ensure!(found.is_dir(), "{out} exists, and is not a directory");
        let names = names_in(&self.out)?;
        if names.is_empty() {
            return Ok(false);
        }
        ensure!(!self.source.starts_with(&self.out), "{out} holds the log that is being exported");
        if let Some(foreign) = names.iter().find(|name| !Log::has_file_named(name)) {
            bail!(
                "{out} exists and holds {foreign:?}, which is no part of a log; name a new directory"
            );
        }
        ensure!(self.force, "{out} exists; --force replaces it");
        if let Some(pid) = Log::open(&self.out)?.writer() {
            bail!("{out} is being written by {}", racelog::describe_process(pid));
        }
        Ok(true)
    }
}

fn names_in(dir: &Path) -> io::Result<Vec<String>> {
    fs::read_dir(dir)?.map(|file| Ok(file?.file_name().to_string_lossy().into_owned())).collect()
}
