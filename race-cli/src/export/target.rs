//! Where an export goes. It is written beside that place and moved there when it is complete.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use racelog::Log;
use tempfile::{TempDir, TempPath};

use crate::report::Usage;

#[derive(Clone, Copy)]
pub enum Kind {
    Parquet,
    Log,
}

impl Kind {
    /// An ending such as `.csv` promises a format that the output would not have, so it is refused.
    pub fn of(out: &Path) -> Result<Self> {
        let is_directory = out.is_dir() || out.as_os_str().as_encoded_bytes().ends_with(b"/");
        match out.extension().map(|ending| ending.to_string_lossy().to_ascii_lowercase()).as_deref()
        {
            Some("parquet") if !is_directory => Ok(Self::Parquet),
            Some(ending)
                if !is_directory && ending != "race" && ending.starts_with(char::is_alphabetic) =>
            {
                bail!(Usage(format!(
                    "cannot export as .{ending}: name a .parquet file, or a directory for a log, such as {}/; \
                 `race cat --format` prints jsonl and pcap",
                    out.display()
                )))
            }
            _ => Ok(Self::Log),
        }
    }
}

pub struct Target {
    out: PathBuf,
    kind: Kind,
    force: bool,
    source: PathBuf,
    /// Holds the draft, and then what it replaced. It is removed on every path.
    workshop: TempDir,
}

impl Target {
    pub fn prepare(out: &Path, kind: Kind, force: bool, source: &Path) -> Result<Self> {
        // Through a link, the export goes where the link points.
        let out = out.canonicalize().or_else(|_| std::path::absolute(out))?;
        let parent = out.parent().context("cannot export to the root directory")?;
        ensure!(
            parent.is_dir(),
            "cannot export to {}: there is no directory {}",
            out.display(),
            parent.display()
        );
        let workshop = tempfile::Builder::new().prefix(".race-export-").tempdir_in(parent);
        let workshop = workshop.with_context(|| format!("cannot export to {}", out.display()))?;
        let target = Self { out, kind, force, source: source.canonicalize()?, workshop };
        target.replaces_log()?;
        Ok(target)
    }

    /// Where to write.
    pub fn draft(&self) -> PathBuf {
        self.workshop.path().join("new")
    }

    pub fn publish(self) -> Result<()> {
        // Asked again, as an export can take long.
        let replaces_log = self.replaces_log()?;
        self.rename(replaces_log)
            .with_context(|| format!("cannot move the export to {}", self.out.display()))
    }

    fn rename(&self, replaces_log: bool) -> io::Result<()> {
        if replaces_log {
            fs::rename(&self.out, self.workshop.path().join("old"))?;
        }
        match self.kind {
            Kind::Parquet if !self.force => {
                TempPath::try_from_path(self.draft())?.persist_noclobber(&self.out)?
            }
            // Of directories, this replaces only an empty one.
            _ => fs::rename(self.draft(), &self.out)?,
        }
        File::open(self.workshop.path().join(".."))?.sync_all()
    }

    /// Whether a log has to make way. Fails if something is there that must stay.
    fn replaces_log(&self) -> Result<bool> {
        let out = self.out.display();
        let Ok(found) = self.out.symlink_metadata() else { return Ok(false) };
        if let Kind::Parquet = self.kind {
            ensure!(found.is_file(), "{out} exists, and is not a file");
            ensure!(self.force, "{out} exists; --force replaces it");
            return Ok(false);
        }
        ensure!(found.is_dir(), "{out} exists, and is not a directory");
        let names = fs::read_dir(&self.out)?
            .map(|file| Ok(file?.file_name()))
            .collect::<io::Result<Vec<_>>>()?;
        if names.is_empty() {
            return Ok(false);
        }
        ensure!(!self.source.starts_with(&self.out), "{out} holds the log that is being exported");
        if let Some(foreign) = names.iter().find(|name| !is_file_of_a_log(&name.to_string_lossy()))
        {
            bail!(
                "{out} exists and holds {foreign:?}, which is no part of a log; name a new directory"
            );
        }
        ensure!(self.force, "{out} exists; --force replaces it");
        if let Some(pid) = Log::open(&self.out)?.writer() {
            bail!("{out} is being written by process {pid}");
        }
        Ok(true)
    }
}

fn is_file_of_a_log(name: &str) -> bool {
    let part = name.strip_prefix("race_").and_then(|rest| rest.strip_suffix(".log"));
    part.is_some_and(|number| number.parse::<u32>().is_ok())
        || ["race.idx", "race.queue", "race.status", "race.base", "cursors"].contains(&name)
}
