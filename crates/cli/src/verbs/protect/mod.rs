//! `stackmend protect-list`.

mod account;
mod janitors;
mod stacks;

use std::collections::BTreeSet;

use anyhow::{Context as _, Result, bail, ensure};
use futures::{StreamExt, stream};
use serde::Serialize;
use stackmend_core::{
    model::{Account, AccountId, AccountState, Depth, ErrorKind, Region, Scope},
    text::list,
};
use stackmend_engine::{aws::CallError, observe::Context};

use self::{account::Covered, stacks::KnownStacks};
use crate::{
    examination,
    filters::{FilterArgs, in_terms_of_options},
    hub::{HubArgs, MemberRole},
    view::{
        names::{Names, OwnerFields},
        output::{Format, Output, Page, note},
        terminal::Progress,
    },
};

const STACK_TYPE: &str = "AWS::CloudFormation::Stack";
const ACCOUNTS_AT_ONCE: usize = 8;
const NO_PARTIAL_LIST: &str = "no list is given, because a janitor would delete what it lacks";

#[derive(Clone, Copy, clap::ValueEnum)]
enum Janitor {
    AwsNuke,
    Custodian,
}

#[derive(clap::Args)]
pub struct Args {
    /// Whose format the text has
    #[arg(long, default_value = "aws-nuke", ignore_case = true)]
    format: Janitor,
    /// Cover every stack, as is the default, even where there is no StackSet and no hub
    #[arg(long, conflicts_with_all = ["sets", "stacks"])]
    all_stacks: bool,
    #[command(flatten)]
    filters: FilterArgs,
    #[command(flatten)]
    member_role: MemberRole,
}

#[derive(Default, Serialize)]
pub struct ProtectList {
    resources: Vec<Owned>,
    /// A janitor may visit these and no others.
    accounts: Vec<Covered>,
    left_out: Vec<LeftOut>,
    #[serde(skip)]
    document: String,
}

#[derive(Serialize)]
struct Owned {
    #[serde(flatten)]
    owner: OwnerFields,
    account: AccountId,
    region: Region,
    r#type: String,
    physical_id: String,
    /// The name of the stack that a retained resource has left.
    retained_from: Option<String>,
}

#[derive(Serialize)]
struct LeftOut {
    account: AccountId,
    reason: String,
}

pub async fn run(hub: &HubArgs, args: Args, output: Format) -> Result<ProtectList> {
    // A janitor's own format can keep it out of an account. A program that reads the JSON may not look.
    let janitor = (output != Format::Json).then_some(args.format);
    let mut found = Box::pin(read(hub, args, janitor.is_some())).await.context(NO_PARTIAL_LIST)?;
    found.document = match janitor {
        Some(Janitor::AwsNuke) => {
            found
                .note_types(Owned::is_named_by_nuke, "are protected only where they carry their stack's tag");
            janitors::aws_nuke(&found).context(NO_PARTIAL_LIST)?
        }
        Some(Janitor::Custodian) => {
            found
                .note_types(|it| it.custodian_type().is_some(), "are listed under their CloudFormation type");
            janitors::custodian(&found)
        }
        None => String::new(),
    };
    Ok(found)
}

