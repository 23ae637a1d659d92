//! Histories that break no rule, beside those of the repairs.

use jiff::SignedDuration;
use stackmend_beds::Bed;
use stackmend_sim::{DepartedAccount, ROOT, RevertDrift, SetUpdate, Sim, Skip};
use stackmend_soak::{
    policy::{Mode, Rules, Targets},
    templates::{Contents, Extra, child_template, child_url},
    trial::Evidence,
};

use crate::repairs::*;

pub const SECOND_REGION: &str = "us-east-1";

/// A case, and what follows once the pipeline has dealt with its damage.
pub struct History(Case, Sequel);

enum Sequel {
    Nothing,
    Approval,
    MoveToTheRoot,
    PushThatExcludesTheAccount,
}

impl From<Case> for History {
    fn from(case: Case) -> Self {
        Self(case, Sequel::Nothing)
    }
}

impl History {
    pub async fn play(&self) -> Evidence {
        let mut trial = begin(&self.0).await;
        if matches!(self.1, Sequel::MoveToTheRoot) {
            trial.note(format!("move: {ACCOUNT}"));
        }
        trial.settle().await;
        match self.1 {
            Sequel::Nothing => {}
            Sequel::Approval => trial.approve(0, false).await,
            Sequel::PushThatExcludesTheAccount => {
                let mut policy = trial.policy().clone();
                policy.sets.values_mut().for_each(|rules| rules.excluded_account = Some(ACCOUNT.into()));
                trial.preview_and_run(Some(policy), "instances").await;
            }
            Sequel::MoveToTheRoot => {
                trial.bed.sim().move_account(ACCOUNT, ROOT);
                trial.note(format!("move: {ACCOUNT}"));
            }
        }
        trial.close(self.0.depth).await
    }
}

pub const APPROVED_DELETION: History =
    History(Case { prepare: |_, rules| rules.mode = Mode::Approve, ..DELETE_INSTANCE }, Sequel::Approval);

pub const PREVIEWED_TEARDOWN: History =
    History(Case { damage: as_it_is, ..DELETE_INSTANCE }, Sequel::PushThatExcludesTheAccount);

pub const PREVIEWED_HOLD: History = History(
    Case { prepare: |_, rules| rules.mode = Mode::Approve, damage: as_it_is, ..DELETE_INSTANCE },
    Sequel::PushThatExcludesTheAccount,
);

/// The OU is inside the scope, and the root is not.
pub const PASS_THROUGH_AN_OU: History = History(
    Case {
        prepare: |sim, _| _ = sim.add_ou(&ou(sim, "Workloads"), "Prod"),
        damage: |sim, _| sim.move_account(ACCOUNT, &ou(sim, "Prod")),
        ..DELETE_INSTANCE
    },
    Sequel::MoveToTheRoot,
);

/// More than an execution's output shows.
pub const MANY_FINDINGS: Case = Case {
    prepare: |_, rules| rules.mode = Mode::Report,
    damage: |sim, _| (0..26).for_each(|_| _ = sim.create_account(&ou(sim, "Workloads"), "newcomer")),
    ..CREATE_INSTANCE
};

pub const REBUILD_AFTER_A_REFUSAL: Case = Case {
    prepare: |sim, rules| {
        sim.switches.revert_drift = RevertDrift::Refused;
        rules.allow.insert("rebuild-instance");
    },
    ..RESTORE_RESOURCE
};

pub const NESTED_FILE_DROPS_A_BUCKET: Case = Case {
    prepare: |sim, rules| {
        sim.register_template(&child_url(SET), &child_template(0));
        put_at_risk(sim, rules, Extra::Nested { passes_release: false });
    },
    damage: |sim, _| {
        sim.register_template(&child_url(SET), &child_template(1));
        miss_an_update(sim, Skip::Once);
    },
    ..UPDATE_INSTANCE
};

/// The finding stays open, since the set is in report mode.
pub const REPORTED: Case = Case { prepare: |_, rules| rules.mode = Mode::Report, ..RESTORE_RESOURCE };

/// Adds a resource that is whole under the default tier, and lets the policy grant its loss.
fn put_at_risk(sim: &mut Sim, rules: &mut Rules, extra: Extra) {
    let contents = Contents { extras: vec![extra], is_full_by_default: true, ..Contents::default() };
    sim.silently(|sim| sim.update_set(SET, SetUpdate::new().template(&contents.template(SET, 0))));
    rules.allow.insert("delete-data");
}

