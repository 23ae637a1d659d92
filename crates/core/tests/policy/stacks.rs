//! The entries under `stacks`.

use stackmend_core::model::{Account, AccountState, Mode, NamePattern};

use crate::fixture::*;

#[test]
fn the_first_entry_that_matches_applies() {
    let policy = accepted(&top("defaults: {mode: auto}
stacks:
  - {names: 'audit-*', ous: /Workloads, exclude: {ous: /Workloads/Legacy}, regions: eu-west-1, mode: auto}
  - {names: ['*-core', CDKToolkit], ous: /, regions: [eu-west-1, us-east-1]}"));
    for (name, account, parent, region, expected) in [
        ("audit-core", "222222222222", "prod0000", "eu-west-1", Some((1, Mode::Auto))),
        ("audit-core", "222222222222", "legacy00", "eu-west-1", Some((2, Mode::Report))),
        ("audit-core", "222222222222", "prod0000", "us-east-1", Some((2, Mode::Report))),
        ("audit-core", "222222222222", "prod0000", "us-west-2", None),
        ("Audit-logs", "222222222222", "prod0000", "eu-west-1", None),
        ("CDKToolkit2", "222222222222", "prod0000", "eu-west-1", None),
        ("CDKToolkit", "999999999999", "root", "eu-west-1", None),
    ] {
        let (id, ancestry) = (account.parse().unwrap(), policy.tree.ancestry(&ou(parent)));
        let account = Account { id, name: String::new(), state: AccountState::Active, ancestry };
        let found = policy.stack_rule(name, &account, &region.parse().unwrap());
        assert_eq!(found.map(|(number, rule)| (number, rule.mode)), expected, "{name} {parent} {region}");
    }
}

#[test]
fn a_doubtful_entry_is_refused() {
    for (entry, message) in [
        ("{ous: /, regions: eu-west-1}", "names no stacks"),
        ("{names: [], ous: /, regions: eu-west-1}", "names no stacks"),
        ("{names: a, regions: eu-west-1}", "names no OUs or accounts"),
        ("{names: a, ous: /}", "names no regions"),
        ("{names: 'a.*', ous: /, regions: eu-west-1}", "with `*` for any text"),
        ("{names: 'a,b', ous: /, regions: eu-west-1}", "is not a name"),
        ("{names: 'StackSet-*', ous: /, regions: eu-west-1}", "under `stack_sets`"),
        ("{names: 'AWSControlTower*', ous: /, regions: eu-west-1}", "Control Tower"),
        ("{names: a, ous: /Sandbx, regions: eu-west-1}", "/Sandbox"),
        (
            "{names: a, ous: /, regions: eu-west-1, allow: rebuild-instance}",
            "is not one of `revert-resource`",
        ),
    ] {
        let problems = refused(&top(&format!("stacks: [{entry}]")));
        assert!(problems.contains(message) && problems.lines().count() == 1, "{entry}: {problems}");
    }
}

#[test]
fn a_pattern_covers_another_only_if_it_matches_all_its_names() {
    for (wider, narrower, covers) in [
        ("*", "a-*", true),
        ("a*", "a-*-b", true),
        ("a-*", "a*", false),
        ("a-b", "a-*", false),
        ("*-b", "a-*", false),
    ] {
        let [wider, narrower] = [wider, narrower].map(|text| text.parse::<NamePattern>().unwrap());
        assert_eq!(wider.covers(&narrower), covers, "{wider} {narrower}");
    }
}
