//! `UpdateStack` answers "No updates are to be performed."

use serde_json::json;
use stackmend_beds::{BedKind, on_both_beds};

use crate::fixtures::*;

on_both_beds!(a_stale_stack_is_found_updated_and_verified);

async fn a_stale_stack_is_found_updated_and_verified(kind: BedKind) {
    let bed = kind.start(healthy_workloads()).await;
    bed.push(BASELINE_ON_AUTO).await;
    let stale = (BASELINE, PAYMENTS, IRELAND);
    leave_stale(&mut bed.sim(), stale);
    bed.until_organization_rests().await;
    assert_eq!(bed.sim().instance(stale).unwrap().status, "CURRENT");
    assert_eq!(bed.sim().stack(stale).unwrap().parameters["Release"], "1");

    // The only trace is one event, which names neither the stack nor the caller.
    let events = bed.sim().take_events();
    let no_op =
        events.into_iter().find(|event| event["detail"]["errorCode"] == "ValidationException").unwrap();
    assert_eq!(no_op["detail"]["requestParameters"], json!(null));
    assert_eq!(no_op["detail"]["userIdentity"], json!({"invokedBy": "cloudformation.amazonaws.com"}));
    assert!(bed.deliver(no_op).await);
    bed.settle().await;

    assert_eq!(bed.sim().stack(stale).unwrap().parameters["Release"], "2");
    let writes: Vec<_> = bed.sim().writes().into_iter().cloned().collect();
    let [update] = &writes[..] else { panic!("one write was expected: {writes:#?}") };
    assert_eq!(update.api, "UpdateStackInstances");
    assert_eq!(update.params["Regions"], json!([IRELAND]));
    assert_eq!(update.params["DeploymentTargets"]["Accounts"], json!([PAYMENTS]));
    assert_eq!(update.params["DeploymentTargets"]["AccountFilterType"], "INTERSECTION");
    assert_eq!(update.params.get("ParameterOverrides"), None);
    let last_look = bed.sim().calls().iter().rfind(|call| call.api == "DescribeStacks").cloned().unwrap();
    assert!(last_look.at >= bed.sim().stack(stale).unwrap().updated.unwrap(), "the stack was read back");

    let messages = bed.messages().await;
    let [message] = &messages[..] else { panic!("one message was expected: {messages:#?}") };
    assert_eq!(message.attributes["status"], "repaired");
    assert_eq!(message.attributes["kinds"], r#"["stale"]"#);
    assert!(message.body.contains(PAYMENTS) && message.body.contains("Release"), "{}", message.body);
    let mut finished = bed.outcome_events().await;
    finished.retain(|event| event.detail_type == "Repair Finished");
    assert_eq!(finished.len(), 1);
    assert_eq!(finished[0].detail["outcome"], "repaired");
    assert_eq!(finished[0].detail["operation_id"], update.params["OperationId"]);

    assert_healthy(&*bed).await;
}
