mod resource_calls;

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::{Envelope, Event, Malformed, forwarded_calls, read};
use crate::model::{AccountId, OperationId, Region, Resource};

const API_CALL: &str = "AWS API Call via CloudTrail";
const OPERATION: &str = "CloudFormation StackSet Operation Status Change";
const JANITOR: &str = "arn:aws:sts::222222222222:assumed-role/janitor/nightly";
const SET_ARN: &str = "arn:aws:cloudformation:us-east-1:111111111111:stackset/baseline:0000-0005";

fn account() -> AccountId {
    "222222222222".parse().unwrap()
}

fn region() -> Region {
    "eu-west-1".parse().unwrap()
}

fn envelope<'a>(source: &'a str, detail_type: &'a str, detail: &'a Value) -> Envelope<'a> {
    Envelope { source, detail_type, account: Some("222222222222"), region: Some("eu-west-1"), detail }
}

/// Reads a janitor's call, whose detail claims another account and region and is overlaid with `fields`.
fn read_call(service: &str, name: &str, fields: Value) -> Result<Option<Event>, Malformed> {
    let mut detail = json!({
        "eventSource": format!("{service}.amazonaws.com"), "eventName": name, "userIdentity": {"arn": JANITOR},
        "recipientAccountId": "999999999999", "awsRegion": "us-west-2", "requestParameters": null,
    });
    detail.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    read(envelope(&format!("aws.{service}"), API_CALL, &detail))
}

#[test]
fn a_no_op_update_points_at_the_envelopes_account_and_region() {
    let update = |message: &str| {
        let caller = json!({"invokedBy": "cloudformation.amazonaws.com"});
        let fields =
            json!({"userIdentity": caller, "errorCode": "ValidationException", "errorMessage": message});
        read_call("cloudformation", "UpdateStack", fields)
    };
    assert_eq!(
        update("No updates are to be performed."),
        Ok(Some(Event::NoOp { account: account(), region: region() }))
    );
    assert_eq!(update("Stack does not exist"), Ok(None));
    assert_eq!(read_call("cloudformation", "UpdateStack", json!({})), Ok(None));
}

#[test]
fn deletions_that_failed_or_were_cloudformations_own_are_of_no_concern() {
    let role = |name: &str| json!({"sessionContext": {"sessionIssuer": {"userName": name}}});
    for (key, value) in [
        ("errorCode", json!("AccessDenied")),
        ("userIdentity", json!({"invokedBy": "cloudformation.amazonaws.com"})),
        ("userIdentity", role("stacksets-exec-0123456789abcdef")),
        ("userIdentity", role("AWSCloudFormationStackSetExecutionRole")),
        ("sourceIPAddress", json!("cloudformation.amazonaws.com")),
    ] {
        let fields = json!({key: value, "requestParameters": {"stackName": "a", "roleName": "a"}});
        assert_eq!(read_call("cloudformation", "DeleteStack", fields.clone()), Ok(None), "{value}");
        assert_eq!(read_call("iam", "DeleteRole", fields), Ok(None), "{value}");
    }
}

#[test]
fn a_deleted_stack_names_who_did_it_on_one_short_line() {
    let deleted_by = |identity: Value| {
        let fields =
            json!({"userIdentity": identity, "requestParameters": {"stackName": "StackSet-baseline-4"}});
        read_call("cloudformation", "DeleteStack", fields)
    };
    for (identity, actor) in [
        (json!({"arn": JANITOR, "invokedBy": "ssm.amazonaws.com"}), Some(JANITOR.to_owned())),
        (json!({"invokedBy": "ssm.amazonaws.com"}), Some("ssm.amazonaws.com".to_owned())),
        (json!({"arn": "é\n".repeat(1000)}), Some("é".repeat(256))),
        (json!(null), None),
    ] {
        let event = Event::StackDeleted {
            account: account(),
            region: region(),
            stack: "StackSet-baseline-4".into(),
            actor,
        };
        assert_eq!(deleted_by(identity), Ok(Some(event)));
    }
}

#[test]
fn organization_events_name_the_account_where_they_can() {
    let request = json!({"requestParameters": {"accountId": "222222222222"}});
    let result = |key: &str, state: &str| json!({"serviceEventDetails": {key: {"state": state, "accountId": "222222222222"}}});
    let handshake = |kind: &str, id: &str| {
        let parties = json!([{"type": "ORGANIZATION", "id": "o-abcdefghij"}, {"type": kind, "id": id}]);
        json!({"responseElements": {"handshake": {"parties": parties}}})
    };
    for (name, fields, names_account) in [
        ("MoveAccount", request.clone(), true),
        ("CloseAccount", request.clone(), true),
        ("RemoveAccountFromOrganization", request, true),
        ("CreateAccountResult", result("createAccountStatus", "SUCCEEDED"), true),
        ("CloseAccountResult", result("closeAccountStatus", "SUCCEEDED"), true),
        ("AcceptHandshake", handshake("ACCOUNT", "222222222222"), true),
        ("AcceptHandshake", handshake("EMAIL", "someone@example.com"), false),
        ("AccountJoinedOrganization", json!({}), false),
        ("AccountDepartedOrganization", json!({}), false),
        ("DeleteOrganizationalUnit", json!({}), false),
        ("UpdateOrganizationalUnit", json!({}), false),
    ] {
        let event = Event::Organization {
            account: names_account.then(account),
            call: name.into(),
            ous: Vec::new(),
            actor: Some(JANITOR.into()),
        };
        assert_eq!(read_call("organizations", name, fields), Ok(Some(event)));
    }
    for (name, fields) in [
        ("CreateAccountResult", result("createAccountStatus", "FAILED")),
        ("MoveAccount", json!({"errorCode": "AccessDenied"})),
        ("TagResource", json!({})),
    ] {
        assert_eq!(read_call("organizations", name, fields), Ok(None), "{name}");
    }
}

