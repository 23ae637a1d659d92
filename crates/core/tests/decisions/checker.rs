use std::collections::BTreeMap;

use stackmend_core::{
    policy::Targets,
    repair::{Checker, Refusal, Request},
};

use super::{world::*, *};

/// A plan, as a faulty planner might make it.
struct Case {
    world: World,
    finding: Finding,
    /// None is the request that the finding leads to.
    request: Option<Request>,
    cap_is_reserved: bool,
}

type Mistake = fn(&mut Case);

impl Case {
    /// The removal of a stack with no data, from an account that has moved out of its OU.
    fn with(mistake: Mistake) -> Self {
        let world = World::with(|world| _ = world.move_out());
        let mut case = Self { finding: world.finding(), world, request: None, cap_is_reserved: true };
        mistake(&mut case);
        case
    }

    fn does(&mut self, action: Action) -> &mut World {
        (self.finding.action, self.finding.impact) = (Some(action), Impact::default());
        &mut self.world
    }

    fn updates(&mut self, overrides: Option<&[(&str, Option<&str>)]>) -> &mut World {
        let overrides = overrides.map(|pairs| OverrideChange {
            overrides: pairs.iter().map(|(key, value)| (key.to_string(), value.map(str::to_owned))).collect(),
            owned: Ownership::new(),
        });
        self.does(Action::UpdateInstance { instance: address(OU, "stack"), overrides })
    }

    fn creates(&mut self, ou: &str) -> &mut World {
        self.world = World::new();
        self.does(Action::CreateInstance(Creation { ou: Some(id(ou)), ..Creation::default() }))
    }

    fn syncs(&mut self, value: &str) -> &mut World {
        let parameters = [("Level".into(), Some(value.into()))].into();
        self.does(Action::SyncStack { instance: address(OU, "stack"), parameters, keeps_template: false })
    }

    fn moves_back(&mut self) -> &mut World {
        self.world = World::new();
        &mut self.world
    }

    fn check(&self) -> Result<(), Refusal> {
        let Self { world, finding, request, cap_is_reserved } = self;
        let checker = Checker {
            now: jiff::Timestamp::UNIX_EPOCH,
            set: &world.set,
            rules: &world.rules,
            policy_version: world.policy_version,
            policy: &world.policy(),
            removals: &Removals {
                accounts: cap_is_reserved.then(|| (here().account, now())).into_iter().collect(),
            },
            instances: &world.instances(),
            accounts: &BTreeMap::from([(here().account, world.account.clone())]),
            records: &BTreeMap::from([(here(), world.record.clone())]),
            facts: &world.facts(),
        };
        checker.check(&request.clone().or(Request::of(&[finding])).unwrap(), &[finding])
    }
}

#[test]
fn sound_requests_pass() {
    let cases: &[Mistake] = &[
        |_| {},
        |c| c.world.rules.targets = Targets::Live,
        |c| (c.moves_back().policy_version, c.world.rules.exclude) = (2, in_the_ou()),
        |c| _ = c.moves_back().drop_the_region(vec![resource("Role", "AWS::IAM::Role")]),
        |c| _ = c.world.deploy("Resources: {Store: {Type: 'AWS::S3::Bucket', DeletionPolicy: Retain}}"),
        |c| c.world.deploy(BUCKET).rules.disposable = ["AWS::S3::*".into()].into(),
        |c| {
            c.world
                .attempt(0, Outcome::Failed { reason: String::new(), class: FailureClass::LeftRecordedOu });
            c.finding = c.world.finding();
            assert_eq!(c.finding.under_root, Some(id("r-ab12")));
        },
        |c| c.does(Action::detach(address(OU, "stack"))).account().state = AccountState::Closed,
        |c| _ = c.updates(Some(&[("Level", None)])).set_override("Level", "theirs"),
        |c| c.creates(OU).instance = None,
        |c| _ = c.syncs("one"),
        |c| _ = c.does(Action::TagSet { tags: values(&[("owner", "platform")]) }),
        |c| c.does(Action::DropTarget { ou: id(OU), regions: [here().region].into() }).instance = None,
    ];
    for (row, case) in cases.iter().enumerate() {
        assert_eq!(Case::with(*case).check(), Ok(()), "row {row}");
    }
}

#[test]
fn no_allowance_and_no_approval_deletes_a_stack_that_does_not_retain_what_is_to_be_kept() {
    let retaining = "Resources: {Store: {Type: 'AWS::S3::Bucket', DeletionPolicy: Retain}}";
    for by_policy in [true, false] {
        let mut case = Case::with(|case| _ = case.world.allow(Allowance::DeleteData));
        case.finding = case.world.deploy(retaining).finding();
        case.world.rules.on_removal = by_policy.then_some(OnRemoval::KeepData);
        (case.finding.keeps_data, case.finding.approver) = (!by_policy, Some("sam".into()));
        assert_eq!(case.check(), Ok(()));
        case.world.deploy(&retaining.replace("Retain", "Snapshot"));
        assert_eq!(
            case.check().unwrap_err().0,
            "the stack's template does not retain all that is to be kept"
        );
    }
}

