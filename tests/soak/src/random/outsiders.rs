//! What other people do to the organization. Each deed is skipped where AWS would refuse it.

use fastrand::Rng;
use jiff::SignedDuration;
use serde_json::{Value, json};
use stackmend_sim::{AccountState, At, MemberRole, ROOT, SetUpdate, Sim, Skip};

use super::{chance, organization::Cast, pick};
use crate::{
    REGIONS,
    policy::LISTED_STACK,
    templates::{
        CHILD, DENIAL, FOREIGN, LABEL, RELEASE, SECRET, TIER, VALUE, child_template, child_url, importer,
    },
};

/// Does one thing, and says what.
pub fn meddle(sim: &mut Sim, cast: &mut Cast, rng: &mut Rng) -> Option<String> {
    match rng.u8(..100) {
        ..36 => change_membership(sim, cast, rng),
        36..70 => change_set(sim, cast, rng),
        _ => change_stack(sim, cast, rng),
    }
}

fn change_membership(sim: &mut Sim, cast: &mut Cast, rng: &mut Rng) -> Option<String> {
    let account = pick(rng, &cast.accounts).clone();
    let to = if chance(rng, 15) { ROOT } else { pick(rng, &cast.ous) };
    let (parent, state) = (sim.account(&account).parent.clone()?, sim.account(&account).state);
    let deed = match (rng.u8(..20), state) {
        (_, AccountState::Suspended) => {
            sim.set_account_state(&account, AccountState::Active);
            "reinstate"
        }
        (_, AccountState::Closed | AccountState::PendingClosure) => return None,
        (..=1, _) => {
            sim.close_account(&account);
            "close"
        }
        (2, _) => {
            sim.leave_organization(&account);
            "leave"
        }
        (3, _) => {
            sim.suspend_account(&account);
            "suspend"
        }
        (4 | 5, _) => {
            let account = sim.create_account(to, "newcomer");
            cast.accounts.push(account.clone());
            return Some(format!("join: {account} in {to}"));
        }
        (6 | 7, _) if parent != to => {
            let movers: Vec<_> = (sim.accounts())
                .filter(|other| other.parent.as_ref() == Some(&parent) && other.state == state)
                .map(|other| other.id.clone())
                .filter(|id| cast.accounts.contains(id))
                .collect();
            movers.iter().for_each(|mover| sim.move_account(mover, to));
            return Some(format!("move-all: {movers:?} to {to}"));
        }
        _ if parent != to => {
            sim.move_account(&account, to);
            return Some(format!("move: {account} to {to}"));
        }
        _ => return None,
    };
    Some(format!("{deed}: {account}"))
}

/// An instance with a stack, in an account that is in order.
pub fn some_instance(sim: &Sim, set: &str, rng: &mut Rng) -> Option<(String, String)> {
    let is_usable = |account: &str, region: &str| {
        let member = sim.account(account);
        let is_settled = sim.stack((set, account, region)).is_some_and(|s| s.status.ends_with("_COMPLETE"));
        is_settled && member.parent.is_some() && member.state == AccountState::Active
    };
    let usable: Vec<_> = sim.set(set).instances().filter(|i| is_usable(&i.account, &i.region)).collect();
    rng.choice(usable).map(|instance| (instance.account.clone(), instance.region.clone()))
}

fn change_set(sim: &mut Sim, cast: &Cast, rng: &mut Rng) -> Option<String> {
    let (name, contents) = pick(rng, &cast.sets);
    let (account, region) = some_instance(sim, name, rng).filter(|_| !sim.set(name).is_busy())?;
    let at: At = (name, &account, &region);
    let number = rng.u32(1..1000);
    let update = match rng.u8(..6) {
        0 | 2 => SetUpdate::new().template(&contents.template(name, number)),
        1 => SetUpdate::new().parameter(LABEL, &format!("{VALUE}{name}-{number}")),
        _ => SetUpdate::new().parameter(RELEASE, &format!("{VALUE}release-{number}")),
    };
    let recorded_ou = sim.instance(at)?.ou.clone();
    let is_addressable = recorded_ou.is_empty()
        || sim.set(name).targets.contains_key(&recorded_ou)
            && sim.ancestry(&account).contains(&&*recorded_ou);
    let deed = match rng.u8(..24) {
        ..=6 => {
            sim.skip_updates(at, *pick(rng, &[Skip::Once, Skip::Always]));
            sim.update_set(name, update);
            "missed-update"
        }
        7 | 8 if is_addressable => {
            let targets: Vec<&str> = [&recorded_ou, &account].map(String::as_str).into();
            sim.update_set(name, update.only(&targets[usize::from(recorded_ou.is_empty())..], &[&region]));
            "staged-update"
        }
        9 | 10 => {
            // The reason quotes a value, as AWS's do. After the update, only the default can still be read.
            let parameters = &sim.stack(at)?.parameters;
            let value = parameters[*pick(rng, &[RELEASE, TIER, SECRET])].clone();
            let causes = ["Rate exceeded", &format!("Denied by a {DENIAL}"), &resource_error(rng)];
            let cause = *pick(rng, &causes);
            // The same reason fails the account's plain stacks, about which AWS would quote no value of a set's.
            let has_plain_stack = sim.stacks(&account).any(|stack| stack.name == LISTED_STACK);
            let reason = if has_plain_stack { cause.into() } else { format!("{cause} for {value}") };
            sim.fail_deployments(&account, &reason);
            let failing = account.clone();
            sim.after(SignedDuration::from_secs(rng.i64(60..400)), move |sim| {
                sim.allow_deployments(&failing)
            });
            sim.update_set(name, update);
            "failing-update"
        }
        11..=14 if is_addressable => {
            let key = *pick(rng, &[RELEASE, RELEASE, TIER, SECRET]);
            sim.set_override(at, key, &format!("{FOREIGN}{number}"));
            "override"
        }
        15 | 20 | 21 if is_addressable => {
            sim.remove_instance(at, rng.bool());
            "remove-instance"
        }
        16 if is_addressable && !recorded_ou.is_empty() => {
            sim.remove_target(name, &recorded_ou, rng.bool());
            "remove-target"
        }
        22 if is_addressable && !recorded_ou.is_empty() => {
            let mut request = in_whole_ou(&recorded_ou, &region);
            request["RetainStacks"] = false.into();
            sim.call_on_set(name, "DeleteStackInstances", request).ok()?;
            "remove-region"
        }
        23 if is_addressable && !recorded_ou.is_empty() => {
            // As Terraform does, it sends its own overrides and so drops all others.
            let mut request = in_whole_ou(&recorded_ou, &region);
            request["ParameterOverrides"] = json!([{"ParameterKey": pick(rng, &[RELEASE, TIER]), "ParameterValue": format!("{FOREIGN}{number}")}]);
            sim.call_on_set(name, "UpdateStackInstances", request).ok()?;
            "override-all"
        }
        17 | 18 => {
            let targets = if sim.set(name).service_managed { &cast.ous } else { &cast.accounts };
            let target = pick(rng, targets);
            sim.add_targets(name, &[target], &[*pick(rng, &REGIONS)]);
            return Some(format!("add-target: {name} to {target}"));
        }
        19 => {
            sim.occupy(name, SignedDuration::from_secs(rng.i64(30..600)));
            "occupy"
        }
        _ => return None,
    };
    Some(format!("{deed}: {at:?}"))
}

