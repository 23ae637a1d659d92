//! An execution is aborted, or dies, before it has released its locks and told its news.

use std::time::Duration;

use stackmend_beds::{
    Function, Machine, Options,
    fast::{self, EventFaults, FastBed, Moment},
};

use super::scene::*;

scenarios! {
    both: events_are_handled_after_an_abort_in_the_grace_period;
    fast: a_deletion_is_made_once_and_told_whenever_its_run_is_aborted,
        a_later_event_makes_up_for_an_abort_that_no_event_reported,
        a_sweep_tells_of_a_deletion_whose_run_stopped_unnoticed,
        an_aborted_manual_run_has_its_operation_verified_and_goes_no_further,
        a_finding_is_told_although_its_run_dies_at_every_try,
        executions_that_always_die_are_not_started_for_ever,
        what_is_kept_is_in_the_ledger_before_the_request_and_leaves_it_if_that_is_refused,
}

const LOST: EventFaults = EventFaults { lost: 1.0, doubled: 0.0, reordered: 0.0 };

fn with_grace(grace: &str) -> String {
    policy_of(&format!("limits: {{grace: {grace}}}"), &[("baseline", WORKLOADS)])
}

async fn start(policy: &str) -> FastBed {
    let bed = FastBed::start(with_baseline(templates::STATELESS), &Options::default());
    bed.push(policy).await;
    bed
}

fn move_to(bed: &dyn Bed, account: &str, name: &str) {
    let to = ou(&bed.sim(), name);
    bed.sim().move_account(account, &to);
}

async fn first_execution(bed: &dyn Bed) -> String {
    while bed.executions().await.is_empty() {
        bed.pass_time(Duration::from_millis(250)).await;
    }
    bed.executions().await.remove(0).arn
}

async fn messages_about(bed: &dyn Bed, text: &str) -> usize {
    bed.messages().await.iter().filter(|message| message.body.contains(text)).count()
}

async fn events_are_handled_after_an_abort_in_the_grace_period(kind: BedKind) {
    let scene = Scene::start(kind, with_baseline(templates::STATELESS), &with_grace("8s")).await;
    let moved = scene.now();
    scene.move_to(PLAY, "Prod");
    let execution = first_execution(&*scene).await;
    scene.pass_time(Duration::from_secs(2)).await;
    scene.abort(&execution).await;
    scene.until_it_sends("CreateStackInstances").await;
    assert!(scene.now().duration_since(moved).as_secs() < 60);
    scene.settle().await;
    assert_eq!(scene.only_message().await.attributes["status"], "repaired");
}

/// Small steps, so that aborts land inside invocations as well as between them.
async fn a_deletion_is_made_once_and_told_whenever_its_run_is_aborted(_: BedKind) {
    let mut aborts = 0;
    for delay in (0..).step_by(400).map(Duration::from_millis) {
        // Nothing happens while the operation runs.
        if (14..60).contains(&delay.as_secs()) && delay.as_millis() % 10_000 != 0 {
            continue;
        }
        let scene = Scene(Box::new(start(&policy(WORKLOADS)).await));
        let moved = scene.now();
        scene.move_to(PROD, "Sandbox");
        let execution = first_execution(&*scene).await;
        scene.pass_time(delay).await;
        if scene.executions().await[0].outcome.is_some() {
            break;
        }
        scene.abort(&execution).await;
        aborts += 1;
        scene.settle().await;

        assert_eq!(scene.writes(), ["DeleteStackInstances"], "after {delay:?}");
        assert_eq!(messages_about(&*scene, "Done:     delete-instance").await, 1, "after {delay:?}");
        // An intent whose request never went out is given three minutes to show up.
        let took = scene.now().duration_since(moved).as_secs();
        assert!(took < 360, "{took} s, after {delay:?}");
        assert_eq!(scene.open().await, [""; 0]);
        let store = scene.engine().store;
        assert!(store.leases().await.unwrap().iter().all(|it| it.holder.is_none() && it.intent.is_none()));
    }
    assert!(aborts > 30, "{aborts}");
}