const NO_CAUSE: &str = "the removal has no recorded cause";

const REFUSED: &[(&str, Mistake)] = &[
    ("the set is in report mode", |c| c.world.rules.mode = Mode::Report),
    ("the set is in approve mode, and nobody has approved it", |c| {
        c.world.rules.modes = [(id(OU), Mode::Approve)].into()
    }),
    ("Control Tower owns the set", |c| c.world.set.set.id = id("AWSControlTowerBP-BASELINE:1")),
    ("it is not the call that the planned repair makes", |c| {
        c.request = Request::of(&[&c.finding]);
        c.does(Action::detach(address(OU, "stack")));
    }),
    ("it names other places than the plan", |c| c.request = Request::of(&[&orphan("a", 2), &orphan("a", 3)])),
    ("its OU does not fit the permission model", |c| c.world.set.service_managed = false),
    ("an account was not read", |c| c.world.account = Err(read_error(ErrorKind::Throttled))),
    ("it does not name the instance's recorded OU", |c| c.world.instance().ou = Some(id("ou-ab12-22222222"))),
    ("the instance does not exist", |c| c.world.instance = None),
    ("the instance exists already", |c| _ = c.creates(OU)),
    ("it creates under an undeclared OU", |c| c.creates("r-ab12").instance = None),
    (NO_CAUSE, |c| c.world.record.coverage = None),
    (NO_CAUSE, |c| c.world.record.coverage.as_mut().unwrap().stack = Some(Digest::of(&"an earlier stack"))),
    (NO_CAUSE, |c| _ = c.moves_back()),
    // A push that changed something else, a move within the target, and a target that someone removed.
    (NO_CAUSE, |c| c.moves_back().policy_version = 2),
    (NO_CAUSE, |c| c.moves_back().account().ancestry.push(id("ou-ab12-22222222"))),
    (NO_CAUSE, |c| {
        c.moves_back().policy_version = 2;
        (c.world.rules.targets, c.world.set.targets) = (Targets::Live, [].into());
    }),
    (NO_CAUSE, |c| _ = c.does(Action::rebuild(address(OU, "stack")))),
    ("it does not name the instance's recorded OU", |c| c.finding.under_root = Some(id("r-ab12"))),
    ("the stack was not read in full", |c| c.world.resources = Err(read_error(ErrorKind::Denied))),
    ("it would lose something that the approver was not shown", |c| {
        c.finding.approver = Some("someone".into());
        c.world.deploy(BUCKET);
    }),
    // In each of these the plan claims that nothing is lost.
    ("it would destroy data", |c| _ = c.world.deploy(BUCKET)),
    ("it would destroy data", |c| c.updates(None).deploy(BUCKET).set.template_body = TEMPLATE.into()),
    ("it would destroy data", |c| _ = c.updates(Some(&[("Days", Some("7"))])).deploy(LOGS)),
    ("it would destroy data", |c| _ = c.syncs("one").deploy(LOGS).set_override("Days", "365")),
    ("it would lose something in an account that is or was protected, or had a stricter mode", |c| {
        c.world.protected = in_the_ou()
    }),
    ("it would lose something in an account that is or was protected, or had a stricter mode", |c| {
        c.does(Action::detach(address(OU, "stack"))).protected = in_the_ou()
    }),
    ("the removal cap was not reserved for it", |c| c.cap_is_reserved = false),
    ("it would delete a role that may still be in use", |c| {
        c.world.role_users = vec![RoleUser { set: id("b:1"), through_stackmend: false }]
    }),
    ("it would delete an account-wide resource that only this region has", |c| {
        _ = c.moves_back().drop_the_region(Vec::new())
    }),
    ("it would delete what may be a stack's service role", |c| {
        let role_arn = "arn:aws:iam::000000000002:role/ci/shared".into();
        c.world.with_service_role = vec![ServiceRoleUser { stack: id("shop"), root: id("shop"), role_arn }]
    }),
    ("it would destroy data", |c| {
        let [expected, actual] = [30, 3653].map(|days| Some(format!(r#"{{"RetentionInDays": {days}}}"#)));
        c.updates(Some(&[("Days", Some("90"))])).deploy(LOGS).live =
            LiveProperties::Shown(Modification { differences: Vec::new(), expected, actual })
    }),
    ("a resource's real retention was not read", |c| {
        c.updates(Some(&[("Days", Some("90"))])).deploy(LOGS).live = LiveProperties::NotRead
    }),
    ("it would destroy data", |c| {
        let parent = "Resources: {Child: {Type: 'AWS::CloudFormation::Stack'}}";
        c.updates(None).deploy(parent).resources = Ok(Vec::new());
        c.world.nest().deploy(BUCKET);
    }),
    ("it would end what serves other regions or accounts", |c| {
        let trail = "Parameters: {All: {Type: String, Default: 'true'}}\n\
            Resources: {It: {Type: 'AWS::CloudTrail::Trail', Properties: {IsMultiRegionTrail: !Ref All}}}";
        c.updates(Some(&[("All", Some("false"))])).deploy(trail);
    }),
    ("the instance's overrides were not read", |c| {
        c.updates(Some(&[])).overrides = Err(read_error(ErrorKind::Denied))
    }),
    ("it would drop someone else's override", |c| _ = c.updates(Some(&[])).set_override("Level", "theirs")),
    ("it would write a NoEcho mask", |c| _ = c.updates(Some(&[("Level", Some("****"))]))),
    ("it would write a NoEcho mask", |c| _ = c.syncs("****")),
    ("it would push a rollout", |c| c.updates(None).instance().state = InstanceState::Pending),
    ("it would push a rollout", |c| {
        c.does(Action::TagSet { tags: Values::new() }).instance().state = InstanceState::Pending
    }),
    ("it would change a tag", |c| {
        c.does(Action::TagSet { tags: Values::new() }).set.tags = values(&[("owner", "them")])
    }),
    ("it would push a rollout", |c| c.syncs("one").instance().state = InstanceState::Pending),
    ("dropping the target could reach an instance", |c| {
        _ = c.does(Action::DropTarget { ou: id(OU), regions: [here().region].into() })
    }),
];

#[test]
fn each_unsound_request_is_refused_for_its_own_reason() {
    for (row, (reason, mistake)) in REFUSED.iter().enumerate() {
        assert_eq!(Case::with(*mistake).check(), Err(Refusal(reason)), "row {row}");
    }
}

#[test]
fn a_write_to_the_member_stack_is_checked_against_what_was_read() {
    fn plans(case: &mut Case, action: fn(InstanceAddress) -> Action) -> &mut World {
        case.moves_back();
        case.does(action(address(OU, "stack")))
    }
    let revert = |case: &'_ mut Case| {
        _ = plans(case, |instance| Action::RevertResource { instance, resources: Vec::new() })
    };
    let rollback = |case: &'_ mut Case| _ = plans(case, |instance| Action::ContinueRollback { instance });
    let rebuild = |case: &'_ mut Case| _ = plans(case, Action::rebuild);
    let rows: &[(&str, Mistake, Spoil)] = &[
        ("it would revert someone's edit", revert, |w| _ = w.edit("Role", "Description", "1", "2")),
        ("", revert, |w| _ = w.edit("Role", "Description", "1", "2").allow(Allowance::RevertResource)),
        ("it would destroy data", revert, |w| {
            w.deploy(LOGS).edit("Logs", "RetentionInDays", "30", "365").allow(Allowance::RevertResource);
        }),
        ("nobody has allowed it to continue a rollback", rollback, |w| _ = w.fail_rollback(&[])),
        ("", rollback, |w| _ = w.fail_rollback(&[]).allow(Allowance::ContinueRollback)),
        ("the stack is not that of an instance whose rollback has failed", rollback, |w| {
            w.allow(Allowance::ContinueRollback);
        }),
        ("it would destroy data", rollback, |w| {
            w.fail_rollback(&[("New", "AWS::S3::Bucket", "CREATE_COMPLETE")])
                .allow(Allowance::ContinueRollback);
        }),
        ("it would push a rollout", rebuild, |w| {
            w.allow(Allowance::RebuildInstance).instance().state = InstanceState::Pending
        }),
        (
            "it would send back a ? that may stand for another character",
            |case| _ = case.syncs("Z?rich"),
            |_| {},
        ),
        (
            "it would send back a ? that may stand for another character",
            |case| _ = case.syncs("two"),
            |w| w.set.template_body = format!("{}\nDescription: Z?rich", w.set.template_body.text()).into(),
        ),
        ("", |case| _ = case.syncs("why?"), |w| _ = w.declare("Level", "why?")),
    ];
    for (row, (expected, plan, spoil)) in rows.iter().enumerate() {
        let mut case = Case::with(*plan);
        spoil(&mut case.world);
        assert_eq!(case.check().err().map_or("", |refusal| refusal.0), *expected, "row {row}");
    }
}
