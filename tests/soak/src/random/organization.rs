//! A random organization that is healthy under its first policy.

use std::collections::BTreeMap;

use fastrand::Rng;
use stackmend_sim::{ROOT, RateLimits, Sim, Switches};

use super::{
    chance, kept_data, pick,
    policies::{allowances, disposable, mode, modes},
    stories::Story,
};
use crate::{
    REGIONS,
    policy::{Naming, Policy, Rules, Targets},
    templates::{
        Contents, EXECUTION_ROLE, Extra, FOREIGN, Main, SECRET, child_template, child_url, set_spec,
    },
};

/// The names that a history draws from.
pub struct Cast {
    pub ous: Vec<String>,
    pub accounts: Vec<String>,
    pub sets: Vec<(String, Contents)>,
}

const SETS: [&str; 4] = ["baseline", "logging", "network", "security"];

pub fn organization(seed: u64, rng: &mut Rng) -> (Sim, Cast, Policy) {
    let story = Story::of(seed);
    let mut sim = Sim::new(seed, crate::START);
    sim.switches = Switches::from_seed(rng.u64(..));
    sim.settings.rate_limits = RateLimits::Aws;
    sim.settings.page_limit = chance(rng, 10).then_some(2);
    sim.settings.empty_pages = chance(rng, 3);
    if chance(rng, 25) {
        sim.delegate_hub();
    }
    let mut ous = vec![sim.add_ou(ROOT, "Workloads"), sim.add_ou(ROOT, "Sandbox")];
    if chance(rng, 40) || story.is_some() {
        ous.push(sim.add_ou(&ous[0], "Prod"));
    }
    // Large ones are rare, since they take long.
    let (accounts, sets) = match seed % 100 == 37 {
        true => (rng.u8(20..=40), rng.usize(3..=4)),
        false => (rng.u8(2..=3), if chance(rng, 20) { 2 } else { 1 }),
    };
    let parents: Vec<_> = match story {
        Some(Story::FailCreationsInRounds) => vec![&ous[0], &ous[0], &ous[1]],
        Some(Story::BreakOffAfterARemoval) => vec![&ous[0], &ous[0]],
        _ => (0..accounts).map(|n| if n == 0 { &ous[0] } else { pick(rng, &ous) }).collect(),
    };
    let accounts = parents.iter().map(|parent| sim.add_account(parent, "member")).collect();
    let mut cast = Cast { ous, accounts, sets: Vec::new() };

    let mut add = |(position, name): (usize, &&str)| {
        (name.to_string(), add_set(&mut sim, &mut cast, name, story.filter(|_| position == 0), rng))
    };
    let sets: BTreeMap<_, _> = SETS[..sets].iter().enumerate().map(&mut add).collect();
    let mut policy = Policy {
        protected_ou: chance(rng, 15).then(|| pick(rng, &cast.ous).clone()),
        ignored_account: chance(rng, 4).then(|| pick(rng, &cast.accounts).clone()),
        removal_cap: *pick(rng, &[0, 1, 1, 5, 5, 5]),
        grace_minutes: *pick(rng, &[0, 0, 10]),
        sets,
        listed_stack: None,
        calendar: None,
    };
    if let Some(story) = story {
        story.shape(&mut sim, &mut policy, SETS[0], rng);
    }
    if kept_data::is_drawn(seed) {
        kept_data::choose_for_most_sets(&sim, &mut policy, rng);
    }
    (sim, cast, policy)
}

fn add_set(sim: &mut Sim, cast: &mut Cast, name: &str, story: Option<Story>, rng: &mut Rng) -> Rules {
    sim.register_template(&child_url(name), &child_template(0));
    let goes_in_rounds = story == Some(Story::FailCreationsInRounds);
    let follows_moves = story == Some(Story::RemoveAfterAMove);
    let first = cast.sets.first().map(|(first, _)| sim.set(first));
    let has_role_to_use = cast
        .sets
        .iter()
        .any(|(_, contents)| contents.home_role().is_some_and(|(_, name)| name == EXECUTION_ROLE));
    let service_managed =
        chance(rng, if has_role_to_use { 20 } else { 80 }) || goes_in_rounds || follows_moves;
    let role =
        if first.is_none() && service_managed { EXECUTION_ROLE.into() } else { format!("{name}-home") };
    let mut contents = contents(role, rng);
    if let Some(story) = story {
        story.shape_contents(&mut contents, rng);
    }
    let mut spec = set_spec(name, &contents, service_managed);
    if let Some(first) = first.filter(|first| first.service_managed && service_managed && chance(rng, 20)) {
        spec = spec.auto_deploy_after(&first.arn());
    }
    spec = match rng.u8(..if follows_moves { 2 } else { 8 }) {
        _ if goes_in_rounds => spec,
        2 | 3 if service_managed && story == Some(Story::KeepData) => spec.auto_deploy_retaining(),
        0 if service_managed => spec.auto_deploy(),
        1 if service_managed => spec.auto_deploy_retaining(),
        _ => spec,
    };
    sim.add_set(if chance(rng, 20) { spec.managed_execution() } else { spec });
    let has_home = contents.home_role().is_some();
    cast.sets.push((name.into(), contents));

    let ous = &cast.ous[..if chance(rng, 30) && !goes_in_rounds { 2 } else { 1 }];
    let mut regions = REGIONS[..if chance(rng, if has_home { 60 } else { 12 }) { 2 } else { 1 }].to_vec();
    rng.shuffle(&mut regions);
    let is_live = service_managed && chance(rng, 20) && !goes_in_rounds;
    let further = (ous.len() == 1 && !is_live && story.is_none() && chance(rng, 20))
        .then(|| (&cast.ous[1..2], vec![*pick(rng, &REGIONS)]));
    // Someone's NoEcho override is no fault, and is the easiest thing for a repair to lose.
    let secret = format!("{FOREIGN}secret");
    let overrides = if chance(rng, 30) { &[(SECRET, secret.as_str())][..] } else { &[] };
    for (ous, regions) in [(ous, regions.clone())].into_iter().chain(further.clone()) {
        let targets: Vec<String> = match service_managed {
            true => ous.to_vec(),
            false => ous.iter().flat_map(|ou| sim.accounts_under(ou)).map(String::from).collect(),
        };
        if !targets.is_empty() {
            let targets: Vec<_> = targets.iter().map(String::as_str).collect();
            sim.deploy_with_overrides(name, &targets, &regions, overrides);
        }
    }

    let declared = Targets::Declared {
        ous: ous.iter().cloned().collect(),
        regions: regions.iter().map(ToString::to_string).collect(),
    };
    Rules {
        mode: mode(rng),
        modes: if chance(rng, 15) { modes(&cast.ous, rng) } else { BTreeMap::new() },
        further_target: further.map(|(ous, regions)| (ous[0].clone(), vec![regions[0].to_string()])),
        naming: *pick(
            rng,
            &[Naming::Name, Naming::Name, Naming::NameAfterAPattern, Naming::FirstOfTwoPatterns],
        ),
        retains: *pick(rng, &[None, None, None, Some(false), Some(true)]),
        disposable: disposable(rng),
        allow: allowances(rng),
        depends_on: (name != cast.sets[0].0 && chance(rng, 60)).then(|| cast.sets[0].0.clone()),
        ..Rules::auto(if is_live { Targets::Live } else { declared })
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
        (Extra::Nested { passes_release: chance(rng, 25) }, 8),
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
