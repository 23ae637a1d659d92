//! One small history for each repair.

use serde_json::json;
use stackmend_beds::{Bed, fast::Fault};
use stackmend_sim::{At, ROOT, SetUpdate, Sim, Skip};
use stackmend_soak::{
    START,
    policy::{Policy, Rules, Targets},
    templates::{Contents, Extra, LABEL, RELEASE, SECRET, TIER, set_spec},
    trial::{Evidence, Trial},
};

pub const SET: &str = "baseline";
pub const ACCOUNT: &str = "200000000001";
pub const REGION: &str = "eu-west-1";
pub const INSTANCE: At = (SET, ACCOUNT, REGION);

pub struct Case {
    pub repair: &'static str,
    /// Of the sweeps that follow. They make up for an event that a crash has cost.
    pub depth: &'static str,
    /// Before the first push.
    pub prepare: fn(&mut Sim, &mut Rules),
    /// After it. If the rules change they are pushed, and a sweep starts; if not, events start the work.
    pub damage: fn(&mut Sim, &mut Rules),
}

pub fn ou(sim: &Sim, name: &str) -> String {
    sim.ous().find(|ou| ou.name == name).expect("the OU exists").id.clone()
}

pub fn only_in(ou: String) -> Targets {
    Targets::Declared { ous: [ou].into(), regions: [REGION.into()].into() }
}

pub async fn play(case: &Case, crash: Option<Fault>) -> Evidence {
    let trial = begin(case).await;
    crash.into_iter().for_each(|crash| trial.bed.inject(crash));
    trial.settle().await;
    assert_eq!(trial.bed.disarm(), [], "the crash never came");
    trial.close(case.depth).await
}

/// Up to the damage.
pub async fn begin(case: &Case) -> Trial {
    let mut sim = Sim::new(1, START);
    let workloads = sim.add_ou(ROOT, "Workloads");
    sim.add_account(&workloads, "payments");
    sim.add_set(set_spec(SET, &Contents::default(), true));
    sim.deploy(SET, &[&workloads], &[REGION]);
    let mut rules = Rules::auto(only_in(workloads));
    (case.prepare)(&mut sim, &mut rules);

    let policy = |rules: &Rules| Policy::of([(SET.into(), rules.clone())].into());
    let mut trial = Trial::start(sim, 1, case.depth.eq("stacks").then_some(1));
    trial.push(policy(&rules)).await;
    (case.damage)(&mut trial.bed.sim(), &mut rules);
    trial.note("damage".into());
    if policy(&rules) != *trial.policy() {
        trial.push(policy(&rules)).await;
        trial.start_sweep(case.depth).await;
    }
    trial
}

pub fn as_it_is(_: &mut Sim, _: &mut Rules) {}

pub fn move_out(sim: &mut Sim, _: &mut Rules) {
    sim.move_account(ACCOUNT, ROOT);
}

pub fn miss_an_update(sim: &mut Sim, skip: Skip) {
    sim.skip_updates(INSTANCE, skip);
    sim.update_set(SET, SetUpdate::new().parameter(RELEASE, "zq-second"));
}

pub const CREATE_INSTANCE: Case = Case {
    repair: "create-instance",
    depth: "instances",
    prepare: as_it_is,
    damage: |sim, _| _ = sim.create_account(&ou(sim, "Workloads"), "newcomer"),
};

pub const UPDATE_INSTANCE: Case = Case {
    repair: "update-instance",
    depth: "stacks",
    prepare: as_it_is,
    damage: |sim, _| miss_an_update(sim, Skip::Once),
};

pub const DELETE_INSTANCE: Case =
    Case { repair: "delete-instance", depth: "instances", prepare: as_it_is, damage: move_out };

fn with_a_bucket(sim: &mut Sim, rules: &mut Rules) {
    let contents = Contents { extras: vec![Extra::TierBucket], ..Contents::default() };
    sim.silently(|sim| sim.update_set(SET, SetUpdate::new().template(&contents.template(SET, 0))));
    (rules.keeps_data, rules.allow) = (true, ["delete-data"].into());
}

