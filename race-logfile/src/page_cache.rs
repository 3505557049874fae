//! Evidence of whether the kernel that a dead writer wrote to still holds what it wrote.

use std::fs;

use rustix::time::{ClockId, clock_gettime};

use crate::{Time, host};

/// Both clocks are slewed alike, so the boot's time moves only when the system clock is stepped.
const SAME_BOOT_WITHIN_NS: u64 = 200_000;
/// A machine without a clock of its own boots at the same early time again and again.
const EARLIEST_BOOT: Time = Time(1_600_000_000_000_000_000);

/// Names one boot's cache of one device. Each field is zero if it is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PageCache {
    /// The kernel's id of this boot. Sandboxes hide it, and some containers make up their own.
    pub boot_id: u64,
    /// When the machine booted, by its clocks.
    pub booted: Time,
    /// When this was noted.
    pub noted: Time,
    /// The device, or the subvolume of btrfs.
    pub device: u64,
    /// The kernel's count of attached disks, which tells two images on one device apart.
    pub attachment: u64,
}

impl PageCache {
    pub(crate) fn of_device(device: u64) -> Self {
        let (major, minor) = (rustix::fs::major(device), rustix::fs::minor(device));
        let read = |path: &str| {
            host::aside(|| fs::read_to_string(path)).unwrap_or_default().trim().replace('-', "")
        };
        let boot_id = u128::from_str_radix(&read("/proc/sys/kernel/random/boot_id"), 16);
        Self {
            boot_id: boot_id.map_or(0, |id| id as u64),
            booted: boot_time(),
            noted: Time::now(),
            device,
            attachment: read(&format!("/sys/dev/block/{major}:{minor}/diskseq"))
                .parse()
                .unwrap_or(0),
        }
    }

    /// Whether either the id or the clocks show that both are of one boot.
    pub fn is_same_boot(&self, other: &Self) -> bool {
        self.boot_id != 0 && self.boot_id == other.boot_id
            || self.booted > EARLIEST_BOOT
                && self.booted.0.abs_diff(other.booted.0) < SAME_BOOT_WITHIN_NS
    }

    /// Whether the machine has stopped and started since `earlier`. Another id alone is no proof.
    pub fn has_restarted_since(&self, earlier: &Self) -> bool {
        earlier.noted != Time(0) && !self.is_same_boot(earlier) && self.booted > earlier.noted
    }

    /// Whether the two are known to be of different disks.
    pub fn is_other_disk(&self, other: &Self) -> bool {
        let differ = |this: u64, that: u64| this != 0 && that != 0 && this != that;
        differ(self.device, other.device) || differ(self.attachment, other.attachment)
    }
}

/// An interruption between the two readings makes the boot seem earlier, so the latest one counts.
fn boot_time() -> Time {
    let reading = |_| {
        let (now, up) = (Time::now(), clock_gettime(ClockId::Boottime));
        Time(now.0.saturating_sub(up.tv_sec * 1_000_000_000 + up.tv_nsec))
    };
    (0..8).map(reading).max().unwrap_or_default()
}
