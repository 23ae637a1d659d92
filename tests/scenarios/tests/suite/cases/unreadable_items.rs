//! An item of the table that cannot be read stops only what depends on it, and is named.

use stackmend_engine::table::{Item, Key, Write};

use super::scene::*;

scenarios! {
    both: a_stray_item_stops_nothing_and_is_named_once;
    fast: an_item_stops_only_what_depends_on_it,
        a_damaged_finding_is_replaced_when_it_is_found_again,
        a_push_recovers_from_a_lost_policy,
}

async fn spoil(scene: &Scene, key: Key, body: Value) {
    let revision = scene.table().get(&key).await.unwrap().map_or(0, |item| item.revision);
    let item = Item { key, revision, expires: None, body: serde_json::from_value(body).unwrap() };
    scene.table().transact(vec![Write::Put(item)]).await.unwrap();
}

async fn times_named(scene: &Scene, key: &Key) -> usize {
    let remedy = format!("\"{key}\" in stackmend's DynamoDB table");
    let messages = scene.messages().await;
    messages.iter().filter(|it| it.subject.contains("cannot be read") && it.body.contains(&remedy)).count()
}

async fn a_stray_item_stops_nothing_and_is_named_once(kind: BedKind) {
    let scene = baseline(kind, templates::STATELESS, "").await;
    let strays = ["finding", "lease"].map(|partition| Key::new(partition, "note"));
    for key in &strays {
        spoil(&scene, key.clone(), json!({})).await;
    }
    scene.after(|sim| sim.move_account(PLAY, &ou(sim, "Prod"))).await;
    scene.run(json!({})).await;
    assert_eq!(scene.accounts_of("baseline"), [PROD, DEV, PLAY]);
    for key in &strays {
        assert_eq!(times_named(&scene, key).await, 1, "{key}");
    }
}

/// PROD leaves both sets, and PLAY joins them.
async fn an_item_stops_only_what_depends_on_it(kind: BedKind) {
    let (moved, unmoved, added) = (vec![DEV, PLAY], vec![PROD, DEV], vec![PROD, DEV, PLAY]);
    for body in [json!({"format": 1, "accounts": 7, "ancestry": 7, "merges": "x"}), json!({"format": 2})] {
        for (pk, sk, in_baseline, in_other) in [
            ("cap", "removals", &added, &added),
            ("lease", "SET", &unmoved, &moved),
            ("set", "SET", &unmoved, &moved),
            ("account#222222222222", "placement", &added, &added),
            ("mailbox", "move", &moved, &moved),
            ("listing", "SET", &moved, &moved),
            ("sweep", "last", &moved, &moved),
            ("notices", "told", &moved, &moved),
            ("notices", "unreadable", &moved, &moved),
            ("repairing", "run-1", &moved, &moved),
            ("plan", "run-1", &moved, &moved),
        ] {
            let mut sim = with_baseline(templates::STATELESS);
            deploy(&mut sim, "other", templates::STATELESS, &["Workloads"]);
            let policy = policy_of("", &[("baseline", WORKLOADS), ("other", WORKLOADS)]);
            let scene = Scene::start(kind, sim, &policy).await;
            let key = Key::new(pk, sk.replace("SET", &scene.sim().set("baseline").id));
            spoil(&scene, key.clone(), body.clone()).await;
            scene.move_to(PROD, "Sandbox");
            scene.move_to(PLAY, "Prod");
            scene.settle().await;
            scene.run(json!({"trigger": "sweep-instances"})).await;

            assert_eq!(&scene.accounts_of("baseline"), in_baseline, "{key} as {body}");
            assert_eq!(&scene.accounts_of("other"), in_other, "{key} as {body}");
            let is_a_guard = *in_baseline != moved;
            if is_a_guard {
                assert_eq!(times_named(&scene, &key).await, 1, "{key} as {body}");
            }
            if is_a_guard || body["format"] == 2 {
                assert_eq!(json!(scene.table().get(&key).await.unwrap().unwrap().body), body, "{key}");
            }
        }
    }
}

async fn a_damaged_finding_is_replaced_when_it_is_found_again(kind: BedKind) {
    let scene = baseline(kind, templates::STATELESS, "mode: approve").await;
    scene.after(|sim| sim.move_account(PROD, &ou(sim, "Sandbox"))).await;
    let key = scene.engine().store.open_findings().await.unwrap().remove(0).key;
    spoil(&scene, key, json!({"format": 1, "finding": "?"})).await;
    assert_eq!(scene.open().await, [format!("orphaned {PROD} unread")]);
    scene.run(json!({})).await;
    assert_eq!(scene.open().await, [format!("orphaned {PROD} approve-mode")]);
}

async fn a_push_recovers_from_a_lost_policy(kind: BedKind) {
    for is_deleted in [true, false] {
        let scene = baseline(kind, templates::STATELESS, "").await;
        let key = Key::new("policy", "current");
        spoil(&scene, key.clone(), json!({"format": 1})).await;
        if is_deleted {
            let revision = scene.table().get(&key).await.unwrap().unwrap().revision;
            scene.table().transact(vec![Write::Delete(key, revision)]).await.unwrap();
        }
        scene.after(|sim| sim.move_account(PROD, &ou(sim, "Sandbox"))).await;
        assert_says(&scene.only_message().await, &["policy / current", "stackmend policy push"]);
        assert_eq!(scene.writes(), [""; 0]);

        scene.push(&policy(WORKLOADS)).await;
        assert_eq!(scene.engine().store.policy().await.unwrap().unwrap().version, 2);
        scene.run(json!({})).await;
        assert_eq!(scene.accounts_of("baseline"), [DEV]);
    }
}
