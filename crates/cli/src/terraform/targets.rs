//! Says in the policy's terms where Terraform puts a set, or why that cannot be said exactly.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use stackmend_engine::aws::AccountListing;

use super::state::{DeclaredSet, Deployment};

type Ids<'a> = BTreeSet<&'a str>;

/// Where one instance resource deploys.
pub struct Reach<'a> {
    pub deployment: &'a Deployment,
    /// The accounts that it reaches today.
    pub accounts: Ids<'a>,
    /// Those that it reaches by name, outside its OUs.
    outside: Ids<'a>,
}

/// The error completes "SET: ".
pub fn reaches<'a>(
    set: &'a DeclaredSet,
    listing: &'a AccountListing,
) -> Result<Vec<Reach<'a>>, &'static str> {
    if set.ids.len() > 1 {
        return Err("the state has several sets of this name, and their instances cannot be told apart");
    }
    if set.deployments.is_empty() {
        return Err(
            "Terraform has no instance of it left. If that is a teardown, give the set `targets: none`",
        );
    }
    set.deployments.iter().map(|deployment| reach(deployment, listing)).collect()
}

fn reach<'a>(deployment: &'a Deployment, listing: &'a AccountListing) -> Result<Reach<'a>, &'static str> {
    if deployment.is_unplaced() {
        return Err("one of its instance resources names no region, or no OU or account");
    }
    if deployment.has_accounts_url {
        return Err("its accounts are listed in a file (accounts_url), which the state does not hold");
    }
    let (listed, members) =
        (Ids::from_iter(deployment.accounts.iter()), under(deployment.ous.iter(), listing));
    let accounts = match deployment.filter.first() {
        _ if deployment.ous.is_empty() => listed,
        Some("NONE") => members.clone(),
        Some("INTERSECTION") => &members & &listed,
        Some("DIFFERENCE") => &members - &listed,
        Some("UNION") | None => &members | &listed,
        Some(_) => return Err("it has an account filter of an unknown type"),
    };
    Ok(Reach { deployment, outside: &accounts - &members, accounts })
}

pub fn under<'a, 'o>(ous: impl IntoIterator<Item = &'o str>, listing: &'a AccountListing) -> Ids<'a> {
    let members =
        |ou| listing.accounts.values().filter(move |it| it.ancestry.iter().any(|own| own.as_str() == ou));
    ous.into_iter().flat_map(members).map(|account| account.id.as_str()).collect()
}

pub fn reached_by<'a>(reaches: &[&Reach<'a>]) -> Ids<'a> {
    reaches.iter().flat_map(|reach| &reach.accounts).copied().collect()
}

pub fn by_region<'r, 'a>(reaches: &'r [Reach<'a>]) -> BTreeMap<&'a str, Vec<&'r Reach<'a>>> {
    let mut by_region = BTreeMap::<_, Vec<_>>::new();
    for reach in reaches {
        reach.deployment.regions.iter().for_each(|region| by_region.entry(region).or_default().push(reach));
    }
    by_region
}

/// The part of the set's entry that says where it goes. The error completes "SET: ".
pub fn entry(
    set: &DeclaredSet,
    reaches: &[Reach],
    service_managed: bool,
    listing: &AccountListing,
) -> Result<Value, &'static str> {
    let by_region = by_region(reaches);
    let (mut regions_of, mut excluded) = (BTreeMap::<_, Vec<_>>::new(), Ids::new());
    for (region, here) in &by_region {
        let ous: Ids = here.iter().flat_map(|reach| reach.deployment.ous.iter()).collect();
        let mut accounts: Ids = here.iter().flat_map(|reach| &reach.outside).copied().collect();
        let members = under(ous.clone(), listing);
        if service_managed && !std::mem::take(&mut accounts).is_subset(&members) {
            return Err(
                "it names accounts outside its OUs, and a service-managed set is targeted by OU only",
            );
        }
        for place in ous.iter().map(|ou| ("ous", *ou)).chain(accounts.iter().map(|id| ("accounts", *id))) {
            regions_of.entry(place).or_default().push(*region);
        }
        // What one resource leaves out, another may bring in.
        let wanted = reached_by(here);
        let subtracting = here.iter().filter(|reach| reach.deployment.filter.first() == Some("DIFFERENCE"));
        let subtracted = subtracting.flat_map(|reach| reach.deployment.accounts.iter());
        excluded.extend(subtracted.chain(members).filter(|id| !wanted.contains(id)));
    }
    if reaches.iter().any(|reach| !reach.accounts.is_disjoint(&excluded)) {
        return Err(
            "its account filters leave an account out in only some regions, which a policy cannot say",
        );
    }
    let mut groups = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for ((key, id), regions) in regions_of {
        groups.entry(regions).or_default().entry(key).or_default().push(id);
    }
    let with_regions = |(regions, mut group): (_, BTreeMap<_, _>)| {
        group.insert("regions", regions);
        group
    };
    let mut entry = match &Vec::from_iter(groups.into_iter().map(with_regions))[..] {
        [only] => json!({"targets": only}),
        several => json!({"targets": several}),
    };
    if !excluded.is_empty() {
        entry["exclude"]["accounts"] = json!(excluded);
    }
    let mut order = set.region_order();
    order.retain(|listed| by_region.contains_key(listed));
    if !order.is_empty() && by_region.len() > 1 {
        entry["region_order"] = json!(order);
    }
    Ok(entry)
}

#[cfg(test)]
pub(super) mod tests {
    use stackmend_core::model::{Account, AccountState};

