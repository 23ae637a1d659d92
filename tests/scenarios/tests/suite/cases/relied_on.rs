//! What other regions, accounts and stacks rely on does not go unasked.

use super::scene::*;

scenarios! {
    fast: a_dropped_region_keeps_what_serves_the_others,
        an_update_that_ends_the_logging_of_other_regions_is_held,
        a_removal_keeps_the_service_role_of_a_stack_in_any_region,
        an_update_keeps_the_service_role_of_another_stack,
        a_denied_read_holds_only_the_removals_that_need_it,
}

const HEAD: &str = "
Parameters: {Release: {Type: String, Default: '1'}, Hidden: {Type: String, Default: 'false', NoEcho: true}}
Conditions: {Home: !Equals [!Ref 'AWS::Region', us-east-1], First: !Equals [!Ref Release, '1']}
Resources:
  Topic: {Type: 'AWS::SNS::Topic', Properties: {DisplayName: !Ref Release}}
";

fn template(resource: &str) -> String {
    format!("{HEAD}  It: {{{resource}}}")
}

fn trail(condition: &str, properties: &str) -> String {
    format!("{condition} Type: 'AWS::CloudTrail::Trail', Properties: {{S3BucketName: audit, {properties}}}")
}

fn role(more: &str, service: &str) -> String {
    let trust =
        format!("{{Statement: [{{Effect: Allow, Principal: {{Service: {service}.amazonaws.com}}}}]}}");
    template(&format!(
        "Type: 'AWS::IAM::Role', Properties: {{Path: /ci/, AssumeRolePolicyDocument: {trust}, {more}}}"
    ))
}

async fn a_dropped_region_keeps_what_serves_the_others(kind: BedKind) {
    let home = "Condition: Home,";
    for (is_held, resource) in [
        (true, trail(home, "IsMultiRegionTrail: true")),
        (true, trail(home, "IsMultiRegionTrail: !Ref Hidden")),
        (true, trail("", "IsMultiRegionTrail: !If [Home, true, false]")),
        (true, trail("", "IsMultiRegionTrail: true, IsLogging: !If [Home, true, false]")),
        (true, "Condition: Home, Type: 'AWS::SecurityHub::FindingAggregator'".into()),
        (true, "Type: 'AWS::Config::ConfigurationRecorder', Properties: {RecordingGroup: {IncludeGlobalResourceTypes: !If [Home, true, false]}}".into()),
        (false, trail(home, "IsMultiRegionTrail: false")),
        (false, trail("", "IsMultiRegionTrail: true")),
        (false, trail("Condition: Home, DeletionPolicy: Retain,", "IsMultiRegionTrail: true")),
    ] {
        let mut sim = organization();
        sim.add_set(SetSpec::service_managed("baseline", &template(&resource)));
        sim.deploy("baseline", &[&ou(&sim, "Prod")], &[US, EU]);
        let on = |regions| policy(&format!("targets: {{ous: [/Workloads/Prod], regions: [{regions}]}}, allow: [delete-data]"));
        let scene = Scene::start(kind, sim, &on("us-east-1, eu-west-1")).await;
        scene.push(&on("eu-west-1")).await;
        scene.run(json!({})).await;
        let open = Vec::from_iter(is_held.then(|| format!("orphaned {PROD} account-wide")));
        assert_eq!((scene.open().await, scene.stack_id(("baseline", PROD, US)).is_some()), (open, is_held), "{resource}");
    }
}

async fn an_update_that_ends_the_logging_of_other_regions_is_held(kind: BedKind) {
    for (is_held, resource) in [
        (true, trail("Condition: First,", "IsMultiRegionTrail: true")),
        (true, trail("", "IsMultiRegionTrail: !If [First, true, false]")),
        (false, trail("", "IsMultiRegionTrail: !If [First, false, true]")),
        (false, trail("", "IsMultiRegionTrail: true, S3KeyPrefix: !Ref Release")),
        (false, trail("Condition: First,", "IsMultiRegionTrail: false")),
    ] {
        let scene = baseline(kind, &template(&resource), "").await;
        scene.after(|sim| miss_update(sim, IN_PROD, Skip::Once, "2")).await;
        let open = Vec::from_iter(is_held.then(|| format!("stale {PROD} account-wide")));
        assert_eq!((scene.open().await, scene.release(IN_PROD) == "1"), (open, is_held), "{resource}");
    }
}

fn add_shop(sim: &mut Sim, region: &str, role: &str) {
    let shop = sim.add_stack(PROD, region, "shop", templates::ARCHIVE);
    sim.set_service_role(&shop, &format!("arn:aws:iam::{PROD}:role/ci/{role}"));
}

async fn a_removal_keeps_the_service_role_of_a_stack_in_any_region(kind: BedKind) {
    for (region, used, is_held) in
        [(EU, "deployer", true), ("ap-south-1", "Deployer", true), (EU, "deployer-2", false)]
    {
        let scene = baseline(kind, &role("RoleName: deployer", "cloudformation"), "").await;
        add_shop(&mut scene.sim(), region, used);
        scene.sim().deny_region(PROD, "eu-north-1");
        scene.move_to(PROD, "Sandbox");
        scene.settle().await;
        let open = Vec::from_iter(is_held.then(|| format!("orphaned {PROD} role-in-use")));
        assert_eq!((scene.open().await, scene.stack_id(IN_PROD).is_some()), (open, is_held), "{used}");
        if is_held {
            assert_says(&scene.last_message().await, &[&format!("the stack shop in {region}")]);
        }
    }
}

async fn an_update_keeps_the_service_role_of_another_stack(kind: BedKind) {
    let scene = baseline(kind, &role("RoleName: !Sub 'deployer-${Release}'", "cloudformation"), "").await;
    add_shop(&mut scene.sim(), US, "deployer-1");
    scene.after(|sim| miss_update(sim, IN_PROD, Skip::Once, "2")).await;
    assert_eq!((scene.open().await, scene.writes()), (vec![format!("stale {PROD} role-in-use")], vec![]));
}

async fn a_denied_read_holds_only_the_removals_that_need_it(kind: BedKind) {
    for (template, api, permission) in [
        (role("", "lambda"), "ListRoles", Some("iam:ListRoles")),
        (HEAD.into(), "ListRoles", None),
        (role("", "cloudformation"), "ListRegions", Some("account:ListRegions")),
        (role("", "lambda"), "ListRegions", None),
    ] {
        let scene = baseline(kind, &template, "").await;
        scene.sim().inject(Fault::deny(api));
        scene.move_to(PROD, "Sandbox");
        scene.settle().await;
        let open = Vec::from_iter(permission.map(|_| format!("orphaned {PROD} unread")));
        assert_eq!(
            (scene.open().await, scene.stack_id(IN_PROD).is_some()),
            (open, permission.is_some()),
            "{api}"
        );
        assert_says(&scene.last_message().await, permission.as_slice());
    }
}
