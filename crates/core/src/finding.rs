//! A difference between the policy and AWS, and the action that would remove it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde::{Deserialize, Serialize};

use crate::{
    facts::Gap,
    hold::{Hold, HoldCode, Lift},
    ids::{AccountId, Digest, OperationId, OuId, Region, SetId, StackId},
    stack::Resource,
    stack_set::{Overrides, Place, Values},
    template::Claim,
    vocabulary::{Depth, Kind, Repair},
};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FindingKey {
    pub set: SetId,
    /// None on a set's own findings.
    pub place: Option<Place>,
    pub kind: Kind,
    /// The OU of a `stale-target`.
    pub target: Option<OuId>,
}

impl FindingKey {
    pub fn account(&self) -> Option<&AccountId> {
        self.place.as_ref().map(|place| &place.account)
    }
}

impl fmt::Display for FindingKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}", self.set, self.kind)?;
        if let Some(Place { account, region }) = &self.place {
            write!(f, "#{account}#{region}")?;
        }
        self.target.iter().try_for_each(|ou| write!(f, "#{ou}"))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub key: FindingKey,
    /// Never holds a parameter value.
    pub summary: String,
    /// Who or what brought it about, where that is known.
    pub cause: Option<String>,
    /// Stays the same for as long as it is the same fault.
    pub evidence: Digest,
    /// How deep a run must look to see it again.
    pub depth: Depth,
    /// On an `unknown`.
    pub gap: Option<Gap>,
    pub action: Option<Action>,
    pub holds: Vec<Hold>,
    /// Holds that planning lifted. The re-plan before the write overlooks these and no others.
    pub lifted: BTreeSet<HoldCode>,
    pub approver: Option<String>,
}

/// One repair, with everything that the request will say.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Action {
    pub repair: Repair,
    /// The OU to address it by. None on self-managed sets.
    pub ou: Option<OuId>,
    pub stack: Option<StackId>,
    /// The set's definition, where the action deploys it.
    pub definition: Option<Digest>,
    /// None leaves them as they are. For `sync-stack` these are all the stack's parameters, and for
    /// `rebuild-instance` the overrides to create it with.
    pub overrides: Option<Overrides>,
    /// Which overrides are ours afterwards, where that changes.
    pub owned: Option<BTreeMap<String, Digest>>,
    pub deletes_stack: bool,
    /// What goes with the stack, or what an update might replace.
    pub destroys: Vec<Resource>,
    pub restores: Vec<Resource>,
    /// What a change set is known to do besides the repair.
    pub side_effects: Vec<String>,
    /// For `drop-target`.
    pub regions: BTreeSet<Region>,
    /// For `tag-set`: all of the set's tags afterwards.
    pub tags: Values,
    pub completes_rebuild: bool,
    /// The rebuild's first half took the OU out of a set that the policy follows, and this puts it back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub restores_target: bool,
    /// The last attempt on this finding, so that an approval serves for one attempt only.
    pub follows: Option<OperationId>,
    /// The fixed names that a new stack would take.
    #[serde(skip)]
    pub claims: Vec<Claim>,
}

impl Action {
    pub fn new(repair: Repair) -> Self {
        Self {
            repair,
            ou: None,
            stack: None,
            definition: None,
            overrides: None,
            owned: None,
            deletes_stack: false,
            destroys: Vec::new(),
            restores: Vec::new(),
            side_effects: Vec::new(),
            regions: BTreeSet::new(),
            tags: Values::new(),
            completes_rebuild: false,
            restores_target: false,
            follows: None,
            claims: Vec::new(),
        }
    }

    /// What its success proves. Removing an instance that has no stack says nothing about deleting one.
    pub fn proves(&self) -> Repair {
        match self.repair {
            Repair::DeleteInstance if !self.deletes_stack => Repair::DetachInstance,
            repair => repair,
        }
    }
}

impl Finding {
    pub fn new(key: FindingKey, summary: String, evidence: &impl Serialize) -> Self {
        Self {
            depth: key.kind.depth(),
            key,
            summary,
            cause: None,
            evidence: Digest::of(evidence),
            gap: None,
            action: None,
            holds: Vec::new(),
            lifted: BTreeSet::new(),
            approver: None,
        }
    }

    pub fn unknown(set: SetId, place: Option<Place>, depth: Depth, gap: Gap) -> Self {
        let key = FindingKey { set, place, kind: Kind::Unknown, target: None };
        let finding = Self::new(key, format!("It could not be read: {gap}."), &(&gap.call, gap.may_pass()));
        Self { depth, gap: Some(gap), ..finding }
    }

    /// Equal to what the store gives back.
    pub fn as_stored(&self) -> Self {
        let action = self.action.clone().map(|action| Action { claims: Vec::new(), ..action });
        Self { action, ..self.clone() }
    }

    pub fn repair(&self) -> Option<Repair> {
        self.action.as_ref().map(|action| action.repair)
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

    pub fn is_held_by(&self, code: HoldCode) -> bool {
        self.holds.iter().any(|hold| hold.code() == code)
    }

    pub fn is_ignored(&self) -> bool {
        self.is_held_by(HoldCode::Ignored)
    }

    pub fn is_runnable(&self) -> bool {
        self.action.is_some() && self.holds.is_empty()
    }

    /// A person can approve only what has been checked in full, and what approval would let run.
    pub fn is_approvable(&self) -> bool {
        let unchecked = self.is_held_by(HoldCode::Unread) || self.is_held_by(HoldCode::Grace);
        let lifts = || self.holds.iter().map(Hold::lift);
        self.action.is_some()
            && !unchecked
            && lifts().any(|lift| lift == Lift::Approval)
            && lifts().all(|lift| lift != Lift::Change)
    }

    /// The read that failed, whether it hid the finding or its pre-flight.
    pub fn unread(&self) -> Option<&Gap> {
        let in_preflight = self.holds.iter().find_map(|hold| match hold {
            Hold::Unread(gap) => Some(gap),
            _ => None,
        });
        self.gap.as_ref().or(in_preflight)
    }

    /// Equal for two findings only if carrying one out is carrying out the other.
    pub fn fingerprint(&self) -> Digest {
        Digest::of(&(&self.key, &self.evidence, &self.action))
    }

    /// Whether this finding, freshly diagnosed, still permits the `planned` action.
    pub fn permits(&self, planned: &Finding) -> bool {
        self.fingerprint() == planned.fingerprint()
            && self.holds.iter().all(|hold| planned.lifted.contains(&hold.code()))
    }

    /// What people would be told. None while there is nothing to tell; a change makes it news again.
    pub fn news(&self) -> Option<Digest> {
        let loud: Vec<_> = self.holds.iter().filter(|hold| !hold.is_quiet()).map(Hold::code).collect();
        let on_its_way = self.action.is_some() && loud.is_empty();
        let may_vanish = self.is_held_by(HoldCode::Grace) || self.is_held_by(HoldCode::Busy);
        (!self.is_ignored() && !on_its_way && !may_vanish)
            .then(|| Digest::of(&(&self.evidence, self.repair(), loud)))
    }
}
