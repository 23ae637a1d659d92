//! What one release has stored opens in every later one. The fixture is never made again: a new format
//! gets a fixture of its own, beside it.

use stackmend_core::model::Subject;
use stackmend_engine::{
    store::{EventKind, Mailbox},
    table::{Item, Key, Write},
};

use super::{every_repair::*, scene::*};

async fn with_items(sim: Sim, items: &str) -> Scene {
    let scene = Scene(BedKind::Fast.start(sim).await);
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
        let scene = with_items(organization(), include_str!("format-1.jsonl")).await;
        let store = scene.engine().store;
        let policy = store.policy().await.unwrap().unwrap();
        let (set, rules) = policy.policy.stack_sets.first_key_value().unwrap();
        assert_eq!((policy.version, &*rules.parameters[0].values["Release"]), (1, "007"));
        let source = store.policy_version(Some(1)).await.unwrap().unwrap().value.source;
        assert!(store.unpack(&source).await.unwrap().contains("/Workloads/Prod"));

        let prod = PROD.parse().unwrap();
        let record = store.account_file(&prod).await.unwrap().record(set, &EU.parse().unwrap()).unwrap();
        assert_eq!(
            (record.coverage.unwrap().ancestry.len(), record.owned.len(), record.attempts.len()),
            (3, 1, 1)
        );
        assert_eq!(
            store.history(&baseline_id(), Some(&prod)).await.unwrap()[0].outcome.as_ref().unwrap().name(),
            "repaired"
        );
        assert_eq!(store.audit_events(&Subject::Account(prod)).await.unwrap().len(), 1);
        assert_eq!(store.set_record(set).await.unwrap().targets.len(), 1);
        assert_eq!(store.ledger().await.unwrap()[0].place.account.as_str(), DEV);
        assert_eq!(store.removals().await.unwrap().accounts.len(), 1);
        assert!(store.load::<Mailbox>(EventKind::Move.key()).await.unwrap().merges > 0);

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
        let scene = with_items(organization(), r#"["cap", "removals", {"format": 2, "accounts": {}}]"#).await;
        assert!(scene.engine().store.removals().await.unwrap_err().to_string().contains("upgrade this one"));
    });
}

const AWAITING_APPROVAL: &str = include_str!("format-1-awaiting-approval.jsonl");

#[test]
fn a_plan_of_format_1_is_approved_after_the_upgrade_and_every_repair_runs() {
    BedKind::Fast.run(async {
        let scene = with_items(organization_in_need_of_every_repair(), AWAITING_APPROVAL).await;
        let plan = scene.engine().store.plans().await.unwrap().remove(0);
        let output = scene.approve(json!({"plan": plan.id})).await.unwrap();
        assert_eq!(output["failures"], 0, "{output:#}");

        let events = scene.outcome_events().await;
        let made = events.iter().filter(|event| event.detail["outcome"].is_string());
        let made: std::collections::BTreeSet<_> =
            made.map(|event| event.detail["action"].to_string()).collect();
        assert_eq!(made.len(), 10, "{made:#?}");
    });
}

#[test]
fn a_rebuild_that_format_1_began_is_verified_and_finished_after_the_upgrade() {
    BedKind::Fast.run(async {
        let items = include_str!("format-1-rebuild-in-flight.jsonl");
        let scene = with_items(organization_in_need_of_every_repair(), items).await;
        let mut leases = scene.engine().store.leases().await.unwrap().into_iter();
        let operation = leases.find_map(|lease| lease.value.intent).unwrap().operation;
        let targets =
            json!({"OrganizationalUnitIds": [scene.ou("Prod")], "Accounts": [PROD], "AccountFilterType": "INTERSECTION"});
        let request =
            json!({"DeploymentTargets": targets, "Regions": [EU], "RetainStacks": "true", "OperationId": operation});
        scene.sim().call_on_set("rebuild", "DeleteStackInstances", request).unwrap();
        tokio::time::sleep(std::time::Duration::from_hours(1)).await;
        scene.run(json!({"stack_sets": ["rebuild"]})).await;

        let events = scene.outcome_events().await;
        let outcomes: Vec<_> = events.iter().filter_map(|event| event.detail["outcome"].as_str()).collect();
        assert_eq!((&events[0].detail["operation_id"], outcomes), (&json!(operation), vec!["cleared", "repaired"]));
        assert_eq!(scene.overrides(("rebuild", PROD, EU)), json!({"Release": "theirs"}));
    });
}

#[test]
fn a_protected_place_that_format_1_noted_still_protects() {
    use stackmend_core::finding::InstanceRecord;
    let stored = json!({"moved_from_protected": ["r-ab12", "ou-ab12-11111111"]});
    let record: InstanceRecord = serde_json::from_value(stored).unwrap();
    assert!(record.origins.is_or_was_protected());
    assert_eq!(serde_json::from_value::<InstanceRecord>(json!(record)).unwrap(), record);
}
