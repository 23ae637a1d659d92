//! Floods of events that call for no repair, and the delay from a real one to its repair.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use stackmend_beds::{Bed, Function};
use stackmend_sim::{SetUpdate, Skip};

use crate::figures::Figures;
use crate::reference::Reference;
use crate::tally::{Consumption, Tally};

const NOISY_ACCOUNTS: usize = 50;

impl<B: Bed> Reference<B> {
    /// Updates a set so that nothing changes. Gives the number of no-op events that reached the queue.
    pub async fn storm(&self, set: &str) -> (usize, Tally) {
        let mut no_ops = 0;
        let tally = Tally::of(&self.bed, async || {
            self.bed.sim().update_set(set, SetUpdate::new());
            loop {
                let (is_over, events) = {
                    let mut sim = self.bed.sim();
                    (sim.is_idle(), sim.take_events())
                };
                for event in events {
                    let is_no_op = event["detail"]["eventName"] == "UpdateStack";
                    no_ops += usize::from(self.bed.deliver(event).await && is_no_op);
                }
                if is_over {
                    return;
                }
                tokio::time::sleep(Duration::from_millis(250)).await;
            }
        })
        .await;
        assert_eq!(no_ops, self.bed.sim().set(set).instances().count(), "each instance sends an event");
        assert!(tally.executions > 0 && tally.member_calls().count() > 0, "the events were looked into");
        (no_ops, tally)
    }
}

pub async fn storm(reference: &Reference, figures: &mut Figures) {
    let before = reference.bed.usage();
    let (no_ops, tally) = reference.storm(&reference.org.shared_sets[0]).await;
    figures.calls("storm", &tally);
    figures.consumption("storm", Consumption::since(&before, &reference.bed));
    figures.count("storm_events", no_ops);
    figures.count("storm_executions", tally.executions);
    figures.count("storm_writes", tally.writes().count());
}

