//! Keeps a wave's slowest job from delaying the news of the others.

use jiff::SignedDuration;

use crate::{Engine, Error, handlers::Next, store::Job};

/// How often a finished job looks whether the wave has ended, so that one message can cover it all.
const NAP: SignedDuration = SignedDuration::from_secs(5);

/// `next`, after a message if the job's news cannot wait for it. `pending` actions are left in the job.
pub async fn announce_in_time(engine: &Engine, job: &Job, pending: usize, next: Next) -> Result<Next, Error> {
    let (Some(message), now) = (job.pending_message, engine.now()) else { return Ok(next) };
    if job.done {
        // The jobs still at work announce the rest, but not within a minute.
        if !message.has_loss() || !engine.store.siblings_are_at_work(job).await? {
            return Ok(next);
        }
        return Ok(if now + NAP <= message.due() { Next::wait(NAP) } else { next.after_announcing() });
    }
    // Under the rate budget, a step takes about a second for each action.
    let next_chance = now + next.delay() + SignedDuration::from_secs(pending.min(60) as i64);
    Ok(if next_chance > message.due() { next.after_announcing() } else { next })
}
