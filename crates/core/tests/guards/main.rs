//! The guards that stand between a plan and a write, each shown to refuse what it is there for.

mod batches;
mod checker;
mod planner;

use stackmend_core::{
    finding::{Action, Finding, FindingKey},
    stack::Resource,
    stack_set::Place,
    vocabulary::{Kind, Repair},
};

fn id<T: std::str::FromStr<Err: std::fmt::Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

fn place(account: u64, region: &str) -> Place {
    Place { account: id(&format!("{account:012}")), region: id(region) }
}

fn resource(type_name: &str) -> Resource {
    Resource { logical_id: "It".into(), type_name: type_name.into(), physical_id: Some("shared".into()) }
}

fn finding(set: &str, place: Place, kind: Kind, repair: Repair) -> Finding {
    let key = FindingKey { set: id(&format!("{set}:1")), place: Some(place), kind, target: None };
    let action = Action {
        ou: Some(id("ou-ab12-11111111")),
        stack: Some(id("stack")),
        deletes_stack: repair == Repair::DeleteInstance,
        ..Action::new(repair)
    };
    Finding { action: Some(action), ..Finding::new(key, String::new(), &()) }
}

fn orphan(set: &str, account: u64) -> Finding {
    finding(set, place(account, "eu-west-1"), Kind::Orphaned, Repair::DeleteInstance)
}
