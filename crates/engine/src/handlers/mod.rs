//! The four Lambda handlers. Each does a bounded piece of work and says what should happen next; Step
//! Functions does the waiting, the retrying and the fan-out.

mod intake;
mod metrics;
mod missed_events;
mod notify;
mod plan;
mod repair;
mod unreadable_items;

use jiff::SignedDuration;
pub use metrics::metrics;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use stackmend_core::events::input::BadInput;

use self::unreadable_items::listing;
use crate::{
    Engine, Error,
    store::{JobId, ShardId},
};

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "next", rename_all = "kebab-case")]
pub(crate) enum Next {
    Continue,
    Wait {
        seconds: i64,
    },
    Repair {
        jobs: Vec<JobId>,
    },
    Shards {
        shards: Vec<ShardId>,
    },
    /// Send the news so far, and then go on.
    Announce {
        then: Box<Next>,
    },
    Done,
}

impl Next {
    pub fn wait(time: SignedDuration) -> Self {
        Self::Wait { seconds: (time.as_secs_f64().ceil() as i64).max(1) }
    }

    pub fn after_announcing(self) -> Self {
        Self::Announce { then: Box::new(self) }
    }

    pub fn delay(&self) -> SignedDuration {
        SignedDuration::from_secs(if let Self::Wait { seconds } = self { *seconds } else { 0 })
    }
}

#[derive(Serialize)]
struct JobReply {
    #[serde(flatten)]
    job: JobId,
    #[serde(flatten)]
    next: Next,
}

fn payload<T: DeserializeOwned>(value: Value) -> Result<T, Error> {
    Ok(serde_json::from_value(value).map_err(|problem| BadInput::new("payload", problem))?)
}

fn reply(value: impl Serialize) -> Value {
    serde_json::to_value(value).expect("replies have string keys only")
}

pub async fn intake(engine: &Engine, batch: Value) -> Result<Value, Error> {
    Ok(reply(listing(engine, Box::pin(intake::take(engine, payload(batch)?))).await))
}

pub async fn plan(engine: &Engine, step: Value) -> Result<Value, Error> {
    if step.get("shard").is_some() {
        return listing(engine, Box::pin(plan::shards::step(engine, payload(step)?))).await.map(reply);
    }
    listing(engine, Box::pin(plan::step(engine, payload(step)?))).await.map(reply)
}

pub async fn repair(engine: &Engine, step: Value) -> Result<Value, Error> {
    let job = payload(step)?;
    let next = listing(engine, Box::pin(repair::step(engine, &job))).await?;
    Ok(reply(JobReply { job, next }))
}

pub async fn notify(engine: &Engine, step: Value) -> Result<Value, Error> {
    listing(engine, Box::pin(notify::step(engine, payload(step)?))).await
}
