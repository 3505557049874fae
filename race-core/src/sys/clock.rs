//! The system clock's time at the price of reading the processor's counter.
//!
//! The counter's range is cut into periods of about 10 ms. The logger thread draws a line for
//! each before it begins, starting where the line before ends and aimed at the system clock. So
//! time is one rising function of the counter, the same for all threads, with no state per thread.
//! Where no line is drawn, because the logger sleeps or the system clock has stepped, callers read
//! the system clock.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI64, AtomicU64, fence};
use std::time::{Duration, Instant};

use race_logfile::Time;

use super::cpu;

const PERIOD_BITS: u32 = 25;
const NO_PERIOD: u64 = u64::MAX;
/// A line that would start further than this from the system clock is not drawn.
const TOLERANCE_NS: i64 = 20_000;
/// A reading that is behind an earlier one by less than this is our error, not the clock's step.
const SKEW_NS: i64 = 1_000_000;

#[repr(align(32))]
struct ClockLine {
    period: AtomicU64,
    start_ns: AtomicI64,
    length_ns: AtomicU64,
}

#[repr(C, align(64))]
pub struct Clock {
    lines: [ClockLine; 4],
    reliable: bool,
    /// The latest reading of the system clock that was given out. No line answers below it.
    floor_ns: AtomicI64,
}

impl Clock {
    pub fn new() -> Self {
        let line =
            |_| ClockLine { period: NO_PERIOD.into(), start_ns: 0.into(), length_ns: 0.into() };
        let (lines, floor_ns) = (std::array::from_fn(line), i64::MIN.into());
        Self { reliable: cpu::ticks_are_reliable(), lines, floor_ns }
    }

    /// Lock-free and async-signal-safe.
    #[inline(always)]
    pub fn now(&self) -> Time {
        if self.reliable { self.at(cpu::ticks()) } else { Time::now() }
    }

    /// The time of a reading of the counter that was taken just now. The counter must be reliable.
    #[inline(always)]
    pub fn at(&self, ticks: u64) -> Time {
        self.on_line(ticks).unwrap_or_else(|| self.ask_system(ticks))
    }

    #[cold]
    #[inline(never)]
    fn ask_system(&self, ticks: u64) -> Time {
        self.off_line(ticks, Time::now())
    }

    pub fn is_reliable(&self) -> bool {
        self.reliable
    }

    #[inline(always)]
    fn on_line(&self, ticks: u64) -> Option<Time> {
        let (start_ns, length_ns) = self.line(ticks >> PERIOD_BITS)?;
        let along_ns = ((ticks & ((1 << PERIOD_BITS) - 1)) * length_ns) >> PERIOD_BITS;
        Some(Time((start_ns + along_ns as i64).max(self.floor_ns.load(Relaxed))))
    }

    fn off_line(&self, ticks: u64, Time(system_ns): Time) -> Time {
        let latest_ns = self.line_end((ticks >> PERIOD_BITS).wrapping_sub(1)).unwrap_or(i64::MIN);
        let latest_ns = latest_ns.max(self.floor_ns.load(Relaxed));
        let is_skew = latest_ns > system_ns && latest_ns - system_ns < SKEW_NS;
        let now_ns = if is_skew { latest_ns } else { system_ns };
        self.floor_ns.fetch_max(now_ns, Relaxed);
        Time(now_ns)
    }

    /// A sequence lock whose sequence is the period's number.
    #[inline(always)]
    fn line(&self, period: u64) -> Option<(i64, u64)> {
        let line = &self.lines[period as usize % 4];
        let before = line.period.load(Acquire);
        let drawn = (line.start_ns.load(Relaxed), line.length_ns.load(Relaxed));
        fence(Acquire);
        (before == period && line.period.load(Relaxed) == period).then_some(drawn)
    }

    fn line_end(&self, period: u64) -> Option<i64> {
        self.line(period).map(|(start_ns, length_ns)| start_ns + length_ns as i64)
    }

