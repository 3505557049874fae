//! The queue's header and its records.

use super::entries::StoredEntry;
use super::{Census, crc, header, number, offset};

impl Census {
    pub(super) fn queue(&mut self, file: &[u8]) {
        let (seed, salt) = (header(file, "RACEring"), number(file, 32, 8));
        let is_valid = |bookmark: &&[u8]| number(bookmark, 80, 8) == salt ^ crc(&[&bookmark[..80]]);
        let bookmarks = [&file[128..], &file[256..]].into_iter().filter(is_valid);
        let bookmark = bookmarks.max_by_key(|bookmark| number(bookmark, 0, 8)).unwrap();

        let levels = &file[1028..][..2 + number(file, 1028, 2) as usize];
        assert_eq!(number(file, 1024, 4), crc(&[levels]));
        let has_discard = number(file, 392, 8) == salt.wrapping_add(0x9E37_79B9_7F4A_7C15);
        self.note_those("queue", &[("discards", has_discard), ("levels", levels.contains(&b'='))]);

        let (size, free) = (number(file, 56, 8), number(file, 64, 8));
        let twice = file[number(file, 48, 8) as usize..].repeat(2);
        let mut position = number(bookmark, 16, 8);
        while let rest = &twice[(position % size) as usize..]
            && let first_word = number(rest, 0, 8)
            && first_word != free
        {
            let claimed = first_word & 0x7FFF_FFF8;
            let size_bytes = if first_word & !1 == (position << 29 | claimed) ^ !0 << 31 {
                self.note("queue", ["open claim", "abandoned claim"][first_word as usize & 1]);
                claimed
            } else if let Some(entry) = StoredEntry::parse(rest, salt, position) {
                self.record(&entry);
                entry.size_bytes as u64
            } else {
                self.note("queue", "entry with offset");
                StoredEntry::parse(rest, seed, offset(bookmark, 24)).unwrap().size_bytes as u64
            };
            self.note_those("queue", &[("across the end", position % size + size_bytes > size)]);
            position += size_bytes;
        }
    }

    fn record(&mut self, entry: &StoredEntry<'_>) {
        let kind = match entry.kind {
            0..0x8000_0000 if entry.flags >> 2 == 0 => "entry",
            0..0x8000_0000 => "batch",
            0x8000_0002 => "declaration",
            0xC000_0000..0xE000_0000 => "statement",
            0xFFFF_FF00 if entry.payload.starts_with(&[0; 24]) => "parcel",
            0xFFFF_FF00 => "large copy",
            0xFFFF_FF01 => "Dumpable",
            other => panic!("{other:#x} is no type of record"),
        };
        self.note("queue", kind);
    }
}
