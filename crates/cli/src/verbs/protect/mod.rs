//! `stackmend protect-list`.

mod janitors;
mod plain_stacks;
mod stacks;

use std::collections::BTreeSet;

use anyhow::{Context as _, Result, ensure};
use futures::{StreamExt, stream};
use serde::Serialize;
use stackmend_core::{
    model::{AccountId, AccountRegion, Depth, ErrorKind, Region, Scope},
    text::list,
};
use stackmend_engine::{Engine, aws::CallError, observe::Context};

use self::stacks::OwningStack;
use crate::{
    examination,
    filters::{FilterArgs, in_terms_of_options},
    hub::{HubArgs, MemberRole},
    view::{
        names::Owner,
        output::{Output, Page, note},
        terminal::Progress,
    },
};

const STACK_TYPE: &str = "AWS::CloudFormation::Stack";
const STACKS_AT_ONCE: usize = 16;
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
    /// Cover every stack of the chosen accounts and regions, and not only those of StackSets
    #[arg(long, conflicts_with_all = ["sets", "stacks"])]
    all_stacks: bool,
    #[command(flatten)]
    filters: FilterArgs,
    #[command(flatten)]
    member_role: MemberRole,
}

#[derive(Serialize)]
pub struct ProtectList {
    resources: Vec<Owned>,
    #[serde(skip)]
    format: Janitor,
}

#[derive(Serialize)]
struct Owned {
    #[serde(flatten)]
    owner: Owner,
    account: AccountId,
    region: Region,
    r#type: String,
    physical_id: String,
}

