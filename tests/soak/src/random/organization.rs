//! A random organization that is healthy under its first policy.

use std::collections::BTreeMap;

use fastrand::Rng;
use stackmend_sim::{ROOT, RateLimits, Sim, Switches};

use super::{
    chance, pick,
    policies::{allowances, disposable, mode},
};
use crate::{
    REGIONS,
    policy::{Policy, Rules, Targets},
    templates::{Contents, EXECUTION_ROLE, Extra, FOREIGN, Main, SECRET, set_spec},
};

/// The names that a history draws from.
pub struct Cast {
    pub ous: Vec<String>,
    pub accounts: Vec<String>,
    pub sets: Vec<(String, Contents)>,
}

const SETS: [&str; 4] = ["baseline", "logging", "network", "security"];

pub fn organization(seed: u64, rng: &mut Rng) -> (Sim, Cast, Policy) {
    let mut sim = Sim::new(seed, crate::START);
    sim.switches = Switches::from_seed(rng.u64(..));
    sim.settings.rate_limits = RateLimits::Aws;
    sim.settings.page_limit = chance(rng, 10).then_some(2);
    sim.settings.empty_pages = chance(rng, 3);
    if chance(rng, 25) {
        sim.delegate_hub();
    }
    let mut ous = vec![sim.add_ou(ROOT, "Workloads"), sim.add_ou(ROOT, "Sandbox")];
    if chance(rng, 40) {
        ous.push(sim.add_ou(&ous[0], "Prod"));
    }
    // Large ones are rare, since they take long.
    let (accounts, sets) = match seed % 100 == 37 {
        true => (rng.u8(20..=40), rng.usize(3..=4)),
        false => (rng.u8(2..=3), if chance(rng, 20) { 2 } else { 1 }),
    };
    let parents: Vec<_> = (0..accounts).map(|n| if n == 0 { &ous[0] } else { pick(rng, &ous) }).collect();
    let accounts = parents.iter().map(|parent| sim.add_account(parent, "member")).collect();
    let mut cast = Cast { ous, accounts, sets: Vec::new() };

    let sets: BTreeMap<_, _> =
        SETS[..sets].iter().map(|name| (name.to_string(), add_set(&mut sim, &mut cast, name, rng))).collect();
    let policy = Policy {
        protected_ou: chance(rng, 15).then(|| pick(rng, &cast.ous).clone()),
        ignored_account: chance(rng, 4).then(|| pick(rng, &cast.accounts).clone()),
        removal_cap: *pick(rng, &[0, 1, 1, 5, 5, 5]),
        grace_minutes: *pick(rng, &[0, 0, 10]),
        sets,
        listed_stack: None,
    };
    (sim, cast, policy)
}

fn add_set(sim: &mut Sim, cast: &mut Cast, name: &str, rng: &mut Rng) -> Rules {
    let first = cast.sets.first().map(|(first, _)| sim.set(first));
    let has_role_to_use = cast
        .sets
        .iter()
        .any(|(_, contents)| contents.home_role().is_some_and(|(_, name)| name == EXECUTION_ROLE));
    let service_managed = chance(rng, if has_role_to_use { 20 } else { 80 });
    let role =
        if first.is_none() && service_managed { EXECUTION_ROLE.into() } else { format!("{name}-home") };
    let contents = contents(role, rng);
    let mut spec = set_spec(name, &contents, service_managed);
    if let Some(first) = first.filter(|first| first.service_managed && service_managed && chance(rng, 20)) {
        spec = spec.auto_deploy_after(&first.arn());
    }
    spec = match rng.u8(..8) {
        0 if service_managed => spec.auto_deploy(),
        1 if service_managed => spec.auto_deploy_retaining(),
        _ => spec,
    };
    sim.add_set(if chance(rng, 20) { spec.managed_execution() } else { spec });
    let has_home = contents.home_role().is_some();
    cast.sets.push((name.into(), contents));

    let ous = &cast.ous[..if chance(rng, 30) { 2 } else { 1 }];
    let mut regions = REGIONS[..if chance(rng, if has_home { 60 } else { 12 }) { 2 } else { 1 }].to_vec();
    rng.shuffle(&mut regions);
    let targets: Vec<String> = match service_managed {
        true => ous.to_vec(),
        false => ous.iter().flat_map(|ou| sim.accounts_under(ou)).map(String::from).collect(),
    };
    // Someone's NoEcho override is no fault, and is the easiest thing for a repair to lose.
    let secret = format!("{FOREIGN}secret");
    let overrides = if chance(rng, 30) { &[(SECRET, secret.as_str())][..] } else { &[] };
    sim.deploy_with_overrides(
        name,
        &targets.iter().map(String::as_str).collect::<Vec<_>>(),
        &regions,
        overrides,
    );

    let declared = Targets::Declared {
        ous: ous.iter().cloned().collect(),
        regions: regions.iter().map(ToString::to_string).collect(),
    };
    Rules {
        mode: mode(rng),
        retains: *pick(rng, &[None, None, None, Some(false), Some(true)]),
        disposable: disposable(rng),
        allow: allowances(rng),
        depends_on: (name != cast.sets[0].0 && chance(rng, 60)).then(|| cast.sets[0].0.clone()),
        ..Rules::auto(if service_managed && chance(rng, 20) { Targets::Live } else { declared })
    }
}

fn contents(home_role: String, rng: &mut Rng) -> Contents {
    let home_role = Extra::HomeRole { region: pick::<&str>(rng, &REGIONS), name: home_role };
    let odds = [
        (Extra::LogGroup, 22),
        (Extra::ConditionalTrail, 20),
        (Extra::ConditionalRole, 15),
        (Extra::ConditionalBucket, 10),
        (Extra::TierBucket, 8),
        (Extra::CustomResource, 10),
        (home_role, 25),
    ];
    Contents {
        main: *pick(rng, &[Main::Role, Main::Role, Main::Role, Main::Role, Main::Queue, Main::Bucket]),
        extras: odds
            .into_iter()
            .filter(|(_, percent)| chance(rng, *percent))
            .map(|(extra, _)| extra)
            .collect(),
        is_full_by_default: rng.bool(),
        retains_on_delete: chance(rng, 25),
        retains_on_replace: chance(rng, 25),
    }
}
