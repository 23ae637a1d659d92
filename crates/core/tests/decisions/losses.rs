//! The effects table, row by row: what is held, and what must not be.

use super::{world::*, *};

const CONDITIONAL: &str = "
Parameters: {Level: {Type: String, Default: one}}
Conditions: {Two: !Equals [!Ref Level, two]}
Resources: {Topic: {Type: 'AWS::SNS::Topic'}, Role: {Type: 'AWS::IAM::Role', Condition: Two}}";
const CUSTOM: &str = "
Parameters: {Level: {Type: String, Default: one}, Other: {Type: String, Default: a}, Key: {Type: String, NoEcho: true}}
Resources: {Rules: {Type: 'Custom::Rules', Properties: {ServiceToken: token, Level: !Ref Level, Key: !Ref Key}}}";

fn role_goes_with_our_override(world: &mut World) -> &mut World {
    world.deploy(CONDITIONAL).own("Level", "two");
    world.resources.as_mut().unwrap().push(resource("Role", "AWS::IAM::Role"));
    world
}

fn used_by(set: &str, through_stackmend: bool) -> Vec<RoleUser> {
    vec![RoleUser { set: id(set), through_stackmend }]
}

#[test]
fn data() {
    assert_diagnoses(&[
        ("override-drift update-instance data-loss", |w| _ = w.deploy(LOGS).own("Days", "365")),
        ("override-drift update-instance data-loss", |w| _ = w.deploy(LOGS).declare("Days", "7")),
        ("override-drift update-instance", |w| _ = w.deploy(LOGS).declare("Days", "365")),
        ("masked clear-override data-loss needs-approval", |w| {
            _ = w.deploy(LOGS).set_override("Days", "365")
        }),
        ("stale update-instance data-loss", |w| w.deploy(LOGS).set.parameters = values(&[("Days", "7")])),
        ("override-drift update-instance", |w| {
            w.deploy(LOGS).own("Days", "365").rules.disposable = ["AWS::Logs::LogGroup".into()].into()
        }),
        ("override-drift update-instance", |w| {
            w.deploy(LOGS).own("Days", "365").rules.allow = [Allowance::DeleteData].into()
        }),
        ("orphaned delete-instance data-loss", |w| {
            w.deploy(BUCKET).move_out().rules.disposable = ["Custom::*".into()].into()
        }),
        ("orphaned delete-instance", |w| {
            _ = w.deploy("Resources: {Store: {Type: 'AWS::S3::Bucket', DeletionPolicy: Retain}}").move_out()
        }),
        // The stack's own template decides, and not the set's newer one.
        ("orphaned delete-instance data-loss", |w| {
            w.deploy(BUCKET).move_out().set.template_body =
                "Resources: {Store: {Type: 'AWS::S3::Bucket', DeletionPolicy: Retain}}".into()
        }),
    ]);
}

#[test]
fn custom_resources() {
    assert_diagnoses(&[
        ("stale update-instance", |w| _ = w.deploy(CUSTOM).miss_an_update()),
        ("override-drift update-instance data-loss", |w| _ = w.deploy(CUSTOM).declare("Level", "ours")),
        ("override-drift update-instance data-loss", |w| _ = w.deploy(CUSTOM).declare("Key", "ours")),
        ("override-drift update-instance", |w| _ = w.deploy(CUSTOM).declare("Other", "b")),
        ("override-drift update-instance", |w| {
            w.deploy(CUSTOM).declare("Level", "ours").rules.disposable = ["Custom::*".into()].into()
        }),
        ("orphaned delete-instance data-loss", |w| _ = w.deploy(CUSTOM).move_out()),
    ]);
}

