//! What AWS does by itself when an account joins, moves or leaves.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Action, Operation, Place, Preferences, Reach, StackSet, Work};
use crate::ids::Ids;
use crate::{Actor, Sim};

const MAX_DEPENDENCY_DEPTH: i32 = 10;

impl Sim {
    /// `before` is the account's ancestry before the change. Account filters are ignored, and a move
    /// between two targets deletes the stack and creates another.
    pub(crate) fn auto_deploy(&mut self, account: &str, before: &[String]) {
        if self.setting_up || account == self.org.management {
            return;
        }
        let after: Vec<String> = self.org.ancestry(account).map(String::from).collect();
        for set in 0..self.sets.len() {
            let stack_set = &self.sets[set];
            if stack_set.deleted || !stack_set.auto_deployment.enabled {
                continue;
            }
            let left = places_only_under(stack_set, account, before, &after);
            let joined = places_only_under(stack_set, account, &after, before);
            if left.is_empty() && joined.is_empty() {
                continue;
            }
            // Each set has its own delay, so sets race each other while one set keeps its order.
            let share = Ids::derived(&[&stack_set.id]).below(50) as i32 + 1;
            let depth = self.dependency_depth(stack_set, joined.is_empty(), 0);
            let duration = self.settings.operation_duration;
            self.after(duration * share / 100 + duration * 3 * depth, move |sim| {
                sim.enqueue_automatic(set, Action::Delete, left);
                sim.enqueue_automatic(set, Action::Create, joined);
            });
        }
    }

    /// The longest chain of sets that go first: dependencies, or for a removal, dependants.
    fn dependency_depth(&self, set: &StackSet, removing: bool, depth: i32) -> i32 {
        let depends =
            |one: &StackSet, on: &StackSet| one.auto_deployment.depends_on.iter().any(|arn| *arn == on.arn());
        let first =
            self.sets.iter().filter(|other| if removing { depends(other, set) } else { depends(set, other) });
        let first = first.filter(|_| depth < MAX_DEPENDENCY_DEPTH);
        first.map(|other| self.dependency_depth(other, removing, depth + 1)).max().unwrap_or(depth)
    }

    fn enqueue_automatic(&mut self, set: usize, action: Action, mut places: BTreeMap<Place, String>) {
        let stack_set = &self.sets[set];
        places.retain(|_, ou| action == Action::Delete || stack_set.targets.contains_key(ou));
        if places.is_empty() || stack_set.deleted {
            return;
        }
        let work = Work {
            retain_stacks: stack_set.auto_deployment.retain_stacks,
            preferences: Preferences { parallel_regions: true, ..Preferences::default() },
            ..Work::new(action, Reach::Places(places))
        };
        let operation = Operation::new(self.ids.uuid(), Actor::AutoDeployment, Value::Null, work, self.now);
        self.enqueue(set, operation);
    }
}

/// The account's places that a target among `ancestry` covers and no target in both ancestries does.
fn places_only_under(
    set: &StackSet,
    account: &str,
    ancestry: &[String],
    other: &[String],
) -> BTreeMap<Place, String> {
    let targeted = ancestry.iter().filter_map(|ou| Some((ou, set.targets.get(ou)?)));
    let (shared, own): (Vec<_>, Vec<_>) = targeted.partition(|(ou, _)| other.contains(ou));
    (own.iter().flat_map(|(ou, regions)| regions.iter().map(move |region| (*ou, region))))
        .filter(|(_, region)| !shared.iter().any(|(_, regions)| regions.contains(*region)))
        .map(|(ou, region)| ((account.to_string(), region.clone()), ou.clone()))
        .collect()
}
