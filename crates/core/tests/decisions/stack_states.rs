//! Stacks, instances and operations that are in no healthy status.

use jiff::SignedDuration;

use super::{verification::verdict, world::*, *};

const ROLE_FAILED: (&str, &str, &str) = ("Role", "AWS::IAM::Role", "UPDATE_FAILED");

#[test]
fn only_listed_statuses_are_healthy() {
    for (expected, statuses) in [
        (
            "",
            "CREATE_COMPLETE UPDATE_COMPLETE IMPORT_COMPLETE UPDATE_ROLLBACK_COMPLETE IMPORT_ROLLBACK_COMPLETE",
        ),
        ("stack-broken continue-rollback needs-approval", "UPDATE_ROLLBACK_FAILED"),
        (
            "stack-broken rebuild-instance needs-approval",
            "CREATE_FAILED UPDATE_FAILED ROLLBACK_COMPLETE ROLLBACK_FAILED DELETE_FAILED IMPORT_ROLLBACK_FAILED \
             REVIEW_IN_PROGRESS HIBERNATE_COMPLETE",
        ),
        ("unknown", "DELETE_IN_PROGRESS UPDATE_COMPLETE_CLEANUP_IN_PROGRESS"),
    ] {
        for status in statuses.split_whitespace() {
            assert_eq!(World::with(|w| w.stack().status = status.into()).diagnosis(), expected, "{status}");
        }
    }
    assert_diagnoses(&[("unknown", |w| w.instance().state = InstanceState::Unrecognised)]);
}

#[test]
fn continuing_a_rollback_is_guarded_by_what_it_may_delete() {
    fn touched(world: &mut World, state: (&str, &str, &str)) {
        world.fail_rollback(&[state]).allow(Allowance::ContinueRollback);
    }
    assert_diagnoses(&[
        ("stack-broken continue-rollback", |w| touched(w, ROLE_FAILED)),
        ("stack-broken continue-rollback data-loss", |w| {
            touched(w, ("New", "AWS::S3::Bucket", "CREATE_COMPLETE"))
        }),
        ("stack-broken continue-rollback data-loss", |w| {
            touched(w.deploy(LOGS), ("Logs", "AWS::Logs::LogGroup", "UPDATE_FAILED"))
        }),
        ("stack-broken continue-rollback", |w| {
            touched(w.deploy(BUCKET), ("Store", "AWS::S3::Bucket", "CREATE_COMPLETE"));
            w.states[0].changed -= SignedDuration::from_hours(1);
        }),
        ("stack-broken continue-rollback protected", |w| {
            touched(w, ("New", "AWS::SNS::Topic", "CREATE_COMPLETE"));
            w.protected = in_the_ou();
        }),
    ]);
}

#[test]
fn a_broken_stack_hides_no_fault_of_its_resources_and_gets_no_update() {
    assert_diagnoses(&[
        ("stack-broken continue-rollback needs-approval", |w| {
            w.fail_rollback(&[ROLE_FAILED]).miss_an_update();
        }),
        (
            "stack-broken continue-rollback needs-approval; resource-deleted restore-resource dependency",
            |w| {
                w.fail_rollback(&[ROLE_FAILED]).delete("Role");
            },
        ),
        ("stack-broken continue-rollback needs-approval; failed update-instance dependency", |w| {
            w.fail_rollback(&[ROLE_FAILED]).fail("Rate exceeded");
            w.depth = Depth::Instances;
        }),
        ("failed update-instance", |w| {
            w.fail("Rate exceeded");
            w.stack().status = "ROLLBACK_COMPLETE".into();
        }),
    ]);
}

#[test]
fn a_rollback_that_fails_again_is_a_failure_with_its_reason() {
    let broken: Spoil = |w| _ = w.fail_rollback(&[ROLE_FAILED]);
    assert_eq!(verdict(broken, |_| {}, OperationState::Succeeded).name(), "repaired");
    let again = verdict(broken, broken, OperationState::Succeeded).to_string();
    assert!(again.contains("Role (AWS::IAM::Role) is UPDATE_FAILED: It would not"), "{again}");
}

