//! Where an account came from. A loss is judged by each place and policy under which the pipeline has seen the
//! instance, since it last saw it in scope and with its declared overrides.
//!
//! Nobody outside can tell just when the pipeline looks. So the oracle keeps two lists: the origins that it must
//! know, by which losses are judged, and those that it may know, by which holds are.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::{Oracle, differences::Situation, reads::was_answered};
use crate::{policy::Mode, world::AccountRegion};

const LATELY: SignedDuration = SignedDuration::from_hours(25);
const A_MOMENT: SignedDuration = SignedDuration::from_millis(1);

#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub ancestry: &'a [String],
    pub is_protected: bool,
    pub mode: Mode,
}

#[derive(Default)]
pub struct Origins<'a> {
    pub certain: Vec<Origin<'a>>,
    pub possible: Vec<Origin<'a>>,
}

enum Moment<'a> {
    /// It lasts no time, as between two moves in a row. Only the events tell of it.
    Passes,
    MayBeSeen,
    IsSeen,
    /// With how things stood under the policy before.
    Push(Situation<'a>),
}

impl<'a> Origin<'a> {
    fn of(now: &Situation<'a>, account: &str) -> Self {
        let ancestry = now.ancestry(account);
        Self { ancestry, is_protected: now.is_protected(account), mode: now.rules.mode_under(ancestry) }
    }

    /// It guards no more than `here` does.
    fn relax_to(&mut self, here: Self) {
        let (is_protected, mode) = (self.is_protected && here.is_protected, self.mode.max(here.mode));
        *self = Self { is_protected, mode, ..here };
    }
}

