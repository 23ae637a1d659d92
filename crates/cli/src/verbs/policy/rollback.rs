//! `stackmend policy rollback`.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result, ensure};
use serde::Serialize;
use stackmend_core::{
    diagnose::notices,
    finding::{Finding, StackEffect},
    text::list,
};
use stackmend_engine::{Engine, push::Proposal, store::PushedPolicy};

use super::{
    preview::Preview,
    push::{self, Push},
};
use crate::{
    hub::HubArgs,
    policy::pushed::Pushed,
    verbs::history::History,
    view::{
        output::{Output, Page},
        terminal::Consent,
    },
};

#[derive(clap::Args)]
pub struct Args {
    /// The version to go back to [default: the one before the current]
    #[arg(value_name = "VERSION")]
    number: Option<u64>,
    /// Replace this version and no other
    #[arg(long, value_name = "N")]
    expect_version: Option<u64>,
    #[command(flatten)]
    consent: Consent,
}

#[derive(Serialize)]
pub struct Rollback {
    back_to_version: u64,
    /// The repairs under later versions that lost something.
    not_coming_back: History,
    #[serde(flatten)]
    push: Push,
}

pub async fn run(hub: &HubArgs, Args { number, expect_version, consent }: Args) -> Result<Rollback> {
    let hub = hub.deployed().await?;
    let engine = &hub.engine;
    let latest = engine.store.latest_policy().await?;
    let current = Pushed::of_latest(&latest);
    expect_version.map_or(Ok(()), |expected| push::require_version(expected, &latest))?;
    // With no policy in force, the way back is to the last one that was.
    let usual = match (&latest.lost, &current) {
        (Some(_), Some(readable)) => readable.version,
        _ => latest.version.saturating_sub(1),
    };
    ensure!(number.is_some() || usual > 0, "there is no earlier policy version to go back to");
    let number = number.unwrap_or(usual);
    ensure!(
        number != latest.version || latest.lost.is_some(),
        "version {number} is the current one. `stackmend run` starts a reconcile under it"
    );
    let earlier = engine.store.pushed_policy(number).await?;
    let earlier = earlier.with_context(|| {
        format!("there is no policy version {number}. The current one is {}", latest.version)
    })?;

    let lost = lost_since(engine, &earlier).await?;
    let sets = engine.aws.sets(&earlier.policy.management_account).await?;
    let notices = notices(&earlier.policy, &engine.aws.tree().await?, &sets);
    let (label, next_version) = (Pushed::from(earlier.clone()).label(), latest.next_version);
    let proposal = Proposal::of_earlier(latest, earlier);
    proposal.require_hub_to_understand(engine).await?;
    let preview = Preview::of(engine, &proposal, true, notices).await?;
    Page::aside(|page| {
        page.line(format!("Going back to {label}, with the OUs and sets that it was pinned to."));
        preview.write(page);
        write_losses(page, &lost);
    });
    consent
        .ask(&format!("Push version {number} again, as version {next_version}, and start a reconcile?"))?;
    // The version is not noted as seen, so that a push of the file that was just undone is refused.
    let push = push::carry_out(&hub, Some(&proposal), preview, |_| {}).await?;
    Ok(Rollback { back_to_version: number, not_coming_back: lost, push })
}

async fn lost_since(engine: &Engine, earlier: &PushedPolicy) -> Result<History> {
    let mut history = engine.store.history_since(earlier.pushed_at).await?;
    history.retain(|entry| entry.policy_version > earlier.version && entry.may_have_lost_something());
    Ok(History::named(engine, history).await)
}

fn fate(finding: &Finding) -> String {
    let resources = list(finding.impact.lost());
    match finding.impact.stack {
        Some(StackEffect::Release) => {
            "The stack was detached, and stays outside the set until it is imported.".into()
        }
        Some(StackEffect::Delete) if resources.is_empty() => "The stack was deleted.".into(),
        Some(StackEffect::Delete) => {
            format!(
                "The stack was deleted, with {resources}. A new stack has none of their data, and new ids."
            )
        }
        None => format!("An update deleted, replaced or shrank {resources}. Their data does not come back."),
    }
}

fn write_losses(page: &mut Page, lost: &History) {
    page.heading("WHAT WILL NOT COME BACK");
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for finding in lost.history.iter().map(|entry| &entry.finding) {
        let place = finding.account_label().zip(finding.key.place.as_ref());
        let places = groups.entry((finding.key.owner.label(), fate(finding))).or_default();
        places.extend(place.map(|(account, place)| format!("{account} {}", place.region)));
    }
    for ((set, fate), places) in &groups {
        page.warning(format!("  {set} in {}: {fate}", list(places)));
    }
    page.line(match groups.is_empty() {
        true => "  Nothing has been deleted, replaced, shrunk or released under the later versions.",
        false => "  For each of them: stackmend history --destructive",
    });
}

impl Output for Rollback {
    fn write(&self, page: &mut Page) {
        self.push.write(page);
        page.line(format!(
            "It has the rules of version {}. `stackmend policy show` prints them, for your policy file.",
            self.back_to_version
        ));
    }
}
