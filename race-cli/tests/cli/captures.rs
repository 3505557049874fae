//! Packets in and out. The captures are built byte by byte, and tcpdump is the judge.

use std::process::Command;

use rustix::process::Signal;

use crate::harness::{Random, Scratch};

const PCAP: u32 = 0xa1b2_c3d4;
const V2_4: u32 = 0x0002_0004;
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
    let mut file = big_endian(&[magic, V2_4, 0, 0, SNAP_BYTES, link_type]);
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

/// A pcap file of one packet, whose header is `words`.
fn one_packet(magic: u32, version: u32, link_type: u32, words: &[u32], data: &[u8]) -> Vec<u8> {
    let header = [magic, version, 0, 0, SNAP_BYTES, link_type, SECONDS, 7];
    [&big_endian(&header), &big_endian(words), data].concat()
}

fn block(kind: u32, body: &[u32]) -> Vec<u8> {
    let length = 12 + 4 * body.len() as u32;
    big_endian(&[&[kind, length], body, &[length]].concat())
}

fn section(options: &[u32]) -> Vec<u8> {
    block(0x0a0d_0d0a, &[&[0x1a2b_3c4d, 0x0001_0000, u32::MAX, u32::MAX], options].concat())
}

fn interface(options: &[u32]) -> Vec<u8> {
    block(1, &[&[ETHERNET << 16, SNAP_BYTES], options].concat())
}

fn packet(interface: u32, ticks: u64, options: &[u32]) -> Vec<u8> {
    let head = [interface, (ticks >> 32) as u32, ticks as u32, 19, 1500];
    block(6, &[&head, &[ticks as u32; 5], options].concat())
}