impl<'a> Oracle<'a> {
    pub(super) fn origins(&self, set: &'a str, place: &AccountRegion, until: Timestamp) -> Origins<'a> {
        let (mut origins, mut stack) = (Origins::default(), None);
        let mut last_there = BTreeMap::new();
        let mut before: &[String] = &[];
        for (at, moment, now) in self.moments(set, &place.0, until) {
            let here = Origin::of(&now, &place.0);
            let id = now.instance(place).and_then(|instance| instance.stack_id.as_ref());
            if std::mem::replace(&mut stack, id) != id {
                origins.certain.clear();
            }
            last_there.insert(std::mem::replace(&mut before, here.ancestry), at);
            if here.ancestry.is_empty() {
                continue;
            }
            let faults = now.faults_at(place);
            match moment {
                Moment::MayBeSeen if now.is_in_scope(place) && !faults.contains("override-drift") => {
                    origins.certain.iter_mut().for_each(|origin| origin.relax_to(here));
                }
                Moment::IsSeen if id.is_some() && !now.set.is_busy && now.is_active(&place.0) => {
                    origins.certain.push(here);
                    if faults.is_empty() {
                        // That the account was elsewhere lately is still a true reason to ask.
                        let is_recent = |it: &Origin| last_there[it.ancestry] + LATELY > at;
                        origins.possible.retain(|it| it.ancestry != here.ancestry && is_recent(it));
                    }
                }
                // This is how people lift a guard on purpose.
                Moment::Push(before)
                    if before.is_in_scope(place)
                        && now.is_in_scope(place)
                        && before.declared_tier(place) == now.declared_tier(place) =>
                {
                    let of_this_place = origins.certain.iter_mut().filter(|it| it.ancestry == here.ancestry);
                    of_this_place.for_each(|origin| origin.relax_to(here));
                }
                // So is this, after a move between two places of one mode: it did not take that mode away.
                Moment::Push(before)
                    if before.rules.targets == now.rules.targets
                        && before.declared_tier(place) == now.declared_tier(place) =>
                {
                    let shared = Origin::of(&before, &place.0).mode;
                    for origin in origins.certain.iter_mut().filter(|it| it.mode == shared) {
                        if before.rules.mode_under(origin.ancestry) == shared {
                            origin.mode = shared.max(here.mode.min(now.rules.mode_under(origin.ancestry)));
                        }
                    }
                }
                _ => {}
            }
            origins.possible.push(here);
        }
        origins
    }

    fn moments(
        &self,
        set: &'a str,
        account: &str,
        until: Timestamp,
    ) -> Vec<(Timestamp, Moment<'a>, Situation<'a>)> {
        let (worlds, pushes) = (&self.evidence.worlds, &self.evidence.pushes);
        let under = |push: usize, at: Timestamp| {
            let world = worlds.partition_point(|world| world.since <= at).saturating_sub(1);
            Situation::new(&worlds[world], &pushes[push].policy, set)
        };
        let mut moments = Vec::new();
        for (n, push) in pushes.iter().enumerate() {
            // A push looks at everything under the policy that it replaces, and then under its own.
            let sees_all = self.was_undisturbed(push.began, push.ended);
            if let Some(earlier) = n.checked_sub(1) {
                moments.extend(sees_all.then(|| (push.began, Moment::IsSeen, under(earlier, push.began))));
                moments.push((push.began, Moment::Push(under(earlier, push.began)), under(n, push.began)));
            }
            let replaced = pushes.get(n + 1).map_or(Timestamp::MAX, |next| next.ended);
            for (position, world) in worlds.iter().enumerate() {
                let ends = worlds.get(position + 1).map_or(Timestamp::MAX, |next| next.since);
                let (from, to) = (world.since.max(push.began), ends.min(replaced));
                let moment = if from < to { Moment::MayBeSeen } else { Moment::Passes };
                moments
                    .extend((from <= to).then(|| (from, moment, Situation::new(world, &push.policy, set))));
            }
            // Before a step that follows at once, whose state has the same time.
            let last_look = push.ended - A_MOMENT;
            moments.extend(sees_all.then(|| (last_look, Moment::IsSeen, under(n, last_look))));
        }
        for at in self.times_seen(account) {
            let push = pushes.partition_point(|push| push.began <= at).saturating_sub(1);
            moments.push((at, Moment::IsSeen, under(push, at)));
        }
        moments.retain(|(at, ..)| *at < until);
        moments.sort_by_key(|(at, ..)| *at);
        moments
    }

    /// The last moment of each stretch of work that began with a sweep, or with the event of the account's move,
    /// and that went on to its end with the account in one place.
    fn times_seen(&self, account: &str) -> Vec<Timestamp> {
        let steps = &self.evidence.steps;
        let moves_it = |step: &str| step.starts_with("move") && step.contains(account);
        let mut times = Vec::new();
        for (position, (began, step)) in steps.iter().enumerate() {
            let events_arrive = !steps[..position].iter().any(|(_, step)| step.starts_with("lose-events"));
            let is_sweep = step.starts_with("sweep") || step.starts_with("closing-sweep");
            let Some(rest) = self.evidence.rest_after(*began) else { continue };
            let mut meanwhile = steps[position + 1..].iter().take_while(|(at, _)| *at < rest);
            let is_overtaken = meanwhile.any(|(_, step)| moves_it(step) || step.starts_with("push"));
            if (is_sweep || moves_it(step) && events_arrive)
                && !is_overtaken
                && self.was_undisturbed(*began, rest)
            {
                times.push(rest - A_MOMENT);
            }
        }
        times
    }

    /// Whether no read failed and no function broke down.
    pub(super) fn was_undisturbed(&self, from: Timestamp, to: Timestamp) -> bool {
        let calls = &self.evidence.calls;
        let meanwhile =
            calls[calls.partition_point(|call| call.at < from)..].iter().take_while(|call| call.at <= to);
        let mut broken = self.evidence.journal.invocations.iter().filter(|run| run.error.is_some());
        meanwhile.filter(|call| !call.write).all(was_answered)
            && !broken.any(|run| (from..=to).contains(&(run.started + run.duration)))
    }
}
