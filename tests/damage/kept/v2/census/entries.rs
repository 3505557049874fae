//! Entries, RACE's own among them, and declarations.

use super::{Census, Input, crc, number, offset};

pub struct StoredEntry<'a> {
    pub kind: u64,
    pub flags: u64,
    pub payload: &'a [u8],
    pub key: &'a [u8],
    pub size_bytes: usize,
}

impl<'a> StoredEntry<'a> {
    /// The entry that `bytes` begin with, if it is valid with this seed in this place.
    pub fn parse(bytes: &'a [u8], seed: u64, place: u64) -> Option<Self> {
        let length = number(bytes.get(..24)?, 0, 4) as usize;
        let body = bytes.get(24..length.next_multiple_of(8))?;
        let product = u128::from(seed ^ place) * 0x9E37_79B9_7F4A_7C15;
        let third = number(bytes, 16, 8) ^ (product as u64 ^ (product >> 64) as u64) & !0xF_FFFF;
        let head = [&bytes[..16], &(third as u32 & 0xF_FFFF).to_le_bytes()].concat();
        if third >> 20 != crc(&[&head]) & 0xFFF | crc(&[body, &head]) << 12 {
            return None;
        }
        let (payload, key) = bytes[24..length].split_at(length - 24 - (third & 0xFFFF) as usize);
        let (kind, flags) = (number(bytes, 4, 4), third >> 16 & 0xF);
        Some(Self { kind, flags, payload, key, size_bytes: 24 + body.len() })
    }
}

impl Census {
    pub(super) fn entry(&mut self, entry: &StoredEntry<'_>, base_end: u64) {
        let &StoredEntry { kind, flags, payload, key, .. } = entry;
        match kind {
            0..=0x7FFF_FFFF => {
                let put = if key.is_empty() { "collection" } else { "put" };
                self.note("entry", ["keyless", put, "", "delete"][flags as usize & 3]);
                let places = [("first of batch", 1), ("middle of batch", 3), ("last of batch", 2)];
                self.note_those("entry", &places.map(|(name, bits)| (name, flags >> 2 == bits)));
            }
            0x8000_0001 => self.note("gap", number(payload, 0, 4)),
            0x8000_0002 if number(key, 0, 4) == 0x8000_0007 => self.edges(payload),
            0x8000_0002 => self.declaration(Input(payload)),
            0x8000_0003 => self.fragment(Input(payload)),
            0x8000_0004 => self.keyed_snapshot(payload, base_end),
            0x8000_0005 => self.whole_snapshot(payload),
            0x8000_0006 if key.len() == 12 => self.note("entry", "supplied snapshot"),
            0xC000_0000 => self.note("entry", "statement without site"),
            0xC000_0001..0xE000_0000 => self.note("entry", "statement"),
            _ => panic!("{kind:#x} is no type of entry"),
        }
    }

    fn fragment(&mut self, mut items: Input<'_>) {
        while !items.0.is_empty() {
            let (bits, _hash, _key) = (items.number(8), items.number(4), items.counted(2));
            self.note("fragment", ["put", "delete"][bits as usize % 8]);
        }
    }

    fn keyed_snapshot(&mut self, payload: &[u8], base_end: u64) {
        let beneath = offset(payload, 16);
        let kinds = [
            ("bottom", beneath == 0),
            ("on the base", (1..base_end).contains(&beneath)),
            ("stacked", beneath > base_end),
            ("of gaps", number(payload, 0, 4) == 0x8000_0001),
            ("several fragments", payload.len() > 32 + 8),
        ];
        self.note_those("keyed snapshot", &kinds);
    }

    fn whole_snapshot(&mut self, payload: &[u8]) {
        let fields = [("newer", 8), ("supplied", 16), ("doubt", 32), ("promised", 40)];
        self.note_those(
            "whole snapshot",
            &fields.map(|(name, at)| (name, offset(payload, at) != 0)),
        );
        for member in payload[48..].chunks(16) {
            self.note("whole snapshot", format!("role {}", number(member, 4, 4)));
        }
    }

    fn edges(&mut self, payload: &[u8]) {
        for bit in (0..32).filter(|bit| number(payload, 4, 4) >> bit & 1 != 0) {
            self.note("edges", format!("bit {bit}"));
        }
        let counts = [("ends", 8), ("types", 12)];
        self.note_those("edges", &counts.map(|(name, at)| (name, number(payload, at, 4) > 0)));
    }

    /// Takes a code from the input, and notes it.
    fn code(&mut self, subject: &str, input: &mut Input<'_>) -> u64 {
        let code = input.number(1);
        self.note(subject, code);
        code
    }

    fn declaration(&mut self, mut input: Input<'_>) {
        self.note("entry", "declaration");
        let input = &mut input;
        let (encoding, _name) = (self.code("encoding", input), input.counted(1));
        match encoding {
            3 => _ = input.bytes(8),
            5 => {
                let _size_and_order = (input.number(4), self.code("byte order", input));
                (0..input.number(2)).for_each(|_| self.shape(&mut Input(input.counted(2))));
            }
            6 => {
                let _level = input.number(1);
                let _ = (self.code("syntax", input), self.code("limited", input), input.number(4));
                let _texts = [2; 4].map(|size| input.counted(size));
                let count = input.number(1);
                self.fields(input, count, 0);
            }
            7 => self.shape(input),
            _ => {}
        }
        match input.0 {
            [] => {}
            [1, shape] => self.note("key", shape),
            rest => panic!("{rest:?} follows a declaration"),
        }
    }

    fn fields(&mut self, input: &mut Input<'_>, count: u64, offset_bytes: u64) {
        for _ in 0..count {
            let _name_and_offset = (input.counted(1), input.bytes(offset_bytes));
            self.shape(input);
        }
    }

    fn shape(&mut self, input: &mut Input<'_>) {
        match self.code("shape", input) {
            20 | 21 => _ = (self.code("ticks", input), input.bytes(16)),
            22 => {
                let (_code, count) = (input.number(1), input.number(2));
                (0..count).for_each(|_| _ = (input.counted(1), input.number(8)));
            }
            23 => _ = input.bytes(2),
            24 | 25 => self.shape(input),
            26 => _ = (input.number(4), self.shape(input)),
            27 => {
                let (_name, count) = (input.counted(1), input.number(2));
                self.fields(input, count, 0);
            }
            28 => {
                let _size_and_order = (input.number(4), self.code("byte order", input));
                let count = input.number(2);
                self.fields(input, count, 4);
            }
            _ => {}
        }
    }
}
