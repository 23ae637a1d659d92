//! How fast and how awkward the simulated AWS is.

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// Where scenario methods put their sets, and the suffix of the member roles' names.
    pub hub_region: String,
    /// How long a StackSet operation takes. Its instances are spread evenly over that time.
    pub operation_duration: SignedDuration,
    /// Takes the place of that: each batch of accounts takes this long in each region.
    #[serde(default)]
    pub account_duration: Option<SignedDuration>,
    pub drift_duration: SignedDuration,
    /// How long a change set takes to be computed.
    pub change_set_duration: SignedDuration,
    /// How long a direct create, update, delete or change set execution takes.
    pub stack_duration: SignedDuration,
    /// A restore waits this long after the deletion of a queue with a fixed name.
    pub queue_name_cooldown: SignedDuration,
    /// How long a new operation stays out of `ListStackSetOperations`, and has no listed results.
    pub listing_lag: SignedDuration,
    /// Cuts every page short, to at most this many items.
    pub page_limit: Option<usize>,
    /// Every other page of a listing, starting with the first, is empty and has a next token.
    pub empty_pages: bool,
    pub rate_limits: RateLimits,
    /// Keys from `AssumeRole` stop working at their expiry.
    pub sessions_expire: bool,
    /// StackSets has trusted access to the organization.
    pub trusted_access: bool,
    /// The member template's `PlainStacks`: the names that the repair role reaches beside those of sets.
    pub plain_stacks: Vec<String>,
    /// The member template's `DeleteStacks`.
    pub repair_role_deletes_stacks: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            hub_region: "us-east-1".into(),
            operation_duration: SignedDuration::from_secs(60),
            account_duration: None,
            drift_duration: SignedDuration::from_secs(10),
            change_set_duration: SignedDuration::from_secs(5),
            stack_duration: SignedDuration::from_secs(20),
            queue_name_cooldown: SignedDuration::from_secs(60),
            listing_lag: SignedDuration::ZERO,
            page_limit: None,
            empty_pages: false,
            rate_limits: RateLimits::Off,
            sessions_expire: true,
            trusted_access: true,
            plain_stacks: vec!["*".into()],
            repair_role_deletes_stacks: true,
        }
    }
}

impl Settings {
    /// AWS's own pace, as far as public sources show it. `docs/performance.md` says which figures are guesses.
    pub fn aws_pace() -> Self {
        Self {
            account_duration: Some(SignedDuration::from_mins(2)),
            drift_duration: SignedDuration::from_mins(1),
            change_set_duration: SignedDuration::from_secs(15),
            stack_duration: SignedDuration::from_mins(1),
            rate_limits: RateLimits::Aws,
            ..Self::default()
        }
    }

    /// Durations for running on the wall clock: nothing takes more than a second.
    pub fn quick() -> Self {
        Self {
            operation_duration: SignedDuration::from_secs(1),
            drift_duration: SignedDuration::from_millis(200),
            change_set_duration: SignedDuration::from_millis(200),
            stack_duration: SignedDuration::from_millis(400),
            queue_name_cooldown: SignedDuration::from_secs(1),
            ..Self::default()
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RateLimits {
    Off,
    /// The documented quotas.
    Aws,
    /// Half of each quota, as if someone else used the rest.
    Half,
}

/// One switch for each thing that AWS leaves undocumented. The defaults are the likeliest readings.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Switches {
    pub departed_account: DepartedAccount,
    /// An update or delete may name an OU below a target, and not only the target itself.
    pub child_of_target_accepted: bool,
    /// An update or delete that names the root with `INTERSECTION` reaches an instance recorded under
    /// another OU. If not, it is refused, or skips that instance where the root is itself a target.
    pub root_accepted: bool,
    pub revert_drift: RevertDrift,
    pub recreation_action: RecreationAction,
    /// A filtered delete that takes an OU's last instance also drops the OU from the targets.
    pub last_instance_drops_target: bool,
    /// An instance whose stack is deleted directly turns OUTDATED instead of staying CURRENT.
    pub deleted_stack_outdates_instance: bool,
    /// Updating such an instance creates a new stack instead of failing.
    pub update_recreates_deleted_stack: bool,
    pub create_on_existing: CreateOnExisting,
    /// An identical request with a used operation id succeeds instead of raising.
    pub replay_succeeds: bool,
    /// A delegated administrator gets the status events of service-managed sets.
    pub delegate_gets_set_events: bool,
    /// `UpdateStackSet` without `Parameters` keeps the values instead of taking the defaults.
    pub omitted_parameters_kept: bool,
    pub omitted_capabilities_kept: bool,
    pub omitted_description_kept: bool,
    /// Accounts and OUs carry their ancestry in `Paths` and `Path`.
    pub account_paths: bool,
    /// The `userIdentity` of a no-op `UpdateStack` event holds only `invokedBy`.
    pub sparse_identity: bool,
    /// In `UPDATE_ROLLBACK_FAILED`, reads show the template and parameters of the update that failed.
    pub failed_rollback_shows_new_template: bool,
    /// A resource whose drift check fails is `UNKNOWN`, instead of keeping its last result.
    pub failed_drift_check_is_unknown: bool,
    /// A stack's own drift status is `IN_SYNC`, whatever its resources say.
    pub stack_drift_always_in_sync: bool,
    /// A parent's drift results list a nested stack as `IN_SYNC`, instead of leaving it out.
    pub nested_stack_listed_in_sync: bool,
    /// `DescribeStackSet` and `DescribeStackInstance` return `?` for what is not ASCII, as stack reads do.
    pub set_reads_lose_non_ascii: bool,
    /// An unquoted `Yes` is `true` in `Parameters` and `Conditions` too. It counts when a template is sent.
    pub yaml_boolean_defaults: bool,
    /// An instance whose creation failed keeps the id of the stack, which is deleted.
    pub failed_creation_keeps_stack_id: bool,
    /// An edit of `DeletionPolicy` alone is an update. If not, it gets "No updates are to be performed", as it once did.
    pub deletion_policy_is_an_update: bool,
}

/// An update or delete names an OU that the account has left, or that no longer exists.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DepartedAccount {
    /// The set's own record counts as well as the live tree, so the instance is reached.
    Reached,
    /// Only the live tree counts: the operation succeeds and leaves the instance.
    Skipped,
    /// Only the live tree counts, and the request is refused.
    Rejected,
}

/// A `REVERT_DRIFT` change set on a stack that a set owns.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RevertDrift {
    Works,
    Refused,
    /// It falls back to comparing templates.
    SeesNoDrift,
}

