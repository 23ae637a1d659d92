//! Facts that cost a call each, and so are read only when a decision turns on them.
//!
//! Diagnosis asks for a fact with `?`. If it has not been read, diagnosis stops with the probe that
//! reads it, and the caller tries again. If the read failed, diagnosis stops with the gap. So no
//! decision can mistake an unread fact for an absent one.

use std::{collections::BTreeMap, fmt, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{
    clue::{Clue, Subject},
    ids::StackId,
    stack::{Drift, Resource, Stack},
    stack_set::{Place, SetRef, Values},
    template::Template,
};

/// Why something could not be read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gap {
    /// The IAM action, such as `cloudformation:DescribeStacks`.
    pub call: String,
    pub trouble: Trouble,
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trouble {
    Denied,
    /// The credentials are missing, wrong or expired. A region that is not enabled looks the same.
    Unauthenticated,
    Throttled,
    Unavailable,
    Refused,
}

impl Gap {
    pub fn is_of_cloudformation(&self) -> bool {
        self.call.starts_with("cloudformation:")
    }

    pub fn may_pass(&self) -> bool {
        matches!(self.trouble, Trouble::Throttled | Trouble::Unavailable)
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { call, trouble, detail } = self;
        write!(f, "{call} failed ({detail}). ")?;
        match trouble {
            Trouble::Denied if call == "sts:AssumeRole" => {
                write!(f, "Deploy the member template to this account, and check whom its roles trust")
            }
            Trouble::Denied => write!(f, "Grant the permission {call}, and check that no SCP denies it"),
            Trouble::Unauthenticated => {
                write!(f, "Renew the credentials, or enable the region if it is an opt-in one")
            }
            Trouble::Throttled | Trouble::Unavailable => write!(f, "This usually passes; try again later"),
            Trouble::Refused => write!(f, "Remove that cause, then run again"),
        }
    }
}

pub type Read<T> = Result<T, Gap>;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Probe {
    Overrides(SetRef, Place),
    Stack(Place, StackId),
    Template(Place, StackId),
    Resources(Place, StackId),
    Drift(Place, StackId),
    Importers(Place, String),
    Clues(Subject),
}

#[derive(Debug)]
pub enum Stop {
    Need(Probe),
    Unknown(Gap),
}

impl From<&Gap> for Stop {
    fn from(gap: &Gap) -> Self {
        Self::Unknown(gap.clone())
    }
}

#[derive(Debug, Default)]
pub struct Facts {
    pub overrides: BTreeMap<(SetRef, Place), Read<Values>>,
    /// None: a direct read showed that the stack is gone.
    pub stacks: BTreeMap<StackId, Read<Option<Stack>>>,
    pub templates: BTreeMap<StackId, Read<Arc<Template>>>,
    pub resources: BTreeMap<StackId, Read<Vec<Resource>>>,
    pub drift: BTreeMap<StackId, Read<Drift>>,
    /// The names of the stacks that import an export.
    pub importers: BTreeMap<(Place, String), Read<Vec<String>>>,
    pub clues: BTreeMap<Subject, Vec<Clue>>,
}

fn known<T>(fact: Option<&Read<T>>, probe: impl FnOnce() -> Probe) -> Result<&T, Stop> {
    Ok(fact.ok_or_else(|| Stop::Need(probe()))?.as_ref()?)
}

impl Facts {
    pub fn overrides(&self, set: &SetRef, place: &Place) -> Result<&Values, Stop> {
        let key = (set.clone(), place.clone());
        known(self.overrides.get(&key), || Probe::Overrides(key.0, key.1))
    }

    pub fn stack(&self, place: &Place, id: &StackId) -> Result<Option<&Stack>, Stop> {
        known(self.stacks.get(id), || Probe::Stack(place.clone(), id.clone())).map(Option::as_ref)
    }

    pub fn template(&self, place: &Place, id: &StackId) -> Result<&Template, Stop> {
        known(self.templates.get(id), || Probe::Template(place.clone(), id.clone())).map(Arc::as_ref)
    }

    pub fn resources(&self, place: &Place, id: &StackId) -> Result<&[Resource], Stop> {
        known(self.resources.get(id), || Probe::Resources(place.clone(), id.clone())).map(Vec::as_slice)
    }

    pub fn drift(&self, place: &Place, id: &StackId) -> Result<&Drift, Stop> {
        known(self.drift.get(id), || Probe::Drift(place.clone(), id.clone()))
    }

    pub fn importers(&self, place: &Place, export: &str) -> Result<&[String], Stop> {
        let key = (place.clone(), export.to_owned());
        known(self.importers.get(&key), || Probe::Importers(key.0, key.1)).map(Vec::as_slice)
    }

    /// Newest first.
    pub fn clues(&self, subject: Subject) -> Result<&[Clue], Stop> {
        self.clues.get(&subject).map(Vec::as_slice).ok_or(Stop::Need(Probe::Clues(subject)))
    }
}
