//! What is known of an open finding whose stored item cannot be read: its key.

use super::{Finding, FindingKey, Hold, StackEffect};
use crate::model::{AccountRegion, Kind, ReadError};

impl FindingKey {
    /// The reverse of `Display`.
    fn from_text(text: &str) -> Option<Self> {
        let parts: Vec<_> = text.split('#').collect();
        let (set, kind, place, target) = match parts[..] {
            [set, kind] => (set, kind, None, None),
            [set, "unknown", digest] => {
                let cause = Some(serde_json::from_value(digest.into()).ok()?);
                return Some(Self {
                    owner: set.parse().ok()?,
                    place: None,
                    kind: Kind::Unknown,
                    target: None,
                    cause,
                });
            }
            [set, kind, ou] => (set, kind, None, Some(ou.parse().ok()?)),
            [set, kind, account, region] => {
                let place = AccountRegion { account: account.parse().ok()?, region: region.parse().ok()? };
                (set, kind, Some(place), None)
            }
            _ => return None,
        };
        let key = Self { owner: set.parse().ok()?, place, kind: kind.parse().ok()?, target, cause: None };
        (key.to_string() == text).then_some(key)
    }
}

impl Finding {
    /// Has no repair, and holds up whatever the finding itself could have. None if `key` is not a finding's.
    pub fn in_place_of_unreadable(key: &str, read_error: ReadError) -> Option<Self> {
        let key = FindingKey::from_text(key)?;
        let mut finding = Self::new(key, format!("Its details are not known: {read_error}."), &"unreadable");
        finding.hold(Hold::Unread(read_error));
        // So that it goes on counting towards the cap.
        finding.impact.stack = (finding.key.kind == Kind::Orphaned).then_some(StackEffect::Delete);
        Some(finding)
    }
}
