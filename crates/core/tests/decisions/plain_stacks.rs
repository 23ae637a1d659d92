//! What the checker lets happen to a plain stack.

use std::collections::BTreeMap;

use stackmend_core::{
    facts::Facts,
    policy::{Places, Policy, SetPolicy, StackRule},
    repair::{Checker, Request},
};

use super::{world::*, *};

struct Case {
    name: &'static str,
    root: Option<StackId>,
    is_imported: bool,
    rule: StackRule,
    action: fn(InstanceAddress) -> Action,
}

impl Case {
    fn restore() -> Self {
        let rule = StackRule {
            names: [id("*")].into(),
            places: Places { accounts: [here().account].into(), ..Places::default() },
            regions: [here().region].into(),
            exclude: Places::default(),
            mode: Mode::Auto,
            allow: Default::default(),
        };
        let action = |instance| Action::RestoreResource { instance, resources: Vec::new() };
        Self { name: "toolkit", root: None, is_imported: false, rule, action }
    }

    fn refusal(self) -> Option<&'static str> {
        let (world, set) =
            (World::new(), SetRef { id: Owner::of_plain_stack(self.name).unwrap(), delegated: false });
        let stack: StackId =
            id(&format!("arn:aws:cloudformation:eu-west-1:222222222222:stack/{}/1", self.name));
        let instance = Instance::of_plain_stack(&here(), &stack);
        let key = FindingKey {
            owner: set.id.clone(),
            place: Some(here()),
            kind: Kind::ResourceDeleted,
            target: None,
            cause: None,
        };
        let finding = Finding {
            action: Some((self.action)((&instance).into())),
            ..Finding::new(key, String::new(), &())
        };
        let mut facts = Facts::default();
        facts.drift.insert(stack.clone(), Ok(Drift::default()));
        facts.resources.insert(stack.clone(), Ok(Vec::new()));
        facts
            .instances_in
            .insert(here().account, Ok(Vec::from_iter(self.is_imported.then(|| instance.clone()))));
        let read = Stack {
            id: stack.clone(),
            status: "CREATE_COMPLETE".into(),
            parameters: Values::new(),
            resolved_values: Values::new(),
            tags: Values::new(),
            capabilities: Vec::new(),
            exports: Values::new(),
            termination_protection: Some(false),
            changed: now(),
            was_updated: false,
            status_reason: None,
            root: self.root,
        };
        facts.stacks.insert(stack, Ok(Some(read)));
        let checker = Checker {
            now: jiff::Timestamp::UNIX_EPOCH,
            set: &StackSet::of_plain_stacks(set.clone()),
            // It must not go by these.
            rules: &SetPolicy { mode: Mode::Auto, ..SetPolicy::unmanaged(set) },
            policy: &Policy { stacks: vec![self.rule], ..world.policy() },
            policy_version: 1,
            removals: &Removals::default(),
            instances: &[instance],
            accounts: &BTreeMap::from([(here().account, world.account.clone())]),
            records: &BTreeMap::new(),
            facts: &facts,
        };
        checker.check(&Request::of(&[&finding]).unwrap(), &[&finding]).err().map(|refusal| refusal.0)
    }
}

type Mistake = fn(&mut Case);

#[test]
fn it_is_never_created_deleted_or_redefined_and_changed_only_where_it_is_listed() {
    assert_eq!(Case::restore().refusal(), None);
    let mistakes: [(Mistake, &str); 12] = [
        (|case| case.action = Action::delete, "create, delete or redefine"),
        (|case| case.action = Action::rebuild, "create, delete or redefine"),
        (|case| case.action = |_| Action::CreateInstance(Creation::default()), "create, delete or redefine"),
        (
            |case| {
                case.action = |instance| Action::SyncStack {
                    instance,
                    parameters: Overrides::new(),
                    keeps_template: true,
                }
            },
            "create, delete or redefine",
        ),
        (|case| case.rule.names = [id("other-*")].into(), "does not let it"),
        (|case| case.rule.exclude = case.rule.places.clone(), "does not let it"),
        (|case| case.rule.regions = [id("ap-south-1")].into(), "does not let it"),
        (|case| case.rule.mode = Mode::Approve, "does not let it"),
        (|case| case.name = "StackSet-baseline-1", "belongs to a StackSet"),
        (|case| case.is_imported = true, "belongs to a StackSet"),
        (|case| case.root = Some(id("parent")), "is nested"),
        (|case| case.name = "AWSControlTowerBP-BASELINE", "Control Tower"),
    ];
    for (mistake, words) in mistakes {
        let mut case = Case::restore();
        mistake(&mut case);
        let refusal = case.refusal();
        assert!(refusal.is_some_and(|refusal| refusal.contains(words)), "{refusal:?}, not {words}");
    }
}
