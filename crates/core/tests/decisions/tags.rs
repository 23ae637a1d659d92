//! CloudFormation passes a stack's tags on to its resources, and some types take them only when created.

use stackmend_core::{
    diagnose::SetCase,
    guards::{TagGuard, Whereabouts},
};

use super::{world::*, *};

const CLUSTER: &str = "
Parameters: {Level: {Type: String, Default: one}}
Resources: {Events: {Type: 'AWS::MSK::ServerlessCluster'}, Store: {Type: 'AWS::S3::Bucket'}}";

fn owner(name: &str) -> Values {
    values(&[("owner", name)])
}

fn untagged(template: &str) -> Finding {
    let mut world = World::new();
    world.deploy(template).allow(Allowance::TagSet).rules.required_tags = owner("platform");
    let case = SetCase {
        view: &world.view(),
        instances: &world.instances(),
        operations: &[],
        accounts: &[(here().account, world.account.clone())].into(),
        tree: &Tree::default(),
        read_error: None,
        audit_events: &[],
    };
    case.assess().findings.into_iter().find(|it| it.key.kind == Kind::Untagged).unwrap()
}

#[test]
fn tagging_a_set_shows_what_it_replaces_and_is_held() {
    let finding = untagged(CLUSTER);
    assert_eq!(Vec::from_iter(finding.impact.with(Effect::Replace).map(|it| &*it.logical_id)), ["Events"]);
    assert!(finding.is_held_by(HoldCode::DataLoss));
    assert_eq!(untagged(BUCKET).holds, []);
    // What is in a nested stack is read before the request.
    assert_eq!(untagged("Resources: {Inner: {Type: 'AWS::CloudFormation::Stack'}}").holds, []);
}

#[test]
fn each_stack_is_judged_before_tagging_and_only_what_was_shown_is_approved() {
    let objects = |in_stack: &str, planned: &Finding| {
        let mut world = World::new();
        world.deploy(in_stack);
        let (view, instances, mut guard) = (world.view(), world.instances(), TagGuard::default());
        let whereabouts = Whereabouts {
            view: &view,
            place: &here(),
            account: world.account.as_ref().unwrap(),
            account_record: &world.account_record,
            record: &world.record,
        };
        guard.check(&view, &instances[0], Some(whereabouts), &world.facts()).unwrap();
        guard.objection(planned, &instances).is_some()
    };
    let approved = |template| Finding { approver: Some("alice".into()), ..untagged(template) };
    assert!(!objects(BUCKET, &untagged(BUCKET)));
    assert!(objects(CLUSTER, &untagged(CLUSTER)));
    assert!(objects(CLUSTER, &approved(BUCKET)));
    assert!(!objects(CLUSTER, &approved(CLUSTER)));
}

#[test]
fn an_update_delivers_the_tags_that_the_stack_has_missed() {
    fn stale<'w>(world: &'w mut World, template: &str, stack_tags: Values) -> &'w mut World {
        world.deploy(template).set.tags = owner("platform");
        (world.stack().tags, world.stack_template) = (stack_tags, format!("{template}\nDescription: old"));
        world
    }
    assert_diagnoses(&[
        ("stale update-instance data-loss", |w| _ = stale(w, CLUSTER, Values::new())),
        ("stale update-instance data-loss", |w| _ = stale(w, CLUSTER, owner("other"))),
        ("stale update-instance data-loss", |w| stale(w, CLUSTER, owner("platform")).set.tags.clear()),
        ("stale update-instance", |w| _ = stale(w, CLUSTER, owner("platform"))),
        ("stale update-instance", |w| _ = stale(w, BUCKET, Values::new())),
    ]);
}
