//! A finding as programs get it.

use jiff::Timestamp;
use serde::Serialize;

use crate::{
    finding::{Finding, FindingKey, HoldCode, Impact, StackEffect},
    model::{AccountId, Kind, OuId, Region, Repair, Resource, TeamName},
    template::{Effect, TypeClass},
};

/// A finding as JSON output and events show it. Programs rely on these fields, and no parameter value is
/// among them.
#[derive(Debug, Serialize)]
pub struct FindingView<'a> {
    pub kind: Kind,
    pub stack_set: Option<&'a str>,
    /// A plain stack's name, or `*` where an account's stacks could not be listed.
    pub stack: Option<&'a str>,
    pub account: Option<&'a AccountId>,
    pub account_name: Option<&'a str>,
    pub region: Option<&'a Region>,
    pub target: Option<&'a OuId>,
    pub summary: &'a str,
    pub cause: Option<&'a str>,
    pub action: Option<Repair>,
    pub held: Option<HoldCode>,
    pub holds: Vec<HoldView>,
    pub destroys: Vec<String>,
    pub impact: ImpactView<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub team: Option<&'a TeamName>,
    /// When the calendar next lets the repair start, where it holds it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_opening: Option<Timestamp>,
    /// How many instances a set's own `unknown` stands for, where they are too many for a finding each.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<usize>,
    /// Only previews have it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub may_follow: Vec<NextRepairView<'a>>,
}

#[derive(Debug, Serialize)]
pub struct NextRepairView<'a> {
    pub action: Option<Repair>,
    pub impact: ImpactView<'a>,
}

#[derive(Debug, Serialize)]
pub struct ImpactView<'a> {
    pub stack: Option<StackEffect>,
    /// The gravest effects first, so that a list that is cut short keeps them.
    pub resources: Vec<EffectView<'a>>,
}

#[derive(Debug, Serialize)]
pub struct EffectView<'a> {
    pub logical_id: &'a str,
    pub r#type: &'a str,
    pub class: TypeClass,
    pub effect: Effect,
}

impl<'a> From<&'a Impact> for ImpactView<'a> {
    fn from(impact: &'a Impact) -> Self {
        let views = impact.groups().flat_map(|(_, effect, _)| {
            impact.resources.iter().filter(move |it| it.effect == effect).map(move |it| EffectView {
                logical_id: &it.resource.logical_id,
                r#type: &it.resource.type_name,
                class: it.class(),
                effect,
            })
        });
        Self { stack: impact.stack, resources: views.collect() }
    }
}

#[derive(Debug, Serialize)]
pub struct HoldView {
    pub code: HoldCode,
    pub reason: String,
}

impl<'a> From<&'a Finding> for FindingView<'a> {
    fn from(finding: &'a Finding) -> Self {
        let FindingKey { owner: set, place, kind, target, .. } = &finding.key;
        Self {
            kind: *kind,
            stack_set: set.set_name(),
            stack: set.plain_stack_name(),
            account: finding.key.account(),
            account_name: finding.account_name.as_deref(),
            region: place.as_ref().map(|place| &place.region),
            target: target.as_ref(),
            summary: &finding.summary,
            cause: finding.cause.as_deref(),
            action: finding.repair(),
            // Waiting for its turn within a run does not keep an action from being taken.
            held: finding.holds.iter().map(|hold| hold.code()).find(|code| *code != HoldCode::Queued),
            holds: finding
                .holds
                .iter()
                .map(|hold| HoldView { code: hold.code(), reason: hold.to_string() })
                .collect(),
            destroys: finding.impact.lost().map(Resource::to_string).collect(),
            impact: (&finding.impact).into(),
            team: finding.team.as_ref(),
            count: finding.unread_instances.as_ref().map(|unread| unread.count),
            next_opening: finding.next_opening().filter(|at| *at != Timestamp::MAX),
            may_follow: (finding.may_follow.iter())
                .map(|next| NextRepairView { action: next.repair(), impact: (&next.impact).into() })
                .collect(),
        }
    }
}
