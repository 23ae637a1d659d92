//! The way from the queue to an execution.

use serde_json::json;
use stackmend_beds::{BedKind, infra::Template, on_both_beds};
use stackmend_core::round::missed_events::LONGEST_DELIVERY;

use crate::fixtures::*;

on_both_beds!(a_malformed_message_is_dead_lettered_without_failing_its_batch);

async fn a_malformed_message_is_dead_lettered_without_failing_its_batch(kind: BedKind) {
    let bed = kind.start(healthy_workloads()).await;
    bed.push(BASELINE_ON_AUTO).await;
    let stale = (BASELINE, PAYMENTS, IRELAND);
    leave_stale(&mut bed.sim(), stale);
    bed.until_organization_rests().await;
    let move_of_nobody = json!({
        "source": "aws.organizations", "detail-type": "AWS API Call via CloudTrail",
        "account": bed.hub().management_account, "region": VIRGINIA,
        "detail": {"eventName": "MoveAccount", "requestParameters": {"accountId": "nobody"}},
    });

    bed.enqueue("not json").await;
    bed.deliver_pending().await;
    assert!(bed.deliver(move_of_nobody.clone()).await);
    bed.settle().await;

    let mut dead_letters = bed.dead_letters().await;
    dead_letters.sort();
    assert_eq!(dead_letters, ["not json".to_owned(), move_of_nobody.to_string()]);
    assert_eq!(bed.sim().stack(stale).unwrap().parameters["Release"], "2");
    assert_eq!(bed.sim().writes().len(), 1);
}

#[test]
fn the_queue_follows_lambdas_guidance_and_the_alarms_outwait_it() {
    let hub = Template::hub();
    let (timeout, visibility) =
        (hub.number("IntakeFunction", "Timeout"), hub.number("Queue", "VisibilityTimeout"));
    let receives = hub.number("Queue", "RedrivePolicy/maxReceiveCount");
    assert!(visibility >= 6 * timeout + hub.number("IntakeSource", "MaximumBatchingWindowInSeconds"));
    assert!(receives >= 5);
    assert!(hub.number("QueueAgeAlarm", "Threshold") > 2 * visibility);
    let cloudtrail = 15 * 60;
    assert!(LONGEST_DELIVERY.as_secs() as u64 > cloudtrail + (receives - 1) * visibility + timeout);
}
