//! Resources, judged one by one, and what could not be checked.

use super::{verification::verdict, world::*, *};

const TWO: &str = "Resources: {Role: {Type: 'AWS::IAM::Role'}, Topic: {Type: 'AWS::SNS::Topic'}}";
const EDITED: Spoil = |w| _ = w.deploy(TWO).edit("Topic", "DisplayName", "\"theirs\"", "\"mine\"");
const DELETED: Spoil = |w| _ = w.deploy(TWO).delete("Role");

fn unchecked(spoil: Spoil) -> Vec<String> {
    World::with(spoil).assess().unchecked.iter().map(|it| it.part.to_string()).collect()
}

#[test]
fn an_edit_is_reverted_only_where_allowed_and_nothing_is_lost() {
    fn retention(world: &mut World, actual: &str) {
        world.deploy(LOGS).edit("Logs", "RetentionInDays", "30", actual).allow(Allowance::RevertResource);
    }
    assert_diagnoses(&[
        ("resource-modified revert-resource needs-approval", EDITED),
        ("resource-modified revert-resource", |w| retention(w, "7")),
        ("resource-modified revert-resource data-loss", |w| retention(w, "365")),
        ("resource-modified revert-resource data-loss", |w| retention(w, "null")),
        ("", |w| _ = w.edit("Role", "Tags", r#"{"a": "1"}"#, "null")),
        ("", |w| {
            w.deploy("Resources: {Disk: {Type: 'AWS::EFS::FileSystem'}}").edit(
                "Disk",
                "FileSystemTags",
                r#"{"a": "1"}"#,
                "null",
            );
        }),
        ("resource-modified revert-resource needs-approval", |w| {
            w.deploy("Resources: {Rule: {Type: 'AWS::FMS::Policy'}}").edit(
                "Rule",
                "ResourceTags",
                "[1]",
                "[2]",
            );
            w.allow(Allowance::DeleteData);
        }),
    ]);
}

#[test]
fn one_change_set_restores_and_reverts_only_if_both_are_allowed() {
    assert_diagnoses(&[
        (
            "resource-deleted restore-resource side-effects; resource-modified revert-resource needs-approval dependency",
            |w| {
                EDITED(w);
                w.delete("Role");
            },
        ),
        ("resource-deleted restore-resource; resource-modified revert-resource dependency", |w| {
            EDITED(w);
            w.delete("Role").allow(Allowance::RevertResource);
        }),
        ("resource-deleted restore-resource", |w| {
            _ = w.deploy(TWO).delete("Role").edit("Topic", "Tags", "null", "[1]")
        }),
        (
            "resource-deleted restore-resource side-effects; resource-modified revert-resource needs-approval dependency",
            |w| {
                w.deploy(TWO).delete("Role").edit("Topic", "Tags", "[1]", "[2]");
            },
        ),
    ]);
}

#[test]
fn a_finding_names_properties_and_only_explain_gets_their_values() {
    let assessment = World::with(EDITED).assess();
    let stored = serde_json::to_string(&assessment.findings).unwrap();
    assert!(stored.contains("DisplayName of Topic") && !stored.contains("mine"), "{stored}");
    assert_eq!(assessment.changed_values[0].actual.as_deref(), Some("\"mine\""));

    let shown = |logical_id| {
        let mut world = World::new();
        world.deploy(
            "Parameters: {Key: {Type: String, NoEcho: true}}
Resources: {Role: {Type: 'AWS::IAM::Role'}, Topic: {Type: 'AWS::SNS::Topic', Properties: {DisplayName: !Ref Key}}}",
        );
        world.stack().parameters = values(&[("Key", "****")]);
        world.edit(logical_id, "Description", "1", "2").assess().changed_values[0].expected.is_some()
    };
    assert_eq!(["Role", "Topic"].map(shown), [true, false]);
}

#[test]
fn a_partial_result_is_used_and_the_rest_has_its_own_remedy() {
    let json = r#"{"Summary":"Failed on [Topic]","Failures":[{"Resource":"Topic","FailureReason":"Rate exceeded"}]}"#;
    for (failure, remedy) in [
        (json, "(Rate exceeded). This usually passes"),
        ("Topic: not authorized to perform: kms:Decrypt", "kms:Decrypt). Give the member read role"),
        ("Failed to detect drift on resource [Topic]", "Remove that cause"),
    ] {
        let mut world = World::with(DELETED);
        world.drift.failure = Some(failure.into());
        assert_eq!(world.diagnosis(), "resource-deleted restore-resource; unknown");
        let summary = &world.assess().findings[1].summary;
        assert!(
            summary.starts_with("Topic (AWS::SNS::Topic) could not") && summary.contains(remedy),
            "{summary}"
        );
    }
    assert_diagnoses(&[("unknown", |w| w.drift.failure = Some("AWS gives no reason".into()))]);
}

#[test]
fn what_was_not_checked_is_listed() {
    assert_eq!(unchecked(|_| {}), [""; 0]);
    assert_eq!(unchecked(|w| w.skipped = vec!["Role"]), ["Role (AWS::IAM::Role)"]);
    assert_eq!(
        unchecked(|w| w.stack().status = "DELETE_FAILED".into()),
        ["the stack's template and parameters", "the stack's resources"]
    );
    assert_eq!(unchecked(|w| _ = w.declare("Level", "é").own("Level", "é")), ["characters beyond ASCII"]);
    assert_eq!(unchecked(|w| w.nest().skipped = vec!["Role"]), ["Child.Role (AWS::IAM::Role)"]);
    assert_eq!(
        unchecked(|w| _ =
            w.deploy("Parameters: {Key: {NoEcho: true}}\nResources: {Vpc: {Type: 'Acme::Net::NoVpc'}}")),
        ["the parameter Key", "part of Vpc (Acme::Net::NoVpc)"]
    );
}

#[test]
fn an_open_finding_closes_and_a_repair_counts_only_if_its_resource_was_read() {
    let open = World::with(DELETED).finding();
    let cases: [(bool, Spoil); 6] = [
        (true, |w| _ = w.deploy(TWO)),
        (true, |w| _ = w.deploy(TWO).fail_detection("Topic", "AccessDenied")),
        (false, |w| _ = w.deploy(TWO).fail_detection("Role", "AccessDenied")),
        (false, |w| w.skipped = vec!["Role"]),
        (false, |w| w.resources = Err(read_error(ErrorKind::Denied))),
        (false, |w| w.stack().status = "DELETE_FAILED".into()),
    ];
    for (row, (is_gone, after)) in cases.into_iter().enumerate() {
        assert_eq!(World::with(after).assess().shows_gone(&open), is_gone, "row {row}");
        assert_eq!(verdict(DELETED, after, OperationState::Succeeded).succeeded(), is_gone, "row {row}");
    }
    assert_eq!(
        verdict(DELETED, |w| w.deploy(TWO).skipped = vec!["Topic"], OperationState::Succeeded).to_string(),
        "was verified: drift detection finds no deleted resource. Not checked: Topic (AWS::SNS::Topic)"
    );
}

#[test]
fn nested_stacks_are_followed_and_no_change_set_is_aimed_at_them() {
    assert_diagnoses(&[
        ("", |w| _ = w.nest()),
        ("resource-deleted rebuild-instance data-loss needs-approval", |w| _ = w.nest().delete("Role")),
        ("resource-deleted rebuild-instance data-loss needs-approval", |w| w.nest().stack = Ok(None)),
        ("resource-modified", |w| _ = w.nest().edit("Role", "Description", "1", "2")),
        ("stack-broken", |w| w.nest().stack().status = "DELETE_FAILED".into()),
        ("stack-broken", |w| _ = w.nest().fail_rollback(&[])),
        ("stack-broken continue-rollback needs-approval", |w| {
            _ = w.fail_rollback(&[]).nest().fail_rollback(&[])
        }),
        ("resource-deleted restore-resource unread; unknown", |w| {
            w.delete("Role").nest().stack = Err(read_error(ErrorKind::Denied))
        }),
    ]);
}

#[test]
fn a_deletion_that_only_cloudtrail_shows_is_suspected_and_not_repaired() {
    fn reported(world: &mut World, name: &str) {
        let change = AuditedChange::DeletedResource { name: name.into(), stack: Some(id("stack")) };
        world.audit_events.push(AuditEvent::new(now(), None, "iam:DeleteRole".into(), change));
    }
    assert_diagnoses(&[
        ("", |w| reported(w, "shared")),
        ("resource-deleted", |w| {
            reported(w, "shared");
            w.skipped = vec!["Role"];
        }),
        ("", |w| {
            reported(w, "another");
            w.skipped = vec!["Role"];
        }),
    ]);
}

#[test]
fn a_broken_nested_stack_is_explained_and_closes_only_once_it_has_been_read() {
    let open =
        World::with(|w| _ = w.nest().fail_rollback(&[("Role", "AWS::IAM::Role", "UPDATE_FAILED")])).finding();
    let expected =
        "Child is in status UPDATE_ROLLBACK_FAILED. Role (AWS::IAM::Role) is UPDATE_FAILED: It would not.";
    assert!(open.summary.contains(expected), "{}", open.summary);
    let later: [Spoil; 3] = [
        |w| _ = w.nest(),
        |w| w.depth = Depth::Stacks,
        |w| w.nest().stack = Err(read_error(ErrorKind::Denied)),
    ];
    assert_eq!(later.map(|spoil| World::with(spoil).assess().shows_gone(&open)), [true, false, false]);

    let restored =
        verdict(DELETED, |w| _ = w.deploy(TWO).nest().fail_rollback(&[]), OperationState::Succeeded);
    assert!(restored.succeeded(), "{restored}");
}
