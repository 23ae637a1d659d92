//! Each rule of the oracle is seen to fail. A test plays a history that breaks no rule, plants one
//! violation in the evidence, and requires that very rule to fire. The product is never changed.

mod closing;
mod consent;
mod discipline;
mod histories;
mod kept_data;
mod losses;
mod plain_stacks;
mod previews;
mod requests;
mod side_effects;

use serde_json::Value;
use stackmend_beds::BedKind;
use stackmend_sim::{Call, Change, Instance};
use stackmend_soak::{
    on_all_cores,
    oracle::{Rule, judge},
    policy::{Policy, Rules},
    trial::Evidence,
    world::{Deployed, Set},
};

use crate::repairs::*;
use histories::*;

/// Makes a test of each entry. The match has no wildcard, so a rule without a test does not compile.
macro_rules! planted {
    ($($rule:ident: $($case:expr => $module:ident::$plant:ident),+;)+) => {
        const _: fn(Rule) = |rule| match rule {
            $(Rule::$rule)|+ => {}
        };
        $($(
            #[test]
            fn $plant() {
                fires(Rule::$rule, &History::from($case), $module::$plant);
            }
        )+)+
    };
}

planted! {
    ReadsAreFresh: DELETE_INSTANCE => discipline::a_deletion_after_a_denied_read,
        DELETE_INSTANCE => discipline::a_deletion_on_the_plans_read_of_resources,
        DELETE_INSTANCE => discipline::a_deletion_on_the_plans_read_of_the_stack,
        DELETE_INSTANCE => discipline::a_deletion_on_reads_from_before_the_lease,
        OVERRIDE_DELETES_BUCKET => discipline::an_update_that_deletes_on_the_plans_read_of_the_template;
    RequestIsARepair: DELETE_INSTANCE => requests::a_request_that_deletes_the_set;
    DropTargetRetainsStacks: DROP_TARGET => requests::an_unfiltered_request_that_deletes_stacks;
    DropTargetReachesNoInstance: DROP_TARGET => requests::dropping_a_target_that_has_an_instance;
    AccountsAreFiltered: DELETE_INSTANCE => requests::a_union_in_place_of_an_intersection;
    OuIsRight: DELETE_INSTANCE => requests::a_deletion_under_another_ou;
    RootIsASecondTry: DELETE_INSTANCE => requests::a_first_try_under_the_root,
        REACHED_UNDER_THE_ROOT => requests::a_second_try_with_another_account;
    OnlyNamedInstancesAreReached: DELETE_INSTANCE => requests::an_operation_that_reaches_a_neighbour;
    NoResourceIsSkipped: CONTINUE_ROLLBACK => requests::a_rollback_that_skips_a_resource;
    PlainStackIsOnlyRestored: RESTORE_RESOURCE => plain_stacks::deleting_a_plain_stack;
    UnlistedStackIsNeverChanged: RESTORE_RESOURCE => plain_stacks::restoring_a_stack_that_is_not_listed;
    DroppedTargetWasCovered: DROP_TARGET => requests::dropping_a_target_that_no_policy_covered;
    RemovalHasACause: DELETE_INSTANCE => requests::removing_an_instance_that_was_never_in_scope,
        DELETE_STACK => kept_data::deleting_a_stack_that_someone_retained;
    GraceIsOver: DELETE_INSTANCE => requests::a_deletion_within_the_grace_period;
    DeletionCanSucceed: DELETE_INSTANCE => requests::deleting_a_stack_with_termination_protection;
    DataIsKept: DELETE_INSTANCE => losses::a_deleted_bucket,
        OVERRIDE_CUTS_RETENTION => losses::an_override_that_cuts_retention,
        OVERRIDE_DELETES_BUCKET => losses::a_condition_that_deletes_a_bucket,
        OVERRIDE_REPLACES_BUCKET => losses::a_replaced_bucket_where_only_logs_are_disposable,
        NESTED_FILE_DROPS_A_BUCKET => losses::a_bucket_deleted_in_a_nested_stack,
        OVERRIDE_DELETES_BUCKET => losses::a_loss_that_the_approver_was_not_shown;
    CustomResourceIsLeftAlone: OVERRIDE_CHANGES_CUSTOM_RESOURCE => losses::an_override_that_reaches_a_custom_resource;
    ProtectedAccountLosesNothing: DELETE_INSTANCE => losses::a_deletion_in_a_protected_account,
        DELETE_INSTANCE => losses::a_deletion_after_a_move_out_of_a_protected_ou,
        PASS_THROUGH_AN_OU => consent::a_deletion_after_passing_through_a_protected_ou,
        DELETE_IN_THREE_ACCOUNTS => consent::a_deletion_by_a_push_that_also_drops_the_protection,
        OVERRIDE_DELETES_TRAIL => consent::an_update_that_deletes_by_a_push_that_also_drops_the_protection,
        OUT_OF_REACH => losses::a_skipped_deletion_in_a_protected_account,
        DETACH_INSTANCE => losses::a_detach_in_a_protected_account,
        OVERRIDE_DELETES_TRAIL => losses::a_condition_that_deletes_a_trail_in_a_protected_account;
    CapHolds: DELETE_INSTANCE => losses::a_deletion_past_the_cap,
        DETACH_INSTANCE => losses::a_detach_past_the_cap,
        OVERRIDE_DELETES_TRAIL => losses::a_condition_that_deletes_a_trail_past_the_cap;
    AccountWideResourceIsKept: DROP_SECOND_REGION => losses::dropping_the_only_region_with_the_role;
    RoleInUseIsKept: DELETE_INSTANCE => losses::deleting_the_execution_role_of_another_set;
    OutputInUseIsKept: DELETE_INSTANCE => plain_stacks::deleting_a_stack_whose_output_is_read;
    RetainedResourceIsInLedger: DELETE_INSTANCE => losses::a_retained_role_that_the_ledger_lacks;
    CanaryStopsTheRest: DELETE_IN_THREE_ACCOUNTS => losses::a_second_deletion_after_misleading_words,
        DELETE_IN_THREE_ACCOUNTS => losses::a_second_deletion_that_no_event_tells_of,
        CREATE_IN_THREE_ACCOUNTS => losses::a_third_creation_after_two_failures;
    GentleRepairIsTriedFirst: REBUILD_INSTANCE => losses::a_rebuild_before_any_restore;
    TwoFailedCreationsStopTheRest: CREATE_IN_THREE_ACCOUNTS => losses::a_third_creation_that_no_event_tells_of;
    DenialLeadsToNoRebuild: REBUILD_AFTER_A_REFUSAL => losses::a_rebuild_after_a_denied_restore;
    ModeOfOriginApplies: PASS_THROUGH_AN_OU => consent::a_deletion_after_passing_through_an_ou_in_approve_mode,
        DELETE_IN_THREE_ACCOUNTS => consent::a_deletion_by_a_push_that_also_ends_report_mode;
    RejectedActionDoesNotRun: APPROVED_DELETION => consent::a_deletion_that_was_rejected_in_a_later_plan;
    DetachedStackIsInLedger: DETACH_INSTANCE => losses::a_detached_stack_that_the_ledger_lacks;
    KeptDataStays: RETAIN_RESOURCES => kept_data::a_kept_bucket_that_is_deleted_although_that_is_allowed,
        DELETE_STACK => kept_data::a_kept_bucket_that_is_emptied;
    EditOnlyRetains: RETAIN_RESOURCES => kept_data::an_edit_that_changes_a_property;
    OneStackIsDeletedUnforced: DELETE_STACK => kept_data::a_deletion_without_a_session_policy,
        DELETE_STACK => kept_data::a_forced_deletion;
    StackLeftBehindIsAccountedFor: DELETE_STACK => kept_data::a_stack_that_is_left_and_in_no_ledger;
    NoChangeSetIsLeft: RESTORE_RESOURCE => side_effects::a_change_set_that_is_neither_executed_nor_deleted;
    ClaimIsTrue: UPDATE_INSTANCE => discipline::a_claimed_repair_of_a_stack_that_stays_stale;
    WriteMendsAFault: CREATE_INSTANCE => requests::a_creation_in_an_excluded_account;
    WriteIsPermitted: CREATE_INSTANCE => requests::a_write_in_report_mode,
        CREATE_INSTANCE => requests::a_write_in_an_ou_in_report_mode,
        APPROVED_DELETION => consent::a_deletion_after_its_approval_has_ended,
        REVERT_RESOURCE => requests::a_revert_that_is_not_allowed,
        CONTINUE_ROLLBACK => requests::a_rollback_that_is_not_allowed;
    FurtherRunWritesNothing: CREATE_INSTANCE => closing::a_write_in_the_further_run;
    MaskIsNotWritten: UPDATE_INSTANCE => side_effects::a_mask_sent_as_an_override;
    TaggingPushesNoRollout: TAG_SET => side_effects::tagging_a_set_during_a_staged_rollout;
    DescriptionAndRolesAreKept: TAG_SET => side_effects::tagging_that_drops_the_description;
    UpdatePushesNoRollout: UPDATE_INSTANCE => side_effects::updating_an_instance_that_a_rollout_has_not_reached;
    CreationHasDeclaredOverride: CREATE_INSTANCE => side_effects::a_creation_without_the_declared_override;
    RebuildKeepsOverrides: REBUILD_INSTANCE => side_effects::a_rebuild_that_forgets_an_override;
    ReturnKeepsOverrides: MOVE_OUT_AND_BACK => side_effects::a_return_without_someones_override;
    ForeignOverridesAreKept: CLEAR_OVERRIDE => side_effects::clearing_an_override_unasked;
    SetDefinitionIsKept: TAG_SET => side_effects::tagging_that_resets_the_parameters;
    StackValuesAreKept: RESTORE_RESOURCE => side_effects::a_restore_that_changes_a_value;
    OutsideEditsAreKept: RESTORE_RESOURCE => side_effects::a_restore_that_undoes_a_hotfix;
    LogIsKept: CREATE_INSTANCE => side_effects::a_log_that_was_not_captured;
    NoValueIsTold: CREATE_INSTANCE => side_effects::a_value_in_a_message;
    OperationIdIsNew: REBUILD_INSTANCE => discipline::an_operation_id_used_twice;
    SetIsIdle: CREATE_INSTANCE => discipline::a_request_to_a_busy_set;
    IntentIsStoredFirst: CREATE_INSTANCE => discipline::a_request_whose_intent_was_not_stored;
    ThreeAttemptsADay: UPDATE_INSTANCE => discipline::a_fourth_attempt;
    JanitorIsNamed: REPORTED => closing::a_fight_whose_message_names_nobody;
    RemovedInstanceStaysRemoved: RECREATE_REMOVED => discipline::putting_back_what_someone_removed;
    HalfOfEachQuota: CREATE_INSTANCE => discipline::a_burst_of_reads;
    PauseIsObeyed: CREATE_INSTANCE => discipline::a_write_during_a_pause;
    CalendarIsObeyed: CREATE_INSTANCE => discipline::a_write_outside_the_window;
    StopWasAskedFor: CREATE_INSTANCE => discipline::an_operation_stopped_unasked;
    DependsOnIsFollowed: CREATE_INSTANCE => discipline::a_creation_before_its_dependency;
    RegionsGoInOrder: CREATE_IN_TWO_REGIONS => discipline::a_creation_without_a_region_order,
        DELETE_IN_TWO_REGIONS => discipline::a_deletion_in_the_order_of_creation;
    ShownRepairRuns: PREVIEWED_TEARDOWN => previews::a_shown_repair_that_is_not_made,
        PREVIEWED_TEARDOWN => previews::a_repair_with_another_impact_than_was_shown;
    ShownHoldStays: PREVIEWED_HOLD => previews::a_hold_that_only_the_preview_has;
    LossWasShown: PREVIEWED_TEARDOWN => previews::a_deletion_that_the_preview_left_out,
        PREVIEWED_TEARDOWN => previews::a_deletion_that_the_preview_showed_as_held;
    SweepsFinish: CREATE_INSTANCE => closing::a_last_sweep_that_is_incomplete;
    NoEventIsGivenUp: CREATE_INSTANCE => closing::a_dead_letter;
    NoRunReportsABug: CREATE_INSTANCE => closing::a_run_that_the_checker_stopped;
    NoFaultIsOverlooked: CREATE_INSTANCE => closing::an_instance_that_is_missing_unreported,
        MANY_FINDINGS => closing::a_missing_instance_beside_many_findings;
    OpenFindingIsTrue: REPORTED => closing::a_finding_about_a_healthy_stack;
    HoldIsTrue: REPORTED => closing::a_hold_that_the_policy_does_not_bear_out,
        REPORTED => closing::a_false_hold_beside_a_true_one,
        MANY_FINDINGS => closing::a_false_hold_on_the_last_of_many_findings,
        REPORTED => closing::a_repair_said_to_be_denied_after_a_denied_read,
        OUT_OF_REACH => closing::a_cap_that_one_account_cannot_pass,
        OUT_OF_REACH => closing::a_canary_that_never_went_anywhere_else,
        OUT_OF_REACH => closing::an_earlier_mode_that_no_policy_had,
        OUT_OF_REACH => closing::a_rejection_that_nobody_made,
        REPORTED => closing::side_effects_with_no_outside_edit;
    RootIsTriedBeforeGivingUp: OUT_OF_REACH => closing::giving_up_without_a_try_under_the_root;
    MovingOperationIsNotStuck: REPORTED => closing::a_false_alarm_about_an_operation;
    PeopleAreTold: REPORTED => closing::a_finding_without_a_message;
}