#[test]
fn a_deleted_stack_is_told_from_a_failed_creation_whatever_came_after() {
    fn gone(world: &mut World, reason: &str, was_seen_current: bool) {
        world.fail(reason);
        world.stack = Ok(None);
        world.record.coverage.as_mut().unwrap().never_current = !was_seen_current;
    }
    const DELETED: &str = "stack-deleted rebuild-instance needs-approval";
    assert_diagnoses(&[
        (DELETED, |w| gone(w, "Stack [StackSet-a-1] does not exist", false)),
        (DELETED, |w| gone(w, "Stack:x is in DELETE_COMPLETE state and can not be updated.", false)),
        (DELETED, |w| gone(w, "Rate exceeded", true)),
        (DELETED, |w| {
            gone(w, "Rate exceeded", true);
            w.depth = Depth::Instances;
        }),
        ("failed update-instance", |w| gone(w, "Rate exceeded", false)),
        ("failed update-instance cause-remains", |w| {
            gone(w, "ResourceLogicalId:Role, ResourceStatusReason:Policy stack-admin does not exist", false)
        }),
        ("stack-deleted rebuild-instance rollout needs-approval", |w| {
            (w.stack, w.instance().state) = (Ok(None), InstanceState::Cancelled)
        }),
    ]);
}

#[test]
fn a_look_at_instances_closes_no_finding_about_the_stack() {
    let open = World::with(|w| _ = w.fail_rollback(&[ROLE_FAILED])).finding();
    let closes = |depth| {
        World::with(|w| (w.depth, w.instance().state) = (depth, InstanceState::Pending))
            .assess()
            .shows_gone(&open)
    };
    assert_eq!([Depth::Instances, Depth::Stacks].map(closes), [false, true]);
}

#[test]
fn nobody_is_told_to_delete_a_stack_whose_import_failed() {
    let mut world = World::with(|w| {
        let instance = w.instance();
        (instance.state, instance.failed_import) = (InstanceState::Inoperable, true);
        instance.last_operation = Some(id("their-import"));
    });
    let before = world.assess();
    assert_eq!(world.diagnosis(), "inoperable detach-instance");
    assert!(before.findings[0].summary.ends_with("import the stack again."));

    world.record = before.record;
    world.record.note_intent(&before.findings[0], None, now());
    world.record.note_operation(&before.findings[0], None, None);
    world.instance = None;
    assert_eq!(world.diagnosis(), "missing create-instance detached-stack");
    let advice = world.finding().holds[0].to_string();
    assert!(advice.contains("import-stacks-to-stack-set") && !advice.contains("delete"), "{advice}");
}

#[test]
fn an_operation_is_stuck_after_twelve_hours_on_the_same_accounts() {
    let look = |operation, running: &str, hours| OperationProgress {
        operation: id(operation),
        running: Digest::of(&running),
        since: now() - SignedDuration::from_hours(hours),
    };
    let is_stuck = |(earlier, present): (Option<OperationProgress>, OperationProgress)| {
        let mut view = World::new().view();
        view.progress = Some(present.after(earlier.as_ref(), now()));
        view.stuck_operation().is_some_and(|finding| {
            finding.summary.contains("stop-stack-set-operation --stack-set-name a --operation-id slow")
        })
    };
    let cases = [
        (None, look("slow", "first", 13)),
        (None, look("slow", "first", 11)),
        (Some(look("slow", "fifth", 13)), look("slow", "fifth", 0)),
        (Some(look("slow", "fifth", 13)), look("slow", "sixth", 0)),
        (Some(look("older", "fifth", 13)), look("slow", "fifth", 0)),
    ];
    assert_eq!(cases.map(is_stuck), [true, false, true, false, false]);
}

