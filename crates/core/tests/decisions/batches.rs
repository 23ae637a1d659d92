use std::collections::BTreeSet;

use proptest::{prelude::*, test_runner::RngSeed};
use stackmend_core::repair::{Request, next_batch};

use super::*;

const REGIONS: [&str; 3] = ["eu-west-1", "us-east-1", "us-west-2"];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn each_request_is_a_full_rectangle_and_together_they_name_each_place_once(
        wanted in prop::collection::btree_map((1..9_u64, 0..3_usize), any::<bool>(), 1..24),
        ordered in any::<bool>(),
    ) {
        let findings: Vec<_> = wanted.iter().map(|((account, region), other_ou)| {
            let ou = if *other_ou { "ou-ab12-22222222" } else { OU };
            finding("a", place(*account, REGIONS[*region]), Kind::Orphaned, Action::delete(address(ou, "stack")))
        }).collect();
        let mut pending: Vec<_> = findings.iter().collect();
        let order: Vec<Region> = [1, 0, 2].iter().filter(|_| ordered).map(|at| id(REGIONS[*at])).collect();
        let mut proven = BTreeSet::new();
        while !pending.is_empty() {
            let batch = next_batch(&pending, &proven, (&order, None));
            let Some(Request::Instances { accounts, regions, ou, .. }) = Request::of(&batch) else { panic!("no request") };
            prop_assert_eq!(accounts.len() * regions.len(), batch.len());
            prop_assert!(batch.iter().all(|finding| finding.action.as_ref().unwrap().instance().unwrap().ou == ou));
            prop_assert!(accounts.len() == 1 || !proven.is_empty(), "the first request goes to one account");
            proven.insert(batch[0].action.as_ref().unwrap().proves());
            pending.retain(|finding| !batch.contains(finding));
            let rank = |finding: &Finding| order.iter().position(|region| *region == finding.key.place.as_ref().unwrap().region);
            for (sent, left) in batch.iter().flat_map(|sent| pending.iter().map(move |left| (sent, left))) {
                prop_assert!(sent.key.account() != left.key.account() || rank(sent) >= rank(left), "removals go in reverse");
            }
        }
    }
}

#[test]
fn each_choice_of_overrides_goes_to_one_account_first() {
    let setting = |account, value: &str| {
        let overrides = Some(OverrideChange {
            overrides: [("Level".into(), Some(value.into()))].into(),
            owned: Ownership::new(),
        });
        finding(
            "a",
            place(account, "eu-west-1"),
            Kind::OverrideDrift,
            Action::UpdateInstance { instance: address(OU, "stack"), overrides },
        )
    };
    let proven = [setting(1, "tried").action.unwrap().proves()].into();
    let size = |value| next_batch(&[&setting(2, value), &setting(3, value)], &proven, (&[], None)).len();
    assert_eq!((size("tried"), size("new")), (2, 1));
}

#[test]
fn a_request_that_cannot_take_every_account_takes_a_multiple_of_max_concurrent() {
    let removal = |account| {
        let action = Action::DeleteInstance { instance: address(OU, "stack"), deletes_stack: true };
        finding("a", place(account, "eu-west-1"), Kind::Orphaned, action)
    };
    let proven = [removal(1).action.unwrap().proves()].into();
    let size = |accounts: u16, max_concurrent| {
        let pending = Vec::from_iter((0..accounts).map(|number| {
            let mut finding = removal(1);
            finding.key.place.as_mut().unwrap().account = format!("{number:012}").parse().unwrap();
            finding
        }));
        next_batch(&Vec::from_iter(&pending), &proven, (&[], max_concurrent)).len()
    };
    let count = |count| Some(stackmend_core::policy::Amount::Count(count));
    assert_eq!(
        [size(300, None), size(300, count(60)), size(250, count(60)), size(300, count(400))],
        [250, 240, 250, 250]
    );
}