#[test]
fn only_other_peoples_finished_operations_matter() {
    let status = |id: &str, status: &str| {
        let detail = json!({"stack-set-arn": SET_ARN, "stack-set-operation-id": id, "status-details": {"status": status}});
        read(envelope("aws.cloudformation", OPERATION, &detail))
    };
    for ended in ["SUCCEEDED", "FAILED", "STOPPED"] {
        assert_eq!(
            status("theirs", ended),
            Ok(Some(Event::OperationEnded { set: "baseline:0000-0005".parse().unwrap() }))
        );
        assert_eq!(status(OperationId::ours(7).as_str(), ended), Ok(None));
    }
    for unsettled in ["QUEUED", "RUNNING", "STOPPING"] {
        assert_eq!(status("theirs", unsettled), Ok(None));
    }
}

#[test]
fn an_updated_set_is_named_however_the_caller_named_it() {
    let update =
        |request: Value| read_call("cloudformation", "UpdateStackSet", json!({"requestParameters": request}));
    for set in ["baseline", "baseline:0000-0005", SET_ARN] {
        let event = Event::SetUpdated { set: "baseline".parse().unwrap(), actor: Some(JANITOR.into()) };
        assert_eq!(update(json!({"stackSetName": set})), Ok(Some(event)));
    }
    assert_eq!(update(json!({"stackSetName": "baseline", "operationId": OperationId::ours(7)})), Ok(None));
}

#[test]
fn a_copy_of_an_event_from_another_source_is_ignored() {
    let detail = json!({"eventSource": "iam.amazonaws.com", "eventName": "DeleteRole", "requestParameters": {"roleName": "a"}});
    assert!(matches!(read(envelope("aws.iam", API_CALL, &detail)), Ok(Some(_))));
    assert_eq!(read(envelope("someone.else", API_CALL, &detail)), Ok(None));
}

#[test]
fn a_malformed_event_says_what_it_lacks() {
    let no_op = json!({"eventName": "UpdateStack", "errorMessage": "No updates are to be performed."});
    let whole = envelope("aws.cloudformation", API_CALL, &no_op);
    let short_id = json!({"requestParameters": {"accountId": "2222"}});
    for (result, missing) in [
        (read(Envelope { account: None, ..whole }), "account"),
        (read(Envelope { region: Some("ireland"), ..whole }), "region"),
        (read(Envelope { detail: &json!([]), ..whole }), "detail.eventName"),
        (read(Envelope { detail_type: OPERATION, ..whole }), "detail.status-details.status"),
        (read_call("organizations", "MoveAccount", short_id), "detail.requestParameters.accountId"),
        (read_call("sqs", "DeleteQueue", json!({})), "detail.requestParameters.queueUrl"),
    ] {
        assert_eq!(result.unwrap_err().to_string(), format!("the event has no valid {missing}"));
    }
}

/// Keyed by the fields that are read, so that the cases get past the first check.
fn any_json() -> impl Strategy<Value = Value> {
    const KEYS: &str = "name names functionName queueUrl secretId eventBusName qualifier stackName stackSetName \
                        accountId arn instancesSet items instanceId handshake parties state status";
    let text = prop_oneof![".{0,12}", "(arn:)?[a:/|é-]{0,16}"].prop_map(Value::from);
    let leaf = prop_oneof![1 => Just(Value::Null), 1 => any::<i64>().prop_map(Value::from), 4 => text];
    leaf.prop_recursive(3, 48, 12, |inner| {
        let key = prop::sample::select(KEYS.split(' ').collect::<Vec<_>>());
        prop_oneof![
            1 => prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            3 => prop::collection::vec((key, inner), 0..12).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn arbitrary_json_never_panics_or_moves_a_deletion_to_another_account(json in any_json(), id in "(arn:)?[a:/|é-]{0,16}") {
        let others = [
            ("cloudformation", "DeleteStack"),
            ("cloudformation", "UpdateStackSet"),
            ("organizations", "MoveAccount"),
            ("organizations", "AcceptHandshake"),
            ("organizations", "CreateAccountResult"),
        ];
        let deleting = forwarded_calls().map(|(source, name)| (source.trim_end_matches(".amazonaws.com"), name));
        let fields = json!({"requestParameters": json, "responseElements": json, "userIdentity": json});
        for (service, name) in deleting.chain(others) {
            if let Ok(Some(Event::ResourcesChanged { account: found, calls, .. })) = read_call(service, name, fields.clone()) {
                prop_assert_eq!(found, account());
                for type_name in ["SQS::Queue", "Events::Rule", "SecretsManager::Secret", "Lambda::Function"] {
                    let held = resource(type_name, &id);
                    let same_service = type_name.to_lowercase().starts_with(service);
                    prop_assert!(same_service || !calls.iter().any(|deletion| deletion.matches(&held)));
                }
            }
        }
        for detail_type in [API_CALL, OPERATION] {
            let event = read(envelope("aws.cloudformation", detail_type, &json));
            prop_assert!(event.is_err(), "it has no eventName or status-details");
        }
    }
}

fn resource(type_name: &str, id: &str) -> Resource {
    Resource {
        logical_id: "Subject".into(),
        type_name: format!("AWS::{type_name}"),
        physical_id: Some(id.into()),
    }
}
