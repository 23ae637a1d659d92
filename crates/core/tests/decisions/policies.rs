//! Policy resources, which have no drift detection and are read directly.

use super::{verification::verdict, world::*, *};

const GRANT: &str = "
Resources:
  Role: {Type: 'AWS::IAM::Role'}
  Grant: {Type: 'AWS::IAM::Policy', Properties: {PolicyName: grant, Roles: [!Ref Role], PolicyDocument: {}}}";

/// The findings, then what is unchecked, where a topic's policy has these statements.
fn judged(declared: &str, actual: &str) -> String {
    let mut world = World::new();
    world.deploy(&format!(
        "Resources:
  Topic: {{Type: 'AWS::SNS::Topic'}}
  Role: {{Type: 'AWS::IAM::Role'}}
  Access: {{Type: 'AWS::SNS::TopicPolicy', Properties: {{Topics: [!Ref Topic], PolicyDocument: {{Statement: {declared}}}}}}}"
    ));
    world.policy_document = Ok(Some(format!(r#"{{"Version": "2008-10-17", "Statement": {actual}}}"#)));
    let unchecked = world.assess().unchecked.into_iter().map(|it| it.part.to_string());
    world.diagnosis() + &unchecked.collect::<String>()
}

#[test]
fn a_document_is_compared_as_aws_stores_it() {
    const PARTLY: &str = "part of Access (AWS::SNS::TopicPolicy)";
    const MODIFIED: &str = "resource-modified";
    for (expected, declared, actual) in [
        (
            "",
            "[{Action: ['sns:Publish'], Resource: !Ref Topic}]",
            r#"{"Sid": "1", "Action": "SNS:Publish", "Resource": "shared"}"#,
        ),
        ("", "[{Action: [a, b]}, {Action: c}]", r#"[{"Action": "c"}, {"Action": ["b", "a"]}]"#),
        (
            "",
            "[{Principal: {AWS: !Ref 'AWS::AccountId'}}]",
            r#"[{"Principal": {"AWS": "arn:aws:iam::000000000002:root"}}]"#,
        ),
        ("", "[{Principal: '*'}]", r#"[{"Principal": {"AWS": "*"}}]"#),
        (
            "",
            "[{Condition: {Bool: {'aws:SecureTransport': no}}}]",
            r#"[{"Condition": {"Bool": {"AWS:SecureTransport": "false"}}}]"#,
        ),
        (
            PARTLY,
            "[{Principal: {AWS: !GetAtt Role.Arn}}]",
            r#"[{"Principal": {"AWS": "arn:aws:iam::2:role/r"}}]"#,
        ),
        (MODIFIED, "[{Principal: {AWS: !GetAtt Role.Arn}}]", r#"[{"Principal": "*"}]"#),
        (
            MODIFIED,
            "[{Principal: {AWS: !GetAtt Role.Arn}}]",
            r#"[{"Principal": {"AWS": ["ours", "theirs"]}}]"#,
        ),
        (MODIFIED, "[{Resource: !GetAtt Role.Arn}]", r#"[{"Resource": "ours"}, {"Resource": "theirs"}]"#),
        (PARTLY, "[{Resource: !Split [',', !ImportValue all]}]", r#"[{"Resource": ["one", "two"]}]"#),
        (PARTLY, "[{Resource: !Sub '${Role.Arn}/*'}]", r#"[{"Resource": "arn:aws:s3:::logs/*"}]"#),
        (MODIFIED, "[{Resource: !Sub '${Role.Arn}/*'}]", r#"[{"Resource": "arn:aws:s3:::*"}]"#),
        (MODIFIED, "[{Action: a}]", r#"[{"Action": ["a", "b"]}]"#),
        (MODIFIED, "[{Action: a}]", r#"[{"Action": "a"}, {"Action": "b"}]"#),
        (MODIFIED, "[{Action: a}, {Action: b}]", r#"[{"Action": "a"}]"#),
        (MODIFIED, "[{Action: a, Condition: {Bool: {k: v}}}]", r#"[{"Action": "a"}]"#),
        (MODIFIED, "[{Effect: Deny}]", r#"[{"Effect": "Allow"}]"#),
        (
            "resource-deleted rebuild-instance needs-approval",
            "[{Action: a}]",
            r#"[{"Action": "b"}], "Id": "__default_policy_ID""#,
        ),
    ] {
        assert_eq!(judged(declared, actual), expected, "{declared} {actual}");
    }
}

#[test]
fn a_policy_that_cannot_be_read_is_not_taken_for_deleted() {
    assert_diagnoses(&[
        ("", |w| w.deploy(GRANT).policy_document = Ok(Some("{}".into()))),
        ("resource-deleted rebuild-instance needs-approval", |w| _ = w.deploy(GRANT)),
        ("unknown", |w| w.deploy(GRANT).policy_document = Err(read_error(ErrorKind::Denied))),
        ("", |w| _ = w.deploy(&GRANT.replace("!Ref Role", "!ImportValue role"))),
    ]);
}

#[test]
fn a_restore_that_leaves_the_policy_gone_is_not_verified_and_stops_no_other_account() {
    let outcome =
        verdict(|w| _ = w.deploy(GRANT).delete("Role"), |w| _ = w.deploy(GRANT), OperationState::Succeeded);
    assert!(outcome.failed() && !outcome.stops_the_rest());
    assert!(
        outcome.to_string().contains("Deleted outside CloudFormation: Grant (AWS::IAM::Policy)"),
        "{outcome}"
    );
}

#[test]
fn a_missing_policy_leads_to_no_rebuild_that_is_needless_or_bound_to_fail() {
    assert_diagnoses(&[
        ("resource-deleted rebuild-instance", |w| _ = w.deploy(GRANT).allow(Allowance::RebuildInstance)),
        ("resource-deleted rebuild-instance cause-remains", |w| {
            w.deploy(&GRANT.replace("!Ref Role", "someone-elses")).allow(Allowance::RebuildInstance);
        }),
        ("stack-broken continue-rollback needs-approval", |w| {
            w.deploy(GRANT).allow(Allowance::RebuildInstance).fail_rollback(&[]);
        }),
    ]);
}

#[test]
fn a_policy_on_a_role_that_the_template_does_not_show_is_suspected_by_its_name() {
    let diagnosis = |name: &str| {
        let mut world = World::new();
        let change = AuditedChange::DeletedResource { name: name.into(), stack: Some(id("stack")) };
        world.audit_events.push(AuditEvent {
            recoverable_until: None,
            ous: Vec::new(),
            at: now(),
            actor: None,
            call: "iam:DeleteRolePolicy".into(),
            change,
        });
        world.policy_document = Ok(Some("{}".into()));
        world.deploy(&GRANT.replace("!Ref Role", "!Ref Role, !ImportValue role")).diagnosis()
    };
    assert_eq!(
        ["imported|grant", "imported|another", "shared|grant"].map(diagnosis),
        ["resource-deleted", "", ""]
    );
}
