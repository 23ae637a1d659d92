//! Situations that StackSet operators meet, each judged by the organization's final state and by the
//! requests that were made.

/// Makes the tests of each scenario: for both beds, or for the fast one only.
macro_rules! scenarios {
    ($(both: $($both:ident),*;)? fast: $($fast:ident),* $(,)?) => {
        $(stackmend_beds::on_both_beds!($($both),*);)?
        $(mod $fast {
            #[test]
            fn fast() {
                let kind = stackmend_beds::BedKind::Fast;
                kind.run(super::$fast(kind));
            }
        })*
    };
}

mod approvals;
mod auto_deployment;
mod broken_stacks;
mod calendar;
mod deletions;
mod denied_writes;
mod edit_events;
mod edits;
mod empty_answers;
mod escalation;
pub mod every_repair;
mod failures;
mod false_drift;
mod grants;
mod guards;
mod interim_message;
mod keep_data;
mod left_behind;
mod losses;
mod many_findings;
mod many_unread;
mod moves;
mod nested_files;
mod origins;
mod other_people;
mod overrides;
mod permissions;
mod plain_stacks;
mod rates;
mod real_retention;
mod record;
mod recovery;
mod refusals;
mod rejections;
mod relied_on;
mod removals;
mod reused_reads;
mod saved_messages;
pub mod scene;
mod shards;
mod slow_aws;
mod stack_outputs;
mod stale_stacks;
mod step_by_step;
mod stopped_executions;
mod stored_items;
mod stored_text;
mod targets;
mod teams;
mod unchecked;
mod unfinished_rollout;
mod unreadable_items;
mod wrong_advice;
