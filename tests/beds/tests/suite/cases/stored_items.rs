//! What one release has stored opens in every later one. The fixture is never made again: a new format
//! gets a fixture of its own, beside it.

use stackmend_core::clue::Subject;
use stackmend_engine::{
    store::{Lane, Mailbox},
    table::{Item, Key, Write},
};

use super::scene::*;

async fn with_items(items: &str) -> Scene {
    let scene = Scene(BedKind::Fast.start(organization()).await);
    for line in items.lines() {
        let (pk, sk, body): (String, String, _) = serde_json::from_str(line).unwrap();
        let item = Item { key: Key { pk, sk }, revision: 0, expires: None, body };
        scene.table().transact(vec![Write::Put(item)]).await.unwrap();
    }
    scene
}

#[test]
fn items_of_format_1_open_whole() {
    BedKind::Fast.run(async {
        let scene = with_items(include_str!("format-1.jsonl")).await;
        let store = scene.engine().store;
        let policy = store.policy().await.unwrap().unwrap();
        let (set, rules) = policy.policy.stack_sets.first_key_value().unwrap();
        assert_eq!((policy.version, &*rules.parameters[0].values["Release"]), (1, "007"));
        let source = store.policy_version(Some(1)).await.unwrap().unwrap().value.source;
        assert!(store.unpack(&source).await.unwrap().contains("/Workloads/Prod"));

        let prod = PROD.parse().unwrap();
        let record = store.account_file(&prod).await.unwrap().record(set, &EU.parse().unwrap());
        assert_eq!(
            (record.coverage.unwrap().ancestry.len(), record.owned.len(), record.trails.len()),
            (3, 1, 1)
        );
        assert_eq!(
            store.history("baseline", Some(&prod)).await.unwrap()[0].outcome.as_ref().unwrap().name(),
            "repaired"
        );
        assert_eq!(store.clues(&Subject::Account(prod)).await.unwrap().len(), 1);
        assert_eq!(store.set_record(set).await.unwrap().targets.len(), 1);
        assert_eq!(store.ledger().await.unwrap()[0].place.account.as_str(), DEV);
        assert_eq!(store.removals().await.unwrap().accounts.len(), 1);
        assert!(store.load::<Mailbox>(Lane::Move.key()).await.unwrap().merges > 0);

        assert!(scene.open().await.contains(&format!("orphaned {PROD} protected")));
        let plans = store.plans().await.unwrap();
        assert!(store.unpack(&plans[0].findings).await.unwrap()[0].is_approvable());
        let intent = store.lease(set).await.unwrap().value.intent.unwrap();
        assert_eq!(store.unpack(&intent.findings).await.unwrap().len(), 1);
        assert_eq!(store.unpack(&store.job(&intent.job).await.unwrap().pending).await.unwrap().len(), 1);
    });
}

#[test]
fn an_item_of_a_later_format_is_refused_and_not_read_in_part() {
    BedKind::Fast.run(async {
        let scene = with_items(r#"["cap", "removals", {"format": 2, "accounts": {}}]"#).await;
        assert!(scene.engine().store.removals().await.unwrap_err().to_string().contains("upgrade this one"));
    });
}
