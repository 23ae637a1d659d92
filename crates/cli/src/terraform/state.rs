//! The StackSets in the output of `terraform show -json`.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::{self, Read},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use stackmend_core::model::SetRef;

use super::{
    attribute::{Overrides, Texts},
    document,
    plan::PlannedChange,
};

/// States of tens of thousands of resources stay well under this.
const MOST_BYTES: u64 = 512 << 20;

pub struct State {
    pub sets: BTreeMap<String, DeclaredSet>,
    /// In a plan, the address of a resource whose targets or overrides are known only after the apply.
    pub undecided: Option<String>,
    /// None unless it is a plan.
    pub planned: Option<Vec<PlannedChange>>,
}

#[derive(Default)]
pub struct DeclaredSet {
    /// Of the set resources that have this name.
    pub ids: BTreeSet<String>,
    pub(super) delegated: bool,
    pub deployments: Vec<Deployment>,
    pub(super) retains_on_account_removal: bool,
    /// The `region_order` of the set resource.
    pub(super) order: Texts,
}

/// One instance resource.
pub struct Deployment {
    pub ous: Texts,
    pub accounts: Texts,
    pub filter: Texts,
    pub has_accounts_url: bool,
    pub regions: Texts,
    pub(super) order: Texts,
    pub(super) overrides: Overrides,
    pub(super) retains: bool,
}

impl Deployment {
    pub fn is_unplaced(&self) -> bool {
        self.regions.is_empty() || self.ous.is_empty() && self.accounts.is_empty()
    }
}

impl State {
    pub fn read(path: &Path) -> Result<Self> {
        Self::read_file(path, false)
    }

    /// A plan gives the state that its apply would leave.
    pub fn read_state_or_plan(path: &Path) -> Result<Self> {
        Self::read_file(path, true)
    }

    pub fn read_plan(path: &Path) -> Result<Vec<PlannedChange>> {
        Self::read_file(path, true)?.planned.with_context(|| {
            format!("{} is a state, and has no change in it. Run `terraform plan -out next`, and give the output of `terraform show -json next`", path.display())
        })
    }

    fn read_file(path: &Path, takes_plan: bool) -> Result<Self> {
        let read = || {
            let input: Box<dyn Read> =
                if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
            let mut input = input.take(MOST_BYTES + 1);
            let state = document::read(&mut input, takes_plan);
            ensure!(input.limit() > 0, "it is larger than the limit of {} MiB", MOST_BYTES >> 20);
            state
        };
        read().with_context(|| format!("the Terraform state {} cannot be used", path.display()))
    }
}

impl DeclaredSet {
    /// From the values of resources in a nested module, each under the end of its type's name.
    #[cfg(test)]
    pub(super) fn of(resources: &[(&str, serde_json::Value)]) -> Self {
        use serde_json::json;

        let resources = resources.iter().cloned().map(|(kind, mut values)| {
            values[if kind == "set" { "name" } else { "stack_set_name" }] = json!("baseline");
            let type_name = format!("aws_cloudformation_stack_{kind}");
            json!({"address": "a", "mode": "managed", "type": type_name, "values": values})
        });
        let inner = json!({"child_modules": [{"resources": Vec::from_iter(resources)}]});
        let state = json!({"format_version": "1.0", "values": {"root_module": {"child_modules": [inner]}}});
        document::read(state.to_string().as_bytes(), false).unwrap().sets.remove("baseline").unwrap()
    }

    /// Takes in what further resources say of the set.
    pub(super) fn add(&mut self, mut other: Self) {
        self.ids.extend(other.ids);
        self.delegated |= other.delegated;
        self.retains_on_account_removal |= other.retains_on_account_removal;
        self.order = other.order.or(std::mem::take(&mut self.order));
        // The longer list stays where it is, so that it is never in memory twice.
        if self.deployments.len() < other.deployments.len() {
            std::mem::swap(&mut self.deployments, &mut other.deployments);
        }
        self.deployments.append(&mut other.deployments);
    }

    /// Which of the hub's sets of this name it is.
    pub fn pick<'a>(&self, named: &[&'a SetRef]) -> Option<&'a SetRef> {
        let is_it = |set: &&SetRef| match self.ids.is_empty() {
            true => named.len() == 1 || set.delegated == self.delegated,
            false => self.ids.contains(&set.id.to_string()),
        };
        named.iter().copied().find(is_it)
    }

    /// A policy has one `on_removal` for a set, so one resource that keeps its stacks speaks for all.
    pub fn retains(&self) -> bool {
        self.retains_on_account_removal || self.deployments.iter().any(|deployment| deployment.retains)
    }

    pub fn retains_in_part(&self) -> bool {
        self.retains()
            && !self.retains_on_account_removal
            && self.deployments.iter().any(|deployment| !deployment.retains)
    }

    /// Every region that a `region_order` names, once. Where they disagree, the fullest order wins.
    pub fn region_order(&self) -> Vec<&str> {
        let mut orders: Vec<_> =
            self.deployments.iter().map(|deployment| &deployment.order).chain([&self.order]).collect();
        orders.sort_by_key(|order| Reverse(order.iter().count()));
        let mut seen = BTreeSet::new();
        orders.into_iter().flat_map(Texts::iter).filter(|region| seen.insert(*region)).collect()
    }
}

impl Deployment {
    pub fn intersects(&self) -> bool {
        self.filter.first() == Some("INTERSECTION")
    }
}
