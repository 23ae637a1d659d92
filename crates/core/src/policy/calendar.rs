//! When repairs may start: inside a window that selects them, if any does, and outside every freeze that does.

use std::{collections::BTreeSet, fmt, ops::Range};

use jiff::{
    SignedDuration, Span, Timestamp,
    civil::Date,
    tz::{TimeZone, TimeZoneDatabase},
};
use serde::{Deserialize, Serialize};

use super::{Candidate, Policy, Selector};

pub const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
pub const MINUTES_IN_A_DAY: u16 = 24 * 60;
/// A request takes time to arrive, and may be retried.
const LAST_START_BEFORE_CLOSING: SignedDuration = SignedDuration::from_secs(30);
/// Windows that join up for longer than this are always open.
const LONGEST_OPENING: SignedDuration = SignedDuration::from_hours(16 * 24);

/// From the database in the binary, so that the hub and the command line agree.
pub fn time_zone(name: &str) -> Option<TimeZone> {
    TimeZoneDatabase::bundled().get(name).ok()
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    #[serde(flatten)]
    pub selector: Selector,
    pub times: WeeklyTimes,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WeeklyTimes {
    /// Those on which it opens. Monday is 0.
    pub days: BTreeSet<u8>,
    /// By the clock, from midnight of that day. The end can lie in the next.
    pub minutes: Range<u16>,
    pub time_zone: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Freeze {
    #[serde(flatten)]
    pub selector: Selector,
    pub during: Range<Timestamp>,
    pub reason: Option<String>,
}

impl WeeklyTimes {
    /// The first one that has not ended by `at`.
    fn opening(&self, at: Timestamp) -> Option<Range<Timestamp>> {
        let zone = time_zone(&self.time_zone)?;
        let instant = |day: Date, minute: u16| {
            let by_the_clock = day.at(0, 0, 0, 0).checked_add(Span::new().minutes(minute)).ok()?;
            zone.to_timestamp(by_the_clock).ok()
        };
        let yesterday = zone.to_datetime(at).date().yesterday().ok()?;
        // A change of the clocks can swallow one week's only opening.
        let days = std::iter::successors(Some(yesterday), |day| day.tomorrow().ok()).take(17);
        days.filter(|day| self.days.contains(&day.weekday().to_monday_zero_offset().unsigned_abs()))
            .filter_map(|day| Some(instant(day, self.minutes.start)?..instant(day, self.minutes.end)?))
            .find(|opening| !opening.is_empty() && at < opening.end)
    }

    pub(super) fn is_within(&self, other: &Self) -> bool {
        self.time_zone == other.time_zone
            && self.days.is_subset(&other.days)
            && other.minutes.start <= self.minutes.start
            && self.minutes.end <= other.minutes.end
    }
}

impl fmt::Display for WeeklyTimes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let days = (0..).zip(WEEKDAYS).filter(|(day, _)| self.days.contains(day));
        let days = Vec::from_iter(days.map(|(_, name)| &name[..3])).join(" ");
        let clock = |minute: u16| format!("{:02}:{:02}", minute / 60, minute % 60);
        let Range { start, end } = self.minutes;
        let end = match end > MINUTES_IN_A_DAY {
            true => format!("{} the next day", clock(end - MINUTES_IN_A_DAY)),
            false => clock(end),
        };
        write!(f, "{days} from {} to {end} in {}", clock(start), self.time_zone)
    }
}

impl fmt::Display for Freeze {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.during.start != Timestamp::MIN {
            write!(f, "from {:.0} ", self.during.start)?;
        }
        write!(f, "until {:.0}", self.during.end)?;
        self.reason.iter().try_for_each(|reason| write!(f, " ({reason})"))
    }
}

/// The windows and freezes that select one repair.
pub struct Calendar<'a> {
    /// Those of each place that has any. One of each list has to be open.
    windows: Vec<Vec<&'a Window>>,
    pub freezes: Vec<&'a Freeze>,
}

impl Policy {
    /// `reached` are all the places that the repair concerns.
    pub fn calendar(&self, reached: &[Candidate]) -> Calendar<'_> {
        let binds = |selector: &Selector| reached.iter().any(|it| selector.selects(*it));
        let mut windows = Vec::new();
        for place in reached {
            let its = Vec::from_iter(self.windows.iter().filter(|it| it.selector.selects(*place)));
            windows.extend((!its.is_empty() && !windows.contains(&its)).then_some(its));
        }
        Calendar { windows, freezes: self.freezes.iter().filter(|it| binds(&it.selector)).collect() }
    }
}

impl Calendar<'_> {
    pub fn windows(&self) -> impl Iterator<Item = &Window> {
        let all = || self.windows.iter().flatten().copied();
        all()
            .enumerate()
            .filter(move |(at, it)| !all().take(*at).any(|earlier| earlier == *it))
            .map(|(_, it)| it)
    }

    pub fn freeze_at(&self, at: Timestamp) -> Option<&Freeze> {
        self.freezes.iter().copied().find(|freeze| freeze.during.contains(&at))
    }

    /// The next span of time in which the repair may start. It begins with `now` if that is one.
    pub fn next_opening(&self, now: Timestamp) -> Option<Range<Timestamp>> {
        let mut start = now;
        // Windows that share only a few seconds would be tried for ever.
        for _ in 0..1_000 {
            if let Some(freeze) = self.freeze_at(start) {
                start = Some(freeze.during.end).filter(|end| *end != Timestamp::MAX)?;
                continue;
            }
            let open = self.next_window(start)?;
            if open.start > start {
                start = open.start;
                continue;
            }
            let freezes = self.freezes.iter().map(|it| it.during.start).filter(|begins| *begins > start);
            let end = freezes.fold(open.end, Timestamp::min);
            let last_start = if end == Timestamp::MAX { end } else { end - LAST_START_BEFORE_CLOSING };
            if start < last_start {
                return Some(start..last_start);
            }
            start = end;
        }
        None
    }

    /// When a window of every place is open. None if they do not meet.
    fn next_window(&self, at: Timestamp) -> Option<Range<Timestamp>> {
        let mut start = at;
        while start.duration_since(at) <= LONGEST_OPENING + LONGEST_OPENING {
            let mut open = start..Timestamp::MAX;
            for windows in &self.windows {
                let theirs = next_of_any(windows, start)?;
                open = open.start.max(theirs.start)..open.end.min(theirs.end);
            }
            if !open.is_empty() {
                return Some(open);
            }
            start = open.start;
        }
        None
    }
}

/// Those that overlap or touch count as one.
fn next_of_any(windows: &[&Window], at: Timestamp) -> Option<Range<Timestamp>> {
    let first = |at| windows.iter().filter_map(|it| it.times.opening(at)).min_by_key(|it| it.start);
    let mut open = first(at)?;
    while let Some(next) = first(open.end).filter(|next| next.start <= open.end) {
        if next.end.duration_since(at) > LONGEST_OPENING {
            return Some(open.start..Timestamp::MAX);
        }
        open.end = next.end;
    }
    Some(open)
}