/// An interface for each link type, and packets that come from each in turn.
fn pcapng(link_types: &[u32]) -> Vec<u8> {
    let mut file = section(&[]);
    file.extend(link_types.iter().flat_map(|link_type| block(1, &[link_type << 16, SNAP_BYTES])));
    for number in 0..6 {
        let microseconds = u64::from(SECONDS) * 1_000_000 + u64::from(number);
        file.extend(packet(number % link_types.len() as u32, microseconds, &[]));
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

#[track_caller]
fn assert_comes_back(capture: &[u8]) {
    let scratch = Scratch::new();
    scratch.feed("write log --format pcap", capture).ok();
    for format in ["pcap", "pcapng"] {
        let printed = scratch.run(&format!("cat log --format {format}")).bytes();
        assert_eq!(tcpdump(&scratch, &printed), tcpdump(&scratch, capture));
    }
}

#[test]
fn tcpdump_prints_the_same_before_and_after() {
    assert_comes_back(&pcap(PCAP, ETHERNET, 200));
    assert_comes_back(&pcap(0xa1b2_3c4d, RAW_IP, 200));
    assert_comes_back(&pcap(PCAP, RAW_IP, 0));
    assert_comes_back(&pcapng(&[ETHERNET; 2]));
}

#[test]
fn options_and_blocks_that_packets_do_not_need_may_hold_anything() {
    let latin_1 = [0x0001_0004, u32::from_be_bytes(*b"caf\xe9")];
    let (short_speed, broken_names) = ([0x0008_0001, 0], block(4, &[0x0001_ffff]));
    let blocks = [section(&latin_1), interface(&latin_1), interface(&short_speed), broken_names];
    assert_comes_back(&[blocks.concat(), packet(1, 5, &latin_1)].concat());
}

#[test]
fn reserved_fields_may_hold_anything() {
    let interface = block(1, &[ETHERNET << 16 | 0xbeef, SNAP_BYTES]);
    assert_comes_back(&[section(&[]), interface, packet(0, 5, &[])].concat());
}

#[test]
fn every_resolution_and_offset_of_a_clock_gives_tcpdumps_times() {
    let decimal = [0, 3, 9, 10, 12, 19].map(|power| (power, 10_u64.pow(power)));
    let binary = [0, 10, 30, 32].map(|power| (0x80 | power, 1 << power));
    let mut file = Vec::new();
    for (resolution, ticks_per_second) in decimal.into_iter().chain(binary) {
        file.extend(section(&[]));
        file.extend(interface(&[0x0009_0001, resolution << 24, 0x000e_0008, 0, SECONDS]));
        file.extend(packet(0, ticks_per_second + ticks_per_second / 7 * 5, &[]));
    }
    file.extend(interface(&[0x000e_0008, u32::MAX, -3600_i32 as u32]));
    file.extend(packet(1, u64::from(SECONDS) * 1_000_000, &[]));
    assert_comes_back(&file);
}

#[test]
fn simple_and_obsolete_packet_blocks_are_read() {
    let simple = |length: u32, words| block(3, &[vec![length], vec![0x4545_4545; words]].concat());
    let obsolete = block(2, &[3, 1, 2, 16, 60, 1, 2, 3, 4]);
    let blocks = [section(&[]), interface(&[]), simple(17, 5), simple(1500, 24), obsolete];
    assert_comes_back(&blocks.concat());
}

#[test]
fn the_modified_format_and_old_versions_are_read() {
    assert_comes_back(&one_packet(0xa1b2_cd34, V2_4, ETHERNET, &[110, 200, 1, 2], &[0x45; 110]));
    for (version, lengths) in [(0x2_0002, [60, 20]), (0x2_0003, [60, 20]), (0x2_0003, [20, 60])] {
        assert_comes_back(&one_packet(PCAP, version, ETHERNET, &lengths, &[0x45; 20]));
    }
}

#[test]
fn the_bits_of_a_frame_check_sequence_are_not_part_of_the_link_type() {
    assert_comes_back(&pcap(PCAP, 0x2400_0000 | ETHERNET, 3));
}

#[test]
fn headers_in_a_big_endian_machines_order_keep_their_meaning() {
    let nflog = big_endian(&[0x0200_0001, 0x0005_000a, 0, 0x0018_0009, 0x4500_0014, 0, 0, 1, 2]);
    let counting = |changes: &[(usize, u8)]| {
        let mut data: Vec<u8> = (100..196).collect();
        changes.iter().for_each(|&(at, byte)| data[at] = byte);
        data
    };
    let isochronous = counting(&[(9, 0), (60, 0), (61, 0), (62, 0), (63, 1)]);
    for (link_type, data) in [
        (239, nflog),
        (113, counting(&[(14, 0), (15, 0x0c)])),
        (276, counting(&[(0, 0), (1, 0x0d)])),
        (117, counting(&[(0, 61)])),
        (189, counting(&[])),
        (220, isochronous),
    ] {
        for length in [data.len(), 22] {
            let lengths = [length as u32, 200];
            assert_comes_back(&one_packet(PCAP, V2_4, link_type, &lengths, &data[..length]));
        }
    }
}

#[test]
fn a_packet_beyond_the_snap_length_is_kept_whole_and_cut_only_for_pcapng() {
    let scratch = Scratch::new();
    let capture = one_packet(PCAP, V2_4, ETHERNET, &[120, 120], &[0x45; 120]);
    scratch.feed("write log --format pcap", &capture).ok();
    assert!(scratch.run("cat log --format pcap").bytes().ends_with(&[0x45; 120]));
    let printed = scratch.run("cat log --format pcapng").says(0, "cut 1 packet").0.stdout;
    assert_eq!(tcpdump(&scratch, &printed), tcpdump(&scratch, &capture));
}

#[test]
fn a_malformed_block_is_refused_with_its_cause() {
    let mut unequal = packet(0, 1, &[]);
    *unequal.last_mut().unwrap() += 4;
    for (bad, cause) in [
        (unequal, "a block's two lengths differ"),
        (big_endian(&[6, 8]), "no block is 8 bytes long"),
        (big_endian(&[6, 1 << 31]), "it claims 2147483636 bytes"),
        (block(6, &[0, 0, 0, 99, 99]), "a block of type 6 is too short"),
        (packet(1, 1, &[]), "its interface is not described"),
        (packet(0, u64::MAX, &[]), "its time is outside"),
        (interface(&[0x0009_0001, 20 << 24]), "a tick of 10^-20 s"),
    ] {
        let capture = [pcapng(&[ETHERNET]), bad].concat();
        let scratch = Scratch::new();
        scratch.feed("write log --format pcap", capture).says(1, &format!("packet 7: {cause}"));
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
    let (scratch, capture) = (Scratch::new(), pcap(PCAP, ETHERNET, 3));
    scratch
        .feed("write log --format pcap", &capture[..capture.len() - 1])
        .says(1, "packet 3: the capture is cut short");
    assert_eq!(scratch.run("cat log --type packet").tails().len(), 2);
    scratch.feed("write log --format pcap", "12:00:00 IP a > b").says(1, "neither pcap nor pcapng");
}

#[test]
fn a_signal_within_a_packet_is_a_clean_end() {
    let (scratch, capture) = (Scratch::new(), pcap(PCAP, ETHERNET, 3));
    let mut writer = scratch.start("write log --format pcap");
    writer.send(&capture[..capture.len() - 1]);
    scratch.wait_for_entries(2);
    writer.signal(Signal::INT);
    assert_eq!(writer.status(), Some(0));
}

#[test]
fn entries_that_are_no_packets_are_left_out_with_a_word() {
    let (scratch, capture) = (Scratch::new(), pcap(PCAP, ETHERNET, 3));
    scratch.feed("write log", "a note").ok();
    scratch.run("cat log --format pcap").says(1, "no packets");
    scratch.feed("write log --format pcap", &capture).ok();
    let printed = scratch.run("cat log --format pcap").says(0, "left out 1 entry").0.stdout;
    assert_eq!(tcpdump(&scratch, &printed), tcpdump(&scratch, &capture));
}
