//! The hub template's rollout of the member template. ministack cannot create a StackSet, so the simulator
//! evaluates both templates, and a test plays CloudFormation's part in between.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use stackmend_beds::infra::Template;
use stackmend_sim::{HUB_ACCOUNT, ROOT, SetSpec, Sim, Stack};

use crate::fixtures::*;

/// Each resource's properties, by logical id.
type Resources = BTreeMap<String, Value>;

fn resources(stack: &Stack) -> Resources {
    stack.resources.iter().map(|(id, resource)| (id.clone(), resource.properties.clone())).collect()
}

fn strings(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|item| item.as_str().unwrap()).collect()
}

fn deploy_hub(sim: &mut Sim, partition: &str, region: &str, parameters: &[(&str, &str)]) -> Resources {
    let id = add_hub(sim, partition, region, parameters);
    resources(sim.stack_by_id(&id).unwrap())
}

fn add_hub(sim: &mut Sim, partition: &str, region: &str, parameters: &[(&str, &str)]) -> String {
    let Template(mut hub) = Template::hub();
    let required = [("OrganizationId", sim.organization_id()), ("MemberTargets", ROOT)];
    for (key, value) in required.iter().chain(parameters) {
        hub["Parameters"][key]["Default"] = json!(value);
    }
    // The simulator knows one partition only.
    let body = (hub.to_string().replace("${AWS::Partition}", partition))
        .replace(r#"{"Ref":"AWS::Partition"}"#, &format!("{partition:?}"));
    sim.add_stack(HUB_ACCOUNT, region, "stackmend", &body)
}

fn add_member_set(sim: &mut Sim, members: &Value) -> String {
    let name = members["StackSetName"].as_str().unwrap();
    assert_eq!(members["CallAs"], sim.call_as(true));
    assert_eq!(members["AutoDeployment"]["Enabled"], "true");
    let mut spec = SetSpec::service_managed(name, &Template::text(members["TemplateURL"].as_str().unwrap()));
    for parameter in members["Parameters"].as_array().unwrap() {
        let [key, value] = ["ParameterKey", "ParameterValue"].map(|part| parameter[part].as_str().unwrap());
        spec = spec.parameter(key, value);
    }
    sim.add_set(spec.auto_deploy());
    name.into()
}

/// CloudFormation sends the same preferences with each operation, whichever regions it is for.
fn operate(sim: &mut Sim, members: &Value, api: &str, mut request: Value) {
    let set = members["StackSetName"].as_str().unwrap();
    request["DeploymentTargets"] = members["StackInstancesGroup"][0]["DeploymentTargets"].clone();
    request["OperationPreferences"] = members["OperationPreferences"].clone();
    let id = sim.call_on_set(set, api, request).unwrap()["OperationId"].clone();
    sim.settle();
    let ended = sim.call_on_set(set, "DescribeStackSetOperation", json!({"OperationId": id})).unwrap();
    assert_eq!(ended["StackSetOperation"]["Status"], "SUCCEEDED", "the hub's deploy would roll back");
}

fn roll_out(sim: &mut Sim, members: &Value) -> String {
    let set = add_member_set(sim, members);
    let request = json!({"Regions": members["StackInstancesGroup"][0]["Regions"]});
    operate(sim, members, "CreateStackInstances", request);
    set
}

fn regions(hub: &Resources) -> String {
    strings(&hub["Members"]["StackInstancesGroup"][0]["Regions"]).join(" ")
}

fn trusted_by(role: &Value) -> Value {
    role["AssumeRolePolicyDocument"]["Statement"][0]["Condition"]["ArnEquals"]["aws:PrincipalArn"].clone()
}

#[test]
fn two_hubs_share_an_organization_and_each_member_role_trusts_its_own() {
    for is_delegated in [false, true] {
        let mut sim = empty_organization();
        sim.add_account_with_id(ROOT, "payments", PAYMENTS);
        if is_delegated {
            sim.delegate_hub();
        }
        for (region, repairs) in [(IRELAND, true), (VIRGINIA, false)] {
            let parameters = [
                ("DelegatedAdministrator", &*is_delegated.to_string()),
                ("MemberRepairRole", &*repairs.to_string()),
                ("MemberRegions", IRELAND),
            ];
            let hub = deploy_hub(&mut sim, "aws", region, &parameters);
            let set = roll_out(&mut sim, &hub["Members"]);
            let [with_roles, without] =
                [VIRGINIA, IRELAND].map(|at| resources(sim.stack((&set, PAYMENTS, at)).unwrap()));
            assert!(!without.contains_key("ReadRole"));

            let arn = |account: &str, role: &Value| {
                format!("arn:aws:iam::{account}:role/{}", role["RoleName"].as_str().unwrap())
            };
            let readers = ["IntakeRole", "PlanRole", "RepairRole"].map(|id| arn(HUB_ACCOUNT, &hub[id]));
            assert_eq!(trusted_by(&with_roles["ReadRole"]), json!(readers));
            assert!(hub["ObservePolicy"].to_string().contains(&arn("*", &with_roles["ReadRole"])));
            assert_eq!(with_roles.contains_key("RepairRole"), repairs);
            if let Some(role) = with_roles.get("RepairRole") {
                assert_eq!(trusted_by(role), arn(HUB_ACCOUNT, &hub["RepairRole"]));
                assert!(hub["RepairRole"].to_string().contains(&arn("*", role)));
            }
            let bus = &hub["Bus"]["Policy"]["Statement"][0]["Resource"];
            for rule in [&with_roles["Deletions"], &without["Deletions"], &without["NoOpUpdates"]] {
                assert_eq!(&rule["Targets"][0]["Arn"], bus);
            }
        }
    }
}

#[test]
fn the_repair_role_reaches_only_the_plain_stacks_that_are_named_and_that_exist() {
    for (names, granted) in [("", &[][..]), ("CDKToolkit,audit-*", &["CDKToolkit", "audit-*"])] {
        let mut sim = empty_organization();
        sim.add_account_with_id(ROOT, "payments", PAYMENTS);
        let hub = deploy_hub(
            &mut sim,
            "aws",
            IRELAND,
            &[("MemberRepairRole", "true"), ("MemberPlainStacks", names)],
        );
        let set = roll_out(&mut sim, &hub["Members"]);
        let member = resources(sim.stack((&set, PAYMENTS, VIRGINIA)).unwrap());
        let document = &member["RepairRole"]["Policies"][0]["PolicyDocument"];
        let found = stackmend_core::policy::stacks_granted_by(document);
        assert_eq!(Vec::from_iter(found.iter().map(|name| name.as_str())), granted);

        for statement in document["Statement"].as_array().unwrap() {
            let actions = statement["Action"].to_string();
            assert!(
                !["CreateStack", "UpdateStack", "DeleteStack", "PassRole"]
                    .iter()
                    .any(|it| actions.contains(it))
            );
            if statement["Sid"].as_str().is_some_and(|sid| sid.ends_with("PlainStacks")) {
                let arns = granted.iter().map(|name| format!("arn:*:cloudformation:*:*:stack/{name}/*-*"));
                assert_eq!(statement["Resource"], json!(Vec::from_iter(arns)));
            }
        }
    }
}

#[test]
fn the_repair_role_deletes_stacks_only_if_asked_to_and_never_its_own() {
    for is_asked in [false, true] {
        let mut sim = empty_organization();
        sim.add_account_with_id(ROOT, "payments", PAYMENTS);
        let parameters = [("MemberRepairRole", "true"), ("MemberDeleteStacks", &is_asked.to_string())];
        let hub = deploy_hub(&mut sim, "aws", IRELAND, &parameters);
        let set = roll_out(&mut sim, &hub["Members"]);
        let stack = sim.stack((&set, PAYMENTS, VIRGINIA)).unwrap();
        let member = resources(stack);
        let mut statements = member
            .get("NeverDeleteStackmend")
            .into_iter()
            .flat_map(|it| it["PolicyDocument"]["Statement"].as_array().unwrap());
        let denial = statements.find(|it| it["Effect"] == "Deny").map(|it| it["Resource"][0].clone());
        assert_eq!(member["RepairRole"]["Policies"][0].to_string().contains("DeleteMemberStacks"), is_asked);
        assert_eq!(denial, is_asked.then(|| json!(stack.id)));
        assert_eq!(
            json!(member.values().collect::<Vec<_>>()).to_string().contains("cloudformation:DeleteStack"),
            is_asked
        );
    }
}

const IMPORTED_STACK_POLICIES: [&str; 2] = ["ChangeSetsOnImportedStacks", "RollbacksAndTagsOfImportedStacks"];

#[test]
fn the_longest_lists_of_stacks_fit_iams_limits() {
    let longest = |parameter: &str, item: &str, count: usize| {
        let declared = &Template::member().0["Parameters"][parameter];
        for key in ["MaxLength", "AllowedPattern"] {
            assert_eq!(declared[key], Template::hub().0["Parameters"][format!("Member{parameter}")][key]);
        }
        let length = declared["MaxLength"].as_u64().unwrap() as usize;
        format!("{:x<length$}", vec![item; count].join(","))
    };
    assert!(Template::text("member.yaml").contains("+){0,69})?"));
    let plain = longest("PlainStacks", "a", 70);
    let imported = longest("ImportedStacks", "arn:*:cloudformation:*:*:stack/a", 124);
    let mut sim = empty_organization();
    sim.add_account_with_id(ROOT, "payments", PAYMENTS);
    let parameters = [
        ("MemberRepairRole", "true"),
        ("MemberDeleteStacks", "true"),
        ("MemberPlainStacks", &plain),
        ("MemberImportedStacks", &imported),
    ];
    let hub = deploy_hub(&mut sim, "aws", IRELAND, &parameters);
    let set = roll_out(&mut sim, &hub["Members"]);

    let member = resources(sim.stack((&set, PAYMENTS, VIRGINIA)).unwrap());
    let size =
        |policy: &Value| policy["PolicyDocument"].to_string().replace("arn:aws:", "arn:aws-us-gov:").len();
    let inline: usize = member["RepairRole"]["Policies"].as_array().unwrap().iter().map(size).sum();
    assert!(inline <= 10_240, "{inline}");
    assert!(IMPORTED_STACK_POLICIES.iter().all(|id| size(&member[*id]) <= 6_144));
}

#[test]
fn the_roles_can_live_in_another_region_and_reach_imported_stacks() {
    let mut sim = empty_organization();
    sim.add_account_with_id(ROOT, "payments", PAYMENTS);
    let imported = "arn:aws:cloudformation:*:*:stack/legacy-*";
    let parameters = [
        ("MemberRoleRegion", IRELAND),
        ("MemberRepairRole", "true"),
        ("MemberImportedStacks", imported),
        ("MemberReadPolicy", "drift"),
    ];
    let hub = deploy_hub(&mut sim, "aws", IRELAND, &parameters);
    let set = roll_out(&mut sim, &hub["Members"]);

    let member = resources(sim.stack((&set, PAYMENTS, IRELAND)).unwrap());
    for policy in IMPORTED_STACK_POLICIES.map(|id| &member[id]) {
        assert_eq!(policy["Roles"], json!([member["RepairRole"]["RoleName"]]));
        assert_eq!(policy["PolicyDocument"]["Statement"][0]["Resource"], json!([imported]));
    }
    assert_eq!(member["ReadRole"]["ManagedPolicyArns"][1], format!("arn:aws:iam::{PAYMENTS}:policy/drift"));
}

#[test]
fn iams_region_is_rolled_out_to_once_in_each_partition() {
    let cases = [
        ("aws", IRELAND, "", "us-east-1 eu-west-1"),
        ("aws", VIRGINIA, "", "us-east-1"),
        ("aws", IRELAND, "eu-west-1,us-east-1,us-east-2", "us-east-1 eu-west-1 us-east-2"),
        ("aws-cn", IRELAND, "cn-northwest-1", "cn-north-1 cn-northwest-1"),
        ("aws-us-gov", IRELAND, "us-gov-east-1,us-gov-west-1", "us-gov-west-1 us-gov-east-1"),
    ];
    for (partition, region, chosen, expected) in cases {
        let hub = deploy_hub(&mut empty_organization(), partition, region, &[("MemberRegions", chosen)]);
        assert_eq!(regions(&hub), expected);
    }
}

#[test]
fn iams_region_leads_only_if_it_holds_the_roles_and_is_left_out_only_if_it_does_not() {
    let cases = [
        ("", "true", "", "us-east-1 eu-west-1"),
        ("", "false", "", "us-east-1 eu-west-1"),
        (VIRGINIA, "false", "eu-west-1,us-east-1", "us-east-1 eu-west-1"),
        (IRELAND, "true", "", "eu-west-1 us-east-1"),
        (IRELAND, "true", "us-east-1,eu-west-1,us-east-2", "eu-west-1 us-east-2 us-east-1"),
        (IRELAND, "true", VIRGINIA, "eu-west-1 us-east-1"),
        ("eu-west-2", "false", "", "eu-west-2 eu-west-1"),
        (IRELAND, "false", "us-east-2,us-west-2", "eu-west-1 us-east-2 us-west-2"),
        (IRELAND, "false", "us-east-2,us-west-2,eu-west-1", "us-east-2 us-west-2 eu-west-1"),
        (IRELAND, "false", "", "eu-west-1"),
        (IRELAND, "false", "eu-west-1,us-east-1,us-east-2", "eu-west-1 us-east-2"),
    ];
    for (role_region, iam_events, chosen, expected) in cases {
        let parameters =
            [("MemberRoleRegion", role_region), ("MemberIamEvents", iam_events), ("MemberRegions", chosen)];
        let hub = deploy_hub(&mut empty_organization(), "aws", IRELAND, &parameters);
        assert_eq!(regions(&hub), expected, "{parameters:?}");
    }
}

#[test]
fn a_region_that_fails_in_every_account_stops_no_other() {
    let all = [IRELAND, "eu-central-1", VIRGINIA];
    for denied in all {
        let mut sim = empty_organization();
        for (name, account) in [("payments", PAYMENTS), ("search", SEARCH)] {
            sim.add_account_with_id(ROOT, name, account);
            sim.disable_region(account, denied);
        }
        let parameters = [("MemberRoleRegion", IRELAND), ("MemberRegions", "eu-west-1,eu-central-1")];
        let hub = deploy_hub(&mut sim, "aws", IRELAND, &parameters);
        let set = roll_out(&mut sim, &hub["Members"]);
        for account in [PAYMENTS, SEARCH] {
            let has = |region, resource| sim.resource((&set, account, region), resource).is_some();
            assert_eq!(all.map(|region| has(region, "Deletions")), all.map(|region| region != denied));
            assert_eq!(has(IRELAND, "ReadRole"), denied != IRELAND);
        }
    }
}

#[test]
fn a_region_can_be_added_and_iams_dropped_and_later_accounts_then_never_try_it() {
    let mut sim = empty_organization();
    sim.add_account_with_id(ROOT, "payments", PAYMENTS);
    let members = &deploy_hub(&mut sim, "aws", IRELAND, &[("MemberRoleRegion", IRELAND)])["Members"];
    let set = roll_out(&mut sim, members);
    operate(&mut sim, members, "DeleteStackInstances", json!({"Regions": [VIRGINIA], "RetainStacks": false}));
    operate(&mut sim, members, "CreateStackInstances", json!({"Regions": ["eu-central-1"]}));

    let later = sim.create_account(ROOT, "later");
    sim.settle();
    for account in [PAYMENTS, &later] {
        assert!(sim.resource((&set, account, IRELAND), "ReadRole").is_some());
        assert!(sim.resource((&set, account, "eu-central-1"), "Deletions").is_some());
        assert!(sim.instance((&set, account, VIRGINIA)).is_none());
    }
}

#[test]
fn a_member_stack_that_cannot_be_deleted_holds_the_set_until_it_is_detached() {
    let mut sim = empty_organization();
    sim.add_account_with_id(ROOT, "payments", PAYMENTS);
    let members = &deploy_hub(&mut sim, "aws", IRELAND, &[])["Members"];
    let set = roll_out(&mut sim, members);
    sim.set_termination_protection((&set, PAYMENTS, IRELAND), true);

    for retains in [false, true] {
        let request = json!({"Regions": [IRELAND, VIRGINIA], "RetainStacks": retains});
        operate(&mut sim, members, "DeleteStackInstances", request);
        assert_eq!(sim.call_on_set(&set, "DeleteStackSet", json!({})).is_ok(), retains);
    }
}

/// Updates the stack with its own template and these values, and gives its status afterwards.
fn update(sim: &mut Sim, (account, region): (&str, &str), stack: &str, values: &[(&str, &str)]) -> String {
    let parameters = values.iter().map(|(key, value)| json!({"ParameterKey": key, "ParameterValue": value}));
    let request = json!({
        "StackName": stack, "UsePreviousTemplate": true, "Parameters": Vec::from_iter(parameters),
        "Capabilities": ["CAPABILITY_NAMED_IAM", "CAPABILITY_AUTO_EXPAND"],
    });
    sim.call_as_outsider(account, region, "UpdateStack", request).unwrap();
    sim.settle();
    sim.stack_by_id(stack).unwrap().status.to_string()
}

#[test]
fn a_deploy_that_would_delete_the_member_roles_is_rolled_back() {
    let guard = "NameAndMemberRoleRegionCannotChange";
    assert!(strings(&Template::hub().0["Resources"]["Members"]["DependsOn"]).contains(&guard));
    for (change, status) in [
        (&[("MemberRoleRegion", IRELAND)][..], "UPDATE_ROLLBACK_COMPLETE"),
        (&[("Name", "other")], "UPDATE_ROLLBACK_COMPLETE"),
        (&[("MemberRoleRegion", VIRGINIA), ("MemberRepairRole", "true")], "UPDATE_COMPLETE"),
    ] {
        let mut sim = empty_organization();
        let id = add_hub(&mut sim, "aws", IRELAND, &[]);
        assert_eq!(update(&mut sim, (HUB_ACCOUNT, IRELAND), &id, change), status, "{change:?}");
    }
}

#[test]
fn a_member_stack_keeps_its_roles_if_it_is_given_another_role_region() {
    let mut sim = empty_organization();
    sim.add_account_with_id(ROOT, "payments", PAYMENTS);
    let members = &deploy_hub(&mut sim, "aws", IRELAND, &[])["Members"];
    let set = roll_out(&mut sim, members);
    let id = sim.stack((&set, PAYMENTS, VIRGINIA)).unwrap().id.clone();
    let values = [("HubAccountId", HUB_ACCOUNT), ("HubRegion", IRELAND), ("RoleRegion", IRELAND)];
    assert_eq!(update(&mut sim, (PAYMENTS, VIRGINIA), &id, &values), "UPDATE_ROLLBACK_COMPLETE");
    assert!(sim.resource((&set, PAYMENTS, VIRGINIA), "ReadRole").is_some());
}

#[test]
fn the_bus_names_the_features_of_this_release() {
    let hub = Template::hub();
    let description = hub.property("Bus", "Description").as_str().unwrap();
    let named = description.split_once(stackmend_engine::push::FEATURES_LABEL).unwrap().1.split_whitespace();
    assert_eq!(Vec::from_iter(named), Vec::from_iter(stackmend_core::policy::known_features()));
    assert!(description.len() <= 512, "EventBridge takes no more");
}

#[test]
fn no_template_names_a_partition_in_an_arn() {
    for file in ["template.yaml", "member.yaml", "management.yaml", "../statemachines/reconcile.asl.json"] {
        assert!(!Template::text(file).contains("arn:aws"), "{file}");
    }
}