    use super::*;
    use crate::terraform::document;

    pub const A: &str = "222222222222";
    pub const B: &str = "333333333333";
    const ELSEWHERE: &str = "444444444444";

    pub fn listing() -> AccountListing {
        let mut account_listing = AccountListing::default();
        for (id, ou) in [(A, "ou-one"), (B, "ou-one"), (ELSEWHERE, "ou-two")] {
            let ancestry = vec![ou.parse().unwrap()];
            let account =
                Account { id: id.parse().unwrap(), name: id.into(), state: AccountState::Active, ancestry };
            account_listing.accounts.insert(account.id.clone(), account);
        }
        account_listing
    }

    fn entry_for(service_managed: bool, resources: &[(&str, Value)]) -> Result<Value, &'static str> {
        let (set, listing) = (DeclaredSet::of(resources), listing());
        entry(&set, &reaches(&set, &listing)?, service_managed, &listing)
    }

    pub fn filtered(region: &str, filter: &str, accounts: &[&str]) -> (&'static str, Value) {
        let targets = json!({"organizational_unit_ids": ["ou-one"], "account_filter_type": filter, "accounts": accounts});
        let values = json!({"region": "eu-north-1", "stack_set_instance_region": region, "account_id": ELSEWHERE, "deployment_targets": [targets]});
        ("set_instance", values)
    }

    #[test]
    fn account_filters_become_exclusions() {
        let excluded = |resources: &[_]| {
            let entry = entry_for(true, resources).unwrap();
            assert_eq!(entry["targets"], json!({"ous": ["ou-one"], "regions": ["eu-west-1"]}));
            entry["exclude"]["accounts"].clone()
        };
        assert_eq!(excluded(&[filtered("eu-west-1", "", &[])]), Value::Null);
        assert_eq!(excluded(&[filtered("eu-west-1", "DIFFERENCE", &[A])]), json!([A]));
        assert_eq!(excluded(&[filtered("eu-west-1", "INTERSECTION", &[A])]), json!([B]));
        let one_each = [A, B].map(|account| filtered("eu-west-1", "INTERSECTION", &[account]));
        assert_eq!(excluded(&one_each), Value::Null);
    }

    #[test]
    fn both_resource_types_add_up_for_a_self_managed_set() {
        let resources = [
            (
                "instances",
                json!({"accounts": [A], "regions": ["eu-west-1"], "region": "us-east-1", "deployment_targets": []}),
            ),
            ("set_instance", json!({"account_id": B, "region": "eu-west-1", "deployment_targets": null})),
        ];
        assert_eq!(
            entry_for(false, &resources),
            Ok(json!({"targets": {"accounts": [A, B], "regions": ["eu-west-1"]}}))
        );
    }

    #[test]
    fn each_ou_or_account_gets_its_own_regions() {
        let both = ["eu-west-1", "us-east-1"];
        let two = json!({"regions": both, "deployment_targets": [{"organizational_unit_ids": ["ou-two"]}]});
        assert_eq!(
            entry_for(true, &[filtered("eu-west-1", "DIFFERENCE", &[A]), ("instances", two)]),
            Ok(json!({
                "targets": [{"ous": ["ou-one"], "regions": ["eu-west-1"]}, {"ous": ["ou-two"], "regions": both}],
                "exclude": {"accounts": [A]},
            }))
        );
        let one_each = [(A, both[0]), (A, both[1]), (B, both[1])]
            .map(|(account, region)| ("set_instance", json!({"account_id": account, "region": region})));
        assert_eq!(
            entry_for(false, &one_each).unwrap()["targets"],
            json!([{"accounts": [A], "regions": both}, {"accounts": [B], "regions": ["us-east-1"]}])
        );
    }

    #[test]
    fn the_fullest_region_order_leads_and_names_only_regions_that_are_targeted() {
        let ordered = |order: &[&str]| json!([{"region_order": order}]);
        let regions = ["ap-south-1", "eu-west-1", "us-east-1"];
        let resources = [
            (
                "instances",
                json!({"accounts": [A], "regions": regions, "operation_preferences": ordered(&regions[..1])}),
            ),
            ("set", json!({"operation_preferences": ordered(&["us-east-1", "sa-east-1", "eu-west-1"])})),
        ];
        assert_eq!(
            entry_for(false, &resources).unwrap()["region_order"],
            json!(["us-east-1", "eu-west-1", "ap-south-1"])
        );
    }

    #[test]
    fn what_a_policy_cannot_say_exactly_is_not_guessed() {
        let uneven = [filtered("eu-west-1", "NONE", &[]), filtered("us-east-1", "DIFFERENCE", &[A])];
        for (resources, reason) in [
            (&uneven[..], "in only some regions"),
            (&[filtered("eu-west-1", "UNION", &[ELSEWHERE])], "outside its OUs"),
            (&[("set", json!({}))], "no instance of it left"),
        ] {
            assert!(entry_for(true, resources).unwrap_err().contains(reason), "{reason}");
        }
    }

    #[test]
    fn a_plan_or_a_raw_state_is_never_read_as_an_empty_state() {
        for (text, reason) in [
            (r#"{"format_version": "1.2", "planned_values": {}}"#, "it is a plan"),
            (r#"{"version": 4, "resources": []}"#, "raw state file"),
            ("", "line 1"),
        ] {
            let refusal = document::read(text.as_bytes(), false).err().unwrap();
            assert!(refusal.to_string().contains(reason), "{text}");
        }
    }
}
