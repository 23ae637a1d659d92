//! Whether a removal that was to keep data kept it, and what became of the stacks that auto-deployment let go (4 and 7).

use serde_json::Value;
use stackmend_sim::{Actor, Change, Definition, Effect, ResourceRef};

use super::{
    Oracle, Rule, Verb, Write,
    differences::Situation,
    place_of,
    writes::{effects_of, place_of_effect},
};
use crate::world::AccountRegion;

impl<'a> Oracle<'a> {
    /// By the policy, or by every approval that it ran under.
    fn is_to_keep_data(&self, write: &Write, place: &AccountRegion) -> bool {
        let shown = write.shown_at(self.evidence, place);
        let is_asked = write.is_approved(place) && shown.iter().all(|it| it["keep_data"] == true);
        write.verb.removes() && !write.rebuilds(place) && (is_asked || write.always(|s| s.rules.keeps_data))
    }

    /// No `allow` and no approval lifts this.
    pub(super) fn check_data_stays(
        &mut self,
        write: &Write,
        place: &AccountRegion,
        lost: Option<&ResourceRef>,
    ) {
        let is_data = lost.is_some_and(|it| write.always(|s| s.is_data(&it.resource_type)));
        self.require(Rule::KeptDataStays, !(is_data && self.is_to_keep_data(write, place)), || {
            format!("{write} was to keep data, and took {lost:?} at {place:?}")
        });
    }

    pub(super) fn check_edits(&mut self) {
        let edits = effects_of(self.evidence, self.writes).filter(|(write, _)| write.verb == Verb::Retain);
        for (write, effect) in edits {
            let only_retains = match &effect.change {
                Change::StackUpdated { before, after } => {
                    (&before.parameters, &before.tags) == (&after.parameters, &after.tags)
                        && only_adds_retain(before, after)
                }
                _ => false,
            };
            self.require(Rule::EditOnlyRetains, only_retains, || {
                format!("{write} did more: {:?}", effect.change)
            });
        }
    }

    /// An edit and the deletion that it prepares are one attempt.
    pub(super) fn leads_to_a_deletion(&self, edit: &Write) -> bool {
        let mut later = self.writes.iter().filter(|it| {
            it.index > edit.index
                && it.is_attempt
                && it.set == edit.set
                && it.places.contains(&edit.places[0])
        });
        edit.verb == Verb::Retain
            && later.find(|it| it.id != edit.id).is_none_or(|it| it.verb != Verb::Retain)
    }

    /// Whether the deletion that `stop` ends followed someone else's operation, which can undo an edit.
    pub(super) fn may_have_lost_its_edit(&self, stop: &Write) -> bool {
        let deletion = self.writes.iter().find(|it| it.verb == Verb::Delete && it.id == stop.id);
        deletion.is_some_and(|deletion| {
            self.evidence.operations.iter().any(|other| {
                (other.id != stop.id && other.created <= deletion.call.at)
                    && other.ended.is_none_or(|at| at > deletion.fresh_from)
            })
        })
    }

    fn let_go_by_aws(&self) -> impl Iterator<Item = &'a Effect> + use<'a> {
        let effects = self.evidence.effects.iter();
        effects.filter(|it| it.change == Change::StackDetached && it.cause.actor == Actor::AutoDeployment)
    }

    pub(super) fn was_let_go_by_aws(&self, stack: &str) -> bool {
        self.let_go_by_aws().any(|it| it.subject.stack_id.as_deref() == Some(stack))
    }

    /// Of the stacks that the first push saw. A later one may come and go between two runs.
    pub(super) fn check_stacks_left_behind(&mut self) {
        let evidence = self.evidence;
        let (last, policy) = (&evidence.closing[1], &evidence.pushes[evidence.pushes.len() - 1].policy);
        for effect in self.let_go_by_aws() {
            let (Some(set), Some(id), Some(place)) =
                (&effect.subject.stack_set, &effect.subject.stack_id, place_of_effect(effect))
            else {
                continue;
            };
            let first = Situation::new(&evidence.worlds[0], &evidence.pushes[0].policy, set);
            let now = Situation::new(&last.world, policy, set);
            let was_seen = first.instance(&place).is_some_and(|it| it.stack_id.as_ref() == Some(id));
            if !was_seen || !now.set.left_behind.contains_key(id) {
                continue;
            }
            let is_about_it = |it: &Value| {
                it["kind"] == "left-behind"
                    && it["stack_set"] == **set
                    && place_of(it).as_ref() == Some(&place)
            };
            let is_open = last.output["open"].as_array().into_iter().flatten().any(is_about_it);
            let is_to_go =
                evidence.pushes.iter().all(|it| it.policy.sets[set].keeps_data) && now.is_active(&place.0);
            let is_entered = evidence.ledger.iter().any(|entry| entry.contains(id));
            self.require(Rule::StackLeftBehindIsAccountedFor, is_entered && (is_open || !is_to_go), || {
                format!("auto-deployment left {id} behind. In the ledger: {is_entered}. An open finding: {is_open}")
            });
        }
    }
}

fn only_adds_retain(before: &Definition, after: &Definition) -> bool {
    let [mut before, after] =
        [before, after].map(|it| serde_json::from_str::<Value>(&it.template.body).unwrap_or_default());
    for (id, resource) in before["Resources"].as_object_mut().into_iter().flatten() {
        if after["Resources"][id]["DeletionPolicy"] == "Retain" {
            resource["DeletionPolicy"] = "Retain".into();
        }
    }
    before == after
}
