//! Keys that are pending deletion, and secrets in their recovery window.

use stackmend_sim::DriftFault;

use super::scene::*;

scenarios! {
    fast: the_advice_is_to_save_it_and_by_when,
        without_an_event_the_advice_has_the_range,
        a_key_that_drift_detection_passes_over_gets_the_same_advice,
        no_rebuild_makes_a_new_key_unasked,
        what_is_deleted_just_before_the_change_set_is_not_made_anew,
}

const ANYTHING: &str = "allow: [rebuild-instance, delete-data]";
const COMMANDS: [(&str, &str); 2] =
    [("Key", "kms cancel-key-deletion"), ("Secret", "secretsmanager restore-secret")];

async fn the_advice_is_to_save_it_and_by_when(kind: BedKind) {
    for (resource, command) in COMMANDS {
        let scene = baseline(kind, templates::RESTLESS, ANYTHING).await;
        let deadline = scene.sim().now() + jiff::SignedDuration::from_hours(240);
        let id = scene.sim().resource(IN_PROD, resource).unwrap().physical_id.clone();
        scene.after(|sim| sim.janitor_delete(IN_PROD, resource)).await;
        assert_eq!(
            (scene.open().await, scene.writes()),
            (vec![format!("resource-deleted {PROD} blocked")], vec![])
        );
        let message = scene.only_message().await;
        assert_says(&message, &[command, &format!("can be saved until {}", deadline.strftime("%F"))]);
        assert_eq!(message.body.contains(&id), resource == "Key", "{}", message.body);
        assert!(!message.body.to_lowercase().contains("approve"), "{}", message.body);

        scene.sim().cancel_deletion(PROD, &id);
        scene.assert_healthy("drift").await;
    }
}

async fn without_an_event_the_advice_has_the_range(kind: BedKind) {
    for (resource, command) in COMMANDS {
        let scene = baseline(kind, templates::RESTLESS, ANYTHING).await;
        scene.sim().silently(|sim| sim.janitor_delete(IN_PROD, resource));
        scene.run(json!({"depth": "drift"})).await;
        assert_eq!(scene.writes(), [""; 0]);
        assert_says(
            &scene.only_message().await,
            &[command, "7 to 30 days", "only if it cannot be recovered"],
        );
    }
}

async fn a_key_that_drift_detection_passes_over_gets_the_same_advice(kind: BedKind) {
    let scene = baseline(kind, templates::RESTLESS, ANYTHING).await;
    scene.sim().inject_drift_fault(IN_PROD, "Key", DriftFault::Skipped);
    let id = scene.sim().resource(IN_PROD, "Key").unwrap().physical_id.clone();
    scene.after(|sim| sim.janitor_delete(IN_PROD, "Key")).await;
    assert_says(
        &scene.only_message().await,
        &[&format!("cancel-key-deletion --key-id {id}"), "can be saved until"],
    );
}

async fn no_rebuild_makes_a_new_key_unasked(kind: BedKind) {
    let scene = baseline(kind, templates::RESTLESS, ANYTHING).await;
    scene.after(|sim| sim.delete_stack(IN_PROD)).await;
    assert_eq!(
        (scene.open().await, scene.writes()),
        (vec![format!("stack-deleted {PROD} comes-back-empty")], vec![])
    );
    assert_says(&scene.only_message().await, &["cancel-key-deletion"]);
}

async fn what_is_deleted_just_before_the_change_set_is_not_made_anew(kind: BedKind) {
    use stackmend_sim::RecreationAction::{Add, Modify, SyncWithActual};
    for action in [Add, Modify, SyncWithActual] {
        let scene = baseline(kind, templates::RESTLESS, "").await;
        scene.sim().switches.recreation_action = action;
        let delete_key = |sim: &mut Sim| _ = sim.silently(|sim| sim.janitor_delete(IN_PROD, "Key"));
        scene.sim().after_calls("ListChangeSets", 2, delete_key);
        scene.after(|sim| sim.janitor_delete(IN_PROD, "Rule")).await;
        assert_eq!(scene.writes(), ["CreateChangeSet", "DeleteChangeSet"], "{action:?}");
    }
}
