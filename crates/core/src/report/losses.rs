//! What repairs have destroyed, in the words of a subject line.

use crate::{
    finding::{Outcome, Settled, StackEffect},
    template::Effect,
    text::count,
};

/// Such as `2 stacks deleted`. A deleted stack stands for its resources.
pub fn destroyed(losses: &[&Settled]) -> Vec<String> {
    let impacts = || losses.iter().map(|settled| &settled.finding.impact);
    let stacks = impacts().filter(|impact| impact.stack == Some(StackEffect::Delete)).count();
    let resources = |effect| impacts().filter(|it| it.stack.is_none()).flat_map(|it| it.with(effect)).count();
    let not_kept = losses.iter().map(|it| if let Outcome::Lost(lost) = &it.outcome { lost.len() } else { 0 });
    let counts = [
        (not_kept.sum(), "kept resource", "LOST"),
        (stacks, "stack", "deleted"),
        (resources(Effect::Delete), "resource", "deleted"),
        (resources(Effect::Replace), "resource", "deleted and replaced"),
        (resources(Effect::Unknown), "resource", "possibly deleted"),
        (resources(Effect::Shrink), "resource", "shrunk"),
    ];
    let some = counts.into_iter().filter(|(number, ..)| *number > 0);
    some.map(|(number, noun, fate)| format!("{} {fate}", count(number, noun))).collect()
}
