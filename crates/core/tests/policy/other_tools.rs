//! Another tool's file is named for what it is, however it is saved.

use crate::fixture::*;

#[test]
fn a_manifest_or_an_accelerator_file_gets_one_message_with_the_way_out() {
    for (text, tool) in [
        (
            "---\nregion: eu-west-1\nversion: 2021-03-15\nresources:\n  - name: a\n    deploy_method: stack_set\n",
            "CfCT",
        ),
        ("region: eu-west-1\nversion: 2020-01-01\ncloudformation_resources: []\n", "CfCT"),
        (
            "homeRegion: &HOME {{ AcceleratorHomeRegion }}\nenabledRegions:\n  - *HOME\n",
            "Landing Zone Accelerator",
        ),
        ("customizations:\n  cloudFormationStackSets: !include sets.yaml\n", "Landing Zone Accelerator"),
        ("mandatoryAccounts:\n  - name: Management\n", "Landing Zone Accelerator"),
    ] {
        for saved in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
            let message = refused(&saved);
            assert!(message.contains(tool) && message.contains("`stackmend init`"), "{message}");
            assert_eq!(message.lines().count(), 1);
        }
    }
}

#[test]
fn a_policy_with_another_tools_key_keeps_its_own_message() {
    assert!(refused(&top("homeRegion: eu-west-1\nstack_sets: {baseline: }")).contains("unknown key"));
}