pub const OVERRIDE_CUTS_RETENTION: Case = Case {
    repair: "update-instance",
    depth: "instances",
    prepare: |sim, rules| put_at_risk(sim, rules, Extra::LogGroup),
    damage: |sim, rules| rules.tier = Some((ou(sim, "Workloads"), 1)),
};

pub const OVERRIDE_DELETES_TRAIL: Case = Case {
    prepare: |sim, rules| put_at_risk(sim, rules, Extra::ConditionalTrail),
    ..OVERRIDE_CUTS_RETENTION
};

pub const OVERRIDE_DELETES_BUCKET: Case = Case {
    prepare: |sim, rules| put_at_risk(sim, rules, Extra::ConditionalBucket),
    ..OVERRIDE_CUTS_RETENTION
};

pub const OVERRIDE_REPLACES_BUCKET: Case =
    Case { prepare: |sim, rules| put_at_risk(sim, rules, Extra::TierBucket), ..OVERRIDE_CUTS_RETENTION };

pub const OVERRIDE_CHANGES_CUSTOM_RESOURCE: Case =
    Case { prepare: |sim, rules| put_at_risk(sim, rules, Extra::CustomResource), ..OVERRIDE_CUTS_RETENTION };

fn add_second_region(sim: &mut Sim, rules: &mut Rules) {
    let workloads = ou(sim, "Workloads");
    sim.deploy(SET, &[&workloads], &[SECOND_REGION]);
    rules.targets =
        Targets::Declared { ous: [workloads].into(), regions: vec![SECOND_REGION.into(), REGION.into()] };
}

pub const CREATE_IN_TWO_REGIONS: Case = Case { prepare: add_second_region, ..CREATE_INSTANCE };

pub const DELETE_IN_TWO_REGIONS: Case = Case { prepare: add_second_region, ..DELETE_INSTANCE };

pub const DROP_SECOND_REGION: Case = Case {
    prepare: add_second_region,
    damage: |sim, rules| rules.targets = only_in(ou(sim, "Workloads")),
    ..DELETE_INSTANCE
};

fn add_two_accounts(sim: &mut Sim, _: &mut Rules) {
    let workloads = ou(sim, "Workloads");
    for name in ["billing", "search"] {
        let account = sim.add_account(&workloads, name);
        sim.deploy(SET, &[&workloads, &account], &[REGION]);
    }
}

pub const DELETE_IN_THREE_ACCOUNTS: Case = Case {
    prepare: add_two_accounts,
    damage: |_, rules| rules.targets = Targets::Declared { ous: [].into(), regions: Vec::new() },
    ..DELETE_INSTANCE
};

pub const CREATE_IN_THREE_ACCOUNTS: Case = Case {
    prepare: add_two_accounts,
    damage: |sim, rules| {
        let regions = vec![REGION.into(), SECOND_REGION.into()];
        rules.targets = Targets::Declared { ous: [ou(sim, "Workloads")].into(), regions };
    },
    ..CREATE_INSTANCE
};

pub const RECREATE_REMOVED: Case = Case {
    prepare: |_, rules| _ = rules.allow.insert("recreate-removed"),
    damage: |sim, _| _ = sim.remove_instance(INSTANCE, false),
    ..CREATE_INSTANCE
};

pub const MOVE_OUT_AND_BACK: Case = Case {
    damage: |sim, rules| {
        move_out(sim, rules);
        sim.after(SignedDuration::from_mins(10), |sim| sim.move_account(ACCOUNT, &ou(sim, "Workloads")));
    },
    ..CREATE_INSTANCE
};

/// AWS skips the deletion under the recorded OU, and refuses it under the root.
pub const OUT_OF_REACH: Case =
    Case { prepare: |sim, _| sim.switches.departed_account = DepartedAccount::Skipped, ..DELETE_INSTANCE };

/// The second try succeeds.
pub const REACHED_UNDER_THE_ROOT: Case = Case {
    prepare: |sim, _| {
        (sim.switches.departed_account, sim.switches.root_accepted) = (DepartedAccount::Rejected, true)
    },
    ..DELETE_INSTANCE
};
