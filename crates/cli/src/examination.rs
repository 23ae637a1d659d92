//! Looks at a scope as a run would, and writes nothing.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result, anyhow, bail};
use stackmend_core::{
    events::filters::no_sets,
    model::{Account, AccountId, AccountState, Instance, Owner, ReadError, Scope, Tree, passes},
};
use stackmend_engine::{
    Engine, Error,
    observe::{Context, Observed, Purpose, Survey},
    round::{self, Decided, RunSoFar},
};

use crate::{
    filters::{POINT_ELSEWHERE, as_option},
    other_regions::OtherRegions,
    view::{names::Names, output::note, terminal::Progress},
};

/// For a verb that needs only to know what there is.
pub async fn inventory(engine: &Engine, context: &Context, scope: Scope) -> Result<(Survey, Names)> {
    survey(engine, context, (scope, Purpose::Inventory), |_| {}).await
}

/// The first round of a run over `scope`. The survey's findings have gone into it.
pub async fn round(
    engine: &Engine,
    context: &Context,
    scope: Scope,
    show: impl Fn(&Survey),
) -> Result<(Decided, Survey, Names)> {
    let (mut survey, names) = survey(engine, context, (scope, Purpose::Preview), show).await?;
    Ok((round::decide(engine, context, &mut survey, RunSoFar::default()).await?, survey, names))
}

/// Where the round may differ from the hub's.
pub fn notices(survey: &Survey) -> Vec<String> {
    let is_busy = |owner: &Owner| survey.busy.iter().any(|set| set.id == *owner);
    let lacks_role = survey.estimated.iter().any(|key| !is_busy(&key.owner)).then(|| {
        "Some accounts could not be read through the member read role, or not in time. There, what a repair would do is taken \
         from the set's template and from the open findings, and the hub may hold it for further reasons."
            .into()
    });
    let busy = survey.busy.iter().map(|set| set.id.name());
    let busy = busy.map(|set| format!("An operation is running on {set}, so its findings may not last."));
    lacks_role.into_iter().chain(busy).collect()
}

/// `show` gets each set's part of the survey as it is finished, where the sets are finished one by one.
pub async fn survey(
    engine: &Engine,
    context: &Context,
    (scope, purpose): (Scope, Purpose),
    show: impl Fn(&Survey),
) -> Result<(Survey, Names)> {
    let progress = Progress::new(engine, "Reading the organization");
    let mut survey = progress.during(Box::pin(Survey::begin(engine, context, scope, purpose))).await?;
    if survey.sets.is_empty() && survey.scope.sets.is_none() && !context.lists_stacks() {
        let elsewhere = progress.during(OtherRegions::read(engine, &context.management_account)).await;
        if let Some(sentences) = elsewhere.sentences() {
            progress.while_hidden(|| note(format!("note: {sentences}")));
        }
        bail!("{}. {POINT_ELSEWHERE}", no_sets(&engine.settings.account, &engine.settings.region));
    }
    let sets = survey.sets.len();
    progress.set("Reading StackSets", 0, sets);
    let on_finished = |part: &Survey, done| {
        progress.while_hidden(|| show(part));
        progress.set("Reading StackSets", done, sets);
    };
    progress.during(Box::pin(survey.finish_set_by_set(engine, context, on_finished))).await?;
    if survey.observed.is_empty()
        && survey.plain_stacks.is_empty()
        && (sets > 0 || survey.scope.stacks.is_some())
        && let Some(read_error) = first_read_error(&survey)
    {
        bail!("no {} could be read: {read_error}", if sets == 0 { "stack" } else { "StackSet" });
    }
    refuse_vanished_sets(&survey)?;
    progress.during(refuse_unknown_accounts(engine, context, &survey)).await?;
    survey.require_named_stacks(engine, context).map_err(|bad| anyhow!(as_option(&bad)))?;
    let tree = match &survey.tree {
        Some(tree) => tree.clone(),
        None => progress.during(engine.aws.tree()).await.unwrap_or_else(|error| {
            note(format!(
                "note: the OUs could not be read, so their paths are missing or as last pushed: {error}."
            ));
            context.pinned_tree().clone()
        }),
    };
    let names = names(&survey, tree);
    Ok((survey, names))
}

pub fn names(survey: &Survey, tree: Tree) -> Names {
    let accounts = survey.accounts.values().flatten().map(|account| (account.id.clone(), account.clone()));
    Names { tree, accounts: accounts.collect() }
}

pub fn account(survey: &Survey, id: &AccountId) -> Result<Account> {
    survey
        .accounts
        .get(id)
        .context("the account was not read")?
        .clone()
        .map_err(|read_error| anyhow!("{read_error}"))
}

pub fn first_read_error(survey: &Survey) -> Option<&ReadError> {
    survey.findings.iter().find_map(|finding| finding.read_error.as_ref())
}

/// A set that AWS lists and then does not find must not count as one without instances.
fn refuse_vanished_sets(survey: &Survey) -> Result<()> {
    for set in &survey.sets {
        let was_read = survey.observed.iter().any(|observed| observed.read.set.set == *set);
        if !was_read && survey.findings.iter().all(|finding| finding.key.owner != set.id) {
            bail!(
                "AWS listed the StackSet {}, and then did not find it. It may just have been deleted; try again",
                set.id.name()
            );
        }
    }
    Ok(())
}

/// A mistyped account must not be reported as healthy.
async fn refuse_unknown_accounts(engine: &Engine, context: &Context, survey: &Survey) -> Result<()> {
    let is_unseen = |id: &&AccountId| {
        matches!(survey.accounts.get(id), Some(Ok(account)) if account.state == AccountState::Left)
            && survey.observed.iter().all(|set| !set.listing.accounts.contains(id))
    };
    let unseen: BTreeSet<_> = survey.scope.accounts.iter().flatten().filter(is_unseen).cloned().collect();
    if unseen.is_empty() {
        return Ok(());
    }
    match context.require_known(engine, unseen).await {
        Err(Error::Input(bad)) => bail!(bad.problem),
        checked => Ok(checked?),
    }
}

pub fn instances_in_scope(survey: &Survey, set: &Observed) -> Result<Vec<Instance>> {
    let scope = &survey.scope;
    Ok(set.listing.instances(|instance| {
        let account = survey.accounts.get(&instance.account).and_then(|read| read.as_ref().ok());
        passes(&scope.accounts, &instance.account)
            && passes(&scope.regions, &instance.region)
            && scope.reaches(account.map_or(&[], |account| &account.ancestry))
    })?)
}
