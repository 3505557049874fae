//! Checks all of a log: checksums, the chain of parts, the base, snapshots and the index.

use race_index::{Block, Positioner};
use race_logfile::layout::{BASE_NAME, FileName, INDEX_NAME, STATUS_NAME, part_name};
use race_logfile::{RawEntry, RawItem, RawReader, Step};
use race_snapshot::{Keyed, Keys, Role, Selection, Whole, restore};

use super::replay;
use crate::{ErrorKind, Gap, Log, Offset, Result, Type};

const MOST_FINDINGS: usize = 1000;

/// What checking a log found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Verdict {
    /// How many of the application's entries are sound.
    pub entries: u64,
    /// How many whole snapshots there are.
    pub snapshots: u64,
    /// What is damaged, up to a thousand findings. Empty if the log is sound.
    pub damage: Vec<String>,
    /// What is worth knowing and loses nothing that the rules do not allow.
    pub notes: Vec<String>,
}

impl Verdict {
    fn damaged(&mut self, finding: String) {
        self.damage.extend((self.damage.len() < MOST_FINDINGS).then_some(finding));
    }

    fn note(&mut self, finding: String) {
        self.notes.extend((self.notes.len() < MOST_FINDINGS).then_some(finding));
    }

    fn gap(&mut self, gap: Gap) {
        if gap.is_damage() { self.damaged(gap.to_string()) } else { self.note(gap.to_string()) }
    }
}

impl Log {
    /// Reads and checks everything. `progress` is told the bytes done and the total, now and then.
    pub fn verify(&self, progress: impl FnMut(u64, u64)) -> Result<Verdict> {
        let mut verdict = Verdict::default();
        let mut log = self.clone();
        let mut keys = log.check_base(&mut verdict)?;
        let mut index = IndexCheck::new(&log, &mut verdict);
        let mut links = log.file.reader();
        log.read_everything(progress, |item| {
            match item {
                RawItem::Gap(gap) => verdict.gap(gap),
                RawItem::Entry(offset, entry) => {
                    if offset >= log.start() {
                        keys.observe(offset, entry);
                        index.check(offset, entry, &mut verdict);
                    }
                    verdict.entries += u64::from(!entry.header.kind.is_own());
                    if entry.header.kind.is_own() {
                        check_own(&mut links, offset, entry, &mut verdict)?;
                    }
                }
            }
            Ok(())
        })?;
        // The snapshots know of entries that a copy lacks, and a scan does not.
        if verdict.damage.is_empty() && log.file.absent_before() == Offset::ZERO {
            log.check_state(&keys, &mut verdict)?;
        }
        log.check_packed_parts(&mut verdict)?;
        log.check_ending(&mut verdict)?;
        Ok(verdict)
    }

    /// Returns the state at the start of the log.
    fn check_base(&mut self, verdict: &mut Verdict) -> Result<Keys> {
        let mut base = self.file.open_base()?;
        if base.is_none() && self.file.dir().size_of(BASE_NAME)? > 0 {
            verdict
                .damaged(format!("damage: {BASE_NAME} has a damaged header, or is not this log's"));
        }
        let restored = restore(&mut self.file.reader(), base.as_mut(), None, &Selection::ALL)?;
        let keys = restored.unwrap_or_else(|_| Keys::new(self.id()));
        if let Some([from, to]) = keys.doubt() {
            let gap = self.file.gap_for_lost(from, to);
            let finding = format!("{BASE_NAME} may lack keyed entries: {gap}");
            match gap.is_damage() {
                true => verdict.damaged(format!("damage: {finding}")),
                false => verdict.note(finding),
            }
        }
        Ok(keys)
    }

    /// Compares the state by way of the last snapshot with `expected`, which a full scan gave.
    fn check_state(&self, expected: &Keys, verdict: &mut Verdict) -> Result<()> {
        let replayed = match replay(self.file.clone(), Offset::MAX, &Selection::ALL) {
            Ok(replayed) if replayed.log.start() == self.start() => replayed,
            Err(error) if error.kind() != ErrorKind::Expired => return Err(error),
            _ => {
                verdict.note("retention moved on, so the state was not compared".into());
                return Ok(());
            }
        };
        if let Some([from, to]) = replayed.keys.doubt() {
            let doubt = self.file.gap_for_lost(from, to);
            verdict.damaged(format!("damage: the snapshots were made over an earlier {doubt}"));
        } else if !replayed.keys.agree(expected) {
            let snapshot = replayed.snapshot.unwrap_or_default();
            verdict.damaged(format!(
                "damage: the snapshot at {snapshot} does not agree with the entries"
            ));
        }
        Ok(())
    }

