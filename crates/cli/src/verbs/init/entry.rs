//! One set's lines in a first policy, inferred from its targets and instances.

use std::{collections::BTreeSet, fmt::Display};

use stackmend_core::{
    model::{Account, AccountId, AccountState, Instance, OuId, Region, StackSet},
    template::TemplateOutline,
    text::list,
};

use super::yaml_text::{for_comment, is_kept_as_it_is, scalar};
use crate::{policy::file::REVIEW, terraform::DeclaredSet, view::names::Names};

pub struct Entry<'a> {
    pub set: &'a StackSet,
    pub instances: &'a [Instance],
    pub names: &'a Names,
    pub management_account: &'a AccountId,
    /// The order of its latest deployment that had one.
    pub last_region_order: Vec<Region>,
    pub in_terraform: Option<&'a DeclaredSet>,
}

pub fn flow_list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    format!("[{}]", items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", "))
}

fn review(text: impl Display) -> String {
    format!("{REVIEW} {}", for_comment(&text.to_string()))
}

impl Entry<'_> {
    pub fn regions(&self) -> BTreeSet<Region> {
        if self.set.service_managed {
            self.set.targets.values().flatten().cloned().collect()
        } else {
            self.instances.iter().map(|instance| instance.region.clone()).collect()
        }
    }

    pub fn lines(&self) -> Vec<String> {
        let targets = if self.set.service_managed { self.service_managed() } else { self.self_managed() };
        targets.into_iter().chain(self.on_removal().or_else(|| self.keep_data())).collect()
    }

    /// Left out, it follows the set's own setting. Only Terraform knows of `retain_stack`.
    fn on_removal(&self) -> Option<String> {
        let declared = self.in_terraform.filter(|declared| declared.retains())?;
        let why = match declared.retains_in_part() {
            true => review("Terraform retains only some of this set's stacks, and this retains all."),
            false => "# As in Terraform.".into(),
        };
        Some(format!("on_removal: retain  {why}"))
    }

    fn keep_data(&self) -> Option<String> {
        let template = TemplateOutline::of(self.set.template_body.clone()).ok()?.parsed();
        let data = Some(template.unretained_data()).filter(|data| !data.is_empty())?;
        let cannot_be_edited = template.may_hide_resources()
            || data.iter().any(|it| it.type_name == "AWS::CloudFormation::Stack");
        let names = for_comment(&list(data.iter().map(|it| &it.logical_id)));
        Some(match (self.set.deletes_stacks_by_itself(), cannot_be_edited) {
            (true, _) => format!(
                "# on_removal: keep-data  {}",
                review(format!(
                    "auto-deployment would delete {names} first. `stackmend policy check` says what to change."
                ))
            ),
            (false, true) => return None,
            (false, false) => {
                format!("on_removal: keep-data  # A removal deletes the stack, and keeps {names}.")
            }
        })
    }

    fn regions_line(&self) -> String {
        let in_terraform = self.in_terraform.into_iter().flat_map(DeclaredSet::region_order);
        let order: Vec<_> = in_terraform.chain(self.last_region_order.iter().map(Region::as_str)).collect();
        let rank = |region: &Region| order.iter().position(|listed| *listed == region.as_str());
        let mut regions = Vec::from_iter(self.regions());
        regions.sort_by_key(|region| rank(region).unwrap_or(usize::MAX));
        let remark = match &regions[..] {
            [] | [_] => "",
            [first, ..] if rank(first).is_some() => {
                "  # Deployed in this order, as the set's RegionOrder had it."
            }
            _ => "  # Deployed in this order. If the others need one region, put it first.",
        };
        format!("  regions: {}{remark}", flow_list(&regions))
    }

    fn service_managed(&self) -> Vec<String> {
        let (targets, tree) = (&self.set.targets, &self.names.tree);
        let (mut ous, gone): (Vec<_>, Vec<_>) = targets.keys().partition(|ou| tree.0.contains_key(ou));
        ous.sort_by_key(|ou| tree.label(ou));
        let wanted = |account: &Account| -> BTreeSet<&Region> {
            let reachable = account.state == AccountState::Active && account.id != *self.management_account;
            self.set.targeted_regions(&account.ancestry).filter(|_| reachable).collect()
        };
        let mut lines: Vec<_> =
            gone.iter().map(|ou| review(format!("the set targets {ou}, which no longer exists."))).collect();
        let regions = self.regions();
        if ous.is_empty() || regions.is_empty() {
            lines.push("# The set targets no OU. With no `targets`, its scope is only reported.".into());
        } else if ous.iter().any(|ou| targets[ou] != regions) {
            lines.push(format!(
                "targets: live  {}",
                review("its OUs have different regions, so this follows the set itself.")
            ));
        } else {
            lines.extend(["targets:".into(), "  ous:".into()]);
            lines.extend(ous.iter().map(|ou| format!("    - {}", self.ou(ou))));
            lines.push(self.regions_line());
        }

        let present = self.present();
        let (mut bare, mut remarks) = (Vec::new(), Vec::new());
        for account in self.names.accounts.values() {
            let (wanted, has) = (wanted(account), present(&account.id));
            let who = self.names.describe(&account.id);
            if has.is_empty() && !wanted.is_empty() {
                let why = review(format!("{who} has no instance, which shows as missing."));
                bare.push(format!("#     - \"{}\"  {why}", account.id));
            } else if !wanted.is_subset(&has) {
                remarks.push(review(format!(
                    "{who} has no instance in {}, which shows as missing.",
                    list(&wanted - &has)
                )));
            }
            if !has.is_subset(&wanted) && account.state != AccountState::Inactive {
                remarks.push(review(format!(
                    "{who} has an instance outside these targets, in {}.",
                    list(&has - &wanted)
                )));
            }
        }
        if !bare.is_empty() {
            let offer =
                "# If an account is meant to have no instance, uncomment these two lines and its own.";
            lines.extend([offer, "# exclude:", "#   accounts:"].map(String::from));
        }
        [lines, bare, remarks].concat()
    }

    fn self_managed(&self) -> Vec<String> {
        let (regions, present) = (self.regions(), self.present());
        if regions.is_empty() {
            return vec!["# The set has no instance. With no `targets`, none is created.".into()];
        }
        let why = review(
            "self-managed, so these are the accounts with an instance today. `ous` can stand in their place.",
        );
        let mut lines = vec![format!("targets:  {why}"), "  accounts:".into()];
        for id in self.instances.iter().map(|instance| &instance.account).collect::<BTreeSet<_>>() {
            let (who, lacking) = (self.names.describe(id), &regions.iter().collect() - &present(id));
            let comment = match self.names.accounts.get(id).map(|account| account.state) {
                Some(AccountState::Closed | AccountState::Left) => {
                    review(format!("{who} is closed, or outside the organization."))
                }
                _ if !lacking.is_empty() => {
                    review(format!("{who} has no instance in {}, which shows as missing.", list(lacking)))
                }
                _ => format!("# {}", for_comment(&who)),
            };
            lines.push(format!("    - \"{id}\"  {comment}"));
        }
        lines.push(self.regions_line());
        lines
    }

    /// Gives the regions in which an account has an instance.
    fn present<'s>(&'s self) -> impl Fn(&AccountId) -> BTreeSet<&'s Region> {
        let mut by_account = std::collections::BTreeMap::<_, BTreeSet<_>>::new();
        for instance in self.instances {
            by_account.entry(&instance.account).or_default().insert(&instance.region);
        }
        move |id| by_account.get(id).cloned().unwrap_or_default()
    }

    /// By its path, unless that is ambiguous or holds what a file should not.
    fn ou(&self, ou: &OuId) -> String {
        let tree = &self.names.tree;
        let path = tree.label(ou);
        let is_unique = tree.0.keys().all(|other| other == ou || tree.label(other) != path);
        if is_unique && is_kept_as_it_is(&path) {
            scalar(&path)
        } else {
            format!("{ou}  # {}", for_comment(&path))
        }
    }
}
