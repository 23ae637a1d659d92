//! What the store relies on, held against the memory table and against ministack's DynamoDB.

use serde_json::{Value, json};
use stackmend_beds::{BedKind, on_both_beds};
use stackmend_core::model::ErrorKind;
use stackmend_engine::table::{DynamoTable, Item, Key, MOST_WRITES, Table, TableError, Write};

on_both_beds!(the_table_keeps_its_contract);

/// One scenario, since each would otherwise start a cloud. Every part has its own partition.
async fn the_table_keeps_its_contract(kind: BedKind) {
    let bed = kind.start(crate::fixtures::empty_organization()).await;
    let table = bed.table();
    an_item_comes_back_as_written(&*table).await;
    a_write_needs_the_current_revision(&*table).await;
    a_transaction_is_all_or_nothing(&*table).await;
    a_query_pages_through_one_partition_in_order(&*table).await;
    what_dynamodb_refuses_is_not_a_conflict(&*table).await;
}

fn item(pk: &str, sk: &str, revision: u64, body: Value) -> Item {
    Item { key: Key::new(pk, sk), revision, expires: None, body: body.as_object().unwrap().clone() }
}

fn put(pk: &str, sk: &str, revision: u64) -> Write {
    Write::Put(item(pk, sk, revision, json!({})))
}

async fn revision(table: &dyn Table, pk: &str, sk: &str) -> Option<u64> {
    table.get(&Key::new(pk, sk)).await.unwrap().map(|item| item.revision)
}

async fn conflicts(table: &dyn Table, writes: Vec<Write>) -> bool {
    matches!(table.transact(writes).await, Err(TableError::Conflict))
}

async fn an_item_comes_back_as_written(table: &dyn Table) {
    let body = json!({
        "text": "007 ✓", "empty": "", "number": -9_007_199_254_740_993_i64, "flag": false, "nothing": null,
        "nested": {"list": [1, "1", {}], "none": []},
    });
    let written = Item { expires: Some(4_102_444_800), ..item("round-trip", "a", 0, body) };
    assert_eq!(table.get(&written.key).await.unwrap(), None);

    table.transact(vec![Write::Put(written.clone())]).await.unwrap();
    assert_eq!(table.get(&written.key).await.unwrap(), Some(Item { revision: 1, ..written.clone() }));

    table.transact(vec![put("round-trip", "a", 1)]).await.unwrap();
    let replaced = table.get(&written.key).await.unwrap();
    assert_eq!(replaced, Some(item("round-trip", "a", 2, json!({}))), "a put keeps nothing of the old item");
}

async fn a_write_needs_the_current_revision(table: &dyn Table) {
    let key = Key::new("revisions", "a");
    assert!(conflicts(table, vec![put("revisions", "a", 1)]).await);
    table.transact(vec![put("revisions", "a", 0)]).await.unwrap();

    for stale in [0, 2] {
        assert!(conflicts(table, vec![put("revisions", "a", stale)]).await);
        assert!(conflicts(table, vec![Write::Delete(key.clone(), stale)]).await);
    }
    assert_eq!(revision(table, "revisions", "a").await, Some(1));

    table.transact(vec![Write::Delete(key, 1)]).await.unwrap();
    assert_eq!(revision(table, "revisions", "a").await, None);
}

async fn a_transaction_is_all_or_nothing(table: &dyn Table) {
    table.transact(vec![put("atomic", "old", 0), put("atomic", "guard", 0)]).await.unwrap();
    let swap = |guard| {
        vec![
            put("atomic", "new", 0),
            Write::Delete(Key::new("atomic", "old"), 1),
            put("atomic", "guard", guard),
        ]
    };
    let revisions = async || (revision(table, "atomic", "old").await, revision(table, "atomic", "new").await);

    assert!(conflicts(table, swap(7)).await);
    assert_eq!(revisions().await, (Some(1), None));

    table.transact(swap(1)).await.unwrap();
    assert_eq!(revisions().await, (None, Some(1)));
}

async fn a_query_pages_through_one_partition_in_order(table: &dyn Table) {
    let filler = json!({"filler": "x".repeat(300_000)});
    for sk in ["b", "9", "é", "10", "B", "a#1", "a"] {
        table.transact(vec![Write::Put(item("pages", sk, 0, filler.clone()))]).await.unwrap();
    }
    table.transact(vec![put("page", "z", 0), put("pages2", "0", 0)]).await.unwrap();

    let mut page = table.query("pages", None).await.unwrap();
    assert!(page.next.is_some(), "two megabytes take more than one page");
    let mut items = page.items;
    while let Some(after) = page.next {
        page = table.query("pages", Some(&after)).await.unwrap();
        items.extend(page.items);
    }

    let keys: Vec<_> = items.iter().map(|item| item.key.sk.as_str()).collect();
    assert_eq!(keys, ["10", "9", "B", "a", "a#1", "b", "é"]);
    assert_eq!(table.query("nothing", None).await.unwrap().items, []);
}

async fn what_dynamodb_refuses_is_not_a_conflict(table: &dyn Table) {
    let many = |count: usize| (0..count).map(|n| put("limits", &n.to_string(), 0)).collect::<Vec<_>>();
    let oversized = Write::Put(item("limits", "large", 0, json!({"filler": "x".repeat(410 * 1024)})));
    let twice = vec![put("limits", "a", 0), Write::Delete(Key::new("limits", "a"), 0)];

    for (case, writes) in [vec![], many(MOST_WRITES + 1), vec![oversized], twice].into_iter().enumerate() {
        let result = table.transact(writes).await;
        assert!(
            matches!(&result, Err(error) if !matches!(error, TableError::Conflict)),
            "{case}: {result:?}"
        );
    }
    assert_eq!(table.query("limits", None).await.unwrap().items, []);
    table.transact(many(MOST_WRITES)).await.unwrap();
}

/// Against a DynamoDB that cancels the first transactions for these reasons, and takes the next.
async fn after_cancellations(reasons: Vec<[&'static str; 2]>) -> Result<(), TableError> {
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let sdk = stackmend_engine::sdk_config().endpoint_url(format!("http://{}", server.server_addr()));
    let table = DynamoTable::new(&sdk.region("us-east-1").test_credentials().load().await, "stackmend");
    std::thread::spawn(move || {
        let cancellations = reasons.into_iter().map(|codes| {
            let reasons = codes.map(|code| json!({"Code": code}));
            (400, json!({"__type": "TransactionCanceledException", "CancellationReasons": reasons}))
        });
        for (status, body) in cancellations.chain([(200, json!({}))]) {
            let response = tiny_http::Response::from_string(body.to_string()).with_status_code(status);
            server.recv().unwrap().respond(response).unwrap();
        }
    });
    table.transact(vec![put("hot", "a", 0), put("hot", "b", 0)]).await
}

#[tokio::test]
async fn a_transaction_that_is_cancelled_for_throttling_is_throttled() {
    let throttled = ["None", "ThrottlingError"];
    after_cancellations(vec![throttled]).await.unwrap();
    let lasting = after_cancellations(vec![throttled; 10]).await;
    assert!(matches!(lasting, Err(TableError::Call(error)) if error.kind == ErrorKind::Throttled));
    let lost = after_cancellations(vec![["ConditionalCheckFailed", "ThrottlingError"]]).await;
    assert!(matches!(lost, Err(TableError::Conflict)));
}
