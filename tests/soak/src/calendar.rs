//! The simulation's own model of a window and a freeze.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

/// It is always that many hours ahead of UTC.
const ZONE: (&str, i64) = ("Asia/Tokyo", 9);
const DAY: i64 = 24 * 60;

#[derive(Debug, Clone, PartialEq)]
pub struct Calendar {
    /// None binds everything.
    pub ou: Option<String>,
    /// The minute of the day in UTC at which it opens, and for how many minutes.
    pub window: Option<(i64, i64)>,
    pub freeze: Option<(Timestamp, Timestamp)>,
}

impl Calendar {
    pub fn is_closed(&self, at: Timestamp) -> bool {
        let minute = at.as_second().div_euclid(60);
        self.window.is_some_and(|(opens, length)| (minute - opens).rem_euclid(DAY) >= length)
            || self.freeze.is_some_and(|(from, until)| (from..until).contains(&at))
    }

    /// Also in the last minute of an opening, in which the product may already hold.
    pub fn is_nearly_closed(&self, at: Timestamp) -> bool {
        self.is_closed(at) || self.is_closed(at + SignedDuration::from_mins(1))
    }

    pub fn add_to(&self, document: &mut Value) {
        let with_ou = |mut entry: Value| {
            self.ou.iter().for_each(|ou| entry["ous"] = json!([ou]));
            json!([entry])
        };
        let clock = |minute: i64| {
            let local = (minute + ZONE.1 * 60).rem_euclid(DAY);
            format!("{:02}:{:02}", local / 60, local % 60)
        };
        if let Some((opens, length)) = self.window {
            let hours = format!("{}-{}", clock(opens), clock(opens + length));
            document["windows"] = with_ou(json!({"hours": hours, "time_zone": ZONE.0}));
        }
        if let Some((from, until)) = self.freeze {
            document["freezes"] = with_ou(json!({"from": from, "until": until}));
        }
    }
}
