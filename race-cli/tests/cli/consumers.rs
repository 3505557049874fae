//! A cursor passes only what the consumer of `race cat` has read.

use std::io::{self, Read};
use std::net::{TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use rustix::process::Signal;

use crate::harness::{Running, Scratch, numbered};

/// A pipe, a local socket and a TCP connection: the consumer's end, and the command's.
fn channels() -> [(Box<dyn Read>, OwnedFd); 3] {
    let (pipe, sockets) = (io::pipe().unwrap(), UnixStream::pair().unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connection = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    [
        (Box::new(pipe.0), pipe.1.into()),
        (Box::new(sockets.0), sockets.1.into()),
        (Box::new(listener.accept().unwrap().0), connection.into()),
    ]
}

fn start(scratch: &Scratch, options: &str, output: OwnedFd) -> Running {
    let command = format!("cat log --format raw {options}");
    Running(scratch.command(&command).stdout(output).spawn().unwrap())
}

#[test]
fn what_a_dead_consumer_left_unread_is_printed_again() {
    // The first fits in the channel, and the second leaves the command waiting in a write.
    for count in [100, 200_000] {
        let scratch = Scratch::new();
        scratch.feed("write log", numbered(0..count)).ok();
        for (mode, options) in ["--follow --cursor", "--cursor"].into_iter().enumerate() {
            for (channel, (mut consumer, output)) in channels().into_iter().enumerate() {
                let name = format!("c{mode}{channel}");
                let mut cat = start(&scratch, &format!("{options} {name}"), output);
                consumer.read_exact(&mut [0; "0\n1\n2\n3".len()]).unwrap();
                drop(consumer);
                assert_eq!(cat.status(), Some(0), "{name}");

                let rest = scratch.run(&format!("cat log --format raw --cursor {name}")).ok();
                // Only a pipe tells to the byte what was read.
                let first = if channel == 0 { 3 } else { 0 };
                assert!(
                    rest == numbered(first..count),
                    "{name} resumes at {:?}",
                    rest.lines().next()
                );
            }
        }
    }
}

#[test]
fn what_a_consumer_has_read_to_the_end_is_not_printed_again() {
    let scratch = Scratch::new();
    scratch.feed("write log", numbered(0..50_000)).ok();
    for (channel, (mut consumer, output)) in channels().into_iter().enumerate() {
        let mut cat = start(&scratch, &format!("--cursor c{channel}"), output);
        let mut read = String::new();
        consumer.read_to_string(&mut read).unwrap();
        drop(consumer);
        assert!(cat.status() == Some(0) && read == numbered(0..50_000));
        assert_eq!(scratch.run(&format!("cat log --cursor c{channel}")).ok(), "");
    }
}

#[test]
fn a_follower_that_is_stopped_does_not_pass_what_is_still_unread() {
    let scratch = Scratch::new();
    scratch.feed("write log", numbered(0..9)).ok();
    let (mut consumer, output) = io::pipe().unwrap();
    let mut cat = start(&scratch, "--follow --cursor audit", output.into());
    consumer.read_exact(&mut [0; 4]).unwrap();
    cat.signal(Signal::TERM);
    assert_eq!(cat.status(), Some(0));
    assert_eq!(scratch.run("cat log --format raw --cursor audit").ok(), numbered(2..9));
}
