//! All that the write path knows of the processor.

#[cfg(target_arch = "x86_64")]
mod arch {
    /// The time-stamp counter.
    #[inline(always)]
    pub fn ticks() -> u64 {
        // SAFETY: every x86-64 has the instruction.
        unsafe { std::arch::x86_64::_rdtsc() }
    }

    /// Whether the counter is steady and the same on all cores. The kernel has tested that.
    pub fn ticks_are_reliable() -> bool {
        let source = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
        race_logfile::host::aside(|| std::fs::read_to_string(source))
            .is_ok_and(|name| name.trim() == "tsc")
    }

    /// Starts to fetch a cache line that is about to be written.
    #[inline(always)]
    pub fn prefetch(address: *const u8) {
        // SAFETY: a prefetch never faults, and a processor that lacks this one ignores it.
        unsafe {
            std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags))
        };
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod arch {
    pub fn ticks() -> u64 {
        0
    }

    pub fn ticks_are_reliable() -> bool {
        false
    }

    pub fn prefetch(_: *const u8) {}
}

pub use arch::*;
