//! Zones. One that is not known is an error, and never UTC.

use std::{env, fs};

use anyhow::{Result, anyhow, bail, ensure};
use jiff::civil::DateTime;
use jiff::fmt::{rfc2822, strtime};
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

const ADVICE: &str = "write an offset such as +09:00 or a name such as Asia/Tokyo, or set TZ";
/// How far the lines of a log may be out of order, where their order has to settle a repeated hour.
const DISORDER: SignedDuration = SignedDuration::from_mins(1);

/// The zone of times that name none. If it is unknown, only those times fail.
pub struct LocalZone(pub(super) Result<TimeZone, String>);

impl LocalZone {
    /// That of `TZ`, or else of the machine.
    pub fn system() -> Self {
        Self(TimeZone::try_system().or_else(|_| match env::var_os("TZ") {
            Some(name) => Err(format!(
                "TZ={} is no zone that this machine knows; correct it, or install tzdata",
                name.display()
            )),
            // A machine that sets no zone, as many containers do, is on UTC by definition.
            None if fs::symlink_metadata("/etc/localtime").is_err() => Ok(TimeZone::UTC),
            None => Err("/etc/localtime is no zone; set TZ, or install tzdata".into()),
        }))
    }

    /// The zone, or why it is not known.
    pub fn get(&self) -> Result<&TimeZone> {
        self.0.as_ref().map_err(|why| anyhow!("{why}")).and_then(known)
    }
}

/// jiff has a zone of this name, which acts as UTC.
fn known(zone: &TimeZone) -> Result<&TimeZone> {
    ensure!(!zone.is_unknown(), "Etc/Unknown is not a zone; {ADVICE}");
    Ok(zone)
}

/// The zone as a time's text gives it.
pub enum Zone<'a> {
    Local,
    Given(TimeZone),
    /// Such as CST, which many zones may share.
    Abbreviation {
        name: &'a str,
        /// Mail's format fixes the meaning of the North American ones.
        in_mail: Option<Offset>,
    },
}

impl<'a> Zone<'a> {
    /// `words` are those of the zone in `text`.
    pub fn parse(words: &[&'a str], text: &str) -> Result<Self> {
        let Some(&word) = words.first() else { return Ok(Self::Local) };
        let offset =
            ["%z", "%:::z"].iter().find_map(|format| strtime::parse(format, word).ok()?.offset());
        // Mail may add a comment in brackets, and Go adds the abbreviation to an offset.
        let is_one_zone = words.get(1).is_none_or(|next| next.starts_with('('))
            || (words.len() == 2 && offset.is_some());
        ensure!(is_one_zone, "`{}` is not a zone; {ADVICE}", words.join(" "));
        Ok(if let Some(offset) = offset {
            Self::Given(TimeZone::fixed(offset))
        } else if ["UTC", "GMT", "UT", "Z"].iter().any(|utc| utc.eq_ignore_ascii_case(word)) {
            Self::Given(TimeZone::UTC)
        } else if word.contains('/') {
            Self::Given(TimeZone::get(word)?)
        } else {
            // jiff follows the standard for mail, by which any other abbreviation is UTC.
            let in_mail = rfc2822::parse(text).ok().map(|time| time.offset());
            Self::Abbreviation { name: word, in_mail: in_mail.filter(|offset| !offset.is_zero()) }
        })
    }

    /// The zone that says which day it is.
    pub fn for_dates<'b>(&'b self, local: &'b LocalZone) -> Result<&'b TimeZone> {
        match self {
            Self::Given(zone) => known(zone),
            Self::Local | Self::Abbreviation { .. } => local.get(),
        }
    }

    /// The one instant at which this zone's clocks showed `clock`. Of two, it is the first that does not lie
    /// before `previous`.
    pub fn instant(
        &self,
        clock: DateTime,
        local: &LocalZone,
        previous: Option<Timestamp>,
    ) -> Result<Timestamp> {
        let zone = self.for_dates(local)?;
        let mut offsets = match zone.to_ambiguous_timestamp(clock).offset() {
            AmbiguousOffset::Unambiguous { offset } => [Some(offset), None],
            AmbiguousOffset::Fold { before, after } => [Some(before), Some(after)],
            AmbiguousOffset::Gap { .. } => [None, None],
        };
        if let Self::Abbreviation { name, .. } = self {
            let has_name = |offset: &Offset| {
                offset.to_timestamp(clock).is_ok_and(|instant| {
                    zone.to_offset_info(instant).abbreviation().eq_ignore_ascii_case(name)
                })
            };
            offsets = offsets.map(|offset| offset.filter(has_name));
        }
        match (offsets, self) {
            ([Some(before), Some(after)], _) if let Some(previous) = previous => {
                let first = before.to_timestamp(clock)?;
                Ok(if previous.duration_since(first) > DISORDER {
                    after.to_timestamp(clock)?
                } else {
                    first
                })
            }
            ([Some(before), Some(after)], _) => bail!(
                "it is ambiguous, as the clocks went back and showed it twice; add the offset {before} or {after}"
            ),
            ([Some(offset), None] | [None, Some(offset)], _)
            | (_, &Self::Abbreviation { in_mail: Some(offset), .. }) => {
                Ok(offset.to_timestamp(clock)?)
            }
            (_, Self::Abbreviation { name, .. }) => bail!(
                "{name} is not what the local zone is called at that time, and other zones share \
                 their abbreviations; {ADVICE}"
            ),
            _ => bail!("the clocks went forward and skipped it; add an offset, such as Z"),
        }
    }
}