    /// Draws the lines of this period and the next, given one reading of both clocks.
    fn draw(&self, ticks: u64, Time(system_ns): Time, ns_per_tick: f64) {
        if self.floor_ns.load(Relaxed) > system_ns.saturating_add(SKEW_NS) {
            // The system clock has stepped back, or this thread has slept since it read it.
            let _ = self.floor_ns.fetch_update(Relaxed, Relaxed, |floor_ns| {
                (floor_ns > Time::now().0.saturating_add(SKEW_NS)).then_some(i64::MIN)
            });
        }
        let predict = |period: u64| {
            let ahead = (period << PERIOD_BITS).wrapping_sub(ticks) as i64;
            system_ns.saturating_add((ahead as f64 * ns_per_tick) as i64)
        };
        let current = ticks >> PERIOD_BITS;
        for period in [current, current + 1] {
            let start_ns = self.line_end(period.wrapping_sub(1)).unwrap_or(predict(period));
            let length_ns = predict(period + 1).saturating_sub(start_ns);
            if self.line(period).is_none()
                && start_ns.abs_diff(predict(period)) <= TOLERANCE_NS as u64
                && (1..=50_000_000).contains(&length_ns)
            {
                let line = &self.lines[period as usize % 4];
                line.period.store(NO_PERIOD, Relaxed);
                fence(Release);
                line.start_ns.store(start_ns, Relaxed);
                line.length_ns.store(length_ns as u64, Relaxed);
                line.period.store(period, Release);
            }
        }
    }
}

/// The logger thread's side of the clock.
#[derive(Default)]
pub struct Calibrator {
    /// The reading that the counter's rate is measured from.
    last: Option<(u64, Instant)>,
    drawn_period: u64,
}

impl Calibrator {
    /// Keeps the lines drawn ahead. It costs next to nothing when they are.
    pub fn calibrate(&mut self, clock: &Clock) {
        let before = cpu::ticks();
        if !clock.reliable || before >> PERIOD_BITS == self.drawn_period {
            return;
        }
        let (steady, system) = (Instant::now(), Time::now());
        let ticks = cpu::ticks();
        if ticks.wrapping_sub(before) > 3000 {
            return; // Interrupted between the readings.
        }
        let (last_ticks, last_steady) = *self.last.get_or_insert((ticks, steady));
        let elapsed = steady - last_steady;
        if elapsed >= Duration::from_millis(2) {
            // The steady clock is slewed as the system clock is, but does not step.
            let ns_per_tick = elapsed.as_nanos() as f64 / ticks.wrapping_sub(last_ticks) as f64;
            // A long interval may hold a suspension, or a rate that is no longer true.
            if elapsed < Duration::from_millis(200) {
                clock.draw(ticks, system, ns_per_tick);
                self.drawn_period = ticks >> PERIOD_BITS;
            }
            self.last = Some((ticks, steady));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NS_PER_TICK: f64 = 0.4;

    /// Reads the clock for 4 simulated seconds. Gives (true time, reading) every 4 µs.
    fn readings(
        system: impl Fn(i64) -> i64,
        logger_awake: impl Fn(i64) -> bool,
    ) -> Vec<(i64, i64)> {
        let (clock, epoch_ns) = (Clock::new(), Time::now().0);
        let read = |step: u64| {
            let ticks = (1 << 40) + step * 10_000;
            let elapsed_ns = step as i64 * 4000;
            let truth = Time(epoch_ns + system(elapsed_ns));
            if step.is_multiple_of(100) && logger_awake(elapsed_ns) {
                let error = if step.is_multiple_of(300) { 1.0002 } else { 0.9998 };
                clock.draw(ticks, truth, NS_PER_TICK * error);
            }
            (truth.0, clock.on_line(ticks).unwrap_or_else(|| clock.off_line(ticks, truth)).0)
        };
        (0..1_000_000).map(read).collect()
    }

    #[test]
    fn it_stays_close_and_never_goes_back_while_the_logger_comes_and_goes() {
        let readings = readings(|ns| ns, |ns| ns / 70_000_000 % 2 == 0);
        assert!(readings.iter().any(|(truth, read)| truth != read), "the lines were never used");
        assert!(readings.iter().all(|(truth, read)| truth.abs_diff(*read) < 50_000));
        assert!(readings.is_sorted_by_key(|&(_, read)| read));
    }

    #[test]
    fn it_follows_a_step_within_100_ms() {
        for step_ns in [3_600_000_000_000, 300_000, -300_000, -3_600_000_000_000] {
            // The floor is checked against the real clock, so the simulated one runs ahead of it.
            let system = |ns| 7_200_000_000_000 + ns + if ns > 1_000_000_000 { step_ns } else { 0 };
            let settled = &readings(system, |_| true)[1_100_000 / 4..];
            assert!(
                settled.iter().all(|(truth, read)| truth.abs_diff(*read) < 50_000),
                "{step_ns}"
            );
        }
    }
}
