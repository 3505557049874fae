//! What the command says of retention, and of cursors that it has overtaken.

use crate::harness::{Scratch, numbered};

const WRITE: &str = "write log -o retain-size=64K";

#[test]
fn an_overtaken_cursor_exits_with_3_once_and_info_says_what_it_missed() {
    let scratch = Scratch::new();
    scratch.feed(WRITE, numbered(0..10)).ok();
    scratch.run("cat log --cursor slow").ok();
    assert!(!scratch.run("info log").ok().contains("missed"));
    scratch.feed(WRITE, numbered(10..10_000)).ok();

    for command in ["info log", "cursors log"] {
        let text = scratch.run(command).ok();
        assert!(text.contains("missed the entries expired from 1:"), "{text}");
    }
    let overtaken = scratch.run("cat log --cursor slow --format raw").0;
    assert_eq!(overtaken.status.code(), Some(3));
    assert!(overtaken.stdout.ends_with(b"\n9999\n"));
    for command in ["cat log --cursor slow", "cat log --cursor new", "cat log"] {
        assert_eq!(scratch.run(command).0.status.code(), Some(0), "{command}");
    }
    assert!(!scratch.run("info log").ok().contains("missed"));
}

#[test]
fn an_abandoned_cursor_is_removed() {
    let scratch = Scratch::new();
    scratch.feed(WRITE, numbered(0..10)).ok();
    scratch.run("cat log --cursor abandoned").ok();
    scratch.run("cursors log --remove abandoned").ok();
    assert_eq!(scratch.run("cursors log").ok(), "");
    for name in ["abandoned", "../race.status"] {
        assert_eq!(scratch.run(&format!("cursors log --remove {name}")).0.status.code(), Some(1));
    }
}