/// Deletes queues that belong to no stack, in turn in each noisy account, a hundred in a second.
pub async fn delete_unmanaged(reference: &Reference, count: usize) {
    let Reference { bed, org, .. } = reference;
    for (number, account) in org.accounts.iter().take(NOISY_ACCOUNTS).cycle().take(count).enumerate() {
        let name = format!("scratch-{number}");
        bed.sim().janitor_delete_unmanaged(account, &org.regions[2], "AWS::SQS::Queue", &name);
        assert!(bed.deliver_pending().await, "the deletion reaches the queue");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

pub async fn deletions(reference: &Reference, figures: &mut Figures, count: usize) {
    let Reference { bed, org, .. } = reference;
    Tally::of(bed, async || delete_unmanaged(reference, NOISY_ACCOUNTS).await).await;

    let before = bed.usage();
    let tally = Tally::of(bed, async || delete_unmanaged(reference, count).await).await;
    let invocations = bed.journal().invocations.split_off(before.invocations);
    let batches: Vec<_> =
        invocations.iter().filter(|invocation| invocation.function == Function::Intake).collect();
    let mut calls: BTreeMap<_, usize> = BTreeMap::new();
    tally
        .member_calls()
        .for_each(|call| *calls.entry((&call.caller.account, &call.region)).or_default() += 1);
    figures.calls("deletions", &tally);
    figures.consumption("deletions", Consumption::since(&before, bed));
    figures.count("deletions_events", count);
    figures.count("deletions_executions", tally.executions);
    figures.count("deletions_batches", batches.len());
    // Batches overlap in time, so the busiest account-region is set against their number.
    let busiest = calls.into_values().max().unwrap_or_default();
    figures.amount("deletions_calls_per_place_and_batch", busiest as f64 / batches.len() as f64);

    let at = (org.shared_sets[1].as_str(), org.accounts[7].as_str(), org.regions[2].as_str());
    Tally::of(bed, async || {
        delete_unmanaged(reference, count / 20).await;
        bed.sim().janitor_delete(at, "Rule");
        delete_unmanaged(reference, count / 20).await;
    })
    .await;
    assert!(bed.sim().resource(at, "Rule").is_some(), "the real deletion among them is repaired");
}

/// Edits of roles that belong to no stack. A role is global, so each region's stacks are candidates.
pub async fn edits(reference: &Reference, figures: &mut Figures, count: usize) {
    let Reference { bed, org, .. } = reference;
    let edit_unmanaged = async |count| {
        for (number, account) in org.accounts.iter().take(NOISY_ACCOUNTS).cycle().take(count).enumerate() {
            bed.sim().edit_unmanaged_role(account, &format!("scratch-{number}"));
            assert!(bed.deliver_pending().await, "the edit reaches the queue");
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    Tally::of(bed, async || edit_unmanaged(NOISY_ACCOUNTS).await).await;

    let before = bed.usage();
    let tally = Tally::of(bed, async || edit_unmanaged(count).await).await;
    figures.calls("edits", &tally);
    figures.consumption("edits", Consumption::since(&before, bed));
    figures.count("edits_events", count);
    figures.count("edits_executions", tally.executions);

    let at = (org.shared_sets[1].as_str(), org.accounts[8].as_str(), org.regions[0].as_str());
    let (told, before) =
        (bed.messages().await.len(), bed.sim().resource(at, "Role").expect("a role").properties.clone());
    let edited = bed.now();
    bed.sim().hotfix(at, "Role", "MaxSessionDuration", 43_200);
    while bed.messages().await.len() == told {
        assert!(bed.now().duration_since(edited).as_hours() < 1, "the real edit is told");
        bed.deliver_pending().await;
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
    figures.amount("edit_message_seconds", bed.now().duration_since(edited).as_secs_f64());
    Tally::of(bed, async || {
        bed.sim().hotfix(at, "Role", "MaxSessionDuration", before["MaxSessionDuration"].clone())
    })
    .await;
}

/// From the event to the first write, for each fault that is not a move.
pub async fn latency(reference: &mut Reference, figures: &mut Figures) {
    let accounts = [3, 4, 5].map(|ou| reference.take_account(ou));
    let Reference { bed, org, .. } = &*reference;
    let at = |n: usize| (org.shared_sets[2 + n].as_str(), accounts[n].as_str(), org.regions[1].as_str());

    // A role is global, so every region's stacks are suspects.
    let tally = Tally::of(bed, async || drop(bed.sim().janitor_delete(at(0), "Role"))).await;
    assert!(bed.sim().resource(at(0), "Role").is_some(), "the role is restored");
    figures.calls("deleted_resource", &tally);
    figures.amount("deleted_resource_latency_seconds", tally.seconds_to_first_write(tally.started));

    let tally = Tally::of(bed, async || bed.sim().delete_stack(at(1))).await;
    assert!(bed.sim().stack(at(1)).is_some(), "the stack is rebuilt");
    figures.calls("deleted_stack", &tally);
    figures.amount("deleted_stack_latency_seconds", tally.seconds_to_first_write(tally.started));

    let (mut skipped, mut ended) = (None, Timestamp::MIN);
    let tally = Tally::of(bed, async || {
        bed.sim().skip_updates(at(2), Skip::Once);
        bed.sim().update_set(at(2).0, SetUpdate::new().parameter("Release", "2"));
        while !bed.sim().is_idle() {
            tokio::time::sleep(Duration::from_millis(250)).await;
            let events = bed.sim().take_events();
            for event in events {
                if event["detail"]["eventName"] == "UpdateStack" && event["detail"]["errorCode"].is_string() {
                    skipped = Some(bed.now());
                }
                bed.deliver(event).await;
            }
        }
        ended = bed.now();
    })
    .await;
    assert_eq!(
        bed.sim().stack(at(2)).expect("a stack").parameters["Release"],
        "2",
        "the update is made up for"
    );
    figures.calls("skipped_update", &tally);
    figures
        .amount("skipped_update_latency_seconds", tally.seconds_to_first_write(skipped.expect("an event")));
    figures.amount("skipped_update_latency_after_operation_seconds", tally.seconds_to_first_write(ended));
}
