//! Windows and freezes. Every scene begins on Monday, 5 January, at 09:00 UTC.

use stackmend_beds::Machine;

use super::scene::*;

scenarios! {
    fast: a_freeze_holds_a_repair_in_silence_and_the_next_sweep_makes_it,
        what_was_put_right_meanwhile_is_not_repaired,
        a_window_of_an_ou_binds_the_removal_from_an_account_that_has_left_it,
        a_window_of_one_ou_binds_the_tagging_of_a_set_that_is_in_it,
        a_window_that_closes_while_the_set_is_busy_lets_nothing_through,
        a_closing_window_leaves_no_rebuild_half_done,
        damage_is_told_in_a_freeze_without_paging_and_can_be_repaired_at_once,
        an_approval_waits_for_the_opening_and_keeps_the_data_if_it_said_so,
        a_waiting_approval_ends_with_its_finding_a_rejection_its_opening_or_two_weeks,
        a_creation_waits_in_silence_for_a_set_that_it_needs_and_that_is_frozen,
        an_open_window_of_one_place_opens_nothing_in_another,
        an_approval_waits_behind_a_frozen_set_that_it_needs,
        a_second_edit_ends_the_approval_of_a_revert,
        a_rejection_spares_the_repairs_that_wait_only_for_the_calendar,
}

const FREEZE: &str = "freezes: [{until: 2026-01-07, reason: Year end}]";

async fn under(kind: BedKind, calendar: &str, template: &str, rules: &str) -> Scene {
    let policy = policy_of(calendar, &[("baseline", &format!("{WORKLOADS}, {rules}"))]);
    Scene::start(kind, with_baseline(template), &policy).await
}

/// Returns the output of a run that has seen it.
async fn move_out(scene: &Scene, account: &str) -> Value {
    scene.move_to(account, "Sandbox");
    scene.settle().await;
    scene.run(json!({})).await
}

fn first_write(scene: &Scene) -> String {
    scene.sim().writes()[0].at.strftime("%m-%dT%H:%M").to_string()
}

async fn a_freeze_holds_a_repair_in_silence_and_the_next_sweep_makes_it(kind: BedKind) {
    let scene = under(kind, FREEZE, templates::STATELESS, "").await;
    let held = &move_out(&scene, DEV).await["open"][0];
    assert_eq!((&held["held"], &held["next_opening"]), (&json!("calendar"), &json!("2026-01-08T00:00:00Z")));
    scene.wait_until("01-07T22:07").await;
    scene.sweep().await;
    let open = scene.engine().store.open_findings().await.unwrap();
    assert!(!open[0].is_left_open(scene.now()), "it raises no alarm");
    assert_eq!((scene.writes(), scene.messages().await), (vec![], vec![]));

    scene.wait_until("01-07T23:07").await;
    scene.sweep().await;
    assert_eq!(
        (scene.accounts_of("baseline"), first_write(&scene)),
        (vec![PROD.into()], "01-08T00:00".into())
    );
}

async fn what_was_put_right_meanwhile_is_not_repaired(kind: BedKind) {
    let scene = under(kind, "windows: [{hours: '09:40-09:50'}]", templates::STATELESS, "").await;
    scene.sim().silently(|sim| sim.move_account(DEV, &ou(sim, "Sandbox")));
    scene.start(Machine::Reconcile, json!({"trigger": "sweep-instances"})).await;
    scene.wait_until("01-05T09:30").await;
    assert_eq!(scene.open().await, [format!("orphaned {DEV} calendar")]);
    scene.sim().silently(|sim| sim.move_account(DEV, &ou(sim, "Workloads")));
    scene.settle().await;
    assert_eq!((scene.writes(), scene.open().await), (vec![], vec![]));
}

async fn a_window_of_an_ou_binds_the_removal_from_an_account_that_has_left_it(kind: BedKind) {
    let window = "windows: [{ous: [/Workloads/Prod], days: fri}]";
    let scene = under(kind, window, templates::STATELESS, "").await;
    move_out(&scene, PROD).await;
    move_out(&scene, DEV).await;
    assert_eq!(
        (scene.accounts_of("baseline"), scene.open().await),
        (vec![PROD.into()], vec![format!("orphaned {PROD} calendar")])
    );
}

async fn a_window_of_one_ou_binds_the_tagging_of_a_set_that_is_in_it(kind: BedKind) {
    for (path, writes) in [("/Workloads/Prod", 0), ("/Sandbox", 1)] {
        let window = format!("windows: [{{ous: [{path}], days: fri}}]");
        let scene =
            under(kind, &window, templates::STATELESS, "required_tags: {a: b}, allow: [tag-set]").await;
        scene.run(json!({})).await;
        assert_eq!(scene.writes().len(), writes, "{path}");
    }
}

