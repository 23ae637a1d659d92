//! Which actions the shipped templates grant to whom. Resources and conditions are not compared.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use serde_json::Value;
use strum::IntoEnumIterator;

use super::Template;
use crate::fast::Call;

/// Each has the managed policy of that name, and the viewer's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::EnumIter)]
pub enum Person {
    Viewer,
    Operator,
    Approver,
}

/// By the logical id of a hub role, by `member ` and that of a member role, or by person.
pub type Grants = BTreeMap<String, BTreeSet<String>>;

/// With every option of the template turned on.
fn if_enabled(value: &Value) -> &Value {
    value.pointer("/Fn::If/1").unwrap_or(value)
}

fn allowed(document: &Value) -> impl Iterator<Item = String> {
    let statements = document["Statement"]
        .as_array()
        .into_iter()
        .flatten()
        .map(if_enabled)
        .filter(|statement| statement["Effect"] == "Allow");
    let actions = statements.flat_map(|statement| {
        statement["Action"].as_array().map_or(vec![&statement["Action"]], |list| list.iter().collect())
    });
    actions.map(if_enabled).filter_map(Value::as_str).map(String::from)
}

fn granted_to(template: &Template, id: &str) -> BTreeSet<String> {
    let properties = &template.0["Resources"][id]["Properties"];
    let each = |property: &str| properties[property].as_array().into_iter().flatten();
    let inline = each("Policies").chain([properties]).flat_map(|policy| allowed(&policy["PolicyDocument"]));
    let attached = each("ManagedPolicyArns")
        .filter_map(|arn| arn["Ref"].as_str())
        .flat_map(|policy| granted_to(template, policy));
    inline.chain(attached).collect()
}

pub static GRANTS: LazyLock<Grants> = LazyLock::new(|| {
    let (hub, member) = (Template::hub(), Template::member());
    let functions =
        ["IntakeRole", "PlanRole", "RepairRole", "NotifyRole"].map(|id| (id.into(), granted_to(&hub, id)));
    let members = ["ReadRole", "RepairRole"].map(|id| (format!("member {id}"), granted_to(&member, id)));
    let people = Person::iter().map(|person| {
        let policies = [Person::Viewer, person].map(|policy| granted_to(&hub, &format!("{policy:?}Policy")));
        (format!("{person:?}"), policies.into_iter().flatten().collect())
    });
    functions.into_iter().chain(members).chain(people).collect()
});

/// The grants that these calls need.
pub fn needed<'a>(calls: impl IntoIterator<Item = &'a Call>) -> Grants {
    let mut needed = Grants::new();
    for call in calls {
        let holder = match (&call.role, call.caller) {
            (Some(role), _) if role.contains("-read-") => "member ReadRole".into(),
            (Some(_), _) => "member RepairRole".into(),
            (None, Some(function)) => format!("{function:?}Role"),
            (None, None) => "Operator".into(),
        };
        // IAM has no action for a transaction, and asks for those of its parts.
        let actions = if call.action == "TransactWriteItems" {
            vec!["PutItem", "DeleteItem"]
        } else {
            vec![call.action.as_str()]
        };
        needed
            .entry(holder)
            .or_default()
            .extend(actions.iter().map(|action| format!("{}:{action}", call.service)));
    }
    needed
}

/// Each action of `these` that `those` lacks, as `holder action`.
pub fn beyond(these: &Grants, those: &Grants) -> Vec<String> {
    let all = these.iter().flat_map(|(holder, actions)| actions.iter().map(move |action| (holder, action)));
    let lacking =
        all.filter(|(holder, action)| those.get(*holder).is_none_or(|actions| !actions.contains(*action)));
    lacking.map(|(holder, action)| format!("{holder} {action}")).collect()
}
