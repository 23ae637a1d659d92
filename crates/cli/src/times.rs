//! Times as options take them.

use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp, civil::Date, tz::TimeZone};

enum Typed {
    Time(Timestamp),
    /// Its start, in UTC.
    Day(Timestamp),
    Length(SignedDuration),
}

const DAY: SignedDuration = SignedDuration::from_hours(24);

fn read(text: &str) -> Result<Typed, String> {
    let text = text.trim();
    let day = || {
        let date = text.parse::<Date>().ok().filter(|date| date.to_string() == text)?;
        Some(Typed::Day(date.to_zoned_datetime(TimeZone::UTC).ok()?.timestamp()))
    };
    let length = || text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok();
    let found = text
        .parse()
        .ok()
        .map(Typed::Time)
        .or_else(day)
        .or_else(|| length().map(|it| Typed::Length(it.abs())));
    found.ok_or_else(|| {
        "write a length of time in weeks, days, hours or minutes (7d), a date (2026-01-05), or a time with its zone \
         (2026-01-05T09:00:00Z)"
            .into()
    })
}

/// A length of time is an age.
pub fn since(text: &str, now: Timestamp) -> Result<Timestamp, String> {
    let at = match read(text)? {
        Typed::Time(at) | Typed::Day(at) => at,
        Typed::Length(age) => now.checked_sub(age).unwrap_or(Timestamp::MIN),
    };
    Ok(at.max(Timestamp::UNIX_EPOCH))
}

/// The same, and a day counts in full.
pub fn until(text: &str, now: Timestamp) -> Result<Timestamp, String> {
    match read(text)? {
        Typed::Day(start) => Ok(start.checked_add(DAY).unwrap_or(Timestamp::MAX)),
        Typed::Time(_) | Typed::Length(_) => since(text, now),
    }
}

/// A length of time counts from now.
pub fn future_end(text: &str, now: Timestamp) -> Result<Timestamp, String> {
    let at = match read(text)? {
        Typed::Length(length) => now.checked_add(length).unwrap_or(Timestamp::MAX),
        Typed::Time(_) | Typed::Day(_) => until(text, now)?,
    };
    Some(at).filter(|at| *at > now).ok_or("that time has passed".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_start_is_an_age_a_date_or_a_time_with_its_zone() {
        let now = "2026-01-15T09:00:00Z".parse().unwrap();
        for (text, expected) in [
            ("7d", Some("2026-01-08T09:00:00Z")),
            ("1 week ago", Some("2026-01-08T09:00:00Z")),
            ("90m", Some("2026-01-15T07:30:00Z")),
            ("2026-01-05", Some("2026-01-05T00:00:00Z")),
            ("2026-01-05T10:00:00+01:00", Some("2026-01-05T09:00:00Z")),
            ("2026-01-05T10:00", None),
            ("1 month", None),
            ("05/01/2026", None),
            ("7", None),
        ] {
            assert_eq!(since(text, now).ok().map(|at| at.to_string()).as_deref(), expected, "{text}");
        }
    }

    #[test]
    fn an_end_includes_its_day_and_a_pause_ends_in_the_future() {
        let now = "2026-01-15T09:00:00Z".parse().unwrap();
        assert_eq!(until("2026-01-05", now).unwrap().to_string(), "2026-01-06T00:00:00Z");
        assert_eq!(until("2h", now).unwrap().to_string(), "2026-01-15T07:00:00Z");
        assert_eq!(future_end("2h", now).unwrap().to_string(), "2026-01-15T11:00:00Z");
        assert_eq!(future_end("2026-01-15", now).unwrap().to_string(), "2026-01-16T00:00:00Z");
        assert!(future_end("2026-01-14", now).is_err());
    }
}
