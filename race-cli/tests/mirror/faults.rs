//! Damaged sources, full disks, and streams that no sound source would send.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::{thread, time::Duration};

use race_logfile::{crc::Crc, part_name};
use race_tests::{Call, Contents, HookedDisk, tally};
use racelog::mirror::{MirrorEvent, MirrorLink, MirrorPipes, MirrorSource, MirrorTarget, copy};
use racelog::{ErrorKind, Log, Offset, Result};

use crate::setting;
use crate::site::{EXPIRING, SMALL_PARTS, Site, assert_says, names};

/// Mirrors through a tap, which may change each byte. Returns what was sent, and what was said.
fn tapped(
    source: &Path,
    target: &Path,
    change: impl Fn(usize, &mut u8) + Send,
) -> (Vec<u8>, String) {
    let ([near, far], (tap, to_tap)) = (MirrorPipes::pair().unwrap(), io::pipe().unwrap());
    let (mut onward, mut said) = (File::from(far.output), String::new());
    let far = MirrorPipes { input: far.input, output: to_tap.into() };
    thread::scope(|scope| {
        scope.spawn(|| {
            MirrorSource::new(source).send(MirrorLink::new(far, &|| false, &mut |_| {})?)
        });
        let sent = scope.spawn(move || {
            let bytes = io::BufReader::new(tap).bytes().map(io::Result::unwrap).enumerate();
            let pass_on = |(index, mut byte)| {
                change(index, &mut byte);
                onward.write_all(&[byte]).map(|()| byte).unwrap()
            };
            bytes.map(pass_on).collect()
        });
        let mut report = |event: MirrorEvent<'_>| said += &format!("{event:?}");
        let link = MirrorLink::new(near, &|| false, &mut report).unwrap();
        MirrorTarget::new(target).receive(link).unwrap();
        (sent.join().unwrap(), said.clone())
    })
}

/// Gives a target a stream, and ignores its answers.
fn replay(stream: &[u8], target: &Path) -> Result<Offset> {
    let input = tempfile::tempfile_in("/dev/shm").unwrap();
    std::os::unix::fs::FileExt::write_all_at(&input, stream, 0).unwrap();
    let pipes =
        MirrorPipes { input: input.into(), output: File::create("/dev/null").unwrap().into() };
    MirrorTarget::new(target).receive(MirrorLink::new(pipes, &|| false, &mut |_| {})?)
}

/// A stream with a base, parts and a cursor.
fn recorded(site: &Site) -> Vec<u8> {
    site.record("log", "retain-size=8K", 0..100);
    site.run(0, "cat log --cursor pager");
    assert!(site.log("log").has_expired_parts());
    tapped(&site.path("log"), &site.path("whole"), |_, _| {}).0
}

#[test]
fn a_stream_that_is_flipped_or_cut_anywhere_leaves_a_sound_prefix_that_can_be_resumed() {
    let site = Site::new();
    let (stream, (steps, _)) = (recorded(&site), site.audit("log"));
    for at in (0..stream.len()).step_by(setting("RACE_MIRROR_STRIDE", 17)) {
        let mut flipped = stream.clone();
        flipped[at] ^= 1 << (at % 8);
        for spoilt in [&flipped[..], &stream[..at]] {
            let scratch = tempfile::tempdir_in("/dev/shm").unwrap();
            let target = scratch.path().join("target");
            let end = replay(spoilt, &target);
            assert!(
                end.is_err() || end.unwrap() < site.log("log").end(),
                "byte {at} was not checked"
            );
            if Log::open(&target).is_ok() {
                let (got, _) = tally::audit(&target);
                assert_eq!(tally::assert_agree(&got, &steps), got.len());
            }
            let source = MirrorSource::new(site.path("log"));
            copy(&source, &MirrorTarget::new(&target), &|| false, &mut |_| {}).unwrap();
            assert_eq!(tally::audit(&target), (steps.clone(), 100), "after byte {at}");
        }
    }
}

#[test]
fn an_entry_that_changes_on_its_way_is_sent_again() {
    let site = Site::new();
    site.record("log", "", 0..50);
    let flip = |index, byte: &mut u8| *byte ^= u8::from(index == 3000);
    let (_, said) = tapped(&site.path("log"), &site.path("copy"), flip);
    assert_says(&said, "changed on its way");
    assert_eq!(site.files("log", ".log"), site.files("copy", ".log"));
}

#[test]
fn a_peer_of_another_version_or_no_peer_at_all_is_named() {
    let site = Site::new();
    site.record("log", "", 0..10);
    for (greeting, complaint) in [
        (
            r"RACEmirr\002\0\0\0",
            "speaks version 2 of the mirror's protocol, and this one version 1",
        ),
        ("Welcome to the machine", "it began with \"Welcome \""),
        ("", "it never answered"),
    ] {
        site.script("rsh", &format!("printf '{greeting}'"));
        for places in ["log mock:copy", "mock:log copy"] {
            assert_says(
                &site.run(1, &format!("mirror {places} --follow --rsh {}", Site::RSH)),
                complaint,
            );
        }
    }
    assert!(!site.path("copy").exists());
}

