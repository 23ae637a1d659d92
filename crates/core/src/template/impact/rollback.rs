//! What continuing a failed rollback may do. The template of the failed update cannot be read, so this goes
//! by what that update touched.

use jiff::Timestamp;

use super::{Deployment, Effect, ResourceEffect, classed, declared_in, live::can_shrink, sorted};
use crate::{
    model::{AccountRegion, ResourceState},
    template::resource_types::{TypeClass, class_of, is_custom},
};

/// `update_began` is None where the stack shows no update.
pub fn effects_of_rollback(
    at: &AccountRegion,
    stack: Deployment,
    resources: &[ResourceState],
    update_began: Option<Timestamp>,
) -> Vec<ResourceEffect> {
    let declared = declared_in(at, stack);
    let shows_all = !stack.template.may_hide_resources()
        && stack.template.declared().all(|(_, _, body)| !super::is_expanded_body(body));
    let touched = sorted(resources.iter().filter_map(|state| {
        let resource = &state.resource;
        let is_touched = state.has_failed() || update_began.is_some_and(|began| state.changed >= began);
        let is_new = is_touched && state.status.starts_with("CREATE_")
            || shows_all && !declared.iter().any(|it| it.is_declared_like(resource));
        // A custom resource only gets its owner's earlier values back. Data may get a shorter retention back.
        let loses_nothing =
            class_of(&resource.type_name) == TypeClass::Configuration || is_custom(&resource.type_name);
        let effect = match !is_new && loses_nothing {
            true if can_shrink(&resource.type_name) => Effect::Shrink,
            true => Effect::Update,
            false => Effect::Unknown,
        };
        (is_new || is_touched).then(|| ResourceEffect::new(resource.clone(), effect))
    }));
    let mut effects = classed(at, stack, touched);
    effects.iter_mut().filter(|it| it.holds_state).for_each(|it| it.effect = Effect::Unknown);
    effects
}
