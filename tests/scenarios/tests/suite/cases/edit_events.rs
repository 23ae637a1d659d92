//! Edits that CloudTrail reports, and those that the policy ignores.

use super::scene::*;

scenarios! {
    fast: an_edit_is_told_within_five_minutes_with_who_made_it,
        the_editor_of_another_resource_is_not_named,
        a_revert_and_edits_of_no_stack_start_no_execution,
        a_stopped_recorder_is_a_finding_until_it_is_started,
        an_ignored_property_hides_no_other_edit_and_is_not_set_back_unasked,
        a_restore_does_not_set_an_ignored_property_back_unasked,
}

const IGNORES: &str =
    "ignore: [{stack_sets: [baseline], resources: [Role], properties: [MaxSessionDuration]}]";
const ROLE: &str = "
Resources:
  Role:
    Type: AWS::IAM::Role
    Properties: {MaxSessionDuration: 3600, AssumeRolePolicyDocument: {Statement: []}}
  Rule: {Type: 'AWS::Events::Rule', Properties: {State: ENABLED}}
  Recorder: {Type: 'AWS::Config::ConfigurationRecorder'}
";

fn open_the_trust(sim: &mut Sim) {
    let everyone = json!({"Statement": [{"Effect": "Allow", "Principal": {"AWS": "*"}}]});
    sim.hotfix(IN_PROD, "Role", "AssumeRolePolicyDocument", everyone);
}

async fn ignoring(kind: BedKind) -> Scene {
    let rules = format!("{WORKLOADS}, allow: [revert-resource]");
    let scene = Scene::start(kind, with_baseline(ROLE), &policy_of(IGNORES, &[("baseline", &rules)])).await;
    scene.after(|sim| sim.hotfix(IN_PROD, "Role", "MaxSessionDuration", 7200)).await;
    scene
}

async fn an_edit_is_told_within_five_minutes_with_who_made_it(kind: BedKind) {
    let scene = baseline(kind, ROLE, "").await;
    open_the_trust(&mut scene.sim());
    scene.deliver_pending().await;
    scene.wait_until("01-05T09:05").await;
    let message = scene.only_message().await;
    assert_says(&message, &["platform-pipeline", "called iam:UpdateAssumeRolePolicy at 2026-01-05T09:00"]);
    assert_eq!(message.attributes["trigger"], "edit");
    assert_eq!(scene.requests("DetectStackDrift").len(), 1);
}

async fn the_editor_of_another_resource_is_not_named(kind: BedKind) {
    let scene = baseline(kind, ROLE, "").await;
    scene.after(|sim| sim.hotfix(IN_PROD, "Rule", "State", "ENABLED")).await;
    scene.sim().silently(open_the_trust);
    assert_eq!(scene.run(json!({"depth": "drift"})).await["open"][0]["cause"], Value::Null);
}

async fn a_revert_and_edits_of_no_stack_start_no_execution(kind: BedKind) {
    let scene = baseline(kind, ROLE, "allow: [revert-resource]").await;
    scene.after(|sim| sim.edit_unmanaged_role(PROD, "scratch")).await;
    assert_eq!(scene.executions().await.len(), 0);
    scene.after(open_the_trust).await;
    assert_eq!((scene.writes().len(), scene.executions().await.len()), (2, 1));
}

async fn a_stopped_recorder_is_a_finding_until_it_is_started(kind: BedKind) {
    let scene = baseline(kind, ROLE, "").await;
    scene.after(|sim| sim.set_recording(IN_PROD, "Recorder", false)).await;
    assert_says(
        &scene.only_message().await,
        &["Suspected to be changed: Recorder", "StopConfigurationRecorder"],
    );
    scene.after(|sim| sim.set_recording(IN_PROD, "Recorder", true)).await;
    assert_eq!((scene.open().await, scene.writes()), (vec![], vec![]));
}

async fn an_ignored_property_hides_no_other_edit_and_is_not_set_back_unasked(kind: BedKind) {
    let scene = ignoring(kind).await;
    scene.assert_healthy("drift").await;
    scene.after(open_the_trust).await;
    assert_eq!(
        (scene.open().await, scene.writes()),
        (vec![format!("resource-modified {PROD} side-effects")], vec![])
    );
    let message = scene.only_message().await;
    assert_says(
        &message,
        &["Changed outside CloudFormation: AssumeRolePolicyDocument of Role", "sets back MaxSessionDuration"],
    );
    scene.approve_last().await;
    scene.assert_healthy("drift").await;
}

async fn a_restore_does_not_set_an_ignored_property_back_unasked(kind: BedKind) {
    let scene = ignoring(kind).await;
    scene.after(|sim| sim.janitor_delete(IN_PROD, "Rule")).await;
    scene.after(|sim| sim.janitor_delete(IN_DEV, "Rule")).await;
    assert_eq!(scene.open().await, [format!("resource-deleted {PROD} side-effects")]);
    assert_eq!(scene.property(IN_PROD, "Role", "MaxSessionDuration"), "7200");
}
