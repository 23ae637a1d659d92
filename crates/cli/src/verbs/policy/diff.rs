//! `stackmend policy diff`.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use stackmend_core::text::list;

use super::{markdown, preview::Preview, push};
use crate::{
    hub::{HubArgs, MemberRole},
    policy::{file::FileArgs, pushed::Pushed},
    terraform::State,
    view::output::{Output, Page},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    file: FileArgs,
    /// Take sets' targets and parameter overrides from this output of `terraform show -json`, of a state or a plan; - is standard input
    #[arg(long, value_name = "JSON")]
    terraform: Option<PathBuf>,
    /// Exit with 2 for changes, 3 if anything may be lost or a guard is taken away, and 1 if that cannot be told
    #[arg(long)]
    detailed_exitcode: bool,
    /// Let a path or name of the pushed policy stand for the other OU or set that has it now
    #[arg(long)]
    repin: bool,
    #[command(flatten)]
    member_role: MemberRole,
}

#[derive(Serialize)]
pub struct Diff {
    #[serde(flatten)]
    preview: Preview,
    #[serde(skip)]
    detailed_exitcode: bool,
    /// The plan changes a set's template, parameters or tags, which this does not judge.
    #[serde(skip)]
    needs_preview: bool,
}

pub async fn run(hub: &HubArgs, args: Args) -> Result<Diff> {
    let state = args.terraform.as_deref().map(State::read_state_or_plan).transpose()?;
    let file = push::file_to_push(&args.file, state.as_ref())?;
    let engine = &hub
        .deployed_or_absent("a pushed policy or history")
        .await?
        .reading_members_as(args.member_role)
        .engine;
    let latest = engine.store.latest_policy().await?;
    let current = Pushed::of_latest(&latest);
    let (proposal, mut notices) =
        push::propose(engine, &latest, current.as_ref(), (file, state.as_ref()), args.repin).await?;
    let redefined =
        state.iter().flat_map(|state| state.planned.iter().flatten()).filter(|it| it.redefines_set());
    let redefined = list(redefined.map(|it| &it.set_name));
    let needs_preview = !redefined.is_empty();
    notices.extend(needs_preview.then(|| {
        format!("The plan changes the template, parameters or tags of {redefined}. What that deletes or replaces is not counted here: run `stackmend preview --terraform` on the same plan.")
    }));
    let undecided = state.and_then(|state| state.undecided);
    notices.extend(undecided.iter().map(|address| {
        format!("The targets or overrides of {address} are known only after the apply, so this may lack what follows from them.")
    }));
    let mut preview =
        Preview::of(engine, &proposal, push::is_new(&proposal, current.as_ref()), notices).await?;
    preview.complete &= undecided.is_none() && !needs_preview;
    preview.may_hide_a_loss |= undecided.is_some() || needs_preview;
    Ok(Diff { preview, detailed_exitcode: args.detailed_exitcode, needs_preview })
}

impl Output for Diff {
    fn write(&self, page: &mut Page) {
        self.preview.write(page);
    }

    fn markdown(&self) -> Option<String> {
        Some(markdown::comment(&self.preview))
    }

    /// A 0 or a 2 would say that nothing is deleted, which a diff that has not seen everything cannot know.
    fn exit_code(&self) -> u8 {
        let Preview { summary, changes, guards_removed, may_hide_a_loss, .. } = &self.preview;
        let may_lose = summary.destroy + summary.may_destroy + guards_removed.len() > 0;
        let has_changes = summary.create + summary.update + changes.len() > 0;
        let codes = [(may_lose, 3), (*may_hide_a_loss, 1), (has_changes, 2)];
        let code = codes.into_iter().find(|(applies, _)| *applies && self.detailed_exitcode);
        code.map_or(self.needs_preview.into(), |(_, code)| code)
    }
}
