//! What exists in AWS, and finding in it what a policy names. An error is the message for the user.

use std::collections::BTreeMap;

use super::problem::{closest, code_list, did_you_mean, quote};
use crate::{
    model::{Account, AccountId, AccountState, OuId, SetRef, StackSet, Tree, without_trailing_slash},
    template::TemplateOutline,
};

/// What a draft is pinned against.
#[derive(Debug, Clone)]
pub struct Directory {
    pub management_account: AccountId,
    pub tree: Tree,
    pub accounts: BTreeMap<AccountId, Account>,
    /// The sets of both `CallAs` namespaces.
    pub sets: Vec<SetFacts>,
}

#[derive(Debug, Clone)]
pub struct SetFacts {
    pub set: SetRef,
    pub service_managed: bool,
    /// None where it was not read, or cannot be parsed.
    pub template: Option<TemplateOutline>,
    /// The set, if auto-deployment deletes its stacks.
    pub auto_deleting: Option<StackSet>,
}

impl Directory {
    pub(super) fn has_account(&self, id: &AccountId) -> bool {
        *id == self.management_account
            || self.accounts.get(id).is_some_and(|account| account.state != AccountState::Left)
    }

    /// The set with this name or id.
    pub(super) fn find_set(&self, reference: &str) -> Result<&SetFacts, String> {
        let named =
            |facts: &&SetFacts| facts.set.id.name() == reference || facts.set.id.is_set_with_id(reference);
        match self.sets.iter().filter(named).collect::<Vec<_>>()[..] {
            [only] => Ok(only),
            [] => {
                let advice = closest(reference, self.sets.iter().map(|facts| facts.set.id.name()))
                    .map_or_else(
                        || "Check the name, and that this is the hub's account and region.".into(),
                        did_you_mean,
                    );
                Err(format!("there is no StackSet {}. {advice}", quote(reference)))
            }
            ref several => {
                let describe = |facts: &&SetFacts| {
                    let call_as = if facts.set.delegated { "DELEGATED_ADMIN" } else { "SELF" };
                    format!("{} ({call_as})", code_list([&*facts.set.id.to_string()]))
                };
                Err(format!(
                    "the StackSet {} exists in both CallAs namespaces. Write its id in place of its name: {}.",
                    quote(reference),
                    several.iter().map(describe).collect::<Vec<_>>().join(" or ")
                ))
            }
        }
    }
}

pub(super) fn as_ou_id(reference: &str) -> Option<OuId> {
    reference.trim().to_ascii_lowercase().parse().ok()
}

/// A path without the differences that people overlook.
pub(super) fn tidied(path: &str) -> String {
    format!("/{}", path.trim().trim_matches('/').trim()).to_lowercase()
}

/// OUs by path. Whole paths are compared and never split, because an OU's name may contain `/`.
pub(super) struct OuPaths<'d> {
    tree: &'d Tree,
    by_path: BTreeMap<String, Vec<&'d OuId>>,
}

impl<'d> OuPaths<'d> {
    pub fn new(tree: &'d Tree) -> Self {
        let mut by_path = BTreeMap::<_, Vec<_>>::new();
        for id in tree.0.keys() {
            by_path.entry(tree.label(id)).or_default().push(id);
        }
        Self { tree, by_path }
    }

    pub fn has(&self, path: &str) -> bool {
        self.by_path.contains_key(path)
    }

    /// The path without a slash at its end, unless that is part of an OU's name.
    pub fn spelling<'p>(&self, path: &'p str) -> &'p str {
        if self.has(path) { path } else { without_trailing_slash(path) }
    }

    /// The OU with this path or id.
    pub fn find(&self, reference: &str) -> Result<OuId, String> {
        if let Some(id) = as_ou_id(reference) {
            return if self.tree.0.contains_key(&id) { Ok(id) } else { Err(self.unknown_id(&id)) };
        }
        match self.by_path.get(self.spelling(reference)).map(Vec::as_slice) {
            Some(&[only]) => Ok(only.clone()),
            Some(several) => Err(self.ambiguous(reference, several)),
            None => Err(self.unknown_path(reference)),
        }
    }

    fn unknown_id(&self, id: &OuId) -> String {
        let advice = closest(id.as_str(), self.tree.0.keys().map(OuId::as_str))
            .map_or_else(|| "Check the id, or write the OU's path.".into(), did_you_mean);
        format!("the organization has no OU {}. {advice}", quote(id.as_str()))
    }

    fn unknown_path(&self, reference: &str) -> String {
        let paths = || self.by_path.keys().map(String::as_str);
        let tidied = tidied(reference);
        let alike = self.by_path.iter().filter(|(path, _)| path.to_lowercase() == tidied);
        let alike: Vec<_> = alike.flat_map(|(_, ids)| ids).copied().collect();
        if alike.len() > 1 {
            return self.ambiguous(reference, &alike);
        }
        // The console shows the root as "Root", and people leave out an OU's parents.
        let rootless = tidied.strip_prefix("/root").filter(|rest| rest.is_empty() || rest.starts_with('/'));
        let suggestion = paths()
            .find(|path| path.to_lowercase() == tidied)
            .or_else(|| closest(rootless?, paths()))
            .or_else(|| paths().find(|path| path.to_lowercase().ends_with(&tidied)))
            .or_else(|| closest(&tidied, paths()));
        let advice = suggestion.map_or_else(
            || "Write its path from the root, such as `/Workloads/Prod`, or its id.".into(),
            did_you_mean,
        );
        format!("the organization has no OU {}. {advice}", quote(reference))
    }

    fn ambiguous(&self, reference: &str, ids: &[&OuId]) -> String {
        let describe = |id: &&OuId| format!("`{id}` (named {})", quote(&self.tree.0[*id].name));
        let candidates = ids.iter().map(describe).collect::<Vec<_>>().join(" or ");
        format!("the OU path {} is ambiguous. Write the id instead: {candidates}.", quote(reference))
    }
}
