//! A repair starts only when the policy's windows and freezes let it.

use jiff::Timestamp;

use crate::{
    facts::SetView,
    finding::{Finding, Hold},
    model::{AccountRegion, OuId},
    policy::Candidate,
    text::{clip, list},
};

impl SetView {
    /// `reached` are the stacks that the action concerns, each with the OUs that are or were above it.
    pub(crate) fn hold_for_calendar(&self, finding: &mut Finding, reached: &[(AccountRegion, &[OuId])]) {
        let Some(policy) = self.policy.as_ref().filter(|_| finding.action.is_some()) else { return };
        let own = finding.key.under(&finding.ous);
        let others = reached.iter().map(|(place, ous)| Candidate { place: Some((place, ous)), ..own });
        let calendar =
            policy.calendar(&Vec::from_iter(others.chain(finding.key.place.is_none().then_some(own))));
        match calendar.next_opening(self.now) {
            Some(open) if open.start <= self.now => {
                finding.starts_by = Some(open.end).filter(|end| *end != Timestamp::MAX)
            }
            next => {
                let windows = || list(calendar.windows().map(|it| &it.times));
                let because = match calendar.freeze_at(self.now) {
                    Some(freeze) => format!("the policy has a freeze {freeze}"),
                    None if calendar.windows().next().is_none() => {
                        "a freeze of the policy is about to begin".into()
                    }
                    None if next.is_none() => format!(
                        "the windows of the places that it concerns are never open together, so it needs an approval with --now: {}",
                        windows()
                    ),
                    None => format!("the policy lets it start only on {}", windows()),
                };
                finding.hold(Hold::Calendar { opens: next.map(|it| it.start), because: clip(&because, 400) });
            }
        }
    }
}
