use serde_json::{Value, json};
use stackmend_sim::{Fault, MemberRole, SetSpec, Sim, templates};

use crate::{stand_in::refusal, workstation::*};

#[test]
fn it_names_each_resource_as_the_janitors_do() {
    let org = org_with(SetSpec::service_managed("baseline", templates::WORKER));
    let id = |name| org.sim.resource(("baseline", PAYMENTS, IRELAND), name).unwrap().physical_id.clone();
    let (queue, role) = (id("Queue"), id("Role"));
    let workstation = Workstation::new(org.sim);

    let filters = workstation.text(&format!("protect-list --account {PAYMENTS}"));
    let queue_filter = format!("      SQSQueue:\n        - \"{queue}\"\n");
    assert_has(
        &filters,
        &[
            "accounts:\n  \"022222222222\":\n",
            &queue_filter,
            &format!("\"{role} -> \""),
            "\"StackSet-baseline-",
        ],
    );
    assert!(!filters.contains(SEARCH), "{filters}");

    let values: Value = serde_json::from_str(&workstation.text("protect-list --format custodian")).unwrap();
    assert_eq!((&values[PAYMENTS]["sqs"], &values[PAYMENTS]["iam-role"]), (&json!([queue]), &json!([role])));
    assert_eq!(workstation.json("protect-list")["resources"].as_array().unwrap().len(), 8);
}

fn custodian(workstation: &Workstation, filters: &str) -> Value {
    serde_json::from_str(&workstation.text(&format!("protect-list --format custodian {filters}"))).unwrap()
}

fn nuke_regions(text: &str) -> Vec<&str> {
    text.lines().skip(1).map_while(|line| line.strip_prefix("  - ")).collect()
}

#[test]
fn every_enabled_region_is_read() {
    let mut org = healthy();
    org.sim.add_stack(PLAYGROUND, "ap-east-1", "far-away", templates::WORKER);
    org.sim.settings.page_limit = Some(10);
    let workstation = Workstation::new(org.sim);
    let text = workstation.text("protect-list --ou /Sandbox");
    assert_has(&text, &["\"far-away\"", "  - global\n", "  - ap-east-1\n"]);
    assert!(!text.contains("me-south-1"), "{text}");

    assert!(
        !workstation.text("protect-list").contains(stackmend_sim::HUB_ACCOUNT),
        "it is the management account"
    );

    // The other regions' stacks can own roles.
    assert_eq!(nuke_regions(&workstation.text("protect-list --in-region eu-west-1")), [IRELAND]);
}

#[test]
fn an_account_that_cannot_be_read_is_left_out_only_where_the_janitor_then_spares_it() {
    let spoilers: [fn(&mut Sim); 3] = [
        |sim| sim.remove_role(SEARCH, MemberRole::Read),
        |sim| sim.inject(Fault::deny("ListRegions").in_account(SEARCH)),
        |sim| sim.inject(Fault::deny("ListStackResources").in_account(SEARCH)),
    ];
    for spoil in spoilers {
        let mut org = healthy();
        spoil(&mut org.sim);
        let workstation = Workstation::new(org.sim);
        let ran = workstation.run("protect-list --ou /Workloads");
        assert!(ran.code == 0 && ran.stdout.contains(PAYMENTS) && !ran.stdout.contains(SEARCH), "{ran:#?}");
        assert_has(&ran.stderr, &[&format!("keep the janitor out of {SEARCH}")]);
        let entry = &custodian(&workstation, "--ou /Workloads")[SEARCH];
        assert_eq!((&entry["regions"], &entry["sqs"]), (&json!([]), &json!(true)));
        for arguments in ["--ou /Workloads --output json", &format!("--account {SEARCH}")] {
            assert_has(
                &workstation.error(&format!("protect-list {arguments}")),
                &["no list is given", SEARCH],
            );
        }
    }
}

