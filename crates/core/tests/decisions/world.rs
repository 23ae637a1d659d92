//! One healthy instance with every fact about it, for a test to spoil.

use std::sync::Arc;

use jiff::Timestamp;
use stackmend_core::{
    diagnose::{Assessment, InstanceCase},
    facts::{Facts, Occasion, Probe, SetView},
    policy::{Limits, OverrideRule, Places, Policy, SetPolicy, Targets},
    template::{Template, TemplateOutline},
    text::question_marks::as_returned,
};

use super::*;

pub const TEMPLATE: &str = "
Parameters: {Level: {Type: String, Default: one}}
Resources: {Role: {Type: 'AWS::IAM::Role', Properties: {Description: !Ref Level}}}";

pub const BUCKET: &str = "Resources: {Store: {Type: 'AWS::S3::Bucket'}}";
pub const LOGS: &str = "
Parameters: {Days: {Type: Number, Default: 30}}
Resources: {Logs: {Type: 'AWS::Logs::LogGroup', Properties: {RetentionInDays: !Ref Days}}}";

pub type Spoil = fn(&mut World);

pub struct World {
    pub set: StackSet,
    pub rules: SetPolicy,
    pub protected: Places,
    pub policy_version: u64,
    pub busy: bool,
    pub stuck: bool,
    pub account: Read<Account>,
    pub account_record: AccountRecord,
    pub instance: Option<Instance>,
    pub record: InstanceRecord,
    pub overrides: Read<Values>,
    pub stack: Read<Option<Stack>>,
    pub stack_template: String,
    pub resources: Read<Vec<Resource>>,
    /// A resource that has no result here is IN_SYNC, unless it is among `skipped` or of a policy type.
    pub drift: Drift,
    pub skipped: Vec<&'static str>,
    pub states: Vec<ResourceState>,
    /// What every holder of a policy shows.
    pub policy_document: Read<Option<String>>,
    /// The stack behind a resource whose physical id is `nested`.
    pub nested: Option<Box<World>>,
    pub audit_events: Vec<AuditEvent>,
    pub depth: Depth,
    pub occasion: Occasion,
    /// Further instances in the account, each with its stack's resources.
    pub neighbours: Vec<(Instance, Vec<Resource>)>,
    pub role_users: Vec<RoleUser>,
    /// Of every resource. A deleted one is judged by its template.
    pub live: LiveProperties,
    /// The stacks of this region that have a service role.
    pub with_service_role: Vec<ServiceRoleUser>,
    pub set_record: SetRecord,
    /// What the history shows that stackmend sent.
    pub sent: Ownership,
}

pub fn here() -> AccountRegion {
    place(2, "eu-west-1")
}

pub fn now() -> Timestamp {
    Timestamp::from_second(1_800_000_000).unwrap()
}

