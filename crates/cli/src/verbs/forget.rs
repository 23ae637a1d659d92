//! `stackmend forget`.

use anyhow::{Result, bail};
use serde::Serialize;
use stackmend_core::{
    events::input::approval_reason,
    finding::{Finding, FindingKey, InstanceRecord, Outcome},
    model::{AccountId, AccountRegion, Digest, Kind, Owner, Region, SetName, StackId},
    text::count,
};
use stackmend_engine::{Engine, table::Write};

use crate::{
    accounts::{self, AccountArg},
    hub::HubArgs,
    view::{
        names::OwnerFields,
        output::{Output, Page},
        terminal::Consent,
    },
};

#[derive(clap::Args)]
#[group(id = "entries", required = true, multiple = true, args = ["names", "accounts"])]
pub struct Args {
    /// A resource's physical id, or a stack's name or id, as `stackmend status` shows them
    #[arg(value_name = "ID")]
    names: Vec<String>,
    /// Only the entries in this account, by id or name. With no ID, all of them. Can be repeated
    #[arg(long = "account", value_name = "ACCOUNT")]
    accounts: Vec<AccountArg>,
    /// Only the entries that this StackSet left
    #[arg(long = "set", value_name = "NAME", value_delimiter = ',')]
    sets: Vec<SetName>,
    /// Why, for the history
    #[arg(long, value_parser = approval_reason)]
    reason: Option<String>,
    #[command(flatten)]
    consent: Consent,
}

#[derive(Serialize)]
pub struct Forgotten {
    forgotten: Vec<Entry>,
}

#[derive(Serialize)]
struct Entry {
    #[serde(flatten)]
    owner: OwnerFields,
    account: AccountId,
    region: Region,
    r#type: String,
    physical_id: Option<String>,
    /// Without the physical id of a resource, which the history must not hold.
    #[serde(skip)]
    label: String,
    #[serde(skip)]
    stack: Option<StackId>,
    #[serde(skip)]
    deletion: (Digest, Write),
}

impl Entry {
    fn has_name(&self, name: &str) -> bool {
        self.physical_id.as_deref() == Some(name)
            || self.stack.as_ref().is_some_and(|it| it.stack_name() == name)
    }

    fn line(&self) -> String {
        let id = self.physical_id.as_ref().filter(|_| self.stack.is_none()).map(|id| format!(": {id}"));
        format!(
            "{} in {} {}, {}{}",
            self.owner.0.label(),
            self.account,
            self.region,
            self.label,
            id.unwrap_or_default()
        )
    }
}

async fn entries(engine: &Engine) -> Result<Vec<Entry>> {
    let (stacks, resources) = engine.store.ledger_entries().await?;
    let entry =
        |set: &Owner, AccountRegion { account, region }, (r#type, physical_id), label, stack, deletion| {
            Entry {
                owner: OwnerFields(set.clone()),
                account,
                region,
                r#type,
                physical_id,
                label,
                stack,
                deletion,
            }
        };
    let of_stacks = stacks.iter().map(|it| {
        let what = ("AWS::CloudFormation::Stack".into(), Some(it.stack.to_string()));
        let (label, deletion) =
            (format!("the stack {}", it.stack.stack_name()), (Digest::of(&it.value), it.deletion()));
        entry(&it.set, it.place.clone(), what, label, Some(it.stack.clone()), deletion)
    });
    let of_resources = resources.iter().map(|it| {
        let what = (it.resource.type_name.clone(), it.resource.physical_id.clone());
        entry(
            &it.set,
            it.place.clone(),
            what,
            it.resource.to_string(),
            None,
            (Digest::of(&it.value), it.deletion()),
        )
    });
    Ok(of_stacks.chain(of_resources).collect())
}

pub async fn run(hub: &HubArgs, args: Args) -> Result<Forgotten> {
    let hub = hub.deployed().await?;
    let (engine, accounts) = (&hub.engine, accounts::resolve(&hub.engine, &args.accounts).await?);
    let mut chosen = entries(engine).await?;
    chosen.retain(|it| {
        (args.names.is_empty() || args.names.iter().any(|name| it.has_name(name.trim())))
            && (accounts.is_empty() || accounts.contains(&it.account))
            && (args.sets.is_empty()
                || args.sets.iter().any(|set| it.owner.0.set_name() == Some(set.as_str())))
    });
    let unmatched = args.names.iter().find(|name| !chosen.iter().any(|it| it.has_name(name.trim())));
    if unmatched.is_some() || chosen.is_empty() {
        let named = unmatched.map(|name| format!(" for {name:?}")).unwrap_or_default();
        bail!(
            "nothing was forgotten: the ledger has no entry{named} that passes the filters. `stackmend status` lists them"
        );
    }
    Page::aside(|page| {
        chosen.iter().for_each(|entry| page.line(entry.line()));
        page.line("No guard will then look after these, and `protect-list` leaves out the resources. Nothing in AWS is changed.");
    });
    args.consent.ask("Take these out of the ledger?")?;

    let policy_version = engine.store.policy_version(None).await?.map_or(0, |it| it.version);
    for Entry { owner: OwnerFields(owner), account, region, label, stack, deletion, .. } in &chosen {
        let place = Some(AccountRegion { account: account.clone(), region: region.clone() });
        let key =
            FindingKey { owner: owner.clone(), place, kind: Kind::LeftBehind, target: None, cause: None };
        let mut finding = Finding::new(key, format!("The ledger had {label}."), &());
        (finding.approver, finding.approval_reason) = (Some(hub.caller.clone()), args.reason.clone());
        // The history goes first, so that no entry leaves without a trace.
        engine.store.enter_in_history(finding, Outcome::Forgotten, &deletion.0, policy_version).await?;
        if let Some(stack) = stack {
            let let_go =
                |record: &mut InstanceRecord| record.former_stacks.retain(|it| it.stack.id != *stack);
            engine.store.update_account_file(account, |file| file.change(owner, region, let_go)).await?;
        }
        engine.store.write_all([deletion.1.clone()]).await?;
    }
    Ok(Forgotten { forgotten: chosen })
}

impl Output for Forgotten {
    fn write(&self, page: &mut Page) {
        page.line(format!("Took {} out of the ledger.", count(self.forgotten.len(), "item")));
    }
}
