//! `stackmend preview`, and the plans that `policy diff` leaves to it.

use serde_json::{Value, json};
use stackmend_sim::{Fault, MemberRole, RateLimits, SetSpec};

use crate::workstation::{IRELAND, PAYMENTS, SEARCH, Workstation, assert_has, column, org_with};

const ORDERS: &str = "\
Parameters:
  Days: {Type: Number, Default: 365}
  Password: {Type: String, NoEcho: true}
Resources:
  Logs: {Type: 'AWS::Logs::LogGroup', Properties: {RetentionInDays: !Ref Days}}
  Orders: {Type: 'AWS::RDS::DBInstance', Properties: {DBName: orders, MasterUsername: !Ref Password}}
  Reader: {Type: 'AWS::IAM::Role', Properties: {RoleName: reader, Path: /a/, Description: Reads}}
Outputs:
  Reader: {Value: !Ref Reader, Export: {Name: reader}}
";

fn workstation() -> Workstation {
    let mut org = org_with(SetSpec::service_managed("baseline", ORDERS).parameter("Password", "hunter2"));
    org.sim.settings.rate_limits = RateLimits::Off;
    Workstation::new(org.sim)
}

fn preview(workstation: &Workstation, arguments: &str) -> (i32, Value) {
    let ran =
        workstation.run(&format!("preview {arguments} --output json --detailed-exitcode --rate-share 100"));
    assert!(!ran.stdout.contains("hunter2") && !ran.stdout.is_empty(), "{ran:#?}");
    (ran.code, serde_json::from_str(&ran.stdout).unwrap())
}

fn edited(workstation: &Workstation, from: &str, to: &str) -> (i32, Value) {
    assert!(ORDERS.contains(from));
    workstation.write("next.yaml", &ORDERS.replace(from, to));
    preview(workstation, "baseline --template next.yaml")
}

fn changes(preview: &Value) -> Vec<String> {
    column(&preview["groups"][0]["changes"], &["logical_id", "effect", "causes", "doubt", "access"])
}

