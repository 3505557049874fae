//! What a file system holds in memory, and what of that may be on its disk.
//!
//! It promises no more than POSIX does. Until a file is synced, its length and each of its sectors
//! may be on the disk as they were at any time since the last sync. Until a directory is synced,
//! any of its changes may be missing, though a rename is whole.

use std::collections::{BTreeMap, BTreeSet};
use std::{fs, path::Path, sync::Arc};

use fastrand::Rng;

const SECTOR_BYTES: usize = 512;

/// A file's number, or [`DIRECTORY`].
pub type Inode = u64;
pub const DIRECTORY: Inode = 0;

type Names = BTreeMap<Arc<Path>, Inode>;

#[derive(Clone)]
pub struct Machine {
    pub boot_id: u64,
    /// A real directory, which is taken to be durable.
    root: Arc<Path>,
    names: Names,
    durable_names: Names,
    unsynced: Vec<Change>,
    files: BTreeMap<Inode, Arc<Contents>>,
    last_inode: Inode,
}

/// A creation, a removal, or both: a rename.
#[derive(Clone)]
struct Change {
    inode: Inode,
    from: Option<Arc<Path>>,
    to: Option<Arc<Path>>,
}

#[derive(Clone)]
pub struct Contents {
    cached: Arc<[u8]>,
    /// What was synced, and all that the kernel may have written back since.
    versions: Vec<Arc<[u8]>>,
    /// Sectors that a failed sync has left looking clean. Only a new write gets them to the disk.
    dropped: BTreeSet<usize>,
}

/// How much of what was not synced reaches the disk.
#[derive(Clone, Copy, Debug)]
pub enum Fate {
    Nothing,
    Everything,
    /// All up to some moment.
    Stale,
    /// A mixture of two moments.
    Torn,
    /// A mixture of all moments.
    Shuffled,
}

impl Fate {
    fn any(dice: &mut Rng) -> Self {
        use Fate::*;
        [Nothing, Everything, Everything, Stale, Torn, Shuffled][dice.usize(..6)]
    }
}

impl Machine {
    pub fn new(root: &Path) -> Self {
        let (names, durable_names, unsynced, files) = Default::default();
        Self { boot_id: 1, root: root.into(), names, durable_names, unsynced, files, last_inode: 0 }
    }

    pub fn inode(&self, path: &Path) -> Inode {
        if path == &*self.root { DIRECTORY } else { self.names[path] }
    }

    pub fn file(&mut self, inode: Inode) -> &mut Contents {
        Arc::make_mut(self.files.get_mut(&inode).unwrap())
    }

    pub fn create(&mut self, path: &Path) {
        self.last_inode += 1;
        self.files.insert(self.last_inode, Contents::durable([].into()));
        self.change(Change { inode: self.last_inode, from: None, to: Some(path.into()) });
    }

    pub fn create_dir(&mut self, path: &Path) {
        self.change(Change { inode: DIRECTORY, from: None, to: Some(path.into()) });
    }

    /// Without a new name, the file is removed.
    pub fn rename(&mut self, from: &Path, to: Option<&Path>) {
        let (inode, to) = (self.inode(from), to.map(Arc::from));
        self.change(Change { inode, from: Some(from.into()), to });
    }

    fn change(&mut self, change: Change) {
        change.apply(&mut self.names);
        self.unsynced.push(change);
    }

    pub fn sync_dir(&mut self, dir: &Path) {
        let is_in_dir = |change: &mut Change| {
            change.from.iter().chain(&change.to).all(|path| path.parent() == Some(dir))
        };
        self.unsynced.extract_if(.., is_in_dir).for_each(|it| it.apply(&mut self.durable_names));
    }

    /// The machine when the power is back. Without a `fate` for all, each file has its own.
    pub fn after_power_cut(&self, fate: Option<Fate>, dice: &mut Rng) -> Self {
        let mut names = self.durable_names.clone();
        let (of_names, some) =
            (fate.unwrap_or(Fate::any(dice)), dice.usize(..=self.unsynced.len()));
        for (index, change) in self.unsynced.iter().enumerate() {
            let is_kept = match of_names {
                Fate::Nothing => false,
                Fate::Everything => true,
                Fate::Stale => index < some,
                Fate::Torn | Fate::Shuffled => dice.bool(),
            };
            if is_kept {
                change.apply(&mut names);
            }
        }
        let all = names.clone();
        names.retain(|path, _| {
            path.ancestors().take_while(|&dir| dir != &*self.root).all(|dir| all.contains_key(dir))
        });
        let files = names.values().filter(|&&inode| inode != DIRECTORY).map(|inode| {
            (*inode, self.files[inode].after_power_cut(fate.unwrap_or(Fate::any(dice)), dice))
        });
        Self {
            boot_id: self.boot_id + 1,
            files: files.collect(),
            durable_names: names.clone(),
            names,
            unsynced: Vec::new(),
            ..self.clone()
        }
    }

