//! Situations that StackSet operators meet, each judged by the organization's final state and by the
//! requests that were made.

/// Makes a module of tests for each scenario, one test for each bed.
macro_rules! scenarios {
    (both: $($both:ident),*; fast: $($fast:ident),* $(,)?) => {
        $(mod $both {
            scenarios!(@test fast, Fast, $both);
            scenarios!(@test deployed, Deployed, $both);
        })*
        $(mod $fast {
            scenarios!(@test fast, Fast, $fast);
        })*
    };
    (@test $name:ident, $kind:ident, $scenario:ident) => {
        #[test]
        fn $name() {
            let kind = stackmend_beds::BedKind::$kind;
            kind.run(super::$scenario(kind));
        }
    };
}

mod approvals;
mod deletions;
mod failures;
mod guards;
mod moves;
mod overrides;
mod permissions;
mod refusals;
mod scene;
mod stale_stacks;
mod targets;