    fn check_packed_parts(&self, verdict: &mut Verdict) -> Result<()> {
        for &number in self.file.parts() {
            if let Some(source) = self.file.dir().open_part(number)?
                && let Some(packed) = source.packed()
                && !packed.has_sound_reserves()?
            {
                let name = part_name(number);
                verdict.note(format!(
                    "{name} is damaged in its table or in a second copy, which costs no entry"
                ));
            }
        }
        Ok(())
    }

    fn check_ending(&self, verdict: &mut Verdict) -> Result<()> {
        if self.file.status().is_none() {
            verdict.note(format!("{STATUS_NAME} is missing or damaged, so entries lost from the very end would not show"));
        } else if self.writer().is_none() && !self.file.is_clean() && !self.is_mirror() {
            let queued = self.queued_entries();
            verdict.note(format!(
                "the last writer did not close the log, and left {queued} entries in its queue"
            ));
        }
        for name in self
            .file
            .dir()
            .names()?
            .iter()
            .filter(|name| matches!(FileName::parse(name), Some(FileName::TornPart(_))))
        {
            verdict.note(format!("{name:?} lay beyond a torn tail, and is not part of the log"));
        }
        Ok(())
    }
}

fn check_own(
    reader: &mut RawReader,
    offset: Offset,
    entry: RawEntry<'_>,
    verdict: &mut Verdict,
) -> Result<()> {
    let links: Option<Vec<_>> = match entry.header.kind {
        Type::WHOLE_SNAPSHOT => Whole::decode(entry.payload, offset).map(|whole| {
            verdict.snapshots += 1;
            for member in whole.members(Role::MISSING) {
                verdict.note(format!(
                    "the snapshot at {offset} lacks the one promised for type {}",
                    member.kind
                ));
            }
            let keyed =
                whole.members(Role::KEYED).map(|member| (member.link, Type::KEYED_SNAPSHOT));
            let supplied =
                whole.members(Role::SUPPLIED).map(|member| (member.link, Type::SUPPLIED_SNAPSHOT));
            let wholes = whole
                .newer
                .into_iter()
                .chain(whole.supplied)
                .map(|link| (link, Type::WHOLE_SNAPSHOT));
            keyed.chain(supplied).chain(wholes).collect()
        }),
        Type::KEYED_SNAPSHOT => Keyed::decode(entry.payload, offset).map(|keyed| {
            let fragments = keyed.fragments.into_iter().map(|link| (link, Type::FRAGMENT));
            fragments.chain(keyed.beneath.map(|link| (link, Type::KEYED_SNAPSHOT))).collect()
        }),
        Type::GAP => {
            verdict.gap(Gap::decode(entry.payload, offset.written()));
            return Ok(());
        }
        _ => return Ok(()),
    };
    let Some(links) = links else {
        verdict.damaged(format!("damage: the snapshot at {offset} makes no sense"));
        return Ok(());
    };
    for (link, kind) in links {
        let is_there = link < reader.log().start()
            || reader.follow_link(link)? && reader.header().kind == kind;
        // Reading on tells a link that retention has just overtaken from a broken one.
        if !is_there
            && !matches!(reader.advance()?, Step::Gap(gap) if !gap.is_damage())
            && link >= reader.log().start()
        {
            verdict
                .damaged(format!("damage: the snapshot at {offset} has a broken link to {link}"));
        }
    }
    Ok(())
}

/// Walks the index's blocks beside the entries.
struct IndexCheck {
    positioner: Positioner,
    numbers: std::ops::Range<u64>,
    block: Option<Block>,
}

impl IndexCheck {
    fn new(log: &Log, verdict: &mut Verdict) -> Self {
        let mut positioner = Positioner::open(log.file.dir(), log.id());
        let count = positioner.blocks();
        let numbers = 0..count.unwrap_or(0);
        let bad = numbers.clone().filter(|&number| positioner.block(number).is_none()).count();
        let way_out = "reads are slower until a writer rebuilds it";
        match count {
            None => verdict.note(format!("{INDEX_NAME} is missing or not this log's: {way_out}")),
            Some(count) if bad > 0 => verdict.note(format!("{bad} of the {count} blocks in {INDEX_NAME} are damaged: {way_out}, which deleting it ensures")),
            Some(_) => {}
        }
        Self { positioner, numbers, block: None }
    }

    fn check(&mut self, offset: Offset, entry: RawEntry<'_>, verdict: &mut Verdict) {
        while self.block.is_none_or(|block| block.end <= offset) {
            let Some(number) = self.numbers.next() else { return };
            self.block = self.positioner.block(number);
        }
        if self
            .block
            .is_some_and(|block| block.start <= offset && !block.accounts_for(offset, entry))
        {
            verdict.damaged(format!(
                "damage: {INDEX_NAME} contradicts the entry at {offset}: delete it"
            ));
            (self.block, self.numbers) = (None, 0..0);
        }
    }
}
