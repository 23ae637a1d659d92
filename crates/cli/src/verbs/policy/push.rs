//! `stackmend policy push`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use serde_json::json;
use stackmend_core::policy::{Policy, RemovedGuard};
use stackmend_engine::{
    Engine, Error,
    push::{Proposal, TRIGGER},
    store::LatestPolicy,
};

use super::{changes::Change, last_seen::LastSeenVersion, preview::Preview};
use crate::{
    hub::{Hub, HubArgs},
    policy::{
        file::{FileArgs, PolicyFile},
        pushed::Pushed,
    },
    terraform::{self, Sectioned, State},
    view::{
        findings::Findings,
        output::{Output, Page, Refused},
        terminal::{Consent, Progress},
    },
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    file: FileArgs,
    /// Take sets' targets and parameter overrides from this output of `terraform show -json`; - is standard input
    #[arg(long, value_name = "STATE")]
    terraform: Option<PathBuf>,
    /// Replace this version and no other; 0 if none has been pushed
    #[arg(long, value_name = "N")]
    expect_version: Option<u64>,
    /// Let a path or name of the pushed policy stand for the other OU or set that has it now
    #[arg(long)]
    repin: bool,
    #[command(flatten)]
    consent: Consent,
}

#[derive(Serialize)]
pub struct Push {
    version: u64,
    /// False if the policy was the current one already.
    stored: bool,
    changes: Vec<Change>,
    guards_removed: Vec<RemovedGuard>,
    /// Under the new policy, before the reconcile.
    findings: Findings,
    notices: Vec<String>,
    execution: String,
}

pub async fn run(hub: &HubArgs, args: Args) -> Result<Push> {
    let state = args.terraform.as_deref().map(State::read).transpose()?;
    let file = file_to_push(&args.file, state.as_ref())?;
    let hub = hub.deployed().await?;
    let engine = &hub.engine;
    let seen = LastSeenVersion::from(&engine.settings, args.file.path().parent().unwrap_or(Path::new(".")));

    let latest = engine.store.latest_policy().await?;
    let (current, has_file) = (Pushed::of_latest(&latest), file.is_some());
    match (args.expect_version, &current, &file) {
        (Some(expected), ..) => require_version(expected, &latest)?,
        (None, Some(current), Some(file)) => refuse_unseen(&hub, current, file, &seen, &args.consent).await?,
        _ => {}
    }
    let (proposal, notices) =
        propose(engine, &latest, current.as_ref(), (file, state.as_ref()), args.repin).await?;
    let is_new = is_new(&proposal, current.as_ref());
    proposal.require_hub_to_understand(engine).await?;
    let preview = Preview::of(engine, &proposal, is_new, notices).await?;
    Page::aside(|page| preview.write(page));
    args.consent.ask(&match is_new {
        true => format!("Push this as version {} and start a reconcile?", latest.next_version),
        false => format!("This is version {} already. Start a reconcile?", latest.version),
    })?;
    let record = |version| {
        if has_file {
            seen.record(version);
        }
    };
    carry_out(&hub, is_new.then_some(&proposal), preview, record).await
}

pub(super) fn require_version(expected: u64, LatestPolicy { version, .. }: &LatestPolicy) -> Result<()> {
    ensure!(
        expected == *version,
        "the current policy version is {version}, not {expected}. Look at it with `stackmend policy show`"
    );
    Ok(())
}

/// None for a pipeline that has only Terraform's state. That changes the targets of whatever was pushed.
pub(super) fn file_to_push(args: &FileArgs, state: Option<&State>) -> Result<Option<PolicyFile>> {
    let has_file = state.is_none() || args.given().is_some() || args.path().exists();
    has_file.then(|| PolicyFile::read(args.path())).transpose()
}

/// With what to tell the user about it.
pub(super) async fn propose(
    engine: &Engine,
    latest: &LatestPolicy,
    current: Option<&Pushed>,
    (file, state): (Option<PolicyFile>, Option<&State>),
    may_repin: bool,
) -> Result<(Proposal, Vec<String>)> {
    let version = latest.version;
    ensure!(
        file.is_some() || version == 0 || latest.last_in_force().is_some(),
        "policy version {version} cannot be read, so Terraform's targets cannot be added to it. Push a policy file"
    );
    let mut file = file.unwrap_or_else(|| PolicyFile {
        name: "the pushed policy".into(),
        source: current.map_or("version: 1\n".into(), |current| current.source.clone()),
    });
    let mut notices = terraform::overlay(engine, &mut file, current, state).await?;
    let mut proposal = file.propose(engine).await?;
    ensure!(
        proposal.replaced_version() == version,
        Error::PolicyChanged { found: proposal.replaced_version() }
    );
    if may_repin {
        proposal.allow_repins();
    }
    if let Some(problems) = proposal.refusal() {
        return Err(Refused { name: file.name, problems: problems.clone() }.into());
    }
    notices.extend(file.locate(&file.warnings(&proposal)));
    Ok((proposal, notices))
}

pub(super) fn is_new(proposal: &Proposal, current: Option<&Pushed>) -> bool {
    proposal.latest.lost.is_some() || !current.is_some_and(|current| is_same(proposal, current))
}

