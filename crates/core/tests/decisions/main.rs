//! The core as functions: facts in, and findings, plans, refusals and verdicts out.

mod batches;
mod checker;
mod diagnosis;
mod edits;
mod failures;
mod losses;
mod other_people;
mod plain_stacks;
mod planner;
mod policies;
mod recovery;
mod report;
mod resources;
mod stack_states;
mod tags;
mod text;
mod verification;
mod world;

use stackmend_core::{
    finding::*,
    model::*,
    template::{Effect, ResourceEffect},
};

const OU: &str = "ou-ab12-11111111";

fn id<T: std::str::FromStr<Err: std::fmt::Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

fn place(account: u64, region: &str) -> AccountRegion {
    AccountRegion { account: id(&format!("{account:012}")), region: id(region) }
}

fn resource(logical_id: &str, type_name: &str) -> Resource {
    Resource {
        logical_id: logical_id.into(),
        type_name: type_name.into(),
        physical_id: Some("shared".into()),
    }
}

fn address(ou: &str, stack: &str) -> InstanceAddress {
    InstanceAddress { ou: Some(id(ou)), stack: Some(id(stack)) }
}

fn finding(set: &str, place: AccountRegion, kind: Kind, action: Action) -> Finding {
    let key =
        FindingKey { owner: id(&format!("{set}:1")), place: Some(place), kind, target: None, cause: None };
    let impact = Impact { stack: action.stack_effect(), resources: Vec::new() };
    Finding { action: Some(action), impact, ..Finding::new(key, String::new(), &()) }
}

fn orphan(set: &str, account: u64) -> Finding {
    finding(set, place(account, "eu-west-1"), Kind::Orphaned, Action::delete(address(OU, "stack")))
}