#[test]
fn a_loss_names_its_cause_and_an_unchanged_secret_raises_no_alarm() {
    let workstation = workstation();
    let (code, same) = edited(&workstation, "Reads}", "Reads more}");
    assert_eq!((code, changes(&same)), (2, vec!["Reader update [] - true".into()]));
    let (code, renamed) = edited(&workstation, "DBName: orders", "DBName: sales, Port: 1");
    assert_eq!((code, changes(&renamed)), (3, vec![r#"Orders replace ["DBName"] - false"#.into()]));
    assert_eq!(renamed["summary"], json!({"loses-data": 2}));

    let (code, given) = preview(&workstation, "--parameter Days=14 Password=swordfish baseline");
    let expected = [
        r#"Logs shrink ["RetentionInDays"] - false"#,
        r#"Orders unknown ["MasterUsername"] value-not-known false"#,
    ];
    assert_eq!((code, changes(&given)), (3, expected.map(String::from).into()));
    assert!(!given.to_string().contains("swordfish"));
}

#[test]
fn each_way_to_fail_is_told() {
    let workstation = workstation();
    let importer =
        "Resources: {T: {Type: 'AWS::SNS::Topic', Properties: {DisplayName: !ImportValue reader}}}";
    workstation.sim().add_stack(PAYMENTS, IRELAND, "app", importer);
    for (from, to, reason) in [
        ("Resources:", "  Owner: {Type: String}\nResources:", "The parameter Owner has no value"),
        (
            "Default: 365",
            "Default: 365, AllowedValues: [1, 3]",
            "The set's value of Days is not one of its AllowedValues.",
        ),
        (
            "Reads}}",
            "!FindInMap [Words, !Ref 'AWS::Region', A]}}\nMappings: {Words: {us-east-1: {A: b}}}",
            "Reader looks up a key that the mapping Words lacks.",
        ),
        (
            "Resources:",
            "Rules: {Short: {Assertions: [{Assert: !Equals [!Ref Days, '7']}]}}\nResources:",
            "break the template's rule Short",
        ),
        ("Path: /a/", "Path: /b/", "must be replaced, and its fixed name stays"),
        (
            "Name: reader}}",
            "Name: other}}",
            "The export of the output Reader changes or goes, and is in use by app.",
        ),
        ("AWS::Logs::LogGroup", "AWS::SQS::Queue", "gets another type"),
        (
            "Outputs:",
            "  Twin: {Type: 'AWS::IAM::Role', Properties: {RoleName: reader}}\nOutputs:",
            "needs the name of Reader",
        ),
    ] {
        let (code, preview) = edited(&workstation, from, to);
        assert_has(&preview["groups"][0]["fails"].to_string(), &[reason]);
        assert!(code == 1 || code == 3, "{to}");
    }
    workstation.sim().set_stack_status(("baseline", SEARCH, IRELAND), "UPDATE_ROLLBACK_FAILED", None);
    workstation.sim().inject(Fault::deny("GetTemplate").in_account(PAYMENTS));
    let (code, preview) = preview(&workstation, "baseline");
    assert_eq!(
        (code, &preview["summary"], &preview["complete"]),
        (1, &json!({"fails": 1, "unread": 1}), &json!(false))
    );
}

#[test]
fn overrides_are_read_only_where_they_can_matter_and_only_once() {
    let workstation = workstation();
    let reads = |arguments: &str| {
        preview(&workstation, arguments).1["api_calls"]["cloudformation:DescribeStackInstance"].clone()
    };
    assert_eq!(reads("baseline"), Value::Null);
    assert_has(
        &workstation.run("preview baseline --parameter Days=400").stderr,
        &["overrides of 2 instances of baseline", "about 2s"],
    );
    assert_eq!(reads("baseline --parameter Days=400"), Value::Null);

    // It equals the set's value, so the stack does not show it.
    workstation.sim().set_override(("baseline", SEARCH, IRELAND), "Days", "365");
    workstation.sim().settle();
    let (_, hidden) = preview(&workstation, "baseline --parameter Days=7");
    assert_eq!(
        column(&hidden["groups"], &["verdict", "masked", "no_op"]),
        ["loses-data [] false", r#"unchanged ["Days"] true"#]
    );
}

#[test]
fn without_the_role_it_goes_by_the_set_and_says_so() {
    let workstation = workstation();
    workstation.sim().remove_role(SEARCH, MemberRole::Read);
    workstation.write("stackmend.yaml", "version: 1\nprotected: {accounts: ['333333333333']}");
    workstation
        .write("values.json", "\u{feff}[{\"ParameterKey\": \"Days\", \"ParameterValue\": \"30\"}]\r\n");
    let text = workstation.text("preview baseline --parameters file://values.json -f stackmend.yaml");
    assert_has(
        &text,
        &[
            "Of 2 instances, 2 will lose data. For 1, the stack itself could not be read.",
            "Not checked: the stack's status",
            "search (333333333333, /Workloads, protected) in eu-west-1",
        ],
    );
}

#[test]
fn a_macro_makes_everything_unknown_and_markdown_keeps_names_as_text() {
    let mut org = org_with(SetSpec::service_managed("baseline", ORDERS).parameter("Password", "hunter2"));
    org.sim.add_account(&org.workloads, "```@everyone</details>");
    org.sim.deploy("baseline", &[&org.workloads], &[IRELAND]);
    let workstation = Workstation::new(org.sim);
    let (code, preview) = edited(&workstation, "Resources:", "Transform: Mine\nResources:");
    assert_eq!((code, &preview["summary"]), (3, &json!({"cannot-be-judged": 3})));
    let comment = workstation.text("preview baseline --template next.yaml --output markdown");
    assert_has(&comment, &["**Cannot be judged**", "A macro or a transform may change it.", "'''@everyone"]);
    let outside_code = Vec::from_iter(comment.split("```").step_by(2)).concat();
    assert!(!outside_code.contains('@') && !outside_code.contains("Orders"), "{comment}");
}

#[test]
fn bad_input_is_refused_before_or_with_its_cause() {
    let workstation = workstation();
    workstation.write("bad.yaml", &ORDERS.replace("!Ref Days", "!Ref Dais"));
    for (arguments, message) in [
        ("baseline --template bad.yaml", "bad.yaml cannot be used: line 5, column 3: Logs refers to Dais"),
        (
            "baseline --parameter Dais=1",
            "the template has no parameter Dais, so CloudFormation would refuse the update. Did you mean \"Days\"?",
        ),
        ("baseline --parameter ParameterKey=Days,ParameterValue=1", "--parameter takes KEY=VALUE"),
        ("baselin", "Did you mean"),
    ] {
        assert_has(&workstation.error(&format!("preview {arguments}")), &[message]);
    }
}

fn without_no_echo() -> String {
    ORDERS.replace(", NoEcho: true", "")
}

fn plan(workstation: &Workstation, actions: &[&str], after: Value, unknown: Value) {
    let before = json!({"name": "baseline", "template_body": without_no_echo(), "parameters": {"Days": "365", "Password": "hunter2"}});
    let mut merged = before.clone();
    merged.as_object_mut().unwrap().extend(after.as_object().unwrap().clone());
    let change = json!({"actions": actions, "before": before, "after": merged, "after_unknown": unknown});
    let resource = json!({"change": change, "address": "aws_cloudformation_stack_set.it", "type": "aws_cloudformation_stack_set"});
    let plan = json!({"format_version": "1.2", "planned_values": {"root_module": {}}, "resource_changes": [resource]});
    workstation.write("plan.json", &plan.to_string());
}

#[test]
fn what_terraform_does_not_know_yet_is_unknown() {
    let workstation = Workstation::new(
        org_with(SetSpec::service_managed("baseline", &without_no_echo()).parameter("Password", "hunter2"))
            .sim,
    );
    workstation.write("stackmend.yaml", "version: 1");
    let without_logs = without_no_echo().replace("  Logs:", "  #");
    for (action, after, unknown, code, first, code_of_diff) in [
        ("no-op", json!({}), json!({}), 0, "-", 0),
        ("update", json!({"description": "new"}), json!({}), 0, "-", 0),
        ("update", json!({"template_body": without_logs}), json!({}), 3, "delete", 1),
        ("update", json!({"template_body": null}), json!({"template_body": true}), 3, "unknown", 1),
        ("update", json!({"template_url": "https://example.com/t"}), json!({}), 3, "unknown", 1),
        (
            "update",
            json!({"parameters": {"Password": "hunter2"}}),
            json!({"parameters": {"Days": true}}),
            3,
            "unknown",
            1,
        ),
        ("update", json!({"parameters": {"Days": "400", "Password": "hunter2"}}), json!({}), 2, "update", 1),
        ("update", json!({"parameters": {"Days": "365", "Password": "****"}}), json!({}), 3, "unknown", 1),
        ("delete", json!({}), json!({}), 3, "-", 0),
    ] {
        plan(&workstation, &[action], after.clone(), unknown);
        let (exit, preview) = preview(&workstation, "--terraform plan.json");
        let effect =
            preview["groups"][0]["impact"]["resources"][0]["effect"].as_str().unwrap_or("-").to_owned();
        assert_eq!((exit, effect.as_str()), (code, first), "{action} {after}: {preview:#}");
        let diff = workstation.run("policy diff --terraform plan.json --rate-share 100");
        let points_to_it = diff.stdout.contains("stackmend preview --terraform");
        assert_eq!((diff.code, points_to_it), (code_of_diff, code_of_diff == 1), "{after}: {diff:#?}");
    }
    plan(&workstation, &["no-op"], json!({}), json!({}));
    workstation.write("next.yaml", &without_logs);
    assert_eq!(preview(&workstation, "baseline --terraform plan.json --template next.yaml").0, 3);
}