/// Stores the proposal, if there is one, and starts a reconcile.
pub(super) async fn carry_out(
    hub: &Hub,
    proposal: Option<&Proposal>,
    preview: Preview,
    once_stored: impl FnOnce(u64),
) -> Result<Push> {
    let Preview {
        replaces_version, changes, guards_removed, mut findings, already_open, mut notices, ..
    } = preview;
    let version = match proposal {
        Some(proposal) => commit(hub, proposal, &mut notices).await?,
        None => replaces_version,
    };
    once_stored(version);
    let execution = (hub.start("reconcile", "push", &json!({"trigger": TRIGGER})).await)
        .with_context(|| format!("version {version} is stored, but no reconcile was started"))?;
    findings.all.extend(already_open.all);
    findings.all.sort_by(|a, b| a.key.cmp(&b.key));
    Ok(Push { version, stored: proposal.is_some(), changes, guards_removed, findings, notices, execution })
}

/// Refuses where the push would drop work that its author may not know of.
async fn refuse_unseen(
    hub: &Hub,
    current: &Pushed,
    file: &PolicyFile,
    seen: &LastSeenVersion,
    consent: &Consent,
) -> Result<()> {
    // The current Terraform section is carried over, unless the file brings its own.
    let ours = Sectioned::of(&file.source);
    let stands_for_current = |source: &str| match ours.entries {
        Some(_) => source == current.source,
        None => Sectioned::of(source).rest == Sectioned::of(&current.source).rest,
    };
    let shown_here = LastSeenVersion::from(&hub.engine.settings, Path::new(".")).version();
    let is_known = match seen.version().max(shown_here).filter(|seen| *seen <= current.version) {
        Some(seen) if seen == current.version => true,
        Some(seen) => match hub.engine.store.pushed_policy(seen).await {
            Err(Error::UnreadableItem(_)) => false,
            seen => seen?.is_some_and(|seen| stands_for_current(&seen.source)),
        },
        // A fresh runner has seen nothing. Without --yes, someone is about to see the difference.
        None => {
            !consent.yes
                || current.pushed_by.as_ref().is_none_or(|who| principal(who) == principal(&hub.caller))
        }
    };
    if !is_known && !stands_for_current(&file.source) {
        bail!(
            "this would overwrite {}, which has not been seen from here. Look at it with `stackmend policy show`, \
             bring its changes into {}, and push again",
            current.label(),
            file.name
        );
    }
    Ok(())
}

/// A pipeline's role has a new session name in every job. People who sign in through SSO share one role.
fn principal(arn: &str) -> &str {
    let is_shared = arn.contains(":assumed-role/AWSReservedSSO_");
    arn.rsplit_once('/')
        .filter(|_| arn.contains(":assumed-role/") && !is_shared)
        .map_or(arn, |(role, _)| role)
}

/// Comments and spelling make no new version. A path corrected after a rename does, so that its notice ends.
fn is_same(proposal: &Proposal, current: &Pushed) -> bool {
    proposal.replaces.as_ref().is_some_and(|old| {
        let same_rules =
            *old.policy == Policy { tree: old.policy.tree.clone(), ..(*proposal.policy).clone() };
        let same_names = old.policy.tree == proposal.policy.tree || proposal.source == current.source;
        same_rules
            && same_names
            && proposal.repins().next().is_none()
            && Sectioned::of(&proposal.source).entries == Sectioned::of(&current.source).entries
    })
}

async fn commit(hub: &Hub, proposal: &Proposal, notices: &mut Vec<String>) -> Result<u64> {
    // The hub may have been rolled back while someone read the preview.
    proposal.require_hub_to_understand(&hub.engine).await?;
    let commit = Box::pin(proposal.commit(&hub.engine, Some(hub.caller.clone())));
    let pushed = Progress::new(&hub.engine, "Recording what is in scope").during(commit).await?;
    if pushed.incomplete {
        let notice = "Some instances could not be read. They are not covered until a sweep has seen them.";
        Page::aside(|page| page.warning(notice));
        notices.push(notice.into());
    }
    Ok(pushed.version)
}

impl Output for Push {
    fn write(&self, page: &mut Page) {
        page.line(match self.stored {
            true => format!("Pushed policy version {}.", self.version),
            false => format!("The policy is unchanged, and stays at version {}.", self.version),
        });
        page.line(format!("Started a reconcile: {}", self.execution));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pipelines_jobs_are_one_principal_and_people_behind_sso_are_not() {
        let same = |a: &str, b: &str| {
            let arn = |name| format!("arn:aws:sts::111111111111:{name}");
            principal(&arn(a)) == principal(&arn(b))
        };
        assert!(same("assumed-role/ci/job-1", "assumed-role/ci/job-2"));
        assert!(!same("assumed-role/ci/job-1", "assumed-role/admin/job-1"));
        assert!(!same("assumed-role/AWSReservedSSO_Admin_1/ann", "assumed-role/AWSReservedSSO_Admin_1/bob"));
        assert!(!same("user/ann", "user/bob"));
    }
}
