//! Packets in and out. The captures are built byte by byte, and tcpdump is the judge.

use std::process::Command;

use rustix::process::Signal;

use crate::harness::{Random, Scratch};

const ETHERNET: u32 = 1;
const RAW_IP: u32 = 101;
const SNAP_BYTES: u32 = 96;
const SECONDS: u32 = 1_772_370_000;

fn big_endian(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_be_bytes()).collect()
}

/// Each packet was 100 bytes longer on the wire.
fn pcap(magic: u32, link_type: u32, packets: u32) -> Vec<u8> {
    let mut random = Random(4);
    let mut file = big_endian(&[magic, 0x0002_0004, 0, 0, SNAP_BYTES, link_type]);
    for _ in 0..packets {
        let data = [&[0x45; 20], &random.bytes(76)[..]].concat();
        let length = data.len() as u32;
        file.extend(big_endian(&[
            SECONDS + random.below(9) as u32,
            random.below(1_000_000) as u32,
            length,
            length + 100,
        ]));
        file.extend(data);
    }
    file
}

/// An interface for each link type, and packets that come from each in turn.
fn pcapng(link_types: &[u32]) -> Vec<u8> {
    let block = |kind, body: &[u32]| {
        let length = 12 + 4 * body.len() as u32;
        big_endian(&[&[kind, length], body, &[length]].concat())
    };
    let mut file = block(0x0a0d_0d0a, &[0x1a2b_3c4d, 0x0001_0000, u32::MAX, u32::MAX]);
    file.extend(link_types.iter().flat_map(|link_type| block(1, &[link_type << 16, SNAP_BYTES])));
    for number in 0..6 {
        let microseconds = u64::from(SECONDS) * 1_000_000 + u64::from(number);
        let head = [
            number % link_types.len() as u32,
            (microseconds >> 32) as u32,
            microseconds as u32,
            20,
            1500,
        ];
        file.extend(block(6, &[head, [number; 5]].concat()));
    }
    file
}

fn tcpdump(scratch: &Scratch, capture: &[u8]) -> String {
    scratch.file("capture", capture);
    let output = Command::new("tcpdump")
        .args(["-r", "-", "-n", "-e", "-tt", "-xx", "--nano"])
        .stdin(std::fs::File::open(scratch.path("capture")).unwrap())
        .output()
        .expect("tcpdump is installed by `make deps`");
    assert!(output.status.success(), "{output:?}");
    String::from_utf8([output.stderr, output.stdout].concat()).unwrap()
}

#[test]
fn tcpdump_prints_the_same_before_and_after() {
    for capture in [
        pcap(0xa1b2_c3d4, ETHERNET, 200),
        pcap(0xa1b2_3c4d, RAW_IP, 200),
        pcap(0xa1b2_c3d4, RAW_IP, 0),
        pcapng(&[ETHERNET; 2]),
    ] {
        let scratch = Scratch::new();
        scratch.feed("write log --format pcap", &capture).ok();
        for format in ["pcap", "pcapng"] {
            let printed = scratch.run(&format!("cat log --format {format}")).bytes();
            assert_eq!(tcpdump(&scratch, &printed), tcpdump(&scratch, &capture));
        }
    }
}

#[test]
fn several_link_types_are_kept_and_need_pcapng() {
    let scratch = Scratch::new();
    scratch.feed("write log --format pcap", pcapng(&[ETHERNET, RAW_IP])).ok();
    scratch.run("cat log --format pcap").says(1, "use --format pcapng");
    scratch.feed("write copy --format pcap", scratch.run("cat log --format pcapng").bytes()).ok();
    let lines = scratch.run("cat copy --format jsonl").objects();
    let link_types: Vec<_> =
        lines.iter().map(|line| line["declaration"]["link_type"].clone()).collect();
    assert_eq!(link_types, [ETHERNET, RAW_IP].repeat(3));
    assert_eq!(lines[5]["time"], "2026-03-01T13:00:00.000005000Z");
}

#[test]
fn a_capture_cut_short_is_an_error_and_its_whole_packets_stay() {
    let (scratch, capture) = (Scratch::new(), pcap(0xa1b2_c3d4, ETHERNET, 3));
    scratch
        .feed("write log --format pcap", &capture[..capture.len() - 1])
        .says(1, "packet 3: the capture is cut short");
    assert_eq!(scratch.run("cat log --type packet").tails().len(), 2);
    scratch.feed("write log --format pcap", "12:00:00 IP a > b").says(1, "neither pcap nor pcapng");
}

#[test]
fn a_signal_within_a_packet_is_a_clean_end() {
    let (scratch, capture) = (Scratch::new(), pcap(0xa1b2_c3d4, ETHERNET, 3));
    let mut writer = scratch.start("write log --format pcap");
    writer.send(&capture[..capture.len() - 1]);
    scratch.wait_for_entries(2);
    writer.signal(Signal::INT);
    assert_eq!(writer.status(), Some(0));
}

#[test]
fn entries_that_are_no_packets_are_left_out_with_a_word() {
    let (scratch, capture) = (Scratch::new(), pcap(0xa1b2_c3d4, ETHERNET, 3));
    scratch.feed("write log", "a note").ok();
    scratch.run("cat log --format pcap").says(1, "no packets");
    scratch.feed("write log --format pcap", &capture).ok();
    let printed = scratch.run("cat log --format pcap").says(0, "left out 1 entry").0.stdout;
    assert_eq!(tcpdump(&scratch, &printed), tcpdump(&scratch, &capture));
}