#[test]
fn a_rollback_that_is_denied_or_throttled_is_no_step_towards_a_rebuild() {
    fn broken<'a>(world: &'a mut World, reason: &str) -> &'a mut World {
        world.fail_rollback(&[ROLE_FAILED]).states[0].reason = Some(reason.into());
        world.allow(Allowance::ContinueRollback).allow(Allowance::RebuildInstance)
    }
    let cases: [(&str, Spoil); 3] = [
        ("stack-broken rebuild-instance", |w| _ = broken(w, "The role is invalid")),
        ("stack-broken continue-rollback", |w| _ = broken(w, "Rate exceeded")),
        ("stack-broken continue-rollback not-tried", |w| {
            _ = broken(w, "User is not authorized to perform it")
        }),
    ];
    for (expected, spoil) in cases {
        let outcome = verdict(spoil, spoil, OperationState::Succeeded);
        assert_eq!(World::with(spoil).attempt(2, outcome.clone()).attempt(1, outcome).diagnosis(), expected);
    }
}

#[test]
fn no_stack_is_rebuilt_unasked_from_a_definition_that_has_failed_there() {
    fn failed(world: &mut World, status: &str, reason: &str) {
        world.allow(Allowance::RebuildInstance).fail(reason);
        world.stack().status = status.into();
    }
    let holds = |spoil: Spoil| World::with(spoil).finding().is_held_by(HoldCode::CauseRemains);
    let cases: [Spoil; 3] = [
        |w| failed(w, "ROLLBACK_FAILED", "The role is invalid"),
        |w| failed(w, "ROLLBACK_FAILED", "Rate exceeded"),
        |w| failed(w, "DELETE_FAILED", "Stack is in DELETE_FAILED state and can not be updated"),
    ];
    assert_eq!(cases.map(holds), [true, false, false]);
}

#[test]
fn an_update_that_failed_on_the_deleted_resource_does_not_hold_the_rebuild() {
    let is_held = |failed: &str| {
        let mut world = World::new();
        world.allow(Allowance::RebuildInstance).delete("Role").attempt(1, Outcome::Ineffective);
        world.fail(&format!(
            "ResourceLogicalId:{failed}, ResourceType:AWS::IAM::Role, ResourceStatusReason:No"
        ));
        let finding =
            world.assess().findings.into_iter().find(|it| it.repair() == Some(Repair::RebuildInstance));
        finding.unwrap().is_held_by(HoldCode::CauseRemains)
    };
    assert_eq!(["Role", "RoleTwo"].map(is_held), [false, true]);
}

#[test]
fn a_broken_stacks_reason_hides_an_override_that_the_stack_does_not_show() {
    let summary = |overrides| {
        let mut world = World::with(|w| w.overrides = overrides);
        world.fail_rollback(&[ROLE_FAILED]).states[0].reason = Some("No route to internal-host".into());
        world.finding().summary
    };
    assert!(summary(Ok(values(&[("Level", "internal-host")]))).contains("No route to <hidden>"));
    assert!(summary(Err(read_error(ErrorKind::Denied))).contains("UPDATE_FAILED: AWS's reason is left out"));
}

#[test]
fn a_stuck_operation_holds_repairs_and_hides_no_fault_of_a_current_instance() {
    assert_diagnoses(&[
        ("", |w| w.delete("Role").busy = true),
        ("resource-deleted restore-resource dependency", |w| w.delete("Role").stuck = true),
        ("", |w| (w.delete("Role").stuck, w.instance().state) = (true, InstanceState::Running)),
        ("orphaned delete-instance busy", |w| w.move_out().stuck = true),
    ]);
}

#[test]
fn a_stack_has_not_hung_while_its_nested_stack_gets_on() {
    let diagnosis = |hours_since_the_nested_change| {
        let (mut world, long_ago) = (World::new(), now() - SignedDuration::from_hours(14));
        let state = |resource, changed| ResourceState {
            resource,
            status: "UPDATE_IN_PROGRESS".into(),
            reason: None,
            changed,
        };
        let changed = now() - SignedDuration::from_hours(hours_since_the_nested_change);
        world.nest().states = vec![state(resource("Role", "AWS::IAM::Role"), changed)];
        world.states = vec![state(world.resources.clone().unwrap().pop().unwrap(), long_ago)];
        (world.stack().status, world.stack().changed) = ("UPDATE_IN_PROGRESS".into(), long_ago);
        world.diagnosis()
    };
    assert_eq!([1, 14].map(diagnosis), ["unknown", "stack-broken"]);
}
