//! Keys under `stack_sets` that have a `*`. A push replaces each with the sets that it matches then.

use super::{
    directory::Directory,
    draft::{At, Draft, SetDraft, TargetsDraft},
    problem::{Problem, quote},
};
use crate::model::{NamePattern, Owner};

impl Draft {
    /// The first that matches. Control Tower's sets are never written to, so no pattern takes them in.
    pub(super) fn pattern_for(&self, set: &Owner) -> Option<&(At<NamePattern>, SetDraft)> {
        let mut patterns = self.set_patterns.iter().filter(|_| !set.belongs_to_control_tower());
        patterns.find(|(pattern, _)| pattern.value.matches(set.name()))
    }

    /// Whether `pin` needs the set's definition.
    pub fn concerns(&self, set: &Owner) -> bool {
        self.set_names().any(|name| name == set.name()) || self.pattern_for(set).is_some()
    }

    /// A set's own entry wins over any pattern.
    pub(super) fn with_patterns_expanded(
        &self,
        directory: &Directory,
    ) -> Result<(Self, Vec<Problem>), Problem> {
        let (mut expanded, mut warnings) = (self.clone(), Vec::new());
        let ids = || directory.sets.iter().map(|facts| &facts.set.id);
        for id in ids() {
            let has_own = self
                .stack_sets
                .iter()
                .any(|(name, _)| id.name() == name.value || id.is_set_with_id(&name.value));
            let Some((pattern, body)) = self.pattern_for(id).filter(|_| !has_own) else { continue };
            expanded.count_copies(Some(body))?;
            let has_twin = ids().any(|other| other != id && other.name() == id.name());
            let value = if has_twin { id.to_string() } else { id.name().into() };
            let mut body = body.clone();
            body.depends_on.iter_mut().for_each(|needs| needs.retain(|need| need.value != value));
            if matches!(body.targets, Some(At { value: TargetsDraft::TearDown, .. })) {
                warnings.push(pattern.at.problem(format!(
                    "{} takes `targets: none` from this pattern, which removes all its instances.",
                    quote(id.name())
                )));
            }
            expanded.stack_sets.push((At { at: pattern.at, value }, body));
        }
        for (pattern, _) in
            self.set_patterns.iter().filter(|(it, _)| !ids().any(|id| it.value.matches(id.name())))
        {
            warnings.push(pattern.at.problem(format!(
                "{} matches no StackSet. Check its spelling and its letter case.",
                quote(pattern.value.as_str())
            )));
        }
        Ok((expanded, warnings))
    }
}