#[test]
fn a_region_that_is_denied_is_named_and_kept_from_the_janitor_with_all_that_is_global() {
    let mut org = healthy();
    org.sim.deny_region(SEARCH, "sa-east-1");
    let workstation = Workstation::new(org.sim);
    let ran = workstation.run("protect-list --ou /Workloads");
    assert_has(&ran.stderr, &["sa-east-1 is left out", "service control policy", SEARCH]);
    let regions = nuke_regions(&ran.stdout);
    assert_eq!([IRELAND, "sa-east-1", "global"].map(|it| regions.contains(&it)), [true, false, false]);

    let lists = custodian(&workstation, "--ou /Workloads");
    let has =
        |account: &str, key: &str, item: &str| lists[account][key].as_array().unwrap().contains(&json!(item));
    assert_eq!([PAYMENTS, SEARCH].map(|it| has(it, "regions", "sa-east-1")), [true, false]);
    assert_eq!([PAYMENTS, SEARCH].map(|it| has(it, "partial", "iam-role")), [false, true]);
    assert_eq!(lists[SEARCH]["kinesis"], json!([]));
}

/// A hub whose table answers each query of the partition `retained` so.
fn with_retained(reply: (u16, String)) -> Workstation {
    Workstation::new(healthy().sim).answering(move |request| {
        request.contains("DynamoDB_").then(|| match request.contains("\"retained\"") {
            true => reply.clone(),
            false => (200, "{}".into()),
        })
    })
}

#[test]
fn what_the_ledger_says_was_kept_is_listed_or_no_list_is_given() {
    let text = |text: &str| json!({"S": text});
    let mut item = json!({
        "pk": text("retained"),
        "sk": text(&format!("arn:aws:cloudformation:{IRELAND}:{PLAYGROUND}:stack/gone/1#0")),
        "format": {"N": "1"}, "revision": {"N": "1"}, "at": text("2025-01-01T00:00:00Z"), "set": text("old:1"),
        "place": {"M": {"account": text(PLAYGROUND), "region": text(IRELAND)}},
        "resource": {"M": {
            "logical_id": text("Logs"), "type_name": text("AWS::Logs::LogGroup"), "physical_id": text("evidence"),
        }},
    });
    let only = format!("--account {PLAYGROUND}");
    let workstation = with_retained((200, json!({"Items": [item]}).to_string()));
    assert_has(&workstation.text(&format!("protect-list {only}")), &["\"evidence\"", "\"gone\""]);
    assert_eq!(custodian(&workstation, &only)[PLAYGROUND]["log-group"], json!(["evidence"]));
    let resources = &workstation.json(&format!("protect-list {only}"))["resources"];
    assert_eq!(column(resources, &["physical_id", "retained_from"]), ["evidence gone"]);

    item["resource"] = text("spoiled");
    let denied = json!({"__type": "AccessDeniedException", "message": "no"});
    for reply in [(200, json!({"Items": [item]}).to_string()), (400, denied.to_string())] {
        assert_has(
            &with_retained(reply).error("protect-list"),
            &["no list is given", "ledger cannot be read"],
        );
    }
    let mut org = healthy();
    org.sim.inject(Fault::deny("DynamoDB_20120810.GetItem"));
    assert_has(&Workstation::new(org.sim).error("protect-list"), &["no list is given", "dynamodb:GetItem"]);
}

#[test]
fn no_failed_read_shortens_the_list() {
    for api in
        ["ListStackSets", "DescribeStackSet", "ListStackInstances", "ListAccounts", "ListStackResources"]
    {
        let mut org = healthy();
        org.sim.inject(Fault::deny(api));
        assert_has(&Workstation::new(org.sim).error("protect-list"), &["no list is given", api]);
    }
}

#[test]
fn an_account_that_cannot_be_read_is_not_passed_over_while_its_set_is_busy() {
    let mut org = healthy();
    org.sim.inject(Fault::deny("DescribeAccount").in_account(SEARCH));
    let workstation = Workstation::new(org.sim);
    workstation.text("plan");
    workstation.sim().occupy("baseline", jiff::SignedDuration::from_hours(1));
    let error = workstation.error(&format!("protect-list --account {PAYMENTS},{SEARCH}"));
    assert_has(&error, &["no list is given", "organizations:DescribeAccount"]);
}