pub fn values(pairs: &[(&str, &str)]) -> Values {
    pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

pub fn read_error(kind: ErrorKind) -> ReadError {
    ReadError { call: "cloudformation:DescribeStacks".into(), kind, detail: String::new() }
}

pub fn in_the_ou() -> Places {
    Places { ous: [id(OU)].into(), ..Places::default() }
}

impl World {
    pub fn new() -> Self {
        let set = SetRef { id: id("a:1"), delegated: false };
        let (AccountRegion { account, region }, ancestry) = (here(), vec![id("r-ab12"), id(OU)]);
        let stack = Stack {
            resolved_values: Values::new(),
            id: id("stack"),
            status: "CREATE_COMPLETE".into(),
            parameters: values(&[("Level", "one")]),
            tags: Values::new(),
            capabilities: Vec::new(),
            exports: Values::new(),
            termination_protection: Some(false),
            changed: now(),
            was_updated: false,
            status_reason: None,
            root: None,
        };
        let coverage = Coverage {
            ancestry: ancestry.clone(),
            policy_version: 1,
            stack: Some(Digest::of(&stack.id)),
            outlasted_move: None,
            never_current: false,
        };
        let targets = Targets::Declared { places: in_the_ou(), regions: [region.clone()].into() };
        Self {
            rules: SetPolicy { mode: Mode::Auto, targets, ..SetPolicy::unmanaged(set.clone()) },
            set: StackSet {
                set,
                service_managed: true,
                auto_deployment: false,
                retains_stacks: false,
                depends_on: [].into(),
                regions: [].into(),
                managed_execution: false,
                description: None,
                template_body: TEMPLATE.into(),
                parameters: Values::new(),
                tags: Values::new(),
                capabilities: Vec::new(),
                administration_role: None,
                execution_role: None,
                targets: [(id(OU), [region.clone()].into())].into(),
            },
            protected: Places::default(),
            policy_version: 1,
            busy: false,
            stuck: false,
            account: Ok(Account {
                id: account.clone(),
                name: "team".into(),
                state: AccountState::Active,
                ancestry,
            }),
            account_record: AccountRecord::default(),
            instance: Some(Instance {
                account,
                region,
                ou: Some(id(OU)),
                stack: Some(stack.id.clone()),
                state: InstanceState::Current,
                reason: None,
                last_operation: None,
                failed_import: false,
                drifted: None,
            }),
            record: InstanceRecord { coverage: Some(coverage), ..InstanceRecord::default() },
            overrides: Ok(Values::new()),
            stack: Ok(Some(stack)),
            stack_template: TEMPLATE.into(),
            resources: Ok(vec![resource("Role", "AWS::IAM::Role")]),
            drift: Drift::default(),
            skipped: Vec::new(),
            states: Vec::new(),
            policy_document: Ok(None),
            nested: None,
            audit_events: Vec::new(),
            depth: Depth::Drift,
            occasion: Occasion::BeforeRequest,
            neighbours: Vec::new(),
            role_users: Vec::new(),
            live: LiveProperties::Deleted,
            with_service_role: Vec::new(),
            set_record: SetRecord::default(),
            sent: Ownership::new(),
        }
    }

    pub fn with(spoil: impl FnOnce(&mut Self)) -> Self {
        let mut world = Self::new();
        spoil(&mut world);
        world
    }

    pub fn account(&mut self) -> &mut Account {
        self.account.as_mut().unwrap()
    }

    pub fn instance(&mut self) -> &mut Instance {
        self.instance.as_mut().unwrap()
    }

    pub fn stack(&mut self) -> &mut Stack {
        self.stack.as_mut().unwrap().as_mut().unwrap()
    }

    pub fn move_out(&mut self) -> &mut Self {
        self.account().ancestry.truncate(1);
        self
    }

    pub fn miss_an_update(&mut self) -> &mut Self {
        self.set.parameters = values(&[("Level", "two")]);
        self
    }

    pub fn fail(&mut self, reason: &str) {
        (self.instance().state, self.instance().reason) = (InstanceState::Failed, Some(reason.into()));
    }

    pub fn allow(&mut self, allowance: Allowance) -> &mut Self {
        self.rules.allow.insert(allowance);
        self
    }

    fn drifts(&mut self, logical_id: &str, status: DriftStatus) -> &mut Self {
        let resource = self.resources.iter().flatten().find(|it| it.logical_id == logical_id).unwrap();
        self.drift.results.push((resource.clone(), status));
        self
    }

    pub fn delete(&mut self, logical_id: &str) -> &mut Self {
        self.drifts(logical_id, DriftStatus::Deleted)
    }

    pub fn fail_detection(&mut self, logical_id: &str, reason: &str) -> &mut Self {
        self.drifts(logical_id, DriftStatus::Unknown(reason.into()))
    }

    /// The values are JSON.
    pub fn edit(&mut self, logical_id: &str, property: &str, expected: &str, actual: &str) -> &mut Self {
        let all = |value| Some(format!(r#"{{"{property}": {value}}}"#));
        let difference = PropertyDifference {
            path: format!("/{property}"),
            expected: expected.into(),
            actual: actual.into(),
            is_addition: expected == "null",
        };
        let modification =
            Modification { differences: vec![difference], expected: all(expected), actual: all(actual) };
        self.drifts(logical_id, DriftStatus::Modified(modification))
    }

    /// Each of `touched` is a logical id, a type and the status that the failed update left it in.
    pub fn fail_rollback(&mut self, touched: &[(&str, &str, &str)]) -> &mut Self {
        (self.stack().status, self.stack().was_updated) = ("UPDATE_ROLLBACK_FAILED".into(), true);
        let state = |(logical_id, type_name, status): &(&str, &str, &str)| ResourceState {
            resource: resource(logical_id, type_name),
            status: status.to_string(),
            reason: Some("It would not".into()),
            changed: now(),
        };
        self.states = touched.iter().map(state).collect();
        self
    }

    /// Adds the resource `Child`, and returns the world of its stack.
    pub fn nest(&mut self) -> &mut World {
        let child = Resource {
            physical_id: Some("nested".into()),
            ..resource("Child", "AWS::CloudFormation::Stack")
        };
        self.resources.as_mut().unwrap().push(child);
        self.nested.insert(Box::new(World::with(|nested| nested.stack().id = id("nested"))))
    }

    fn add_stack_facts(&self, facts: &mut Facts, stack: StackId) {
        let mut drift = self.drift.clone();
        let is_checked = |it: &&Resource| {
            self.drift.of(it).is_none()
                && !self.skipped.contains(&it.logical_id.as_str())
                && !it.type_name.ends_with("Policy")
        };
        let in_sync = self.resources.iter().flatten().filter(is_checked);
        drift.results.extend(in_sync.map(|it| (it.clone(), DriftStatus::InSync)));
        facts.drift.insert(stack.clone(), Ok(drift));
        facts.waiting_change_sets.insert(stack.clone(), Ok(Vec::new()));
        facts.stacks.insert(stack.clone(), self.stack.clone());
        facts.templates.insert(stack.clone(), Ok(TemplateOutline::of(self.stack_template.as_str()).unwrap()));
        facts.resource_states.insert(stack.clone(), Ok(self.states.clone()));
        for resource in self.resources.iter().flatten() {
            facts.live_properties.insert((stack.clone(), resource.logical_id.clone()), Ok(self.live.clone()));
        }
        facts.resources.insert(stack, self.resources.clone());
    }

    pub fn declare(&mut self, key: &str, value: &str) -> &mut Self {
        let values = values(&[(key, value)]);
        self.rules.parameters.push(OverrideRule { places: Places::default(), regions: [].into(), values });
        self
    }

    pub fn set_override(&mut self, key: &str, value: &str) -> &mut Self {
        self.overrides.as_mut().unwrap().insert(key.into(), value.into());
        self.stack().parameters.insert(key.into(), value.into());
        self
    }

    /// An override that stackmend sent earlier.
    pub fn own(&mut self, key: &str, value: &str) -> &mut Self {
        self.sent.insert(key.into(), digest_of_override(value));
        self.record.owned.clone_from(&self.sent);
        self.set_override(key, &as_returned(value))
    }

    /// Both the set and the stack get this template.
    pub fn deploy(&mut self, template: &str) -> &mut Self {
        (self.set.template_body, self.stack_template) = (template.into(), template.into());
        let template = Template::parse(template).unwrap();
        let defaults =
            template.parameters().iter().filter_map(|(key, it)| Some((key.clone(), it.default.clone()?)));
        self.stack().parameters = defaults.collect();
        self.resources = Ok(template
            .resources_in(&here(), &Values::new())
            .iter()
            .map(|it| resource(&it.logical_id, &it.type_name))
            .collect());
        self
    }

    /// The policy now wants only us-east-1, where the stack has these resources.
    pub fn drop_the_region(&mut self, resources: Vec<Resource>) -> &mut Self {
        let other = Instance { region: id("us-east-1"), stack: Some(id("other")), ..self.instance().clone() };
        self.rules.targets =
            Targets::Declared { places: in_the_ou(), regions: [other.region.clone()].into() };
        self.neighbours.push((other, resources));
        self.policy_version = 2;
        self
    }

    pub fn instances(&self) -> Vec<Instance> {
        self.instance.iter().chain(self.neighbours.iter().map(|(instance, _)| instance)).cloned().collect()
    }

    pub fn policy(&self) -> Policy {
        Policy {
            management_account: id("111111111111"),
            tree: Tree([(id("r-ab12"), Ou { name: "Root".into(), parent: None })].into()),
            protected: self.protected.clone(),
            ignore: Vec::new(),
            limits: Limits::default(),
            stack_sets: [(self.set.set.id.clone(), self.rules.clone())].into(),
            stacks: Vec::new(),
            set_patterns: Vec::new(),
            windows: Vec::new(),
            freezes: Vec::new(),
            teams: Vec::new(),
        }
    }

    pub fn view(&self) -> SetView {
        let policy = Some((Arc::new(self.policy()), self.policy_version));
        let mut view = SetView::new(self.set.clone(), policy, id("111111111111"), now());
        (view.busy, view.record) = (self.busy || self.stuck, self.set_record.clone());
        view.progress = self.stuck.then(|| OperationProgress {
            operation: id("slow"),
            running: Digest::of(&()),
            since: now() - DAY,
        });
        view
    }

    pub fn facts(&self) -> Facts {
        let mut facts = Facts::default();
        facts.overrides.insert((self.set.set.clone(), here()), self.overrides.clone());
        facts.sent_overrides.insert((self.set.set.clone(), here()), Ok(vec![self.sent.clone()]));
        facts.instances_in.insert(here().account, Ok(Vec::new()));
        self.add_stack_facts(&mut facts, id("stack"));
        self.nested.iter().for_each(|nested| nested.add_stack_facts(&mut facts, id("nested")));
        facts.role_users.insert((here().account, "shared".into()), Ok(self.role_users.clone()));
        facts.roles_of_others.insert(here().account, Ok([].into()));
        facts.regions.insert(here().account, Ok(Vec::new()));
        facts.stacks_with_service_role.insert(here(), Ok(self.with_service_role.clone()));
        for (instance, resources) in &self.neighbours {
            let id = instance.stack.clone().unwrap();
            let stack = self.stack.clone().map(|stack| stack.map(|stack| Stack { id: id.clone(), ..stack }));
            facts.stacks.insert(id, stack);
            facts.resources.insert(instance.stack.clone().unwrap(), Ok(resources.clone()));
        }
        facts.audit_events = [Subject::Account(here().account), Subject::Set("a".into())]
            .map(|it| (it, self.audit_events.clone()))
            .into();
        facts
    }

    pub fn assess(&self) -> Assessment {
        let case = InstanceCase {
            view: &self.view(),
            place: &here(),
            account: &self.account,
            account_record: &self.account_record,
            instance: self.instance.as_ref(),
            neighbours: &self.instances(),
            record: &self.record,
            depth: self.depth,
            occasion: self.occasion,
        };
        let mut facts = self.facts();
        loop {
            match case.assess(&facts) {
                Ok(assessment) => return assessment,
                Err(Probe::Policy(at, holder)) => {
                    facts.policies.insert((at.account, holder), self.policy_document.clone())
                }
                Err(probe) => panic!("{probe:?}"),
            };
        }
    }

    pub fn finding(&self) -> Finding {
        self.assess().findings.remove(0)
    }

    /// Each finding as `kind repair hold...`.
    pub fn diagnosis(&self) -> String {
        let line = |finding: &Finding| {
            let words =
                [finding.key.kind.to_string()].into_iter().chain(finding.repair().map(|it| it.to_string()));
            words
                .chain(finding.holds.iter().map(|hold| hold.code().to_string()))
                .collect::<Vec<_>>()
                .join(" ")
        };
        self.assess().findings.iter().map(line).collect::<Vec<_>>().join("; ")
    }

    /// Records an attempt at the first finding, made some hours ago.
    pub fn attempt(&mut self, hours_ago: i64, outcome: Outcome) -> &mut Self {
        let (finding, at) = (self.finding(), now() - jiff::SignedDuration::from_hours(hours_ago));
        let attempts = self.record.attempts.entry(finding.key.kind).or_default();
        attempts.note(&finding, &OperationId::ours(attempts.list.len() as u128), Some(&outcome), at);
        self
    }
}

#[track_caller]
pub fn assert_diagnoses(cases: &[(&str, Spoil)]) {
    let wrong = cases.iter().enumerate().filter_map(|(row, (expected, spoil))| {
        let found = World::with(spoil).diagnosis();
        (found != *expected).then(|| format!("row {row}: {found:?}, expected {expected:?}"))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
}
