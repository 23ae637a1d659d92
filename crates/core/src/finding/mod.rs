//! A difference between the policy and AWS, and the action that would remove it.

mod action;
mod attempts;
mod failure;
mod hold;
mod hold_text;
mod impact;
mod left_behind;
mod origins;
mod outcome;
mod pause;
mod records;
mod side_effect;
mod stored;
mod unchecked;
mod unread;
mod unreadable;
mod waiting;

use std::{collections::BTreeSet, fmt};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use self::stored::{StoredAction, StoredFinding};
pub use self::{
    action::*, attempts::*, failure::*, hold::*, impact::*, left_behind::*, origins::*, outcome::*, pause::*,
    records::*, side_effect::*, unchecked::*, unread::*, waiting::*,
};
use crate::{
    model::{
        AccountId, AccountRegion, Ancestry, Depth, Digest, Kind, OperationId, OuId, Owner, ReadError, Repair,
        StackId, TeamName,
    },
    policy::Candidate,
    template::Effect,
};

/// `222222222222 (payments)`. Whoever owns an account chooses its name, so that is made plain text.
pub fn account_label(id: &AccountId, name: Option<&str>) -> String {
    name.map_or(id.to_string(), |name| format!("{id} ({})", crate::text::clip(name, 60)))
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FindingKey {
    #[serde(rename = "set")]
    pub owner: Owner,
    /// None on a set's own findings.
    pub place: Option<AccountRegion>,
    pub kind: Kind,
    /// The OU of a `stale-target`.
    pub target: Option<OuId>,
    /// Of an `unknown` that stands for many instances.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Digest>,
}

impl FindingKey {
    /// `options` are those that point the command line at this hub.
    pub fn command_to_look(&self, options: &str) -> String {
        let command = match (&self.owner, self.account()) {
            (Owner::AnyPlainStack, _) => "doctor".into(),
            (Owner::PlainStack(name), Some(account)) => format!("explain --stack {name} {account}"),
            (set, Some(account)) => format!("explain {} {account}", set.name()),
            (set, None) => format!("plan --set {}", set.name()),
        };
        format!("stackmend {command} {options}")
    }

    /// `ancestry` is that of its account, if it has one.
    pub fn under<'a>(&'a self, ancestry: &'a [OuId]) -> Candidate<'a> {
        let place = self.place.as_ref().map(|place| (place, ancestry));
        Candidate { owner: &self.owner, kind: self.kind, place }
    }

    pub fn account(&self) -> Option<&AccountId> {
        self.place.as_ref().map(|place| &place.account)
    }
}

impl fmt::Display for FindingKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}", self.owner, self.kind)?;
        if let Some(AccountRegion { account, region }) = &self.place {
            write!(f, "#{account}#{region}")?;
        }
        self.target.iter().try_for_each(|ou| write!(f, "#{ou}"))?;
        self.cause.iter().try_for_each(|cause| write!(f, "#{cause}"))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(into = "StoredFinding", try_from = "StoredFinding")]
