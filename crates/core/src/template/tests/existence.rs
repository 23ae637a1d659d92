use super::{HEAD, ireland, of_subject, stack, template, values, when_edited, when_value_changes};
use crate::{
    model::Resource,
    template::{
        Deployment,
        Effect::{Create, Delete, Keep, Replace, Unknown},
        ResourceEffect, effects_of_creation, effects_of_deletion, effects_of_update,
    },
};

fn bucket(attributes: &str) -> String {
    stack(&format!("{{Type: AWS::S3::Bucket, {attributes}}}"))
}

fn existing(logical_id: &str) -> Resource {
    Resource {
        logical_id: logical_id.into(),
        type_name: "AWS::S3::Bucket".into(),
        physical_id: Some("b".into()),
    }
}

#[test]
fn a_condition_decides_whether_a_resource_stays() {
    for (attributes, expected) in [
        ("Condition: IsOne", Some(Delete)),
        ("Condition: IsOne, DeletionPolicy: Snapshot", Some(Delete)),
        ("Condition: IsOne, UpdateReplacePolicy: Retain", Some(Delete)),
        ("Condition: IsOne, DeletionPolicy: Retain", Some(Keep)),
        ("Condition: IsOne, DeletionPolicy: !If [IsOne, Retain, Delete]", Some(Keep)),
        ("Condition: IsNotOne", Some(Create)),
        ("Condition: HiddenAndOne", Some(Delete)),
        ("Condition: Hidden", Some(Unknown)),
        ("Condition: ImportedIsValue", Some(Unknown)),
        ("Condition: Undeclared", Some(Unknown)),
        ("Condition: ImportedIsValue, DeletionPolicy: Retain", Some(Keep)),
        ("Condition: Hidden, DeletionPolicy: Retain, Properties: {BucketName: !Ref Value}", Some(Unknown)),
        ("Condition: Imported, Properties: {BucketName: !Ref Value}", Some(Replace)),
        ("Condition: Imported", None),
        ("Condition: InIreland", None),
        ("Condition: HiddenOrIreland", None),
    ] {
        assert_eq!(when_value_changes(&bucket(attributes)), expected, "{attributes}");
    }
}

#[test]
fn a_resource_leaves_under_the_policy_that_is_deployed() {
    let (plain, retained) = (bucket(""), bucket("DeletionPolicy: Retain"));
    assert_eq!(when_edited(&plain, HEAD), Some(Delete));
    assert_eq!(when_edited(&retained, HEAD), Some(Keep));
    assert_eq!(when_edited(&plain, &bucket("Condition: IsNotOne, DeletionPolicy: Retain")), Some(Delete));
    assert_eq!(when_edited(&plain, &bucket("Condition: Imported")), Some(Unknown));
    assert_eq!(when_edited(HEAD, &plain), Some(Create));
}

#[test]
fn a_stack_deletion_follows_each_deletion_policy() {
    for (policy, expected) in [
        ("null", Delete),
        ("Delete", Delete),
        ("Snapshot", Delete),
        ("Retain", Keep),
        ("RetainExceptOnCreate", Keep),
        ("!If [InIreland, Retain, Delete]", Keep),
        ("!If [IsNotOne, Retain, Delete]", Delete),
        ("!If [Hidden, Retain, RetainExceptOnCreate]", Keep),
        ("!If [Hidden, Retain, Delete]", Unknown),
        ("!Ref Lookup", Unknown),
        ("retain", Unknown),
    ] {
        let template = template(&bucket(&format!("DeletionPolicy: {policy}")));
        let deployed = Deployment { template: &template, values: &values(&[]) };
        assert_eq!(
            effects_of_deletion(&ireland(), deployed, &[existing("Subject")]),
            [ResourceEffect::new(existing("Subject"), expected)],
            "{policy}"
        );
    }
}

#[test]
fn what_exists_is_judged_even_if_no_template_declares_it() {
    let template = template(HEAD);
    let deployed = Deployment { template: &template, values: &values(&[]) };
    let stray = [existing("Subject")];
    assert_eq!(of_subject(&effects_of_deletion(&ireland(), deployed, &stray)), Some(Unknown));
    assert_eq!(of_subject(&effects_of_update(&ireland(), deployed, &stray, deployed)), Some(Unknown));
}

#[test]
fn what_does_not_exist_is_not_lost() {
    for (condition, expected) in [("Imported", None), ("ImportedIsValue", Some(Create))] {
        let template =
            template(&bucket(&format!("Condition: {condition}, Properties: {{BucketName: !Ref Value}}")));
        let (old, new) = (values(&[]), values(&[("Value", "two")]));
        let [before, after] = [&old, &new].map(|values| Deployment { template: &template, values });
        assert_eq!(of_subject(&effects_of_update(&ireland(), before, &[], after)), expected, "{condition}");
    }
}

#[test]
fn a_new_stack_has_each_resource_whose_condition_may_hold() {
    for (condition, made) in [("InIreland", true), ("Hidden", true), ("IsNotOne", false)] {
        let (template, values) = (template(&bucket(&format!("Condition: {condition}"))), values(&[]));
        let effects = effects_of_creation(&ireland(), Deployment { template: &template, values: &values });
        assert_eq!(of_subject(&effects), made.then_some(Create), "{condition}");
        let resources: Vec<_> = effects.into_iter().map(|found| found.resource).collect();
        assert_eq!(template.resources_in(&ireland(), &values), resources, "{condition}");
    }
}

#[test]
fn a_parameter_with_no_value_takes_the_new_default() {
    let body = bucket("Condition: IsOne");
    let (before, old, new) = (template(&body), values(&[("Value", "one")]), values(&[]));
    for (default, expected) in [("Default: one", None), ("Default: two", Some(Delete))] {
        let after = template(&body.replace("Default: one", default));
        let effects = effects_of_update(
            &ireland(),
            Deployment { template: &before, values: &old },
            &[existing("Subject")],
            Deployment { template: &after, values: &new },
        );
        assert_eq!(of_subject(&effects), expected, "{default}");
    }
}
