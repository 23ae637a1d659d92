//! Stacks whose outputs others read with `Fn::GetStackOutput`.

use super::scene::*;

scenarios! {
    fast: a_stack_whose_output_another_set_reads_waits_for_approval,
        a_reader_of_an_output_that_leaves_too_goes_first,
        a_region_that_is_not_enabled_holds_no_removal,
    a_stack_that_missed_the_removal_of_its_reference_still_reads_the_output,
    a_reader_that_cannot_be_read_holds_the_removal,
        a_listed_plain_stack_that_reads_an_output_holds_the_removal,
}

const PRODUCER: &str = "
Resources: {Topic: {Type: 'AWS::SNS::Topic'}}
Outputs: {Alerts: {Value: !Ref Topic}}";

fn reader_of(sim: &Sim) -> String {
    let stack = &sim.stack(IN_PROD).unwrap().name;
    format!(
        "Parameters: {{From: {{Type: String, Default: {stack}}}}}
Resources:
  Rule:
    Type: AWS::Events::Rule
    Properties: {{Description: {{'Fn::GetStackOutput': {{StackName: !Ref From, OutputName: Alerts}}}}}}"
    )
}

/// The set `reader` is in PROD, and names the stack that `baseline` has there.
async fn with_a_reader(kind: BedKind, reader_rules: &str) -> Scene {
    let mut sim = with_baseline(PRODUCER);
    let template = reader_of(&sim);
    deploy(&mut sim, "reader", &template, &["Prod"]);
    Scene::start(kind, sim, &policy_of("", &[("baseline", WORKLOADS), ("reader", reader_rules)])).await
}

async fn a_stack_whose_output_another_set_reads_waits_for_approval(kind: BedKind) {
    let scene = with_a_reader(kind, "mode: report").await;
    scene.move_to(PROD, "Sandbox");
    scene.move_to(DEV, "Sandbox");
    scene.settle().await;
    assert_eq!(scene.accounts_of("baseline"), [PROD]);
    assert!(scene.open().await.contains(&format!("orphaned {PROD} output-in-use")));
    assert_says(
        &scene.last_message().await,
        &["stack StackSet-reader-", &format!("in {PROD} {EU} (Alerts)")],
    );
    scene.approve_last().await;
    assert_eq!(scene.accounts_of("baseline"), [""; 0]);
}

async fn a_reader_of_an_output_that_leaves_too_goes_first(kind: BedKind) {
    let scene = with_a_reader(kind, "targets: {ous: [/Workloads/Prod], regions: [eu-west-1]}").await;
    scene.move_to(PROD, "Sandbox");
    scene.settle().await;
    let order =
        Vec::from_iter(scene.requests("DeleteStackInstances").iter().map(|it| it["StackSetName"].clone()));
    assert_eq!(order, ["reader", "baseline"]);
}

async fn a_listed_plain_stack_that_reads_an_output_holds_the_removal(kind: BedKind) {
    let mut sim = with_baseline(PRODUCER);
    let template = reader_of(&sim);
    sim.add_stack(PROD, EU, "app", &template);
    let listing = "stacks: [{names: [app], ous: [/], regions: [eu-west-1]}]";
    let scene = Scene::start(kind, sim, &policy_of(listing, &[("baseline", WORKLOADS)])).await;
    scene.move_to(PROD, "Sandbox");
    scene.settle().await;
    assert_eq!(scene.open().await, [format!("orphaned {PROD} output-in-use")]);
}

async fn a_region_that_is_not_enabled_holds_no_removal(kind: BedKind) {
    let mut sim = with_baseline(PRODUCER);
    sim.disable_region(PROD, "eu-south-1");
    let listing = "stacks: [{names: [app], ous: [/], regions: [eu-south-1]}]";
    let scene = Scene::start(kind, sim, &policy_of(listing, &[("baseline", WORKLOADS)])).await;
    scene.move_to(PROD, "Sandbox");
    scene.settle().await;
    assert_eq!(scene.accounts_of("baseline"), [DEV]);
}

async fn a_stack_that_missed_the_removal_of_its_reference_still_reads_the_output(kind: BedKind) {
    let scene = with_a_reader(kind, "mode: report").await;
    scene.sim().skip_updates(("reader", PROD, EU), Skip::Always);
    scene
        .after(|sim| sim.update_set("reader", SetUpdate::new().template(PRODUCER).without_parameter("From")))
        .await;
    scene.move_to(PROD, "Sandbox");
    scene.settle().await;
    assert!(scene.open().await.contains(&format!("orphaned {PROD} output-in-use")));
}

async fn a_reader_that_cannot_be_read_holds_the_removal(kind: BedKind) {
    let mut sim = with_baseline(PRODUCER);
    let reader = reader_of(&sim).replace("OutputName:", &format!("Region: {EU}, OutputName:"));
    sim.add_set(SetSpec::service_managed("elsewhere", &reader));
    sim.deploy("elsewhere", &[&ou(&sim, "Prod")], &[US]);
    let scene =
        Scene::start(kind, sim, &policy_of("", &[("baseline", WORKLOADS), ("elsewhere", "mode: report")]))
            .await;
    scene.sim().deny_region(PROD, US);
    scene.move_to(PROD, "Sandbox");
    scene.settle().await;
    assert!(scene.open().await.contains(&format!("orphaned {PROD} unread")), "{:?}", scene.open().await);
}
