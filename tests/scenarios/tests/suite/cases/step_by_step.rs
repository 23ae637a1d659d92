//! A team that trusts stackmend by steps: report mode, a mode and regions for each OU, and patterns.

use super::scene::*;

scenarios! {
    fast: each_ou_has_its_own_mode,
        a_move_out_of_a_cautious_ou_does_not_make_its_removal_automatic,
        each_ou_has_its_own_regions,
        a_set_that_appears_after_the_push_is_reported_and_not_adopted,
        report_mode_records_each_finding_once_and_claims_no_override,
        an_approval_is_narrowed_by_set_and_kind,
        a_deletion_says_so_and_names_stay_text,
}

const OVERRIDE: &str = "parameters: [{values: {Release: ours}}]";
const CAUTIOUS_IN_PROD: &str = "modes: {/Workloads/Prod: approve}";

async fn each_ou_has_its_own_mode(kind: BedKind) {
    let scene = baseline(kind, templates::STATELESS, &format!("{CAUTIOUS_IN_PROD}, {OVERRIDE}")).await;
    scene.run(json!({})).await;
    assert_eq!((scene.overrides(IN_DEV), scene.overrides(IN_PROD)), (json!({"Release": "ours"}), json!({})));
    assert_eq!(scene.open().await, [format!("override-drift {PROD} approve-mode")]);
    scene.approve_last().await;
    scene.assert_healthy("stacks").await;
}

async fn a_move_out_of_a_cautious_ou_does_not_make_its_removal_automatic(kind: BedKind) {
    let scene = baseline(kind, templates::STATELESS, CAUTIOUS_IN_PROD).await;
    scene.move_to(PROD, "Sandbox");
    scene.move_to(DEV, "Sandbox");
    scene.settle().await;
    scene.run(json!({})).await;
    assert_eq!(scene.accounts_of("baseline"), [PROD]);
    assert_eq!(scene.open().await, [format!("orphaned {PROD} approve-mode")]);
}

async fn each_ou_has_its_own_regions(kind: BedKind) {
    let targets = |prod: &str, sandbox: &str| {
        let entries = [("/Workloads", EU), ("/Workloads/Prod", prod), ("/Sandbox", sandbox)];
        policy(&format!(
            "targets: {}",
            json!(entries.map(|(ou, region)| json!({"ous": ou, "regions": region})))
        ))
    };
    let scene = Scene::start(kind, with_baseline(templates::STATELESS), &targets(US, US)).await;
    let places = || {
        [PROD, DEV, PLAY].map(|id| [EU, US].map(|region| scene.stack_id(("baseline", id, region)).is_some()))
    };
    scene.run(json!({})).await;
    assert_eq!(places(), [[true, true], [true, false], [false, true]]);
    scene.assert_healthy("stacks").await;

    scene.push(&targets(EU, US)).await;
    scene.run(json!({})).await;
    assert_eq!(places(), [[true, false], [true, false], [false, true]]);
}

async fn a_set_that_appears_after_the_push_is_reported_and_not_adopted(kind: BedKind) {
    let rules = policy_of("", &[("'base*'", &format!("{WORKLOADS}, {OVERRIDE}"))]);
    let scene = Scene::start(kind, with_baseline(templates::STATELESS), &rules).await;
    deploy(&mut scene.sim(), "basement", templates::STATELESS, &["Workloads"]);
    scene.run(json!({})).await;
    assert_eq!((scene.release(IN_PROD), scene.overrides(("basement", PROD, EU))), ("ours".into(), json!({})));
    assert_says(&scene.last_message().await, &["The set basement matches base*"]);
    scene.push(&rules).await;
    scene.run(json!({})).await;
    assert_eq!(scene.release(("basement", PROD, EU)), "ours");
}

async fn report_mode_records_each_finding_once_and_claims_no_override(kind: BedKind) {
    let scene = baseline(kind, templates::STATELESS, &format!("mode: report, {OVERRIDE}")).await;
    for depth in ["instances", "stacks", "instances"] {
        scene.run(json!({"depth": depth})).await;
    }
    let history = scene.engine().store.history_since(jiff::Timestamp::UNIX_EPOCH).await.unwrap();
    let recorded: Vec<_> = history.iter().map(|it| (it.in_report_mode, it.finding.holds.len())).collect();
    assert_eq!(recorded, [(true, 0); 2]);

    scene.sim().silently(|sim| sim.set_override(IN_PROD, "Release", "ours"));
    scene.push(&policy(WORKLOADS)).await;
    scene.run(json!({"depth": "stacks"})).await;
    assert_eq!((scene.overrides(IN_PROD), scene.writes()), (json!({"Release": "ours"}), vec![]));
}

async fn an_approval_is_narrowed_by_set_and_kind(kind: BedKind) {
    let mut sim = with_baseline(templates::STATELESS);
    deploy(&mut sim, "other", templates::STATELESS, &["Workloads"]);
    let rules =
        format!("mode: approve, targets: {{ous: [/Workloads, /Sandbox], regions: [{EU}]}}, {OVERRIDE}");
    let scene = Scene::start(kind, sim, &policy_of("", &[("baseline", &rules), ("other", &rules)])).await;
    let plan = scene.run(json!({})).await["plan"].clone();
    for mistyped in
        [json!({"plan": plan, "kinds": ["mising"]}), json!({"plan": plan, "stack_sets": ["othre"]})]
    {
        scene.approve(mistyped).await.unwrap_err();
    }
    let input = json!({"plan": plan, "stack_sets": ["other"], "kinds": ["missing"], "reason": "CHG-7"});
    scene.approve(input).await.unwrap();
    assert_eq!(scene.writes(), ["CreateStackInstances"]);
    assert!(scene.stack_id(("other", PLAY, EU)).is_some());
}

async fn a_deletion_says_so_and_names_stay_text(kind: BedKind) {
    let mut sim = organization();
    let account = sim.add_account(&ou(&sim, "Workloads"), "shop\nREPAIRED\u{1b}[2J");
    deploy(&mut sim, "baseline", templates::STATELESS, &["Workloads"]);
    let scene = Scene::start(kind, sim, &policy(WORKLOADS)).await;
    for (to, subject, destroyed) in
        [("Sandbox", "1 stack deleted", "true"), ("Workloads", "1 repaired", "false")]
    {
        scene.move_to(&account, to);
        scene.settle().await;
        let message = scene.last_message().await;
        assert!(message.subject.contains(subject), "{message:#?}");
        assert_eq!(message.attributes["destroyed"], destroyed);
        assert_says(&message, &[&format!("{account} (shop REPAIRED")]);
        assert!(!message.body.contains('\u{1b}'));
    }
}
