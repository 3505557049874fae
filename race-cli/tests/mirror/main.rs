//! `race mirror`, and the waits for its cursor.
//!
//! | Variable | Default | |
//! |---|---|---|
//! | `RACE_MIRROR_KILLS` | 40 | how many processes are killed |
//! | `RACE_MIRROR_STRIDE` | 17 | a stream is flipped and cut at every so many bytes |

mod archives;
mod copies;
mod cursors;
mod faults;
mod forks;
mod kills;
mod remote;
mod site;
mod sshd;

/// A number from the environment.
fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}
