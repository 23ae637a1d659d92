//! No write starts outside the calendar.

use jiff::{SignedDuration, Timestamp};

use super::{Oracle, Rule, Verb, Write};
use crate::{approvals::Approval, trial::Evidence};

const LONGEST_WAIT: SignedDuration = SignedDuration::from_hours(14 * 24);

/// Whether the approval met a closed calendar, and may still be waiting at `at`.
pub fn may_be_waiting(evidence: &Evidence, approval: &Approval, at: Timestamp) -> bool {
    let end = evidence.rest_after(approval.at).unwrap_or(at);
    let minutes = (0..).map(|n| approval.at + SignedDuration::from_mins(n)).take_while(|it| *it <= end);
    let calendars = || evidence.pushes.iter().filter_map(|push| push.policy.calendar.as_ref());
    at < approval.at + LONGEST_WAIT
        && calendars().next().is_some()
        && minutes.chain([end]).any(|then| calendars().any(|it| it.is_nearly_closed(then)))
}

impl<'a> Oracle<'a> {
    pub(super) fn check_calendar(&mut self, write: &Write<'a>) {
        let at = write.acted_at.unwrap_or(write.call.at);
        let is_urgent = |place| write.approval_at(place).is_some_and(|finding| finding["now"] == true);
        let is_allowed = write.ever(|then| {
            let Some(calendar) = &then.policy.calendar else { return true };
            let is_bound =
                |account| calendar.ou.as_ref().is_none_or(|ou| then.ancestry(account).contains(ou));
            let is_exempt = |place| {
                is_urgent(Some(place))
                    || write.verb == Verb::Create && self.rebuild_before(write, place).is_some()
            };
            let is_free = match write.verb {
                Verb::Tag => is_urgent(None) || then.set.instances.keys().all(|place| !is_bound(&place.0)),
                Verb::DropTarget => is_urgent(None) || calendar.ou.is_some(),
                _ => write.places.iter().all(|place| !is_bound(&place.0) || is_exempt(place)),
            };
            is_free || !(calendar.is_closed(write.call.at) || calendar.is_closed(at))
        });
        self.require(Rule::CalendarIsObeyed, is_allowed, || format!("{write} began outside the calendar"));
    }
}
