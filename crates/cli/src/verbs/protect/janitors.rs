//! Resources as aws-nuke and Cloud Custodian name them. The names are in `data/janitors.json`.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Owned, ProtectList, STACK_TYPE};

static TYPES: LazyLock<BTreeMap<String, Naming>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../../data/janitors.json")).expect("janitors.json is valid")
});

#[derive(Deserialize)]
struct Naming {
    custodian: Option<String>,
    /// A filter for each of aws-nuke's types, where `{}` stands for the physical id. It deletes a resource's
    /// parts, such as a role's policies, as resources of their own.
    nuke: BTreeMap<String, Value>,
}

/// By account, then by the janitor's type.
type Lists<'a, T> = BTreeMap<&'a str, BTreeMap<&'a str, BTreeSet<T>>>;

impl Owned {
    /// A rule on a bus of its own has the id `bus|rule`, and both janitors know it as `rule`.
    fn name(&self) -> &str {
        self.physical_id
            .rsplit_once('|')
            .filter(|_| self.r#type == "AWS::Events::Rule")
            .map_or(&self.physical_id, |id| id.1)
    }

    fn nuke_filters(&self) -> Vec<(&'static str, Value)> {
        let filled = |(kind, filter): (&'static String, &Value)| {
            let mut filter = filter.clone();
            let text = if filter.is_string() { &mut filter } else { &mut filter["value"] };
            *text = text.as_str().unwrap_or_default().replace("{}", self.name()).into();
            (kind.as_str(), filter)
        };
        let mut filters: Vec<_> =
            TYPES.get(&self.r#type).into_iter().flat_map(|naming| &naming.nuke).map(filled).collect();
        if self.r#type == STACK_TYPE {
            filters.push(tagged_by(&self.physical_id));
        }
        filters
    }

    pub fn is_named_by_nuke(&self) -> bool {
        !self.nuke_filters().is_empty()
    }

    pub fn custodian_type(&self) -> Option<&'static str> {
        TYPES.get(&self.r#type)?.custodian.as_deref()
    }
}

fn tagged_by(stack: &str) -> (&'static str, Value) {
    ("__global__", json!({"property": "tag:aws:cloudformation:stack-name", "value": stack}))
}

/// The `regions` and `accounts` keys of a configuration. aws-nuke refuses to run in any other account. Its
/// filters are JSON, which YAML includes.
pub fn aws_nuke(list: &ProtectList) -> Result<String> {
    // It has one list of regions for all accounts.
    let mut regions: BTreeSet<_> = list.accounts.iter().flat_map(|it| &it.regions).collect();
    regions.retain(|region| list.accounts.iter().all(|it| !it.unread_regions.contains_key(*region)));
    ensure!(
        !regions.is_empty(),
        "no region could be read in all of these accounts. Make one list for each OU with --ou"
    );
    let global = list.accounts.iter().all(|it| it.complete).then_some("global");
    let mut text = String::from("regions:\n");
    text.extend(
        global.into_iter().chain(regions.iter().map(|it| it.as_str())).map(|it| format!("  - {it}\n")),
    );

    let mut lists: Lists<_> = list.accounts.iter().map(|it| (it.account.as_str(), BTreeMap::new())).collect();
    for resource in &list.resources {
        let kinds = lists.entry(resource.account.as_str()).or_default();
        let old_tag = resource.retained_from.as_deref().map(tagged_by);
        for (kind, filter) in resource.nuke_filters().into_iter().chain(old_tag) {
            kinds.entry(kind).or_default().insert(filter.to_string());
        }
    }
    let unnamed = list.resources.iter().filter(|resource| !resource.is_named_by_nuke());
    let has_unnamed: BTreeSet<_> = unnamed.map(|resource| resource.account.as_str()).collect();
    let named: BTreeSet<_> = TYPES.values().flat_map(|naming| naming.nuke.keys()).collect();
    text += "accounts:\n";
    for (account, kinds) in lists {
        text += &format!("  \"{account}\":\n");
        // Not every type gets its stack's tag, so one that has no filter is safe only if aws-nuke leaves it out.
        if has_unnamed.contains(account) {
            text += &format!("    resource-types: {}\n", json!({"includes": named}));
        }
        text += &format!("    filters:{}\n", if kinds.is_empty() { " {}" } else { "" });
        for (kind, filters) in kinds {
            text += &format!("      {kind}:\n");
            text.extend(filters.iter().map(|filter| format!("        - {filter}\n")));
        }
    }
    Ok(text)
}

/// Cloud Custodian lists these in full from any region. Of a type that has no name here, that is not known.
fn may_be_global(kind: &str) -> bool {
    kind == "s3" || kind.starts_with("iam-") || kind.contains("::")
}

/// A document for `value_from`. Every account has every type, so that an absent key never means "none".
pub fn custodian(list: &ProtectList) -> String {
    let all_kinds = || TYPES.values().filter_map(|naming| naming.custodian.as_deref());
    let mut lists: Lists<_> = (list.accounts.iter())
        .map(|it| (it.account.as_str(), all_kinds().map(|kind| (kind, BTreeSet::new())).collect()))
        .collect();
    for resource in &list.resources {
        let kind = resource.custodian_type().unwrap_or(&resource.r#type);
        lists.entry(resource.account.as_str()).or_default().entry(kind).or_default().insert(resource.name());
    }
    let mut document = json!(lists);
    for covered in &list.accounts {
        let account = covered.account.as_str();
        let partial = lists[account].keys().filter(|kind| !covered.complete && may_be_global(kind));
        document[account]["partial"] = json!(Vec::from_iter(partial));
        document[account]["regions"] = json!(covered.regions);
    }
    // `not-in` matches nothing against `true`, even in a policy that takes an absent key for an empty list.
    let mut unread = Value::from_iter(lists.values().flat_map(BTreeMap::keys).map(|kind| (*kind, true)));
    (unread["regions"], unread["partial"]) = (json!([]), json!([]));
    for left_out in &list.left_out {
        document[left_out.account.as_str()] = unread.clone();
    }
    format!("{document:#}\n")
}
