//! What a reason from AWS says about a failure, by who spoke.

use serde::{Deserialize, Serialize};

use crate::{model::StackId, template::resource_types::has_foreign_handler};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FailureClass {
    /// The same request may well work later.
    #[serde(rename = "passing")]
    Transient,
    RegionDisabled,
    /// A new account cannot use CloudFormation yet. That passes by itself.
    NotSubscribed,
    /// The account refuses StackSets, or has no repair role, which says nothing about the change.
    AccountUnreachable,
    /// A permission is missing, so the repair itself has not been put to the test.
    NotPermitted,
    /// Something that a new stack would meet too, such as a quota, a name that is taken or a hook.
    OutsideTheStack,
    /// Another stack of a StackSet has the name, as one that auto-deployment has left behind may.
    NameTaken,
    /// CloudFormation gives no cause. A resource behind a custom type is often gone.
    Internal,
    /// A change set was executed and rolled back, or a rollback failed again.
    RolledBack,
    /// The repair did all that it can, and some of the fault is beyond it.
    Incomplete,
    /// AWS passed over an account that has left the instance's recorded OU.
    LeftRecordedOu,
    /// It did so under the root too.
    OutOfReach,
    #[serde(rename = "lasting")]
    Permanent,
}

/// What StackSets, STS or stackmend say about an account: how the sentence starts, and what it goes on with.
const ABOUT_THE_ACCOUNT: &[(FailureClass, &[&str], &[&str])] = &[
    (FailureClass::RegionDisabled, &["the security token included in the request"], &["is invalid"]),
    (FailureClass::RegionDisabled, &["optinrequired"], &["region"]),
    (FailureClass::NotSubscribed, &[""], &["needs a subscription", "optinrequired", "subscriptionrequired"]),
    (
        FailureClass::RegionDisabled,
        &["region ", "the region ", "account ", "the account "],
        &["is disabled", "is not enabled", "opt-in", "opted"],
    ),
    (
        FailureClass::AccountUnreachable,
        &["account ", "the account "],
        &["role with trust relationship", "suspended", "gate "],
    ),
    (
        FailureClass::AccountUnreachable,
        &["accountgate", "the member repair role could not be assumed"],
        &[""],
    ),
];

/// These excuse no canary, so it does not matter who wrote them.
#[rustfmt::skip]
const FROM_ANYONE: &[(FailureClass, &[&str])] = &[
    (
        FailureClass::NotPermitted,
        &[
            "not authorized", "unauthorized", "authorizationerror", "denied", "explicit deny", "forbidden",
            "not permitted", "not allowed to", "permission", "control policy", "status code: 403",
            "invalidcredentials", "renew the credentials", "cannot be assumed", "unable to assume",
        ],
    ),
    (FailureClass::Internal, &["internal failure", "internalfailure"]),
    (
        FailureClass::Transient,
        &["rate exceeded", "throttl", "timed out", "unavailable", "try again", "_in_progress state"],
    ),
    (FailureClass::Transient, &["deletedrecently", "wait 60 seconds", "needs a subscription"]),
    (FailureClass::Transient, &["too many requests", "toomanyrequests", "requestlimitexceeded"]),
    (FailureClass::Transient, &["networkfailure", "serviceinternalerror", "servicetimeout", "resourceconflict"]),
    (
        FailureClass::OutsideTheStack,
        &[
            "limitexceeded", "limit exceeded", "limit has been", "reached the limit", "than allowed", "invalid principal", "embedded stack", "custom resource", "quota", "maximum number", "too many", "toomany",
            "insufficient", "already exists", "alreadyexists", "already in use", "alreadyowned", "already owned",
            "scheduled for deletion", "pending deletion", "hook", "noncompliant", "not enabled", "disabled",
            "optinrequired", "no longer supported", "deprecated", "nosuchkey", "nosuchbucket",
            "no export named", "unable to fetch parameters",
        ],
    ),
];

