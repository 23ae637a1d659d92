//! The reference organization for benchmarks, at any size.

use std::sync::Arc;

use serde::Serialize;

use super::SetSpec;
use crate::stacks::DormantStack;
use crate::{Instance, ROOT, Sim, templates};

const OUS: usize = 10;
const SETS_ON_EVERY_OU: usize = 20;
const REGIONS: [&str; 4] = ["us-east-1", "us-west-2", "eu-west-1", "eu-central-1"];

#[derive(Debug, Clone, Serialize)]
pub struct Generated {
    /// `Unit-00` to `Unit-09`, under the root.
    pub ous: Vec<String>,
    /// Dealt out in turn: account `n` is in OU `n % 10`.
    pub accounts: Vec<String>,
    pub regions: Vec<String>,
    /// `shared-00` to `shared-19`, on every OU.
    pub shared_sets: Vec<String>,
    /// `unit-00` and `unit-01`, on the first and on the second OU.
    pub unit_sets: Vec<String>,
}

impl Sim {
    /// Adds `accounts` accounts in 10 OUs, and 22 service-managed sets of
    /// [`templates::STATELESS`] in 4 regions. 500 accounts make 40,400 instances.
    pub fn generate(&mut self, accounts: usize) -> Generated {
        let ous: Vec<String> =
            (0..OUS).map(|number| self.add_ou(ROOT, &format!("Unit-{number:02}"))).collect();
        let shared_sets: Vec<String> =
            (0..SETS_ON_EVERY_OU).map(|number| format!("shared-{number:02}")).collect();
        let unit_sets: Vec<String> = (0..2).map(|number| format!("unit-{number:02}")).collect();
        let every_ou: Vec<&str> = ous.iter().map(String::as_str).collect();
        let on_every_ou = shared_sets.iter().map(|set| (set, every_ou.as_slice()));
        // The OUs are still empty, so these deployments only make them targets.
        for (set, targets) in on_every_ou.chain(unit_sets.iter().zip(every_ou.chunks(1))) {
            self.add_set(SetSpec::service_managed(set, templates::STATELESS).parameter("Release", "1"));
            self.deploy(set, targets, &REGIONS);
        }
        let accounts: Vec<String> = (0..accounts)
            .map(|number| self.add_account(&ous[number % OUS], &format!("account-{number:04}")))
            .collect();
        for set in shared_sets.iter().chain(&unit_sets) {
            self.populate(self.set_index(set), &accounts);
        }
        Generated { ous, accounts, regions: REGIONS.map(String::from).into(), shared_sets, unit_sets }
    }

    /// Forgets all that has happened in a generated account, such as its drift results, to free their memory.
    pub fn reset_generated_account(&mut self, account: &str) {
        self.account_mut(account).estate.reset();
    }

    /// Records the instances, and leaves their stacks to be instantiated when they are first read.
    fn populate(&mut self, index: usize, accounts: &[String]) {
        let set = &self.sets[index];
        let (name, definition): (Arc<str>, _) = (set.name.as_str().into(), set.definition.clone());
        let operation = set.operations[0].id.clone();
        for account in accounts {
            let ou = self.org.parent(account).unwrap_or_default().to_string();
            if !self.sets[index].targets.contains_key(&ou) {
                continue;
            }
            for region in REGIONS {
                let stack_name = format!("StackSet-{name}-{}", self.ids.uuid());
                let id = self.new_stack_id(account, region, &stack_name);
                self.sets[index].insert(Instance {
                    stack_id: Some(id.clone()),
                    status: "CURRENT",
                    detailed_status: "SUCCEEDED",
                    last_operation_id: operation.clone(),
                    ..Instance::pending(account, region, &ou)
                });
                let stack = DormantStack {
                    id,
                    stack_set: name.clone(),
                    definition: definition.clone(),
                    created: self.now,
                };
                self.account_mut(account).estate.dormant.push(stack);
            }
        }
    }
}