pub struct Finding {
    pub key: FindingKey,
    pub account_name: Option<String>,
    /// The OUs above its account, and those that were above it when the stack was last in scope.
    pub ous: Ancestry,
    pub team: Option<TeamName>,
    /// Never holds a parameter value.
    pub summary: String,
    /// Who or what brought it about, where that is known.
    pub cause: Option<String>,
    /// Stays the same for as long as it is the same fault.
    pub evidence: Digest,
    /// How deep a run must look to see it again.
    pub depth: Depth,
    /// The logical ids of the resources that it is about, where it is about only some of the stack's.
    pub resources: Vec<String>,
    /// On an `unknown`.
    pub read_error: Option<ReadError>,
    pub unread_instances: Option<Box<UnreadInstances>>,
    pub action: Option<Action>,
    /// The set's definition, where the action deploys it.
    pub definition: Option<Digest>,
    /// The last attempt on this finding, or its rejection, so that an approval serves for one attempt only.
    pub follows: Option<OperationId>,
    pub impact: Impact,
    /// Its removal deletes the stack only once that retains its data.
    pub keeps_data: bool,
    /// The root, where the request names it in place of the instance's recorded OU.
    pub under_root: Option<OuId>,
    /// The account is or was protected, or had a stricter mode.
    pub asks_before_any_loss: bool,
    /// The set's own `AutoDeployment.DependsOn`.
    pub depends_on: BTreeSet<Owner>,
    /// What a change set is known to do besides the repair.
    pub side_effects: Vec<SideEffect>,
    /// The permission that IAM denied to the last attempt.
    pub denied_permission: Option<String>,
    pub holds: Vec<Hold>,
    /// Holds that planning lifted. The re-plan before the write overlooks these and no others.
    pub lifted: BTreeSet<HoldCode>,
    pub approver: Option<String>,
    /// Why, in the approver's words.
    pub approval_reason: Option<String>,
    /// The calendar lets no request for it start after this.
    pub starts_by: Option<Timestamp>,
    pub waiting_approval: Option<Box<WaitingApproval>>,
    /// In a preview, the same finding with each harsher repair that would run unasked if those before it failed.
    pub may_follow: Vec<Finding>,
}

impl Finding {
    pub fn new(key: FindingKey, mut summary: String, evidence: &impl Serialize) -> Self {
        // A run can hold tens of thousands, and formatting leaves up to half of each unused.
        summary.shrink_to_fit();
        Self {
            depth: key.kind.depth(),
            key,
            account_name: None,
            ous: Vec::new(),
            team: None,
            starts_by: None,
            waiting_approval: None,
            summary,
            cause: None,
            evidence: Digest::of(evidence),
            resources: Vec::new(),
            read_error: None,
            unread_instances: None,
            action: None,
            definition: None,
            follows: None,
            impact: Impact::default(),
            keeps_data: false,
            under_root: None,
            asks_before_any_loss: false,
            depends_on: BTreeSet::new(),
            side_effects: Vec::new(),
            denied_permission: None,
            holds: Vec::new(),
            lifted: BTreeSet::new(),
            approver: None,
            approval_reason: None,
            may_follow: Vec::new(),
        }
    }

    pub fn unknown(owner: Owner, place: Option<AccountRegion>, depth: Depth, read_error: ReadError) -> Self {
        let key = FindingKey { owner, place, kind: Kind::Unknown, target: None, cause: None };
        let finding = Self::new(
            key,
            format!("It could not be read: {read_error}."),
            &(&read_error.call, read_error.is_transient()),
        );
        Self { depth, read_error: Some(read_error), ..finding }
    }

    /// Equal to what the store gives back.
    pub fn as_stored(&self) -> Self {
        let mut stored = self.clone();
        if let Some(Action::CreateInstance(creation)) = &mut stored.action {
            creation.fixed_names.clear();
        }
        stored
    }

    pub fn account_label(&self) -> Option<String> {
        Some(account_label(self.key.account()?, self.account_name.as_deref()))
    }

    /// `222222222222 (payments) eu-west-1`.
    pub fn place_label(&self) -> String {
        match self.account_label().zip(self.key.place.as_ref()) {
            Some((account, place)) => format!("{account} {}", place.region),
            None => "the set itself".into(),
        }
    }

    pub fn repair(&self) -> Option<Repair> {
        self.action.as_ref().map(Action::repair)
    }

    /// The repair that ends the finding: for `retain-resources`, the deletion that follows.
    pub fn final_repair(&self) -> Option<Repair> {
        Some(match (self.repair()?, self.key.kind) {
            (Repair::RetainResources, Kind::LeftBehind) => Repair::DeleteStack,
            (Repair::RetainResources, _) => Repair::DeleteInstance,
            (repair, _) => repair,
        })
    }

