//! Copies of a log keep its batches.

use std::io::Read;

use racelog::{Batch, Type};

use crate::compressed::compress;
use crate::harness::{Scratch, without_offsets};

/// An entry, a batch of three of which the last has another type, and a batch of two.
fn recorded() -> Scratch {
    let (scratch, mut batch) = (Scratch::new(), Batch::new());
    let logger = scratch.logger();
    logger.put(Type(1), b"old", b"a").unwrap();
    batch.put(Type(1), b"new", b"b").unwrap();
    batch.delete(Type(1), b"old").unwrap();
    batch.append(Type(2), b"c").unwrap();
    logger.commit(&mut batch).unwrap();
    batch.append(Type(2), b"d").unwrap();
    batch.append(Type(1), b"e").unwrap();
    logger.commit(&mut batch).unwrap();
    scratch
}

fn roles(scratch: &Scratch, command: &str) -> String {
    let objects = scratch.run(&format!("{command} --format jsonl")).objects();
    Vec::from_iter(objects.iter().map(|line| line["batch"].as_str().unwrap_or("-"))).join(" ")
}

#[test]
fn json_lines_and_exports_keep_batches() {
    let scratch = recorded();
    assert_eq!(roles(&scratch, "cat log"), "- first middle last first last");
    scratch.feed("write lines --format jsonl", scratch.run("cat log --format jsonl").ok()).ok();
    scratch.run("export log exported").ok();
    let lines =
        |name| without_offsets(scratch.run(&format!("cat {name} --format jsonl")).objects());
    assert_eq!(["lines", "exported"].map(lines), [lines("log"), lines("log")]);
}

#[test]
fn a_filter_leaves_smaller_batches_and_a_state_has_none() {
    let scratch = recorded();
    scratch.run("export log exported --type 1").ok();
    assert_eq!(roles(&scratch, "cat log --type 1"), "- first last -");
    assert_eq!(roles(&scratch, "cat exported"), "- first last -");
    assert_eq!(roles(&scratch, "state log"), "-");
}

#[test]
fn an_export_keeps_a_batch_as_large_as_a_queue_takes() {
    let (scratch, mut batch) = (Scratch::new(), Batch::new());
    (0..8).for_each(|_| batch.append(Type(1), &vec![b'x'; (1 << 20) - 24]).unwrap());
    scratch.logger().commit(&mut batch).unwrap();
    scratch.run("export log exported").ok();
    assert_eq!(roles(&scratch, "cat exported"), format!("first {}last", "middle ".repeat(6)));
}

#[test]
fn a_batch_that_lacks_a_line_is_not_recorded() {
    let scratch = recorded();
    let text = scratch.run("cat log --format jsonl").ok();
    let lines = Vec::from_iter(text.split_inclusive('\n'));
    let cases: [(&[usize], _); 4] = [
        (&[0, 1, 2], ":4: the input ends within a batch"),
        (&[0, 1, 2, 4, 5], ":4: the batch before has no last line"),
        (&[0, 2, 3], ":2: this batch has no first line"),
        (&[0, 1, 5], ":3: a batch has one time"),
    ];
    for (number, (kept, message)) in cases.into_iter().enumerate() {
        let input: String = kept.iter().map(|&index| lines[index]).collect();
        scratch.file("input", input);
        scratch.run(&format!("write copy{number} input --format jsonl")).says(1, message);
        assert_eq!(roles(&scratch, &format!("cat copy{number}")), "-");
    }
}

#[test]
fn the_lines_of_a_streams_broken_batch_are_kept_as_text() {
    let scratch = recorded();
    let text = scratch.run("cat log --format jsonl").ok();
    let lines = Vec::from_iter(text.split_inclusive('\n'));
    let mut write = scratch.start("write copy --format jsonl");
    write.send([lines[1], lines[4], lines[5], lines[1]].concat());
    drop(write.0.stdin.take());
    assert_eq!(write.status(), Some(1));
    assert_eq!(scratch.run("cat copy --format raw").ok(), [lines[1], "d\ne\n", lines[1]].concat());
    assert_eq!(roles(&scratch, "cat copy"), "- first last -");
}

#[test]
fn the_lines_of_an_open_batch_are_kept_when_its_stream_fails() {
    let scratch = recorded();
    let text = scratch.run("cat log --format jsonl").ok();
    let open: String = text.split_inclusive('\n').skip(1).take(2).collect();
    let input = [compress("gzip", &open), compress("gzip", "lost")[..5].into()].concat();
    let mut write = scratch.start("write copy --format jsonl");
    write.send(input);
    drop(write.0.stdin.take());
    assert_eq!(write.status(), Some(1));
    assert_eq!(scratch.run("cat copy --format raw").ok(), open);
}

#[test]
fn a_cursor_does_not_stop_within_a_batch() {
    let scratch = recorded();
    let mut cat = scratch.start("cat log --format raw --cursor half");
    cat.0.stdout.take().unwrap().read_exact(&mut [0; "a\nb\n".len()]).unwrap();
    assert_eq!(cat.status(), Some(0));
    assert_eq!(roles(&scratch, "cat log --cursor half"), "first middle last first last");
}
