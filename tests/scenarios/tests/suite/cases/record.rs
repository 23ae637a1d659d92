//! Plans' ids, and what the history and people learn of things that no repair did.

use stackmend_engine::store::{HistoryEntry, PauseOrder};

use super::scene::*;

scenarios! {
    fast: a_plan_keeps_its_id_until_its_actions_change_or_are_rejected,
        only_those_who_were_told_of_a_finding_hear_of_its_end,
        the_history_keeps_what_a_revert_overwrote_and_no_message_has_it,
        a_pause_that_was_put_by_hand_ends_by_itself_and_is_in_the_history,
}

async fn history(scene: &Scene, account: &str) -> Vec<HistoryEntry> {
    scene.engine().store.history(&baseline_id(), Some(&account.parse().unwrap())).await.unwrap()
}

async fn outcomes(scene: &Scene, account: &str) -> Vec<&'static str> {
    history(scene, account).await.iter().map(|entry| entry.outcome.as_ref().unwrap().name()).collect()
}

async fn a_plan_keeps_its_id_until_its_actions_change_or_are_rejected(kind: BedKind) {
    let scene = baseline(kind, templates::ARCHIVE, "").await;
    let plan = async || scene.sweep().await["plan"].as_str().unwrap().to_owned();
    scene.after(|sim| sim.move_account(DEV, ROOT)).await;
    let first = plan().await;
    assert_says(&scene.only_message().await, &[&first]);
    scene.wait_until("01-06T08:00").await;
    assert_eq!(plan().await, first);

    scene.approve(json!({"plan": first, "reject": true, "reason": "not yet"})).await.unwrap();
    assert_eq!(history(&scene, DEV).await[0].finding.approval_reason.as_deref(), Some("not yet"));
    assert_ne!(plan().await, first);
    scene.after(|sim| sim.move_account(DEV, &ou(sim, "Workloads"))).await;
    scene.after(|sim| sim.move_account(DEV, ROOT)).await;
    let again = plan().await;
    assert_ne!(again, first, "a rejected id stays unusable");

    scene.wait_until("01-07T07:00").await;
    assert_eq!(plan().await, again);
    scene.wait_until("01-08T06:00").await;
    scene.approve(json!({"plan": again})).await.unwrap();
    assert_eq!(outcomes(&scene, DEV).await, ["rejected", "ended", "repaired"]);
}

async fn only_those_who_were_told_of_a_finding_hear_of_its_end(kind: BedKind) {
    let graceful = policy_of("limits: {grace: 1h}", &[("baseline", WORKLOADS)]);
    let scene = Scene::start(kind, with_baseline(templates::ARCHIVE), &graceful).await;
    let move_to = async |account, name| {
        scene.sim().silently(|sim| sim.move_account(account, &ou(sim, name)));
        scene.run(json!({})).await;
    };
    move_to(DEV, "Sandbox").await;
    scene.wait_until("01-05T11:00").await;
    move_to(PROD, "Sandbox").await;
    move_to(PROD, "Prod").await;
    assert_eq!(scene.messages().await.len(), 1);
    move_to(DEV, "Workloads").await;
    let message = scene.last_message().await;
    assert_says(&message, &["ENDED WITH NO REPAIR (1)", DEV]);
    assert_eq!(
        (&message.attributes["status"], &message.attributes["ended"]),
        (&"reported".into(), &"true".into())
    );
    assert_eq!([outcomes(&scene, DEV).await, outcomes(&scene, PROD).await], [vec!["ended"], vec![]]);
    scene.assert_healthy("instances").await;
}

async fn the_history_keeps_what_a_revert_overwrote_and_no_message_has_it(kind: BedKind) {
    let scene = baseline(kind, templates::STATELESS, "allow: [revert-resource]").await;
    scene.after(|sim| sim.hotfix(IN_PROD, "Role", "Description", "for ticket 42")).await;
    let edit = &history(&scene, PROD).await[0].overwritten[0];
    assert_eq!((&*edit.property, edit.actual.as_deref()), ("Description", Some("for ticket 42")));
    assert!(!format!("{:?}{:?}", scene.messages().await, scene.outcome_events().await).contains("ticket 42"));
}

async fn a_pause_that_was_put_by_hand_ends_by_itself_and_is_in_the_history(kind: BedKind) {
    let scene = baseline(kind, templates::STATELESS, "").await;
    let (store, until) = (scene.engine().store, json!("2026-01-05T12:00:00Z"));
    store
        .update(PauseOrder::key(None), |order: &mut PauseOrder| order.until = Some(until.clone()))
        .await
        .unwrap();
    scene.after(|sim| sim.move_account(DEV, ROOT)).await;
    scene.sweep().await;
    assert_eq!(scene.writes(), [""; 0]);
    scene.wait_until("01-05T12:07").await;
    scene.sweep().await;
    assert_eq!(scene.accounts_of("baseline"), [PROD]);
    let events = Vec::from_iter(
        store
            .pause_history()
            .await
            .unwrap()
            .iter()
            .map(|it| format!("{:.13} {}", it.at.to_string(), it.event)),
    );
    assert_eq!(events, ["2026-01-05T09 paused", "2026-01-05T12 expired"]);
}
