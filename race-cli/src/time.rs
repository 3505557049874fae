//! What the commands that take or print a time have in common.

/// For the help of the commands that take a time.
pub const HELP: &str = "\
A TIME is one of:
  2026-03-01T14:00:00.5Z    RFC 3339, with Z or an offset
  '2026-03-01 14:00'        in the local zone
  14:00                     today
  2026-03-01                the start of that day; as both --since and --until, the whole day
  'Mar 01 14:00:00'         and all else that date and journalctl print
  -15m, -1h30m, -7d         before now
  now, today, yesterday
  @1772373600               seconds since 1970";
