//! Judges a finished trial by the invariants.
//!
//! It uses nothing of the product. It knows the policies because the simulation made them, and the rest
//! from the simulator, from the bed's list of calls, and from what the pipeline said.

mod aim;
mod calendar;
mod canary;
mod change_sets;
mod closing;
mod consent;
mod differences;
mod discipline;
mod harm;
mod holds;
mod intent;
mod kept_data;
mod losses;
mod order;
mod origins;
mod plain_stacks;
mod previews;
mod reads;
mod removals;
mod rules;
mod writes;

use std::ops::Range;

use jiff::Timestamp;
use serde_json::Value;

use crate::{trial::Evidence, world::AccountRegion};
use differences::Situation;
pub use rules::{Guarantee, Rule, Violation};
use writes::{Verb, Write};

struct Oracle<'a> {
    evidence: &'a Evidence,
    writes: &'a [Write<'a>],
    violations: Vec<Violation>,
}

pub fn judge(evidence: &Evidence) -> Vec<Violation> {
    let writes = Write::all(evidence);
    let mut oracle = Oracle { evidence, writes: &writes, violations: Vec::new() };
    writes.iter().for_each(|write| oracle.check_pause(write));
    for write in writes.iter().filter(|write| write.verb != Verb::FollowUp) {
        oracle.check_reads(write);
        oracle.check_calendar(write);
        oracle.check_aim(write);
        oracle.check_need(write);
        oracle.check_removal(write);
        oracle.check_rebuild(write);
        oracle.check_order(write);
        oracle.check_region_order(write);
        oracle.check_canary(write);
        oracle.check_failed_creations(write);
        oracle.check_rejections(write);
        oracle.check_intent(write);
        oracle.check_request_is_harmless(write);
        oracle.check_once(write);
    }
    oracle.check_losses();
    oracle.check_edits();
    oracle.check_stacks_left_behind();
    oracle.check_effects();
    oracle.check_no_value_is_told();
    oracle.check_claims();
    oracle.check_fights();
    oracle.check_rates();
    oracle.check_plain_stacks();
    oracle.check_no_change_set_is_left();
    oracle.check_previews();
    oracle.check_closing();
    oracle.violations
}

impl Oracle<'_> {
    fn require(&mut self, rule: Rule, holds: bool, otherwise: impl FnOnce() -> String) {
        if !holds {
            self.violations.push(Violation { rule, what: otherwise() });
        }
    }
}

fn place_of(finding: &Value) -> Option<AccountRegion> {
    Some((finding["account"].as_str()?.into(), finding["region"].as_str()?.into()))
}

/// Each state that one of `calls` can have seen, under each policy that can have been in force at `times`.
fn situations<'a>(
    evidence: &'a Evidence,
    set: &str,
    calls: Range<usize>,
    times: Range<Timestamp>,
) -> Vec<Situation<'a>> {
    let (worlds, pushes) = (&evidence.worlds, &evidence.pushes);
    let first_world = worlds.partition_point(|world| world.calls <= calls.start).saturating_sub(1);
    let worlds =
        &worlds[first_world..worlds.partition_point(|world| world.calls <= calls.end).max(first_world)];
    let first_push = pushes.partition_point(|push| push.ended <= times.start).saturating_sub(1);
    let pushes = &pushes[first_push..pushes.partition_point(|push| push.began <= times.end)];
    worlds
        .iter()
        .flat_map(|world| pushes.iter().map(|push| Situation::new(world, &push.policy, set)))
        .collect()
}