    /// Whether it takes a stack out of an account for good.
    pub fn is_deletion(&self) -> bool {
        matches!(self.final_repair(), Some(Repair::DeleteInstance | Repair::DeleteStack))
    }

    /// Whether an approver can have its data kept.
    pub fn can_keep_data(&self) -> bool {
        self.is_deletion() && self.deletes_stack()
    }

    /// The existing stack that its action concerns.
    pub fn stack(&self) -> Option<(&AccountRegion, &StackId)> {
        self.key.place.as_ref().zip(self.action.as_ref()?.stack())
    }

    pub fn creation(&self) -> Option<&Creation> {
        self.action.as_ref()?.creation()
    }

    pub fn completes_rebuild(&self) -> bool {
        self.creation().is_some_and(|creation| creation.completes_rebuild)
    }

    pub fn deletes_stack(&self) -> bool {
        self.action.as_ref().is_some_and(Action::deletes_stack)
    }

    /// The parameter values that its action sends, which AWS may quote back.
    pub fn sent_values(&self) -> Vec<String> {
        self.action.iter().filter_map(Action::parameters).flatten().filter_map(|(_, value)| value).collect()
    }

    pub fn hold(&mut self, hold: Hold) {
        if !self.is_held_by(hold.code()) {
            self.holds.push(hold);
            self.holds.sort_by_key(Hold::code);
        }
    }

    pub fn lift(&mut self, code: HoldCode) {
        self.holds.retain(|hold| hold.code() != code);
        self.lifted.insert(code);
    }

    /// A broken nested stack is seen only at depth `drift`, and hides nothing outside itself.
    pub fn is_of_nested_status(&self) -> bool {
        self.key.kind == Kind::StackBroken && self.depth == Depth::Drift
    }

    pub fn is_held_by(&self, code: HoldCode) -> bool {
        self.holds.iter().any(|hold| hold.code() == code)
    }

    /// With no repair to offer, only a change can end it.
    pub fn standing(&self) -> Standing {
        self.standing_without(&[])
    }

    pub fn standing_without(&self, lifted: &[HoldCode]) -> Standing {
        let unheld = if self.action.is_some() { Standing::Runnable } else { Standing::WaitingForChange };
        let holds = self.holds.iter().filter(|hold| !lifted.contains(&hold.code()));
        holds.map(Hold::standing).fold(unheld, Standing::max)
    }

    pub fn is_ignored(&self) -> bool {
        self.standing() == Standing::Ignored
    }

    pub fn is_runnable(&self) -> bool {
        self.standing() == Standing::Runnable
    }

    /// Whether another repair in the same run may let it go ahead.
    pub fn waits_for_a_repair(&self) -> bool {
        self.standing() <= Standing::WaitingForApproval && self.holds.iter().any(Hold::waits_for_a_repair)
    }

    /// Whether its repair loses anything, or one that may follow it.
    pub fn may_lose_anything(&self) -> bool {
        self.impact.loses_anything() || self.may_follow.iter().any(Self::may_lose_anything)
    }

    pub fn waits_only_for_a_permission(&self) -> bool {
        self.denied_permission.is_some()
            && self.holds.iter().all(|hold| hold.code() == HoldCode::NotTried || hold.is_quiet())
    }

    pub fn is_denied_again(&self, outcome: &Outcome) -> bool {
        self.denied_permission.is_some() && self.denied_permission.as_deref() == outcome.denied_permission()
    }

    /// A person can approve only what has been checked in full, and what approval would let run.
    pub fn is_approvable(&self) -> bool {
        let unchecked = self.is_held_by(HoldCode::Unread) || self.is_held_by(HoldCode::Grace);
        self.standing() == Standing::WaitingForApproval && !unchecked
    }

    /// An approval with `--now` can let these run too.
    pub fn belongs_in_a_plan(&self) -> bool {
        self.is_approvable() || self.waits_only_for_the_calendar() && !self.is_held_by(HoldCode::Grace)
    }

