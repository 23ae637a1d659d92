//! The StackSet with which the hub rolls out the member template. Its faults do not fail a deploy.

use std::collections::BTreeSet;

use anyhow::Result;
use stackmend_core::{
    model::{AccountId, Instance, InstanceState, OuId, Region, StackSet},
    text::list,
};

use super::{Status, Verdict, verdict};
use crate::{hub::Hub, view::names::Names};

pub struct Rollout {
    set: StackSet,
    instances: Vec<Instance>,
    names: Names,
}

impl Rollout {
    /// None where the hub was deployed without MemberTargets.
    pub async fn read(hub: &Hub, management: &AccountId) -> Result<Option<Self>> {
        let (aws, settings) = (&hub.engine.aws, &hub.engine.settings);
        let name = format!("{}-member-{}", settings.name, settings.region);
        let Some(named) = aws.sets(management).await?.into_iter().find(|set| set.id.name() == name) else {
            return Ok(None);
        };
        let Some(mut set) = aws.set(&named).await? else { return Ok(None) };
        aws.read_target_regions(&mut set).await?;
        let (mut instances, mut token) = aws.instances_page(&named, None, None).await?;
        while token.is_some() {
            let page;
            (page, token) = aws.instances_page(&named, None, token.as_deref()).await?;
            instances.extend(page);
        }
        Ok(Some(Self { set, instances, names: Names::if_readable(&hub.engine).await }))
    }

    pub fn reaches(&self, region: &Region) -> bool {
        self.set.targets.values().any(|regions| regions.contains(region))
    }

    fn too_narrow(&self) -> Option<String> {
        let loses_roles = self.set.service_managed
            && !self.set.retains_stacks
            && !self.set.targets.keys().any(OuId::is_root);
        loses_roles.then(|| {
            "An account that is moved out of the hub's MemberTargets loses the read role, and without that role \
             the removal of its stacks is held. Deploy the hub again with the organization's root as MemberTargets."
                .into()
        })
    }

    fn without_roles(&self, hub_region: &str) -> Option<String> {
        let region: Region = self.set.parameters.get("RoleRegion")?.parse().ok()?;
        if !self.reaches(&region) {
            return Some(format!(
                "No account gets the member roles, since they belong in {region}. Add it to the hub's MemberRegions."
            ));
        }
        let has_failed = |instance: &&Instance| {
            instance.region == region
                && matches!(instance.state, InstanceState::Failed | InstanceState::Cancelled)
        };
        let failed: BTreeSet<_> =
            self.instances.iter().filter(has_failed).map(|it| self.names.describe(&it.account)).collect();
        let ous: Vec<_> = self.set.targets.keys().map(OuId::as_str).collect();
        (!failed.is_empty()).then(|| {
            format!(
                "The member stack in {region}, which holds the roles, failed in {}. A change of MemberRoleRegion does \
                 that, and so can an SCP that denies any region of the rollout; the stack instances show the \
                 reason, and \"Regions\" in docs/install.md the remedy. Once the cause is gone, run \
                 `aws cloudformation update-stack-instances --region {hub_region} --stack-set-name {} \
                 --call-as {} --deployment-targets OrganizationalUnitIds={} --regions {region} \
                 --operation-preferences FailureTolerancePercentage=100,MaxConcurrentPercentage=100`.",
                list(&failed),
                self.set.set.id.name(),
                if self.set.set.delegated { "DELEGATED_ADMIN" } else { "SELF" },
                ous.join(","),
            )
        })
    }
}

pub fn check(hub: &Hub, rollout: Option<&Rollout>) -> Verdict {
    let Some(rollout) = rollout else {
        let advice = "The hub does not roll out the member template. Keep it in accounts that leave a set's targets, \
                      since the removal of their stacks needs its read role.";
        return (Status::Skipped, advice.into());
    };
    let problems = [rollout.too_narrow(), rollout.without_roles(&hub.engine.settings.region)];
    let problems: Vec<_> = problems.into_iter().flatten().collect();
    verdict(
        problems.is_empty(),
        "Accounts keep the member roles wherever they are moved.",
        problems.join(" "),
    )
}
