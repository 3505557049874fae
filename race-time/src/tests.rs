use jiff::tz::TimeZone;

use super::*;

fn berlin() -> LocalZone {
    LocalZone(Ok(TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap()))
}

fn period(text: &str) -> Result<Period> {
    relative(text, "2026-03-01T13:15:00Z".parse()?, &berlin())
}

fn read(text: &str) -> Result<String> {
    period(text).map(|period| period.first.to_string())
}

#[test]
fn many_spellings_give_one_instant() {
    for text in [
        "2026-03-01T13:00:00Z",
        "2026-03-01t13:00:00,000z",
        "2026-03-01T08:00-05:00",
        "2026-03-01 14:00",
        "2026/03/01 14:00:00",
        "2026-03-01 13:00:00 UTC",
        "2026-03-01 15:00:00 +0200",
        "2026-03-01 14:00:00 +0100 CET",
        "20260301T130000Z",
        "Sun, 01 Mar 2026 13:00:00 GMT",
        "01/Mar/2026:14:00:00 +0100",
        "Sun, 01 Mar 2026 14:00:00 CET",
        "Sun, 01 Mar 2026 08:00:00 EST",
        "1 Mar 26 14:00 +0100 (Central European Time)",
        "2026-03-01 17:00:00 +0400 +04",
        "2026-03-01 22:00 Asia/Tokyo",
        "2026-03-01T22:00[Asia/Tokyo]",
        "2026-03-01 14:00:00,000 CET",
        "Sun Mar  1 14:00:00 2026",
        "Sun Mar 1 08:00:00 2026 -0500",
        "Sun 01 Mar 2026 02:00:00 PM CET",
        "Sun  1 Mar 14:00:00 CET 2026",
        "Sun 2026-03-01 14:00:00 CET",
        "Mar 01 14:00:00",
        "Mar  1 14:00:00.000000",
        "14:00",
        "14:00:00",
        "2:00 pm",
        "2:00PM",
        "13:00 UTC",
        "03:00 -10",
        "-00:15:00",
        "1772370000",
        "1772370000000",
        "1772370000000000",
        "1772370000000000000",
        "1.77237e9",
        "@1772370000",
        "-15m",
        "15m ago",
    ] {
        assert_eq!(read(text).unwrap(), "2026-03-01T13:00:00.000000000Z", "{text}");
    }
}

#[test]
fn a_day_starts_at_local_midnight() {
    assert_eq!(read("2026-07-01").unwrap(), "2026-06-30T22:00:00.000000000Z");
    assert_eq!(read("today").unwrap(), "2026-02-28T23:00:00.000000000Z");
    assert_eq!(read("yesterday").unwrap(), "2026-02-27T23:00:00.000000000Z");
}

#[test]
fn a_fraction_keeps_every_nanosecond() {
    assert_eq!(read("1772370000.123456789").unwrap(), "2026-03-01T13:00:00.123456789Z");
    assert_eq!(read("@-0.000000001").unwrap(), "1969-12-31T23:59:59.999999999Z");
}

#[test]
fn what_is_ambiguous_or_unreadable_is_refused_with_the_reason() {
    for (text, reason) in [
        ("2026-10-25 02:30", "showed it twice"),
        ("2026-03-29 02:30", "skipped"),
        ("01/02/2026", "order of day, month and year"),
        ("Sun, 01 Mar 2026 14:00:00 JST", "JST is not what the local zone is called"),
        ("Sun, 01 Mar 2026 14:00:00 A", "A is not what"),
        ("2026-07-01 14:00 CET", "CET is not what"),
        ("2026-03-01 14:00 Mars/Olympus", "Mars/Olympus"),
        ("2026-03-01T14:00[Etc/Unknown]", "not a zone"),
        ("2026-03-01 14:00 UTC +1", "not a zone"),
        ("2026-03-01 14:00 GMT+1", "GMT+1 is not what"),
        ("2026-03-01T14:00Z JST", "more after its zone"),
        ("Mon Mar  1 14:00:00 CET 2026", "weekday"),
        ("Feb 30 14:00:00", "no such day"),
        ("25:00:00", "not a time"),
        ("14:00 PM", "not a time"),
        ("15m", "write -15m"),
        ("20260301", "unit"),
        ("2026-02-30", "day"),
        ("2026-03-01 14:00 CST", "write an offset"),
        ("2300-01-01", "2261"),
        ("soon", "not a time"),
        ("", "not a time"),
    ] {
        let message = read(text).unwrap_err().to_string();
        assert!(message.contains(reason), "{text}: {message}");
    }
}

#[test]
fn midnight_is_not_a_duration_of_zero() {
    assert_eq!(read("00:00:00").unwrap(), read("today").unwrap());
}

#[test]
fn a_day_lasts_until_the_next_begins() {
    for (day, hours) in [("2026-03-29", 23), ("2026-10-25", 25), ("2026-03-29 UTC", 24)] {
        let Period { first, last } = period(day).unwrap();
        assert_eq!(last.0 + 1 - first.0, hours * 3_600_000_000_000, "{day}");
    }
}

#[test]
fn the_local_abbreviation_settles_an_hour_that_was_repeated() {
    assert_eq!(read("Sun Oct 25 02:30:00 CEST 2026").unwrap(), "2026-10-25T00:30:00.000000000Z");
    assert_eq!(read("Sun Oct 25 02:30:00 CET 2026").unwrap(), "2026-10-25T01:30:00.000000000Z");
}

#[test]
fn a_date_without_a_year_is_the_latest_up_to_tomorrow() {
    for (text, date) in
        [("Mar 02", "2026-03-02"), ("Mar 03", "2025-03-03"), ("Feb 29", "2024-02-29")]
    {
        assert_eq!(
            read(&format!("{text} 12:00:00")).unwrap(),
            format!("{date}T11:00:00.000000000Z")
        );
    }
}

#[test]
fn input_is_never_completed_from_the_day_on_which_it_is_read() {
    for (text, reason) in
        [("14:00", "no date"), ("14:00:30", "no date"), ("Mar 01 14:00:00", "no year")]
    {
        let message = absolute(text, None, &berlin()).unwrap_err().to_string();
        assert!(message.contains(reason), "{text}: {message}");
    }
}
