//! One fault neither delays the news of another, nor keeps it from the people who are paged.

use std::time::Duration;

use stackmend_beds::Machine;
use stackmend_sim::MemberRole;

use super::scene::*;

scenarios! {
    both: runs_that_lose_a_race_name_the_winner_and_list_nothing_as_open;
    fast: a_deletion_is_told_within_a_minute_whatever_ails_another_set,
        the_first_deletion_is_told_while_the_others_are_made,
        a_plan_is_offered_once_and_can_be_approved_while_its_run_goes_on,
        a_failure_that_the_run_makes_good_pages_nobody,
        every_denied_read_passes_the_paging_filter,
        a_move_without_an_event_is_told_once,
        a_late_or_handled_event_raises_no_alarm,
}

async fn two_sets(kind: BedKind, baseline: &str, other: &str) -> Scene {
    let mut sim = with_baseline(templates::STATELESS);
    deploy(&mut sim, "other", templates::STATELESS, &["Workloads"]);
    Scene::start(kind, sim, &policy_of("", &[("baseline", baseline), ("other", other)])).await
}

async fn messages_with(scene: &Scene, text: &str) -> Vec<Message> {
    scene.messages().await.into_iter().filter(|message| message.body.contains(text)).collect()
}

fn pages(message: &Message) -> bool {
    ["failed", "held"].contains(&&*message.attributes["status"])
}

async fn a_deletion_is_told_within_a_minute_whatever_ails_another_set(kind: BedKind) {
    let ailments: [fn(&mut Sim); 5] = [
        |sim| sim.inject(Fault::server_error("ListStackInstances").mentioning("other")),
        |sim| sim.inject(Fault::throttle("DescribeStackSet").mentioning("other")),
        |sim| _ = sim.occupy("other", SignedDuration::from_mins(30)),
        // These two strike in the wave, beside the deletion.
        |sim| sim.inject(Fault::throttle("DeleteStackInstances").mentioning("other")),
        |sim| sim.inject(Fault::server_error("DescribeStackSetOperation").mentioning("other")),
    ];
    for (case, ail) in ailments.into_iter().enumerate() {
        let scene = two_sets(kind, WORKLOADS, WORKLOADS).await;
        ail(&mut scene.sim());
        scene.move_to(PROD, "Sandbox");
        while scene.sim().instance(IN_PROD).is_some() {
            scene.pass_time(Duration::from_secs(1)).await;
        }
        scene.pass_time(Duration::from_mins(1)).await;
        let message = scene.only_message().await;
        assert_says(&message, &["baseline: orphaned", PROD, "Deleted:", "The run is still going"]);
        assert_eq!(message.attributes["status"], "repaired", "case {case}");

        scene.pass_time(Duration::from_mins(10)).await;
        scene.sim().clear_faults();
        scene.settle().await;
        let events = scene.outcome_events().await;
        for set in ["baseline", "other"] {
            assert_eq!(messages_with(&scene, &format!("{set}: orphaned")).await.len(), 1, "case {case}");
            assert_eq!(events.iter().filter(|event| event.detail["stack_set"] == set).count(), 1);
        }
    }
}

async fn the_first_deletion_is_told_while_the_others_are_made(kind: BedKind) {
    let scene = baseline(kind, templates::STATELESS, "").await;
    scene.move_to(PROD, "Sandbox");
    scene.move_to(DEV, "Sandbox");
    while scene.requests("DeleteStackInstances").len() < 2 {
        scene.pass_time(Duration::from_secs(1)).await;
    }
    scene.pass_time(Duration::from_secs(40)).await;
    assert_says(&scene.only_message().await, &["DELETED (1)", PROD]);
    scene.settle().await;
    assert_says(&scene.last_message().await, &["DELETED (1)", DEV]);
    assert_eq!(scene.executions().await[0].outcome.clone().unwrap().unwrap()["repairs"], 2);
}

async fn a_plan_is_offered_once_and_can_be_approved_while_its_run_goes_on(kind: BedKind) {
    for approves in [false, true] {
        let scene = two_sets(kind, &format!("{WORKLOADS}, mode: approve"), WORKLOADS).await;
        scene.sim().occupy("other", SignedDuration::from_mins(20));
        scene.move_to(PROD, "Sandbox");
        scene.pass_time(Duration::from_mins(1)).await;
        assert!(pages(&scene.only_message().await));
        if approves {
            assert_eq!(scene.approve_last().await["repairs"], 1);
        }
        scene.settle().await;

        assert_eq!(messages_with(&scene, "WAITING FOR APPROVAL").await.len(), 1);
        assert!(!pages(&messages_with(&scene, "other: orphaned").await[0]));
    }
}

