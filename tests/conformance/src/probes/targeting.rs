//! Which instances a request reaches, and which OUs a set targets.

use anyhow::{Context, Result};
use aws_sdk_cloudformation::types::{AutoDeployment, DeploymentTargets};

use super::{either, probes, unless_invalid};
use crate::lab::{Lab, state_of};

probes! {
    recorded_ou: "An instance is recorded under the OU that was named, not under the account's parent."
        => ["the named OU"];
    intersection_spares_others: "An INTERSECTION delete leaves the OU's other accounts alone." => ["CURRENT"];
    intersection_skips_outsiders: "An INTERSECTION create skips an account outside the OU." => ["no instance"];
    create_adds_target: "A create makes its OU a target, with the regions that it named."
        => ["a target, in the region"];
    drop_target: "An unfiltered delete on an OU with no instance drops it from the targets." => ["dropped"];
    move_leaves_instance: "Without auto-deployment, a move leaves the instance as it was recorded."
        => ["CURRENT, under the old OU"];
    auto_deployment: "Auto-deployment removes the instance of an account that leaves, and creates it on return."
        => ["removed, then CURRENT"];
}

async fn recorded_ou(lab: &Lab) -> Result<String> {
    let set = lab.set(lab.empty_ou().await?).await?;
    lab.move_account(&lab.ou_under(&set.ou).await?).await?;
    set.deploy().await?;
    let recorded = set.instance().await?.and_then(|instance| instance.organizational_unit_id);
    Ok(either(recorded.as_ref() == Some(&set.ou), "the named OU", &format!("{recorded:?}")))
}

async fn intersection_spares_others(lab: &Lab) -> Result<String> {
    let mut set = lab.deployed_set().await?;
    // The one other account that is sure to exist. Such a set never has a stack in it.
    set.account = &lab.membership()?.management;
    if let Some(reply) = unless_invalid(set.delete(false).send().await)? {
        set.ending(reply.operation_id).await?;
    }
    set.state().await
}

async fn intersection_skips_outsiders(lab: &Lab) -> Result<String> {
    let set = lab.set(lab.empty_ou().await?).await?;
    if let Some(reply) = unless_invalid(set.create().send().await)? {
        set.ending(reply.operation_id).await?;
    }
    set.state().await
}

async fn create_adds_target(lab: &Lab) -> Result<String> {
    let set = lab.deployed_set().await?;
    let request = lab.hub.list_stack_set_auto_deployment_targets().stack_set_name(&set.name);
    let (mut regions, mut token) = (Vec::new(), None);
    loop {
        let page = request.clone().set_next_token(token).send().await?;
        let of_ou = page.summaries().iter().filter(|target| target.organizational_unit_id() == Some(&set.ou));
        regions.extend(of_ou.flat_map(|target| target.regions().to_vec()));
        token = page.next_token.filter(|token| !token.is_empty());
        if token.is_none() {
            break;
        }
    }
    let regions = either(regions == [lab.region.as_str()], "the region", &format!("{regions:?}"));
    Ok(format!("{}, in {regions}", either(set.is_target().await?, "a target", "no target")))
}

async fn drop_target(lab: &Lab) -> Result<String> {
    let set = lab.set(lab.empty_ou().await?).await?;
    let whole_ou = DeploymentTargets::builder().organizational_unit_ids(&set.ou).build();
    set.succeeds(set.create().deployment_targets(whole_ou.clone()).send().await?.operation_id).await?;
    if !set.is_target().await? {
        return Ok("never a target".into());
    }
    set.succeeds(set.delete(true).deployment_targets(whole_ou).send().await?.operation_id).await?;
    Ok(either(set.is_target().await?, "still a target", "dropped"))
}

async fn move_leaves_instance(lab: &Lab) -> Result<String> {
    let set = lab.deployed_set().await?;
    lab.ou_with_account().await?;
    set.becomes_idle().await?;
    let instance = set.instance().await?.context("the instance is gone")?;
    let ou = either(instance.organizational_unit_id() == Some(&set.ou), "the old OU", "another OU");
    Ok(format!("{}, under {ou}", state_of(&instance)))
}

async fn auto_deployment(lab: &Lab) -> Result<String> {
    let on = AutoDeployment::builder().enabled(true).retain_stacks_on_account_removal(false).build();
    let set = lab.set_with(lab.ou_with_account().await?, |request| request.auto_deployment(on)).await?;
    set.deploy().await?;
    lab.ou_with_account().await?;
    lab.pace.until("the removal", async || Ok(set.instance().await?.is_none().then_some(()))).await?;
    set.becomes_idle().await?;
    lab.move_account(&set.ou).await?;
    lab.pace.until("the new instance", async || set.instance().await).await?;
    set.becomes_idle().await?;
    Ok(format!("removed, then {}", set.state().await?))
}
