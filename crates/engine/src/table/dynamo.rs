//! The table on DynamoDB. An item's fields are plain attributes, so the console and the AWS CLI show them.

use std::collections::HashMap;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_dynamodb::{
    Client,
    operation::transact_write_items::TransactWriteItemsError,
    types::{AttributeValue, Delete, Put, TransactWriteItem},
};
use aws_smithy_runtime_api::client::{
    interceptors::context::InterceptorContext,
    retries::classifiers::{ClassifyRetry, RetryAction},
};
use serde::Serialize;
use serde_json::{Map, Value, json};
use stackmend_core::model::ErrorKind;

use super::{Item, Key, ODD_REVISION, Page, Table, TableError, Write};
use crate::base::CallError;

type Attributes = HashMap<String, AttributeValue>;
type Condition = (&'static str, Option<Attributes>);

/// JavaScript, and so the console, holds no larger integer exactly.
const HIGHEST_REVISION: u64 = 1 << 53;

pub struct DynamoTable {
    client: Client,
    name: String,
}

#[derive(Serialize)]
struct Row {
    pk: String,
    sk: String,
    revision: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires: Option<i64>,
    #[serde(flatten)]
    body: Map<String, Value>,
}

fn invalid(error: impl ToString) -> TableError {
    TableError::Invalid(error.to_string())
}

fn number<T: std::str::FromStr>(attribute: &AttributeValue) -> Option<T> {
    attribute.as_n().ok()?.parse().ok()
}

fn revision_of(attribute: &AttributeValue) -> u64 {
    number(attribute).filter(|revision| (1..=HIGHEST_REVISION).contains(revision)).unwrap_or(ODD_REVISION)
}

/// No attribute can fail it, so that one item never hides the rest of its page. The store judges the body.
fn item_from(mut attributes: Attributes) -> Result<Item, TableError> {
    let (Some(AttributeValue::S(pk)), Some(AttributeValue::S(sk))) =
        (attributes.remove("pk"), attributes.remove("sk"))
    else {
        return Err(invalid("an item whose keys are not the strings pk and sk"));
    };
    let revision = attributes.remove("revision").as_ref().map_or(0, revision_of);
    // DynamoDB too ignores an expiry time that is not a number.
    let expires = attributes.remove("expires").as_ref().and_then(number);
    // A binary value has no JSON, and must not pass for an absent one.
    let as_json = |value: AttributeValue| {
        serde_dynamo::from_attribute_value(value).unwrap_or_else(|_| json!([["binary"]]))
    };
    let body = attributes.into_iter().map(|(name, value)| (name, as_json(value))).collect();
    Ok(Item { key: Key { pk, sk }, revision, expires, body })
}

fn attributes_of(
    Item { key: Key { pk, sk }, revision, expires, body }: Item,
) -> Result<Attributes, TableError> {
    serde_dynamo::to_item(Row { pk, sk, revision: revision + 1, expires, body }).map_err(invalid)
}

fn key_of(key: &Key) -> Option<Attributes> {
    Some(
        [("pk".into(), AttributeValue::S(key.pk.clone())), ("sk".into(), AttributeValue::S(key.sk.clone()))]
            .into(),
    )
}

fn is_cancelled_for(error: &TransactWriteItemsError, codes: [&str; 2]) -> bool {
    let TransactWriteItemsError::TransactionCanceledException(cancelled) = error else { return false };
    cancelled
        .cancellation_reasons()
        .iter()
        .filter_map(|reason| reason.code())
        .any(|code| codes.contains(&code))
}

fn is_conflict(error: &TransactWriteItemsError) -> bool {
    is_cancelled_for(error, ["ConditionalCheckFailed", "TransactionConflict"])
}

fn is_throttled(error: &TransactWriteItemsError) -> bool {
    is_cancelled_for(error, ["ThrottlingError", "ProvisionedThroughputExceeded"]) && !is_conflict(error)
}

/// The SDK tries a throttled call again, but does not look at why a transaction was cancelled.
#[derive(Debug)]
struct ThrottledTransactions;

impl ClassifyRetry for ThrottledTransactions {
    fn classify_retry(&self, context: &InterceptorContext) -> RetryAction {
        let error =
            context.output_or_error().and_then(|result| result.err()?.as_operation_error()?.downcast_ref());
        match error.is_some_and(is_throttled) {
            true => RetryAction::throttling_error(),
            false => RetryAction::NoActionIndicated,
        }
    }

    fn name(&self) -> &'static str {
        "throttled transactions"
    }
}

impl DynamoTable {
    pub fn new(sdk: &SdkConfig, name: impl Into<String>) -> Self {
        let config = aws_sdk_dynamodb::config::Builder::from(sdk).retry_classifier(ThrottledTransactions);
        Self { client: Client::from_conf(config.build()), name: name.into() }
    }