#[test]
fn a_set_that_is_listed_and_then_not_found_is_an_error() {
    let mut org = healthy();
    org.sim.add_set(SetSpec::service_managed("network", templates::STATELESS));
    let workstation = Workstation::new(org.sim).answering(|request| {
        request.contains("StackSetName=baseline").then(|| refusal("StackSetNotFoundException", "not found"))
    });
    for verb in ["protect-list", "plan"] {
        assert_has(&workstation.error(verb), &["listed the StackSet baseline, and then did not find it"]);
    }
    assert!(!workstation.run("plan").stderr.contains("Read baseline"));
}

#[test]
fn every_value_of_a_filter_must_select_a_stack_and_the_list_is_never_empty() {
    let mut org = healthy();
    org.sim.add_set(SetSpec::service_managed("unused", templates::STATELESS));
    let workstation = Workstation::new(org.sim);
    for (filters, idle) in [
        ("--in-region eu-west-1,eu-west-2", "for eu-west-2."),
        ("--account 333333333333,444444444444", "for 444444444444."),
        ("--ou /Workloads --ou /Sandbox", "for /Sandbox."),
        ("--set baseline,unused", "for unused."),
    ] {
        assert_has(&workstation.error(&format!("protect-list {filters}")), &["no list is given", idle]);
    }

    let mut sim = empty_sim();
    sim.add_set(SetSpec::service_managed("unused", templates::STATELESS));
    assert_has(&Workstation::new(sim).error("protect-list"), &["have no stack"]);
}

#[test]
fn a_suspended_account_is_left_out_aloud_unless_it_is_asked_for() {
    let mut org = healthy();
    org.sim.suspend_account(SEARCH);
    let workstation = Workstation::new(org.sim);
    let ran = workstation.run("protect-list");
    assert!(ran.code == 0 && ran.stdout.contains(PAYMENTS) && !ran.stdout.contains(SEARCH), "{ran:#?}");
    assert_has(&ran.stderr, &["keep the janitor out", SEARCH]);
    let error = workstation.error(&format!("protect-list --account {PAYMENTS},{SEARCH}"));
    assert_has(&error, &["333333333333 (search, /Workloads) cannot be read"]);
}

/// The stack of payments holds `child`, which holds `grandchild`, for which `innermost` answers.
fn with_nested_stacks(innermost: (u16, String)) -> Workstation {
    let nested = |name| format!("arn:aws:cloudformation:{IRELAND}:{PAYMENTS}:stack/{name}/1");
    Workstation::new(healthy().sim).answering(move |request| {
        request.contains("Action=ListStackResources").then(|| match request {
            _ if request.contains("%2Fgrandchild%2F") => innermost.clone(),
            _ if request.contains("%2Fchild%2F") => {
                holding("AWS::CloudFormation::Stack", &nested("grandchild"))
            }
            _ => holding("AWS::CloudFormation::Stack", &nested("child")),
        })
    })
}

fn holding(type_name: &str, physical_id: &str) -> (u16, String) {
    let reply = format!(
        "<ListStackResourcesResponse><ListStackResourcesResult><StackResourceSummaries><member>\
         <LogicalResourceId>It</LogicalResourceId><PhysicalResourceId>{physical_id}</PhysicalResourceId>\
         <ResourceType>{type_name}</ResourceType><ResourceStatus>CREATE_COMPLETE</ResourceStatus>\
         </member></StackResourceSummaries></ListStackResourcesResult></ListStackResourcesResponse>"
    );
    (200, reply)
}

#[test]
fn nested_stacks_are_followed_to_the_bottom_or_no_list_is_given() {
    let command = format!("protect-list --account {PAYMENTS}");
    let list = with_nested_stacks(holding("AWS::IAM::Role", "deep")).json(&command);
    assert_eq!(column(&list["resources"], &["physical_id"])[1..], ["child", "grandchild", "deep"]);

    let unreadable = with_nested_stacks(refusal("ValidationError", "The role does not exist"));
    assert_has(&unreadable.error(&command), &["no list is given", "The role does not exist"]);
}
