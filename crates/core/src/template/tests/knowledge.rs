use std::collections::BTreeSet;

use crate::template::{
    TypeClass::{Configuration, Data, Opaque},
    resource_types::{class_of, classed, is_account_wide, is_custom},
    schema::{CORRECTIONS, GENERATED, Schema, fact},
};

#[test]
fn a_type_is_classed_only_if_it_is_listed() {
    for (type_name, class, custom, account_wide) in [
        ("AWS::IAM::Role", Configuration, false, true),
        ("AWS::IAM::AccessKey", Data, false, true),
        ("AWS::Events::Rule", Configuration, false, false),
        ("AWS::GuardDuty::Detector", Data, false, false),
        ("AWS::EC2::EIP", Data, false, false),
        ("AWS::IAM::InventedNextYear", Opaque, false, true),
        ("AWS::CloudFormation::Stack", Opaque, false, false),
        ("AWS::CloudFormation::CustomResource", Opaque, true, false),
        ("Custom::Role", Opaque, true, false),
        ("Example::IAM::Role", Opaque, false, false),
        ("AWS::IAM::Role::MODULE", Opaque, false, true),
    ] {
        let found = (class_of(type_name), is_custom(type_name), is_account_wide(type_name));
        assert_eq!(found, (class, custom, account_wide), "{type_name}");
    }
}

#[test]
fn each_classed_type_exists_and_is_listed_once() {
    let mut seen = BTreeSet::new();
    for ((service, noun), class) in classed() {
        let type_name = format!("AWS::{service}::{noun}");
        assert!(Schema::of(&type_name).exists() && class != Opaque, "{type_name}");
        assert!(seen.insert(type_name), "{service} {noun}");
    }
}

#[test]
fn each_correction_is_of_a_property_that_the_schema_has() {
    for (type_name, lines) in CORRECTIONS.iter() {
        let words = |lines, kinds: &[&str]| -> Vec<&str> {
            kinds.iter().filter_map(|kind| fact(lines, kind)).flatten().collect()
        };
        let known = words(GENERATED[type_name], &["replace", "may-replace", "update"]);
        for path in words(lines, &["replace", "may-replace", "update", "name", "any-case"]) {
            assert!(known.contains(&path.split('/').next().unwrap()), "{type_name} {path}");
        }
        for kind in lines
            .lines()
            .filter(|line| !line.starts_with('#'))
            .filter_map(|line| line.split_whitespace().next())
        {
            assert!(
                ["replace", "may-replace", "update", "name", "single", "stable", "any-case"].contains(&kind),
                "{type_name}"
            );
        }
    }
}
