//! Windows and freezes that open and close while the pipeline is at work.

use fastrand::Rng;
use jiff::SignedDuration;

use super::{chance, organization::Cast, pick};
use crate::{START, calendar::Calendar, policy::Policy, trial::Trial};

pub fn draw(seed: u64, cast: &Cast) -> Option<Calendar> {
    let rng = &mut Rng::with_seed(seed.rotate_left(24)).fork();
    let (from, start) = (START + SignedDuration::from_secs(rng.i64(-60..400)), START.as_second() / 60);
    let has_window = rng.bool();
    let length = SignedDuration::from_mins(*pick(rng, &[2, 10, 45, 26 * 60, 72 * 60]));
    // Those seeds open with a fight, which needs every repair to run.
    (seed % 6 == 4 && seed % 50 != 49).then(|| Calendar {
        ou: chance(rng, 40).then(|| pick(rng, &cast.ous).clone()),
        window: has_window.then(|| (start + rng.i64(-2..20), rng.i64(3..30))),
        freeze: (!has_window || chance(rng, 25)).then_some((from, from + length)),
    })
}

/// So that the closing sweeps show whether all that was held back then gets done.
pub async fn lift(trial: &mut Trial) {
    if trial.policy().calendar.is_some() {
        trial.push(Policy { calendar: None, ..trial.policy().clone() }).await;
    }
}
