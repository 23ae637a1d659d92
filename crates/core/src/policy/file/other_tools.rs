//! The files of other tools, which people try as a policy. They are known by their lines, since their tags and
//! placeholders may not parse.

use super::problem::{Position, Problem};

const CFCT: &str = "this is a manifest of Customizations for Control Tower (CfCT), not a stackmend policy. CfCT's \
    sets need no policy: `stackmend plan` reports on them, and CfCT's own pipeline repairs them. For your other \
    sets, `stackmend init` writes a policy from what is deployed.";
const ACCELERATOR: &str = "this is a configuration file of Landing Zone Accelerator, not a stackmend policy. \
    `stackmend init` writes a policy from the StackSets that are deployed. Most of the Accelerator's stacks belong \
    to no set: look at them with `stackmend plan --stack 'AWSAccelerator-*'`, and list them under `stacks`.";

const CFCT_KEYS: [&str; 3] =
    ["cloudformation_resources", "organization_policies", "enable_stack_set_deletion"];
const ACCELERATOR_KEYS: [&str; 14] = [
    "homeRegion",
    "enabledRegions",
    "mandatoryAccounts",
    "workloadAccounts",
    "organizationalUnits",
    "customizations",
    "createCfnStackSetExecutionRole",
    "centralSecurityServices",
    "defaultVpc",
    "transitGateways",
    "vpcs",
    "policySets",
    "roleSets",
    "globalReplacements",
];

/// For a text that is no policy. One with keys of a policy is a policy with a mistake, and is not recognised.
pub(super) fn recognise(text: &str) -> Option<Problem> {
    let key_of = |line| Some(str::split_once(line, ':')?.0.trim_end().trim_matches(['"', '\'']));
    let has = |keys: &[&str]| text.lines().filter_map(key_of).any(|key| keys.contains(&key));
    let message = if has(&["stack_sets", "stacks", "defaults"]) {
        return None;
    } else if has(&CFCT_KEYS) || has(&["resources"]) && has(&["region"]) {
        CFCT
    } else if has(&ACCELERATOR_KEYS) {
        ACCELERATOR
    } else {
        return None;
    };
    Some(Position::START.problem(message))
}
