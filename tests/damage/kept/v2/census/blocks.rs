//! The frames of a packed part, and the outlines of its blocks.

use super::{Census, Input, crc, number};

impl Census {
    pub(super) fn packed_part(&mut self, file: &[u8], seed: u64, part: u64) {
        let (header, table_position) = (&file[..96], number(file, 88, 8) as usize);
        let (table, rest) = file[table_position..].split_at(8 * number(file, 84, 4) as usize);
        assert_eq!((number(rest, 0, 4), &rest[4..]), (crc(&[table]), header));
        for row in table.chunks(8) {
            let (start, position) = (number(row, 0, 4), number(row, 4, 4));
            let frame = &file[position as usize..];
            let block = &frame[20..][..number(frame, 8, 4) as usize];
            let check = crc(&[&frame[..16], &(seed ^ (part << 32 | position)).to_le_bytes()]);
            assert_eq!([0, 12, 16].map(|at| number(frame, at, 4)), [start, crc(&[block]), check]);
            let kind = match self.block(block, number(frame, 4, 4)) {
                0 if start >= number(file, 80, 4) => "declarations",
                0 => "mere bytes",
                _ if start == 64 => "entries",
                _ => "later entries",
            };
            self.note("block", kind);
        }
    }

    /// Returns the count of its entries.
    fn block(&mut self, block: &[u8], plain_bytes: u64) -> u64 {
        let mut chunks = Input(block);
        let [outline, shared] = [(); 2].map(|()| {
            let length = chunks.varint();
            self.chunk(&mut chunks, length)
        });
        let mut block =
            Outline { census: self, input: Input(&outline), shared: Input(&shared), chunks };
        let entries = block.entries(plain_bytes);
        assert!([block.input, block.shared, block.chunks].iter().all(|rest| rest.0.is_empty()));
        entries
    }

    fn chunk(&mut self, chunks: &mut Input<'_>, length: u64) -> Vec<u8> {
        let stored_length = chunks.varint();
        let (stored, is_plain) = (chunks.bytes(stored_length), stored_length == length);
        self.note("chunk", if is_plain { "as it is" } else { "zstd" });
        if is_plain {
            stored.into()
        } else {
            zstd::bulk::decompress(stored, length as usize).unwrap()
        }
    }
}

struct Outline<'a> {
    census: &'a mut Census,
    input: Input<'a>,
    shared: Input<'a>,
    chunks: Input<'a>,
}

impl Outline<'_> {
    fn code(&mut self, subject: &str) -> u64 {
        let code = self.input.number(1);
        self.census.note(subject, code);
        code
    }

    fn entries(&mut self, plain_bytes: u64) -> u64 {
        let entries = self.input.varint();
        if entries == 0 {
            self.piece(plain_bytes);
            return 0;
        }
        let groups = self.input.varint();
        let [members, _times, _flags] = [entries; 3].map(|count| self.numbers(count));
        for group in 0..groups {
            let rows = members.iter().filter(|&&member| member == group).count() as u64;
            let (_type, flags) = (self.input.varint(), self.code("group"));
            self.columns(rows);
            if flags & 1 != 0 {
                self.columns(rows);
            }
        }
        entries
    }

    fn columns(&mut self, rows: u64) {
        while let column @ ..0xFF = self.input.number(1) {
            self.census.note("column", format!("{column:02x}"));
            if column >> 4 == 3 {
                let (_, size) = (self.code("terminator"), self.input.varint());
                self.piece(size);
                continue;
            }
            let sum = self.numbers(rows).into_iter().fold(0, u64::wrapping_add);
            match column >> 4 {
                2 => _ = self.piece(sum),
                4 => self.columns(sum),
                _ => {}
            }
        }
    }

    /// Those of codec 3 stay integers.
    fn numbers(&mut self, count: u64) -> Vec<u64> {
        let codec = self.code("codec");
        if codec == 3 {
            let _scale = self.input.number(1);
            return self.numbers(count);
        } else if codec == 2 {
            let size = self.input.varint();
            let dictionary = self.numbers(size);
            return self.numbers(count).iter().map(|&index| dictionary[index as usize]).collect();
        }
        let mut before = (codec == 1).then(|| self.input.signed());
        let (least, step) = (self.input.signed(), self.input.varint());
        let planes = Vec::from_iter((0..self.input.number(1)).map(|_| self.piece(count)));
        let decode = |row| {
            let residual = planes.iter().rfold(0, |high, plane| high << 8 | u64::from(plane[row]));
            let term = least.wrapping_add(step.wrapping_mul(residual));
            before = before.map(|before| before.wrapping_add(term));
            before.unwrap_or(term)
        };
        (0..count as usize).map(decode).collect()
    }

    fn piece(&mut self, length: u64) -> Vec<u8> {
        match self.code("piece") {
            0 => self.input.bytes(length).into(),
            1 => self.shared.bytes(length).into(),
            2 => self.census.chunk(&mut self.chunks, length),
            _ => self.input.bytes(1).repeat(length as usize),
        }
    }
}