async fn a_window_that_closes_while_the_set_is_busy_lets_nothing_through(kind: BedKind) {
    let scene = under(kind, "windows: [{hours: '08:00-09:03'}]", templates::STATELESS, "").await;
    scene.sim().silently(|sim| sim.move_account(DEV, &ou(sim, "Sandbox")));
    // After planning, and before the repair's own look at the set.
    scene
        .sim()
        .after_calls("ListStackResources", 1, |sim| _ = sim.occupy("baseline", SignedDuration::from_mins(6)));
    scene.run(json!({})).await;
    scene.settle().await;
    assert_eq!((scene.writes(), scene.open().await), (vec![], vec![format!("orphaned {DEV} calendar")]));
}

async fn a_closing_window_leaves_no_rebuild_half_done(kind: BedKind) {
    let window = "windows: [{hours: '08:00-09:05'}]";
    let scene = under(kind, window, templates::STATELESS, "allow: [rebuild-instance]").await;
    scene.sim().silently(|sim| sim.delete_stack(IN_DEV));
    scene.wait_until("01-05T09:04").await;
    scene.run(json!({"depth": "stacks"})).await;
    assert_eq!(scene.writes(), ["DeleteStackInstances", "CreateStackInstances"]);
    assert!(scene.sim().writes()[1].at.to_string().as_str() > "2026-01-05T09:04:30");
}

async fn damage_is_told_in_a_freeze_without_paging_and_can_be_repaired_at_once(kind: BedKind) {
    let scene = under(kind, FREEZE, templates::STATELESS, "").await;
    scene.after(|sim| sim.janitor_delete(IN_PROD, "Role")).await;
    let message = scene.only_message().await;
    assert_eq!(
        (&message.attributes["status"], &message.attributes["needs_approval"]),
        (&"reported".into(), &"false".into())
    );
    assert_says(&message, &["Year end", "waits until 2026-01-08T00:00:00Z"]);
    let plan = message.body.split("stackmend approve ").nth(1).unwrap().split(' ').next().unwrap();

    for refused in [json!({"plan": plan}), json!({"plan": plan, "now": true})] {
        assert_eq!(scene.approve(refused).await.unwrap_err().error, "InvalidInput");
    }
    scene.approve(json!({"plan": plan, "now": true, "reason": "incident 7"})).await.unwrap();
    assert!(scene.sim().resource(IN_PROD, "Role").is_some());
    assert_says(&scene.last_message().await, &["incident 7"]);
}

async fn an_approval_waits_for_the_opening_and_keeps_the_data_if_it_said_so(kind: BedKind) {
    for keep_data in [false, true] {
        let scene = under(kind, FREEZE, templates::ARCHIVE, "").await;
        let plan = move_out(&scene, DEV).await["plan"].clone();
        scene.approve(json!({"plan": plan, "approver": "dana", "keep_data": keep_data})).await.unwrap();
        scene.push(&policy_of(&FREEZE.replace("Year end", "Audit"), &[("baseline", WORKLOADS)])).await;
        scene.wait_until("01-07T09:07").await;
        scene.sweep().await;
        assert_eq!((scene.writes(), scene.open().await), (vec![], vec![format!("orphaned {DEV} calendar")]));
        scene.wait_until("01-08T00:07").await;
        scene.sweep().await;
        assert_eq!(scene.accounts_of("baseline"), [PROD]);
        assert_says(&scene.last_message().await, &["approved by dana"]);
        assert_eq!(scene.engine().store.retained().await.unwrap().len(), usize::from(keep_data));
    }
}

async fn a_waiting_approval_ends_with_its_finding_a_rejection_its_opening_or_two_weeks(kind: BedKind) {
    let (long, nightly) = ("freezes: [{until: 2026-01-19}]", "windows: [{hours: '22:00-02:00'}]");
    for (end, calendar) in [("finding", FREEZE), ("rejection", FREEZE), ("opening", nightly), ("time", long)]
    {
        let scene = under(kind, calendar, templates::ARCHIVE, "").await;
        let plan = move_out(&scene, DEV).await["plan"].clone();
        scene.approve(json!({"plan": plan})).await.unwrap();
        let told = scene.messages().await.len();
        match end {
            "finding" => {
                scene.after(|sim| sim.move_account(DEV, &ou(sim, "Workloads"))).await;
                move_out(&scene, DEV).await;
            }
            "rejection" => _ = scene.approve(json!({"plan": plan, "reject": true})).await.unwrap(),
            "opening" => {
                scene.wait_until("01-06T00:07").await;
                scene.sim().occupy("baseline", SignedDuration::from_hours(3));
                scene.sweep().await;
            }
            _ => {}
        }
        scene.wait_until(if end == "time" { "01-20T00:07" } else { "01-08T00:07" }).await;
        scene.sweep().await;
        assert_eq!(scene.writes(), [""; 0], "{end}");
        assert!(end == "finding" || scene.messages().await.len() > told, "{end}: people are asked again");
    }
}