pub async fn run(
    hub: &HubArgs,
    Args { format, all_stacks, filters, member_role }: Args,
) -> Result<ProtectList> {
    let engine = &hub.organization().await?.reading_members_as(member_role).engine;
    let resources = Box::pin(all_owned(engine, filters, all_stacks)).await.context(NO_PARTIAL_LIST)?;

    let (is_named, fate): (fn(&Owned) -> bool, _) = match format {
        Janitor::AwsNuke => {
            (Owned::is_named_by_nuke, "are protected only where they carry their stack's tag")
        }
        Janitor::Custodian => {
            (|owned| owned.custodian_type().is_some(), "are listed under their CloudFormation type")
        }
    };
    let unnamed: BTreeSet<_> =
        resources.iter().filter(|owned| !is_named(owned)).map(|owned| &owned.r#type).collect();
    if !unnamed.is_empty() {
        note(format!("note: resources of these types {fate}: {}", list(unnamed)));
    }
    Ok(ProtectList { resources, format })
}

/// Never empty.
async fn all_owned(engine: &Engine, filters: FilterArgs, all_stacks: bool) -> Result<Vec<Owned>> {
    let context = Context::load(engine).await?;
    let scope = match all_stacks {
        // Whether the filters select a stack shows only once the stacks are listed.
        true => context
            .scope_of(engine, filters.resolve(engine).await?, Depth::Instances)
            .await
            .map_err(in_terms_of_options)?,
        false => filters.scope(engine, &context, Depth::Instances).await?,
    };
    let mut of_sets = Scope { stacks: None, ..scope.clone() };
    if all_stacks {
        // Named, they may be none.
        of_sets.sets = Some(context.sets(engine).await?.into_iter().collect());
    }
    let (survey, names) = examination::survey(engine, &context, of_sets).await?;
    let mut stacks = stacks::of_sets(&survey)?;
    if let Some(patterns) = if all_stacks { Some(["*".parse()?].into()) } else { scope.stacks.clone() } {
        ensure!(
            scope.accounts.is_some() || survey.tree.is_some(),
            "the organization's accounts cannot be listed. Name them with --account"
        );
        let in_use =
            stacks.iter().map(|stack| stack.place.region.clone()).chain(context.usual_regions(engine));
        let regions = scope.regions.clone().unwrap_or_else(|| in_use.collect());
        let found = plain_stacks::to_cover(engine, &survey, &context.management_account, &patterns, &regions);
        let mut found = Progress::new(engine, "Listing stacks").during(Box::pin(found)).await?;
        let of_sets: BTreeSet<_> = stacks.iter().map(|stack| &stack.id).collect();
        found.retain(|stack| !of_sets.contains(&stack.id));
        stacks.extend(found);
    } else {
        note(
            "note: plain stacks, such as CDKToolkit, are left out, so a janitor would delete their resources. --all-stacks adds them.",
        );
    }
    stacks::require_each_filter_to_select(&scope, &names, &stacks)?;
    // An account's stacks then follow each other, and so share one session.
    stacks.sort();

    let progress = Progress::new(engine, "Reading stacks");
    let mut reads = stream::iter(&stacks)
        .map(|stack| async move { (stack, owned(engine, stack).await) })
        .buffered(STACKS_AT_ONCE)
        .enumerate();
    let (mut resources, mut out_of_reach) = (Vec::new(), BTreeSet::new());
    while let Some((done, (stack, read))) = progress.during(reads.next()).await {
        progress.set("Reading stacks", done + 1, stacks.len());
        let AccountRegion { account, region } = &stack.place;
        match read {
            Err(error) if stack.may_be_out_of_reach && is_shut_out(&error) => {
                _ = out_of_reach.insert(account)
            }
            read => resources.extend(
                read.with_context(|| format!("{} in {region} cannot be read", names.describe(account)))?,
            ),
        }
    }
    drop(progress);

    // A part of an account's list would pass for the whole.
    resources.retain(|owned| !out_of_reach.contains(&owned.account));
    ensure!(
        !resources.is_empty(),
        "these StackSets have no stack that exists and can be reached. Check --region, --profile and any filters"
    );
    if !out_of_reach.is_empty() {
        note(format!(
            "note: keep the janitor out of these accounts. They are closed, suspended or no longer in the \
             organization, and are not listed: {}",
            Vec::from_iter(out_of_reach.iter().map(|id| names.describe(id))).join(", ")
        ));
    }
    if !survey.busy.is_empty() {
        let busy = list(survey.busy.iter().map(|set| set.id.name()));
        note(format!("note: an operation is running on {busy}, and may create what this list lacks."));
    }
    Ok(resources)
}

fn is_shut_out(error: &CallError) -> bool {
    error.kind == ErrorKind::Unauthenticated
        || error.kind == ErrorKind::Denied && error.action == "sts:AssumeRole"
}

/// The stack itself, its resources, and those of the stacks nested in it.
async fn owned(engine: &Engine, root: &OwningStack) -> Result<Vec<Owned>, CallError> {
    let owned = |r#type, physical_id| Owned {
        owner: Owner(root.owner.clone()),
        account: root.place.account.clone(),
        region: root.place.region.clone(),
        r#type,
        physical_id,
    };
    let (mut all, mut unread, mut seen) = (Vec::new(), vec![root.id.clone()], BTreeSet::new());
    while let Some(stack) = unread.pop() {
        if !seen.insert(stack.clone()) {
            continue;
        }
        let resources = match engine.aws.resources(&root.place, &stack).await {
            Err(error) if error.says("Stack with id") && error.says("does not exist") => continue,
            read => read?,
        };
        all.push(owned(STACK_TYPE.into(), stack.stack_name().into()));
        for resource in resources {
            match resource.physical_id {
                Some(id) if resource.type_name == STACK_TYPE => unread.extend(id.parse()),
                Some(id) => all.push(owned(resource.type_name, id)),
                None => {}
            }
        }
    }
    Ok(all)
}

impl Output for ProtectList {
    fn write(&self, page: &mut Page) {
        page.document(&match self.format {
            Janitor::AwsNuke => janitors::aws_nuke(&self.resources),
            Janitor::Custodian => janitors::custodian(&self.resources),
        });
    }
}
