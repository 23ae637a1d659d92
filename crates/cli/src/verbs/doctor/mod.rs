//! `stackmend doctor`: finds what would otherwise fail in silence.

mod control_policies;
mod hub_checks;
mod keep_data;
mod member_checks;
mod plain_stacks;
mod rollout;

use anyhow::Result;
use serde::Serialize;
use stackmend_core::model::AccountId;

pub use self::keep_data::lacking_rights;
use self::rollout::Rollout;
use crate::{
    hub::{Hub, HubArgs, MemberRole},
    view::{
        output::{Output, Page},
        terminal::Progress,
    },
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    role: MemberRole,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Status {
    Ok,
    Failed,
    /// It cannot be seen from this account.
    Skipped,
}

/// Unless it is ok, the text says what to do.
type Verdict = (Status, String);

fn verdict(is_ok: bool, ok: impl Into<String>, remedy: impl Into<String>) -> Verdict {
    if is_ok { (Status::Ok, ok.into()) } else { (Status::Failed, remedy.into()) }
}

fn unchecked(error: &anyhow::Error) -> Verdict {
    (Status::Failed, format!("It could not be checked: {error}."))
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    status: Status,
    detail: String,
}

#[derive(Serialize)]
pub struct Diagnosis {
    checks: Vec<Check>,
}

pub async fn run(hub: &HubArgs, Args { role }: Args) -> Result<Diagnosis> {
    let hub = &hub.deployed().await?.reading_members_as(role);
    let _progress = Progress::new(&hub.engine, "Checking");
    let checked = |result: Result<Verdict>| result.unwrap_or_else(|error| unchecked(&error));
    let management = hub.engine.aws.management_account().await.map_err(anyhow::Error::from);
    let other_regions = match &management {
        Ok(management) => hub_checks::other_regions(hub, management).await,
        Err(error) => (Status::Skipped, unchecked(error).1),
    };
    let [trusted_access, delegation, stack_sets, management_forwarding, rollout, roles, forwarding, policies] =
        match management {
            Ok(management) => Box::pin(in_the_organization(hub, &management)).await,
            Err(error) => std::array::from_fn(|_| unchecked(&error)),
        };
    let results = [
        ("trusted-access", trusted_access),
        ("delegated-administrator", delegation),
        ("stack-sets", stack_sets),
        ("other-regions", other_regions),
        ("bus", checked(hub_checks::bus(hub).await)),
        ("trail", checked(hub_checks::trail(hub).await)),
        ("management-forwarding", management_forwarding),
        ("member-rollout", rollout),
        ("member-roles", roles),
        ("member-forwarding", forwarding),
        ("service-control-policies", policies),
        ("subscription", checked(hub_checks::subscription(hub).await)),
        ("dead-letters", checked(hub_checks::dead_letters(hub).await)),
        ("sweep", checked(hub_checks::sweep(hub).await)),
        ("table", checked(hub_checks::table(hub).await)),
    ];
    let plain_stacks =
        Box::pin(plain_stacks::check(hub)).await.transpose().map(|it| ("plain-stacks", checked(it)));
    let keep_data = async {
        let Some(current) = hub.engine.store.latest_policy().await?.last_in_force() else { return Ok(None) };
        keep_data::check(&hub.engine, &current.policy, usize::MAX).await
    };
    let keep_data = Box::pin(keep_data).await.transpose().map(|it| ("keep-data", checked(it)));
    let checks = results.into_iter().chain(plain_stacks).chain(keep_data);
    Ok(Diagnosis { checks: checks.map(|(name, (status, detail))| Check { name, status, detail }).collect() })
}

/// The checks that depend on the hub's place in the organization.
async fn in_the_organization(hub: &Hub, management: &AccountId) -> [Verdict; 8] {
    let delegation = hub_checks::delegation(hub, management).await;
    let is_no_delegate = matches!(delegation, Ok((Status::Failed, _)));
    // AWS refuses such an account as if a permission were missing, and granting one would not help.
    let failed = |error: &anyhow::Error| match is_no_delegate {
        true => (Status::Skipped, "It can be checked once the hub is a delegated administrator.".into()),
        false => unchecked(error),
    };
    let rollout = Rollout::read(hub, management).await;
    let [roles, forwarding] = member_checks::members(hub, rollout.as_ref().ok().and_then(Option::as_ref))
        .await
        .unwrap_or_else(|error| [failed(&error), failed(&error)]);
    [
        hub_checks::trusted_access(hub, management).await.unwrap_or_else(|error| failed(&error)),
        delegation.unwrap_or_else(|error| unchecked(&error)),
        hub_checks::stack_sets(hub, management).await.unwrap_or_else(|error| failed(&error)),
        member_checks::management(hub, management).await.unwrap_or_else(|error| unchecked(&error)),
        rollout.map_or_else(|error| failed(&error), |rollout| rollout::check(hub, rollout.as_ref())),
        roles,
        forwarding,
        control_policies::check(hub, management).await.unwrap_or_else(|error| failed(&error)),
    ]
}

impl Output for Diagnosis {
    fn write(&self, page: &mut Page) {
        for Check { name, status, detail } in &self.checks {
            match status {
                Status::Ok => page.line(format!("ok       {name}: {detail}")),
                Status::Skipped => page.line(format!("skipped  {name}: {detail}")),
                Status::Failed => page.warning(format!("FAILED   {name}: {detail}")),
            }
        }
    }

    fn exit_code(&self) -> u8 {
        self.checks.iter().any(|check| check.status == Status::Failed).into()
    }
}