async fn a_failure_that_the_run_makes_good_pages_nobody(kind: BedKind) {
    let scene = baseline(kind, templates::STATELESS, "").await;
    scene.sim().fail_deployments(PLAY, "Rate exceeded");
    scene.sim().after(SignedDuration::from_secs(170), |sim| sim.allow_deployments(PLAY));
    scene.move_to(PROD, "Sandbox");
    scene.move_to(PLAY, "Prod");
    scene.settle().await;

    let messages = scene.messages().await;
    assert!(messages.len() == 2 && !messages.iter().any(pages), "{messages:#?}");
}

async fn every_denied_read_passes_the_paging_filter(kind: BedKind) {
    let reads = [
        "*",
        "ListRoots",
        "ListAccounts",
        "ListStackSets",
        "DescribeStackSet",
        "ListStackSetOperations",
        "ListStackInstances",
        "AssumeRole",
        "DescribeStacks",
        "DetectStackDrift",
    ];
    for mode in ["auto", "report"] {
        for api in reads {
            let scene = baseline(kind, templates::STATELESS, &format!("mode: {mode}")).await;
            scene.sim().inject(Fault::deny(api));
            _ = scene.reconcile(json!({"depth": "drift"})).await;
            assert!(pages(&scene.only_message().await), "{api} in {mode} mode");
        }
    }
    let scene = baseline(kind, templates::STATELESS, "").await;
    scene.sim().remove_role(DEV, MemberRole::Read);
    scene.run(json!({"depth": "stacks"})).await;
    assert!(pages(&scene.only_message().await));
}

async fn runs_that_lose_a_race_name_the_winner_and_list_nothing_as_open(kind: BedKind) {
    let scene = baseline(kind, templates::STATELESS, "").await;
    scene.sim().silently(|sim| sim.move_account(PLAY, &ou(sim, "Prod")));
    // It keeps the first run from ending the race before the others have looked.
    let until = scene.now() + SignedDuration::from_secs(12);
    scene.sim().inject(Fault::throttle("CreateStackInstances").until(until));
    for _ in 0..3 {
        scene.start(Machine::Reconcile, json!({})).await;
    }
    scene.settle().await;

    assert_eq!(scene.sim().writes().iter().filter(|call| call.took_effect()).count(), 1);
    let winner = scene.only_message().await.attributes["run_id"].clone();
    let mut losers = 0;
    for execution in scene.executions().await {
        let output = execution.outcome.unwrap().unwrap();
        assert_eq!(output["open"], json!([]), "{output:#}");
        // A run that looks once the repair is under way has nothing to lose.
        let meant_to_repair =
            execution.trace.tasks.iter().any(|(function, _)| *function == stackmend_beds::Function::Repair);
        if output["run_id"] != winner && meant_to_repair {
            assert_eq!(output["repaired_by_other_runs"], json!({ &winner: 1 }), "{output:#}");
            losers += 1;
        }
    }
    assert!(losers > 0 || kind != BedKind::Fast);
}

const NOT_ARRIVING: &str = "EVENTS ARE NOT ARRIVING";

async fn sweep_and_wait_an_hour(scene: &Scene) {
    scene.run(json!({"trigger": "sweep-instances"})).await;
    tokio::time::sleep(Duration::from_hours(1)).await;
}

async fn a_move_without_an_event_is_told_once(kind: BedKind) {
    for sweeps_before in [0, 1] {
        let scene = baseline(kind, templates::STATELESS, "").await;
        for _ in 0..sweeps_before {
            // The event of an earlier move says nothing about this one.
            scene.after(|sim| sim.move_account(DEV, &ou(sim, "Prod"))).await;
            tokio::time::sleep(Duration::from_mins(10)).await;
            sweep_and_wait_an_hour(&scene).await;
        }
        scene.sim().silently(|sim| sim.move_account(DEV, &ou(sim, "Sandbox")));
        for told in [0, 0, 1, 1] {
            sweep_and_wait_an_hour(&scene).await;
            assert_eq!(messages_with(&scene, NOT_ARRIVING).await.len(), told);
        }
        let message = scene.last_message().await;
        assert_says(&message, &[NOT_ARRIVING, DEV, "stackmend doctor"]);
        assert!(pages(&message));
    }
}

async fn a_late_or_handled_event_raises_no_alarm(kind: BedKind) {
    let scene = baseline(kind, templates::STATELESS, "").await;
    sweep_and_wait_an_hour(&scene).await;
    scene.after(|sim| sim.move_account(PLAY, &ou(sim, "Prod"))).await;
    scene.move_to(PROD, "Sandbox");
    let late = scene.sim().take_events();
    for minutes in [60, 5] {
        scene.run(json!({"trigger": "sweep-instances"})).await;
        tokio::time::sleep(Duration::from_mins(minutes)).await;
    }
    for event in late {
        scene.deliver(event).await;
    }
    for _ in 0..2 {
        sweep_and_wait_an_hour(&scene).await;
    }
    assert_eq!(scene.accounts_of("baseline"), [DEV, PLAY]);
    assert_eq!(messages_with(&scene, NOT_ARRIVING).await, []);
}
