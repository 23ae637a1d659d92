use stackmend_core::repair::Canary;

use super::{world::*, *};

#[test]
fn only_what_stacksets_says_about_the_account_excuses_a_canary() {
    use FailureClass::*;
    for (class, reason) in [
        (RegionDisabled, "Region ap-east-1 is not enabled in account 222222222222"),
        (RegionDisabled, "The security token included in the request is invalid"),
        (
            AccountUnreachable,
            "Account 222222222222 should have 'Exec' role with trust relationship to Role 'Admin'.",
        ),
        (AccountUnreachable, "Account 222222222222 is suspended"),
        (
            OutsideTheStack,
            "ResourceLogicalId:Topic, ResourceType:AWS::SNS::Topic, ResourceStatusReason:Scanning is not enabled.",
        ),
        (
            Permanent,
            "ResourceLogicalId:Hub, ResourceType:Custom::Hub, ResourceStatusReason:Account 222222222222 is suspended",
        ),
        (
            Permanent,
            "Resource handler returned message: \"The security token included in the request is invalid\"",
        ),
        (
            Permanent,
            "ResourceLogicalId:ThrottleInternalFailureAlarm, ResourceType:AWS::CloudWatch::Alarm, ResourceStatusReason:Bad.",
        ),
        (Permanent, "The following resource(s) failed to delete: [SuspendedAccountGate, Throttler]."),
        (Permanent, "Export opt-in-list cannot be deleted as it is in use by suspended-users"),
        (OutsideTheStack, "Hook failed: encryption is not enabled in this region"),
        (Internal, "ResourceLogicalId:Hub, ResourceType:Custom::Hub, ResourceStatusReason:Internal Failure."),
        (
            Transient,
            "ResourceLogicalId:Role, ResourceType:AWS::IAM::Role, ResourceStatusReason:Rate exceeded",
        ),
        (
            NotSubscribed,
            "The AWS Access Key Id needs a subscription for the service (Error Code: OptInRequired)",
        ),
        (NotSubscribed, "SubscriptionRequiredException"),
        (
            Transient,
            "ResourceLogicalId:Hub, ResourceStatusReason:The AWS Access Key Id needs a subscription for the service",
        ),
        (
            OutsideTheStack,
            "ResourceLogicalId:Box, ResourceStatusReason:Accept the Marketplace terms (Error Code: OptInRequired)",
        ),
        (NotPermitted, "User: repair is not authorized to perform: cloudformation:CreateChangeSet"),
    ] {
        assert_eq!(FailureClass::of(reason), class, "{reason}");
    }
}

#[test]
fn it_takes_two_failed_creations_in_a_row_to_hold_the_rest() {
    let creation = |account| {
        finding("a", place(account, "eu-west-1"), Kind::Missing, Action::CreateInstance(Creation::default()))
    };
    let (failed, done) =
        (|| Outcome::failure("The name is taken".into()), || Outcome::Repaired(String::new()));
    let stops_after = |earlier: Vec<Outcome>| {
        let (mut record, last) = (SetRecord::default(), [(creation(8), failed(), false)]);
        for (account, outcome) in (1..).zip(earlier) {
            record.note_creations(&[(creation(account), outcome, false)], now());
        }
        for _repeated_after_a_crash in 0..2 {
            record.note_creations(&last, now());
        }
        Canary::of(&last, record.failed_creations.as_ref()).stops(&creation(9)).is_some()
    };
    assert_eq!([vec![], vec![failed()], vec![failed(), done()]].map(stops_after), [false, true, false]);
}

