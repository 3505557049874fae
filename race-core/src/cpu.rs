//! All that the write path knows of the processor.
#![allow(unsafe_code)]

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
        std::fs::read_to_string(source).is_ok_and(|name| name.trim() == "tsc")
    }

    /// Makes bytes that may be padding count as initialised, so that they can be summed. To the
    /// compiler the assembly might write them. To the processor it does nothing, and to Valgrind it
    /// is the request to take them for defined.
    ///
    /// # Safety
    /// The bytes are the caller's to write.
    pub unsafe fn freeze(bytes: *mut u8, size: usize) {
        let request = [0x4D43_0002, bytes.expose_provenance(), size, 0, 0, 0];
        // SAFETY: the rotations add up to two whole turns, and the exchange is of one register.
        unsafe {
            std::arch::asm!(
                "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
                in("rax") request.as_ptr(), inout("rdx") 0usize => _, options(nostack),
            );
        }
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

    pub unsafe fn freeze(bytes: *mut u8, _: usize) {
        // SAFETY: the assembly is empty.
        unsafe { std::arch::asm!("/* {} */", in(reg) bytes, options(nostack)) };
    }

    pub fn prefetch(_: *const u8) {}
}

pub use arch::*;
