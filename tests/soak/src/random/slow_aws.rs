//! What AWS does slowly, or a service control policy stops.

use fastrand::Rng;
use jiff::SignedDuration;
use stackmend_sim::Sim;

use super::{organization::Cast, outsiders::some_instance, pick};

/// Does one thing, and says what.
pub fn meddle(sim: &mut Sim, cast: &Cast, rng: &mut Rng) -> Option<String> {
    let (name, _) = pick(rng, &cast.sets);
    let (account, region) = some_instance(sim, name, rng)?;
    let (at, resource) = ((name.as_str(), account.as_str(), region.as_str()), *pick(rng, &["Main", "Rule"]));
    sim.resource(at, resource)?;
    let deed = match rng.u8(..6) {
        0 => {
            let ou = sim.account(&account).parent.clone()?;
            sim.protect_member_stacks("ProtectBaseline", &ou, &[]);
            "janitor-under-a-control-policy"
        }
        _ => "janitor-slowly",
    };
    sim.janitor_delete_slowly(
        at,
        resource,
        SignedDuration::from_secs(*pick(rng, &[20, 55, 240, 800, 2_400])),
    );
    Some(format!("{deed}: {at:?}"))
}
