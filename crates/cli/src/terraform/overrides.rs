//! Says in the policy's terms which parameters Terraform overrides. No account gets a value that Terraform does
//! not give it today.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use stackmend_core::{template::Parameter, text::list};
use stackmend_engine::aws::AccountListing;

use super::{
    DeclaredSet,
    targets::{Reach, by_region, reached_by, under},
};

/// In place of a value that is not taken. The override is then left to Terraform.
const HIDDEN: &str = "****";

/// In the order in which rules must stand, since later ones win.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Ou { depth: usize },
    Account,
}

/// The values of one key that resources give, by OU or account. None is a value that must not be taken.
type Given<'a> = BTreeMap<&'a str, BTreeSet<Option<&'a str>>>;
type Values<'a> = BTreeMap<&'a str, &'a str>;

/// The keys that are not declared as Terraform has them.
#[derive(Default)]
struct Gaps<'a> {
    hidden: BTreeSet<&'a str>,
    disputed: BTreeSet<&'a str>,
    by_account: BTreeSet<&'a str>,
}

/// The entries of `parameters`, and what to tell the user, each completing "SET: ".
pub fn rules(
    reaches: &[Reach],
    parameters: &BTreeMap<String, Parameter>,
    listing: &AccountListing,
) -> (Vec<Value>, Vec<String>) {
    let (mut by_place, mut gaps) = (BTreeMap::<_, BTreeMap<_, Values>>::new(), Gaps::default());
    for (region, here) in by_region(reaches) {
        for (key, parameter) in parameters {
            for (place, value) in places((key, parameter), &here, listing, &mut gaps) {
                by_place.entry(place).or_default().entry(region).or_default().insert(key, value);
            }
        }
    }
    let mut merged = BTreeMap::<_, Vec<_>>::new();
    for ((level, id), by_region) in by_place {
        let mut regions_of = BTreeMap::<_, Vec<_>>::new();
        by_region.into_iter().for_each(|(region, values)| regions_of.entry(values).or_default().push(region));
        for (values, regions) in regions_of {
            merged.entry((level, regions, values)).or_default().push(id);
        }
    }
    let rules = merged.into_iter().map(|((level, regions, values), ids)| {
        let kind = if level == Level::Account { "accounts" } else { "ous" };
        json!({kind: ids, "regions": regions, "values": values})
    });
    (rules.collect(), gaps.notices())
}

/// For a set whose overrides cannot be placed: every key that is or was overridden is left to Terraform.
pub fn all_hidden(set: &DeclaredSet, earlier: &Value) -> Option<Value> {
    let stored = earlier.as_array().into_iter().flatten().filter_map(|rule| rule["values"].as_object());
    let present = set.deployments.iter().flat_map(|it| it.overrides.iter().map(|(key, _)| key));
    let keys = present.chain(stored.flat_map(|values| values.keys().map(String::as_str)));
    let values = Values::from_iter(keys.map(|key| (key, HIDDEN)));
    (!values.is_empty()).then(|| json!({"values": values}))
}