impl FailureClass {
    pub fn of(original: &str) -> Self {
        let reason = original.trim().to_lowercase();
        // Logical ids come before this label, or in brackets after that phrase.
        let words = reason.split_once("resourcestatusreason:").map_or(&*reason, |(_, words)| words);
        let words = words.split("the following resource").next().unwrap_or_default();
        let says = |signs: &[&str]| signs.iter().any(|sign| words.contains(sign));
        let starts = |leads: &[&str]| leads.iter().any(|lead| reason.starts_with(lead));
        let from_a_resource = words.len() < reason.len() || reason.contains("resource handler");

        let about_the_account = ABOUT_THE_ACCOUNT
            .iter()
            .filter(|(_, leads, signs)| !from_a_resource && starts(leads) && says(signs));
        let from_anyone = FROM_ANYONE.iter().filter(|(_, signs)| says(signs));
        if stack_with_the_name(original).is_some() {
            return Self::NameTaken;
        }
        let class =
            about_the_account.map(|(class, ..)| *class).chain(from_anyone.map(|(class, _)| *class)).next();
        let type_name = original.split_once("ResourceType:").and_then(|(_, rest)| rest.split(',').next());
        class.unwrap_or(Self::Permanent).among(type_name.map(str::trim))
    }

    /// An internal failure of AWS's own handlers passes. `types` are those that can have failed, if that is known.
    pub fn among<'a>(self, types: impl IntoIterator<Item = &'a str>) -> Self {
        let mut types = types.into_iter().peekable();
        let are_all_of_aws = types.peek().is_some() && !types.any(has_foreign_handler);
        if self == Self::Internal && are_all_of_aws { Self::Transient } else { self }
    }

    /// Whether it says nothing of how the same change would fare in another account.
    pub fn concerns_the_account(self) -> bool {
        match self {
            Self::RegionDisabled
            | Self::NotSubscribed
            | Self::AccountUnreachable
            | Self::LeftRecordedOu
            | Self::OutOfReach => true,
            Self::Transient
            | Self::NameTaken
            | Self::NotPermitted
            | Self::OutsideTheStack
            | Self::Internal
            | Self::RolledBack
            | Self::Incomplete
            | Self::Permanent => false,
        }
    }

    pub fn passes_by_itself(self) -> bool {
        matches!(self, Self::Transient | Self::NotSubscribed)
    }

    pub fn means_it_was_not_tried(self) -> bool {
        self.concerns_the_account()
            || matches!(self, Self::NotPermitted | Self::OutsideTheStack | Self::NameTaken)
    }

    /// The first of the causes that says nothing against the stack itself.
    pub fn outside_cause<'a>(reasons: impl IntoIterator<Item = &'a str>) -> Option<Self> {
        let classes: Vec<_> = reasons.into_iter().map(Self::of).collect();
        let lasting = classes.iter().find(|class| class.means_it_was_not_tried());
        lasting.or(classes.iter().find(|class| class.passes_by_itself())).copied()
    }

    /// Of an update that was rolled back. It counts against the stack only if its cause was read, and is none
    /// that a new stack would meet too.
    pub fn of_rolled_back_update(reasons: &[&str]) -> Self {
        let says =
            |reason: &str, signs: &[&str]| signs.iter().any(|sign| reason.to_lowercase().contains(sign));
        let is_a_cause = |reason: &&str| !says(reason, &["the following resource", "cancelled"]);
        // Something that the resource needs is gone, or the cause lies in a nested stack or in someone's function.
        let is_elsewhere = |reason: &&str| {
            says(
                reason,
                &[
                    "not exist",
                    "not found",
                    "notfound",
                    "nosuch",
                    "not supported",
                    "internal failure",
                    "internalfailure",
                ],
            )
        };
        Self::outside_cause(reasons.iter().copied()).unwrap_or(
            match reasons.iter().any(is_a_cause) && !reasons.iter().any(is_elsewhere) {
                true => Self::RolledBack,
                false => Self::OutsideTheStack,
            },
        )
    }
}

/// Whether StackSets failed on this resource.
pub fn says_resource_failed(reason: &str, logical_id: &str) -> bool {
    reason.starts_with(&format!("ResourceLogicalId:{logical_id},"))
}

/// Whether StackSets failed because the stack that it was to update is gone.
pub fn says_stack_is_gone(reason: &str) -> bool {
    let reason = reason.to_lowercase();
    let is_about_the_stack = reason.contains("stack") && !reason.contains("resource");
    is_about_the_stack && (reason.contains("does not exist") || reason.contains("delete_complete"))
}

/// The stack of a StackSet that CloudFormation says has a resource's name already.
pub fn stack_with_the_name(reason: &str) -> Option<StackId> {
    let (_, rest) = reason.split_once(" already exists in stack ")?;
    let id: StackId = rest.split_whitespace().next()?.trim_end_matches(['.', ',', '"', ')']).parse().ok()?;
    (id.is_named_by_stack_sets() && id.region().is_some()).then_some(id)
}