async fn a_later_event_makes_up_for_an_abort_that_no_event_reported(_: BedKind) {
    let bed = start(&with_grace("30s")).await;
    move_to(&bed, PLAY, "Prod");
    let execution = first_execution(&bed).await;
    bed.set_event_faults(LOST);
    bed.abort(&execution).await;
    bed.set_event_faults(EventFaults::default());
    move_to(&bed, DEV, "Prod");
    bed.pass_time(Duration::from_mins(2)).await;
    assert!(bed.sim().instance(("baseline", PLAY, EU)).is_some());
}

async fn a_sweep_tells_of_a_deletion_whose_run_stopped_unnoticed(_: BedKind) {
    let bed = start(&policy(WORKLOADS)).await;
    move_to(&bed, PROD, "Sandbox");
    while bed.sim().writes().is_empty() {
        bed.pass_time(Duration::from_secs(1)).await;
    }
    bed.set_event_faults(LOST);
    bed.abort(&first_execution(&bed).await).await;
    bed.settle().await;
    assert_eq!(bed.messages().await, []);

    for _ in 0..2 {
        bed.reconcile(json!({"trigger": "sweep-instances"})).await.unwrap();
        assert_eq!(messages_about(&bed, "Done:     delete-instance").await, 1);
    }
    assert_eq!(bed.engine().store.repairing_runs().await.unwrap().len(), 0);
    assert_eq!(bed.sim().writes().len(), 1);
}

async fn an_aborted_manual_run_has_its_operation_verified_and_goes_no_further(kind: BedKind) {
    let scene = baseline(kind, templates::STATELESS, "").await;
    scene.sim().silently(|sim| [PROD, DEV].map(|account| sim.move_account(account, &ou(sim, "Sandbox"))));
    let execution = scene.start(Machine::Reconcile, json!({})).await;
    scene.until_it_sends("DeleteStackInstances").await;
    scene.abort(&execution).await;
    scene.pass_time(Duration::from_mins(2)).await;

    let message = scene.only_message().await;
    assert_says(&message, &["DELETED (1)", "a manual execution", "was aborted or died"]);
    assert_eq!(message.attributes["trigger"], "manual");
    scene.settle().await;
    assert_eq!((scene.writes().len(), scene.accounts_of("baseline").len()), (1, 1));
}

async fn a_finding_is_told_although_its_run_dies_at_every_try(_: BedKind) {
    let bed = start(&policy(&format!("{WORKLOADS}, mode: approve"))).await;
    move_to(&bed, PROD, "Sandbox");
    first_execution(&bed).await;
    while bed.executions().await[0].outcome.is_none() {
        bed.inject(fast::Fault::CrashAt { action: "Publish", moment: Moment::Before });
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    bed.disarm();
    let scene = Scene(Box::new(bed));
    scene.pass_time(Duration::from_mins(1)).await;

    assert_eq!(scene.only_message().await.attributes["needs_approval"], "true");
    assert_eq!(scene.approve_last().await["repairs"], 1);
}

async fn executions_that_always_die_are_not_started_for_ever(_: BedKind) {
    for (grace, lifetime) in [("10m", 3), ("0s", 20)] {
        let bed = start(&with_grace(grace)).await;
        bed.sim().settings.operation_duration = SignedDuration::from_hours(1);
        move_to(&bed, PLAY, "Prod");
        first_execution(&bed).await;
        while bed.is_busy().await {
            bed.pass_time(Duration::from_secs(lifetime)).await;
            for execution in bed.executions().await {
                if execution.trace.tasks.iter().any(|(function, _)| *function == Function::Plan) {
                    bed.abort(&execution.arn).await;
                }
            }
        }
        assert_eq!(bed.executions().await.len(), 4, "{grace}");
    }
}

async fn what_is_kept_is_in_the_ledger_before_the_request_and_leaves_it_if_that_is_refused(kind: BedKind) {
    let template = templates::ARCHIVE
        .replace("Type: AWS::S3::Bucket", "Type: AWS::S3::Bucket\n    DeletionPolicy: Retain");
    let scene = baseline(kind, &template, "").await;
    let retained = async || scene.engine().store.retained().await.unwrap().len();
    scene.sim().inject(Fault::deny("DeleteStackInstances").times(1));
    scene.move_to(DEV, "Sandbox");
    scene.settle().await;
    assert_eq!(retained().await, 0);

    scene.sim().take_calls();
    scene.start(Machine::Reconcile, json!({})).await;
    scene.until_it_sends("DeleteStackInstances").await;
    assert_eq!(retained().await, 1);
}
