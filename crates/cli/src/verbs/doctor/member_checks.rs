//! Whether other accounts can be read, and forward their events.

use std::collections::BTreeSet;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use stackmend_core::{
    model::{AccountId, AccountRegion, AccountState, Region},
    text::{count, list},
};
use stackmend_engine::Error;

use super::{Status, Verdict, rollout::Rollout, verdict};
use crate::{hub::Hub, view::names::Names};

/// Words from the patterns of the member template's two rules.
const MEMBER_RULES: [&str; 2] = ["No updates", "DeleteRole"];
pub const ACCOUNTS_AT_ONCE: usize = 8;

/// Where IAM's events appear, and where those of Organizations do.
fn global_regions(hub: &Hub) -> Result<[Region; 2]> {
    let [iam, organizations] = match hub.engine.settings.partition.as_str() {
        "aws-cn" => ["cn-north-1", "cn-northwest-1"],
        "aws-us-gov" => ["us-gov-west-1"; 2],
        _ => ["us-east-1"; 2],
    };
    Ok([iam.parse()?, organizations.parse()?])
}

pub async fn management(hub: &Hub, management: &AccountId) -> Result<Verdict> {
    let [_, region] = global_regions(hub)?;
    let remedy = format!("Deploy infra/management.yaml in account {management}, {region}.");
    if management.as_str() != hub.engine.settings.account {
        return Ok((
            Status::Skipped,
            format!("Only the management account can see this. If it is not done yet: {remedy}"),
        ));
    }
    let rules = hub.engine.aws.own_forwarding_rules(&region).await?;
    Ok(verdict(
        rules.iter().any(|pattern| pattern.contains("aws.organizations")),
        "Moves and closures are forwarded.",
        format!("Moves wait for the next sweep. {remedy}"),
    ))
}

/// The verdicts on roles and on forwarding, for each account and region with an instance or a listed stack.
pub async fn members(hub: &Hub, rollout: Option<&Rollout>) -> Result<[Verdict; 2]> {
    let (aws, [iam_region, _]) = (&hub.engine.aws, global_regions(hub)?);
    let forwards_iam = rollout.is_none_or(|rollout| rollout.reaches(&iam_region));
    let names = Names::from(aws.account_listing().await?);
    let active = names.accounts.values().filter(|account| account.state == AccountState::Active);
    let visit = async |account: AccountId| {
        let mut regions = match hub.engine.store.account_record(&account).await {
            // The check of the table names it.
            Err(Error::UnreadableItem(_)) => BTreeSet::new(),
            record => record?.watched_regions(),
        };
        regions.extend((forwards_iam && !regions.is_empty()).then(|| iam_region.clone()));
        let mut found = Vec::new();
        for region in regions {
            let place = AccountRegion { account: account.clone(), region };
            found.push((aws.member_forwarding_rules(&place).await, place));
        }
        anyhow::Ok(found)
    };
    let found: Vec<_> = stream::iter(active)
        .map(|account| visit(account.id.clone()))
        .buffered(ACCOUNTS_AT_ONCE)
        .try_concat()
        .await?;
    if found.is_empty() {
        let skipped =
            (Status::Skipped, "No instance has been seen yet. Run `stackmend run` first.".to_owned());
        return Ok([skipped.clone(), skipped]);
    }

    let (mut accounts, mut roleless, mut silent) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
    for (rules, AccountRegion { account, region }) in &found {
        let account = names.describe(account);
        accounts.insert(account.clone());
        match rules {
            Ok(rules)
                if MEMBER_RULES.iter().all(|words| rules.iter().any(|pattern| pattern.contains(words))) => {}
            Ok(_) => silent.push(format!("{account} {region}")),
            Err(error) if error.action == "sts:AssumeRole" => _ = roleless.insert(account),
            Err(error) => silent.push(format!("{account} {region} ({})", error.read_error().detail)),
        }
    }
    let roles = verdict(
        roleless.is_empty(),
        format!("The read role works in {}.", count(accounts.len(), "account")),
        format!(
            "The read role cannot be assumed in {}. Make the organization's root the hub's MemberTargets, and add \
             your own role to its OperatorPrincipals. If an SCP denies {iam_region}, see \"Regions\" in docs/install.md.",
            list(&roleless)
        ),
    );
    let remedy = format!(
        "Forwarding rules are missing or disabled in {}. Add the regions to the hub's MemberRegions, or enable the rules. \
         If an SCP denies a region, see \"Regions\" in docs/install.md.",
        list(&silent)
    );
    let iam = match forwards_iam {
        true => String::new(),
        false => format!(
            " The rollout leaves out {iam_region}, so deleted IAM resources wait for the drift sweep."
        ),
    };
    let forwarding = match roleless.len() == accounts.len() {
        true => (Status::Skipped, "It needs the read role.".into()),
        false => verdict(
            silent.is_empty(),
            format!("Every region that could be read forwards its events.{iam}"),
            remedy,
        ),
    };
    Ok([roles, forwarding])
}
