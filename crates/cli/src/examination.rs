//! Looks at a scope as a run would, and writes nothing.

use anyhow::{Result, bail};
use jiff::{SignedDuration, Timestamp};
use stackmend_core::{finding::Finding, plan::Planner, scope::Scope};
use stackmend_engine::{
    Engine,
    observe::{Context, Purpose, Survey},
};

use crate::{names::Names, terminal::Progress};

/// How long a survey runs between two updates of the progress bar.
const STRETCH: SignedDuration = SignedDuration::from_secs(2);

pub async fn survey(engine: &Engine, context: &Context, scope: Scope) -> Result<(Survey, Names)> {
    let progress = Progress::new(engine, "Reading the organization");
    let mut survey = progress.during(Box::pin(Survey::begin(engine, context, scope, Purpose::LOOK))).await?;
    loop {
        let (begun, sets) = (survey.observed.len(), survey.sets.len());
        progress.set("Reading StackSets", begun.saturating_sub(1), sets);
        // Each stretch over the accounts unpacks the listings anew, so they are done in one.
        let listed = begun == sets && survey.observed.iter().all(|set| set.listing.is_complete());
        let deadline = if listed { Timestamp::MAX } else { engine.now() + STRETCH };
        if progress.during(Box::pin(survey.advance(engine, context, deadline))).await? {
            break;
        }
    }
    if survey.observed.is_empty()
        && let Some(gap) = survey.findings.iter().find_map(|finding| finding.gap.as_ref())
    {
        bail!("no StackSet could be read: {gap}");
    }
    let tree = match &survey.tree {
        Some(tree) => tree.clone(),
        None => progress.during(engine.aws.tree()).await.unwrap_or_else(|_| context.pinned_tree().clone()),
    };
    let accounts = survey.accounts.values().flatten().map(|account| (account.id.clone(), account.clone()));
    let names = Names { tree, accounts: accounts.collect() };
    Ok((survey, names))
}

/// Adds the holds that need the whole picture, such as the removal cap.
pub async fn guard(
    engine: &Engine,
    context: &Context,
    mut findings: Vec<Finding>,
    elsewhere: &[Finding],
) -> Result<Vec<Finding>> {
    if let Some(policy) = context.policy() {
        let planner = Planner { policy, elsewhere, approval: None, now: engine.now() };
        planner.plan(&mut findings, &engine.store.removals().await?.value);
    }
    findings.sort_by(|a, b| a.key.cmp(&b.key));
    Ok(findings)
}

pub async fn planned(engine: &Engine, context: &Context, survey: &Survey) -> Result<Vec<Finding>> {
    guard(engine, context, survey.findings.clone(), &survey.elsewhere(engine).await?).await
}
