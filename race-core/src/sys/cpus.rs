//! The processors that RACE's threads may run on.

use std::{io, str::FromStr};

use race_logfile::{Error, ErrorKind, Result};
use rustix::thread::{CpuSet, sched_setaffinity};

/// Some processors, written as `taskset --cpu-list` takes them: `0-1,6`.
#[derive(Clone, Debug)]
pub struct Cpus {
    set: CpuSet,
    text: String,
}

impl Cpus {
    /// Moves the calling thread there, and with it all threads that it starts from now on.
    pub fn confine_this_thread(&self) -> Result<()> {
        sched_setaffinity(None, &self.set).map_err(|errno| {
            let message = match errno {
                rustix::io::Errno::INVAL => {
                    format!("cpus: this process may run on none of {}", self.text)
                }
                _ => format!("cpus: cannot move to {}: {}", self.text, io::Error::from(errno)),
            };
            Error::new(ErrorKind::InvalidOption, message)
        })
    }
}

impl FromStr for Cpus {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let number = |text: &str| text.trim().parse().ok().filter(|&cpu| cpu < CpuSet::MAX_CPU);
        let mut set = CpuSet::new();
        for item in text.split(',') {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            let range = number(first).zip(number(last)).filter(|(first, last)| first <= last);
            let Some((first, last)) = range else {
                let most = CpuSet::MAX_CPU - 1;
                let message = format!("{text:?} is not a list of 0 to {most}, such as 0-1,6");
                return Err(Error::new(ErrorKind::InvalidOption, message));
            };
            (first..=last).for_each(|cpu| set.set(cpu));
        }
        Ok(Self { set, text: text.into() })
    }
}
