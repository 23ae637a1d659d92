//! What a hub must understand of a policy, beyond all that the first release did. Stored names never change.

use std::collections::BTreeSet;

use strum::IntoEnumIterator;

use super::{Policy, SetPolicy};
use crate::model::{Allowance, Kind, OnRemoval, is_mask};

pub type Features = BTreeSet<String>;

const KEYS: [&str; 11] = [
    "calendar",
    "disposable",
    "hidden-overrides",
    "narrow-ignore",
    "modes",
    "region-order",
    "set-patterns",
    "stacks",
    "target-lists",
    "teams",
    "unstated-on-removal",
];

const WORDS_OF_THE_FIRST_RELEASE: &str = "allow:sync-stack allow:rebuild-instance allow:clear-override \
    allow:tag-set allow:delete-data on-removal:delete on-removal:retain kind:account-closed kind:inoperable \
    kind:orphaned kind:missing kind:stack-deleted kind:resource-deleted kind:failed kind:outdated \
    kind:override-drift kind:masked kind:stale kind:stale-target kind:untagged kind:update-loop kind:unknown";

/// Two releases read format 1 without looking at its features. The second understands these, and the first fails
/// on them. Any other feature, one of the two would pass over in silence.
pub const FEATURES_OF_FORMAT_1: [&str; 7] = [
    "allow:continue-rollback",
    "allow:recreate-removed",
    "allow:revert-resource",
    "kind:operation-stuck",
    "kind:resource-modified",
    "kind:stack-broken",
    "unstated-on-removal",
];

fn of_words(
    allowances: impl Iterator<Item = Allowance>,
    kinds: impl Iterator<Item = Kind>,
    on_removal: impl Iterator<Item = OnRemoval>,
) -> impl Iterator<Item = String> {
    (allowances.map(|word| format!("allow:{word}")))
        .chain(kinds.map(|word| format!("kind:{word}")))
        .chain(on_removal.map(|word| format!("on-removal:{word}")))
        .filter(|word| WORDS_OF_THE_FIRST_RELEASE.split_whitespace().all(|first| first != word))
}

/// All that this release understands.
pub fn known_features() -> Features {
    of_words(Allowance::iter(), Kind::iter(), OnRemoval::iter()).chain(KEYS.map(String::from)).collect()
}

impl Policy {
    /// Every field is named here, so that a new one does not compile until it is decided.
    pub fn features(&self) -> Features {
        let Self {
            management_account: _,
            tree: _,
            protected: _,
            ignore,
            limits: _,
            stack_sets,
            stacks,
            set_patterns,
            windows,
            freezes,
            teams,
        } = self;
        let mut keys = vec![
            ("stacks", !stacks.is_empty() || ignore.iter().any(|entry| !entry.selector.stacks.is_empty())),
            ("calendar", !(windows.is_empty() && freezes.is_empty())),
            ("teams", !teams.is_empty()),
            ("narrow-ignore", ignore.iter().any(|it| it.is_about_edits() || !it.selector.regions.is_empty())),
            ("set-patterns", !set_patterns.is_empty()),
        ];
        for rules in stack_sets.values() {
            let SetPolicy {
                set: _,
                mode: _,
                modes,
                targets: _,
                target_groups,
                region_order,
                exclude: _,
                on_removal,
                parameters,
                required_tags: _,
                allow: _,
                disposable,
                depends_on: _,
                operation: _,
            } = rules;
            keys.extend([
                ("modes", !modes.is_empty()),
                ("target-lists", !target_groups.is_empty()),
                // Without it, regions go by name.
                ("region-order", !region_order.is_sorted()),
                ("unstated-on-removal", on_removal.is_none()),
                (
                    "hidden-overrides",
                    parameters.iter().flat_map(|rule| rule.values.values()).any(|it| is_mask(it)),
                ),
                ("disposable", !disposable.is_empty()),
            ]);
        }
        let allowances = stack_sets.values().map(|it| &it.allow).chain(stacks.iter().map(|it| &it.allow));
        let words = of_words(
            allowances.flatten().copied(),
            self.selectors().flat_map(|it| &it.kinds).copied(),
            stack_sets.values().filter_map(|rules| rules.on_removal),
        );
        keys.into_iter().filter(|(_, is_used)| *is_used).map(|(key, _)| key.into()).chain(words).collect()
    }
}
