//! `race write` with compressed input. The usual programs do the compressing.

use std::fs::File;
use std::process::Command;

use rustix::process::Signal;

use crate::harness::{Scratch, numbered};

pub const COMPRESSORS: [&str; 4] = ["gzip", "zstd", "xz", "bzip2"];

pub fn compress(program: &str, content: impl AsRef<[u8]>) -> Vec<u8> {
    let scratch = Scratch::new();
    scratch.file("plain", content);
    let plain = File::open(scratch.path("plain")).unwrap();
    let output = Command::new(program).args(["-c", "-1"]).stdin(plain).output();
    let output = output.expect("it is installed by `make deps`");
    assert!(output.status.success(), "{output:?}");
    output.stdout
}

/// A capture with a packet of one byte at each of these seconds.
pub fn capture(link_type: u32, seconds: &[u32]) -> Vec<u8> {
    let words = |words: &[u32]| Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
    let mut file = words(&[0xa1b2_c3d4, 0x0004_0002, 0, 0, 96, link_type]);
    for &second in seconds {
        file.extend(words(&[second, 0, 1, 1]));
        file.push(second as u8);
    }
    file
}

#[test]
fn every_format_is_read_from_every_compressor_with_several_members() {
    for program in COMPRESSORS {
        for (options, content) in [
            ("--format lines", b"\xef\xbb\xbfone\r\ntwo\n".to_vec()),
            ("--format jsonl", b"{\"data\":\"one\"}\n{\"data\":\"two\"}\n".to_vec()),
            ("--key-field k", b"{\"k\":1}\n{\"k\":2}\n".to_vec()),
            ("--format pcap", capture(1, &[1, 2])),
        ] {
            let scratch = Scratch::new();
            let (front, back) = content.split_at(content.len() / 2);
            scratch.file("input", [front, back].map(|half| compress(program, half)).concat());
            scratch.run(&format!("write log input {options}")).ok();
            scratch.feed(&format!("write plain {options}"), &content).ok();
            let entries = scratch.run("cat log").tails();
            assert_eq!((entries.len(), entries), (2, scratch.run("cat plain").tails()));
        }
    }
}

#[test]
fn a_file_may_be_compressed_twice_or_be_empty() {
    let scratch = Scratch::new();
    scratch.feed("write log", compress("xz", compress("gzip", "twice\n"))).ok();
    for program in COMPRESSORS {
        scratch.feed("write log", compress(program, "")).ok();
    }
    assert_eq!(scratch.run("cat log --format raw").ok(), "twice\n");
}

#[test]
fn a_pipe_may_bring_its_bytes_one_by_one_and_is_recorded_before_it_ends() {
    for program in COMPRESSORS {
        let scratch = Scratch::new();
        let mut writer = scratch.start("write log");
        let member = compress(program, "a\nb\n");
        member.iter().for_each(|byte| writer.send([*byte]));
        scratch.wait_for_entries(2);
        writer.send(&member[..member.len() / 4]);
        writer.signal(Signal::TERM);
        assert_eq!(writer.status(), Some(0), "{program}");
        assert_eq!(scratch.run("cat log --format raw").ok(), "a\nb\n");
    }
}

#[test]
fn a_line_that_begins_like_a_mark_is_neither_held_up_nor_refused() {
    for line in ["", "B", "BZ", "BZh9", "BZh91AY is a user", "(", "PK", "P*M"] {
        let scratch = Scratch::new();
        let mut writer = scratch.start("write log");
        writer.send(format!("{line}\n"));
        scratch.wait_for_entries(1);
        scratch.feed("write short", line).ok();
        assert_eq!(scratch.run("cat short --format raw").ok().trim_end(), line);
    }
}

#[test]
fn an_archive_cut_short_is_an_error_and_its_whole_lines_stay() {
    let lines = numbered(0..100_000);
    for program in COMPRESSORS {
        let (scratch, packed) = (Scratch::new(), compress(program, &lines));
        scratch.file("cut", &packed[..packed.len() * 3 / 4]);
        scratch
            .run("write log cut")
            .says(1, "race: cut:")
            .says(1, &format!("its {program} data is cut short"));
        let kept = scratch.run("cat log --format raw").ok();
        assert!(kept.len() > lines.len() / 4 && lines.starts_with(&kept), "{program}");
    }
}

#[test]
fn input_of_another_kind_is_named_and_not_recorded() {
    let scratch = Scratch::new();
    let pcapng = b"\n\r\r\n\x1c\0\0\0\x4d\x3c\x2b\x1a\x01\0\0\0".to_vec();
    for capture in [capture(1, &[1]), compress("gzip", capture(1, &[1])), pcapng] {
        for options in ["--format lines", "--format jsonl", "--time-field t"] {
            scratch.feed(&format!("write log {options}"), &capture).says(1, "use --format pcap");
        }
    }
    scratch
        .feed("write log --format pcap", compress("gzip", "a line\n"))
        .says(1, "neither pcap nor pcapng");
    scratch.feed("write log", b"PK\x03\x04\x14\0").says(1, "packed with zip");
    let tar = [&[b'a'; 257][..], b"ustar  \0", &[0; 247]].concat();
    scratch.feed("write log", compress("gzip", tar)).says(1, "packed with tar");
    assert_eq!(scratch.run("cat log").ok(), "");
}
