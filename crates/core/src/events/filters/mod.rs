//! Whether filters mean anything. One that matches nothing would look like a healthy organization.

mod names;
mod search;
#[cfg(test)]
mod tests;

pub use self::{
    names::{find_account, find_ou, find_sets, no_sets, region_hint, unknown_account, unlisted_stack},
    search::Search,
};
use super::input::BadInput;
use crate::{
    model::{Account, Owner, Region, Scope, Tree},
    text::list,
};

/// A stack that the filters let through.
pub struct Selected<'a> {
    pub owner: &'a Owner,
    pub account: &'a Account,
    pub region: &'a Region,
}

/// For a list that a janitor acts on. There every single value must select a stack: one that selects none
/// may stand in place of one that would.
pub fn require_a_stack_for_each(scope: &Scope, tree: &Tree, stacks: &[Selected]) -> Result<(), BadInput> {
    let require = |key: &str, idle: Vec<String>| match idle.is_empty() {
        true => Ok(()),
        false => Err(BadInput::new(
            key,
            format!("no stack passes the filters for {}. Correct that value, or leave it out", list(idle)),
        )),
    };
    let regions = scope.regions.iter().flatten().filter(|it| stacks.iter().all(|stack| stack.region != *it));
    require("regions", regions.map(ToString::to_string).collect())?;
    let accounts =
        scope.accounts.iter().flatten().filter(|id| stacks.iter().all(|stack| stack.account.id != **id));
    require("accounts", accounts.map(ToString::to_string).collect())?;
    let ous =
        scope.ous.iter().flatten().filter(|ou| stacks.iter().all(|it| !it.account.ancestry.contains(ou)));
    require("ous", ous.map(|ou| tree.label(ou)).collect())?;
    let plain_names = || stacks.iter().filter_map(|stack| stack.owner.plain_stack_name());
    let patterns = scope.stacks.iter().flatten().filter(|it| !plain_names().any(|name| it.matches(name)));
    require("stacks", patterns.map(ToString::to_string).collect())?;
    // A name can stand for a set in each namespace, and one of them is enough.
    let names = scope.sets.iter().flatten().map(|set| set.id.name());
    let names = names.filter(|name| stacks.iter().all(|stack| stack.owner.set_name() != Some(*name)));
    require("stack_sets", names.map(String::from).collect())
}
