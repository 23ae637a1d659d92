//! A set's new template is being tried in one OU.

use super::scene::*;

scenarios! {
    fast: a_deleted_role_is_restored_from_the_stacks_own_template,
        a_failed_restore_leads_to_no_rebuild,
        people_hear_which_new_account_got_the_new_template,
}

async fn trying_in_the_sandbox(kind: BedKind, spec: SetSpec) -> Scene {
    let mut sim = organization();
    let (workloads, sandbox) = (ou(&sim, "Workloads"), ou(&sim, "Sandbox"));
    sim.add_set(spec);
    sim.deploy("baseline", &[&workloads, &sandbox], &[EU]);
    let rules = "targets: {ous: [/Workloads, /Sandbox], regions: [eu-west-1]}, allow: [rebuild-instance]";
    let scene = Scene::start(kind, sim, &policy(rules)).await;
    let next = format!("{}  Spare: {{Type: 'AWS::SNS::Topic'}}\n", templates::STATELESS);
    let update = SetUpdate::new().template(&next).parameter("Release", "2").only(&[&sandbox], &[EU]);
    scene.after(|sim| sim.update_set("baseline", update)).await;
    scene
}

fn by_hand() -> SetSpec {
    SetSpec::service_managed("baseline", templates::STATELESS)
}

async fn a_deleted_role_is_restored_from_the_stacks_own_template(kind: BedKind) {
    let scene = trying_in_the_sandbox(kind, by_hand()).await;
    scene.after(|sim| sim.janitor_delete(IN_PROD, "Role")).await;
    assert!(scene.sim().resource(IN_PROD, "Role").is_some());
    assert!(!scene.sim().stack(IN_PROD).unwrap().resources.contains_key("Spare"));
    assert_eq!(
        (scene.release(IN_PROD), scene.writes()),
        ("1".into(), vec!["CreateChangeSet".into(), "ExecuteChangeSet".into()])
    );
    assert_says(&scene.last_message().await, &["REPAIRED (1)"]);
}

async fn a_failed_restore_leads_to_no_rebuild(kind: BedKind) {
    let scene = trying_in_the_sandbox(kind, by_hand()).await;
    scene.sim().switches.revert_drift = stackmend_sim::RevertDrift::Refused;
    scene.after(|sim| sim.janitor_delete(IN_PROD, "Role")).await;
    scene.run(json!({"depth": "drift"})).await;
    assert_eq!((scene.release(IN_PROD), scene.requests("DeleteStackInstances")), ("1".into(), vec![]));
}

async fn people_hear_which_new_account_got_the_new_template(kind: BedKind) {
    for spec in [by_hand(), by_hand().auto_deploy()] {
        let scene = trying_in_the_sandbox(kind, spec).await;
        let prod = scene.ou("Prod");
        let account = scene.sim().add_account(&prod, "newcomer");
        scene.settle().await;
        scene.sweep().await;
        scene.sweep().await;
        let mut messages = scene.messages().await;
        messages.retain(|message| message.body.contains("only partly rolled out"));
        assert_eq!(messages.len(), 1);
        assert_says(&messages[0], &[&account]);
    }
}
