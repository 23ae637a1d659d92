//! Which events the shipped rules pass to the queue.

use serde_json::{Value, json};
use stackmend_beds::Hub;
use stackmend_beds::infra::Routes;
use stackmend_core::events::forwarded_calls;

const MANAGEMENT: &str = "111111111111";
const MEMBER: &str = "222222222222";
const DELEGATE: &str = "333333333333";
const HUB_REGION: &str = "eu-west-1";

fn routes(hub_account: &str) -> Routes {
    Routes::new(Hub {
        account: hub_account.into(),
        region: HUB_REGION.into(),
        management_account: MANAGEMENT.into(),
    })
}

fn call(account: &str, region: &str, service: &str, detail: Value) -> Value {
    json!({
        "source": format!("aws.{service}"), "detail-type": "AWS API Call via CloudTrail",
        "account": account, "region": region, "detail": detail,
    })
}

fn operation(account: &str, status: &str) -> Value {
    json!({
        "source": "aws.cloudformation", "detail-type": "CloudFormation StackSet Operation Status Change",
        "account": account, "region": HUB_REGION, "detail": {"status-details": {"status": status}},
    })
}

#[test]
fn every_call_that_intake_reads_arrives_unless_it_failed_or_cloudformation_made_it() {
    let routes = routes(MANAGEMENT);
    let calls: Vec<_> = forwarded_calls().chain([("cloudformation.amazonaws.com", "DeleteStack")]).collect();
    assert!(calls.len() > 40);
    for (event_source, name) in calls {
        let service = event_source.trim_end_matches(".amazonaws.com");
        let name = if service == "lambda" {
            format!("{}20150331v2", name.split("20").next().unwrap())
        } else {
            name.into()
        };
        let copies = |identity: Value, error: Option<&str>| {
            let mut detail = json!({"eventName": name, "userIdentity": identity});
            if let Some(code) = error {
                detail["errorCode"] = code.into();
            }
            routes.copies(&call(MEMBER, "us-west-2", service, detail))
        };
        assert_eq!(copies(json!({"type": "AssumedRole"}), None), 1, "{name}");
        assert_eq!(copies(json!({"invokedBy": "ssm.amazonaws.com"}), None), 1, "{name}");
        assert_eq!(copies(json!({"invokedBy": "cloudformation.amazonaws.com"}), None), 0, "{name}");
        assert_eq!(copies(json!({"type": "AssumedRole"}), Some("AccessDenied")), 0, "{name}");
    }
}

#[test]
fn another_service_with_the_same_call_name_stays_out() {
    let event = call(MEMBER, HUB_REGION, "mediaconvert", json!({"eventName": "DeleteQueue"}));
    assert_eq!(routes(MANAGEMENT).copies(&event), 0);
}

#[test]
fn only_updates_that_changed_nothing_arrive() {
    let routes = routes(MANAGEMENT);
    let copies = |detail| routes.copies(&call(MEMBER, HUB_REGION, "cloudformation", detail));
    assert_eq!(
        copies(json!({"eventName": "UpdateStack", "errorMessage": "No updates are to be performed."})),
        1
    );
    assert_eq!(copies(json!({"eventName": "UpdateStack", "errorMessage": "Rate exceeded"})), 0);
    assert_eq!(copies(json!({"eventName": "UpdateStack"})), 0);
}

#[test]
fn organization_changes_arrive_from_the_management_account_only() {
    let moved = |account| call(account, "us-east-1", "organizations", json!({"eventName": "MoveAccount"}));
    let mut created =
        call(MANAGEMENT, "us-east-1", "organizations", json!({"eventName": "CreateAccountResult"}));
    created["detail-type"] = "AWS Service Event via CloudTrail".into();
    for routes in [routes(MANAGEMENT), routes(DELEGATE)] {
        assert_eq!(routes.copies(&moved(MANAGEMENT)), 1);
        assert_eq!(routes.copies(&created), 1);
        assert_eq!(routes.copies(&moved(MEMBER)), 0);
    }
}

#[test]
fn finished_operations_arrive_once_whichever_account_gets_them() {
    for (hub, owner) in [(MANAGEMENT, MANAGEMENT), (DELEGATE, DELEGATE), (DELEGATE, MANAGEMENT)] {
        let routes = routes(hub);
        for (status, copies) in [("SUCCEEDED", 1), ("FAILED", 1), ("STOPPED", 1), ("RUNNING", 0)] {
            assert_eq!(routes.copies(&operation(owner, status)), copies, "{hub} {owner} {status}");
        }
        for name in ["UpdateStackSet", "DeleteStackInstances"] {
            assert_eq!(
                routes.copies(&call(owner, HUB_REGION, "cloudformation", json!({"eventName": name}))),
                1
            );
        }
    }
}
