//! Days, hours, dates and time zones, from the text as typed. An error is the message for the user.

use std::{collections::BTreeSet, ops::Range, sync::LazyLock};

use jiff::{
    Timestamp,
    civil::{Date, DateTime},
    tz::{TimeZone, TimeZoneDatabase},
};
use regex_lite::Regex;

use super::problem::{closest, did_you_mean, quote};
use crate::policy::{MINUTES_IN_A_DAY, WEEKDAYS, time_zone};

static RANGE_MARK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\s*(-|\x{2013}|\x{2014}|\.\.)\s*|\s+(to|through)\s+").expect("the pattern is valid")
});
static TIME_OF_DAY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(\d{1,2})(?:[:.]?([0-5]\d)(?::00)?)?\s*(am|pm)?$").expect("the pattern is valid")
});
const DATE_FORMS: [&str; 7] =
    ["%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%b %d %Y", "%d %B %Y", "%B %d %Y"];

/// One day, a range of days, or several of those. Monday is 0.
pub(super) fn days(text: &str) -> Result<BTreeSet<u8>, String> {
    let refusal = || format!("{} is not a day. Write days as `mon`, `monday` or `mon-thu`.", quote(text));
    let day = |typed: &str| {
        let is_it = |name: &str, typed: &str| typed.len() >= 2 && name.starts_with(typed);
        let stem = typed.strip_suffix('s').filter(|stem| stem.len() >= 3).unwrap_or(typed);
        (0..).zip(WEEKDAYS).find(|(_, name)| is_it(name, stem)).map(|(day, _)| day).ok_or_else(refusal)
    };
    let (mut days, lower) = (BTreeSet::new(), text.to_lowercase());
    for part in RANGE_MARK.replace_all(&lower, "-").split([',', ' ']).filter(|part| !part.is_empty()) {
        let (first, last): (u8, u8) = match (part, part.split_once('-')) {
            ("weekdays", _) => (0, 4),
            ("weekend" | "weekends", _) => (5, 6),
            (_, Some((first, last))) => (day(first)?, day(last)?),
            (_, None) => (day(part)?, day(part)?),
        };
        days.extend((0..=(last + 7 - first) % 7).map(|offset| (first + offset) % 7));
    }
    Some(days).filter(|days| !days.is_empty()).ok_or_else(refusal)
}

/// The minute of the day, and whether the text rules out the same time in the afternoon.
fn time_of_day(text: &str) -> Option<(u16, bool)> {
    let parts = TIME_OF_DAY.captures(text)?;
    let (hour, minute) =
        (parts[1].parse::<u16>().ok()?, parts.get(2).map_or(Ok(0), |it| it.as_str().parse()).ok()?);
    let hour = match parts.get(3).map(|half| half.as_str()) {
        Some(_) if !(1..=12).contains(&hour) => return None,
        Some(half) => hour % 12 + if half == "pm" { 12 } else { 0 },
        None => hour,
    };
    let is_certain = parts.get(3).is_some() || parts[1].starts_with('0') || hour > 12;
    Some((hour * 60 + minute, is_certain)).filter(|(minute, _)| *minute <= MINUTES_IN_A_DAY)
}

pub(super) fn hours(text: &str) -> Result<Range<u16>, String> {
    let (lower, typed) = (text.trim().to_lowercase(), quote(text));
    let ends: Option<Vec<_>> = RANGE_MARK.split(&lower).map(time_of_day).collect();
    match ends.as_deref() {
        Some(&[(start, _), (end, _)]) if start == end || start == MINUTES_IN_A_DAY => {
            Err(format!("a window with the hours {typed} can never open. For whole days, leave `hours` out."))
        }
        Some(&[(start, is_start_certain), (end, is_end_certain)])
            if !is_end_certain
                && end < start
                && (start < 13 * 60 || lower.contains("pm") && start < end + 12 * 60)
                || !is_start_certain && !is_end_certain && !lower.contains(':') && start < 7 * 60
                || !is_start_certain && lower.ends_with("pm") && start + 12 * 60 < end =>
        {
            Err(format!(
                "the hours {typed} could be meant in the morning or the afternoon. Write them on the 24-hour clock, \
                 as in `09:00-17:00`."
            ))
        }
        Some(&[(start, _), (end, _)]) => Ok(start..if end < start { end + MINUTES_IN_A_DAY } else { end }),
        _ => Err(format!(
            "{typed} is not a range of hours. Write one as `09:00-16:00`, with the zone in `time_zone`."
        )),
    }
}

/// Abbreviations such as EST are in the database too, but do not follow daylight saving time.
pub(super) fn zone(text: &str) -> Result<TimeZone, String> {
    let name = text.trim().replace(' ', "_");
    let is_unambiguous = |name: &str| name.contains('/') || ["UTC", "GMT"].contains(&&*name.to_uppercase());
    time_zone(&name).filter(|_| is_unambiguous(&name)).ok_or_else(|| {
        let all = Vec::from_iter(TimeZoneDatabase::bundled().available().map(|it| it.to_string()));
        let places = || all.iter().map(String::as_str).filter(|it| it.contains('/'));
        let of_city = places().find(|it| it.to_lowercase().ends_with(&format!("/{}", name.to_lowercase())));
        let advice = of_city.or_else(|| closest(&name, places())).map(did_you_mean);
        let advice = advice.unwrap_or("Write one such as `Europe/Berlin`, or `UTC`.".into());
        format!("{} is not the name of a time zone. {advice}", quote(text))
    })
}

fn date(text: &str) -> Result<Date, String> {
    let words = Vec::from_iter(text.split(['-', '/', '.', ',', ' ']).filter(|it| !it.is_empty())).join(" ");
    let readings = DATE_FORMS.iter().filter_map(|form| Date::strptime(form, &words).ok());
    let readings = BTreeSet::from_iter(readings.filter(|date| date.year() >= 1970));
    match Vec::from_iter(readings)[..] {
        [date] => Ok(date),
        [one, other, ..] => {
            Err(format!("{} could be {one} or {other}. Write it as YYYY-MM-DD.", quote(text)))
        }
        [] => Err(format!("{} is not a date. Write it as YYYY-MM-DD.", quote(text))),
    }
}

fn start_of(day: Result<Date, jiff::Error>, zone: &TimeZone) -> Timestamp {
    day.and_then(|day| zone.to_timestamp(day.at(0, 0, 0, 0))).unwrap_or(Timestamp::MAX)
}

/// The first instant after the given day, in UTC.
pub(super) fn end_of_day(text: &str) -> Result<Timestamp, String> {
    Ok(start_of(date(text)?.tomorrow(), &TimeZone::UTC))
}

/// The whole of a day, or one instant.
pub(super) fn day_or_instant(text: &str, zone: &TimeZone) -> Result<Range<Timestamp>, String> {
    if !text.contains(':') {
        return date(text).map(|day| start_of(Ok(day), zone)..start_of(day.tomorrow(), zone));
    }
    let text = text.trim();
    let at = text.parse().or_else(|_| zone.to_timestamp(text.parse::<DateTime>()?));
    at.map(|at| at..at).map_err(|_| format!("{} is not a time. Write it as `2027-12-20 18:00`.", quote(text)))
}
