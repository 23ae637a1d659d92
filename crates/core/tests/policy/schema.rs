//! The JSON Schema and the reference name the same keys as the reader.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use stackmend_core::policy;

use crate::fixture::REFERENCE;

/// Every sub-schema, with the path to a value that it describes. `0` stands for a list's item.
fn walk<'s>(schema: &'s Value, path: &[&'s str], found: &mut Vec<(Vec<&'s str>, &'s Value)>) {
    found.push((path.to_vec(), schema));
    let properties = schema["properties"].as_object().into_iter().flatten();
    let unnamed = [("0", &schema["items"]), ("any", &schema["additionalProperties"])];
    for (key, child) in properties.map(|(key, child)| (key.as_str(), child)).chain(unnamed) {
        if child.is_object() {
            walk(child, &[path, &[key]].concat(), found);
        }
    }
    for alternative in schema["anyOf"].as_array().into_iter().flatten() {
        walk(alternative, path, found);
    }
}

fn problems_with(path: &[&str], value: Value) -> String {
    let nest = |inner, key: &&str| if *key == "0" { json!([inner]) } else { json!({*key: inner}) };
    let mut document = path.iter().rev().fold(value, nest);
    document["version"] = json!(1);
    policy::read(&document.to_string()).err().map(|problems| problems.to_string()).unwrap_or_default()
}

#[test]
fn the_schema_has_exactly_the_keys_and_words_that_the_reader_accepts() {
    let (schema, mut found) = (policy::json_schema(), Vec::new());
    walk(&schema, &[], &mut found);
    let mut mappings = 0;
    for (path, schema) in found {
        if let Some(properties) = schema["properties"].as_object() {
            let message = problems_with(&path, json!({"zzzzzzzz": 1}));
            let (_, listed) = message.split_once("The keys here are ").expect(&message);
            let accepted: BTreeSet<_> =
                listed.lines().next().unwrap().split('`').skip(1).step_by(2).collect();
            assert_eq!(accepted, properties.keys().map(String::as_str).collect(), "{path:?}");
            for key in accepted {
                assert!(REFERENCE.contains(&format!("{key}`")), "the reference lacks {key}");
            }
            mappings += 1;
        }
        for word in schema["enum"].as_array().into_iter().flatten() {
            let problems = problems_with(&path, word.clone());
            // The entry is made of this one key.
            let lacks_a_key = |line: &str| {
                ["entry names no stacks", "freeze has no end", "window does not say when"]
                    .iter()
                    .any(|it| line.contains(it))
            };
            assert!(problems.lines().all(lacks_a_key), "{path:?}: {problems}");
        }
    }
    assert!(mappings >= 15, "only {mappings} mappings were compared");
}