    async fn attributes(&self, key: &Key) -> Result<Option<Attributes>, TableError> {
        let request =
            self.client.get_item().table_name(&self.name).set_key(key_of(key)).consistent_read(true);
        Ok(request.send().await.map_err(|error| CallError::new("dynamodb:GetItem", error))?.item)
    }

    async fn condition(&self, key: &Key, revision: u64) -> Result<Condition, TableError> {
        let expected = match revision {
            0 => return Ok(("attribute_not_exists(revision)", None)),
            // The condition has to name the odd value itself.
            ODD_REVISION => (self.attributes(key).await?.and_then(|mut item| item.remove("revision")))
                .filter(|found| revision_of(found) == ODD_REVISION)
                .ok_or(TableError::Conflict)?,
            _ => AttributeValue::N(revision.to_string()),
        };
        Ok(("revision = :revision", Some([(":revision".into(), expected)].into())))
    }

    async fn transaction_item(&self, write: Write) -> Result<TransactWriteItem, TableError> {
        let (key, revision) = write.expects();
        let (expression, values) = self.condition(key, revision).await?;
        macro_rules! conditional {
            ($builder:expr) => {
                $builder
                    .table_name(&self.name)
                    .condition_expression(expression)
                    .set_expression_attribute_values(values)
                    .build()
                    .map_err(invalid)?
            };
        }
        let item = TransactWriteItem::builder();
        Ok(match write {
            Write::Put(put) => item.put(conditional!(Put::builder().set_item(Some(attributes_of(put)?)))),
            Write::Delete(key, _) => item.delete(conditional!(Delete::builder().set_key(key_of(&key)))),
        }
        .build())
    }

    /// Costs half of what a transaction of one would.
    async fn put(&self, item: Item) -> Result<(), TableError> {
        let (expression, values) = self.condition(&item.key, item.revision).await?;
        let request = self.client.put_item().table_name(&self.name).set_item(Some(attributes_of(item)?));
        match request.condition_expression(expression).set_expression_attribute_values(values).send().await {
            Ok(_) => Ok(()),
            Err(error) => {
                let error = CallError::new("dynamodb:PutItem", error);
                let lost =
                    error.is("ConditionalCheckFailedException") || error.is("TransactionConflictException");
                Err(if lost { TableError::Conflict } else { error.into() })
            }
        }
    }
}

#[async_trait]
impl Table for DynamoTable {
    async fn get(&self, key: &Key) -> Result<Option<Item>, TableError> {
        self.attributes(key).await?.map(item_from).transpose()
    }

    async fn query(&self, pk: &str, after: Option<&str>) -> Result<Page, TableError> {
        let reply = (self.client.query().table_name(&self.name).consistent_read(true))
            .key_condition_expression("pk = :pk")
            .expression_attribute_values(":pk", AttributeValue::S(pk.into()))
            .set_exclusive_start_key(after.and_then(|sk| key_of(&Key::new(pk, sk))))
            .send()
            .await
            .map_err(|error| CallError::new("dynamodb:Query", error))?;
        let next = reply.last_evaluated_key.and_then(|key| key.get("sk")?.as_s().ok().cloned());
        Ok(Page { items: reply.items.into_iter().flatten().map(item_from).collect::<Result<_, _>>()?, next })
    }

    async fn dated_items(&self, policy_version: u64, since: &str) -> Result<Vec<Item>, TableError> {
        let request = (self.client.query().table_name(&self.name).index_name("history"))
            .key_condition_expression("policy_version = :version AND #at >= :since")
            .expression_attribute_names("#at", "at")
            .expression_attribute_values(":version", AttributeValue::N(policy_version.to_string()))
            .expression_attribute_values(":since", AttributeValue::S(since.into()));
        let items = request.into_paginator().items().send().try_collect().await;
        items.map_err(|error| CallError::new("dynamodb:Query", error))?.into_iter().map(item_from).collect()
    }

    async fn transact(&self, writes: Vec<Write>) -> Result<(), TableError> {
        if let [Write::Put(item)] = writes.as_slice() {
            return self.put(item.clone()).await;
        }
        let mut items = Vec::new();
        for write in writes {
            items.push(self.transaction_item(write).await?);
        }
        let Err(error) = self.client.transact_write_items().set_transact_items(Some(items)).send().await
        else {
            return Ok(());
        };
        if error.as_service_error().is_some_and(is_conflict) {
            return Err(TableError::Conflict);
        }
        let is_throttled = error.as_service_error().is_some_and(is_throttled);
        let mut error = CallError::new("dynamodb:TransactWriteItems", error);
        if is_throttled {
            error.kind = ErrorKind::Throttled;
        }
        Err(error.into())
    }
}
