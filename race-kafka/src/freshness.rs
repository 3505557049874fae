//! Keeps the timestamps of records in flight recent, because their order depends on it.
//!
//! A broker forgets a producer whose last record is stamped over a day ago (`producer.id.expiration.ms`), however
//! lately it arrived, and then takes any sequence number from it. A batch could so overtake one that failed.
//! No setting of librdkafka prevents that: even with `max.in.flight=1`, the next batch is queued and goes out.

use racelog::Time;

const HOUR_NS: i64 = 3_600_000_000_000;

/// A record's timestamp: its entry's time, unless that is over an hour ago.
pub(crate) fn timestamp_ms(entry: Time, now: Time) -> i64 {
    (if is_stale(entry, now) { now } else { entry }).0 / 1_000_000
}

pub(crate) fn is_stale(time: Time, now: Time) -> bool {
    now.0.saturating_sub(time.0) > HOUR_NS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_time_over_an_hour_ago_gives_way_to_now() {
        let now = Time(10 * HOUR_NS);
        let times = [i64::MIN, 9 * HOUR_NS - 1, 9 * HOUR_NS, 11 * HOUR_NS];
        assert_eq!(times.map(|time| timestamp_ms(Time(time), now) / 3_600_000), [10, 10, 9, 11]);
    }
}
