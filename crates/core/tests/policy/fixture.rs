//! A small organization, and short ways to read a policy against it.

use stackmend_core::{
    model::{Account, AccountId, AccountState, Ou, OuId, SetRef, Tree},
    policy,
    policy::{Directory, Pinned, Policy, Problems, SetFacts, SetPolicy},
    template::TemplateOutline,
};

pub const REFERENCE: &str = include_str!("../../../../docs/policy.md");

const BASELINE: &str = "
Parameters: {RetentionDays: {Type: Number}, Token: {Type: String}, token: {Type: String}}
Resources: {Logs: {Type: 'AWS::Logs::LogGroup'}, Queue: {Type: 'AWS::SQS::Queue'}}";

/// The example at the top of the reference.
pub fn example() -> &'static str {
    REFERENCE.split("```").nth(1).unwrap().trim_start_matches("yaml").trim_start()
}

pub fn ou(suffix: &str) -> OuId {
    if suffix == "root" { "r-ab12".parse() } else { format!("ou-ab12-{suffix}").parse() }.unwrap()
}

pub fn directory() -> Directory {
    let ous = [
        ("root", "Root", None),
        ("security", "Security", Some("root")),
        ("sandbox0", "Sandbox", Some("root")),
        ("workload", "Workloads", Some("root")),
        ("prod0000", "Prod", Some("workload")),
        ("legacy00", "Legacy", Some("workload")),
        ("cicd0000", "CI/CD", Some("root")),
        ("devupper", "DEV", Some("root")),
        ("devlower", "dev", Some("root")),
        ("data0000", "Data", Some("root")),
        ("lake0000", "Lake", Some("data0000")),
        ("datalake", "Data/Lake", Some("root")),
        ("escape00", "Red\u{1b}[31m", Some("root")),
    ];
    let tree = ous.map(|(id, name, parent)| (ou(id), Ou { name: name.into(), parent: parent.map(ou) }));
    let accounts = ["012345678910", "222222222222"].map(|id| {
        let id: AccountId = id.parse().unwrap();
        let ancestry = vec![ou("root")];
        (id.clone(), Account { id, name: "member".into(), state: AccountState::Active, ancestry })
    });
    let set = |id: &str, service_managed, template: Option<&str>| SetFacts {
        auto_deleting: None,
        set: SetRef { id: id.parse().unwrap(), delegated: service_managed },
        service_managed,
        template: template.map(|body| TemplateOutline::of(body).unwrap()),
    };
    Directory {
        management_account: "999999999999".parse().unwrap(),
        tree: Tree(tree.into()),
        accounts: accounts.into(),
        sets: vec![
            set("baseline:1", true, Some(BASELINE)),
            set("network:2", true, None),
            set("roles:3", false, None),
            set("twin:4", true, None),
            set("twin:5", false, None),
            set("AWSControlTowerBP-BASELINE:6", false, None),
        ],
    }
}

pub fn load(text: &str) -> Result<Pinned, Problems> {
    policy::read(&policy::decode(text.as_bytes())?)?.pin(&directory())
}

#[track_caller]
pub fn accepted(text: &str) -> Policy {
    match load(text) {
        Ok(pinned) => pinned.policy,
        Err(problems) => panic!("{problems}\n{text}"),
    }
}

#[track_caller]
pub fn refused(text: &str) -> String {
    load(text).expect_err(text).to_string()
}

/// A policy in which `keys` start on line 2.
pub fn top(keys: &str) -> String {
    format!("version: 1\n{keys}\n")
}

/// A policy with one set, whose `keys` start on line 4, column 5.
pub fn with_set(name: &str, keys: &str) -> String {
    top(&format!("stack_sets:\n  {name}:\n    {}", keys.replace('\n', "\n    ")))
}

pub fn rules(policy: &Policy, id: &str) -> SetPolicy {
    policy.stack_sets[&id.parse().unwrap()].clone()
}
