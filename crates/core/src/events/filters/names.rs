//! Finds what one value of a filter names, or says what may have been meant.

use std::collections::BTreeSet;

use crate::{
    events::input::{BadInput, suggestion},
    model::{Account, AccountId, NamePattern, OuId, Region, SetName, SetRef, Tree, without_trailing_slash},
    policy::{aws_regions, is_extra_region},
    text::clip,
};

/// Ids and region codes that differ in more places than this are not slips for each other.
const MOST_SLIPS: usize = 3;

/// The first of the nearest.
fn nearest<T>(typed: &str, candidates: impl IntoIterator<Item = T>, text: impl Fn(&T) -> &str) -> Option<T> {
    let scored = candidates.into_iter().map(|it| (strsim::osa_distance(typed, text(&it)), it));
    scored.filter(|(slips, _)| *slips <= MOST_SLIPS).min_by_key(|(slips, _)| *slips).map(|(_, it)| it)
}

/// Every set of that name: a delegated administrator may have one in each namespace.
pub fn find_sets(name: &SetName, sets: &[SetRef]) -> Result<Vec<SetRef>, BadInput> {
    let found: Vec<_> = sets.iter().filter(|set| set.id.name() == name.as_str()).cloned().collect();
    if found.is_empty() {
        let names: Vec<_> = sets.iter().map(|set| set.id.name()).collect();
        let hint = match suggestion(name.as_str(), &names) {
            hint if !hint.is_empty() => hint,
            _ if names.is_empty() => " It holds none at all, so check the account and the region.".into(),
            _ => format!(" The sets are {}.", crate::text::list(names)),
        };
        return Err(BadInput::new(
            "stack_sets",
            format!("there is no StackSet {name} in this account and region.{hint}"),
        ));
    }
    Ok(found)
}

/// For a plain stack that matches none of the policy's `listed` names. It may well exist, which is too costly
/// to find out.
pub fn unlisted_stack(
    name: &SetName,
    listed: &BTreeSet<&NamePattern>,
    on_record: &BTreeSet<&str>,
) -> BadInput {
    let whole_names = listed.iter().filter(|it| !it.has_wildcard()).map(|it| it.as_str());
    let hint = match suggestion(name.as_str(), &Vec::from_iter(whole_names.chain(on_record.iter().copied())))
    {
        hint if !hint.is_empty() => hint,
        _ if listed.is_empty() => " A plain stack is repaired only once it is listed there.".into(),
        _ => format!(" It lists {}.", crate::text::list(listed)),
    };
    BadInput::new("stacks", format!("the policy does not list {name} under `stacks`.{hint}"))
}

pub fn find_ou(typed: &str, tree: &Tree) -> Result<OuId, BadInput> {
    let path = format!("/{}", typed.trim_matches('/'));
    // A slash at the end may also belong to the OU's name.
    let readings = [path.as_str(), typed, without_trailing_slash(typed)];
    let is_named =
        |ou: &&OuId| ou.as_str() == typed || !typed.is_empty() && readings.contains(&tree.label(ou).as_str());
    let mut found = tree.0.keys().filter(is_named);
    match (found.next(), found.next()) {
        (Some(ou), None) => Ok(ou.clone()),
        (Some(one), Some(other)) => {
            Err(BadInput::new("ous", format!("{typed:?} could be {one} or {other}; give the id")))
        }
        (None, _) => {
            let paths: Vec<_> = tree.0.keys().map(|ou| tree.label(ou)).collect();
            let without_parents = paths.iter().find(|it| it.to_lowercase().ends_with(&path.to_lowercase()));
            let hint = match without_parents.filter(|_| !typed.is_empty()) {
                Some(whole) => format!(" Did you mean {whole:?}?"),
                None if typed.parse::<OuId>().is_ok() => nearest(typed, tree.0.keys(), |id| id.as_str())
                    .map_or(String::new(), |id| format!(" Did you mean {id} ({})?", tree.label(id))),
                None if typed.is_empty() => String::new(),
                None => suggestion(&path, &paths),
            };
            let hint = if hint.is_empty() { " Give its path from the root, or its id." } else { &hint };
            Err(BadInput::new("ous", format!("there is no OU {typed:?}.{hint}")))
        }
    }
}

/// By id, or by name. Letter case counts only where it tells two accounts apart.
pub fn find_account(typed: &str, members: &[Account]) -> Result<AccountId, BadInput> {
    if let Ok(id) = AccountId::from_typed(typed) {
        return Ok(id);
    }
    let typed = typed.trim();
    let mut found: Vec<_> =
        members.iter().filter(|it| it.name.to_lowercase() == typed.to_lowercase()).collect();
    if found.iter().any(|account| account.name == typed) {
        found.retain(|account| account.name == typed);
    }
    let problem = match found[..] {
        [account] => return Ok(account.id.clone()),
        [] => {
            let names: Vec<_> = members.iter().map(|account| &account.name).collect();
            format!(
                "{typed:?} is not an account id, and no account has that name.{}",
                suggestion(typed, &names)
            )
        }
        _ => format!(
            "several accounts are named {typed:?}: {}. Give the id",
            crate::text::list(found.iter().map(|it| &it.id))
        ),
    };
    Err(BadInput::new("accounts", problem))
}

pub fn unknown_account<'a>(id: &AccountId, known: impl IntoIterator<Item = &'a Account>) -> BadInput {
    let hint = match nearest(id.as_str(), known, |account| account.id.as_str()) {
        Some(account) if account.name.is_empty() => format!("Did you mean {}?", account.id),
        Some(account) => format!("Did you mean {} ({})?", account.id, clip(&account.name, 60)),
        None => "Check the id against `aws organizations list-accounts`.".into(),
    };
    BadInput::new(
        "accounts",
        format!("account {id} is not in the organization, and has no instance or open finding. {hint}"),
    )
}

/// Empty unless the region looks like a slip. Those in use come before the rest of AWS's.
pub fn region_hint<'a>(typed: &Region, in_use: impl IntoIterator<Item = &'a Region>) -> String {
    let mut candidates: Vec<&str> = in_use.into_iter().map(Region::as_str).collect();
    candidates.extend(aws_regions().map(|name| -> &str { name }));
    let meant = nearest(typed.as_str(), candidates, |name| name).filter(|_| is_extra_region(typed));
    meant.map_or(String::new(), |name| format!(" Did you mean {name}?"))
}

/// For a hub that may have been pointed at the wrong place.
pub fn no_sets(account: &str, region: &str) -> String {
    let hint = region.parse().map(|region| region_hint(&region, [])).unwrap_or_default();
    format!(
        "account {account} holds no StackSet in {region}.{hint} A set is seen only in the region where it was \
         made, and a service-managed one only from the management account or a delegated administrator"
    )
}
