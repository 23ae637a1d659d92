//! A set as it is and as a change would leave it.

use std::collections::BTreeSet;

use crate::{
    events::input::suggestion,
    model::{Overrides, StackSet, Values, is_mask},
    template::{Template, TemplateError},
    text::{clip, list},
};

/// A mask, as of a NoEcho value, but of another length than AWS's. So it is neither seen nor the same as before.
const UNKNOWN_VALUE: &str = "**";
/// Any resource may change, as under a macro.
const UNKNOWN_TEMPLATE: &str = "{Transform: Unknown, Resources: {}}";

#[derive(Clone, Default)]
pub enum Proposed<T> {
    #[default]
    Same,
    New(T),
    Unknown,
}

#[derive(Clone, Default)]
pub struct SetChange {
    pub template: Proposed<Template>,
    /// None is a value that is not known yet.
    pub values: Proposed<Overrides>,
    /// The parameters that `values` lacks get their defaults, and do not keep the set's values.
    pub resets_other_values: bool,
    pub tags: Proposed<Values>,
}

#[derive(Debug, thiserror::Error)]
pub enum SetChangeError {
    #[error("the set's present template cannot be read")]
    Unreadable(#[from] TemplateError),
    #[error("the template has no parameter {key}, so CloudFormation would refuse the update.{hint}")]
    NoSuchParameter { key: String, hint: String },
}

pub struct ChangedSet {
    pub set: StackSet,
    pub(super) template_before: Template,
    pub(super) template: Template,
    pub(super) is_template_unknown: bool,
    /// What the set gives each parameter: its own value, or else the template's default.
    pub(super) values_before: Values,
    pub(super) values: Values,
    /// The parameters of both templates to which the set gives another value, or may.
    pub(super) changed_keys: BTreeSet<String>,
    /// None if they are not known.
    pub(super) tags: Option<Values>,
    /// The keys that are given the asterisks with which AWS hides a value.
    masks: String,
}

impl ChangedSet {
    pub fn new(set: StackSet, change: &SetChange) -> Result<Self, SetChangeError> {
        let template_before = Template::parse(&set.template_body.text())?.assuming_no_echo_values_stay();
        let template = match &change.template {
            Proposed::Same => template_before.clone(),
            Proposed::New(template) => template.assuming_as(&template_before),
            Proposed::Unknown => Template::parse(UNKNOWN_TEMPLATE)?,
        };
        let is_template_unknown = matches!(change.template, Proposed::Unknown);
        let declared = template.parameters();
        if let Proposed::New(given) = &change.values
            && !is_template_unknown
            && let Some(key) = given.keys().find(|key| !declared.contains_key(*key))
        {
            let hint = suggestion(key, &Vec::from_iter(declared.keys()));
            return Err(SetChangeError::NoSuchParameter { key: clip(key, 255), hint });
        }

        let values_under = |template: &Template, change: &SetChange| -> Values {
            let values = template.parameters().iter().filter_map(|(key, parameter)| {
                let own = match &change.values {
                    Proposed::Unknown => Some(UNKNOWN_VALUE),
                    Proposed::New(given) if let Some(value) = given.get(key) => {
                        Some(value.as_deref().filter(|it| !is_mask(it)).unwrap_or(UNKNOWN_VALUE))
                    }
                    _ => set.parameters.get(key).filter(|_| !change.resets_other_values).map(String::as_str),
                };
                Some((key.clone(), own.or(parameter.default.as_deref())?.into()))
            });
            values.collect()
        };
        let (values_before, values) =
            (values_under(&template_before, &SetChange::default()), values_under(&template, change));
        let masks = match &change.values {
            Proposed::New(given) => {
                list(given.iter().filter(|(_, it)| it.as_deref().is_some_and(is_mask)).map(|(key, _)| key))
            }
            Proposed::Same | Proposed::Unknown => String::new(),
        };
        let is_changed = |key: &&String| {
            values_before
                .get(*key)
                .is_some_and(|old| values.get(*key).is_none_or(|new| !declared[*key].is_same(old, new)))
        };
        let changed_keys = declared.keys().filter(is_changed).cloned().collect();
        let tags = match &change.tags {
            Proposed::Same => Some(set.tags.clone()),
            Proposed::New(tags) => Some(tags.clone()),
            Proposed::Unknown => None,
        };
        Ok(Self {
            set,
            template_before,
            template,
            is_template_unknown,
            values_before,
            values,
            changed_keys,
            tags,
            masks,
        })
    }

    /// What holds for every instance, as sentences.
    pub fn notices(&self) -> Vec<String> {
        let declared = self.template.parameters();
        let keys = |is_wanted: &dyn Fn(&String) -> bool| list(declared.keys().filter(|key| is_wanted(key)));
        let old_default = |key: &String| self.template_before.parameters().get(key).map(|it| &it.default);
        let kept_secrets = keys(&|key| {
            declared[key].no_echo && old_default(key).is_some() && !self.changed_keys.contains(key)
        });
        let unused_defaults = keys(&|key| {
            old_default(key).is_some_and(|old| *old != declared[key].default)
                && declared[key].default.as_ref().is_some_and(|new| self.values.get(key) != Some(new))
                && !self.changed_keys.contains(key)
        });
        let unknown = keys(&|key| self.values.get(key).is_some_and(|it| it == UNKNOWN_VALUE));
        let given_secrets = keys(&|key| {
            declared[key].no_echo
                && self.changed_keys.contains(key)
                && self.values.get(key).is_some_and(|it| !is_mask(it))
        });
        let has_macro = self.template.has_transform() && !self.is_template_unknown;
        let notices = [
            (!self.masks.is_empty(), format!("The value of {} is given as asterisks, which is how AWS hides one. If they are sent, they overwrite the real value.", self.masks)),
            (!given_secrets.is_empty(), format!("AWS does not show the present NoEcho value of {given_secrets}, so the one that is given may be another. If it is the same, leave it out of the preview.")),
            (has_macro, "The template has a macro or a transform, which stackmend does not run. Whatever that may touch is unknown, and it may add resources that are not listed.".into()),
            (!unknown.is_empty(), format!("The value of {unknown} is not known, so whatever depends on it may change.")),
            (!kept_secrets.is_empty(), format!("AWS does not show the NoEcho value of {kept_secrets}. Each stack is taken to have the one that it will get.")),
            (!unused_defaults.is_empty(), format!("The default of {unused_defaults} changes, but the set keeps its present value. If your deployment does not send that value again, give the new one here too.")),
        ];
        notices.into_iter().filter_map(|(applies, notice)| applies.then_some(notice)).collect()
    }

    /// The set's `values` under the instance's `overrides`.
    pub(super) fn overridden(values: &Values, template: &Template, overrides: &Values) -> Values {
        let declared = overrides.iter().filter(|(key, _)| template.parameters().contains_key(*key));
        values.iter().chain(declared).map(|(key, value)| (key.clone(), value.clone())).collect()
    }
}