#[test]
fn a_repair_that_could_not_be_tried_is_no_step_towards_a_rebuild() {
    fn restore_failed(world: &mut World, hours_ago: i64, reason: &str) {
        world.delete("Role").allow(Allowance::RebuildInstance);
        world.attempt(hours_ago, Outcome::failure(reason.into()));
    }
    assert_diagnoses(&[
        ("resource-deleted rebuild-instance", |w| restore_failed(w, 1, "The template is wrong")),
        ("resource-deleted restore-resource not-tried", |w| {
            restore_failed(w, 1, "the member repair role could not be assumed")
        }),
        ("resource-deleted restore-resource not-tried", |w| {
            restore_failed(w, 1, "AccessDenied: an SCP denies it")
        }),
        ("resource-deleted restore-resource", |w| {
            [2, 1].into_iter().for_each(|hours_ago| restore_failed(w, hours_ago, "Rate exceeded"))
        }),
        ("resource-deleted restore-resource", |w| restore_failed(w, 25, "AccessDenied: an SCP denies it")),
    ]);
}

#[test]
fn an_account_that_aws_passed_over_is_tried_under_the_root_once_and_under_the_same_approval() {
    let passed_over = |class| Outcome::Failed { reason: String::new(), class };
    let mut world = World::with(|w| _ = w.move_out());
    let first = world.finding();
    let second = world.attempt(0, passed_over(FailureClass::LeftRecordedOu)).finding();
    assert_eq!((&first.under_root, &second.under_root), (&None, &Some(id("r-ab12"))));
    assert!(second.is_runnable() && second.fingerprint() == first.fingerprint());
    assert_eq!(
        world.attempt(0, passed_over(FailureClass::OutOfReach)).diagnosis(),
        "orphaned delete-instance exhausted"
    );

    // The instance has gone since, and a later one starts under its own OU.
    world.record.attempts.values_mut().for_each(|attempts| attempts.close(now()));
    assert_eq!(world.finding().under_root, None);
}

#[test]
fn a_new_account_is_tried_again_unasked_for_as_long_as_it_is_not_subscribed() {
    const REASON: &str = "The AWS Access Key Id needs a subscription for the service";
    fn tried(world: &mut World, hours_ago: &[i64]) {
        world.fail(REASON);
        hours_ago.iter().for_each(|hours| _ = world.attempt(*hours, Outcome::failure(REASON.into())));
    }
    assert_diagnoses(&[
        ("failed update-instance", |w| tried(w, &[])),
        ("failed update-instance backoff", |w| tried(w, &[0])),
        ("failed update-instance", |w| tried(w, &[5, 4, 3, 2])),
        ("failed update-instance backoff", |w| tried(w, &[6, 5, 4, 3, 2])),
    ]);
}

#[test]
fn a_rollback_counts_against_the_stack_only_for_a_cause_that_a_new_stack_would_not_meet() {
    use FailureClass::*;
    const SUMMARY: &str = "The following resource(s) failed to create: [Role]. ";
    for (class, reason) in [
        (
            NotPermitted,
            "You are not authorized to perform this operation. Encoded authorization failure message",
        ),
        (NotPermitted, "API: s3:CreateBucket Access Denied"),
        (NotPermitted, "Forbidden (Service: S3, Status Code: 403)"),
        (NotPermitted, "Action denied by stack policy: Statement [#1] has a Deny effect"),
        (NotPermitted, "Internal Failure (HandlerErrorCode: UnauthorizedTaggingOperation)"),
        (OutsideTheStack, "The maximum number of VPCs has been reached"),
        (OutsideTheStack, "Resource of type 'AWS::IAM::Role' with identifier 'porter' already exists"),
        (OutsideTheStack, "The following hook(s) failed: [Company::Guard::Tags]"),
        (OutsideTheStack, "The subnet ID 'subnet-1' does not exist"),
        (OutsideTheStack, "Embedded stack arn:aws:cloudformation:child was not successfully updated"),
        (OutsideTheStack, "Received response status [FAILED] from custom resource"),
        (OutsideTheStack, "Resource creation cancelled"),
        (Transient, "Rate exceeded"),
        (RolledBack, "Invalid parameter: Attributes (HandlerErrorCode: InvalidRequest)"),
    ] {
        assert_eq!(FailureClass::of_rolled_back_update(&[SUMMARY, reason]), class, "{reason}");
    }
    assert_eq!(FailureClass::of_rolled_back_update(&[]), OutsideTheStack);
}
