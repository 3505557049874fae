//! What a mirror's source sends. Whatever that is, the target's directory is all that changes.
#![no_main]

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::{path::Path, thread};

use race_fuzz::{SAMPLES, in_crate, mutate, save, seal};
use race_logfile::{Directory, LogId, Offset, Salt, Survey, crc::Crc};
use racelog::mirror::{MirrorLink, MirrorPipes, MirrorSource, MirrorTarget};

const GREETING_BYTES: usize = 12;
const FRAME_BYTES: usize = 16;
const OFFER: u32 = 4;
const NEXT_PART: u32 = 8;
const NEXT_ENTRIES: u32 = 9;
const NEXT_PAIR: u32 = 14;

fn receive(pipes: MirrorPipes, dir: &Path) -> racelog::Result<Offset> {
    MirrorTarget::new(dir).receive(MirrorLink::new(pipes, &|| false, &mut |_| {})?)
}

/// Puts into the corpus what each sample sends to a new mirror.
fn seed() {
    for (format, sample) in (1..).zip(&*SAMPLES) {
        let [source, target] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        save(&sample.files, source.path());
        let ([near, far], (mut tap, to_tap)) = (MirrorPipes::pair().unwrap(), io::pipe().unwrap());
        let mut onward = File::from(far.output);
        let far = MirrorPipes { input: far.input, output: to_tap.into() };
        let mut record = File::create(in_crate(&format!("corpus/stream/format-{format}"))).unwrap();
        let source = MirrorSource::new(source.path());
        thread::scope(|scope| {
            scope.spawn(|| source.send(MirrorLink::new(far, &|| false, &mut |_| {})?));
            scope.spawn(|| receive(near, target.path()).unwrap());
            let mut buffer = [0; 4096];
            while let count @ 1.. = tap.read(&mut buffer).unwrap() {
                record.write_all(&buffer[..count]).and(onward.write_all(&buffer[..count])).unwrap();
            }
        });
    }
}

fn offset_at(bytes: &[u8]) -> Offset {
    let halves = seal::word(bytes, 0);
    Offset::new(halves as u32, (halves >> 32) as u32)
}

fn seal_frames(stream: &mut [u8]) -> Option<()> {
    let (mut rest, mut salt) = (stream.get_mut(GREETING_BYTES..)?, Salt(0));
    loop {
        let (frame, after) = rest.split_at_mut_checked(FRAME_BYTES)?;
        let (body, after) = after.split_at_mut_checked((seal::word(frame, 0) >> 32) as usize)?;
        let from = offset_at(body);
        rest = after;
        match seal::word(frame, 0) as u32 {
            OFFER => salt = LogId(*body.first_chunk()?).into(),
            NEXT_PART => seal::header(body.get_mut(8..)?, 48),
            NEXT_PAIR => _ = seal::entry(body.get_mut(8..)?, salt.at(from)),
            NEXT_ENTRIES => {
                let entries;
                (entries, rest) = rest.split_at_mut_checked(seal::word(body, 4) as usize >> 32)?;
                let mut at = 0;
                while let Some(size) =
                    seal::entry(entries.get_mut(at..)?, salt.at(from.plus(at as u32)))
                {
                    at += size;
                }
            }
            _ => {}
        }
        frame[8..12].copy_from_slice(&Crc::of(body).value().to_le_bytes());
        let checksum = Crc::of(&frame[..12]).value();
        frame[12..].copy_from_slice(&checksum.to_le_bytes());
    }
}

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    match mutate::fields(&mut data[..size.min(most)], seed) {
        true => size.min(most),
        false => libfuzzer_sys::fuzzer_mutate(data, size, most),
    }
});

libfuzzer_sys::fuzz_target!(init: seed(), |input: &[u8]| {
    let (scratch, mut stream) = (tempfile::tempdir().unwrap(), input.to_vec());
    seal_frames(&mut stream);
    let [sent, target] = ["sent", "target"].map(|name| scratch.path().join(name));
    fs::write(&sent, stream).unwrap();
    let (input, output) = (File::open(sent).unwrap(), File::create("/dev/null").unwrap());
    if let Ok(end) = receive(MirrorPipes { input: input.into(), output: output.into() }, &target) {
        let log = Directory::on_disk(&target).and_then(Survey::open);
        assert!(log.is_err() || log.unwrap().end() >= end);
    }
    assert_eq!(fs::read_dir(&scratch).unwrap().count(), 1 + usize::from(target.exists()));
});