#[test]
fn protected_accounts() {
    assert_diagnoses(&[
        ("override-drift update-instance", |w| _ = role_goes_with_our_override(w)),
        ("override-drift update-instance protected", |w| {
            role_goes_with_our_override(w).protected = in_the_ou()
        }),
        ("override-drift update-instance protected", |w| {
            w.deploy(LOGS).own("Days", "365").protected = in_the_ou();
            w.rules.allow = [Allowance::DeleteData].into();
        }),
        ("stale update-instance", |w| w.miss_an_update().protected = in_the_ou()),
        ("orphaned detach-instance protected", |w| {
            (w.move_out().protected, w.set.retains_stacks) = (in_the_ou(), true)
        }),
        // The account has moved up from a protected OU, whose override it now loses, and then moves on.
        ("override-drift update-instance protected", |w| {
            w.protected.ous.insert(id("ou-ab12-22222222"));
            role_goes_with_our_override(w)
                .record
                .coverage
                .as_mut()
                .unwrap()
                .ancestry
                .push(id("ou-ab12-22222222"));
            w.record = w.assess().record;
            w.account().ancestry.push(id("ou-ab12-33333333"));
        }),
        // The move called for nothing, so a later change finds the account unprotected.
        ("override-drift update-instance", |w| {
            w.protected.ous.insert(id("ou-ab12-22222222"));
            w.record.coverage.as_mut().unwrap().ancestry.push(id("ou-ab12-22222222"));
            w.record = w.assess().record;
            role_goes_with_our_override(w);
        }),
    ]);
}

#[test]
fn what_others_still_need() {
    assert_diagnoses(&[
        ("orphaned delete-instance account-wide", |w| _ = w.drop_the_region(Vec::new())),
        ("orphaned delete-instance", |w| _ = w.drop_the_region(vec![resource("Role", "AWS::IAM::Role")])),
        ("orphaned delete-instance", |w| _ = w.drop_the_region(Vec::new()).move_out()),
        ("orphaned delete-instance role-in-use", |w| w.move_out().role_users = used_by("b:1", false)),
        ("override-drift update-instance role-in-use", |w| {
            role_goes_with_our_override(w).role_users = used_by("b:1", false)
        }),
        ("override-drift update-instance role-in-use", |w| {
            role_goes_with_our_override(w).role_users = used_by("a:1", true)
        }),
        ("orphaned delete-instance", |w| w.move_out().role_users = used_by("a:1", true)),
        ("orphaned delete-instance", |w| w.move_out().role_users = used_by("unmanaged:1", true)),
        ("stale update-instance", |w| w.miss_an_update().role_users = used_by("b:1", false)),
    ]);
}

#[test]
fn a_rebuild_that_a_retained_identity_would_break() {
    fn rebuild(world: &mut World, resource: &str) -> &'static str {
        world.deploy(&format!(
            "Conditions: {{Never: !Equals [a, b]}}\nResources: {{It: {{DeletionPolicy: Retain, {resource}}}, Hook: {{Type: Custom::Hook}}}}"
        ));
        world.fail("Internal Failure");
        let blocked = world.finding().is_held_by(HoldCode::Blocked);
        world.instance().state = InstanceState::Current;
        world.stack = Ok(None);
        assert_eq!(world.finding().is_held_by(HoldCode::Leftovers), blocked, "{resource}");
        if blocked { "held" } else { "free" }
    }
    for (expected, resource) in [
        ("held", "Type: 'AWS::IAM::OIDCProvider', Properties: {Url: 'https://id.example.com'}"),
        ("held", "Type: 'AWS::GuardDuty::Detector'"),
        ("held", "Type: 'AWS::KMS::Alias', Properties: {AliasName: alias/a}"),
        ("free", "Type: 'AWS::S3::Bucket'"),
        ("free", "Type: 'AWS::S3::Bucket', Condition: Never, Properties: {BucketName: fixed}"),
    ] {
        assert_eq!(rebuild(&mut World::new(), resource), expected, "{resource}");
    }
}

#[test]
fn an_impact_survives_being_stored() {
    let finding = World::with(|w| role_goes_with_our_override(w).protected = in_the_ou()).finding();
    assert_eq!(Vec::from_iter(finding.impact.with(Effect::Delete).map(|it| &*it.logical_id)), ["Role"]);
    assert_eq!(serde_json::from_value::<Finding>(serde_json::to_value(&finding).unwrap()).unwrap(), finding);
}
