//! `race export`. tests/duckdb and race-python's tests read Parquet files with other programs' eyes.

use std::fs::{self, File, Permissions};
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;

use parquet::file::reader::{FileReader, SerializedFileReader};
use racelog::Type;
use racelog::schema::Record;
use rustix::process::Signal;

use crate::harness::{Running, Scratch, eventually, without_offsets};
use crate::queries::history;

fn open(scratch: &Scratch, name: &str) -> SerializedFileReader<File> {
    SerializedFileReader::new(File::open(scratch.path(name)).unwrap()).unwrap()
}

fn mode(scratch: &Scratch, name: &str) -> u32 {
    scratch.path(name).metadata().unwrap().permissions().mode() & 0o777
}

/// Each row, from the column `first` on, without its nulls.
pub fn rows(scratch: &Scratch, name: &str, first: &str) -> Vec<String> {
    let cells = |row: parquet::record::Row| {
        let columns = row.get_column_iter().skip_while(|(name, _)| *name != first);
        let cells = columns
            .map(|(name, value)| format!("{name}={value}"))
            .filter(|cell| !cell.ends_with("=null"));
        cells.collect::<Vec<_>>().join(" ")
    };
    open(scratch, name).into_iter().map(|row| cells(row.unwrap())).collect()
}

#[test]
fn an_exported_log_starts_with_the_state_and_answers_like_its_source() {
    let scratch = history();
    scratch.feed("write log --type note --time-field t", r#"{"t":"2026-03-01T13:03:30Z"}"#).ok();
    let window = "--since 2026-03-01T08:03 --until 2026-03-01T08:04";
    scratch.run(&format!("export log window {window}")).ok();
    scratch.run("verify window").ok();
    for (source, copy) in [
        (&*format!("cat log --with-state {window}"), "cat window"),
        ("state log --at 2026-03-01T08:03", "state window --at 2026-03-01T08:03"),
        ("state log --at 2026-03-01T08:04", "state window"),
        ("cat log --type note", "cat window --type note"),
    ] {
        let [source, mut copy] = [source, copy]
            .map(|command| scratch.run(&format!("{command} --format jsonl")).objects());
        assert!(!source.is_empty());
        if source[0]["edges"].is_null() {
            copy[0].as_object_mut().unwrap().remove("edges");
        }
        assert_eq!(without_offsets(source), without_offsets(copy));
    }
}

#[test]
fn a_state_is_exported_to_parquet_alone() {
    let scratch = history();
    for moment in ["", " --at 2026-03-01T08:03"] {
        scratch.run(&format!("export log out.parquet --force --state{moment}")).ok();
        let printed = scratch.run(&format!("state log --format jsonl{moment}")).objects();
        let found = rows(&scratch, "out.parquet", "offset");
        assert!(!found.is_empty() && found.len() == printed.len());
        for (row, line) in found.iter().zip(printed) {
            assert!(row.starts_with(&format!("offset={} ", line["offset"])), "{row}");
        }
    }
    scratch.run("export log copy --state").says(2, "--since and --until");
    scratch.run("export log copy --json-fields").says(2, "for Parquet");
    scratch.run("export log new.parquet --state --since 2026-03-01").says(2, "--since");
}

#[test]
fn nothing_is_overwritten_unasked_and_nothing_is_left_behind() {
    let scratch = history();
    scratch.file("out.parquet", "precious");
    scratch.run("export log out.parquet").says(1, "--force");
    assert_eq!(fs::read(scratch.path("out.parquet")).unwrap(), b"precious");
    scratch.run("export log out.parquet --force --type 2").ok();
    assert_eq!(rows(&scratch, "out.parquet", "data"), [r#"data="event""#]);

    scratch.run("export log copy").ok();
    scratch.run("export log copy --type 2").says(1, "--force");
    scratch.run("export log copy --type 2 --force").ok();
    assert_eq!(scratch.run("cat copy").tails(), ["2: event"]);
    scratch.run("export log out.csv").says(2, ".parquet");
    assert_eq!(scratch.names("."), ["copy", "log", "out.parquet"]);
}

#[test]
fn force_spares_the_source_a_log_in_use_and_other_files() {
    let scratch = history();
    scratch.run("export log log --force").says(1, "being exported");
    scratch.run("export log copy").ok();
    let logger = scratch.logger();
    scratch.run("export copy log --force").says(1, "being written");
    drop(logger);
    scratch.file("copy/notes", "mine");
    scratch.run("export log copy --force").says(1, "notes");
    assert!(scratch.path("copy/notes").exists());
}

#[test]
fn fields_share_a_column_if_they_can_and_get_their_own_if_not() {
    struct Old {
        id: i16,
        time: u8,
    }
    struct New {
        id: i64,
        levels: [u32; 2],
    }
    struct Other {
        id: f64,
    }
    racelog::record!(Old { id, time });
    racelog::record!(New { id, levels });
    racelog::record!(Other { id });

    let scratch = Scratch::new();
    let logger = scratch.logger();
    logger.declare(Type(1), &Old::declaration("probe").unwrap()).unwrap();
    Old { id: -1, time: 200 }.append(logger.entry(Type(1))).unwrap();
    logger.declare(Type(1), &New::declaration("probe").unwrap()).unwrap();
    New { id: i64::MIN, levels: [1, u32::MAX] }.append(logger.entry(Type(1))).unwrap();
    logger.declare(Type(2), &Other::declaration("other").unwrap()).unwrap();
    Other { id: 0.5 }.append(logger.entry(Type(2))).unwrap();
    logger.append(Type(1), b"\x07").unwrap();
    logger.delete(Type(1), b"\xff").unwrap();
    drop(logger);

    scratch.run("export log out.parquet").ok();
    assert_eq!(
        rows(&scratch, "out.parquet", "key"),
        [
            "deleted=false misfit=false id=-1 probe_time=200",
            "deleted=false misfit=false id=-9223372036854775808 levels=[1, 4294967295]",
            "deleted=false misfit=false other_id=0.5",
            "deleted=false misfit=true data_bytes=[7]",
            "key_bytes=[255] deleted=true misfit=false",
        ]
    );
}

#[test]
fn a_long_export_is_written_in_row_groups_and_an_empty_one_has_its_columns() {
    let scratch = Scratch::new();
    let lines: Vec<_> = (0..5000).map(|number| format!("{number:10000}")).collect();
    scratch.feed("write log", lines.join("\n")).ok();
    scratch.run("export log all.parquet").ok();
    assert!(open(&scratch, "all.parquet").num_row_groups() > 1);
    assert!(
        rows(&scratch, "all.parquet", "data")
            .into_iter()
            .eq(lines.iter().map(|line| format!("data=\"{line}\"")))
    );

    scratch.run("export log none.parquet --type 9").ok();
    assert!(rows(&scratch, "none.parquet", "data").is_empty());
}

#[test]
fn an_interrupted_export_replaces_nothing_though_its_filter_lets_no_entry_through() {
    let scratch = history();
    scratch.damage(b"event");
    scratch.file("out.parquet", "precious");
    // With its standard error full, the export is held up where it reports the damage.
    let (mut errors, mut full) = UnixStream::pair().unwrap();
    full.set_nonblocking(true).unwrap();
    while full.write(&[b' '; 4096]).is_ok() {}
    full.set_nonblocking(false).unwrap();
    let command = "export log out.parquet --force --type 9";
    let mut export = Running(scratch.command(command).stderr(OwnedFd::from(full)).spawn().unwrap());
    eventually(|| scratch.names(".")[0].starts_with(".race-export-"));

    export.signal(Signal::INT);
    let mut said = String::new();
    errors.read_to_string(&mut said).unwrap();
    assert_eq!((export.status(), said.contains("interrupted")), (Some(1), true), "{}", said.trim());
    assert_eq!(fs::read(scratch.path("out.parquet")).unwrap(), b"precious");
    assert_eq!(scratch.names("."), ["log", "out.parquet"]);
}

#[test]
fn an_export_is_as_private_as_its_source() {
    for write in ["write log", "write log -o file-mode=0600"] {
        let scratch = Scratch::new();
        scratch.feed(write, "secret").ok();
        scratch.run("export log copy").ok();
        scratch.run("export log out.parquet").ok();
        let files = scratch.names("copy").into_iter().map(|name| format!("copy/{name}"));
        for file in files.chain(["out.parquet".into()]) {
            assert_eq!(mode(&scratch, &file), mode(&scratch, "log/race_000001.log"), "{file}");
        }
        assert_eq!(mode(&scratch, "copy"), mode(&scratch, "log"));
    }
}

#[test]
fn an_existing_directory_keeps_its_mode() {
    let scratch = history();
    fs::create_dir(scratch.path("copy")).unwrap();
    fs::set_permissions(scratch.path("copy"), Permissions::from_mode(0o700)).unwrap();
    for command in ["export log copy", "export log copy --force"] {
        scratch.run(command).ok();
        assert_eq!(mode(&scratch, "copy"), 0o700, "{command}");
    }
}
