//! Tells people, once, of each item of the table that cannot be read.

use serde_json::json;
use stackmend_core::{
    model::RunId,
    report::{Status, chat},
    text::count,
};

use crate::{Engine, Error, Settings, UnreadableItem};

/// Runs a handler, and lists the items that it could not read, however it ends.
pub async fn listing<T>(engine: &Engine, handler: impl Future<Output = T>) -> T {
    let result = handler.await;
    if let Err(problem) = engine.store.list_unreadable_items_met().await {
        tracing::warn!(%problem, "the items that cannot be read are left for a later run to list");
    }
    result
}

/// `breakdown` is why the run failed, which its own message has said.
pub async fn report(engine: &Engine, run: &RunId, breakdown: Option<&str>) -> Result<(), Error> {
    let (items, settings) = (engine.store.unreadable_items().await?, &engine.settings);
    let is_told = |item: &&UnreadableItem| breakdown.is_some_and(|cause| cause.contains(&item.to_string()));
    let untold: Vec<_> = items.unreported.iter().filter(|item| !is_told(item)).collect();
    if !untold.is_empty() {
        let subject = format!("stackmend: {} in its table cannot be read", count(untold.len(), "item"));
        let paragraphs: String = untold.iter().map(|item| paragraph(item, settings)).collect();
        let body = format!(
            "{subject}.\n{paragraphs}\nThis is said once. `stackmend status {}` lists such items for as long \
             as they are there.\nRun: {run}\n",
            settings.cli_options()
        );
        let attributes = [
            ("status", json!(Status::Held)),
            ("needs_approval", json!("false")),
            ("destroyed", json!("false")),
            ("trigger", json!("unknown")),
            ("kinds", json!([])),
            ("stack_sets", json!([])),
            ("run_id", json!(run)),
        ];
        engine.aws.publish(&settings.topic_arn(""), &subject, &body, &attributes).await?;
        if settings.chat {
            let notification = chat::of_text(run, &subject, &body, Status::Held, Vec::new()).to_string();
            let topic = settings.topic_arn("-chat");
            if let Err(problem) = engine.aws.publish(&topic, &subject, &notification, &attributes).await {
                tracing::error!(%run, %problem, "the message did not reach the chat topic");
            }
        }
    }
    engine.store.mark_reported(&items).await
}

fn paragraph(item: &UnreadableItem, Settings { name, region, .. }: &Settings) -> String {
    let mut text = format!("\n{}\n", item.sentences());
    if item.may_be_deleted() {
        // Whoever put the item chose its key, which must not end the shell's quotes.
        let key = json!({"pk": {"S": item.pk}, "sk": {"S": item.sk}}).to_string().replace('\'', "\\u0027");
        text += &format!("  aws dynamodb delete-item --region {region} --table-name {name} --key '{key}'\n");
    }
    text
}