/// Where one key has which value, in one region.
fn places<'a>(
    (key, parameter): (&'a str, &Parameter),
    here: &[&Reach<'a>],
    listing: &'a AccountListing,
    gaps: &mut Gaps<'a>,
) -> Vec<((Level, &'a str), &'a str)> {
    let (mut of_ous, mut of_accounts) = (Given::new(), Given::new());
    for Reach { deployment, accounts, .. } in here {
        let Some((_, value)) = deployment.overrides.iter().find(|(own, _)| *own == key) else { continue };
        let value = value.filter(|_| !parameter.no_echo);
        gaps.hidden.extend(value.is_none().then_some(key));
        accounts.iter().for_each(|id| _ = of_accounts.entry(id).or_default().insert(value));
        if !deployment.intersects() {
            deployment.ous.iter().for_each(|ou| _ = of_ous.entry(ou).or_default().insert(value));
        }
    }
    // On AWS the last apply wins, and a state does not show which that was.
    gaps.disputed.extend(of_accounts.values().any(|values| values.len() > 1).then_some(key));
    let (mut of_ous, of_accounts) = (undisputed(of_ous), undisputed(of_accounts));

    // A later rule can change an account's value, and none can take it away.
    let in_scope = if of_ous.is_empty() { BTreeSet::new() } else { reached_by(here) };
    let is_bare = |id: &&str| in_scope.contains(id) && !of_accounts.contains_key(id);
    let leaking = of_ous.extract_if(.., |ou, _| under([*ou], listing).iter().any(is_bare));
    gaps.by_account.extend((leaking.count() > 0).then_some(key));

    let inherited = |id: &str| {
        let account = listing.accounts.get(&id.parse().ok()?)?;
        account.ancestry.iter().rev().find_map(|ou| of_ous.get(ou.as_str()))
    };
    let depth = |ou: &str| ou.parse().map_or(0, |ou| listing.tree.ancestry(&ou).len());
    let ous = of_ous.iter().map(|(ou, value)| ((Level::Ou { depth: depth(ou) }, *ou), *value));
    let accounts = of_accounts.iter().filter(|(id, value)| inherited(id) != Some(value));
    ous.chain(accounts.map(|(id, value)| ((Level::Account, *id), *value))).collect()
}

fn undisputed(given: Given<'_>) -> BTreeMap<&str, &str> {
    let only = |values: BTreeSet<_>| values.first().copied().flatten().filter(|_| values.len() == 1);
    given.into_iter().map(|(id, values)| (id, only(values).unwrap_or(HIDDEN))).collect()
}

impl Gaps<'_> {
    fn notices(&self) -> Vec<String> {
        let gaps = [
            (
                &self.hidden,
                "is NoEcho, sensitive or without a value, and is left to Terraform. An instance that would lack it is \
                 created only with approval",
            ),
            (
                &self.disputed,
                "has several values for one instance, and is left to Terraform there. Keep one in Terraform, or state it under \
                 `parameters`",
            ),
            (
                &self.by_account,
                "is for only some accounts of an OU, so it is taken account by account. One that joins later gets it \
                 with the next push",
            ),
        ];
        let found = gaps.into_iter().filter(|(keys, _)| !keys.is_empty());
        found.map(|(keys, what)| format!("Terraform's override of {} {what}", list(keys))).collect()
    }
}

#[cfg(test)]
mod tests {
    use stackmend_core::{model::Ou, template::Template};

    use super::*;
    use crate::terraform::{
        DeclaredSet,
        targets::{
            reaches,
            tests::{A, B, filtered, listing},
        },
    };

    const EU: &str = "eu-west-1";
    const TEMPLATE: &str =
        "Parameters: {Level: {Type: String}, Token: {Type: String, NoEcho: true}}\nResources: {A: {Type: T}}";

    fn rules_in(listing: &AccountListing, resources: &[(&str, Value)]) -> (Value, String) {
        let (set, template) = (DeclaredSet::of(resources), Template::parse(TEMPLATE).unwrap());
        let (rules, notices) = rules(&reaches(&set, listing).unwrap(), template.parameters(), listing);
        (json!(rules), notices.join("\n"))
    }

    fn with(level: &str, (kind, mut values): (&'static str, Value)) -> (&'static str, Value) {
        values["parameter_overrides"] = json!({"Level": level});
        (kind, values)
    }

    fn rule(kind: &str, id: &str, level: &str) -> Value {
        json!({kind: [id], "regions": [EU], "values": {"Level": level}})
    }

    #[test]
    fn a_value_reaches_only_the_accounts_that_terraform_gives_it_to() {
        let (all, but_a) = (filtered(EU, "NONE", &[]), filtered(EU, "DIFFERENCE", &[A]));
        let only_a = filtered(EU, "INTERSECTION", &[A]);
        let (of_ou, of_a) = (rule("ous", "ou-one", "x"), rule("accounts", A, "y"));
        for (resources, expected, notice) in [
            (vec![all.clone()], json!([]), ""),
            (vec![with("x", all.clone())], json!([of_ou]), ""),
            (vec![with("x", but_a.clone())], json!([of_ou]), ""),
            (vec![with("y", only_a.clone()), but_a.clone()], json!([of_a]), ""),
            (vec![with("y", only_a.clone()), with("x", but_a.clone())], json!([of_ou, of_a]), ""),
            (vec![only_a.clone(), with("x", but_a)], json!([rule("accounts", B, "x")]), "account by account"),
            (
                vec![with("y", only_a), with("x", all)],
                json!([of_ou, rule("accounts", A, HIDDEN)]),
                "several values",
            ),
        ] {
            let (rules, notices) = rules_in(&listing(), &resources);
            assert_eq!(rules, expected, "{resources:?}");
            assert!(notices.contains(notice) && notices.is_empty() == notice.is_empty(), "{notices}");
        }
    }

    #[test]
    fn the_nearest_ou_comes_last() {
        let mut listing = listing();
        for (id, parent) in [("ou-one", None), ("ou-empty", Some("ou-one"))] {
            let ou = Ou { name: id.into(), parent: parent.map(|id| id.parse().unwrap()) };
            listing.tree.0.insert(id.parse().unwrap(), ou);
        }
        let inner =
            json!({"regions": [EU], "deployment_targets": [{"organizational_unit_ids": ["ou-empty"]}]});
        let resources = [with("a", ("instances", inner)), with("z", filtered(EU, "NONE", &[]))];
        let expected = json!([rule("ous", "ou-one", "z"), rule("ous", "ou-empty", "a")]);
        assert_eq!(rules_in(&listing, &resources).0, expected);
    }

    #[test]
    fn accounts_and_regions_with_the_same_values_share_a_rule_that_has_no_secret() {
        let overrides = json!({"Level": "x", "Token": "hunter2", "NotInTheTemplate": "hunter2"});
        let values =
            json!({"accounts": [A, B], "regions": [EU, "us-east-1"], "parameter_overrides": overrides});
        let (rules, notices) = rules_in(&listing(), &[("instances", values)]);
        assert_eq!(
            rules,
            json!([{"accounts": [A, B], "regions": [EU, "us-east-1"], "values": {"Level": "x", "Token": HIDDEN}}])
        );
        assert!(notices.contains("override of Token is NoEcho") && !notices.contains("hunter2"), "{notices}");
    }
}
