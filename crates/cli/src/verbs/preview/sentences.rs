//! A group in words, for the terminal and for Markdown.

use stackmend_core::{
    preview::{Basis, Prediction, Verdict},
    template::{Doubt, Effect, ResourceChange, TypeClass},
    text::{clip, list},
};

use super::groups::{Group, Place};

pub struct Section {
    pub title: &'static str,
    pub lines: Vec<String>,
    /// A long list may be cut short or folded.
    pub is_folded: bool,
}

/// Follows a number of instances.
pub fn verdict(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::LosesData => "will lose data",
        Verdict::LosesResources => "will have a resource deleted or replaced",
        Verdict::CannotBeJudged => "might lose something",
        Verdict::Fails => "will fail",
        Verdict::Unread => "could not be read",
        Verdict::Changes => "will change with nothing lost",
        Verdict::Unchanged => "will not change",
    }
}

pub fn sections(group: &Group) -> Vec<Section> {
    let Prediction { changes, fails, may_fail, other_changes, .. } = &group.prediction;
    let of = |is_wanted: fn(&ResourceChange) -> bool| {
        let mut wanted = Vec::from_iter(changes.iter().filter(|it| is_wanted(it)));
        wanted.sort_by_key(|it| !it.effect.loses_data());
        Vec::from_iter(wanted.into_iter().map(change))
    };
    let access = changes.iter().filter(|it| it.changes_access);
    let sections = [
        ("Will be lost", of(ResourceChange::is_certain_loss), false),
        ("Cannot be judged", of(|it| it.doubt.is_some()), false),
        ("The update will fail", fails.clone(), false),
        ("The update may fail", may_fail.clone(), false),
        (
            "IAM resources and resource policies that change",
            access.map(|it| it.effect.resource.to_string()).collect(),
            false,
        ),
        ("Other changes", [other_changes.clone(), of(|it| !it.effect.effect.is_loss())].concat(), true),
        ("Note", notes(&group.prediction), false),
        ("Where", group.by_account().map(account).collect(), true),
    ];
    let sections = sections.into_iter().map(|(title, lines, is_folded)| Section { title, lines, is_folded });
    sections.filter(|section| !section.lines.is_empty()).collect()
}

fn change(change: &ResourceChange) -> String {
    let ResourceChange { effect, properties, causes, doubt, .. } = change;
    let what = match (effect.effect, doubt) {
        (Effect::Create, _) => "is created".into(),
        (Effect::Update, _) if properties.is_empty() => "is updated".into(),
        (Effect::Update, _) => format!("is updated in {}", list(properties)),
        (Effect::Shrink, None) if change.ends_members() => "has instances terminated".into(),
        (Effect::Shrink, Some(_)) if change.ends_members() => "may have instances terminated".into(),
        (Effect::Shrink, Some(Doubt::Deleter)) => "may delete data".into(),
        (Effect::Shrink, None) => "will keep less than it does now, or delete data".into(),
        (Effect::Shrink, Some(_)) => "may keep less than it does now".into(),
        (Effect::Replace, _) => "is replaced by a new one".into(),
        (Effect::Delete, _) => "is deleted".into(),
        (Effect::Keep, _) if causes.is_empty() => "leaves the stack, and stays in the account".into(),
        (Effect::Keep, _) => "may be replaced, and the old one then stays in the account".into(),
        (Effect::Unknown, _) => "may be replaced, deleted or made to keep less".into(),
    };
    let because = if causes.is_empty() { String::new() } else { format!(", because of {}", list(causes)) };
    let holds = match effect.class() {
        _ if !effect.may_destroy() => "",
        TypeClass::Data => " It holds data.",
        TypeClass::Opaque => " It may hold data.",
        TypeClass::Configuration => "",
    };
    format!("{} {what}{because}.{holds}{}", effect.resource, doubt.map_or("", why))
}

fn why(doubt: Doubt) -> &'static str {
    match doubt {
        Doubt::Macro => " A macro or a transform may change it.",
        Doubt::TemplateNotKnown => {
            " The plan does not hold the new template. Name the set, and give the file with --template."
        }
        Doubt::NestedStack => " Any update deploys another template too, which stackmend cannot read.",
        Doubt::OtherType => " Its type changes.",
        Doubt::FetchedAfresh => {
            " Any update of this stack fetches that value afresh, with this change or without."
        }
        Doubt::ValueNotKnown => " The new value is known only during the update.",
        Doubt::EffectNotKnown => " The template alone does not show whether that change is made in place.",
        Doubt::Deleter => {
            " It is new, its job is to delete or to scale in, and what it will reach is not known."
        }
        Doubt::DeleteHandler => " The delete handler of a custom resource that goes can reach it.",
        Doubt::RealRetention => " AWS does not show how much it keeps now.",
    }
}

fn notes(prediction: &Prediction) -> Vec<String> {
    let Prediction { basis, no_op, masked, missed_update, .. } = prediction;
    let of_basis = match basis {
        Basis::Stack => "",
        Basis::SetTemplate => {
            "The member role cannot be assumed, so this goes by the set's template and the instance's overrides. Not checked: \
             the stack's status, updates that it missed, exports in use, nested stacks and real retentions."
        }
        Basis::NoStack => "The instance has no stack, so the update tries to create one.",
        Basis::InactiveAccount => "The account is suspended or closed, so StackSets passes over it.",
        Basis::Unread(reason) => reason,
    };
    let notes = [
        (!of_basis.is_empty(), of_basis.into()),
        (!masked.is_empty(), format!("An override hides the new value of {}.", list(masked))),
        (
            *no_op && prediction.other_changes.is_empty(),
            "CloudFormation will answer \"No updates are to be performed\".".into(),
        ),
        (
            !missed_update.is_empty(),
            format!("The stack missed an earlier update of {}, and now gets that too.", list(missed_update)),
        ),
    ];
    notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect()
}

/// `shop (222222222222, /Workloads/Prod, protected) in eu-west-1, us-east-1`.
fn account(places: &[Place]) -> String {
    let Place { account, account_name, ou, protected, .. } = &places[0];
    let known = [Some(account.as_str()), ou.as_deref(), protected.then_some("protected")];
    let name = account_name.as_deref().map_or("An account".into(), |name| clip(name, 60));
    let regions = Vec::from_iter(places.iter().map(|it| it.region.as_str()));
    format!("{name} ({}) in {}", Vec::from_iter(known.into_iter().flatten()).join(", "), regions.join(", "))
}