pub const RETAIN_RESOURCES: Case =
    Case { repair: "delete-instance", depth: "instances", prepare: with_a_bucket, damage: move_out };

pub const DELETE_STACK: Case = Case {
    repair: "delete-stack",
    depth: "instances",
    prepare: |sim, rules| {
        with_a_bucket(sim, rules);
        let update = json!({
            "StackSetName": SET, "UsePreviousTemplate": "true", "Capabilities": ["CAPABILITY_NAMED_IAM"],
            "Parameters": ([RELEASE, SECRET, LABEL].map(|key| json!({"ParameterKey": key, "UsePreviousValue": "true"}))),
            "AutoDeployment": {"Enabled": "true", "RetainStacksOnAccountRemoval": "true"},
        });
        let management = sim.management_account().to_owned();
        sim.silently(|sim| {
            sim.call_as_outsider(&management, "us-east-1", "UpdateStackSet", update).expect("AWS accepts it")
        });
    },
    damage: move_out,
};

pub const DETACH_INSTANCE: Case = Case {
    repair: "detach-instance",
    depth: "instances",
    prepare: |_, rules| rules.retains = Some(true),
    damage: move_out,
};

pub const REBUILD_INSTANCE: Case = Case {
    repair: "rebuild-instance",
    depth: "stacks",
    prepare: |sim, rules| {
        // Someone's override that hides nothing, and that has to come through.
        sim.silently(|sim| sim.set_override(INSTANCE, RELEASE, "zq-first"));
        rules.allow.insert("rebuild-instance");
    },
    damage: |sim, _| sim.delete_stack(INSTANCE),
};

pub const CLEAR_OVERRIDE: Case = Case {
    repair: "clear-override",
    depth: "stacks",
    prepare: |sim, _| _ = sim.silently(|sim| sim.set_override(INSTANCE, TIER, "zq-foreign-1")),
    damage: |_, rules| _ = rules.allow.insert("clear-override"),
};

pub const SYNC_STACK: Case = Case {
    repair: "sync-stack",
    depth: "stacks",
    prepare: |_, rules| _ = rules.allow.insert("sync-stack"),
    damage: |sim, _| miss_an_update(sim, Skip::Always),
};

pub const RESTORE_RESOURCE: Case = Case {
    repair: "restore-resource",
    depth: "drift",
    prepare: as_it_is,
    damage: |sim, _| _ = sim.janitor_delete(INSTANCE, "Main"),
};

pub const REVERT_RESOURCE: Case = Case {
    repair: "revert-resource",
    depth: "drift",
    prepare: as_it_is,
    damage: |sim, rules| {
        sim.hotfix(INSTANCE, "Rule", "ScheduleExpression", "rate(5 minutes)");
        rules.allow.insert("revert-resource");
    },
};

pub const CONTINUE_ROLLBACK: Case = Case {
    repair: "continue-rollback",
    depth: "stacks",
    prepare: as_it_is,
    damage: |sim, rules| {
        sim.fail_rollback(INSTANCE, "Rule", "The rule's target does not exist");
        sim.unblock_rollback(INSTANCE);
        rules.allow.insert("continue-rollback");
    },
};

pub const DROP_TARGET: Case = Case {
    repair: "drop-target",
    depth: "instances",
    prepare: |sim, rules| {
        let empty = sim.add_ou(ROOT, "Empty");
        sim.deploy(SET, &[&empty], &[REGION]);
        rules.targets =
            Targets::Declared { ous: [empty, ou(sim, "Workloads")].into(), regions: [REGION.into()].into() };
    },
    damage: |sim, rules| rules.targets = only_in(ou(sim, "Workloads")),
};

pub const TAG_SET: Case = Case {
    repair: "tag-set",
    depth: "instances",
    prepare: |_, rules| _ = rules.allow.insert("tag-set"),
    damage: |_, rules| rules.requires_tag = true,
};
