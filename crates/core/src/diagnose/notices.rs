//! What people are told once, and no repair follows from.

use std::collections::BTreeSet;

use crate::{
    model::{Instance, InstanceState, Operation, OperationAction, Owner, SetRef, Tree},
    policy::{Policy, Targets},
    text::plain,
};

/// Ways in which the organization has moved on from the names in the policy.
pub fn notices(policy: &Policy, tree: &Tree, sets: &[SetRef]) -> Vec<String> {
    let mut selectors = vec![&policy.protected];
    selectors.extend(policy.selectors().map(|entry| &entry.places));
    selectors.extend(policy.stacks.iter().flat_map(|rule| [&rule.places, &rule.exclude]));
    for rules in policy.stack_sets.values() {
        selectors.push(&rules.exclude);
        selectors.extend(rules.parameters.iter().map(|rule| &rule.places));
        if let Targets::Declared { places, .. } = &rules.targets {
            selectors.push(places);
        }
    }
    let with_modes = policy.stack_sets.values().flat_map(|rules| rules.modes.keys());
    let mut notices = Vec::new();
    for ou in
        selectors.into_iter().flat_map(|selector| &selector.ous).chain(with_modes).collect::<BTreeSet<_>>()
    {
        let was = policy.tree.label(ou);
        match tree.path(ou) {
            Some(is) if is == was => {}
            Some(is) => notices.push(format!(
                "The OU {was} ({ou}) was renamed to {is}. The policy still follows its id; correct the path before the next push."
            )),
            None => notices.push(format!("The OU {was} ({ou}) no longer exists. Take it out of the policy.")),
        }
    }
    for id in policy.stack_sets.keys().filter(|id| sets.iter().all(|set| set.id != **id)) {
        let name = id.name();
        notices.push(match sets.iter().any(|set| set.id.name() == name) {
            true => format!("The set {name} was deleted and made again. It is only observed until the policy is pushed again with `--repin`."),
            false => format!("The set {name} no longer exists. Take it out of the policy."),
        });
    }
    let is_new = |set: &&SetRef| {
        !set.id.belongs_to_control_tower() && policy.stack_sets.keys().all(|id| id.name() != set.id.name())
    };
    for name in sets.iter().filter(is_new).map(|set| set.id.name()) {
        notices.extend(policy.set_patterns.iter().find(|pattern| pattern.matches(name)).map(|pattern| {
            format!(
                "The set {name} matches {pattern}, and was made after the policy was pushed, so it is only observed. \
                 To put it under those rules, run `stackmend policy diff` and then `stackmend policy push`."
            )
        }));
    }
    notices.iter().map(|notice| plain(notice)).collect()
}

/// An update of a set outdates every instance that it does not reach. So one that is still as it was created has
/// come since, and has the new template. stackmend tells of its own creations when it makes them.
pub fn notices_of_unfinished_rollout(
    set: &Owner,
    instances: &[Instance],
    operations: &[Operation],
) -> Vec<String> {
    let is_new = |instance: &&Instance| {
        let creations =
            || operations.iter().filter(|it| it.action == OperationAction::Create && !it.id.is_ours());
        instance.state == InstanceState::Current
            && creations().any(|it| instance.last_operation.as_ref() == Some(&it.id))
    };
    let accounts = BTreeSet::from_iter(instances.iter().filter(is_new).map(|instance| &instance.account));
    let notice = |account| {
        format!(
            "The account {account} got a new stack instance of {} while an update of that set was only partly rolled \
             out. It has that update already, since StackSets creates every instance from the set's latest template.",
            set.name()
        )
    };
    accounts.into_iter().map(notice).collect()
}
