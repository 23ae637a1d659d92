//! Each kind of SNS message, outcome event and execution output, as people and programs get it.

use stackmend_beds::Options;
use stackmend_sim::MemberRole;

use super::{every_repair::*, scene::*};

scenarios! {
    fast: every_repair_is_held_then_approved,
        a_move_is_repaired,
        a_repair_fails_and_cancels_the_rest,
        findings_are_only_reported,
        a_run_fails,
        a_run_leaves_work_unfinished,
}

async fn assert_saved(name: &str, scene: &Scene) {
    let mut text = String::new();
    for (topic, Message { subject, body, attributes }) in scene.published().await {
        text += &format!("==== SNS {topic:?}: {subject}\n{}\n{body}\n", json!(attributes));
    }
    for event in scene.outcome_events().await {
        text += &format!("==== Event: {}\n{}\n", event.detail_type, event.detail);
    }
    for execution in scene.executions().await {
        let output =
            execution.outcome.unwrap().unwrap_or_else(|failure| json!([failure.error, failure.cause]));
        text += &format!("==== Execution of {}\n{output}\n", execution.machine);
    }
    let filters = vec![
        ("run-[0-9a-f]{16}", "run-ID"),
        ("plan-[0-9a-f]{16}", "plan-ID"),
        ("stackmend-[0-9a-f]{32}", "stackmend-OPERATION"),
        ("(move|no-op|deletion|operation)-[0-9a-f]{16}", "$1-ID"),
        (r"\d{4}-\d\d-\d\dT[\d:.]+Z", "TIME"),
    ];
    insta::with_settings!({filters => filters, prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(name, text);
    });
}

async fn every_repair_is_held_then_approved(kind: BedKind) {
    let [first, second] = policies_for_every_repair();
    let scene = Scene::start(kind, organization_in_need_of_every_repair(), &first).await;
    scene.push(&second).await;
    scene.run(json!({"depth": "drift"})).await;
    scene.approve_last().await;
    assert_saved("every_repair", &scene).await;
}

async fn a_move_is_repaired(kind: BedKind) {
    let options = Options { chat: true, ..Options::default() };
    let scene = Scene(kind.start_with(with_baseline(templates::STATELESS), &options).await);
    scene.push(&policy(WORKLOADS)).await;
    scene.move_to(PROD, "Sandbox");
    scene.move_to(PLAY, "Prod");
    scene.settle().await;
    assert_saved("move", &scene).await;
}

async fn a_repair_fails_and_cancels_the_rest(kind: BedKind) {
    let scene = Scene::start(kind, with_baseline(templates::STATELESS), &policy(WORKLOADS)).await;
    let prod = scene.ou("Prod");
    let accounts: Vec<_> = (0..3).map(|n| scene.sim().add_account(&prod, &format!("new-{n}"))).collect();
    scene.sim().fail_deployments(&accounts[1], "An SCP denies iam:CreateRole");
    scene.run(json!({})).await;
    assert_saved("failed_repair", &scene).await;
}

async fn findings_are_only_reported(kind: BedKind) {
    let rules = policy(&format!("{WORKLOADS}, mode: report"));
    let scene = Scene::start(kind, with_baseline(templates::STATELESS), &rules).await;
    scene.sim().silently(|sim| {
        sim.move_account(PROD, &ou(sim, "Sandbox"));
        sim.rename_ou(&ou(sim, "Workloads"), "Apps");
        sim.remove_role(DEV, MemberRole::Read);
    });
    scene.run(json!({"depth": "stacks"})).await;
    assert_saved("report_mode", &scene).await;
}

async fn a_run_fails(kind: BedKind) {
    let scene = Scene::start(kind, with_baseline(templates::STATELESS), &policy(WORKLOADS)).await;
    scene.sim().inject(Fault::deny("DescribeStackSetOperation"));
    scene.move_to(PROD, "Sandbox");
    scene.settle().await;
    assert_saved("failed_run", &scene).await;
}

async fn a_run_leaves_work_unfinished(kind: BedKind) {
    let scene = Scene::start(kind, with_baseline(templates::STATELESS), &policy(WORKLOADS)).await;
    scene.sim().silently(|sim| sim.move_account(PLAY, &ou(sim, "Prod")));
    scene.sim().inject(Fault::deny("ListStackInstances").skip(1));
    scene.run(json!({})).await;
    assert_saved("unfinished", &scene).await;
}