/// The `Action` that a change set shows for re-creating a deleted resource.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum RecreationAction {
    Add,
    Modify,
    SyncWithActual,
}

/// `CreateStackInstances` reaches an instance that is already CURRENT.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CreateOnExisting {
    /// It is updated, and recorded under the OU that the call names.
    Updates,
    Skips,
    Fails,
}

impl Default for Switches {
    fn default() -> Self {
        Self {
            departed_account: DepartedAccount::Reached,
            child_of_target_accepted: false,
            root_accepted: false,
            revert_drift: RevertDrift::Works,
            recreation_action: RecreationAction::Add,
            last_instance_drops_target: false,
            deleted_stack_outdates_instance: false,
            update_recreates_deleted_stack: false,
            create_on_existing: CreateOnExisting::Updates,
            replay_succeeds: false,
            delegate_gets_set_events: true,
            omitted_parameters_kept: false,
            omitted_capabilities_kept: false,
            omitted_description_kept: false,
            account_paths: true,
            sparse_identity: true,
            failed_rollback_shows_new_template: false,
            failed_drift_check_is_unknown: true,
            stack_drift_always_in_sync: false,
            nested_stack_listed_in_sync: false,
            set_reads_lose_non_ascii: false,
            yaml_boolean_defaults: true,
            failed_creation_keeps_stack_id: true,
            deletion_policy_is_an_update: true,
        }
    }
}

impl Switches {
    /// A new switch is drawn last, so that a seed keeps its meaning for the others.
    pub fn from_seed(seed: u64) -> Self {
        use {CreateOnExisting::*, DepartedAccount::*, RecreationAction::*, RevertDrift::*};
        let mut rng = fastrand::Rng::with_seed(seed);
        Self {
            departed_account: [Reached, Skipped, Rejected][usize::from(rng.u8(..3))],
            child_of_target_accepted: rng.bool(),
            revert_drift: [Works, Refused, SeesNoDrift][usize::from(rng.u8(..3))],
            recreation_action: [Add, Modify, SyncWithActual][usize::from(rng.u8(..3))],
            last_instance_drops_target: rng.bool(),
            deleted_stack_outdates_instance: rng.bool(),
            update_recreates_deleted_stack: rng.bool(),
            create_on_existing: [Updates, Skips, Fails][usize::from(rng.u8(..3))],
            replay_succeeds: rng.bool(),
            delegate_gets_set_events: rng.bool(),
            omitted_parameters_kept: rng.bool(),
            omitted_capabilities_kept: rng.bool(),
            omitted_description_kept: rng.bool(),
            account_paths: rng.bool(),
            sparse_identity: rng.bool(),
            root_accepted: rng.bool(),
            failed_rollback_shows_new_template: rng.bool(),
            failed_drift_check_is_unknown: rng.bool(),
            stack_drift_always_in_sync: rng.bool(),
            nested_stack_listed_in_sync: rng.bool(),
            set_reads_lose_non_ascii: rng.bool(),
            yaml_boolean_defaults: rng.bool(),
            failed_creation_keeps_stack_id: rng.bool(),
            deletion_policy_is_an_update: rng.u8(..4) > 0,
        }
    }
}
