//! The checks of `doctor` that need only the organization. The local cloud's tests have the others.

use serde_json::{Value, json};
use stackmend_sim::{Fault, HUB_ACCOUNT, ROOT, SetSpec, SetUpdate, Sim, templates};

use crate::{stand_in::refusal, workstation::*};

const MEMBER_SET: &str = "stackmend-member-us-east-1";
const VIRGINIA: &str = "us-east-1";

/// The hub's table is empty, and its other services have nothing to say.
fn at_a_hub(sim: Sim) -> Workstation {
    Workstation::new(sim).answering(|request| {
        let is_json =
            ["DynamoDB_", "CloudTrail_", "AWSEvents.", "AmazonSQS."].iter().any(|it| request.contains(it));
        let is_sns = request.contains("Action=ListSubscriptionsByTopic");
        is_json.then(|| (200, "{}".into())).or_else(|| is_sns.then(|| refusal("NotFound", "no topic")))
    })
}

/// The status and the detail of each of these checks.
fn checks<const N: usize>(workstation: &Workstation, names: [&str; N]) -> [String; N] {
    let ran = workstation.run("doctor --output json");
    let report: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{ran:#?}"));
    let all = column(&report["checks"], &["name", "status", "detail"]);
    names.map(|name| all.iter().find_map(|line| line.strip_prefix(&format!("{name} "))).expect(name).into())
}

fn with_member_set(target: Option<&str>, role_region: &str) -> Sim {
    let Org { mut sim, workloads, .. } = healthy();
    let spec =
        SetSpec::service_managed(MEMBER_SET, include_str!("../../../../infra/member.yaml")).auto_deploy();
    let spec = spec.parameter("HubAccountId", "111111111111").parameter("HubRegion", VIRGINIA);
    sim.add_set(spec.parameter("RoleRegion", role_region));
    sim.deploy(MEMBER_SET, &[target.unwrap_or(&workloads)], &[IRELAND, VIRGINIA]);
    sim
}

fn finish_operations(sim: &mut Sim) {
    while let Some(due) = sim.next_due() {
        sim.advance(due);
    }
}

#[test]
fn an_account_that_is_no_delegate_is_told_so_and_the_other_checks_go_on() {
    let mut sim = empty_sim();
    sim.delegate_hub();
    let names = ["delegated-administrator", "trusted-access", "member-roles", "sweep"];
    let workstation = at_a_hub(sim);
    assert_has(&checks(&workstation, names)[1], &["ok StackSets may use"]);
    workstation.sim().settings.trusted_access = false;
    assert_has(&checks(&workstation, names)[1], &["failed", "activate-organizations-access"]);

    workstation.sim().deregister_hub_for_stack_sets();
    for api in ["ListDelegatedAdministrators", "ListAccounts", "ListRoots"] {
        workstation.sim().inject(Fault::deny(api));
    }
    let [delegation, trusted_access, roles, sweep] = checks(&workstation, names);
    assert_has(
        &delegation,
        &["failed", "is not a delegated administrator", "register-delegated-administrator"],
    );
    assert!(
        trusted_access.starts_with("skipped") && roles.starts_with("skipped"),
        "{trusted_access}\n{roles}"
    );
    assert_has(&sweep, &["No sweep has finished yet"]);

    workstation.sim().inject(Fault::deny("DescribeOrganization"));
    let [delegation, .., sweep] = checks(&workstation, names);
    assert_has(&delegation, &["failed", "organizations:DescribeOrganization"]);
    assert_has(&sweep, &["No sweep has finished yet"]);
}

#[test]
fn a_delegate_is_told_of_the_organizations_sets_in_other_regions() {
    let mut sim = empty_sim();
    sim.delegate_hub();
    let workstation = at_a_hub(sim);
    let check = || checks(&workstation, ["other-regions"])[0].clone();
    assert_eq!(check(), "ok No other enabled region has a StackSet.");
    workstation.sim().add_set(SetSpec::service_managed("far", templates::STATELESS).made_in(IRELAND));
    assert_has(&check(), &["ok Other regions have sets", "eu-west-1 (1 StackSet)"]);
    workstation.sim().deny_region(HUB_ACCOUNT, IRELAND);
    assert_has(&check(), &["skipped Not checked for StackSets: eu-west-1."]);
}

#[test]
fn a_rollout_that_would_leave_an_account_without_its_roles_fails_the_check() {
    for (sim, expected) in [
        (healthy().sim, "skipped The hub does not roll out"),
        (with_member_set(Some(ROOT), VIRGINIA), "ok "),
        (with_member_set(None, VIRGINIA), "failed An account that is moved out of the hub's MemberTargets"),
        (with_member_set(Some(ROOT), "eu-north-1"), "failed No account gets the member roles"),
    ] {
        let [rollout] = checks(&at_a_hub(sim), ["member-rollout"]);
        assert!(rollout.starts_with(expected), "{rollout}");
    }
}

#[test]
fn after_a_change_of_the_role_region_it_gives_the_command_that_brings_the_roles_back() {
    let mut sim = with_member_set(Some(ROOT), VIRGINIA);
    // A member template that does not refuse the change.
    let (before, rest) =
        include_str!("../../../../infra/member.yaml").split_once("  RoleRegionCannotChange:").unwrap();
    let unguarded = format!("{before}{}", rest.split_once("\n\n").unwrap().1);
    sim.update_set(MEMBER_SET, SetUpdate::new().template(&unguarded));
    finish_operations(&mut sim);
    let has_role = |sim: &Sim, region| sim.resource((MEMBER_SET, PAYMENTS, region), "ReadRole").is_some();
    sim.update_set(MEMBER_SET, SetUpdate::new().parameter("RoleRegion", IRELAND).failure_tolerance(10));
    finish_operations(&mut sim);
    assert!(
        !has_role(&sim, IRELAND) && !has_role(&sim, VIRGINIA),
        "the new role came while the old one had its name"
    );

    let workstation = at_a_hub(sim);
    let [rollout] = checks(&workstation, ["member-rollout"]);
    let command = format!("--deployment-targets OrganizationalUnitIds={ROOT} --regions {IRELAND}");
    assert_has(&rollout, &["failed", PAYMENTS, "update-stack-instances", MEMBER_SET, &command]);

    let request = json!({"DeploymentTargets": {"OrganizationalUnitIds": [ROOT]}, "Regions": [IRELAND]});
    workstation.sim().call_on_set(MEMBER_SET, "UpdateStackInstances", request).unwrap();
    finish_operations(&mut workstation.sim());
    assert!(has_role(&workstation.sim(), IRELAND));
    assert!(checks(&workstation, ["member-rollout"])[0].starts_with("ok "));
}

#[test]
fn a_new_account_whose_role_region_failed_is_named_and_another_regions_failure_is_no_fault_of_the_rollout() {
    for (denied, expected) in [(VIRGINIA, "ok "), (IRELAND, "failed The member stack in eu-west-1")] {
        let mut sim = with_member_set(Some(ROOT), IRELAND);
        let later = sim.create_account(ROOT, "later");
        sim.disable_region(&later, denied);
        finish_operations(&mut sim);
        let [rollout] = checks(&at_a_hub(sim), ["member-rollout"]);
        assert!(rollout.starts_with(expected), "{rollout}");
        assert_eq!(rollout.contains(&later), denied == IRELAND, "{rollout}");
    }
}
