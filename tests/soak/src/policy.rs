//! The simulation's own model of a policy: what it pushes, and what the oracle judges by.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::templates::{DECLARED, TIER};

#[derive(Debug, Clone, PartialEq)]
pub struct Policy {
    pub protected_ou: Option<String>,
    /// An account in which nothing is repaired.
    pub ignored_account: Option<String>,
    pub removal_cap: usize,
    pub grace_minutes: i64,
    pub sets: BTreeMap<String, Rules>,
    /// The OU under which [`LISTED_STACK`] is listed, in the first region.
    pub listed_stack: Option<(String, Mode)>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Rules {
    pub mode: Mode,
    pub targets: Targets,
    pub excluded_account: Option<String>,
    /// None leaves it to the set's own setting.
    pub retains: Option<bool>,
    /// The OU under which the tier is overridden, and a number that tells the values apart.
    pub tier: Option<(String, u32)>,
    pub requires_tag: bool,
    pub allow: BTreeSet<&'static str>,
    pub disposable: BTreeSet<&'static str>,
    pub depends_on: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Report,
    Approve,
    Auto,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Targets {
    /// With no OU, the set is to be torn down.
    Declared {
        ous: BTreeSet<String>,
        regions: Vec<String>,
    },
    Live,
}

pub const LISTED_STACK: &str = "toolkit";
pub const REQUIRED_TAG: &str = "owner";
pub const ALLOWANCES: [&str; 8] = [
    "continue-rollback",
    "revert-resource",
    "sync-stack",
    "rebuild-instance",
    "clear-override",
    "tag-set",
    "delete-data",
    "recreate-removed",
];

impl Policy {
    pub fn of(sets: BTreeMap<String, Rules>) -> Self {
        Self {
            protected_ou: None,
            ignored_account: None,
            removal_cap: 5,
            grace_minutes: 0,
            sets,
            listed_stack: None,
        }
    }

    pub fn text(&self) -> String {
        let sets: BTreeMap<_, _> = self.sets.iter().map(|(name, rules)| (name, rules.document())).collect();
        let limits = json!({"removal_accounts_per_day": self.removal_cap, "grace": format!("{}m", self.grace_minutes)});
        let mut document = json!({"version": 1, "limits": limits, "stack_sets": sets});
        if let Some(ou) = &self.protected_ou {
            document["protected"] = json!({"ous": [ou]});
        }
        if let Some(account) = &self.ignored_account {
            document["ignore"] = json!([{"accounts": [account]}]);
        }
        if let Some((ou, mode)) = &self.listed_stack {
            let mode = format!("{mode:?}").to_lowercase();
            document["stacks"] =
                json!([{"names": ["tool*"], "ous": [ou], "regions": [crate::REGIONS[0]], "mode": mode}]);
        }
        document.to_string()
    }
}

impl Rules {
    pub fn auto(targets: Targets) -> Self {
        Self {
            mode: Mode::Auto,
            targets,
            excluded_account: None,
            retains: None,
            tier: None,
            requires_tag: false,
            allow: BTreeSet::new(),
            disposable: BTreeSet::new(),
            depends_on: None,
        }
    }

    /// The override that an account with this ancestry should have.
    pub fn tier_under(&self, ancestry: &[String]) -> Option<String> {
        let (ou, number) = self.tier.as_ref()?;
        ancestry.contains(ou).then(|| format!("{DECLARED}{number}"))
    }

    fn document(&self) -> Value {
        let targets = match &self.targets {
            Targets::Declared { ous, .. } if ous.is_empty() => json!("none"),
            Targets::Declared { ous, regions } => json!({"ous": ous, "regions": regions}),
            Targets::Live => json!("live"),
        };
        let mut document = json!({
            "mode": format!("{:?}", self.mode).to_lowercase(), "targets": targets, "allow": self.allow,
        });
        if let Some(retains) = self.retains {
            document["on_removal"] = json!(if retains { "retain" } else { "delete" });
        }
        if !self.disposable.is_empty() {
            document["disposable"] = json!(self.disposable);
        }
        if let Some(account) = &self.excluded_account {
            document["exclude"] = json!({"accounts": [account]});
        }
        if let Some((ou, number)) = &self.tier {
            document["parameters"] = json!([{"ous": [ou], "values": {TIER: format!("{DECLARED}{number}")}}]);
        }
        if let Some(set) = &self.depends_on {
            document["depends_on"] = json!([set]);
        }
        if self.requires_tag {
            document["required_tags"] = json!({REQUIRED_TAG: "platform"});
        }
        document
    }
}