/// Never empty.
async fn read(hub: &HubArgs, args: Args, may_leave_out: bool) -> Result<ProtectList> {
    let hub = hub.deployed_or_absent("a ledger of what removals kept").await?;
    let hub = hub.reading_members_as(args.member_role);
    // What stacks own does not depend on the policy, nor on any other item but the ledger.
    let engine = &hub.engine.clone().without_table();
    let context = Context::load(engine).await?;
    let filters = args.filters.clone().resolve(engine).await?;
    let scope = context.scope_of(engine, filters, Depth::Instances).await.map_err(in_terms_of_options)?;
    let mut of_sets = Scope { stacks: None, ..scope.clone() };
    // With neither a set nor a hub, this is most likely the wrong account or region. Named, the sets may be none.
    if scope.sets.is_none() && (args.all_stacks || hub.no_table.is_none()) {
        of_sets.sets = Some(context.sets(engine).await?.into_iter().collect());
    }
    let (survey, names) = examination::inventory(engine, &context, of_sets).await?;
    let mut known = KnownStacks::of_sets(&survey)?;
    let ledger =
        || async { hub.engine.store.whole_ledger().await.context("the hub's ledger cannot be read") };
    known.add_released(&scope, &ledger().await?)?;

    let (mut accounts, mut found) = (stacks::accounts_in_scope(&survey)?, ProtectList::default());
    // Being listed lets a janitor in.
    let management = &context.management_account;
    if scope.accounts.is_none() && known.of(management).is_empty() {
        found.left_out.extend(accounts.extract_if(.., |it| it.id == *management).map(|it| LeftOut {
            account: it.id,
            reason: "it is the management account, and --account does not name it".into(),
        }));
    }
    let progress = Progress::new(engine, "Reading accounts");
    let (scope, known) = (&scope, &known);
    let mut reads = stream::iter(&accounts)
        .map(|it| async move { (it, account::read(engine, scope, &it.id, known.of(&it.id)).await) })
        .buffered(ACCOUNTS_AT_ONCE)
        .enumerate();
    while let Some((done, (account, read))) = progress.during(reads.next()).await {
        progress.set("Reading accounts", done + 1, accounts.len());
        match read {
            Ok((covered, resources)) => {
                found.accounts.push(covered);
                found.resources.extend(resources);
            }
            Err(error) => {
                let is_expected = is_shut_out(&error) && has_no_role(account, known);
                if scope.accounts.is_some() || !(may_leave_out || is_expected) {
                    return Err(error).context(format!("{} cannot be read", names.describe(&account.id)));
                }
                found.left_out.push(LeftOut { account: account.id.clone(), reason: error.to_string() });
            }
        }
    }
    drop(progress);

    // Read again, since a resource may have left its stack in the meantime.
    found.resources.extend(stacks::retained(scope, &ledger().await?, &found.accounts));
    if scope.sets.is_some() {
        let with_resources: BTreeSet<_> = found.resources.iter().map(|it| &it.account).collect();
        found.accounts.retain(|it| with_resources.contains(&it.account));
    }
    let unread = found.left_out.iter().find(|it| it.account != *management);
    if let Some(LeftOut { account, reason }) = unread.filter(|_| found.resources.is_empty()) {
        bail!("no stack was found, and {} cannot be read: {reason}", names.describe(account));
    }
    if let Err(idle) = stacks::require_each_filter_to_select(scope, &names, &found.resources) {
        // Where this refuses too, it has a suggestion.
        args.filters.scope(engine, &context, Depth::Instances).await?;
        return Err(idle);
    }
    ensure!(
        !found.resources.is_empty(),
        "these accounts have no stack that exists and can be reached. Check --region, --profile and any filters"
    );
    found.note_gaps(scope, &names);
    if !survey.busy.is_empty() {
        let busy = list(survey.busy.iter().map(|set| set.id.name()));
        note(format!(
            "note: an operation is running on {busy}, and may create or retain what this list lacks."
        ));
    }
    Ok(found)
}

fn is_shut_out(error: &CallError) -> bool {
    error.kind == ErrorKind::Unauthenticated
        || error.kind == ErrorKind::Denied && error.action == "sts:AssumeRole"
}

/// Only a self-managed set's instance says that an account outside the organization should still be in reach.
fn has_no_role(account: &Account, known: &KnownStacks) -> bool {
    match account.state {
        AccountState::Active => false,
        AccountState::Inactive | AccountState::Closed => true,
        AccountState::Left => !known.with_self_managed.contains(&account.id),
    }
}

impl ProtectList {
    fn note_types(&self, is_named: impl Fn(&Owned) -> bool, fate: &str) {
        let unnamed: BTreeSet<_> =
            self.resources.iter().filter(|owned| !is_named(owned)).map(|owned| &owned.r#type).collect();
        if !unnamed.is_empty() {
            note(format!("note: resources of these types {fate}: {}", list(unnamed)));
        }
    }

    fn note_gaps(&self, scope: &Scope, names: &Names) {
        for LeftOut { account, reason } in &self.left_out {
            let account = names.describe(account);
            note(format!("note: keep the janitor out of {account}, which is not listed: {reason}."));
        }
        let unread: BTreeSet<_> = self.accounts.iter().flat_map(|it| &it.unread_regions).collect();
        for (region, why) in unread {
            let accounts = self.accounts.iter().filter(|it| it.unread_regions.get(region) == Some(why));
            let accounts = list(accounts.map(|it| &it.account));
            note(format!("note: {region} is left out of the janitor's regions, since {why} in {accounts}."));
        }
        if scope.sets.is_some() {
            note(
                "note: --set and --stack leave all other stacks out, so a janitor would delete their resources.",
            );
        } else if self.accounts.iter().any(|it| !it.complete) {
            note(
                "note: not every enabled region was read, and a stack in another one can own a role or a bucket. \
                 So the list keeps the janitor away from global resources.",
            );
        }
    }
}

impl Output for ProtectList {
    fn write(&self, page: &mut Page) {
        page.document(&self.document);
    }
}
