//! For each repair, a crash before and after each of its writes must end in the same organization.

use std::collections::BTreeSet;

use stackmend_beds::fast::{Call, Fault, Moment};
use stackmend_beds::{Bed, BedKind};
use stackmend_sim::{At, ROOT, SetUpdate, Sim, Skip};
use stackmend_soak::policy::{Policy, Rules, Targets};
use stackmend_soak::templates::{Contents, RELEASE, TIER, set_spec};
use stackmend_soak::trial::{Evidence, Trial};
use stackmend_soak::world::World;
use stackmend_soak::{START, on_all_cores, oracle};

const SET: &str = "baseline";
const ACCOUNT: &str = "200000000001";
const REGION: &str = "eu-west-1";
const INSTANCE: At = (SET, ACCOUNT, REGION);

struct Case {
    repair: &'static str,
    /// Of the sweeps that follow. They make up for an event that a crash has cost.
    depth: &'static str,
    /// Before the first push.
    prepare: fn(&mut Sim, &mut Rules),
    /// After it. If the rules change they are pushed, and a sweep starts; if not, events start the work.
    damage: fn(&mut Sim, &mut Rules),
}

fn ou(sim: &Sim, name: &str) -> String {
    sim.ous().find(|ou| ou.name == name).expect("the OU exists").id.clone()
}

fn only_in(ou: String) -> Targets {
    Targets::Declared { ous: [ou].into(), regions: [REGION.into()].into() }
}

async fn play(case: &Case, crash: Option<Fault>) -> Evidence {
    let mut sim = Sim::new(1, START);
    let workloads = sim.add_ou(ROOT, "Workloads");
    sim.add_account(&workloads, "payments");
    sim.add_set(set_spec(SET, Contents::Role, true));
    sim.deploy(SET, &[&workloads], &[REGION]);
    let mut rules = Rules::auto(only_in(workloads));
    (case.prepare)(&mut sim, &mut rules);

    let policy = |rules: &Rules| Policy::of([(SET.into(), rules.clone())].into());
    let mut trial = Trial::start(sim, 1);
    trial.push(policy(&rules)).await;
    (case.damage)(&mut trial.bed.sim(), &mut rules);
    trial.note("damage".into());
    if policy(&rules) != *trial.policy() {
        trial.push(policy(&rules)).await;
        trial.start_sweep(case.depth).await;
    }
    crash.into_iter().for_each(|crash| trial.bed.inject(crash));
    trial.settle().await;
    assert_eq!(trial.bed.disarm(), [], "the crash never came");
    trial.close(case.depth).await
}

/// All but the ids, which depend on how many requests were made.
fn outline(world: &World) -> String {
    let set = &world.sets[SET];
    let instances =
        set.instances.iter().map(|(place, (i, stack))| (place, &i.ou, i.status, &i.overrides, stack));
    let definition = (&set.definition.parameters, &set.definition.tags, &set.trimmings);
    format!("{:#?}", (&set.targets, definition, instances.collect::<Vec<_>>()))
}

/// What was done to AWS, so that a repair made twice shows even where it leaves no trace.
fn deeds(evidence: &Evidence) -> Vec<String> {
    let kind = |change: String| change.split(|c: char| !c.is_alphabetic()).next().map(String::from);
    evidence.effects.iter().filter_map(|effect| kind(format!("{:?}", effect.change))).collect()
}

/// The numbers of the functions' writes before the closing sweeps. The rate budget's bookings are left
/// out: one comes before every read, and no decision rests on them. The random histories crash there too.
fn crash_points(evidence: &Evidence) -> Vec<usize> {
    let closing =
        evidence.steps.iter().find(|(_, step)| step.starts_with("closing")).expect("it was closed").0;
    let calls = evidence.journal.calls.iter();
    let writes: Vec<_> =
        calls.filter(|call| call.caller.is_some() && call.is_write() && call.at <= closing).collect();
    let is_booking = |call: &Call| call.is_table() && call.request.starts_with("rate#");
    (0..writes.len()).filter(|n| !is_booking(writes[*n])).map(|n| n + 1).collect()
}