async fn a_creation_waits_in_silence_for_a_set_that_it_needs_and_that_is_frozen(kind: BedKind) {
    let mut sim = with_baseline(templates::STATELESS);
    deploy(&mut sim, "network", templates::STATELESS, &["Workloads"]);
    let needs = format!("{WORKLOADS}, depends_on: [network]");
    let freeze = "freezes: [{stack_sets: [network], until: 2026-01-07}]";
    let scene =
        Scene::start(kind, sim, &policy_of(freeze, &[("baseline", &needs), ("network", WORKLOADS)])).await;
    scene.after(|sim| sim.move_account(PLAY, &ou(sim, "Workloads"))).await;
    assert_eq!(scene.open().await, vec![format!("missing {PLAY} calendar"); 2]);
    assert_eq!((scene.writes(), scene.messages().await), (vec![], vec![]));
}

async fn an_open_window_of_one_place_opens_nothing_in_another(kind: BedKind) {
    for (sandbox_days, opens) in [("mon-fri", json!("2026-01-09T00:00:00Z")), ("mon", Value::Null)] {
        let windows = format!(
            "windows: [{{ous: [/Workloads/Prod], days: fri}}, {{ous: [/Sandbox], days: {sandbox_days}}}]"
        );
        let scene = under(kind, &windows, templates::STATELESS, "").await;
        let held = &move_out(&scene, PROD).await["open"][0];
        assert_eq!((scene.writes(), &held["next_opening"]), (vec![], &opens));
        if opens.is_null() {
            assert_says(&scene.only_message().await, &["never open together", "--now"]);
        }
    }
}

async fn an_approval_waits_behind_a_frozen_set_that_it_needs(kind: BedKind) {
    let mut sim = with_baseline(templates::STATELESS);
    deploy(&mut sim, "network", templates::STATELESS, &["Workloads"]);
    let needs = format!("{WORKLOADS}, mode: approve, depends_on: [network]");
    let freeze = "freezes: [{stack_sets: [network], until: 2026-01-07}]";
    let scene =
        Scene::start(kind, sim, &policy_of(freeze, &[("baseline", &needs), ("network", WORKLOADS)])).await;
    scene.after(|sim| sim.move_account(PLAY, &ou(sim, "Workloads"))).await;
    scene.approve(json!({"plan": scene.run(json!({})).await["plan"]})).await.unwrap();
    scene.wait_until("01-08T00:07").await;
    scene.sweep().await;
    assert_eq!(scene.accounts_of("baseline"), [PROD, DEV, PLAY]);
}

async fn a_second_edit_ends_the_approval_of_a_revert(kind: BedKind) {
    for (is_edited_again, duration) in [(false, 3_600), (true, 9_000)] {
        let template = templates::STATELESS.replace(
            "AssumeRolePolicyDocument:",
            "MaxSessionDuration: 3600\n      AssumeRolePolicyDocument:",
        );
        let scene = under(kind, FREEZE, &template, "").await;
        scene.after(|sim| sim.hotfix(IN_PROD, "Role", "MaxSessionDuration", 7_200)).await;
        scene.approve(json!({"plan": scene.run(json!({"depth": "drift"})).await["plan"]})).await.unwrap();
        if is_edited_again {
            scene.after(|sim| sim.hotfix(IN_PROD, "Role", "MaxSessionDuration", 9_000)).await;
        }
        scene.wait_until("01-08T00:07").await;
        scene.sweep().await;
        assert_eq!(
            scene.property(IN_PROD, "Role", "MaxSessionDuration").to_string().trim_matches('"'),
            duration.to_string()
        );
    }
}

async fn a_rejection_spares_the_repairs_that_wait_only_for_the_calendar(kind: BedKind) {
    let scene = under(kind, FREEZE, templates::ARCHIVE, "").await;
    scene.move_to(PLAY, "Workloads");
    let plan = move_out(&scene, DEV).await["plan"].clone();
    scene.approve(json!({"plan": plan, "reject": true})).await.unwrap();
    scene.wait_until("01-08T00:07").await;
    scene.sweep().await;
    assert_eq!(scene.accounts_of("baseline"), [PROD, DEV, PLAY]);
}
