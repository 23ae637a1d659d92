//! What AWS does slowly, fails at by itself, or is stopped from by a service control policy.

use std::time::Duration;

use fastrand::Rng;
use jiff::SignedDuration;
use stackmend_beds::Bed;
use stackmend_sim::{SetUpdate, Sim};
use tokio::time::sleep;

use super::{organization::Cast, outsiders::some_instance, pick};
use crate::{
    templates::{RELEASE, VALUE},
    trial::Trial,
};

const HUNG: &str = "UPDATE_IN_PROGRESS";

/// A stack that hangs, and the status that it will have afterwards.
pub struct HungStack(String, &'static str);

impl HungStack {
    pub fn release(self, trial: &mut Trial) {
        let Self(id, status) = self;
        if trial.bed.sim().stack_by_id(&id).is_some_and(|stack| stack.status == HUNG) {
            trial.bed.sim().set_stack_status(id.as_str(), status, None);
        }
        trial.note(format!("release-stack: {id}"));
    }
}

/// Does one thing, and notes it.
pub async fn meddle(trial: &mut Trial, cast: &Cast, rng: &mut Rng) -> Option<HungStack> {
    let (name, _) = pick(rng, &cast.sets);
    let (account, region) = some_instance(&trial.bed.sim(), name, rng)?;
    let at = (name.as_str(), account.as_str(), region.as_str());
    let update = SetUpdate::new().parameter(RELEASE, &format!("{VALUE}release-{}", rng.u32(1..1000)));
    let is_idle = trial.bed.sim().is_idle();
    match rng.u8(..10) {
        0 | 1 if is_idle => {
            let hung = trial.bed.sim().stack(at).map(|stack| HungStack(stack.id.clone(), stack.status));
            trial.bed.sim().set_stack_status(at, HUNG, None);
            trial.note(format!("hang-stack: {at:?}"));
            sleep(Duration::from_hours(14)).await;
            trial.start_sweep("stacks").await;
            return hung;
        }
        2 | 3 if is_idle => {
            // The simulator would spend as long on each instance that a failure had cancelled.
            trial.bed.sim().update_set_slowly(
                name,
                update.failure_tolerance(100),
                SignedDuration::from_hours(10),
            );
            trial.note(format!("long-rollout: {name}"));
            // Events wait meanwhile, as they do when EventBridge is late.
            while trial.bed.sim().set(name).is_busy() {
                trial.start_sweep("instances").await;
                sleep(Duration::from_hours(9)).await;
            }
        }
        4 if is_idle => {
            fail_inside_aws(&mut trial.bed.sim(), &account, rng);
            trial.bed.sim().update_set(name, update);
            trial.note(format!("failing-update-inside-aws: {at:?}"));
        }
        _ => {
            let deed = delete_slowly(&mut trial.bed.sim(), at, rng)?;
            trial.note(format!("{deed}: {at:?}"));
        }
    }
    None
}

fn fail_inside_aws(sim: &mut Sim, account: &str, rng: &mut Rng) {
    let reason =
        "ResourceLogicalId:Rule, ResourceType:AWS::Events::Rule, ResourceStatusReason:Internal Failure.";
    sim.fail_deployments(account, reason);
    let account = account.to_owned();
    sim.after(SignedDuration::from_secs(rng.i64(60..400)), move |sim| sim.allow_deployments(&account));
}

fn delete_slowly(sim: &mut Sim, at: stackmend_sim::At, rng: &mut Rng) -> Option<&'static str> {
    let resource = *pick(rng, &["Main", "Rule"]);
    sim.resource(at, resource)?;
    let deed = match rng.u8(..6) {
        0 => {
            let ou = sim.account(at.1).parent.clone()?;
            sim.protect_member_stacks("ProtectBaseline", &ou, &[]);
            // Each run tries a denied repair once, so a history would not come to rest under it.
            let lasts = SignedDuration::from_mins(rng.i64(2..45));
            sim.after(lasts, |sim| sim.detach_control_policy("ProtectBaseline"));
            "janitor-under-a-control-policy"
        }
        _ => "janitor-slowly",
    };
    let delay = SignedDuration::from_secs(*pick(rng, &[20, 55, 240, 800, 2_400]));
    sim.janitor_delete_slowly(at, resource, delay);
    Some(deed)
}