#[test]
fn no_name_in_a_stream_leads_out_of_the_target() {
    const CURSOR_LIST: u32 = 17;
    const FAREWELL_BYTES: usize = 16;
    let site = Site::new();
    let stream = recorded(&site);
    let outside = site.path("outside").display().to_string();
    for name in ["../../outside", &outside, "..", "a/b", ""] {
        let body = format!("1:64 {name}\n");
        let frame = [CURSOR_LIST, body.len() as u32, Crc::of(body.as_bytes()).value()];
        let frame = frame.map(u32::to_le_bytes).concat();
        let (checksum, (before, farewell)) =
            (Crc::of(&frame).value().to_le_bytes(), stream.split_at(stream.len() - FAREWELL_BYTES));
        let stream = [before, &frame, &checksum, body.as_bytes(), farewell].concat();
        fs::remove_dir_all(site.path("whole")).unwrap();
        let error = replay(&stream, &site.path("whole")).unwrap_err();
        assert_says(&error.to_string(), "kind 17 makes no sense");
        assert_eq!(names(&site.path(".")), ["log", "whole"]);
        assert_eq!(names(&site.path("whole/cursors")), ["pager"]);
    }
}

#[test]
fn a_damaged_source_gives_all_that_is_readable_and_the_same_gaps() {
    type Harm = fn(&mut Vec<u8>);
    let harms: [(Harm, bool); 8] = [
        (|part| part[1000] ^= 1, false),
        (|part| part[500..2500].fill(0), false),
        (|part| part[20] ^= 1, false),
        (|part| part.truncate(1001), false),
        (|part| part.truncate(10), false),
        (Vec::clear, false),
        (|part| part[200] ^= 1, true),
        (|part| part.truncate(200), true),
    ];
    for (harm, is_packed) in harms {
        let site = Site::new();
        let logger = site.logger("log", SMALL_PARTS);
        let tickets = Vec::from_iter((0..200).map(|step| tally::record_one(&logger, step)));
        logger.sync().unwrap();
        let steps = site.audit("log").0;
        if is_packed {
            site.run(0, "pack log");
        }
        let path = site.path("log").join(part_name(steps[&100].offset.unwrap().part));
        let mut bytes = fs::read(&path).unwrap();
        harm(&mut bytes);
        if bytes.is_empty() { fs::remove_file(path) } else { fs::write(path, bytes) }.unwrap();

        assert_says(&site.run(3, "mirror log copy --cursor standby"), "damage");
        let (source, target) = (Contents::of(site.path("log")), Contents::of(site.path("copy")));
        assert_eq!(source.entries, target.entries);
        assert!(
            !target.gaps.is_empty() && (is_packed || source.gaps == target.gaps),
            "{:?}",
            target.gaps
        );
        for (step, ticket) in steps.values().zip(tickets) {
            let waited = logger.wait_cursor("standby", ticket, Duration::ZERO);
            let expected =
                if target.entries.contains(step) { Ok(()) } else { Err(ErrorKind::Missed) };
            assert_eq!(waited.map_err(|error| error.kind()), expected);
        }
        site.run(0, "mirror log copy");
    }
}

#[test]
fn a_damaged_base_leaves_the_mirrors_state_in_doubt() {
    let site = Site::new();
    site.record("log", EXPIRING, 0..500);
    let (name, mut run) =
        site.files("log", "").into_iter().find(|(name, _)| name.starts_with("race.base.")).unwrap();
    run[90] ^= 1;
    fs::write(site.path("log").join(name), run).unwrap();
    assert_says(&site.run(3, "mirror log copy"), "damage in race.base");
    assert_says(&site.run(3, "verify copy"), "may lack keyed entries");
}

#[test]
fn a_full_target_disk_stops_the_mirror_before_its_cursor_and_loses_nothing() {
    let site = Site::new();
    site.record("log", EXPIRING, 0..500);
    let source =
        MirrorSource { cursor: Some("standby".into()), ..MirrorSource::new(site.path("log")) };
    let (room, mut target) = (Arc::new(AtomicI64::new(0)), MirrorTarget::new(site.path("copy")));
    let left = Arc::clone(&room);
    target.options.storage(HookedDisk::on_all(move |name, call| {
        let Call::Write { pieces, most_bytes, .. } = call else { return Ok(()) };
        if name != "race.status" {
            let room = left.load(Relaxed).min(pieces.iter().map(|piece| piece.len() as i64).sum());
            *most_bytes = room as usize;
            if left.fetch_sub(room, Relaxed) == 0 {
                return Err(io::Error::from_raw_os_error(libc::ENOSPC));
            }
        }
        Ok(())
    }));
    for attempt in 0.. {
        room.store(attempt * 211, Relaxed);
        let Err(error) = copy(&source, &target, &|| false, &mut |_| {}) else {
            assert!(attempt > 10);
            break;
        };
        assert_eq!(error.kind(), ErrorKind::DiskFull, "{error}");
        if let Ok(log) = Log::open(site.path("copy")) {
            site.audit("copy");
            assert!(site.cursor("log", "standby") <= Some(log.durable()));
        }
    }
    site.assert_same("log", "copy");
}
