//! A syslog daemon on loopback. Each severity is a type with a name, so that readers can ask for one.
//!
//!     cargo run --example syslogd DIR 5514 &
//!     logger --udp --server 127.0.0.1 --port 5514 --priority daemon.err 'the pump has stopped'
//!     race cat DIR --type err
//!
//! It needs no signal handler: what `copy` has accepted is in the log however the process ends.

use std::error::Error;
use std::net::{Ipv4Addr, UdpSocket};

use racelog::schema::{Declaration, Encoding};
use racelog::{AppendError, Logger, Options, Type};

const SEVERITIES: [&str; 8] =
    ["emerg", "alert", "crit", "err", "warning", "notice", "info", "debug"];
const NOTICE: u32 = 5;
const DEBUG: u32 = 7;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, dir, port] = &arguments[..] else { return Err("usage: syslogd DIR PORT".into()) };

    let logger = Options::new().set("retain-size", "1GiB")?.open(dir)?;
    for (severity, name) in (0..).zip(SEVERITIES) {
        logger.declare(Type(severity), &Declaration::new(name, Encoding::Text)?)?;
    }
    let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, port.parse()?))?;
    println!("listening on {}", socket.local_addr()?);

    let mut datagram = [0; 65_536];
    loop {
        let length = socket.recv(&mut datagram)?;
        record(&logger, &datagram[..length]);
    }
}

fn record(logger: &Logger, message: &[u8]) {
    let severity = severity(message).unwrap_or(NOTICE);
    let entry = logger.entry(Type(severity));
    // Under load, debug messages make way for the others, and the log shows a gap for them.
    let entry = if severity == DEBUG { entry.discardable() } else { entry };
    match entry.copy(message) {
        Ok(_) | Err(AppendError::Discarded) => {}
        Err(error) => eprintln!("a message is lost: {error}"),
    }
}

/// A message begins with `<N>`, where N is eight times the facility, plus the severity.
fn severity(message: &[u8]) -> Option<u32> {
    let digits = message.strip_prefix(b"<")?.split(|&byte| byte == b'>').next()?;
    Some(str::from_utf8(digits).ok()?.parse::<u32>().ok()? % 8)
}
