//! A scratch directory in which `race` runs. The log of a test is called "log".

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use racelog::{Item, Log, Logger, Query};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

/// Only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn logger(&self) -> Logger {
        Logger::open(self.path("log")).unwrap()
    }

    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn names(&self, dir: &str) -> Vec<String> {
        let files = fs::read_dir(self.path(dir)).unwrap();
        let mut names: Vec<_> =
            files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// `arguments` are split at spaces. The local zone is five hours behind UTC.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_race"));
        command
            .args(arguments.split(' '))
            .current_dir(&self.0)
            .env("TZ", "EST5")
            .stdin(Stdio::null());
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        Ran(self.command(arguments).output().unwrap())
    }

    pub fn feed(&self, arguments: &str, input: impl AsRef<[u8]>) -> Ran {
        let mut file: File = tempfile::tempfile().unwrap();
        file.write_all(input.as_ref()).unwrap();
        file.rewind().unwrap();
        Ran(self.command(arguments).stdin(file).output().unwrap())
    }

    pub fn start(&self, arguments: &str) -> Running {
        Running(
            self.command(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap(),
        )
    }

    /// Waits until a running writer has accepted this many entries.
    pub fn wait_for_entries(&self, wanted: usize) {
        eventually(|| {
            let Ok(mut reader) =
                Log::open(self.path("log")).and_then(|log| log.read(&Query::default()))
            else {
                return false;
            };
            let mut entries = 0;
            while let Ok(Some(item)) = reader.next() {
                entries += usize::from(matches!(item, Item::Entry(_)));
            }
            entries >= wanted
        });
    }

    /// Makes a live writer look dead, with its queue as it is: the status file becomes a copy, which nobody has locked.
    pub fn disown(&self) {
        fs::copy(self.path("log/race.status"), self.path("status")).unwrap();
        fs::rename(self.path("status"), self.path("log/race.status")).unwrap();
    }

    /// Changes a byte of the first part, in the one place that holds `text`.
    pub fn damage(&self, text: &[u8]) {
        self.damage_log("log", text);
    }

    pub fn damage_log(&self, log: &str, text: &[u8]) {
        let path = self.path(log).join("race_000001.log");
        let mut part = fs::read(&path).unwrap();
        let place = part.windows(text.len()).position(|window| window == text).unwrap();
        part[place] ^= 1;
        fs::write(path, part).unwrap();
    }
}

pub fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "it never happened");
        thread::sleep(Duration::from_millis(5));
    }
}

/// A command that has ended.
pub struct Ran(pub Output);

impl Ran {
    /// Expects a status and a message.
    #[track_caller]
    pub fn says(self, status: i32, message: &str) -> Self {
        let errors = String::from_utf8_lossy(&self.0.stderr);
        assert_eq!(self.0.status.code(), Some(status), "{errors}");
        assert!(errors.contains(message), "expected {message:?} in {errors:?}");
        self
    }

    /// Expects success, and nothing on standard error.
    #[track_caller]
    pub fn bytes(self) -> Vec<u8> {
        assert_eq!(
            (self.0.status.code(), &*String::from_utf8_lossy(&self.0.stderr)),
            (Some(0), "")
        );
        self.0.stdout
    }

    #[track_caller]
    pub fn ok(self) -> String {
        String::from_utf8(self.bytes()).unwrap()
    }

    #[track_caller]
    pub fn objects(self) -> Vec<Value> {
        self.ok().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    /// Lines of the text format, without their times and offsets.
    #[track_caller]
    pub fn tails(self) -> Vec<String> {
        self.ok().lines().map(|line| line.splitn(3, ' ').nth(2).unwrap().into()).collect()
    }

    pub fn output(&self) -> &str {
        str::from_utf8(&self.0.stdout).unwrap()
    }
}

/// A command that runs. It is killed when dropped.
pub struct Running(pub Child);

impl Running {
    pub fn send(&mut self, input: impl AsRef<[u8]>) {
        self.0.stdin.as_mut().unwrap().write_all(input.as_ref()).unwrap();
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    /// Waits for its end, and leaves its input open meanwhile.
    pub fn status(&mut self) -> Option<i32> {
        eventually(|| self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap().code()
    }

    pub fn lines(&mut self) -> Lines {
        Lines::of(self.0.stdout.take().unwrap())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub struct Lines(Receiver<String>);

impl Lines {
    fn of(output: impl Read + Send + 'static) -> Self {
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || {
            BufReader::new(output).lines().try_for_each(|line| sender.send(line.unwrap()))
        });
        Self(receiver)
    }
}

impl Iterator for Lines {
    type Item = String;

    fn next(&mut self) -> Option<String> {
        self.0.recv_timeout(PATIENCE).ok()
    }
}

/// A seeded generator (SplitMix64).
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) % bound
    }

    pub fn bytes(&mut self, most: u64) -> Vec<u8> {
        (0..self.below(most + 1)).map(|_| self.below(256) as u8).collect()
    }
}

pub fn numbered(numbers: impl Iterator<Item = usize>) -> String {
    numbers.map(|number| format!("{number}\n")).collect()
}

pub fn without_offsets(mut objects: Vec<Value>) -> Vec<Value> {
    for object in &mut objects {
        object["offset"].take();
    }
    objects
}