    /// The read that failed, whether it hid the finding or its pre-flight.
    pub fn unread(&self) -> Option<&ReadError> {
        let in_preflight = self.holds.iter().find_map(Hold::read_error);
        self.read_error.as_ref().or(in_preflight)
    }

    pub fn lacks_the_member_role(&self) -> bool {
        self.unread().is_some_and(ReadError::lacks_the_member_role)
    }

    /// Equal for two findings only if carrying one out is carrying out the other.
    /// The edit that retains data and the deletion after it have the same one, so one approval serves for both.
    pub fn fingerprint(&self) -> Digest {
        if self.keeps_data {
            let fates = Vec::from_iter(self.impact.resources.iter().map(|it| (&it.resource, it.effect)));
            return Digest::of(&(self.removal_of_stack(), fates));
        }
        Digest::of(&(&self.key, &self.evidence, StoredAction::of(self)))
    }

    /// Equal for one attempt to remove one stack, whatever that keeps.
    pub fn removal_of_stack(&self) -> Digest {
        Digest::of(&(&self.key, &self.evidence, self.stack(), &self.follows))
    }

    /// Whether this finding, freshly diagnosed, still permits the `planned` action.
    pub fn permits(&self, planned: &Finding) -> bool {
        self.fingerprint() == planned.fingerprint()
            && self.repair() == planned.repair()
            && self.under_root == planned.under_root
            && self.impact.with(Effect::Keep).eq(planned.impact.with(Effect::Keep))
            && self.impact.deletes_or_releases() == planned.impact.deletes_or_releases()
            && self.holds.iter().all(|hold| planned.lifted.contains(&hold.code()))
    }

    /// Whether an open finding that only a deeper look can see may now be repaired, or read.
    pub fn is_worth_another_look(&self, pause: &Pause, now: Timestamp) -> bool {
        let may_have_lapsed = |hold: &Hold| {
            let unpaused = *hold == Hold::Paused && !pause.covers(self);
            let by_time = hold
                .read_error()
                .map_or(hold.standing() == Standing::WaitingForTime, ReadError::is_transient);
            let by_others =
                *hold == Hold::behind_stuck_operation() || hold.code() == HoldCode::WaitingChangeSet;
            unpaused || by_time || by_others || hold.is_quiet()
        };
        self.read_error.as_ref().map_or(self.action.is_some(), ReadError::is_transient)
            && (self.holds.iter().all(may_have_lapsed) || self.waits_only_for_a_permission())
            && self.next_opening().is_none_or(|opens| opens.duration_since(now) <= BETWEEN_SWEEPS)
    }

    /// What people would be told. None while there is nothing to tell; a change makes it news again.
    pub fn notification(&self) -> Option<Digest> {
        let loud: Vec<_> = self.holds.iter().filter(|hold| !hold.is_quiet()).map(Hold::code).collect();
        // Damage must not go untold for as long as a freeze lasts.
        let is_lasting_damage = self.is_held_by(HoldCode::Calendar)
            && self.approver.is_none()
            && matches!(
                self.key.kind,
                Kind::ResourceDeleted | Kind::ResourceModified | Kind::StackDeleted | Kind::StackBroken
            );
        let on_its_way = self.action.is_some()
            && loud.is_empty()
            && !is_lasting_damage
            && self.next_opening() != Some(Timestamp::MAX);
        let may_vanish = self.is_held_by(HoldCode::Grace) || self.is_held_by(HoldCode::Busy);
        if self.is_ignored() || on_its_way || may_vanish {
            return None;
        }
        let digest = match &self.denied_permission {
            Some(permission) => Digest::of(&(&self.evidence, self.repair(), loud, permission)),
            None => Digest::of(&(&self.evidence, self.repair(), loud)),
        };
        Some(self.team.iter().fold(digest, |digest, team| Digest::of(&(digest, team))))
    }
}
