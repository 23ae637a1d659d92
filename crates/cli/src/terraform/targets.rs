//! Says in the policy's terms where Terraform puts a set, or why that cannot be said exactly.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use stackmend_engine::aws::AccountListing;

use super::state::{DeclaredSet, Deployment};

/// All that is deployed to one region.
#[derive(Default, PartialEq)]
struct Reach<'a> {
    ous: BTreeSet<&'a str>,
    accounts: BTreeSet<&'a str>,
    excluded: BTreeSet<&'a str>,
}

/// The part of the set's entry that says where it goes. The error completes "SET: ".
pub fn entry(
    set: &DeclaredSet,
    service_managed: bool,
    account_listing: &AccountListing,
) -> Result<Value, &'static str> {
    if set.ids.len() > 1 {
        return Err("the state has several sets of this name, and their instances cannot be told apart");
    }
    let mut by_region = BTreeMap::<_, Vec<_>>::new();
    for deployment in &set.deployments {
        if deployment.is_unplaced() {
            return Err("one of its instance resources names no region, or no OU or account");
        }
        deployment.regions.iter().for_each(|region| by_region.entry(region).or_default().push(deployment));
    }
    let reaches = by_region
        .values()
        .map(|all| reach(all, service_managed, account_listing))
        .collect::<Result<Vec<_>, _>>()?;
    let Some(Reach { ous, accounts, excluded }) = reaches.first() else {
        return Err(
            "Terraform has no instance of it left. If that is a teardown, give the set `targets: none`",
        );
    };
    if reaches.iter().any(|other| *other != reaches[0]) {
        return Err("its OUs or accounts differ from region to region, which a policy cannot say");
    }
    let mut entry = json!({"targets": {"regions": Vec::from_iter(by_region.keys())}});
    for (outer, key, list) in
        [("targets", "ous", ous), ("targets", "accounts", accounts), ("exclude", "accounts", excluded)]
    {
        if !list.is_empty() {
            entry[outer][key] = json!(list);
        }
    }
    let mut order = set.region_order();
    order.retain(|listed| by_region.contains_key(listed));
    if !order.is_empty() && by_region.len() > 1 {
        entry["region_order"] = json!(order);
    }
    Ok(entry)
}

fn reach<'a>(
    deployments: &[&'a Deployment],
    service_managed: bool,
    account_listing: &'a AccountListing,
) -> Result<Reach<'a>, &'static str> {
    let under = |ous: &BTreeSet<&str>| -> BTreeSet<&'a str> {
        let within = account_listing
            .accounts
            .values()
            .filter(|a| a.ancestry.iter().any(|ou| ous.contains(ou.as_str())));
        within.map(|account| account.id.as_str()).collect()
    };
    let (mut reach, mut wanted) = (Reach::default(), BTreeSet::new());
    for deployment in deployments {
        if deployment.has_accounts_url {
            return Err("its accounts are listed in a file (accounts_url), which the state does not hold");
        }
        let ous: BTreeSet<_> = deployment.ous.iter().collect();
        let listed: BTreeSet<_> = deployment.accounts.iter().collect();
        let members = under(&ous);
        match deployment.filter.first() {
            _ if ous.is_empty() => reach.accounts.extend(listed),
            Some("NONE") => wanted.extend(members),
            Some("INTERSECTION") => {
                reach.excluded.extend(&members - &listed);
                wanted.extend(&members & &listed);
            }
            Some("DIFFERENCE") => {
                wanted.extend(&members - &listed);
                reach.excluded.extend(listed);
            }
            Some("UNION") | None => {
                reach.accounts.extend(&listed - &members);
                wanted.extend(members);
            }
            Some(_) => return Err("it has an account filter of an unknown type"),
        }
        reach.ous.extend(ous);
    }
    // What one resource leaves out, another may bring in.
    reach.excluded.retain(|account| !wanted.contains(account) && !reach.accounts.contains(account));
    if service_managed && !std::mem::take(&mut reach.accounts).is_subset(&under(&reach.ous)) {
        return Err("it names accounts outside its OUs, and a service-managed set is targeted by OU only");
    }
    Ok(reach)
}

#[cfg(test)]
mod tests {
    use stackmend_core::model::{Account, AccountState};

    use super::*;
    use crate::terraform::document;

    const A: &str = "222222222222";
    const B: &str = "333333333333";
    const ELSEWHERE: &str = "444444444444";

    fn entry_for(service_managed: bool, resources: &[(&str, Value)]) -> Result<Value, &'static str> {
        let mut account_listing = AccountListing::default();
        for (id, ou) in [(A, "ou-one"), (B, "ou-one"), (ELSEWHERE, "ou-two")] {
            let ancestry = vec![ou.parse().unwrap()];
            let account =
                Account { id: id.parse().unwrap(), name: id.into(), state: AccountState::Active, ancestry };
            account_listing.accounts.insert(account.id.clone(), account);
        }
        entry(&DeclaredSet::of(resources), service_managed, &account_listing)
    }

    fn filtered(region: &str, filter: &str, accounts: &[&str]) -> (&'static str, Value) {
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
            (&uneven[..], "differ from region to region"),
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
