//! The simulation's own model of a policy: what it pushes, and what the oracle judges by.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::{
    calendar::Calendar,
    templates::{DECLARED, TIER},
};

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
    pub calendar: Option<Calendar>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Rules {
    pub mode: Mode,
    /// By OU.
    pub modes: BTreeMap<String, Mode>,
    pub targets: Targets,
    /// An OU with regions of its own, as a second entry beside declared targets.
    pub further_target: Option<(String, Vec<String>)>,
    pub naming: Naming,
    pub excluded_account: Option<String>,
    /// None leaves it to the set's own setting.
    pub retains: Option<bool>,
    /// `on_removal: keep-data`, whatever `retains` says.
    pub keeps_data: bool,
    /// The OU under which the tier is overridden, and a number that tells the values apart.
    pub tier: Option<(String, u32)>,
    pub requires_tag: bool,
    pub allow: BTreeSet<&'static str>,
    pub disposable: BTreeSet<&'static str>,
    pub depends_on: Option<String>,
}

/// How the policy names a set. The last two come with a further pattern that would tear the set down if it won.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Naming {
    Name,
    NameAfterAPattern,
    FirstOfTwoPatterns,
}

/// The strictest comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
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
            calendar: None,
        }
    }

    pub fn text(&self) -> String {
        // The keys are written in this map's order, in which a shorter pattern comes first.
        let mut sets = BTreeMap::new();
        for (name, rules) in &self.sets {
            let (short, long) = (format!("{}*", &name[..3]), format!("{}*", &name[..5]));
            let (key, loser) = match rules.naming {
                Naming::Name => (name.clone(), None),
                Naming::NameAfterAPattern => (name.clone(), Some(short)),
                Naming::FirstOfTwoPatterns => (short, Some(long)),
            };
            sets.insert(key, rules.document());
            sets.extend(loser.map(|key| (key, json!({"mode": "auto", "targets": "none"}))));
        }
        let limits = json!({"removal_accounts_per_day": self.removal_cap, "grace": format!("{}m", self.grace_minutes)});
        let mut document = json!({"version": 1, "limits": limits, "stack_sets": sets});
        if let Some(ou) = &self.protected_ou {
            document["protected"] = json!({"ous": [ou]});
        }
        if let Some(account) = &self.ignored_account {
            document["ignore"] = json!([{"accounts": [account]}]);
        }
        if let Some((ou, mode)) = &self.listed_stack {
            let mode = mode.word();
            document["stacks"] =
                json!([{"names": ["tool*"], "ous": [ou], "regions": [crate::REGIONS[0]], "mode": mode}]);
        }
        self.calendar.iter().for_each(|calendar| calendar.add_to(&mut document));
        document.to_string()
    }
}

impl Mode {
    fn word(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl Rules {
    pub fn auto(targets: Targets) -> Self {
        Self {
            mode: Mode::Auto,
            modes: BTreeMap::new(),
            targets,
            further_target: None,
            naming: Naming::Name,
            excluded_account: None,
            retains: None,
            keeps_data: false,
            tier: None,
            requires_tag: false,
            allow: BTreeSet::new(),
            disposable: BTreeSet::new(),
            depends_on: None,
        }
    }

    /// `ancestry` starts with the nearest OU.
    pub fn mode_under(&self, ancestry: &[String]) -> Mode {
        ancestry.iter().find_map(|ou| self.modes.get(ou)).copied().unwrap_or(self.mode)
    }

    pub fn strictest_mode(&self) -> Mode {
        self.modes.values().copied().fold(self.mode, Mode::min)
    }

    /// Each declared OU with each of its regions, in the order of the file.
    pub fn declared(&self) -> impl Iterator<Item = (&String, &String)> {
        let declared = match &self.targets {
            Targets::Declared { ous, regions } if !ous.is_empty() => Some((ous, regions)),
            _ => None,
        };
        let first = declared.into_iter().flat_map(|(ous, regions)| {
            regions.iter().flat_map(move |region| ous.iter().map(move |ou| (ou, region)))
        });
        let further = declared.and(self.further_target.as_ref()).into_iter();
        first.chain(further.flat_map(|(ou, regions)| regions.iter().map(move |region| (ou, region))))
    }

    /// The override that an account with this ancestry should have.
    pub fn tier_under(&self, ancestry: &[String]) -> Option<String> {
        let (ou, number) = self.tier.as_ref()?;
        ancestry.contains(ou).then(|| format!("{DECLARED}{number}"))
    }

    fn document(&self) -> Value {
        let targets = match &self.targets {
            Targets::Declared { ous, .. } if ous.is_empty() => json!("none"),
            Targets::Declared { ous, regions } => match &self.further_target {
                Some((ou, own)) => json!([{"ous": ous, "regions": regions}, {"ous": [ou], "regions": own}]),
                None => json!({"ous": ous, "regions": regions}),
            },
            Targets::Live => json!("live"),
        };
        let mut document = json!({
            "mode": self.mode.word(), "targets": targets, "allow": self.allow,
        });
        if !self.modes.is_empty() {
            document["modes"] = self.modes.iter().map(|(ou, mode)| (ou.clone(), mode.word())).collect();
        }
        if let Some(retains) = self.retains {
            document["on_removal"] = json!(if retains { "retain" } else { "delete" });
        }
        if self.keeps_data {
            document["on_removal"] = json!("keep-data");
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