    /// Makes the real directory hold what is in this machine's memory.
    pub fn materialize(&self) {
        fs::remove_dir_all(&self.root).and_then(|()| fs::create_dir(&self.root)).unwrap();
        for (path, inode) in &self.names {
            match self.files.get(inode) {
                Some(file) => fs::write(path, &file.cached).unwrap(),
                None => fs::create_dir(path).unwrap(),
            }
        }
    }
}

impl Change {
    fn apply(&self, names: &mut Names) {
        if let Some(from) = self.from.as_ref().filter(|&from| names.get(from) == Some(&self.inode))
        {
            names.remove(from);
        }
        names.extend(self.to.clone().map(|to| (to, self.inode)));
    }
}

impl Contents {
    fn durable(bytes: Arc<[u8]>) -> Arc<Self> {
        Arc::new(Self { versions: vec![bytes.clone()], cached: bytes, dropped: BTreeSet::new() })
    }

    pub fn write(&mut self, bytes: &[u8], position: usize) {
        let (mut all, end) = (self.cached.to_vec(), position + bytes.len());
        all.resize(all.len().max(end), 0);
        all[position..end].copy_from_slice(bytes);
        let sectors = position / SECTOR_BYTES..end.div_ceil(SECTOR_BYTES);
        self.dropped.retain(|sector| !sectors.contains(sector));
        self.set(all);
    }

    pub fn resize(&mut self, size_bytes: usize) {
        let mut all = self.cached.to_vec();
        all.resize(size_bytes, 0);
        self.set(all);
    }

    pub fn set(&mut self, mut bytes: Vec<u8>) {
        self.cached = bytes[..].into();
        for &sector in &self.dropped {
            copy_sector(&self.versions[0], &mut bytes, sector);
        }
        if self.versions.last().is_some_and(|last| **last != *bytes) {
            self.versions.push(bytes.into());
        }
    }

    pub fn sync(&mut self) {
        self.versions.drain(..self.versions.len() - 1);
    }

    /// As Linux does, this gives up on the dirty pages, and a second sync succeeds without them.
    pub fn fail_sync(&mut self) {
        let is_dirty = |&at: &usize| sector(&self.cached, at) != sector(&self.versions[0], at);
        let dirty: Vec<_> =
            (0..self.cached.len().div_ceil(SECTOR_BYTES)).filter(is_dirty).collect();
        self.dropped.extend(dirty);
        self.set(self.cached.to_vec());
    }

    fn after_power_cut(&self, fate: Fate, dice: &mut Rng) -> Arc<Self> {
        let last = self.versions.len() - 1;
        // A mixture of moments that are close together is the likeliest to pass for sound.
        let (some, span) = (last - (dice.usize(..=last) >> dice.u8(..6)), 1 << dice.u8(..5));
        let near = some..=last.min(some + span);
        let moments: Vec<_> = match fate {
            Fate::Nothing => vec![0],
            Fate::Everything => vec![last],
            Fate::Stale => vec![some],
            Fate::Torn => vec![some, dice.usize(near)],
            Fate::Shuffled if dice.bool() => near.collect(),
            Fate::Shuffled => (0..=last).collect(),
        };
        let mut any = || &self.versions[moments[dice.usize(..moments.len())]];
        let mut bytes = vec![0; any().len()];
        for sector in 0..bytes.len().div_ceil(SECTOR_BYTES) {
            copy_sector(any(), &mut bytes, sector);
        }
        Self::durable(bytes.into())
    }
}

fn sector(bytes: &[u8], number: usize) -> &[u8] {
    bytes.chunks(SECTOR_BYTES).nth(number).unwrap_or_default()
}

/// What lies beyond the end of `from` is zeros.
fn copy_sector(from: &[u8], to: &mut [u8], number: usize) {
    let from = sector(from, number);
    let to = to.chunks_mut(SECTOR_BYTES).nth(number).unwrap_or_default();
    let common = from.len().min(to.len());
    to[..common].copy_from_slice(&from[..common]);
    to[common..].fill(0);
}
