use std::collections::BTreeMap;

use stackmend_core::{
    check::{Refusal, Witness},
    facts::Facts,
    memory::{Coverage, InstanceRecord},
    org::{Account, AccountState},
    policy::{Selector, SetPolicy, Targets},
    request::{Request, Verb},
    stack_set::{Instance, InstanceState, SetRef, StackSet},
    vocabulary::Mode,
};

use super::*;

/// An account that has moved out of the OU under which its stateless stack was covered.
struct Scene {
    finding: Finding,
    request: Request,
    instances: Vec<Instance>,
    record: InstanceRecord,
    facts: Facts,
}

fn here() -> Place {
    place(2, "eu-west-1")
}

fn set_ref() -> SetRef {
    SetRef { id: id("a:1"), delegated: false }
}

impl Scene {
    fn new() -> Self {
        let finding = orphan("a", 2);
        let Place { account, region } = here();
        let (ou, stack) = (Some(id("ou-ab12-11111111")), Some(id("stack")));
        let coverage =
            Coverage { ancestry: vec![id("r-ab12"), id("ou-ab12-11111111")], policy_version: 1, stack: None };
        let mut facts = Facts::default();
        facts.resources.insert(id("stack"), Ok(vec![resource("AWS::IAM::Role")]));
        facts.overrides.insert((set_ref(), here()), Ok([("Theirs".into(), "kept".into())].into()));
        Self {
            request: Request::of(&[&finding]).unwrap(),
            finding,
            instances: vec![Instance {
                account,
                region,
                ou,
                stack,
                state: InstanceState::Current,
                reason: None,
                last_operation: None,
            }],
            record: InstanceRecord { coverage: Some(coverage), ..Default::default() },
            facts,
        }
    }

    fn sends(&mut self, new: Verb) {
        let Request::Instances { verb, .. } = &mut self.request else { unreachable!() };
        *verb = new;
    }

    fn check(&self) -> Result<(), Refusal> {
        let set = StackSet {
            set: set_ref(),
            service_managed: true,
            auto_deployment: false,
            managed_execution: false,
            description: None,
            template_body: "Parameters: {Theirs: {Type: String}}".into(),
            parameters: Default::default(),
            tags: Default::default(),
            capabilities: Vec::new(),
            administration_role: None,
            execution_role: None,
            targets: Default::default(),
        };
        let places = Selector { ous: [id("ou-ab12-11111111")].into(), ..Default::default() };
        let targets = Targets::Declared { places, regions: [here().region].into() };
        let rules = SetPolicy { mode: Mode::Auto, targets, ..SetPolicy::unmanaged(set_ref()) };
        let account = Account {
            id: here().account,
            name: String::new(),
            state: AccountState::Active,
            ancestry: vec![id("r-ab12")],
        };
        let accounts = BTreeMap::from([(here().account, Ok(account))]);
        let records = BTreeMap::from([(here(), self.record.clone())]);
        Witness {
            set: &set,
            rules: &rules,
            policy_version: 1,
            instances: &self.instances,
            accounts: &accounts,
            records: &records,
            facts: &self.facts,
        }
        .check(&self.request, &[&self.finding])
    }
}

#[test]
fn sound_requests_pass() {
    let mut scene = Scene::new();
    assert_eq!(scene.check(), Ok(()));
    scene.sends(Verb::Update(Some([("Theirs".into(), None)].into())));
    assert_eq!(scene.check(), Ok(()));
}

#[test]
fn each_unsound_request_is_refused_for_its_own_reason() {
    type Spoil = fn(&mut Scene);
    let cases: [(&str, Spoil); 12] = [
        ("it names other places than the plan", |scene| {
            scene.request = Request::of(&[&orphan("a", 2), &orphan("a", 3)]).unwrap();
        }),
        ("its OU does not fit the permission model", |scene| {
            scene.finding.action.as_mut().unwrap().ou = None;
            scene.request = Request::of(&[&scene.finding]).unwrap();
        }),
        ("it does not name the instance's recorded OU", |scene| scene.instances[0].ou = Some(id("r-ab12"))),
        ("the removal has no recorded cause", |scene| scene.record.coverage = None),
        ("the removal has no recorded cause", |scene| {
            scene.record.coverage.as_mut().unwrap().ancestry.truncate(1)
        }),
        ("the stack's resources were not read", |scene| scene.facts.resources.clear()),
        ("it would destroy data", |scene| {
            scene.finding.approver = Some("someone who was not shown the bucket".into());
            scene.facts.resources.insert(id("stack"), Ok(vec![resource("AWS::S3::Bucket")]));
        }),
        ("it would drop someone else's override", |scene| {
            scene.sends(Verb::Update(Some(Default::default())))
        }),
        ("it would write a NoEcho mask", |scene| {
            scene.sends(Verb::Update(Some([("Theirs".into(), Some("****".into()))].into())))
        }),
        ("it would push a rollout", |scene| {
            scene.instances[0].state = InstanceState::Pending;
            scene.sends(Verb::Update(None));
        }),
        ("it creates under an undeclared OU", |scene| {
            scene.instances.clear();
            scene.sends(Verb::Create(None));
        }),
        ("dropping the target could reach an instance", |scene| {
            scene.request =
                Request::DropTarget { ou: id("ou-ab12-11111111"), regions: [here().region].into() };
        }),
    ];
    for (reason, spoil) in cases {
        let mut scene = Scene::new();
        spoil(&mut scene);
        assert_eq!(scene.check(), Err(Refusal(reason)));
    }
}