fn in_whole_ou(ou: &str, region: &str) -> Value {
    json!({"DeploymentTargets": {"OrganizationalUnitIds": [ou]}, "Regions": [region]})
}

/// A resource handler's own error. Most use words with which StackSets describes trouble with an account.
pub fn resource_error(rng: &mut Rng) -> String {
    let messages = [
        "Scanning is not enabled",
        "The schedule is suspended",
        "The target should have a role with trust relationship to the service",
        "The feature needs an opt-in",
        "Invalid request provided",
    ];
    format!(
        "ResourceLogicalId:Rule, ResourceType:AWS::Events::Rule, \
         ResourceStatusReason:Resource handler returned message: \"{}\"",
        pick(rng, &messages)
    )
}

/// To ten years, which no template has.
pub fn lengthen_retention(sim: &mut Sim, at: At) -> Option<&'static str> {
    sim.resource(at, "Logs")?;
    sim.hotfix(at, "Logs", "RetentionInDays", 3653);
    Some("hotfix-retention")
}

fn change_stack(sim: &mut Sim, cast: &Cast, rng: &mut Rng) -> Option<String> {
    let (name, _) = pick(rng, &cast.sets);
    let (account, region) = some_instance(sim, name, rng)?;
    let at: At = (name, &account, &region);
    let resource = *pick(rng, &["Main", "Rule"]);
    let has = |logical_id: &str| sim.resource(at, logical_id).is_some();
    let deed = match rng.u8(..28) {
        ..=13 if has(CHILD) => {
            sim.register_template(&child_url(name), &child_template(rng.u32(1..1000)));
            "change-nested-file"
        }
        ..=3 | 20 | 21 if has("Logs") => lengthen_retention(sim, at)?,
        20..=23 => {
            sim.resource(at, "Rule")?;
            sim.hotfix(at, "Rule", "ScheduleExpression", "rate(5 minutes)");
            "hotfix"
        }
        24.. if !sim.set(name).is_busy() => {
            let stack = sim.stack(at)?.id.clone();
            sim.fail_rollback(at, "Rule", "The rule's target does not exist");
            // Mostly, someone has seen to the cause by the time that the rollback is continued.
            if chance(rng, 70) {
                sim.unblock_rollback(&stack);
            }
            "fail-rollback"
        }
        ..=9 => {
            sim.resource(at, resource)?;
            if resource == "Main" && sim.resource(at, "Rule").is_some() && chance(rng, 30) {
                sim.hotfix(at, "Rule", "ScheduleExpression", "rate(5 minutes)");
            }
            sim.janitor_delete(at, resource);
            "janitor"
        }
        10..=15 if !sim.stack(at)?.termination_protection && !sim.is_imported(sim.stack(at)?) => {
            sim.delete_stack(at);
            "delete-stack"
        }
        16 | 17 => {
            sim.set_termination_protection(at, true);
            "protect-stack"
        }
        19 if !sim.is_imported(sim.stack(at)?) && sim.account(&account).deployment_failure.is_none() => {
            sim.add_stack(&account, &region, &format!("user-of-{name}"), &importer(name));
            "import"
        }
        18 => {
            sim.remove_role(&account, MemberRole::Repair);
            "remove-repair-role"
        }
        _ => return None,
    };
    Some(format!("{deed}: {at:?}"))
}