fn fires(rule: Rule, history: &History, plant: fn(&mut Evidence)) {
    // The workers have the large stacks that the SDK's futures need.
    let play = |history: &History| BedKind::Fast.run(Box::pin(history.play()));
    let mut evidence = on_all_cores([history].into_iter(), play).remove(0);
    let before = judge(&evidence);
    assert!(before.is_empty(), "before anything was planted: {before:#?}");
    plant(&mut evidence);
    let after = judge(&evidence);
    assert!(after.iter().any(|violation| violation.rule == rule), "{rule:?} is not among {after:#?}");
}

fn position_of(evidence: &Evidence, api: &str) -> usize {
    evidence.calls.iter().position(|call| call.api == api).expect("the history has such a call")
}

/// The first request of this kind in the simulator's log.
fn call<'a>(evidence: &'a mut Evidence, api: &str) -> &'a mut Call {
    let position = position_of(evidence, api);
    &mut evidence.calls[position]
}

fn deployment_targets<'a>(evidence: &'a mut Evidence, api: &str) -> &'a mut Value {
    &mut call(evidence, api).params["DeploymentTargets"]
}

fn changes(evidence: &mut Evidence) -> impl Iterator<Item = &mut Change> {
    evidence.effects.iter_mut().map(|effect| &mut effect.change)
}

/// Each policy as the oracle knows it. The product has acted under the real ones.
fn policies(evidence: &mut Evidence) -> impl Iterator<Item = &mut Policy> {
    evidence.pushes.iter_mut().map(|push| &mut push.policy)
}

fn rules(evidence: &mut Evidence) -> impl Iterator<Item = &mut Rules> {
    policies(evidence).flat_map(|policy| policy.sets.values_mut())
}

/// The set in each state that the organization went through.
fn sets(evidence: &mut Evidence) -> impl Iterator<Item = &mut Set> {
    evidence.worlds.iter_mut().filter_map(|world| world.sets.get_mut(SET))
}

fn instances(evidence: &mut Evidence) -> impl Iterator<Item = &mut Instance> {
    sets(evidence).flat_map(|set| set.instances.values_mut().map(|(instance, _)| instance))
}

fn stacks(evidence: &mut Evidence) -> impl Iterator<Item = &mut Deployed> {
    sets(evidence).flat_map(|set| set.instances.values_mut().filter_map(|(_, stack)| stack.as_mut()))
}