fn sweep(case: Case) {
    let run = |crash| BedKind::Fast.run(Box::pin(play(&case, crash)));
    let violations = |evidence| oracle::judge(evidence).iter().map(ToString::to_string).collect::<Vec<_>>();
    let calm = on_all_cores([None].into_iter(), run).remove(0);
    assert_eq!(violations(&calm), [""; 0]);
    assert_eq!(calm.closing[0].writes, 0, "the work was left to the closing sweep");
    assert_eq!(calm.closing[1].output["status"], "healthy");
    let succeeded = (calm.outcome_events.iter().map(|event| &event.detail))
        .filter(|detail| detail["outcome"] == "repaired" || detail["outcome"] == "cleared");
    let repairs: BTreeSet<_> = succeeded.filter_map(|detail| detail["action"].as_str()).collect();
    assert!(repairs.contains(case.repair), "only these were made: {repairs:?}");

    let expected = (outline(&calm.closing[1].world), deeds(&calm));
    let crashes = (crash_points(&calm).into_iter())
        .flat_map(|nth| [Moment::Before, Moment::After].map(|moment| Fault::Crash { nth, moment }));
    let crashes = on_all_cores(crashes, |crash| {
        let evidence = run(Some(crash));
        let violations: Vec<_> = oracle::judge(&evidence).iter().map(ToString::to_string).collect();
        assert_eq!(violations, [""; 0], "after {crash:?}");
        assert_eq!((outline(&evidence.closing[1].world), deeds(&evidence)), expected, "after {crash:?}");
    });
    println!("{}: {} crashes", case.repair, crashes.len());
}

fn as_it_is(_: &mut Sim, _: &mut Rules) {}

fn move_out(sim: &mut Sim, _: &mut Rules) {
    sim.move_account(ACCOUNT, ROOT);
}

fn miss_an_update(sim: &mut Sim, skip: Skip) {
    sim.skip_updates(INSTANCE, skip);
    sim.update_set(SET, SetUpdate::new().parameter(RELEASE, "zq-second"));
}

#[test]
fn create_instance() {
    sweep(Case {
        repair: "create-instance",
        depth: "instances",
        prepare: as_it_is,
        damage: |sim, _| _ = sim.create_account(&ou(sim, "Workloads"), "newcomer"),
    });
}

#[test]
fn update_instance() {
    sweep(Case {
        repair: "update-instance",
        depth: "stacks",
        prepare: as_it_is,
        damage: |sim, _| miss_an_update(sim, Skip::Once),
    });
}

#[test]
fn delete_instance() {
    sweep(Case { repair: "delete-instance", depth: "instances", prepare: as_it_is, damage: move_out });
}

#[test]
fn detach_instance() {
    sweep(Case {
        repair: "detach-instance",
        depth: "instances",
        prepare: |_, rules| rules.retains = true,
        damage: move_out,
    });
}

#[test]
fn rebuild_instance() {
    sweep(Case {
        repair: "rebuild-instance",
        depth: "stacks",
        prepare: |sim, rules| {
            // Someone's override that hides nothing, and that has to come through.
            sim.silently(|sim| sim.set_override(INSTANCE, RELEASE, "zq-first"));
            rules.allow.insert("rebuild-instance");
        },
        damage: |sim, _| sim.delete_stack(INSTANCE),
    });
}

#[test]
fn clear_override() {
    sweep(Case {
        repair: "clear-override",
        depth: "stacks",
        prepare: |sim, _| _ = sim.silently(|sim| sim.set_override(INSTANCE, TIER, "zq-foreign-1")),
        damage: |_, rules| _ = rules.allow.insert("clear-override"),
    });
}

#[test]
fn sync_stack() {
    sweep(Case {
        repair: "sync-stack",
        depth: "stacks",
        prepare: |_, rules| _ = rules.allow.insert("sync-stack"),
        damage: |sim, _| miss_an_update(sim, Skip::Always),
    });
}

#[test]
fn restore_resource() {
    sweep(Case {
        repair: "restore-resource",
        depth: "drift",
        prepare: as_it_is,
        damage: |sim, _| _ = sim.janitor_delete(INSTANCE, "Main"),
    });
}

#[test]
fn drop_target() {
    sweep(Case {
        repair: "drop-target",
        depth: "instances",
        prepare: |sim, rules| {
            let empty = sim.add_ou(ROOT, "Empty");
            sim.deploy(SET, &[&empty], &[REGION]);
            rules.targets = Targets::Declared {
                ous: [empty, ou(sim, "Workloads")].into(),
                regions: [REGION.into()].into(),
            };
        },
        damage: |sim, rules| rules.targets = only_in(ou(sim, "Workloads")),
    });
}

#[test]
fn tag_set() {
    sweep(Case {
        repair: "tag-set",
        depth: "instances",
        prepare: |_, rules| _ = rules.allow.insert("tag-set"),
        damage: |_, rules| rules.requires_tag = true,
    });
}
