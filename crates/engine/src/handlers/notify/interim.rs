//! Tells the news of a run that is still going.

use jiff::SignedDuration;
use serde::Deserialize;
use serde_json::Value;
use stackmend_core::{model::RunId, report::PendingMessage};

use super::publish::Publisher;
use crate::{
    Engine, Error,
    handlers::{JobReply, Next, reply},
    store::JobId,
};

/// Longer than a message takes, and short enough for a sender that has died not to matter.
const SENDERS_TURN: SignedDuration = SignedDuration::from_secs(30);
const WAIT_FOR_SENDER: SignedDuration = SignedDuration::from_secs(3);

/// The reply of the `plan` or `repair` step that asked for it.
#[derive(Deserialize)]
pub struct Request {
    #[serde(flatten)]
    job: Option<JobId>,
    then: Next,
}

/// Replies as that step would have.
pub async fn announce(engine: &Engine, execution: &str, request: Request) -> Result<Value, Error> {
    let (store, id, now) = (&engine.store, RunId::of_execution(execution), engine.now());
    let mut log = store.announcement_log(&id).await?;
    if let Some(job) = &request.job {
        let is_taken = log.sender.as_ref().is_some_and(|(sender, until)| sender != job && now < *until);
        log.sender = Some((job.clone(), now + SENDERS_TURN));
        let has_turn = !is_taken
            && match store.save(&mut log).await {
                Err(error) if error.is_conflict() => false,
                saved => saved.map(|()| true)?,
            };
        if !has_turn {
            return Ok(reply(JobReply { job: job.clone(), next: Next::wait(WAIT_FOR_SENDER) }));
        }
    }

    let mut run = store.run(&id).await?;
    let (mut in_wave, mut jobs_at_work) = (Vec::new(), Vec::new());
    if let Some(wave) = &run.wave {
        for (job, _) in store.unpack(wave).await?.jobs {
            let job = store.job(&job).await?;
            in_wave.extend(store.unpack(&job.settled).await?);
            jobs_at_work.extend((!job.done).then_some(job.value.id));
        }
    }
    if !run.handed_over {
        let report = store.unpack(&run.report).await?.for_interim_message(&in_wave);
        Publisher { engine, execution }.interim(&run, &report, &mut log).await?;
    }

    let Some(id) = request.job else {
        run.pending_message = None;
        store.save(&mut run).await?;
        return Ok(reply(request.then));
    };
    let mut job = store.job(&id).await?;
    let others_may_have_news = !job.done && jobs_at_work.iter().any(|other| *other != id);
    job.pending_message = others_may_have_news.then_some(PendingMessage::since(now));
    job.steps += 1;
    log.sender = None;
    store.save_with(&mut job, vec![store.put(&log)]).await?;
    Ok(reply(JobReply { job: id, next: request.then }))
}
