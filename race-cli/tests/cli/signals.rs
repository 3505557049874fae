//! `race write` under signals.

use std::io::{BufWriter, Write};
use std::thread;

use rustix::process::Signal;

use crate::harness::{Scratch, numbered};

#[test]
fn a_signal_ends_a_waiting_writer_cleanly_with_all_that_it_has_read() {
    for signal in [Signal::INT, Signal::TERM] {
        let scratch = Scratch::new();
        let mut writer = scratch.start("write log");
        writer.send("a\n");
        scratch.wait_for_entries(1);
        writer.send("b\nunfinished");
        writer.signal(signal);
        assert_eq!(writer.status(), Some(0));
        assert_eq!(scratch.run("cat log --format raw").ok(), "a\nb\nunfinished\n");
        assert_eq!(scratch.run("info log --json").json()["clean"], true);
    }
}

#[test]
fn a_signal_ends_an_endless_input_between_two_lines() {
    let scratch = Scratch::new();
    let mut writer = scratch.start("write log");
    let mut input = BufWriter::new(writer.0.stdin.take().unwrap());
    // Digit by digit, so that the buffer's writes end within lines.
    let mut endless = (100_000_000..).flat_map(|number: u64| format!("{number}\n").into_bytes());
    thread::spawn(move || endless.try_for_each(|byte| input.write_all(&[byte])));
    scratch.wait_for_entries(1);
    writer.signal(Signal::TERM);
    assert_eq!(writer.status(), Some(0));
    let recorded = scratch.run("cat log --format raw").ok();
    assert!(recorded == numbered((100_000_000..).take(recorded.lines().count())));
}

#[test]
fn a_hangup_costs_no_line() {
    let scratch = Scratch::new();
    let mut writer = scratch.start("write log");
    writer.send("a\nunfin");
    scratch.wait_for_entries(1);
    writer.signal(Signal::HUP);
    writer.send("ished\nb\n");
    drop(writer.0.stdin.take());
    assert_eq!(writer.status(), Some(0));
    assert_eq!(scratch.run("cat log --format raw").ok(), "a\nunfinished\nb\n");
}
