//! The random histories that every change must pass.

use stackmend_soak::{Soak, play, trace};

const MUST_OCCUR: [(&str, &str); 8] = [
    (
        "repairs",
        "create-instance update-instance delete-instance detach-instance rebuild-instance clear-override \
         sync-stack restore-resource revert-resource continue-rollback drop-target tag-set of-a-plain-stack \
         retain-resources delete-stack",
    ),
    (
        "holds",
        "account-wide approve-mode calendar canary cap data-loss exhausted fight needs-approval not-tried protected \
         removed-by-other report-mode rollout secret-override side-effects",
    ),
    ("effects", "delete keep release shrink"),
    ("requests", "region-order under-the-root"),
    ("policies", "freezes keep-data modes patterns regions-by-ou windows"),
    ("organizations", "large"),
    ("faults", "crash denied lost-response server-error table-error throttled"),
    (
        "steps",
        "approve close expire-lease fail-resources import janitor janitor-slowly move override pause preview remove-instance \
         reject hotfix-retention change-nested-file deny-deployments story-PassThroughAGuardedOu story-DropAGuard \
         story-FailCreationsInRounds story-BreakOffAfterARemoval story-RemoveAfterAMove janitor-in-restless-stacks \
         update-after-the-edit return-after-the-edit",
    ),
];

#[test]
fn two_hundred_seeds_break_no_invariant() {
    // The first two hundred lack some of the rarer repairs and holds.
    let soak = Soak::run(200..400);
    assert!(soak.failures.is_empty(), "{}", soak.failure_report());
    for (group, names) in MUST_OCCUR {
        for name in names.split_whitespace() {
            assert!(soak.tally.has(group, name), "{name} never occurred:\n{}", soak.tally);
        }
    }
}

/// The cap and a rejection in a preview, a key deleted before a change set, a rebuilt canary, a rollback that hangs.
#[test]
fn rare_histories_break_no_invariant() {
    for seed in [3345, 7984, 183, 794, 8347] {
        let soak = Soak::run(seed..seed + 1);
        assert!(soak.failures.is_empty(), "{}", soak.failure_report());
    }
}

#[test]
fn a_seed_replays_exactly() {
    for seed in [14, 28] {
        assert_eq!(trace(&play(seed)), trace(&play(seed)));
    }
}
